"""The array executor's kernels, and the Pauli words and sums that they apply.

A state has shape (samples, 2, amplitudes), with real and imaginary parts apart, because XLA vectorises real
arithmetic far better. Masks and angles lead with the samples too, or with an axis of 1 if they are shared.

`forward` applies a kernel. `backward` undoes it on the state ψ and on the adjoint state λ, for which
δloss = Re⟨λ|δψ⟩, and gives the gradient by its angles.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.statevector.series import COSINE_TAIL, REST_OF_PI, SINE_TAIL, chebyshev
from eqc.portable.arrays import Array
from eqc.portable.paulis import popcount
from eqc.portable.precision import LARGEST_NORM

StateAndAdjoint = tuple[Array, Array]

_RADIUS = 12.0
_SERIES = chebyshev(_RADIUS)
_FACTORS = np.where(np.arange(len(_SERIES) - 1) == 0, 1.0, 2.0)  # of K φₖ in φₖ₊₁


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


class ArrayKernel(Protocol):
    def forward(self, state: Array, words: Any, angles: Any) -> Array: ...

    def backward(self, pair: StateAndAdjoint, words: Any, angles: Any) -> tuple[StateAndAdjoint, Any]: ...


@dataclass(frozen=True)
class RotationKernel:
    """exp(-i θ P) for one word. Its angles are cos θ and sin θ, or XLA would redo them for each amplitude."""

    def forward(self, state: Array, words: Any, angles: Array) -> Array:
        return angles[:, :1, None] * state + angles[:, 1:, None] * image(state, words[0], words[1], 1)

    def backward(self, pair: StateAndAdjoint, words: Any, angles: Array) -> tuple[StateAndAdjoint, Array]:
        state, adjoint = pair
        inverse = angles * jnp.array([1, -1], angles.dtype)
        gradient = inner(adjoint, image(state, words[0], words[1], 1))[:, None] * inverse[:, ::-1]
        return (self.forward(state, words, inverse), self.forward(adjoint, words, inverse)), gradient


@dataclass(frozen=True)
class PhaseKernel:
    """exp(-i Σ θ[t] Z[t]) for any number of diagonal words Z[t]."""

    def forward(self, state: Array, words: Any, angles: Array) -> Array:
        return _times(state, *cos_sin(diagonal_sum(state.shape[2], words[0], -angles)))

    def backward(self, pair: StateAndAdjoint, words: Any, angles: Array) -> tuple[StateAndAdjoint, Array]:
        state, adjoint = pair
        undo = cos_sin(diagonal_sum(state.shape[2], words[0], angles))
        gradient = diagonal_overlaps(adjoint[:, 0] * state[:, 1] - adjoint[:, 1] * state[:, 0], words[0])
        return (_times(state, *undo), _times(adjoint, *undo)), gradient


def _times(state: Array, real: Array, imaginary: Array) -> Array:
    signs = jnp.array([[-1], [1]], state.dtype)
    return real[:, None] * state + imaginary[:, None] * signs * state[:, ::-1]


@dataclass(frozen=True)
class KernelSequence:
    """Kernels one after another, each with its own entry of the words and of the angles."""

    kernels: tuple[ArrayKernel, ...]

    def forward(self, state: Array, words: Any, angles: Any) -> Array:
        for kernel, *given in zip(self.kernels, words, angles, strict=True):
            state = kernel.forward(state, *given)
        return state

    def backward(self, pair: StateAndAdjoint, words: Any, angles: Any) -> tuple[StateAndAdjoint, Any]:
        gradients = []
        for kernel, *given in reversed(list(zip(self.kernels, words, angles, strict=True))):
            pair, gradient = kernel.backward(pair, *given)
            gradients.append(jax.tree.map(summed_if_shared, gradient, given[1]))
        return pair, gradients[::-1]


def summed_if_shared(gradient: Array, angles: Array) -> Array:
    return gradient if gradient.shape == angles.shape else gradient.sum(axis=0, keepdims=True)


@dataclass(frozen=True)
class ScanKernel:
    """The body once for each entry along the first axis of the words and angles."""

    body: KernelSequence
    reverse: bool

    def forward(self, state: Array, words: Any, angles: Any) -> Array:
        def step(state: Array, given: Any) -> tuple[Array, None]:
            return self.body.forward(state, *given), None

        return jax.lax.scan(step, state, (words, angles), reverse=self.reverse)[0]

    def backward(self, pair: StateAndAdjoint, words: Any, angles: Any) -> tuple[StateAndAdjoint, Any]:
        def step(pair: StateAndAdjoint, given: Any) -> tuple[StateAndAdjoint, Any]:
            return self.body.backward(pair, *given)

        return jax.lax.scan(step, pair, (words, angles), reverse=not self.reverse)


@dataclass(frozen=True)
class MatrixKernel:
    """Kernels that all samples share, run on the basis states to give one matrix for the whole batch."""

    body: KernelSequence

    def forward(self, state: Array, words: Any, angles: Any) -> Array:
        return _flat_product(state, self._images(state, words, angles)[1])

    def backward(self, pair: StateAndAdjoint, words: Any, angles: Any) -> tuple[StateAndAdjoint, Any]:
        images, matrix = self._images(pair[0], words, angles)
        state, adjoint = (_flat_product(part, matrix.T) for part in pair)
        # The gradient by the matrix's rows, for each basis state and for i times it.
        plain, turned = jnp.einsum("bpi,bqj->piqj", state, pair[1], precision="highest")
        return (state, adjoint), self.body.backward((images, plain - _times_i(turned)), words, angles)[1]

    def _images(self, state: Array, words: Any, angles: Any) -> tuple[Array, Array]:
        size = state.shape[2]
        basis = jnp.eye(size, 2 * size, dtype=state.dtype).reshape(size, 2, size)
        images = self.body.forward(basis, words, angles)
        return images, jnp.concatenate([images, _times_i(images)]).reshape(2 * size, 2 * size)


def _times_i(state: Array) -> Array:
    return jnp.array([[-1], [1]], state.dtype) * state[:, ::-1]


def _flat_product(state: Array, matrix: Array) -> Array:
    return jnp.matmul(state.reshape(len(state), -1), matrix, precision="highest").reshape(state.shape)


@dataclass(frozen=True)
class EvolutionKernel:
    """exp(-iH) by Chebyshev's series, in as many equal steps as the largest norm in the batch calls for."""

    def forward(self, state: Array, words: Any, angles: Array) -> Array:
        steps, scale = _slicing(angles)
        return jax.lax.fori_loop(0, steps, lambda _, state: _recur(state, words, angles * scale)[0], state)

    def backward(self, pair: StateAndAdjoint, words: Any, angles: Array) -> tuple[StateAndAdjoint, Array]:
        steps, scale = _slicing(angles)

        def step(_: Any, carried: tuple[StateAndAdjoint, Array]) -> tuple[StateAndAdjoint, Array]:
            (state, adjoint), total = carried
            state = _recur(state, words, -angles * scale)[0]
            adjoint, gradient = _pull_back(state, adjoint, words, angles * scale)
            return (state, adjoint), total + gradient * scale

        zeros = jnp.zeros((len(pair[0]), angles.shape[1]), angles.dtype)
        return jax.lax.fori_loop(0, steps, step, (pair, zeros))  # type: ignore[no-any-return]


def _slicing(angles: Array) -> tuple[Array, Array]:
    norm = abs(jax.lax.stop_gradient(angles)).sum(axis=1, keepdims=True)
    bounded = norm <= LARGEST_NORM
    steps = (norm.max(where=bounded, initial=0) // _RADIUS).astype(int) + 1
    return steps, jnp.where(bounded, 1 / (_RADIUS * steps), jnp.nan).astype(angles.dtype)


def _generate(state: Array, words: Any, weights: Array) -> Array:
    return apply_sum(state, words[0], words[1], weights, 1)


def _recur(state: Array, words: Any, weights: Array) -> tuple[Array, Array, Array]:
    """The series' sum, and its last two vectors."""

    def step(carried: Any, numbers: Any) -> tuple[Any, None]:
        (total, newer, older), (factor, coefficient) = carried, numbers
        newest = older + factor * _generate(newer, words, weights)
        return (total + coefficient * newest, newest, newer), None

    series = _SERIES.astype(weights.dtype)
    start = series[0] * state, state, jnp.zeros_like(state)
    return jax.lax.scan(step, start, (_FACTORS.astype(weights.dtype), series[1:]))[0]


def _pull_back(state: Array, adjoint: Array, words: Any, weights: Array) -> tuple[Array, Array]:
    """The adjoint state before one step and the gradient, by running the recurrence backward."""

    def step(carried: Any, numbers: Any) -> tuple[Any, None]:
        (later, earlier, newer, older, total), (factor, coefficient) = carried, numbers
        total += factor * overlaps(newer, earlier, words[0], words[1], 1)
        newest = older + coefficient * adjoint - factor * _generate(newer, words, weights)
        earliest = later - factor * _generate(earlier, words, weights)
        return (earlier, earliest, newest, newer, total), None

    series, zeros = _SERIES.astype(weights.dtype), jnp.zeros((len(state), weights.shape[1]), weights.dtype)
    start = *_recur(state, words, weights)[1:], series[-1] * adjoint, jnp.zeros_like(state), zeros
    end, _ = jax.lax.scan(step, start, (_FACTORS.astype(weights.dtype), series[:-1]), reverse=True)
    return end[2], end[4]
