"""Outputs with their standard errors, and their derivatives, from what an SDK measures.

Errors follow the delta method: an output f of means with covariance C has the variance ∇fᵀ C ∇f.

Derivatives come by parameter shift: for a Pauli rotation by t, f'(t) = (f(t + π/2) - f(t - π/2)) / 2. A
controlled rotation has two frequencies, and needs four shifts. How fast each angle moves with an input is
classical, and comes from central differences.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from eqc.ir.gates import GATES
from eqc.portable.arrays import Array
from eqc.portable.model import BoundModel
from eqc.portable.observables import (
    MeasurementSetting,
    Observable,
    exact_values,
    measurement_settings,
    shot_values,
)
from eqc.portable.synthesis import composed, euler_angles, quaternion
from eqc.portable.tape import Instruction

STEP = 1e-5
"""For central differences of the classical parts, which are exact and smooth. The error is near 1e-10."""

# Each term is a weight and a shift.
_TWO_TERMS = ((0.5, np.pi / 2), (-0.5, -np.pi / 2))
_FOUR_TERMS = tuple(
    (side * (1 + sign * 2**0.5) / 32**0.5, side * (2 - sign) * np.pi / 2)
    for side in (1, -1)
    for sign in (1, -1)
)
_COARSE_STEP = 1e-3
"""For differences of differences, which rounding would swamp at STEP."""


class Outcomes(NamedTuple):
    """Rows of bits, each with its share of the shots. With infinitely many shots, they are probabilities."""

    bits: Array
    shares: Array
    shots: float


def drawn(probabilities: Array, shots: int | None, rng: np.random.Generator | None = None) -> Outcomes:
    """Shots from a distribution over bits, the first most significant. Without shots, the distribution."""
    shares = probabilities.clip(0) / probabilities.clip(0).sum()
    shares = rng.multinomial(shots, shares) / shots if rng and shots else shares
    seen, places = np.flatnonzero(shares), np.arange(len(shares).bit_length() - 1)[::-1]
    return Outcomes(seen[:, None] >> places & 1, shares[seen], shots or np.inf)


@dataclass(frozen=True)
class Means:
    """The means of a circuit's observables. Each spread S, on some of them, adds SᵀS to their covariance."""

    values: Array
    spreads: Sequence[tuple[list[int], Array]] = ()

    def variance(self, weights: Array) -> Array:
        """Of weights @ means, for weights with any leading axes."""
        parts = (np.sum((weights[..., served] @ spread.T) ** 2, axis=-1) for served, spread in self.spreads)
        return sum(parts, np.zeros(weights.shape[:-1]))


Circuits = Sequence[Sequence[Instruction]]
Measurer = Callable[[BoundModel, Circuits], list[Means]]
"""Measures a model's observables after each of several circuits."""


def grouped(run: Callable[[Circuits, list[MeasurementSetting], int], Iterable[Outcomes]]) -> Measurer:
    """A measurer that reads commuting observables together.

    `run` also takes the number of qubits, and gives the outcomes of each circuit in each setting.
    """

    def read(bound: BoundModel, circuits: Circuits) -> list[Means]:
        settings = measurement_settings(bound.observables)
        results = iter(run(circuits, settings, bound.qubits))
        return [_means_of(bound.observables, [(s, next(results)) for s in settings]) for _ in circuits]

    return read


def simulator_measurer(target: ModuleType, shots: int | None, rng: np.random.Generator) -> Measurer:
    """Measures in a target's own state-vector simulator."""

    def exact(bound: BoundModel, circuits: Circuits) -> list[Means]:
        return [Means(exact_values(target.ExactState(g, bound.qubits), bound.observables)) for g in circuits]

    def sampled(circuits: Circuits, settings: list[MeasurementSetting], qubits: int) -> Iterator[Outcomes]:
        # Drawing counts from the SDK's own distribution takes no longer for many shots than for few.
        for state in (target.ExactState(gates, qubits) for gates in circuits):
            yield from (drawn(state.distribution(setting.measured), shots, rng) for setting in settings)

    return grouped(sampled) if shots else exact


def _means_of(
    observables: Sequence[Observable], results: Sequence[tuple[MeasurementSetting, Outcomes]]
) -> Means:
    means, spreads = np.zeros(len(observables)), []
    for setting, (bits, shares, shots) in results:
        values = shot_values(observables, setting, bits)
        means[setting.serves] = shares @ values
        if np.isfinite(shots):
            spread = (values - means[setting.serves]) * np.sqrt(shares / (shots - 1))[:, None]
            spreads.append((setting.serves, spread))
    return Means(means, spreads)


def _slopes(function: Callable[[Array], Array], point: Array, step: float = STEP) -> Array:
    """Derivatives along a new last axis."""
    slopes = np.zeros((*np.shape(function(point)), len(point)))
    for k, nudge in enumerate(step * np.eye(len(point))):
        slopes[..., k] = (function(point + nudge) - function(point - nudge)) / (2 * step)
    return slopes


class Estimate:
    """One sample's outputs. Standard errors are to first order, which is exact for linear readouts."""

    def __init__(self, bound: BoundModel, measurer: Measurer) -> None:
        self._bound, self._measurer = bound, measurer
        (self._measured,) = self._measure([bound.gates])
        self.values = bound.outputs(self._measured.values)

    def _measure(self, circuits: Circuits) -> list[Means]:
        if self._bound.observables and circuits:
            return self._measurer(self._bound, circuits)
        return [Means(np.zeros(0))] * len(circuits)

    def errors(self) -> dict[str, Array]:
        def flat(means: Array) -> Array:
            return np.concatenate([np.ravel(value) for value in self._bound.outputs(means).values()])

        errors = np.sqrt(self._measured.variance(_slopes(flat, self._measured.values)))
        parts = np.split(errors, np.cumsum([np.size(value) for value in self.values.values()])[:-1])
        return {
            name: parts[k].reshape(np.shape(value)) for k, (name, value) in enumerate(self.values.items())
        }

    def derivatives(
        self, output: str, neighbours: Sequence[tuple[BoundModel, BoundModel]]
    ) -> tuple[Array, Array]:
        """A scalar output's derivatives and their errors, given models a STEP either side of each input."""
        bound, means = self._bound, self._measured.values
        if any(_outline(near) != _outline(bound) for pair in neighbours for near in pair):
            raise ValueError("the circuit's gates change at these positions, so the forces are undefined")
        # Circuits with one gate shifted, each with its weight in the derivative by each input.
        shifts = [
            (weights, [*bound.gates[:k], shifted, *bound.gates[k + 1 :]])
            for k, gate in enumerate(bound.gates)
            for weights, shifted in _shifted_gates(gate, [(a.gates[k], b.gates[k]) for a, b in neighbours])
        ]
        results = self._measure([gates for _, gates in shifts])
        rates = np.zeros((len(neighbours), len(means)))
        for (weights, _), measured in zip(shifts, results, strict=True):
            rates += np.outer(weights, measured.values)

        def slopes(at: Array) -> Array:
            ends = [
                after.outputs(at + STEP * rate)[output] - before.outputs(at - STEP * rate)[output]
                for (before, after), rate in zip(neighbours, rates, strict=True)
            ]
            return np.array(ends) / (2 * STEP)

        variance = np.zeros(len(neighbours))
        if self._measured.spreads:
            readout = _slopes(lambda at: bound.outputs(at)[output], means)
            variance += self._measured.variance(_slopes(slopes, means, _COARSE_STEP))
            for (weights, _), measured in zip(shifts, results, strict=True):
                variance += weights**2 * measured.variance(readout)
        return slopes(means), np.sqrt(variance)


def _outline(bound: BoundModel) -> Any:
    """The circuit without its angles, and the observables."""
    return [gate[:2] for gate in bound.gates], bound.observables


def _shifted_gates(
    gate: Instruction, around: Sequence[tuple[Instruction, Instruction]]
) -> Iterator[tuple[Array, Instruction]]:
    if all(np.array_equal(before.angles, after.angles) for before, after in around):
        return
    if gate.name == "unitary":
        raise ValueError(
            "parameter shift needs a product formula for this 'evolve', as in evolve(H, steps=4)"
        )
    if gate.name != "rot":
        change = np.array([after.angles[0] - before.angles[0] for before, after in around])
        rates = ((change + np.pi) % (2 * np.pi) - np.pi) / (2 * STEP)
        is_controlled = not gate.is_rotation and GATES[gate.name].controls
        for weight, shift in _FOUR_TERMS if is_controlled else _TWO_TERMS:
            yield weight * rates, gate._replace(angles=(gate.angles[0] + shift,))
        return
    # Euler angles have no derivative when a bond lies on the z axis, but the rotation itself has one.
    # So shift the rotation about each axis, and give the same gate the Euler angles of the result.
    for axis, rates in zip("XYZ", np.array([_angular_velocity(*pair) for pair in around]).T, strict=True):
        if np.abs(rates).max() <= 1e-10:
            continue
        for weight, shift in _TWO_TERMS:
            shifted = composed([quaternion(gate), quaternion(Instruction(axis, gate.wires, (shift,)))])
            yield weight * rates, gate._replace(angles=euler_angles(shifted))


def _angular_velocity(before: Instruction, after: Instruction) -> Array:
    """The angular velocity that carries one rotation to the other over two steps."""
    w, x, y, z = quaternion(before)
    real, *vector = composed([(w, -x, -y, -z), quaternion(after)])
    return np.sign(real) * np.array(vector) / STEP
