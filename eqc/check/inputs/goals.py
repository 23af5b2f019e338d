"""What a batch of samples reaches in a tapped program, and how near each sample comes to the rest."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from eqc.check.inputs.watchpoints import Tap
from eqc.interpret.scope import Request
from eqc.interpret.tensor import Axis, Tensor, combine, constant
from eqc.portable.arrays import Array

TIE = "tie"
_MOST_ENTRIES, _ALL_PAIRS = 400, 16

Goal = tuple[int, Hashable]
"""A tap, by its identity, and a side of it, its tie or an entry of its table."""


@dataclass(frozen=True, eq=False)
class Progress:
    goal: Goal
    hit: Array
    """For each sample, whether it reaches the goal."""
    margin: Array | None = None
    """For each sample, a number that grows as it comes nearer."""


def progress(request: Request, value: Tensor, rows: Axis) -> Iterator[Progress]:
    tap, key = request.node, id(request.node)
    assert isinstance(tap, Tap)

    def by_row(tensor: Tensor, filler: Any) -> Array:
        return by_sample(tensor, request.mask, rows, filler).reshape(rows.size, -1)

    margin = request.operator.coefficients
    if tap.entries:
        entries = by_row(combine(lambda _, v: 1.0 * v, value), np.nan)
        distinct = np.unique(entries[~np.isnan(entries)])[:_MOST_ENTRIES]
        yield from (Progress((key, entry), (entries == entry).any(axis=1)) for entry in distinct.tolist())
    elif tap.watches in ("tie", "key"):
        yield from _tie(key, np.abs(gaps(request, value, rows)))
    else:
        for side, sign in ((True, 1), (False, -1))[: 1 if tap.watches == "term" else 2]:
            taken = (
                by_row(value, not side) == side if tap.type.kind == "bool" else by_row(margin, 0.0) * sign > 0
            )
            closest = np.nan_to_num(by_row(margin, -sign * np.inf) * sign, nan=-np.inf)
            yield Progress((key, side), taken.any(axis=1), closest.max(axis=1, initial=-np.inf))


def gaps(request: Request, value: Tensor, rows: Axis) -> Array:
    """For each sample, the signed numbers that are zero at a tap's ties, and NaN where they do not count."""
    if getattr(request.node, "watches", "") != "key":
        return by_sample(request.operator.coefficients, request.mask, rows, np.nan).reshape(rows.size, -1)
    keys = by_sample(combine(lambda _, v: 1.0 * v, value), request.mask, rows, np.nan)
    if keys.ndim == 1:
        return np.zeros((rows.size, 0))
    if keys.shape[-1] > _ALL_PAIRS:
        return np.diff(np.sort(keys)).reshape(rows.size, -1)
    first, second = np.triu_indices(keys.shape[-1], 1)
    return (keys[..., first] - keys[..., second]).reshape(rows.size, -1)


def by_sample(tensor: Tensor, mask: Tensor | None, rows: Axis, filler: Any) -> Array:
    """The sample axis first, then the loops' from the outermost on, and `filler` where masked."""
    kept = combine(lambda _, t, m: np.where(m, t, filler), tensor, mask or constant(True))
    return kept.pack([axis for axis in kept.axes if axis is not rows]).spread([rows])


def _tie(key: int, apart: Array) -> Iterator[Progress]:
    """A tie that every sample has, such as that of an entry with itself, does not count."""
    apart = np.sort(np.where(np.isnan(apart), np.inf, apart))
    always = int((apart == 0).sum(axis=1).min())
    if len(apart) > 1 and always < apart.shape[1]:
        yield Progress((key, TIE), apart[:, always] == 0, -apart[:, always])
