"""One group element on a circuit from an SDK: its state or its gates, and what it measures."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary
from eqc.check.findings import UNDECIDED, Finding, measured
from eqc.check.inputs.cases import Case
from eqc.check.instance import CheckedInstance
from eqc.check.rounding import jittered
from eqc.check.sdk.executions import Execution, random_states, results_distance, state_distance, transformed
from eqc.check.trial import Trial
from eqc.circuit.statevector import MOST_QUBITS, generic_state
from eqc.diagnostics import EqcError
from eqc.ir.program import Program
from eqc.limits import LOOSEST_TOLERANCE, SDK_BUDGET
from eqc.portable.arrays import Array
from eqc.samples.decode import decode
from eqc.samples.retry import UndefinedError, any_weights
from eqc.samples.weights import Weights

MakeExecution = Callable[[Weights, Mapping[str, Any], int], Execution]
"""From weights, a sample as a user writes it, and the number of qubits, to what the SDK would run."""

_JITTERS = 8
_CLEAR_DISTANCE = 1e-3
"""Above this, only large untied inputs excuse a distance: jitter that breaks a tie could excuse any fault."""


@dataclass(eq=False)
class CircuitFamily:
    """The circuits that the user's function builds, one for each case, and what holds of them all."""

    program: Program
    build: MakeExecution
    cases: Sequence[Case]
    seed: int
    layer: bool | None
    """Whether the user calls it a layer, to be judged on every state. None leaves that to `is_layer`."""
    phases_differ: set[str] = field(default_factory=set)
    """The symmetries that hold at best up to phases, which a measurement of bits cannot see."""

    def instance(self, number: int) -> "SdkInstance":
        weights = any_weights(self.program, np.random.default_rng([self.seed, 1, number]), number)
        return SdkInstance(self.program, weights, self.cases[number].sample, self, number)

    def _moving(self) -> Iterator[Execution]:
        """The executions that move the state of zeros."""
        work = 0.0
        for number in range(len(self.cases)):
            try:
                execution = self.instance(number).execution
            except EqcError:
                continue  # The driver reports it when it gets to that case.
            if not execution.leaves_zeros:
                yield execution
            if (work := work + execution.cost) > SDK_BUDGET:
                return

    @cached_property
    def is_layer(self) -> bool:
        return next(self._moving(), None) is None if self.layer is None else self.layer

    @cached_property
    def preparing_gates(self) -> set[Hashable]:
        """The gates without which the state would be another, at some input that moves zeros."""
        found: set[Hashable] = set()
        for execution in self._moving():
            untried = set(execution.gates) - found
            if untried and execution.needs(untried):
                found |= {gate for gate in untried if execution.needs({gate})}
        return found

    @cached_property
    def first_measurements(self) -> Hashable:
        return self.instance(0).execution.measurements


@dataclass(frozen=True, eq=False)
class SdkInstance(CheckedInstance):
    family: CircuitFamily
    number: int

    @property
    def case(self) -> Case:
        return self.family.cases[self.number]

    @cached_property
    def execution(self) -> Execution:
        if self.qubits > MOST_QUBITS:
            raise EqcError(f"the limit for a circuit from an SDK is {MOST_QUBITS} qubits, not {self.qubits}")
        execution = self.family.build(self.weights, decode(self.program, self.sample), self.qubits)
        _require_finite(execution.state(), "state")
        return execution


def _require_finite(values: Array, what: str) -> Array:
    if not np.isfinite(values).all():
        help = "narrow the input's type, as in 'positive real' or 'real(-1, 1)'"
        error = UndefinedError(
            f"the circuit's {what} is not finite for some of the declared inputs", help=help
        )
        error.overflow = False
        raise error
    return values


@dataclass(eq=False)
class SdkTrial(Trial):
    before: SdkInstance

    @cached_property
    def after(self) -> SdkInstance:
        return self.before.at(self.action.inputs)

    @cached_property
    def executions(self) -> tuple[Execution, Execution]:
        return self.before.execution, self.after.execution

    def findings(self) -> dict[str, Finding]:
        (first, second), family = self.executions, self.before.family
        self.work += 2 * second.cost
        if len(first.circuits) > 1 or len(second.circuits) > 1:
            return self._end_to_end()
        found = {"circuit": self._compared(self._generic)} if family.is_layer else self._as_state()
        # The first sample has tried every generator on its measurements.
        known = first.measurements and first.measurements == second.measurements == family.first_measurements
        if (first.measure or second.measure) and not (known and self.before.number):
            found["observables"] = self._observables()
        return found

    def _as_state(self) -> dict[str, Finding]:
        (first, second), family = self.executions, self.before.family
        found = {"state": self._compared(None)}
        if found["state"].holds is False and second.bits and second.state().ndim == second.qubits:
            # Compilers drop the diagonal gates that stand just before a measurement.
            found["state"] = self._compared(None, bits=second.bits)
            family.phases_differ.add(self.symmetry.name)
        by_chance = family.layer is False or self.before.case.degenerate
        if not by_chance and first.leaves_zeros and second.leaves_zeros:
            # A gate that helps to prepare the state at another input need not be equivariant by itself.
            layer = self.as_layer()
            found["circuit"] = layer if layer.holds else self._compared(self._generic, family.preparing_gates)
        return found

    @property
    def _generic(self) -> Array:
        """One random state decides, almost surely, whether U · (gates at x) = (gates at g·x) · U."""
        return generic_state(self.unitary.qubits)

    def as_layer(self) -> Finding:
        """Undecided if the gates cannot run on other states than zeros, as a wide `initialize` cannot."""
        try:
            return self._compared(self._generic)
        except EqcError:
            return UNDECIDED

    def _compared(
        self, start: Array | None, without: Set[Hashable] = frozenset(), bits: Sequence[int] = ()
    ) -> Finding:
        first, second = self.executions
        image = None if start is None else self.unitary.apply(start)
        given, actual = first.state(start, without), second.state(image, without)
        distance = state_distance(transformed(given, self.unitary), actual, bits)
        is_large = self.before.case.extreme and not self.before.case.degenerate
        if self.tolerance < distance < (np.inf if is_large else _CLEAR_DISTANCE):
            noise = (
                state_distance(state, other.execution.state(origin, without), bits)
                for instance, origin, state in ((self.before, start, given), (self.after, image, actual))
                for other in jittered(instance, _JITTERS)
            )
            self.tolerance = max(self.tolerance, 10 * max(noise))
        finding = measured(distance, "simulation", self.tolerance)
        if finding.holds and self.tolerance > LOOSEST_TOLERANCE:
            return replace(finding, holds=None)
        return finding

    def _observables(self) -> Finding:
        first, second = (execution.measure for execution in self.executions)
        if not first or not second:
            return measured(1.0, "simulation")
        return self._results(first, second, random_states(self.unitary.qubits))

    def _end_to_end(self) -> dict[str, Finding]:
        """Where a transform combines several circuits, there is no one state to compare."""
        first, second = (execution.results for execution in self.executions)
        assert first is not None
        assert second is not None
        if self.before.family.is_layer:
            return {"outputs": self._results(first, second, random_states(self.unitary.qubits))}
        # The results at one and the same input cannot differ, so they are no evidence.
        return {} if self.after is self.before else {"outputs": self._results(first, second, [None])}

    def _results(
        self, first: Callable[[Any], Array], second: Callable[[Any], Array], starts: Sequence[Array]
    ) -> Finding:
        def results(frame: SymmetryUnitary) -> Array:
            rows = [second(None if start is None else frame.apply(start)) for start in starts]
            return _require_finite(np.array(rows), "result")

        self.work += 2 * self.executions[1].cost
        given = _require_finite(np.array([first(start) for start in starts]), "result")
        return measured(results_distance(given, results, self.unitary), "simulation")
