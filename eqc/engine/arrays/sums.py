"""Pauli words and their sums on states of shape (amplitudes, samples).

Masks and weights have shape (terms, samples), or (terms, 1) if the samples share them.
"""

import jax
import jax.numpy as jnp

from eqc.engine.words import parities, word_phase
from eqc.ir.tensor import Array


def image(state: Array, x: Array, z: Array) -> Array:
    """One word applied to the state."""
    index = jnp.arange(len(state), dtype=x.dtype)[:, None]
    if len(x) == 1:
        moved = state.at[index[:, 0] ^ x].get(mode="promise_in_bounds")
    else:
        moved = jnp.take_along_axis(state, index ^ x, axis=0, mode="promise_in_bounds")
    return jnp.where(parities(z, index), -moved, moved) * word_phase(x, z).astype(state.dtype)


def apply_sum(state: Array, x: Array, z: Array, weights: Array) -> Array:
    def add(total: Array, term: tuple[Array, Array, Array]) -> tuple[Array, None]:
        return total + term[2] * image(state, *term[:2]), None

    return jax.lax.scan(add, jnp.zeros_like(state), (x, z, weights))[0]


def overlaps(bra: Array, ket: Array, x: Array, z: Array) -> Array:
    """The real part of <bra|word|ket> for each word."""
    return jax.lax.map(lambda word: (bra.conj() * image(ket, *word)).real.sum(axis=0), (x, z))


def diagonal_sum(size: int, z: Array, weights: Array) -> Array:
    """Σ weights[t] Z-word[t] for each amplitude."""
    high, low = _sign_factors(size, z, weights.dtype)
    product = jnp.einsum("thb,tlb->hlb", high * weights[:, None], low, precision="highest")
    return product.reshape(size, -1)


def diagonal_overlaps(density: Array, z: Array) -> Array:
    """The transpose: the density summed over the amplitudes with each word's signs."""
    high, low = _sign_factors(len(density), z, density.dtype)
    split = density.reshape(high.shape[1], low.shape[1], -1)
    return (high * jnp.einsum("hlb,tlb->thb", split, low, precision="highest")).sum(axis=1)


def _sign_factors(size: int, z: Array, dtype: Array) -> tuple[Array, Array]:
    """A sign is that of the index's high half times that of its low half, so sums are matrix products."""
    low = 1 << size.bit_length() // 2
    halves = jnp.arange(0, size, low, dtype=z.dtype), jnp.arange(low, dtype=z.dtype)
    first, second = ((1 - 2 * parities(z[:, None], half[:, None])).astype(dtype) for half in halves)
    return first, second
