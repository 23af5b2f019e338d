"""Numbers at the edge of precision"""

from typing import Any

import numpy as np

from eqc.portable.arrays import Array, namespace, xp

LARGE_ANGLE = 256.0
"""Beyond this, an angle loses its whole turns first, or it would swamp the angles that are added to it."""
LARGEST_NORM = 1e6
"""Beyond this, rounding has taken the phases of exp(-iH), unless the terms of H commute."""


def is_surely(condition: Array) -> bool:
    """False also under jax.jit, where the condition is not yet known."""
    try:
        return bool(condition)
    except TypeError:
        return False


def within_two_turns(angle: Array) -> Array:
    """The same rotation, controlled or not. Sines and cosines reduce any angle exactly."""
    if is_surely(abs(angle) <= LARGE_ANGLE):
        return angle
    return 2 * xp.arctan2(xp.sin(angle / 2), xp.cos(angle / 2))


def within_reach(value: Array, size: Array) -> Array:
    """The value, if the Hamiltonian behind it has a `size` that allows one. Under jax.jit, NaN if not."""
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
