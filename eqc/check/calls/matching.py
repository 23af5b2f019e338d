"""Whether a called circuit is equivariant: each run at g·x is a run at x moved by U(g), and the reverse.

Which run it is does not matter. A relabelling permutes the atoms' runs, and a reflection may swap two calls.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eqc.check.findings import EXACT, UNDECIDED, Finding, TooLargeError, measured
from eqc.check.instance import CheckedInstance
from eqc.check.rounding import MARGIN, jittered
from eqc.check.sides import Sides
from eqc.circuit.calls import CallRecord, record
from eqc.circuit.statevector import generic_state
from eqc.interpret.scope import Scope
from eqc.limits import LOOSEST_TOLERANCE, SIMULATION_BUDGET, TOLERANCE
from eqc.portable.arrays import Array
from eqc.symmetry.elements import Invert
from eqc.symmetry.qubits import QubitStep, Rewire, apply_steps, qubit_steps


class Run(NamedTuple):
    record: CallRecord
    row: int


class Mismatch(NamedTuple):
    """For each run at g·x: the nearest run at x, and how far apart they are."""

    nearest: Array
    distances: Array
    largest: float
    """The Hausdorff distance between the two sets of runs."""
    unitary: tuple[QubitStep, ...]


@dataclass(eq=False)
class CallPairs:
    """The calls on the two sides of a trial."""

    sides: Sides
    _mismatches: dict[str, Mismatch] = field(default_factory=dict, init=False)

    @cached_property
    def before(self) -> list[CallRecord]:
        return self._calls(self.sides.before)

    @cached_property
    def after(self) -> list[CallRecord]:
        return self._calls(self.sides.after)

    def _calls(self, instance: CheckedInstance) -> list[CallRecord]:
        sides, calls = self.sides, instance.recording.calls
        sides.work += instance.evaluation_cost / 2
        dependencies = instance.program.dependencies
        if not instance.qubits or not dependencies(*(each.call for each in calls)).on("readout"):
            return calls
        # Some arguments are measurements of the main circuit.
        main = instance.circuit(sides.symmetry.name)
        if not sides.affords(main.cost, SIMULATION_BUDGET):
            raise TooLargeError
        return record(instance, main.measurement).calls

    def unitary(self, circuit: str) -> list[QubitStep]:
        action = self.sides.action
        scopes = (Scope(action.program, {}, sample, circuit=circuit) for sample in action.samples)
        return [
            step for pair in zip(action.element.moves, scopes, strict=False) for step in qubit_steps(*pair)
        ]

    def is_claimed(self, circuit: str) -> bool:
        """Whether the element says how this circuit's qubits move. If not, only its values are judged."""
        scope = Scope(self.sides.action.program, {}, self.sides.action.inputs, circuit=circuit)
        inversions = (move for move in self.sides.action.element.moves if isinstance(move, Invert))
        return bool(self.unitary(circuit)) and all(qubit_steps(move, scope) for move in inversions)

    def runs(self, circuit: str) -> tuple[list[Run], list[Run]]:
        before, after = (
            [Run(call, row) for call in _of(records, circuit) for row in range(call.count)]
            for records in (self.before, self.after)
        )
        return before, after

    def finding(self, circuit: str) -> Finding:
        try:
            before, after = self.runs(circuit)
            if not before or not after:
                return EXACT if len(before) == len(after) else Finding(False, 1.0, "simulation")
            apart = self.mismatch(circuit).largest
            tolerance = TOLERANCE if apart <= TOLERANCE else max(TOLERANCE, self._rounding(circuit))
        except TooLargeError:
            return UNDECIDED
        finding = measured(apart, "simulation", tolerance)
        # A NaN that matters shows in the outputs, where it is explained.
        is_lost = np.isnan(apart) or (finding.holds and tolerance > LOOSEST_TOLERANCE)
        return replace(finding, holds=None) if is_lost else finding

    def mismatch(self, circuit: str) -> Mismatch:
        """Match the runs. A permutation may move each run's wires, or leave them and only exchange runs."""
        if circuit not in self._mismatches:
            steps = self.unitary(circuit)
            found = self._mismatch(circuit, steps)
            in_place = [step for step in steps if not isinstance(step, Rewire)]
            if found.largest > TOLERANCE and len(in_place) < len(steps):
                other = self._mismatch(circuit, in_place)
                found = other if other.largest <= TOLERANCE else found
            self._mismatches[circuit] = found
        return self._mismatches[circuit]

    def _mismatch(self, circuit: str, unitary: Sequence[QubitStep]) -> Mismatch:
        before, after = _of(self.before, circuit), _of(self.after, circuit)
        start = apply_steps(generic_state(before[0].inside.qubits), unitary)
        expected = _vectors([apply_steps(states, unitary) for states in _states(before)])
        actual = _vectors(_states(after, start))
        nearest, distances = _nearest(actual, expected)
        is_whole = len(set(nearest.tolist())) == len(expected)
        reverse = distances if is_whole else _nearest(expected, actual)[1]
        return Mismatch(nearest, distances, float(np.max([distances.max(), reverse.max()])), tuple(unitary))

    def _rounding(self, circuit: str) -> float:
        """How far the runs move when the last digits of the weights and inputs do."""
        vectors, largest = _vectors(_states(_of(self.after, circuit))), 0.0
        for instance in jittered(self.sides.after, 2):
            moved = _vectors(_states(_of(self._calls(instance), circuit)))
            if moved.shape == vectors.shape:
                largest = max(largest, _distances(vectors, moved).max())
        return MARGIN * largest


def _of(records: Sequence[CallRecord], circuit: str) -> list[CallRecord]:
    return [call for call in records if call.name == circuit]


def _states(calls: Sequence[CallRecord], start: Array | None = None) -> list[Array]:
    """Two states that identify each run: the one it prepares, and its gates applied to a random state."""
    moved = [call.applied_to_generic if start is None else call.applied_to(start) for call in calls]
    return [np.concatenate(parts, axis=-1) for parts in ([call.prepared for call in calls], moved)]


def _vectors(batches: Sequence[Array]) -> Array:
    """Of shape (runs, batches, amplitudes)."""
    return np.stack([states.reshape(-1, states.shape[-1]).T for states in batches], axis=1)


def _distances(first: Array, second: Array) -> Array:
    """For each pair of runs, the largest distance between their states, each up to a phase."""
    phases = np.exp(1j * np.angle((second.conj() * first).sum(axis=-1, keepdims=True)))
    return np.linalg.norm(first - phases * second, axis=-1).max(axis=-1)


def _nearest(runs: Array, among: Array) -> tuple[Array, Array]:
    """For each run, where the nearest of the others is, and how far. Its own position is tried first."""
    nearest = np.minimum(np.arange(len(runs)), len(among) - 1)
    distances = _distances(runs, among[nearest])
    if not (distances <= TOLERANCE).all():
        own, others = _fingerprints(runs), _fingerprints(among)
        for k in np.flatnonzero(distances > TOLERANCE):
            nearest[k] = np.abs(others - own[k]).max(axis=1).argmin()
        distances = _distances(runs, among[nearest])
    return nearest, distances


def _fingerprints(runs: Array) -> Array:
    """Random entries of the density matrices. Unlike overlaps, they change to first order with a state."""
    shape = (2, runs.shape[-1], 4)
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=shape) + 1j * rng.normal(size=shape)
    return ((runs @ left) * (runs @ right).conj()).reshape(len(runs), -1)
