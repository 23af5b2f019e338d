"""The array executor's kernels, on states as eqc.engine.statevector.arrays.sums lays them out.

`forward` applies a kernel. `backward` undoes it on the state ψ and on the adjoint state λ, for which
δloss = Re⟨λ|δψ⟩, and gives the gradient by its angles.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import jax
import jax.numpy as jnp

from eqc.engine.statevector.arrays.sums import cos_sin, diagonal_overlaps, diagonal_sum, image, inner
from eqc.portable.arrays import Array

StateAndAdjoint = tuple[Array, Array]
"""The state and the adjoint state."""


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
