"""exp(-iH) for terms that do not commute, by Chebyshev's series."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.statevector.arrays.kernels import StateAndAdjoint
from eqc.engine.statevector.arrays.sums import apply_sum, overlaps
from eqc.engine.statevector.series import chebyshev
from eqc.portable.arrays import Array
from eqc.portable.precision import LARGEST_NORM

_RADIUS = 12.0
_SERIES = chebyshev(_RADIUS)
_FACTORS = np.where(np.arange(len(_SERIES) - 1) == 0, 1.0, 2.0)  # of K φₖ in φₖ₊₁


@dataclass(frozen=True)
class EvolutionKernel:
    """In as many equal steps as the largest norm in the batch calls for."""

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
