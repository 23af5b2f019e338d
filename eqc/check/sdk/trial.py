"""The trial of a circuit from an SDK. It differs from a spec's trial in two ways.

The circuit does not say where its state ends, so gates that are not equivariant count as part of the state if
what they prepare is. And its results declare no axes, so they must transform as their wires do.
"""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import and_

import numpy as np

from eqc import limits
from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary
from eqc.check.findings import EXACT, IMPLIED, UNDECIDED, Finding, TooLargeError, measured
from eqc.check.instance import FlatCircuit
from eqc.check.measuring import Mixture
from eqc.check.readouts.observables import GENERIC_QUBITS
from eqc.check.rounding import jittered
from eqc.check.sdk import mixed, readouts
from eqc.check.sdk.blame import GateLocaliser, sides
from eqc.check.sdk.instance import SdkInstance
from eqc.check.sdk.pairing import PairingSegmenter
from eqc.check.sdk.reading import Readout
from eqc.check.trial import Trial
from eqc.circuit.ops import DenseGate, Op, StatePrep, measured_wires
from eqc.circuit.states import zeros
from eqc.circuit.statevector import MOST_QUBITS, generic_state
from eqc.portable.arrays import Array

_JITTERS = 8
_CLEAR_DISTANCE = 1e-3
"""A larger residual is never put down to rounding, unless the inputs are large and have no ties."""
_SINGLE_PRECISION = 1e-6

_Measure = Callable[[SdkInstance, Array], Array]


@dataclass(eq=False)
class SdkTrial(Trial):
    before: SdkInstance

    def __post_init__(self) -> None:
        self.cut = PairingSegmenter(self.unitary.images)

    @cached_property
    def after(self) -> SdkInstance:
        return self.before.at(self.action.inputs)

    @cached_property
    def is_pure(self) -> bool:
        return self.before.is_pure and self.after.is_pure

    @property
    def is_layer(self) -> bool:
        return self.before.family.is_layer

    def findings(self) -> dict[str, Finding]:
        both = self.before.reading, self.after.reading
        self.work += self.before.reading_cost + self.after.reading_cost
        if self.before.read.single_precision:
            rounding = _SINGLE_PRECISION * (1 + len(self.before.read.instructions)) ** 0.5
            self.tolerance = min(rounding, limits.LOOSEST_TOLERANCE)
        if any(reading.circuits[1:] for reading in both):
            # The results at one and the same input cannot differ, so they are no evidence.
            idle = self.after is self.before and not self.is_layer
            return {} if idle else {"outputs": self.outputs(4 * limits.SIMULATION_BUDGET)}
        if self.symmetry.outputs_only:
            return {"outputs": self._outputs_alone()}
        found = self.structure()
        if not self.before.read.readouts:
            return found
        outputs = self.outputs(limits.QUICK_SIMULATION if self.is_pure else limits.END_TO_END_BUDGET)
        # The other parts say nothing of an outcome that is kept in an ancilla.
        hidden = any(w >= self.before.qubits for r in self.before.read.readouts for w in r.wires)
        if not outputs.holds and not hidden and all(finding.holds for finding in found.values()):
            outputs = IMPLIED
        return found | {"outputs": outputs}

    def structure(self) -> dict[str, Finding]:
        measures = any(read.readouts or read.collapsed for read in (self.before.read, self.after.read))
        return self.statements() | ({"observables": self.observables()} if measures else {})

    def statements(self) -> dict[str, Finding]:
        first, second = self.circuits
        if self.is_layer:
            loads = {"state": self.compare_unfinished(first.state, second.state)} if first.state else {}
            return loads | {"circuit": self.compare(first.rest, second.rest)}
        found = self._from_zeros(first, second)
        if not _holds(found) and self.after.read.collapsed:
            # Compilers drop the diagonal gates that stand just before a measurement.
            self.circuits = _as_measured(first, self.before), _as_measured(second, self.after)
            found = self._from_zeros(*self.circuits)
            self.before.family.phases_differ.add(self.symmetry.name)
        if _holds(found) and self.state_says_nothing and not self.as_layer().holds:
            # A gate that helps to prepare the state at another input need not be equivariant by itself.
            gates = self.before.family.preparing_gates
            idle = (FlatCircuit([], self._as_layer(i, gates), i.qubits) for i in (self.before, self.after))
            self.circuits = first, second = next(idle), next(idle)
            found["circuit"] = self.compare(first.rest, second.rest)
        return found

    @property
    def state_says_nothing(self) -> bool:
        """Whether both circuits leave |0...0⟩ unchanged at this input, so that equal states prove nothing."""
        if self.before.family.layer is False or self.before.case.degenerate:
            return False
        return all(
            i.simulation_cost <= limits.END_TO_END_BUDGET and i.leaves_zeros
            for i in (self.before, self.after)
        )

    def as_layer(self) -> Finding:
        """Whether all the gates together are equivariant on every state."""
        return self.compare(self._as_layer(self.before), self._as_layer(self.after))

    @staticmethod
    def _as_layer(instance: SdkInstance, without: Collection[Hashable] = ()) -> list[Op]:
        gates = [op for op in instance.all_ops[0] if not isinstance(op, StatePrep)]
        return instance.without(without, gates)

    def _from_zeros(self, first: FlatCircuit, second: FlatCircuit) -> dict[str, Finding]:
        def together() -> Finding:
            return self.compare(first.state + first.rest, second.state + second.rest, from_zeros=True)

        if not self.is_pure:
            return {"state": together()}
        state = self.compare(first.state, second.state, from_zeros=True)
        parts = {"state": state, "circuit": self.compare(first.rest, second.rest)}
        if _holds(parts):
            return parts
        whole = together()
        if whole.holds:
            return {"state": whole, "circuit": EXACT}
        if whole.holds is False:
            return parts | {"circuit" if state.holds else "state": whole}
        if parts["circuit"].holds:
            return parts
        # It is too wide to decide by its state. Gates that no preparation excuses are judged as a layer.
        localiser = GateLocaliser(self, "circuit", from_zeros=False)
        if localiser.skip_preparation():
            parts = {"state": state if state.holds else IMPLIED}
            parts["circuit"] = self.compare(*sides(localiser.segments))
        return parts if _holds(parts) or self.before.family.layer is None else {"state": whole}

    def _may_be_rounding(self, finding: Finding) -> bool:
        is_large = self.before.case.extreme and not self.before.case.degenerate
        return finding.holds is False and (is_large or (finding.residual or 0) < _CLEAR_DISTANCE)

    @cached_property
    def _rounding(self) -> float:
        """Ten times what the gates change by when the last digits of the weights and inputs do."""
        changes = [0.0]
        for instance in (self.before, self.after):
            exact = _numbers(instance)
            count = _JITTERS if instance.reading_cost < limits.QUICK_SIMULATION else 1
            self.work += count * instance.reading_cost
            moved = (_numbers(other) for other in jittered(instance, count))
            changes += [float(abs(other - exact).sum()) for other in moved if other.shape == exact.shape]
        return 10 * max(changes)

    def _compare(self, before: Sequence[Op], after: Sequence[Op], from_zeros: bool) -> Finding:
        if self.is_pure:
            return super()._compare(before, after, from_zeros) if before or after or from_zeros else EXACT
        self.work += mixed.cost(before, self.before.width) + mixed.cost(after, self.after.width)
        qubits = self.unitary.qubits
        start = zeros(qubits) if from_zeros else generic_state(qubits)
        try:
            first = self.before.state(before, start)
            second = self.after.state(after, start if from_zeros else self.unitary.apply(start))
        except TooLargeError:
            return UNDECIDED
        outcomes = [wire for wire in measured_wires(after) if wire < qubits]
        return measured(mixed.distance(self.unitary, first, second, outcomes), "simulation", self.tolerance)

    def observables(self) -> Finding:
        """Whether the readouts are equivariant on any state, and likewise any other measured outcomes."""

        def outcomes(instance: SdkInstance, state: Array, value: Callable[..., Array]) -> Array:
            return value(instance.read.collapsed, state) if instance.read.collapsed else np.zeros(0)

        return self._results_on_any_state & self._on_any_state(outcomes)

    def faulty_readout(self) -> Readout | None:
        """The first readout whose numbers are not among those at g·x. None if no readout is at fault."""
        own = self.before.read.readouts
        if self.before.reading.circuits[1:] or not own or self._results_on_any_state.holds:
            return own[0] if own and not self.before.read.collapsed else None
        plain = self.is_pure and not self.unitary.entangling
        if not plain or any(r.kind == "other" for r in (*own, *self.after.read.readouts)):
            return own[0]
        blochs = Mixture.random(self.unitary.qubits, np.random.default_rng(0)).blochs
        image = self.unitary.apply_to_blochs(blochs)[..., 0]
        moved = readouts.joined([readouts.stand_in(r, image) for r in self.after.read.readouts])
        values = ((r, np.reshape(readouts.stand_in(r, blochs[..., 0]), (-1, 1))) for r in own)
        return next((r for r, v in values if not np.isclose(v, moved, rtol=1e-10).any(axis=1).all()), own[0])

    @cached_property
    def _results_on_any_state(self) -> Finding:
        return self._on_any_state(lambda instance, state, value: instance.results([state], value))

    def _on_any_state(self, numbers: Callable[[SdkInstance, Array, Callable[..., Array]], Array]) -> Finding:
        qubits, unitary = self.unitary.qubits, self.unitary
        plain = self.is_pure and not self.before.reading.combine and not unitary.entangling
        plain &= all(readout.kind != "other" for readout in self.before.read.readouts)
        if qubits <= (GENERIC_QUBITS if plain else MOST_QUBITS):

            def on_vector(instance: SdkInstance, state: Array) -> Array:
                return numbers(instance, mixed.run(state, (), instance.width), readouts.value)

            self.work += 20 * 2**qubits * (1 + sum(len(r.terms) for r in self.before.read.readouts))
            return measured(self._apart(on_vector, readouts.random_states(qubits)), "simulation")
        blochs = Mixture.random(qubits, np.random.default_rng(0)).blochs

        def rows(instance: SdkInstance, states: Array) -> Array:
            return np.array([numbers(instance, s, readouts.stand_in) for s in states.transpose(2, 0, 1)])

        try:
            given = rows(self.before, blochs)
            apart = readouts.results_distance(
                given, lambda frame: rows(self.after, frame.apply_to_blochs(blochs)), unitary
            )
        except TooLargeError:
            return UNDECIDED
        return measured(apart, "certificate" if apart <= limits.TOLERANCE else "witness")

    def _apart(
        self, measure: _Measure, starts: Sequence[Array], noise: float = limits.LONG_ROUNDING
    ) -> float:
        def moved(frame: SymmetryUnitary) -> Array:
            return np.array([measure(self.after, s if s is None else frame.apply(s)) for s in starts])

        given = np.array([measure(self.before, start) for start in starts])
        return readouts.results_distance(given, moved, self.unitary, noise)

    def _outputs_alone(self) -> Finding:
        if self.before.simulation_cost > limits.END_TO_END_BUDGET and _holds(self.structure()):
            return IMPLIED
        return self.outputs(4 * limits.SIMULATION_BUDGET)

    def outputs(self, budget: float) -> Finding:
        cost = self.before.simulation_cost + self.after.simulation_cost
        loads = self.is_layer and any(isinstance(op, StatePrep) for op in self.before.all_ops[0])
        if loads or not self.affords(cost / 2, budget):
            return UNDECIDED
        self.work += cost
        noise = self.tolerance if self.tolerance > limits.TOLERANCE else limits.LONG_ROUNDING
        finding = measured(self._end_to_end(noise), "simulation")
        if self._may_be_rounding(finding) and self._rounding > noise:
            self.tolerance = max(self.tolerance, self._rounding)
            finding = measured(self._end_to_end(self._rounding), "simulation")
        too_loose = finding.holds and self.tolerance > limits.LOOSEST_TOLERANCE
        return replace(finding, holds=None, tolerance=self.tolerance) if too_loose else finding

    def _end_to_end(self, noise: float) -> float:
        before, after, unitary = self.before, self.after, self.unitary
        starts = readouts.random_states(unitary.qubits) if self.is_layer else [None]
        single = not before.reading.circuits[1:] and not after.reading.circuits[1:]
        if not (single and self.is_pure and self._results_on_any_state.holds):
            return self._apart(
                lambda instance, start: instance.results(instance.finals(start)), starts, noise
            )
        # The measurements move with their wires, which says where each number has to go.
        start = starts[0]
        expected = after.results([unitary.apply(final) for final in before.finals(start)])
        actual = after.results(after.finals(start if start is None else unitary.apply(start)))
        return readouts.numbers_distance(expected, actual, noise)


def _holds(parts: dict[str, Finding]) -> bool:
    return bool(reduce(and_, parts.values()).holds)


def _numbers(instance: SdkInstance) -> Array:
    return np.concatenate([[], *(each.numbers.ravel() for each in instance.read.instructions)])


def _as_measured(circuit: FlatCircuit, instance: SdkInstance) -> FlatCircuit:
    """Without the diagonal gates at the end of measured wires, and with a free phase for each outcome."""
    wires = instance.read.collapsed.wires if instance.read.collapsed else ()
    ending, dropped = set(wires), set()
    for op in reversed(circuit.state + circuit.rest):
        if isinstance(op, DenseGate) and ending.issuperset(op.wires) and _is_diagonal(op):
            dropped.add(op)
        else:
            ending -= set(op.wires)
    state, rest = ([op for op in part if op not in dropped] for part in (circuit.state, circuit.rest))
    if last := circuit.state + circuit.rest:
        source = replace(last[-1].source, measured=wires)
        (rest if instance.is_pure else state).extend(DenseGate((w,), np.eye(2) + 0j, source) for w in wires)
    return FlatCircuit(state, rest, circuit.qubits)


def _is_diagonal(op: DenseGate) -> bool:
    return not mixed.is_channel(op) and not np.count_nonzero(op.matrix - np.diag(op.matrix.diagonal()))
