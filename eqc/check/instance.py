"""A program at one sample and set of weights, with limits on its size and caches of its simulations."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np

from eqc.check.costs import evaluation_cost, value_sizes
from eqc.check.findings import TooLargeError
from eqc.check.measuring import bounded_call, of_state, outputs_of
from eqc.check.nonfinite import undefined
from eqc.circuit import statevector
from eqc.circuit.calls import Recording, record
from eqc.circuit.instance import Instance, numbers_in
from eqc.circuit.operations import EvolveOperation, GateOperation, Operation, flatten
from eqc.circuit.ops import Op, fused, ops_of, same_edu
from eqc.circuit.states import zeros
from eqc.interpret.scope import Measurement, Scope
from eqc.interpret.unfold import EvolveStep, GroupStep, LoopStep, Step
from eqc.ir import statements as st
from eqc.limits import CHECKED_GATES, QUICK_SIMULATION
from eqc.portable.arrays import Array
from eqc.samples.dry_run import stand_in
from eqc.samples.encode import Batch
from eqc.samples.trees import Nested, tree_leaves, tree_map

Jitter = Callable[[Array], Array]
_QUICK_GATES = 5_000


@dataclass(frozen=True, eq=False)
class FlatCircuit:
    """The ops that prepare the state and those that follow, with their final state once it is asked for."""

    state: list[Op]
    rest: list[Op]
    qubits: int

    @cached_property
    def cost(self) -> float:
        return statevector.cost(self.state + self.rest, self.qubits)

    @cached_property
    def final(self) -> Array:
        return statevector.run(zeros(self.qubits), self.state + self.rest)

    @cached_property
    def measurement(self) -> Measurement:
        return of_state(self.final)


@dataclass(frozen=True, eq=False)
class CheckedInstance(Instance):
    _circuits: dict[str | None, FlatCircuit] = field(default_factory=dict, init=False, repr=False)
    _outputs: dict[Measurement, dict[str, Array]] = field(default_factory=dict, init=False, repr=False)

    @property
    def scope(self) -> Scope:
        return replace(super().scope, calls=bounded_call)

    @cached_property
    def generic(self) -> Measurement:
        """Measures a fixed random state, in place of the one that the circuit prepares."""
        return of_state(statevector.generic_state(self.qubits))

    @cached_property
    def recording(self) -> Recording:
        """A record of each call of a circuit. Its outputs are right only if there is no main circuit."""
        return record(self, stand_in if self.qubits else self.generic)

    @cached_property
    def _unrolled(self) -> tuple[list[Operation], list[Operation]] | None:
        """The operations of `state` and of `circuit`. None if too many, so that this is cached too."""
        if sum(_certain_length(step) for part in self.steps for step in part) > CHECKED_GATES:
            return None
        state, body = (list(islice(flatten(part, {}), CHECKED_GATES + 1)) for part in self.steps)
        return (state, body) if sum(map(_length, state + body)) <= CHECKED_GATES else None

    @cached_property
    def parts(self) -> tuple[list[Operation], list[Operation]]:
        if self._unrolled is None:
            raise TooLargeError
        state, body = self._unrolled
        if not np.isfinite(numbers_in(state + body)).all():
            first = next(op for op in state + body if not np.isfinite(numbers_in([op])).all())
            raise undefined(self.program, self.weights, self.sample, first.statement.span)
        return state, body

    @cached_property
    def size(self) -> int:
        return sum(map(_length, self.operations))

    @cached_property
    def evaluation_cost(self) -> float:
        return evaluation_cost(value_sizes(self.program, self.sample))

    @cached_property
    def broken(self) -> set[str]:
        """The symmetries that some operation breaks on purpose."""
        return {name for op in self.operations for name in _broken_by(op)}

    @cached_property
    def product_formulas(self) -> int:
        """How many gates the evolutions with `steps` come to."""
        evolutions = (op for op in self.operations if isinstance(op, EvolveOperation))
        return sum(len(op.terms) * (op.statement.steps or 0) * op.statement.order for op in evolutions)

    def ops(self, symmetry: str | None) -> tuple[list[Op], list[Op]]:
        """The ops of both parts, with exact evolutions and without what breaks the symmetry on purpose.

        For None, they are those that the model runs, product formulas included.
        """
        if symmetry is None and self.product_formulas > CHECKED_GATES / 10:
            raise TooLargeError
        state, rest = self.parts
        if symmetry in self.broken:
            state, rest = ([op for op in part if symmetry not in _broken_by(op)] for part in (state, rest))
        return ops_of(state, as_run=symmetry is None), ops_of(rest, as_run=symmetry is None)

    def circuit(self, symmetry: str | None) -> FlatCircuit:
        """The same ops, with each EDU fused into one."""
        key = symmetry if symmetry in self.broken or (symmetry is None and self.product_formulas) else ""
        if key not in self._circuits:
            state, rest = (fused(part, same_edu) for part in self.ops(key))
            self._circuits[key] = FlatCircuit(state, rest, self.qubits)
        return self._circuits[key]

    def outputs(self, measurement: Measurement) -> dict[str, Array]:
        """The outputs on a state. The last two results are cached, since each group element asks again."""
        self._outputs[measurement] = self._outputs.pop(measurement, {}) or self._evaluated(measurement)
        for stale in list(self._outputs)[:-2]:
            del self._outputs[stale]
        return self._outputs[measurement]

    def quick_outputs(self) -> dict[str, Array]:
        """The outputs of the model as it runs. Raises TooLargeError unless the simulation is cheap."""
        too_large = self.qubits > statevector.MOST_QUBITS or self.size > _QUICK_GATES
        if too_large or self.circuit(None).cost > 5 * QUICK_SIMULATION:
            raise TooLargeError
        return self.outputs(self.circuit(None).measurement)

    def _evaluated(self, measurement: Measurement) -> dict[str, Array]:
        if self.program.called and not self.qubits:
            values = {name: value.data for name, value in self.recording.outputs.items()}
        else:
            values = outputs_of(self, measurement)
        for name, value in values.items():
            if not np.isfinite(value).all():
                span = self.program.outputs[name].span
                raise undefined(self.program, self.weights, self.sample, span, measurement)
        return values

    def at(self, sample: Nested) -> Self:
        """The instance at another sample. An equal sample gives this same object, with its caches."""
        same = all(tree_leaves(tree_map(np.array_equal, sample, self.sample)))
        return self if same else replace(self, sample=dict(sample))

    def jittered(self, jitter: Jitter) -> Self:
        return replace(self, weights=_on_reals(jitter, self.weights), sample=_on_reals(jitter, self.sample))


def _broken_by(operation: Operation) -> list[str]:
    return [
        name for around, _ in operation.trail if isinstance(around, st.Breaks) for name in around.symmetries
    ]


def _length(operation: Operation) -> int:
    if isinstance(operation, GateOperation):
        return operation.gate.length
    return len(operation.terms) if isinstance(operation, EvolveOperation) else 1


def _certain_length(step: Step) -> int:
    """A lower bound on the length: the gates and terms that are under no condition."""
    if isinstance(step, LoopStep | GroupStep):
        return sum(map(_certain_length, step.body)) * (step.axis.size if isinstance(step, LoopStep) else 1)
    if getattr(step, "active", None):
        return 0
    return step.operator.letters.shape[0] if isinstance(step, EvolveStep) else 1


def _on_reals(change: Jitter, arrays: Nested) -> Batch:
    return tree_map(lambda array: change(array) if np.asarray(array).dtype.kind == "f" else array, arrays)
