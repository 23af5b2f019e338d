"""A batch of states of several registers in JAX, and the changes of basis that make layers diagonal."""

from dataclasses import dataclass, replace
from math import pi

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.subspace.symmetric import spin
from eqc.portable.arrays import Array

X, Y, Z = range(3)

CHANGES = {(Z, X): (0, 0), (X, Z): (0, 0), (Z, Y): (-1, 0), (Y, Z): (0, 1), (X, Y): (1, 1), (Y, X): (-1, -1)}
"""From one eigenbasis to another, up to a phase, is S^before, H and S^after on every wire."""
_FEWEST_TO_FOLD = 192


@dataclass(frozen=True)
class SpinState:
    amplitudes: Array
    """Shaped (samples or 1, n + 1 for each register)."""
    bases: tuple[int, ...]
    """For each register, the letter in whose eigenbasis it is written."""

    @property
    def sizes(self) -> list[int]:
        """The number of wires in each register."""
        return [length - 1 for length in self.amplitudes.shape[1:]]

    def along(self, register: int, values: Array) -> Array:
        """An array whose last axis is the register's, shaped to broadcast against the amplitudes."""
        return values.reshape(-1, *(values.shape[-1] if r == register else 1 for r in range(len(self.bases))))

    def times(self, factors: Array) -> "SpinState":
        return replace(self, amplitudes=self.amplitudes * factors.astype(self.amplitudes.dtype))

    def phased(self, angles: Array) -> "SpinState":
        return self.times(jax.lax.complex(jnp.cos(angles), -jnp.sin(angles)))

    def in_bases(self, letters: dict[int, int]) -> "SpinState":
        state = self
        for register, letter in letters.items():
            if letter != state.bases[register]:
                before, after = CHANGES[state.bases[register], letter]
                amplitudes = jnp.moveaxis(state._after_s(register, before).amplitudes, 1 + register, -1)
                bases = (*state.bases[:register], letter, *state.bases[register + 1 :])
                state = SpinState(jnp.moveaxis(_hadamard(amplitudes), -1, 1 + register), bases)
                state = state._after_s(register, after)
        return state

    def turned(self, register: int, letter: int, angles: Array) -> "SpinState":
        """exp(-iθP) on every wire of the register, with an angle for each sample."""
        values = spin.eigenvalues(self.sizes[register], 1).astype(angles.dtype)
        return self.in_bases({register: letter}).phased(self.along(register, angles[:, None] * values))

    def _after_s(self, register: int, power: int) -> "SpinState":
        phases = np.array([1, 1j, -1, -1j])[power * np.arange(self.sizes[register] + 1) % 4]
        return self.times(self.along(register, phases)) if power else self


def letter_counts(letter: int) -> tuple[int, int, int]:
    return int(letter == X), int(letter == Y), int(letter == Z)


def renamed(counts: tuple[int, int, int], basis: int) -> tuple[tuple[int, int, int], int]:
    """A string's letters and sign in a basis. H takes X, Y, Z to Z, -Y, X, and HS† takes them to Y, Z, X."""
    x, y, z = counts
    return [((z, y, x), (-1) ** y), ((z, x, y), 1), (counts, 1)][basis]


EULER_AXES = (X, Z, X, Z)


def euler_angles(a: Array, b: Array) -> list[Array]:
    """About EULER_AXES in turn, for the unitary of determinant 1 that takes |0⟩ to a|0⟩ + b|1⟩.

    The last three are singular where a or b is 0, so near there the first splits off a quarter turn.
    """
    is_near = abs(abs(jax.lax.stop_gradient(a)) ** 2 - 0.5) > 0.35
    turned = (a + 1j * b.conj()) / 2**0.5, (b - 1j * a.conj()) / 2**0.5
    a, b = jnp.where(is_near, turned[0], a), jnp.where(is_near, turned[1], b)
    total, difference, middle = -jnp.angle(a), jnp.angle(1j * b), jnp.arctan2(abs(b), abs(a))
    first = (-pi / 4 * is_near).astype(middle.dtype)
    return [first, (total - difference) / 2, middle, (total + difference) / 2]


def _hadamard(amplitudes: Array) -> Array:
    """Along the last axis. The matrix is real, so real and imaginary parts are rows of one product."""
    size = amplitudes.shape[-1]
    rows = jnp.stack([amplitudes.real, amplitudes.imag]).reshape(-1, size)
    if size < _FEWEST_TO_FOLD:
        rows = jnp.matmul(rows, spin.hadamard(size - 1).astype(rows.dtype), precision="highest")
    else:
        matrices = spin.folded_hadamard(size - 1).astype(rows.dtype)
        near, far = rows[:, : matrices.shape[1]], rows[:, ::-1][:, : matrices.shape[1]]
        parts = (
            jnp.matmul(*each, precision="highest")
            for each in zip((near + far, near - far), matrices, strict=True)
        )
        rows = jnp.stack(list(parts), axis=-1).reshape(len(rows), -1)[:, :size]
    return jax.lax.complex(*rows.reshape(2, *amplitudes.shape))
