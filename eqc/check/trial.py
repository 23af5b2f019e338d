"""One group element at one sample and one set of weights: a finding for each part of the model."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from eqc.check.equivalence.certificate import certify, certify_state
from eqc.check.equivalence.segments import Cutter
from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary, TooLargeError, symmetry_unitary
from eqc.check.explain.undefined import UndefinedError
from eqc.check.findings import ENCODING, EXACT, UNDECIDED, Finding, measured
from eqc.check.instance import MOST_GATES, FlatCircuit, Instance
from eqc.check.readouts.measuring import Mixture, of_state
from eqc.check.readouts.state_search import StateSearch
from eqc.check.residue import cleared, magnifies_rounding
from eqc.check.rounding import angle_noise, circuit_tolerance, output_noise, relative_differences
from eqc.circuit import statevector
from eqc.circuit.ops import Op, StatePrep, wires_of
from eqc.circuit.reference import zeros
from eqc.interpret.scope import Measurement
from eqc.ir import statements as st
from eqc.ir.claims import Symmetry
from eqc.ir.expressions import Measure
from eqc.ir.program import reachable
from eqc.limits import END_TO_END_BUDGET, LOOSEST_TOLERANCE, QUICK_SIMULATION, SIMULATION_BUDGET, TOLERANCE
from eqc.symmetry.actions import Action

_GENERIC_QUBITS = 12
_GATE_WORK = 8_000


@dataclass(eq=False)
class Trial:
    symmetry: Symmetry
    cut: Cutter
    before: Instance
    action: Action
    number: int = 0
    tolerance: float = TOLERANCE
    work: float = 0.0
    """What it has cost so far, in the units of `statevector.cost`."""
    differences: dict[str, dict[str, float]] = field(default_factory=dict, init=False)
    """For the observables and the outputs, each output's residual."""
    moves_outputs: bool = field(default=False, init=False)
    _read: tuple[Measurement, Measurement] | None = field(default=None, init=False)
    """The states on which the observables were last compared."""

    @cached_property
    def after(self) -> Instance:
        return self.before.at(self.action.inputs)

    @cached_property
    def frame(self) -> SymmetryUnitary:
        return symmetry_unitary(self.action.qubits, self.before.qubits)

    @cached_property
    def circuits(self) -> tuple[FlatCircuit, FlatCircuit]:
        self.work += _GATE_WORK * (self.before.size + self.after.size)
        return self.before.circuit(self.symmetry.name), self.after.circuit(self.symmetry.name)

    @property
    def moves_anything(self) -> bool:
        qubits = not self.symmetry.outputs_only and not self.frame.is_trivial
        return qubits or self.moves_outputs or self.after is not self.before

    def findings(self) -> dict[str, Finding]:
        found = self._findings()
        doubtful = self.tolerance > TOLERANCE or any(finding.holds is False for finding in found.values())
        if doubtful and not self.before.settle and magnifies_rounding(self.before.program):
            # The trial starts afresh in place, so that a diagnosis sees the same numbers.
            work, fresh = self.work, self.on(replace(self.before, settle=cleared))
            self.__dict__ = vars(fresh) | {"work": work}
            return self._findings()
        return found

    def _findings(self) -> dict[str, Finding]:
        try:
            if self.symmetry.outputs_only:
                return {"outputs": self._outputs_alone()}
            found = self.structure()
        except TooLargeError:
            self.work += _GATE_WORK * MOST_GATES
            return {"circuit": UNDECIDED}
        implied = Finding(True, None, "certificate") if all(f.holds for f in found.values()) else UNDECIDED
        direct = self.outputs(END_TO_END_BUDGET if self.before.qubits else np.inf)
        return found | {"outputs": implied if direct.holds is None else direct}

    def _outputs_alone(self) -> Finding:
        first, second = self.circuits
        if first.cost > END_TO_END_BUDGET and all(f.holds for f in self.structure().values()):
            return Finding(True, None, "certificate")
        finding = self.outputs(4 * SIMULATION_BUDGET)
        if finding.holds and self._search().hides_difference(first.measurement, second.measurement):
            return finding if all(f.holds for f in self.structure().values()) else UNDECIDED
        return finding

    def structure(self) -> dict[str, Finding]:
        """The parts whose equivariance implies that of the outputs."""
        if not self.before.qubits:
            return {}
        first, second = self.circuits
        encodings = {name: self.encoding(name) for name in encodings_in(first, second)}
        broken = {name for name, finding in encodings.items() if finding.holds is False}
        return {
            "state": self.compare(first.state, second.state, from_zeros=True),
            **{ENCODING + name: finding for name, finding in encodings.items()},
            "circuit": self.compare(outside(first.rest, broken), outside(second.rest, broken)),
            "observables": self.observables(),
        }

    def on(self, instance: Instance) -> "Trial":
        """The same element and sample, for other weights or an edited program."""
        cut = self.cut if instance.program is self.before.program else Cutter(instance.program, self.symmetry)
        return Trial(
            self.symmetry, cut, instance, replace(self.action, program=instance.program), self.number
        )

    def compare(self, before: Sequence[Op], after: Sequence[Op], from_zeros: bool = False) -> Finding:
        """Whether U · before = after · U, as circuits or as the states they prepare."""
        finding = self._compare(before, after, from_zeros)
        if finding.holds is not True and self._rounding > self.tolerance:
            self.tolerance = self._rounding
            finding = self._compare(before, after, from_zeros)
        return (
            replace(finding, holds=None) if finding.holds and self.tolerance > LOOSEST_TOLERANCE else finding
        )

    @cached_property
    def _rounding(self) -> float:
        return circuit_tolerance(self.after)

    def cost(self, before: Sequence[Op], after: Sequence[Op]) -> float:
        return statevector.cost([*before, *after, *self.frame.gates, *self.frame.gates], self.frame.qubits)

    def _compare(self, before: Sequence[Op], after: Sequence[Op], from_zeros: bool) -> Finding:
        cost, frame, finding = self.cost(before, after), self.frame, UNDECIDED
        if cost > QUICK_SIMULATION or frame.qubits > _GENERIC_QUBITS:
            segments = self.cut(before, after)
            try:
                finding = (certify_state if from_zeros else certify)(segments, frame, self.tolerance)
            except TooLargeError:
                finding = UNDECIDED
            if finding.holds or cost > (SIMULATION_BUDGET if finding.holds is None else END_TO_END_BUDGET):
                return finding
        self.work += cost
        start = zeros(frame.qubits) if from_zeros else statevector.generic_state(frame.qubits)
        moved = statevector.run(start if from_zeros else frame.apply(start), after)
        apart = statevector.distance(frame.apply(statevector.run(start, before)), moved)
        return replace(measured(apart, "simulation", self.tolerance), opens=finding.opens)

    def encoding(self, name: str) -> Finding:
        finding = EXACT
        for before, after, in_state in self.uses_of(name):
            loads = any(isinstance(piece, StatePrep) for piece in before + after)
            own = UNDECIDED if loads else self.compare(before, after)
            finding &= self._prepared_so_far(before, after) if in_state and not own.holds else own
        return finding

    def uses_of(self, name: str) -> Iterator[tuple[list[Op], list[Op], bool]]:
        """An encoding's pieces at x and g·x, for each unbroken run of calls, and whether it is in `state`."""
        first, second = self.circuits
        for in_state, sides in ((True, (first.state, second.state)), (False, (first.rest, second.rest))):
            own = [
                replace(s, before=inside(s.before, name), after=inside(s.after, name))
                for s in self.cut(*sides)
            ]
            for used, group in groupby(own, lambda segment: bool(segment.before or segment.after)):
                run = list(group)
                if used:
                    yield [p for s in run for p in s.before], [p for s in run for p in s.after], in_state

    def _prepared_so_far(self, before: Sequence[Op], after: Sequence[Op]) -> Finding:
        """In `state`, an encoding need only leave an equivariant state."""
        first, second = (
            circuit.state[: circuit.state.index(own[-1]) + 1] if own else []
            for circuit, own in zip(self.circuits, (before, after), strict=True)
        )
        return self.compare_unfinished(first, second)

    def compare_unfinished(self, before: Sequence[Op], after: Sequence[Op]) -> Finding:
        """As states, on the wires they touch: the others may be prepared later."""
        touched, narrowed = wires_of([*after, *self.frame.rest]), copy(self)
        narrowed.frame = replace(
            self.frame, turns={w: turn for w, turn in self.frame.turns.items() if w in touched}
        )
        return narrowed.compare(before, after, from_zeros=True)

    def observables(self) -> Finding:
        """Whether the outputs transform as declared on any state, not only on those the circuit reaches."""
        finding = self._first_decided(self._on_generic_state, self._on_mixture, self._near_final_state)
        if finding.holds is False or self._read is None:
            return finding
        search = self._search()
        further = search.finding(*self._read, agreed=bool(finding.holds))
        self.work += search.work
        return finding if finding.holds and further.holds else further

    def _search(self) -> StateSearch:
        return StateSearch(self.before, self.after, self.action, self.frame, self.number, self._observed)

    def _observed(self, before: Measurement, after: Measurement) -> Finding:
        finding = self._readout("observables", before, after, lambda: 0.0)
        self._read = before, after
        return finding

    def _first_decided(self, *attempts: Callable[[], Finding]) -> Finding:
        for attempt in attempts:
            try:
                finding = attempt()
            except (TooLargeError, UndefinedError) as error:
                if isinstance(error, UndefinedError) and not error.involves_state:
                    raise
                continue
            if finding.holds is not None:
                return finding
        return UNDECIDED

    def _on_generic_state(self) -> Finding:
        qubits = self.frame.qubits
        if qubits > (
            statevector.MOST_QUBITS if self.frame.rest or self._has_probability else _GENERIC_QUBITS
        ):
            return UNDECIDED
        return self._on_state(statevector.generic_state(qubits), self.before.generic)

    def _on_mixture(self) -> Finding:
        mixture = Mixture.random(self.frame.qubits, np.random.default_rng(0))
        finding = self._observed(mixture, mixture.turned(self.frame))
        if not finding.holds and self._has_probability:
            # The mixture has only a stand-in for a probability, which can prove but not refute.
            del self.differences["observables"]
            return UNDECIDED
        return replace(finding, evidence="certificate" if finding.holds else "witness")

    def _near_final_state(self) -> Finding:
        """For a readout that is undefined on most states, such as the logarithm of an expectation."""
        if self.circuits[0].cost > SIMULATION_BUDGET:
            return UNDECIDED
        self.before.outputs(self.circuits[0].measurement)
        state = self.circuits[0].final + 1e-3 * statevector.generic_state(self.frame.qubits)
        state /= np.linalg.norm(state)
        return self._on_state(state, of_state(state))

    def _on_state(self, state: np.ndarray, before: Measurement) -> Finding:
        cost = statevector.cost(self.frame.gates, self.frame.qubits) + 20 * state.size
        if cost > SIMULATION_BUDGET:
            return UNDECIDED
        self.work += cost
        return self._observed(before, of_state(self.frame.apply(state)))

    @cached_property
    def _has_probability(self) -> bool:
        program = self.before.program
        return any(
            isinstance(n, Measure) and n.outcome
            for n in reachable(program.defines, *program.outputs.values())
        )

    def outputs(self, most: float) -> Finding:
        """End to end, if a simulation costs no more than `most`."""
        first, second = self.circuits
        if first.cost > most:
            return UNDECIDED
        self.work += first.cost + second.cost
        try:
            return self._readout("outputs", first.measurement, second.measurement, self._state_noise)
        except TooLargeError:
            return UNDECIDED

    def _state_noise(self) -> float:
        return angle_noise(self.after) + 1e-16 * self.after.size

    def _readout(
        self, part: str, before: Measurement, after: Measurement, noise: Callable[[], float]
    ) -> Finding:
        given, actual = self.before.outputs(before), self.after.outputs(after)
        expected = self.action.outputs(given)
        self.moves_outputs |= any(expected[name] is not given[name] for name in given)
        self.work += self.before.evaluation_cost + 100 * sum(value.size for value in actual.values())
        apart = relative_differences(expected, actual, lambda: output_noise(self.after, after, noise()))
        self.differences[part] = apart
        return measured(np.max([0.0, *apart.values()]), "simulation")


def _encodings_of(piece: Op) -> list[str]:
    calls = (around for around, _ in piece.source.trail if isinstance(around, st.CallBlock))
    return [call.block.name for call in calls if call.block.is_encoding]


def encodings_in(*circuits: FlatCircuit) -> list[str]:
    return list(
        dict.fromkeys(name for c in circuits for piece in c.state + c.rest for name in _encodings_of(piece))
    )


def inside(pieces: Sequence[Op], encoding: str) -> list[Op]:
    return [piece for piece in pieces if encoding in _encodings_of(piece)]


def outside(pieces: list[Op], encodings: set[str]) -> list[Op]:
    return [piece for piece in pieces if encodings.isdisjoint(_encodings_of(piece))] if encodings else pieces
