"""Outputs with their standard errors, and derivatives by parameter shift, from what an SDK measures."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from eqc.interpret.tensor import Array
from eqc.portable.euler import euler_angles, in_turn, quaternion
from eqc.portable.observables import Observable
from eqc.portable.plan import BoundModel
from eqc.portable.shots import Setting, settings_for, shot_values
from eqc.portable.tape import Instruction

STEP = 1e-5
"""For central differences of the classical parts, which are exact and smooth. The error is near 1e-10."""
_COARSE_STEP = 1e-3

_TWO_TERMS = ((0.5, np.pi / 2), (-0.5, -np.pi / 2))
# A controlled rotation has two frequencies.
_FOUR_TERMS = tuple(
    (side * (1 + sign * 2**0.5) / 32**0.5, side * (2 - sign) * np.pi / 2)
    for side in (1, -1)
    for sign in (1, -1)
)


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
class Reading:
    """The means of a circuit's observables. Each spread S, on some of them, adds SᵀS to their covariance."""

    means: Array
    spreads: Sequence[tuple[list[int], Array]] = ()

    def variance(self, weights: Array) -> Array:
        """Of weights @ means, for weights with any leading axes."""
        parts = (np.sum((weights[..., served] @ spread.T) ** 2, axis=-1) for served, spread in self.spreads)
        return sum(parts, np.zeros(weights.shape[:-1]))


Circuits = Sequence[Sequence[Instruction]]
Reader = Callable[[BoundModel, Circuits], list[Reading]]
"""Measures a plan's observables after each of several circuits."""


def grouped(run: Callable[[Circuits, list[Setting], int], Iterable[Outcomes]]) -> Reader:
    """A reader that measures commuting observables together.

    `run` also takes the number of qubits, and gives the outcomes of each circuit in each setting.
    """

    def read(plan: BoundModel, circuits: Circuits) -> list[Reading]:
        settings = settings_for(plan.observables)
        results = iter(run(circuits, settings, plan.qubits))
        return [_reading(plan.observables, [(s, next(results)) for s in settings]) for _ in circuits]

    return read


def _reading(observables: Sequence[Observable], results: Sequence[tuple[Setting, Outcomes]]) -> Reading:
    means, spreads = np.zeros(len(observables)), []
    for setting, (bits, shares, shots) in results:
        values = shot_values(observables, setting, bits)
        means[setting.serves] = shares @ values
        spread = (values - means[setting.serves]) * np.sqrt(shares / (shots - 1))[:, None]
        spreads += [(setting.serves, spread)] if np.isfinite(shots) else []
    return Reading(means, spreads)


def _read(reader: Reader, plan: BoundModel, circuits: Circuits) -> list[Reading]:
    return reader(plan, circuits) if plan.observables and circuits else [Reading(np.zeros(0))] * len(circuits)


def _slopes(function: Callable[[Array], Array], point: Array, step: float = STEP) -> Array:
    """Derivatives along a new last axis."""
    slopes = np.zeros((*np.shape(function(point)), len(point)))
    for k, nudge in enumerate(step * np.eye(len(point))):
        slopes[..., k] = (function(point + nudge) - function(point - nudge)) / (2 * step)
    return slopes


class Estimate:
    """One sample's outputs. Standard errors are to first order, which is exact for linear readouts."""

    def __init__(self, plan: BoundModel, reader: Reader) -> None:
        self._plan, self._reader = plan, reader
        (self._reading,) = _read(reader, plan, [plan.gates])
        self.values = plan.outputs(self._reading.means)

    def errors(self) -> dict[str, Array]:
        def flat(means: Array) -> Array:
            return np.concatenate([np.ravel(value) for value in self._plan.outputs(means).values()])

        errors = np.sqrt(self._reading.variance(_slopes(flat, self._reading.means)))
        parts = np.split(errors, np.cumsum([np.size(value) for value in self.values.values()])[:-1])
        return {
            name: part.reshape(np.shape(v))
            for (name, v), part in zip(self.values.items(), parts, strict=True)
        }

    def derivatives(
        self, output: str, neighbours: Sequence[tuple[BoundModel, BoundModel]]
    ) -> tuple[Array, Array]:
        """A scalar output's derivatives and their errors, given plans a STEP either side of each input."""
        plan, means = self._plan, self._reading.means
        if any(_outline(near) != _outline(plan) for pair in neighbours for near in pair):
            raise ValueError("the circuit's gates change at these positions, so the forces are undefined")
        shifts = list(_shifts(plan.gates, neighbours))
        readings = _read(self._reader, plan, [gates for _, gates in shifts])
        rates = np.zeros((len(neighbours), len(means)))
        for (weights, _), reading in zip(shifts, readings, strict=True):
            rates += np.outer(weights, reading.means)

        def slopes(at: Array) -> Array:
            ends = [
                after.outputs(at + STEP * rate)[output] - before.outputs(at - STEP * rate)[output]
                for (before, after), rate in zip(neighbours, rates, strict=True)
            ]
            return np.array(ends) / (2 * STEP)

        variance = np.zeros(len(neighbours))
        if self._reading.spreads:
            readout = _slopes(lambda at: plan.outputs(at)[output], means)
            variance += self._reading.variance(_slopes(slopes, means, _COARSE_STEP))
            for (weights, _), reading in zip(shifts, readings, strict=True):
                variance += weights**2 * reading.variance(readout)
        return slopes(means), np.sqrt(variance)


def _outline(plan: BoundModel) -> Any:
    return [gate[:2] for gate in plan.gates], plan.observables


def _shifts(
    gates: Sequence[Instruction], neighbours: Sequence[tuple[BoundModel, BoundModel]]
) -> Iterator[tuple[Array, list[Instruction]]]:
    """Circuits with one gate shifted, each with its weight in the derivative by each input."""
    for k, gate in enumerate(gates):
        around = [(before.gates[k], after.gates[k]) for before, after in neighbours]
        if all(np.array_equal(before.angles, after.angles) for before, after in around):
            continue
        for rates, shifted in _moves(gate, around):
            yield rates, [*gates[:k], shifted, *gates[k + 1 :]]


def _moves(
    gate: Instruction, around: Sequence[tuple[Instruction, Instruction]]
) -> Iterator[tuple[Array, Instruction]]:
    if gate.name == "unitary":
        raise ValueError(
            "parameter shift needs a product formula for this 'evolve', as in evolve(H, steps=4)"
        )
    if gate.name != "rot":
        change = np.array([after.angles[0] - before.angles[0] for before, after in around])
        rates = ((change + np.pi) % (2 * np.pi) - np.pi) / (2 * STEP)
        for weight, shift in _FOUR_TERMS if gate.name.startswith("cr") else _TWO_TERMS:
            yield weight * rates, gate._replace(angles=(gate.angles[0] + shift,))
        return
    # Euler angles have no derivative when a bond lies on the z axis, but the rotation itself has one.
    # So shift the rotation about each axis, and give the same gate the Euler angles of the result.
    for axis, rates in zip("XYZ", np.array([_turn_rate(*pair) for pair in around]).T, strict=True):
        for weight, shift in _TWO_TERMS if np.abs(rates).max() > 1e-10 else ():
            shifted = in_turn([quaternion(gate), quaternion(Instruction(axis, gate.wires, (shift,)))])
            yield weight * rates, gate._replace(angles=euler_angles(shifted))


def _turn_rate(before: Instruction, after: Instruction) -> Array:
    """The angular velocity that carries one rotation to the other over two steps."""
    w, x, y, z = quaternion(before)
    real, *vector = in_turn([(w, -x, -y, -z), quaternion(after)])
    return np.sign(real) * np.array(vector) / STEP
