"""One group element at one sample and one set of weights: a finding for each part of the model.

With U the element's unitary, the parts are:

- state: U takes the state prepared at x to the one prepared at g·x;
- each encoding, and the circuit: U · (the gates at x) = (the gates at g·x) · U;
- each called circuit whose qubits U acts on: both of these, for every run (see `calls.matching`);
- observables: on any state ψ, g takes the outputs at (x, ψ) to those at (g·x, Uψ);
- outputs: the model is equivariant end to end. The other parts imply that, at any width.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain, groupby
from math import inf
from operator import and_

from eqc import limits
from eqc.check.calls.matching import CallPairs, Run
from eqc.check.equivalence.certificate import certify, certify_state
from eqc.check.equivalence.segments import Segmenter
from eqc.check.findings import CALLED, ENCODING, EXACT, IMPLIED, UNDECIDED, Finding, TooLargeError, measured
from eqc.check.instance import CheckedInstance, FlatCircuit
from eqc.check.layers import certify_layers
from eqc.check.readouts.observables import GENERIC_QUBITS, check_observables
from eqc.check.readouts.state_search import StateSearch
from eqc.check.rounding import angle_noise, circuit_tolerance, without_residue
from eqc.check.sides import GATE_WORK, Sides
from eqc.circuit import statevector
from eqc.circuit.operations import unrolled_length
from eqc.circuit.ops import Op, StatePrep, measured_wires, wires_of
from eqc.circuit.states import zeros
from eqc.ir import statements as st
from eqc.ir.expressions import MAIN
from eqc.ir.nodes import Node, walk
from eqc.limits import END_TO_END_BUDGET, SIMULATION_BUDGET, TOLERANCE

_LONG_CIRCUIT = 20_000
"""Circuits with more gates than this try `certify_layers` first, which does not unroll them."""


@dataclass(eq=False)
class Trial(Sides):
    def findings(self) -> dict[str, Finding]:
        """If a part fails or needs a looser tolerance, the trial runs again with rounding residue cleared."""
        found = self._findings()
        doubtful = self.tolerance > TOLERANCE or any(finding.holds is False for finding in found.values())
        if not doubtful or (cleared := without_residue(self.before)) is self.before:
            return found
        # Reset this object, with its cached properties, so that a diagnosis sees the same numbers.
        self.__dict__ = vars(replace(self.on(cleared), work=self.work))
        return self._findings()

    def on(self, instance: CheckedInstance) -> "Trial":
        """The same element and sample, for other weights or an edited program."""
        cut = (
            self.cut
            if instance.program is self.before.program
            else Segmenter(instance.program, self.symmetry)
        )
        action = replace(self.action, program=instance.program)
        return Trial(self.symmetry, cut, instance, action, self.number, simulate=self.simulate)

    def _findings(self) -> dict[str, Finding]:
        if proof := self._in_layers():
            return {"outputs": IMPLIED} if self.symmetry.outputs_only else proof | {"outputs": IMPLIED}
        try:
            if self.symmetry.outputs_only:
                return {"outputs": self._outputs_alone()}
            found = self.structure()
        except TooLargeError:
            self.work += GATE_WORK * limits.CHECKED_GATES
            return {"circuit": UNDECIDED}
        outputs = self.outputs(END_TO_END_BUDGET if self.before.qubits else inf)
        if outputs.holds is None and found and all(finding.holds for finding in found.values()):
            outputs = IMPLIED
        called = filter(self.calls.is_claimed, self.before.program.called)
        return found | {CALLED + name: self._called(name) for name in called} | {"outputs": outputs}

    def _in_layers(self) -> dict[str, Finding]:
        """A pass for each part of a long circuit, or {}. The gates after `state` use `certify_layers`."""
        program, length = self.before.program, sum(map(unrolled_length, self.before.steps[1]))
        if program.called or length <= _LONG_CIRCUIT or not (circuit := certify_layers(self)).holds:
            return {}
        bare = replace(program, circuits={MAIN: replace(program.main, body=())})
        rest, found = replace(self.on(replace(self.before, program=bare)), simulate=False), {}
        with suppress(TooLargeError):
            found = rest.structure() | {"circuit": circuit}
        self.work, self.moves_outputs = self.work + rest.work, rest.moves_outputs
        return found if all(finding.holds for finding in found.values()) else {}

    @cached_property
    def calls(self) -> CallPairs:
        return CallPairs(self)

    @property
    def moves_anything(self) -> bool:
        called = () if self.symmetry.outputs_only else self.before.program.called
        return super().moves_anything or any(map(self.calls.unitary, called))

    def _called(self, circuit: str) -> Finding:
        """Compare all runs of a called circuit, and then the encodings in one run of each call.

        Each trial picks another run.
        """
        finding = self.calls.finding(circuit)
        before, after = self.calls.runs(circuit) if finding.holds else ([], [])
        chosen = [k for k, run in enumerate(after) if run.row == self.number % run.record.count]
        for k in (k for k in chosen if any(map(_is_encoding, walk(after[k].record.call.circuit)))):
            alone = self.of_runs(before[self.calls.mismatch(circuit).nearest[k]], after[k])
            finding = reduce(and_, map(alone.encoding, encodings_in(*alone.circuits)), finding)
            self.work += alone.work
        return finding

    def of_runs(self, before: Run, after: Run) -> "Trial":
        """One run of a called circuit at x and one at g·x, as if that were the main circuit."""
        first, second = (
            before.record.alone(before.row, self.before),
            after.record.alone(after.row, self.after),
        )
        unitary = self.calls.mismatch(after.record.name).unitary
        samples = (*self.action.samples[:-1], second.sample)
        action = replace(self.action, program=first.program, samples=samples, qubits=unitary)
        return Trial(self.symmetry, Segmenter(first.program, self.symmetry), first, action, self.number)

    def _outputs_alone(self) -> Finding:
        """For a claim `on outputs`, where the other parts can prove it but need not hold."""
        first, second = self.circuits
        if not self.affords(first.cost, END_TO_END_BUDGET) and self._structure_holds():
            return IMPLIED
        finding = self.outputs(4 * SIMULATION_BUDGET)
        if finding.holds and StateSearch(self).hides_difference(first.measurement, second.measurement):
            return finding if self._structure_holds() else UNDECIDED
        return finding

    def _structure_holds(self) -> bool:
        found = self.structure()
        # With no main circuit, nothing but the outputs themselves can show that calls are right.
        return (bool(found) or not self.before.program.called) and all(
            finding.holds for finding in found.values()
        )

    def structure(self) -> dict[str, Finding]:
        """The parts whose equivariance implies that of the outputs."""
        return self.statements() | {"observables": self.observables()} if self.before.qubits else {}

    def statements(self) -> dict[str, Finding]:
        """The state, each encoding and the circuit."""
        first, second = self.circuits
        encodings = {name: self.encoding(name) for name in encodings_in(first, second)}
        broken = {name for name, finding in encodings.items() if finding.holds is False}
        return {
            "state": self.compare(first.state, second.state, from_zeros=True),
            **{ENCODING + name: finding for name, finding in encodings.items()},
            "circuit": self.compare(outside(first.rest, broken), outside(second.rest, broken)),
        }

    def observables(self) -> Finding:
        return check_observables(self)

    def outputs(self, budget: float) -> Finding:
        """End to end, if a simulation is within the budget."""
        first, second = self.circuits
        if not self.affords(first.cost, budget):
            return UNDECIDED
        self.work += first.cost + second.cost
        try:
            return self.compare_outputs("outputs", first.measurement, second.measurement, self._state_noise)
        except TooLargeError:
            return UNDECIDED

    def _state_noise(self) -> float:
        return angle_noise(self.after) + 1e-16 * self.after.size

    def compare(self, before: Sequence[Op], after: Sequence[Op], from_zeros: bool = False) -> Finding:
        """Whether U · before = after · U, as circuits or as the states they prepare."""
        finding = self._compare(before, after, from_zeros)
        if self._may_be_rounding(finding) and self._rounding > self.tolerance:
            self.tolerance = self._rounding
            finding = self._compare(before, after, from_zeros)
        too_loose = finding.holds and self.tolerance > limits.LOOSEST_TOLERANCE
        return replace(finding, holds=None) if too_loose else finding

    def _may_be_rounding(self, finding: Finding) -> bool:
        return finding.holds is not True

    @cached_property
    def _rounding(self) -> float:
        return circuit_tolerance(self.after)

    def cost(self, before: Sequence[Op], after: Sequence[Op]) -> float:
        """The cost of comparing two circuits by simulation."""
        gates = self.unitary.gates
        return statevector.cost([*before, *after, *gates, *gates], self.unitary.qubits)

    def _compare(self, before: Sequence[Op], after: Sequence[Op], from_zeros: bool) -> Finding:
        """Simulate if that is quick. Otherwise try the certificate, and simulate if it does not pass."""
        cost, unitary, finding = self.cost(before, after), self.unitary, UNDECIDED
        if not self.affords(cost, limits.QUICK_SIMULATION) or unitary.qubits > GENERIC_QUBITS:
            segments = self.cut(before, after)
            with suppress(TooLargeError):
                finding = (certify_state if from_zeros else certify)(segments, unitary, self.tolerance)
            budget = SIMULATION_BUDGET if finding.holds is None else END_TO_END_BUDGET
            if finding.holds or not self.affords(cost, budget):
                return finding
        self.work += cost
        start = zeros(unitary.qubits) if from_zeros else statevector.generic_state(unitary.qubits)
        moved = statevector.run(start if from_zeros else unitary.apply(start), after)
        apart = statevector.distance(
            unitary.apply(statevector.run(start, before)), moved, measured_wires(after)
        )
        return replace(measured(apart, "simulation", self.tolerance), opens=finding.opens)

    def compare_unfinished(self, before: Sequence[Op], after: Sequence[Op]) -> Finding:
        """Compare the states that the ops prepare, on their own wires only: others may be prepared later."""
        touched, narrowed = wires_of([*after, *self.unitary.entangling]), copy(self)
        local = {wire: gate for wire, gate in self.unitary.local.items() if wire in touched}
        narrowed.unitary = replace(self.unitary, local=local)
        return narrowed.compare(before, after, from_zeros=True)

    def encoding(self, name: str) -> Finding:
        finding = EXACT
        for before, after, in_state in self.uses_of(name):
            loads = any(isinstance(op, StatePrep) for op in before + after)
            own = UNDECIDED if loads else self.compare(before, after)
            finding &= self._prepared_so_far(before, after) if in_state and not own.holds else own
        return finding

    def uses_of(self, name: str) -> Iterator[tuple[list[Op], list[Op], bool]]:
        """For each series of consecutive uses of an encoding: the ops at x and g·x, and if in `state`."""
        first, second = self.circuits
        for in_state, sides in ((True, (first.state, second.state)), (False, (first.rest, second.rest))):
            own = [(inside(s.before, name), inside(s.after, name)) for s in self.cut(*sides)]
            for used, run in groupby(own, any):
                if used:
                    before, after = zip(*run, strict=True)
                    yield list(chain(*before)), list(chain(*after)), in_state

    def _prepared_so_far(self, before: Sequence[Op], after: Sequence[Op]) -> Finding:
        """In `state`, an encoding need only leave an equivariant state."""
        first, second = (
            circuit.state[: circuit.state.index(own[-1]) + 1] if own else []
            for circuit, own in zip(self.circuits, (before, after), strict=True)
        )
        return self.compare_unfinished(first, second)


def _is_encoding(node: Node) -> bool:
    return isinstance(node, st.Block) and node.is_encoding


def _encodings_of(op: Op) -> list[str]:
    calls = (around for around, _ in op.source.trail if isinstance(around, st.CallBlock))
    return [call.block.name for call in calls if call.block.is_encoding]


def encodings_in(*circuits: FlatCircuit) -> list[str]:
    ops = (op for circuit in circuits for op in circuit.state + circuit.rest)
    return list(dict.fromkeys(name for op in ops for name in _encodings_of(op)))


def inside(ops: Sequence[Op], encoding: str) -> list[Op]:
    return [op for op in ops if encoding in _encodings_of(op)]


def outside(ops: list[Op], encodings: set[str]) -> list[Op]:
    return [op for op in ops if encodings.isdisjoint(_encodings_of(op))] if encodings else ops
