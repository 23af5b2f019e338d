"""Outputs with their standard errors, and their derivatives, from what an SDK measures.

Errors follow the delta method: an output f of means with covariance C has the variance ∇fᵀ C ∇f.

Derivatives come by parameter shift: for a Pauli rotation by t, f'(t) = (f(t + π/2) - f(t - π/2)) / 2. A
controlled rotation has two frequencies, and needs four shifts. How fast each angle moves with an input is
classical, and comes from central differences.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from eqc.ir.gates import GATES
from eqc.portable.arrays import Array
from eqc.portable.euler import composed, euler_angles, quaternion
from eqc.portable.model import BoundModel
from eqc.portable.observables import Observable
from eqc.portable.shots import MeasurementSetting, measurement_settings, shot_values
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


def _measure(measurer: Measurer, bound: BoundModel, circuits: Circuits) -> list[Means]:
    return (
        measurer(bound, circuits) if bound.observables and circuits else [Means(np.zeros(0))] * len(circuits)
    )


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
        (self._measured,) = _measure(measurer, bound, [bound.gates])
        self.values = bound.outputs(self._measured.values)

    def errors(self) -> dict[str, Array]:
        def flat(means: Array) -> Array:
            return np.concatenate([np.ravel(value) for value in self._bound.outputs(means).values()])

        errors = np.sqrt(self._measured.variance(_slopes(flat, self._measured.values)))
        parts = np.split(errors, np.cumsum([np.size(value) for value in self.values.values()])[:-1])
        return {
            name: part.reshape(np.shape(v))
            for (name, v), part in zip(self.values.items(), parts, strict=True)
        }

    def derivatives(
        self, output: str, neighbours: Sequence[tuple[BoundModel, BoundModel]]
    ) -> tuple[Array, Array]:
        """A scalar output's derivatives and their errors, given models a STEP either side of each input."""
        bound, means = self._bound, self._measured.values
        if any(_outline(near) != _outline(bound) for pair in neighbours for near in pair):
            raise ValueError("the circuit's gates change at these positions, so the forces are undefined")
        shifts = list(_shifted_circuits(bound.gates, neighbours))
        results = _measure(self._measurer, bound, [gates for _, gates in shifts])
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


def _shifted_circuits(
    gates: Sequence[Instruction], neighbours: Sequence[tuple[BoundModel, BoundModel]]
) -> Iterator[tuple[Array, list[Instruction]]]:
    """Circuits with one gate shifted, each with its weight in the derivative by each input."""
    for k, gate in enumerate(gates):
        around = [(before.gates[k], after.gates[k]) for before, after in neighbours]
        if all(np.array_equal(before.angles, after.angles) for before, after in around):
            continue
        for rates, shifted in _shifted_gates(gate, around):
            yield rates, [*gates[:k], shifted, *gates[k + 1 :]]


def _shifted_gates(
    gate: Instruction, around: Sequence[tuple[Instruction, Instruction]]
) -> Iterator[tuple[Array, Instruction]]:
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
