"""Hundreds of weights with a name each, read from one array."""

from collections import defaultdict
from dataclasses import replace

from eqc.ir import expressions as ex
from eqc.ir.nodes import Node, walk
from eqc.ir.program import Program, rewritten

_FEWEST = 48
STACK = "weights."  # the dot keeps these names apart from any that a spec can write


def with_stacked_weights(program: Program) -> Program:
    """Where many weights have one type, a define stacks them, and each is read from there."""
    if len(program.params) < _FEWEST:
        return program
    alike = defaultdict[ex.Type, dict[ex.Name, None]](dict)
    for node in walk(*program.circuits.values(), *program.defines.values(), *program.outputs.values()):
        if isinstance(node, ex.Name) and node.role == "param":
            alike[node.type][node] = None
    defines, entries = dict[str, ex.Expr](), dict[Node, Node]()
    for kind, names in alike.items():
        if len(names) >= _FEWEST:
            axis = ex.axis_of(len(names))
            stack = ex.Name(f"{STACK}{len(defines)}", "define", type=replace(kind, dims=(axis, *kind.dims)))
            defines[stack.name] = ex.ArrayOf(tuple(names), type=stack.type)
            for k, name in enumerate(names):
                entries[name] = ex.Index(
                    stack, (ex.Position(axis, (ex.integer(k),), type=ex.INT),), type=kind
                )
    program = rewritten(program, lambda node: entries.get(node, node) if isinstance(node, ex.Name) else node)
    return replace(program, defines={**defines, **program.defines})
