"""Integrating the differential equation of a declared flow, to about the rounding error."""

from collections.abc import Callable
from itertools import count

import numpy as np

from eqc.portable.arrays import Array

_ACCURACY = 2.5e-14
"""Relative, for each step. SciPy accepts no less than 100 times the machine epsilon."""
_MOST_EVALUATIONS = 10_000


class _OutOfWorkError(Exception):
    pass


def integrate(rate: Callable[[Array], Array], start: Array, time: float) -> Array | None:
    """y(time) for dy/dt = rate(y), or None if the solution diverges or changes too fast to follow.

    >>> integrate(lambda y: y, np.ones(1), 1.0).round(12).tolist()
    [2.718281828459]
    """
    from scipy.integrate import solve_ivp

    evaluations = count()

    def counted_rate(_: float, y: Array) -> Array:
        if next(evaluations) > _MOST_EVALUATIONS:
            raise _OutOfWorkError
        return rate(y)

    end, scale = start, np.inf
    # Small entries need only be accurate beside the largest. If that shrinks a lot, go again at its scale.
    while (size := np.abs(end).max(initial=0) or min(scale, 1.0)) < scale / 100:
        scale, accuracy = size, {"rtol": _ACCURACY, "atol": _ACCURACY * size / 10}
        try:
            with np.errstate(all="ignore"):
                solution = solve_ivp(counted_rate, (0, time), start, "DOP853", [time], **accuracy)
        except _OutOfWorkError:
            return None
        if not solution.success or not np.isfinite(end := solution.y[:, -1]).all():
            return None
    return end
