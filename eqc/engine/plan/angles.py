"""Large angles, brought within one turn before a method adds them to others or multiplies them."""

import jax
import jax.numpy as jnp
import numpy as np

from eqc.portable.arrays import Array, namespace
from eqc.portable.precision import LARGE_ANGLE


def reduced(angles: Array) -> Array:
    """The same rotations about Pauli strings.

    >>> reduced(np.array([7.0, 1e18])).round(6).tolist()
    [7.0, -1.452146]
    """
    return _within_a_turn(angles) if namespace(angles) is np else _traced(angles)


def _within_a_turn(angles: Array) -> Array:
    xp = namespace(angles)
    return xp.where(abs(angles) > LARGE_ANGLE, xp.arctan2(xp.sin(angles), xp.cos(angles)), angles)


@jax.custom_jvp
def _traced(angles: Array) -> Array:
    """The sines would take as long as a small simulation, so they are skipped unless an angle needs them."""
    return jax.lax.cond(jnp.any(abs(angles) > LARGE_ANGLE), _within_a_turn, lambda same: same, angles)


_traced.defjvps(lambda change, *_: change)
