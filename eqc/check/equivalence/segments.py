"""Cutting the circuit at x and the circuit at g·x at the same places, so as to compare them a part at a time.

A *stretch* is some consecutive segments. It *closes* if it is equivariant as a whole, and is *open* if not.
Where the cuts fall bears on speed, and on which line is blamed, but not on soundness: the segments of each
side, in order, are always its whole circuit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from eqc.circuit.ops import Op
from eqc.ir import claims
from eqc.ir import statements as st
from eqc.ir.expressions import Expr, Name
from eqc.ir.nodes import walk
from eqc.ir.program import Program
from eqc.ir.sets import GraphSet, Set
from eqc.ir.statements import statements_in
from eqc.symmetry.axes import follows

Key = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Segment:
    """One statement, in one iteration of the layer loops around it, at x and at g·x."""

    statement: st.Statement
    before: list[Op]
    after: list[Op]
    key: Key = ()
    """Its place in the order of the circuit."""


class Segmenter:
    """Cuts after each statement, and after each iteration of a loop over layers.

    A loop over wires, or over a set that the symmetry permutes, stays whole, because g reorders its gates.
    """

    def __init__(self, program: Program, symmetry: claims.Symmetry) -> None:
        statements = list(statements_in(program.main.statements))
        moved = symmetry.permuted_sets
        self._rank = {id(statement): rank for rank, statement in enumerate(statements)}
        self.whole = {id(statement) for statement in statements if _stays_whole(statement, moved)}

    def __call__(self, before: Sequence[Op], after: Sequence[Op]) -> list[Segment]:
        found: dict[Key, Segment] = {}
        for side, ops in enumerate((before, after)):
            for op in ops:
                key, statement = self._place(op)
                if key not in found:
                    found[key] = Segment(statement, [], [], key)
                (found[key].after if side else found[key].before).append(op)
        return [found[key] for key in sorted(found)]

    def _place(self, op: Op) -> tuple[Key, st.Statement]:
        key: list[tuple[int, int]] = []
        direction = 1
        for statement, number in op.source.trail:
            if id(statement) in self.whole:
                return (*key, (direction * self._rank[id(statement)], 0)), statement
            key.append((direction * self._rank[id(statement)], direction * number))
            if isinstance(statement, st.Inverse):
                direction = -direction
        return (*key, (direction * self._rank[id(op.source.statement)], 0)), op.source.statement


def _stays_whole(statement: st.Statement, moved: Sequence[Set]) -> bool:
    if not isinstance(statement, st.For):
        # A symmetry may exchange the two branches of a control.
        return isinstance(statement, st.Edu) or (
            isinstance(statement, st.Control) and bool(statement.otherwise)
        )
    items = statement.binder.set
    if statement.keys or any(isinstance(part, GraphSet) for part in walk(items)):
        return True
    if any(follows(items, other) for other in moved):
        return True
    inside = list(statements_in(statement.body))
    if any(isinstance(s, st.For) and s.span != statement.span for s in inside):
        return False
    wires = [node for node in walk(*statement.body) if isinstance(node, Expr) and node.type.kind == "wire"]
    return any(isinstance(node, Name) and node.name in statement.binder.names for node in walk(*wires))
