"""Sums, products, means and extrema along the axes of loops, over the iterations that count."""

from collections.abc import Sequence
from functools import partial
from math import prod

import numpy as np

from eqc.interpret.integers import carried
from eqc.interpret.operators import Operator
from eqc.interpret.scope import Value
from eqc.interpret.tensor import Axis, Namespace, Tensor, combine, constant, sizes, where
from eqc.portable.arrays import Array


def reduced(reduction: str, body: Value, axes: Sequence[Axis], keep: Tensor | None) -> Value:
    """`keep` says which iterations count, or is None for all. Over none, `prod` is 1 and the others are 0."""
    if reduction == "mean":
        share = combine(lambda xp, n: 1 / xp.maximum(n, 1), _count(axes, keep))
        total = reduced("sum", body, axes, keep)
        if isinstance(total, Operator):
            return total.scaled(share)
        return combine(lambda _, t, s: t * s, total, share)
    if isinstance(body, Operator):
        return body.multiplied(axes, keep) if reduction == "prod" else body.masked(keep).summed(axes)
    along, iterations = partial(_along, reduction, axes, keep), prod(sizes(axes))
    if reduction in ("sum", "prod"):
        return carried(along, body, degree=1 if reduction == "sum" else iterations)
    if not iterations:
        return constant(np.zeros(body.shape, body.data.dtype))
    any_kept = combine(lambda _, n: n > 0, _count(axes, keep))
    return carried(partial(where, any_kept), carried(along, body), constant(0))


def _count(axes: Sequence[Axis], keep: Tensor | None) -> Tensor:
    return _along("sum", axes, None, combine(lambda _, k: 1 * k, keep or constant(True)))


def _along(reduction: str, axes: Sequence[Axis], keep: Tensor | None, body: Tensor) -> Tensor:
    def neutral_unless(xp: Namespace, kept: Array, terms: Array) -> Array:
        far = np.iinfo(xp.result_type(int)).max if terms.dtype.kind == "i" else np.inf
        return xp.where(kept, terms, {"sum": 0, "prod": 1, "min": far, "max": -far}[reduction])

    repeats = prod(axis.size for axis in axes if axis not in body.axes)
    if reduction == "sum" and repeats > 1 and not keep and not body.is_static and body.data.dtype.kind == "f":
        # XLA would add up the copies one by one, such as a value that is the same for all pairs of wires.
        body, axes = Tensor(body.data * repeats, body.axes), [axis for axis in axes if axis in body.axes]
    packed = (combine(neutral_unless, keep, body) if keep else body).pack(axes)
    dimensions = tuple(range(len(packed.axes), len(packed.axes) + len(axes)))
    return combine(lambda xp, values: getattr(xp, reduction)(values, axis=dimensions), packed)
