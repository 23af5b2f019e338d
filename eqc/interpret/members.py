"""The elements of sets whose size varies with a graph or a loop variable, as padded arrays with masks."""

import numpy as np

from eqc import limits
from eqc.diagnostics import EqcError, Span
from eqc.interpret.integers import EXACT_IN_FLOAT
from eqc.interpret.scope import Members, Scope
from eqc.interpret.tensor import Tensor, combine, concatenate, constant
from eqc.ir.sets import GraphSet

_REVERSED = {"source": "target", "target": "source"}


def present_members(items: Members) -> Tensor:
    return items.present or constant(np.ones(items.size, bool))


def refuse_too_large(entries: int, span: Span | None) -> None:
    if entries > limits.ARRAY_ENTRIES:
        raise EqcError(f"this unrolls to {entries:,} values; the limit is {limits.ARRAY_ENTRIES:,}", span)


def pairs_of(base: Members, span: Span | None) -> Members:
    refuse_too_large(base.size * (base.size - 1) // 2, span)
    chosen = np.stack(np.triu_indices(base.size, 1), axis=-1)
    present = base.present and combine(lambda _, p: p[..., chosen].all(axis=-1), base.present)
    return Members(combine(lambda _, e: e[..., chosen], base.elements), present)


def varying_range(start: Tensor, stop: Tensor, span: Span | None) -> Members:
    """`start` up to `stop` in each iteration of the loops around it, padded to the longest."""
    for bound in (start, stop):
        if not np.all(np.abs(bound.data) < EXACT_IN_FLOAT) or np.any(bound.data % 1):
            raise EqcError("the bounds of a set must be whole numbers", span)
    length = combine(lambda _, a, b: b - a, start, stop)
    longest = int(length.data.max(initial=0))
    refuse_too_large(longest * length.data.size, span)
    offsets = constant(np.arange(longest))
    elements = combine(lambda _, a, k: (a + k).astype(int), start, offsets)
    return Members(elements, combine(lambda _, k, n: k < n, offsets, length))


def feature_table(items: GraphSet, name: str, scope: Scope) -> Tensor:
    """A feature, an end or the PRESENT mask of every node, edge or arc."""
    table = scope.graph_entry(items, name)
    if items.part != "arcs":
        return table
    return concatenate([table, scope.graph_entry(items, _REVERSED.get(name, name))])
