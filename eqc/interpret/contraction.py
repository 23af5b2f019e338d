"""A sum of products, such as a dense layer or one over a node's arcs, as a batched matrix product.

In `sum(radial[e, c] * angular[e, m] for e in v.arcs)`, the product has an entry for every node, arc, c and m.
A matrix product along the arcs never stores it, and nor do its derivatives.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import product
from math import prod

from eqc.interpret.tensor import Axis, Tensor, anywhere, combine, constant, joint_axes, sizes, spend, where
from eqc.ir import expressions as ex
from eqc.ir.program import shape_of
from eqc.ir.sets import OutArcs
from eqc.portable.arrays import namespace

_LONG = 8
"""A shorter sum is as quick without a matrix product."""
_MOST_GROUPS = 8
"""Up to this many factors with different axes, every way to divide them into two matrices is tried."""


def is_contraction(expr: ex.Reduce) -> bool:
    over_arcs = any(isinstance(binder.set, OutArcs) for binder in expr.binders)
    is_layer = isinstance(expr.body, ex.Call) and expr.body.function in ("multiply", "outer")
    is_layer = is_layer and prod(binder.set.size or _LONG for binder in expr.binders) >= _LONG
    return (over_arcs or is_layer) and expr.reduction == "sum" and expr.type.kind == "real"


def contracted(
    body: ex.Expr, evaluate: Callable[[ex.Expr], Tensor], summed: Sequence[Axis], keep: Tensor | None
) -> Tensor:
    """The sum of `body` along the axes, over the iterations that `keep` selects, or over all."""
    own = tuple(Axis("entry", size) for size in shape_of(body.type.dims))
    factors = [evaluate(factor).unpack(*axes) for factor, axes in _factors(body, own)]
    factors = [f if f.data.dtype.kind == "f" else combine(lambda _, x: 1.0 * x, f) for f in factors]
    varying = [factor for factor in factors if set(summed) & set(factor.axes)]
    total = _summed([where(keep, side, constant(0)) if keep else side for side in _sides(varying)], summed)
    if common := [factor for factor in factors if factor not in varying]:
        # A sum over nothing is zero, even if a factor is undefined there.
        counts = constant(True)
        if keep:
            counts = anywhere(keep, [axis for axis in keep.axes if axis not in summed])
        total = _product([total, where(counts, _product(common), constant(0))])
    return total.pack(own)


def _factors(expr: ex.Expr, axes: tuple[Axis, ...]) -> Iterator[tuple[ex.Expr, tuple[Axis, ...]]]:
    """The factors of a product, each with those of the result's dimensions that it has."""
    axes = axes[len(axes) - len(expr.type.dims) :]
    match expr:
        case ex.Call("multiply", (left, right), type=ex.Type("real")):
            yield from (*_factors(left, axes), *_factors(right, axes))
        case ex.Call("outer", (left, right)):
            yield from (*_factors(left, axes[:1]), *_factors(right, axes[1:]))
        case ex.Call("negative", (operand,), type=ex.Type("real")):
            yield from (*_factors(operand, axes), (ex.integer(-1), ()))
        case ex.Call("divide", (left, right)):
            inverse = ex.Call("divide", (ex.integer(1), right), type=ex.Type("real", right.type.dims))
            yield from (*_factors(left, axes), (inverse, axes[len(axes) - len(right.type.dims) :]))
        case _:
            yield expr, axes


def _product(factors: Sequence[Tensor]) -> Tensor:
    """Small factors are multiplied first."""
    first, *rest = sorted(factors, key=_entries) or [constant(1.0)]
    return reduce(lambda a, b: combine(lambda _, x, y: x * y, a, b), rest, first)


def _entries(*tensors: Tensor) -> int:
    return prod(sizes(joint_axes(*tensors)))


def _sides(factors: Sequence[Tensor]) -> list[Tensor]:
    """The factors multiplied into the two smallest matrices, or into one if two would save nothing."""
    groups: list[list[Tensor]] = []
    for factor in sorted(factors, key=lambda factor: -len(factor.axes)):
        if hosts := [group for group in groups if set(factor.axes) <= set(group[0].axes)]:
            min(hosts, key=lambda group: _entries(group[0])).append(factor)
        else:
            groups.append([factor])
    merged = [_product(group) for group in groups]
    if not 2 <= len(merged) <= _MOST_GROUPS:
        return [_product(merged)]
    divisions = (
        [[factor for factor, side in zip(merged, sides, strict=True) if side == k] for k in (0, 1)]
        for sides in product((0, 1), repeat=len(merged))
        if 0 < sum(sides) < len(merged)
    )
    return [_product(side) for side in min(divisions, key=lambda two: sum(_entries(*side) for side in two))]


def _summed(sides: Sequence[Tensor], summed: Sequence[Axis]) -> Tensor:
    axes = joint_axes(*sides)
    kept = tuple(axis for axis in axes if axis not in summed)
    spend(sizes(kept))
    operands = [part for side in sides for part in (side.data, [axes.index(axis) for axis in side.axes])]
    xp = namespace(*(side.data for side in sides))
    total = xp.einsum(*operands, [axes.index(axis) for axis in kept], optimize=True)
    repeats = prod(axis.size for axis in summed if axis not in axes)
    return Tensor(xp.asarray(total if repeats == 1 else total * repeats), kept)
