"""Finding elements in sets, and listing sets whose size varies as padded arrays with masks."""

from collections.abc import Callable, Sequence

import numpy as np

from eqc import limits
from eqc.diagnostics import EqcError, Span
from eqc.interpret.arcs import arc_table
from eqc.interpret.integers import EXACT_IN_FLOAT
from eqc.interpret.scope import Members, Scope
from eqc.interpret.tensor import Namespace, Tensor, anywhere, both, combine, concatenate, constant, take
from eqc.ir import sets
from eqc.ir.expressions import Position
from eqc.portable.arrays import Array, pair_index

_REVERSED = {"source": "target", "target": "source"}


def locate(
    items: sets.Set, element: Sequence[Tensor], members: Callable[[sets.Set], Members], known: bool
) -> tuple[Tensor, Tensor | None]:
    """The element's position, always in range, and whether it was found (None if that is `known`)."""
    if isinstance(items, sets.Pairs):
        return _locate_pair(items, element, members)
    if isinstance(items, sets.Listed):
        return _locate_listed(items, element)
    start = items.fixed.start if isinstance(items, sets.Range) and items.fixed else 0
    offset = combine(lambda _, e: e - start, element[0]) if start else element[0]
    if known:
        return offset, None
    among = members(items)
    position = combine(lambda xp, k: _whole(xp, k, among.size), offset)
    found = combine(lambda _, k, p: (k == p) & (among.size > 0), offset, position)
    return position, both(found, among.present and take(among.present, [position]))


def refuse_outside(
    expr: Position, element: Sequence[Tensor], found: Tensor, mask: Tensor | None
) -> Tensor | None:
    """Raise if an iteration that counts is out of range. If only running will tell, say where it is."""
    outside = combine(lambda _, f: ~f, found)
    if outside.is_static and not outside.data.any():
        return None
    counted = anywhere(both(outside, mask) or outside, outside.axes)
    if not counted.is_static:
        return counted
    if not counted.data.any():
        return None
    first = tuple(np.argwhere(counted.data)[0])
    written = ", ".join(f"{part.spread(counted.axes)[first]:g}" for part in element)
    size = "" if expr.set.size is None or not expr.set.name else f", which has {expr.set.size} elements"
    raise EqcError("index out of range", expr.span, f"{written} is not in {expr.set}{size}")


def _whole(xp: Namespace, value: Array, size: int) -> Array:
    return xp.clip(xp.nan_to_num(value), 0, max(size - 1, 0)).astype(int)


def _locate_pair(
    items: sets.Pairs, element: Sequence[Tensor], members: Callable[[sets.Set], Members]
) -> tuple[Tensor, Tensor | None]:
    (a, a_found), (b, b_found) = (locate(items.base, [part], members, False) for part in element)
    size = members(items.base).size

    def position(xp: Namespace, a: Array, b: Array) -> Array:
        return _whole(xp, pair_index(xp.minimum(a, b), xp.maximum(a, b), size), size * (size - 1) // 2)

    return combine(position, a, b), both(both(a_found, b_found), combine(lambda _, a, b: a != b, a, b))


def _locate_listed(items: sets.Listed, element: Sequence[Tensor]) -> tuple[Tensor, Tensor | None]:
    listed = np.array(items.items).reshape(items.size, items.arity)
    lowest, radix = int(listed.min()), int(listed.max() - listed.min()) + 1
    weights = [radix**k for k in range(items.arity)]
    keys = (listed - lowest) @ weights
    order = np.argsort(keys)

    def search(xp: Namespace, *parts: Array) -> Array:
        key = sum((part - lowest) * weight for part, weight in zip(parts, weights, strict=True))
        return xp.asarray(order)[_whole(xp, xp.searchsorted(keys[order], key), items.size)]

    position, found = combine(search, *element), None
    for column, part in zip(listed.T, element, strict=True):
        found = both(found, combine(lambda _, a, b: a == b, take(constant(column), [position]), part))
    return position, found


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


def feature_table(items: sets.GraphSet, name: str, scope: Scope) -> Tensor:
    """A feature, an end or the PRESENT mask of every node, edge or arc."""
    if items.part != "nodes" and scope.program.graphs[items.graph].cutoff:
        return arc_table(items, name, scope)
    table = scope.graph_entry(items, name)
    if items.part != "arcs":
        return table
    return concatenate([table, scope.graph_entry(items, _REVERSED.get(name, name))])
