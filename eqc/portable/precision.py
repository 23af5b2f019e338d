"""Guards against the limits of floating point.

The engine, the checker and emitted modules all apply these, so that they refuse and round alike.
"""

from typing import Any

import numpy as np

from eqc.portable.arrays import Array, namespace, xp

LARGE_ANGLE = 256.0
"""Beyond this, an angle is reduced modulo 4π first, or it would swamp the angles that are added to it."""
LARGEST_NORM = 1e6
"""Beyond this, rounding has taken the phases of exp(-iH), unless the terms of H commute."""


def is_surely(condition: Array) -> bool:
    """Whether the condition is known to hold. Under jax.jit, it is not yet known."""
    try:
        return bool(condition)
    except TypeError:
        return False


def reduced_angle(angle: Array) -> Array:
    """A large angle modulo 4π, the period of a controlled rotation. Sines and cosines reduce it exactly."""
    if is_surely(abs(angle) <= LARGE_ANGLE):
        return angle
    return 2 * xp.arctan2(xp.sin(angle / 2), xp.cos(angle / 2))


def checked_by_norm(value: Array, size: Array) -> Array:
    """The value, if `size`, its Hamiltonian's norm, is at most LARGEST_NORM. Under jax.jit, NaN if not."""
    if is_surely(size > LARGEST_NORM):
        raise ValueError(f"an 'evolve' or 'rv' is stronger than {LARGEST_NORM:g}, so its phases are lost")
    return value if namespace(size) is np else value * xp.where(size > LARGEST_NORM, np.nan, 1.0)


def exactly(number: Any) -> Any:
    """A whole number for `%` or `//`, which need every digit. Under jax.jit, NaN if it has been rounded."""
    if np.dtype(getattr(number, "dtype", type(number))).kind != "f":
        return number
    if is_surely(xp.any(abs(number) >= 2.0**53)):
        raise ValueError("'%' and '//' need every digit of a whole number, but this one is too large")
    return xp.where(abs(number) < 2.0**53, number, np.nan)[()]


def eigenvalue_tolerance(weights: Array, precision: Any = float) -> Array:
    """How near an outcome must be to an eigenvalue of the Pauli sum with these weights, on the last axis.

    It is 1e-8, but less where small terms split eigenvalues finely, and more where rounding blurs them.
    """
    library, sizes = namespace(weights), abs(weights)
    rounding = 32 * np.finfo(precision).eps * sizes.sum(axis=-1)
    finest = library.min(library.where(sizes > rounding[..., None], sizes, 1.0), axis=-1, initial=1.0)
    return library.maximum(library.minimum(1e-8, 1e-6 * finest), rounding)
