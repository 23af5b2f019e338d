"""exp(-iH) of dense matrices, in JAX."""

from math import ceil, log2

import jax
import jax.numpy as jnp

from eqc.portable.arrays import Array
from eqc.portable.precision import LARGEST_NORM

_PADE_NORM = 3.5
"""Up to here, JAX's Padé approximants are exact to rounding, in either precision."""
_MOST_HALVINGS = ceil(log2(LARGEST_NORM / _PADE_NORM))
_MOST_OWN_HALVINGS = 3
"""`expm` halves H further by its column sums, and gives NaN past this. Among Dicke states, those sums may
exceed the norm by √2 for each register."""


def evolved(hamiltonians: Array, norms: Array) -> Array:
    """`norms` broadcasts against them, and sums the sizes of their Pauli coefficients. Too large gives NaN.

    Left to itself, JAX's `expm` halves H once too seldom, and is then wrong from the eighth digit on.
    """
    norms = jax.lax.stop_gradient(norms)
    halvings = jnp.ceil(jnp.log2(jnp.maximum(norms / _PADE_NORM, 1)))
    scales = jnp.where(norms > LARGEST_NORM, jnp.nan, 0.5**halvings)

    def squared(matrices: Array, count: Array) -> tuple[Array, None]:
        is_due = count < halvings
        return jax.lax.cond(is_due.any(), lambda u: jnp.where(is_due, u @ u, u), lambda u: u, matrices), None

    roots = jax.scipy.linalg.expm(-1j * scales * hamiltonians, max_squarings=_MOST_OWN_HALVINGS)
    return jax.lax.scan(squared, roots, jnp.arange(_MOST_HALVINGS))[0]
