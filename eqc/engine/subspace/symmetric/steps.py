"""The ways in which a layer of orbits acts on the registers, and loops of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.dense_evolution import evolved
from eqc.engine.subspace.symmetric import spin
from eqc.engine.subspace.symmetric.layers import Segment
from eqc.engine.subspace.symmetric.registers import Orbit, Shape, orbit_size, string_count
from eqc.engine.subspace.symmetric.state import EULER_AXES, SpinState, Z, euler_angles, letter_counts
from eqc.interpret.tensor import Axis, sizes
from eqc.ir.gates import half_angle
from eqc.portable.arrays import Array
from eqc.portable.precision import LARGEST_NORM


@dataclass(frozen=True, eq=False)
class Exponential:
    """exp(-i Σ angle · orbit)."""

    segment: Segment
    orbits: list[Orbit]

    @property
    def bases(self) -> dict[int, int]:
        """Those that it leaves its registers in."""
        return dict.fromkeys(sorted({register for orbit in self.orbits for register in orbit.shape}), Z)

    def angles(self, sample: Axis, dtype: type) -> Any:
        """Shaped (each outer loop, samples or 1, orbits)."""
        angles, outer = self.segment.angle_sums([orbit.rows for orbit in self.orbits]), self.segment.outer
        data = jnp.asarray(angles.over((*outer, sample)), dtype)
        return jnp.broadcast_to(data, sizes(outer) + data.shape[-2:])

    def apply(self, state: SpinState, angles: Array) -> SpinState:
        raise NotImplementedError


class Diagonal(Exponential):
    """Each register has one letter."""

    @property
    def shapes(self) -> list[Shape]:
        """One for each angle."""
        return [orbit.shape for orbit in self.orbits]

    @property
    def bases(self) -> dict[int, int]:
        return {r: int(np.argmax(counts)) for shape in self.shapes for r, counts in shape.items()}

    def apply(self, state: SpinState, angles: Array) -> SpinState:
        phases = jnp.zeros((), angles.dtype)
        for k, shape in enumerate(self.shapes):
            values = (state.along(r, spin.eigenvalues(state.sizes[r], sum(c))) for r, c in shape.items())
            phases += state.along(0, angles[:, k, None]) * reduce(np.multiply, values).astype(angles.dtype)
        return state.in_bases(self.bases).phased(phases)


@dataclass(frozen=True, eq=False)
class EulerTurn(Diagonal):
    """One of the turns that make up a rotation about a vector, the same on each wire of one register."""

    number: int

    @property
    def shapes(self) -> list[Shape]:
        (register,), letter = self.orbits[0].shape, EULER_AXES[self.number]
        return [{register: letter_counts(letter)}]

    def angles(self, sample: Axis, dtype: type) -> Any:
        letters: Array = np.array([counts for orbit in self.orbits for counts in orbit.shape.values()], dtype)
        x, y, z = jnp.split(super().angles(sample, dtype) @ letters, 3, axis=-1)
        cosine, sine = half_angle(4 * (x * x + y * y + z * z))
        return euler_angles(cosine - 2j * sine * z, 2 * sine * (y - 1j * x))[self.number]


@dataclass(frozen=True, eq=False)
class Evolution(Exponential):
    """Terms that do not commute, as a dense matrix on their registers."""

    ratios: Array | None
    """Of the angles to the first, if those are constant. Then one diagonalisation serves for all angles."""

    def apply(self, state: SpinState, angles: Array) -> SpinState:
        state, axes = state.in_bases(self.bases), [1 + register for register in self.bases]
        last = range(-len(axes), 0)
        moved = jnp.moveaxis(state.amplitudes, axes, last)
        rows = moved.reshape(len(moved), -1, prod(moved.shape[k] for k in last))
        matrices = np.array([self._matrix(orbit, state) for orbit in self.orbits])
        counts = [orbit_size(orbit.shape, state.sizes) for orbit in self.orbits]
        norms = (abs(angles) * np.array(counts, angles.dtype)).sum(axis=1, keepdims=True)
        if self.ratios is None:
            hamiltonians = jnp.tensordot(angles, matrices.astype(rows.dtype), 1)
            rows = rows @ jax.lax.map(lambda each: evolved(*each).T, (hamiltonians, norms))
        else:
            angles = jnp.where(norms > LARGEST_NORM, jnp.nan, angles)
            values, vectors = np.linalg.eigh(np.tensordot(self.ratios, matrices, 1))
            phases = jnp.exp(-1j * angles[:, :1, None] * values.astype(angles.dtype))
            rows = (rows @ vectors.conj().astype(rows.dtype) * phases) @ vectors.T.astype(rows.dtype)
        return replace(state, amplitudes=jnp.moveaxis(rows.reshape(-1, *moved.shape[1:]), last, axes))

    def _matrix(self, orbit: Orbit, state: SpinState) -> Array:
        own = [(state.sizes[register], orbit.shape.get(register, (0, 0, 0))) for register in self.bases]
        return reduce(np.kron, (float(string_count(*each)) * spin.matrix(*each) for each in own))


@dataclass(frozen=True, eq=False)
class Loop:
    axis: Axis
    backward: bool
    body: list["Exponential | Loop"]

    @property
    def bases(self) -> dict[int, int]:
        return {register: letter for step in self.body for register, letter in step.bases.items()}

    def angles(self, sample: Axis, dtype: type) -> Any:
        return [step.angles(sample, dtype) for step in self.body]

    def apply(self, state: SpinState, angles: Any) -> SpinState:
        """Each iteration begins in the bases in which the one before it ends."""
        state = state.in_bases(self.bases)
        samples = max(len(state.amplitudes), *(each.shape[-2] for each in jax.tree.leaves(angles)))

        def iteration(amplitudes: Array, own: Any) -> tuple[Array, None]:
            return applied(self.body, replace(state, amplitudes=amplitudes), own).amplitudes, None

        start = jnp.broadcast_to(state.amplitudes, (samples, *state.amplitudes.shape[1:]))
        return replace(state, amplitudes=jax.lax.scan(iteration, start, angles, reverse=self.backward)[0])


def applied(steps: Sequence[Exponential | Loop], state: SpinState, angles: Sequence[Any]) -> SpinState:
    for step, own in zip(steps, angles, strict=True):
        state = step.apply(state, own)
    return state


def exponentials_of(
    segment: Segment, orbits: list[Orbit], ratios: Callable[[Segment, list[Orbit]], Array | None]
) -> Iterator[Exponential]:
    """One layer, in parts that commute. Registers with several letters need more than phases."""
    letters = defaultdict(set)
    for orbit in orbits:
        for register, counts in orbit.shape.items():
            letters[register].update(np.flatnonzero(counts).tolist())
    mixed = {register for register, own in letters.items() if len(own) > 1}
    if diagonal := [orbit for orbit in orbits if mixed.isdisjoint(orbit.shape)]:
        yield Diagonal(segment, diagonal)
    while mixed:
        linked, grown = set[int](), {min(mixed)}
        while grown != linked:
            linked = grown
            own = [orbit for orbit in orbits if not linked.isdisjoint(orbit.shape)]
            grown = {register for orbit in own for register in orbit.shape} & mixed
        mixed -= linked
        if all(sum(map(sum, orbit.shape.values())) == 1 for orbit in own):
            yield from (EulerTurn(segment, own, number) for number in range(len(EULER_AXES)))
        else:
            yield Evolution(segment, own, ratios(segment, own))
