"""Following a declared flow to rounding error, by Gragg's midpoint rule with Richardson extrapolation."""

from collections.abc import Callable

import numpy as np

from eqc.interpret.tensor import Array

Rate = Callable[[Array], Array]

_ACCURACY = 2e-14
_SUBSTEPS = (2, 4, 6, 8, 12, 16, 24)
_MOST_STEPS = 40


def integrate(rate: Rate, start: Array, time: float) -> Array | None:
    """y(time) for dy/dt = rate(y), or None if the solution runs away or turns too fast to follow."""
    values, left, step = start, time, time
    for _ in range(_MOST_STEPS):
        if not left:
            return values
        step = step if abs(step) < abs(left) else left
        with np.errstate(all="ignore"):
            ahead = _extrapolated(rate, values, step)
        if ahead is None:
            step /= 2
        else:
            values, left = ahead, left - step
    return None


def _extrapolated(rate: Rate, start: Array, step: float) -> Array | None:
    slope = rate(start)
    row: list[Array] = []
    for k, count in enumerate(_SUBSTEPS):
        above, row = row, [_midpoints(rate, start, slope, step, count)]
        for j, coarser in enumerate(above):
            row.append(row[j] + (row[j] - coarser) / ((count / _SUBSTEPS[k - 1 - j]) ** 2 - 1))
        if k > 1 and np.abs(row[-1] - row[-2]).max(initial=0) <= _ACCURACY * np.abs(row[-1]).max(initial=0):
            return row[-1] if np.isfinite(row[-1]).all() else None
    return None


def _midpoints(rate: Rate, start: Array, slope: Array, step: float, count: int) -> Array:
    before, now = start, start + step / count * slope
    for _ in range(count - 1):
        before, now = now, before + 2 * step / count * rate(now)
    return now
