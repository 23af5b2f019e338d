"""The array executor's kernels, on states of shape (amplitudes, samples).

Each has a way forward, and a way back that undoes it on the state and on the adjoint state λ (for which
δloss = Re <λ|δψ>) and gives the gradient by its angles. Words and angles end in the sample axis too,
with length 1 if they are shared.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import jax
import jax.numpy as jnp

from eqc.engine.arrays import quaternions
from eqc.engine.arrays.sums import diagonal_overlaps, diagonal_sum, image
from eqc.ir.tensor import Array

Pair = tuple[Array, Array]
"""The state and the adjoint state."""


class Kernel(Protocol):
    def forward(self, state: Array, words: Any, angles: Any) -> Array: ...

    def backward(self, pair: Pair, words: Any, angles: Any) -> tuple[Pair, Any]: ...


@dataclass(frozen=True)
class Rotation:
    """exp(-i θ P) for one word."""

    def forward(self, state: Array, words: Any, angles: Array) -> Array:
        return jnp.cos(angles) * state - 1j * jnp.sin(angles) * image(state, *words)

    def backward(self, pair: Pair, words: Any, angles: Array) -> tuple[Pair, Array]:
        state, adjoint = pair
        gradient = (adjoint.conj() * image(state, *words)).imag.sum(axis=0, keepdims=True)
        return (self.forward(state, words, -angles), self.forward(adjoint, words, -angles)), gradient


@dataclass(frozen=True)
class Phase:
    """Any number of diagonal turns."""

    def forward(self, state: Array, words: Any, angles: Array) -> Array:
        return state * _unit(diagonal_sum(len(state), *words, -angles))

    def backward(self, pair: Pair, words: Any, angles: Array) -> tuple[Pair, Array]:
        state, adjoint = pair
        undo = _unit(diagonal_sum(len(state), *words, angles))
        return (state * undo, adjoint * undo), diagonal_overlaps((adjoint.conj() * state).imag, *words)


def _unit(angle: Array) -> Array:
    return jax.lax.complex(jnp.cos(angle), jnp.sin(angle))


@dataclass(frozen=True)
class Layer:
    """One gate on each of some wires. Its angles are a quaternion for every wire of the state."""

    wires: frozenset[int]

    def forward(self, state: Array, words: Any, angles: Array) -> Array:
        for wire in sorted(self.wires):
            state = _mix(state, wire, *angles[wire])
        return state

    def backward(self, pair: Pair, words: Any, angles: Array) -> tuple[Pair, Array]:
        state, adjoint = pair
        nothing = jnp.zeros((4, state.shape[1]), angles.dtype)
        torques = [
            _torque(state, adjoint, wire) if wire in self.wires else nothing for wire in range(len(angles))
        ]
        inverse = jnp.concatenate([angles[:, :1], -angles[:, 1:]], axis=1)
        undone = self.forward(state, words, inverse), self.forward(adjoint, words, inverse)
        return undone, quaternions.multiply(jnp.stack(torques), angles, axis=1)


def _halves(state: Array, wire: int) -> Pair:
    split = state.reshape(-1, 2, 1 << wire, state.shape[1])
    return split[:, 0], split[:, 1]


def _mix(state: Array, wire: int, w: Array, x: Array, y: Array, z: Array) -> Array:
    (a, b), keep, swap = _halves(state, wire), jax.lax.complex(w, -z), jax.lax.complex(-y, -x)
    return jnp.stack([keep * a + swap * b, keep.conj() * b - swap.conj() * a], axis=1).reshape(state.shape)


def _torque(state: Array, adjoint: Array, wire: int) -> Array:
    """The gradient by a small rotation of the wire after the layer, as a quaternion."""
    (a, b), (c, d) = _halves(state, wire), _halves(adjoint.conj(), wire)
    parts = (c * b + d * a).imag, (d * a - c * b).real, (c * a - d * b).imag
    x, y, z = (part.sum(axis=(0, 1)) for part in parts)
    return jnp.stack([jnp.zeros_like(x), x, y, z])


@dataclass(frozen=True)
class Sequence:
    """Kernels in turn, each with its own entry of the words and of the angles."""

    kernels: tuple[Kernel, ...]

    def forward(self, state: Array, words: Any, angles: Any) -> Array:
        for kernel, *given in zip(self.kernels, words, angles, strict=True):
            state = kernel.forward(state, *given)
        return state

    def backward(self, pair: Pair, words: Any, angles: Any) -> tuple[Pair, Any]:
        gradients = []
        for kernel, *given in reversed(list(zip(self.kernels, words, angles, strict=True))):
            pair, gradient = kernel.backward(pair, *given)
            gradients.append(jax.tree.map(summed_if_shared, gradient, given[1]))
        return pair, gradients[::-1]


def summed_if_shared(gradient: Array, angles: Array) -> Array:
    return gradient if gradient.shape == angles.shape else gradient.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Scan:
    """The body once for each entry along the first axis of the words and angles."""

    body: Sequence
    reverse: bool

    def forward(self, state: Array, words: Any, angles: Any) -> Array:
        def step(state: Array, given: Any) -> tuple[Array, None]:
            return self.body.forward(state, *given), None

        return jax.lax.scan(step, state, (words, angles), reverse=self.reverse)[0]

    def backward(self, pair: Pair, words: Any, angles: Any) -> tuple[Pair, Any]:
        def step(pair: Pair, given: Any) -> tuple[Pair, Any]:
            return self.body.backward(pair, *given)

        return jax.lax.scan(step, pair, (words, angles), reverse=not self.reverse)
