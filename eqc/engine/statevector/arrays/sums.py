"""Pauli words and their sums on a batch of states.

A state has shape (samples, 2, amplitudes), with real and imaginary parts apart, because XLA
vectorises real arithmetic far better. Masks and weights lead with the samples too, or with an axis
of length 1 if the samples share them.
"""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.statevector.series import COSINE_TAIL, REST_OF_PI, SINE_TAIL
from eqc.portable.arrays import Array
from eqc.portable.paulis import popcount


def image(state: Array, x: Array, z: Array, extra_power: int = 0) -> Array:
    """(-i)^extra_power P ψ, where (Pψ)[i] = (-i)^|x & z| (-1)^|z & i| ψ[i ^ x]."""
    size, x, z = state.shape[-1], x[:, None], z[:, None]
    phase_power = popcount(x & z) + extra_power
    # With the part as the index's highest bit, -i is a flip of that bit and a sign.
    top, index = (phase_power & 1) * size, jnp.arange(2 * size, dtype=x.dtype)
    source, flat = index ^ (x | top), state.reshape(len(state), 2 * size)
    if len(x) == 1:
        moved = flat.at[:, source[0]].get(mode="promise_in_bounds")
    else:
        moved = jnp.take_along_axis(flat, source, axis=1, mode="promise_in_bounds")
    return jnp.where((popcount((z | top) & index) ^ phase_power >> 1) & 1, -moved, moved).reshape(state.shape)


def inner(bra: Array, ket: Array) -> Array:
    """The real part of <bra|ket>."""
    return (bra * ket).sum(axis=(1, 2))


def apply_sum(state: Array, x: Array, z: Array, weights: Array, extra_power: int = 0) -> Array:
    def add(total: Array, term: tuple[Array, Array, Array]) -> tuple[Array, None]:
        return total + term[2][:, None, None] * image(state, *term[:2], extra_power), None

    zeros = jnp.zeros_like(state)
    return jax.lax.scan(add, zeros, (x.T, z.T, weights.T))[0] if x.size else zeros


def overlaps(bra: Array, ket: Array, x: Array, z: Array, extra_power: int = 0) -> Array:
    """The real part of <bra|word|ket> for each word."""
    if not x.size:
        return jnp.zeros((len(bra), 0), bra.dtype)
    return jax.lax.map(lambda word: inner(bra, image(ket, word[0], word[1], extra_power)), (x.T, z.T)).T


def diagonal_sum(size: int, z: Array, weights: Array) -> Array:
    """Σ weights[t] Z-word[t] for each amplitude."""
    high, low = _sign_factors(size, z, weights.dtype)
    return jnp.einsum("bth,btl->bhl", high * weights[..., None], low, precision="highest").reshape(-1, size)


def diagonal_overlaps(density: Array, z: Array) -> Array:
    """The transpose: the density summed over the amplitudes with each word's signs."""
    high, low = _sign_factors(density.shape[1], z, density.dtype)
    split = density.reshape(len(density), high.shape[2], low.shape[2])
    return (high * jnp.einsum("bhl,btl->bth", split, low, precision="highest")).sum(axis=2)


def _sign_factors(size: int, z: Array, dtype: np.dtype[np.floating]) -> tuple[Array, Array]:
    """A sign is that of the index's high half times that of its low half, so sums are matrix products."""
    low = 1 << size.bit_length() // 2
    halves = jnp.arange(0, size, low, dtype=z.dtype), jnp.arange(low, dtype=z.dtype)
    first, second = ((1 - 2 * (popcount(z[..., None] & half) & 1)).astype(dtype) for half in halves)
    return first, second


@jax.custom_jvp
def cos_sin(angle: Array) -> tuple[Array, Array]:
    """By polynomials, because XLA calls the C library for each float64 on a CPU."""
    multiples = jnp.rint(angle * (1 / np.pi))
    rest = angle - multiples * np.pi - multiples * REST_OF_PI
    sign, square = 1 - 2 * abs(multiples - 2 * jnp.rint(multiples / 2)), rest * rest
    cosine, sine = (
        reduce(lambda done, c: done * square + c, (*tail, 1.0)) for tail in (COSINE_TAIL, SINE_TAIL)
    )
    # XLA would repeat a chain of products for each use, but it keeps the result of a division.
    return cosine / sign, rest * sine / sign


@cos_sin.defjvp
def _(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    cosine, sine = cos_sin(*primals)
    return (cosine, sine), (-sine * tangents[0], cosine * tangents[0])
