"""What called circuits break on purpose: `breaks` statements and product formulas."""

from dataclasses import replace

from eqc.ir import statements as st
from eqc.ir.expressions import CircuitCall
from eqc.ir.nodes import Node, rewrite
from eqc.ir.program import Program, rewritten


def without_breaks(program: Program, symmetry: str) -> Program:
    """The program with exact evolutions in its called circuits, and without their `breaks` of the symmetry.

    It is the same object if there is nothing to change.
    """
    changed = False

    def intact(node: Node) -> Node:
        nonlocal changed
        if isinstance(node, st.Breaks) and symmetry in node.symmetries:
            changed = True
            return replace(node, body=())
        if isinstance(node, st.Evolve) and node.steps:
            changed = True
            return replace(node, steps=None, order=1)
        return node

    def in_calls(node: Node) -> Node:
        return replace(node, circuit=rewrite(node.circuit, intact)) if isinstance(node, CircuitCall) else node

    edited = rewritten(program, in_calls) if program.called else program
    return edited if changed else program
