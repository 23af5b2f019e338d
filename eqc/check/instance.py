"""The model at one sample and one set of weights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np

from eqc.check.costs import evaluation_cost, value_sizes
from eqc.check.equivalence.symmetry_unitary import TooLargeError
from eqc.check.explain.undefined import undefined
from eqc.check.readouts.measuring import of_state, outputs_of
from eqc.circuit import statevector
from eqc.circuit.operations import EvolveOperation, GateOperation, Operation, flatten
from eqc.circuit.ops import Op, fused, ops_of, same_edu
from eqc.circuit.reference import zeros
from eqc.interpret.scope import Measurement, Scope
from eqc.interpret.tensor import Array, Tensor
from eqc.interpret.unfold import EvolveStep, GroupStep, LoopStep, Step, unfold
from eqc.ir import statements as st
from eqc.ir.program import Program
from eqc.symmetry.elements import Encoded

MOST_GATES = 200_000
"""Gates and terms in one sample's circuit."""

Weights = Mapping[str, Array]
Jitter = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class FlatCircuit:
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
class Instance:
    program: Program
    weights: Weights
    sample: Encoded
    settle: Callable[[str, Sequence[Tensor], Tensor], Tensor] | None = field(default=None, kw_only=True)
    """See `Scope.settle`."""
    _circuits: dict[str | None, FlatCircuit] = field(default_factory=dict, init=False, repr=False)
    _outputs: dict[Measurement, dict[str, Array]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def generic(self) -> Measurement:
        """On a state that owes nothing to the circuit."""
        return of_state(statevector.generic_state(self.qubits))

    @cached_property
    def qubits(self) -> int:
        return Scope(self.program, self.weights, self.sample).qubits

    @cached_property
    def _unrolled(self) -> tuple[list[Operation], list[Operation]] | None:
        scope = Scope(self.program, self.weights, self.sample, settle=self.settle)
        steps = unfold(self.program.main.state, scope), unfold(self.program.main.body, scope)
        if sum(map(_certain_length, steps[0] + steps[1])) > MOST_GATES:
            return None
        state, circuit = (list(islice(flatten(part, {}), MOST_GATES + 1)) for part in steps)
        return (state, circuit) if sum(map(_length, state + circuit)) <= MOST_GATES else None

    @cached_property
    def operations(self) -> tuple[list[Operation], list[Operation]]:
        """Those of `state`, and those of `circuit`."""
        if self._unrolled is None:
            raise TooLargeError
        state, circuit = self._unrolled
        if not np.isfinite(numbers_in(state + circuit)).all():
            first = next(op for op in state + circuit if not np.isfinite(numbers_in([op])).all())
            raise undefined(self.program, self.weights, self.sample, first.statement.span)
        return state, circuit

    @cached_property
    def size(self) -> int:
        return sum(map(_length, self.operations[0] + self.operations[1]))

    @cached_property
    def evaluation_cost(self) -> float:
        return evaluation_cost(value_sizes(self.program, self.sample))

    @cached_property
    def broken(self) -> set[str]:
        """The symmetries that some operation breaks on purpose."""
        return {name for part in self.operations for op in part for name in broken_by(op)}

    @cached_property
    def product_formulas(self) -> int:
        """How many gates the evolutions with `steps` come to."""
        evolutions = (op for part in self.operations for op in part if isinstance(op, EvolveOperation))
        return sum(len(op.terms) * (op.statement.steps or 0) * op.statement.order for op in evolutions)

    def pieces(self, symmetry: str | None) -> tuple[list[Op], list[Op]]:
        """Exact, and without what breaks the symmetry on purpose; for None, as the model runs."""
        if symmetry is None and self.product_formulas > MOST_GATES / 10:
            raise TooLargeError
        state, rest = self.operations
        if symmetry in self.broken:
            state, rest = ([op for op in part if symmetry not in broken_by(op)] for part in (state, rest))
        return ops_of(state, as_run=symmetry is None), ops_of(rest, as_run=symmetry is None)

    def circuit(self, symmetry: str | None) -> FlatCircuit:
        """The same pieces, with each EDU as one."""
        key = symmetry if symmetry in self.broken or (symmetry is None and self.product_formulas) else ""
        if key not in self._circuits:
            state, rest = (fused(part, same_edu) for part in self.pieces(key))
            self._circuits[key] = FlatCircuit(state, rest, self.qubits)
        return self._circuits[key]

    def outputs(self, measurement: Measurement) -> dict[str, Array]:
        """The last two answers are kept, because every element of a group asks for them again."""
        self._outputs[measurement] = self._outputs.pop(measurement, {}) or self._evaluated(measurement)
        for stale in list(self._outputs)[:-2]:
            del self._outputs[stale]
        return self._outputs[measurement]

    def _evaluated(self, measurement: Measurement) -> dict[str, Array]:
        values = outputs_of(self.program, self.weights, self.sample, measurement, self.settle)
        for name, value in values.items():
            if not np.isfinite(value).all():
                span = self.program.outputs[name].span
                raise undefined(self.program, self.weights, self.sample, span, measurement)
        return values

    def at(self, sample: Encoded) -> Self:
        return self if same(sample, self.sample) else replace(self, sample=sample)

    def jittered(self, jitter: Jitter) -> Self:
        return replace(self, weights=_each_real(jitter, self.weights), sample=_each_real(jitter, self.sample))


def broken_by(operation: Operation) -> list[str]:
    return [
        name for around, _ in operation.trail if isinstance(around, st.Breaks) for name in around.symmetries
    ]


def numbers_in(circuit: Sequence[Operation]) -> Array:
    """Every angle, weight of a term and amplitude."""
    return np.concatenate([[], *map(_numbers, circuit)])


def _numbers(operation: Operation) -> Any:
    if isinstance(operation, EvolveOperation):
        return [weight.real for weight, _ in operation.terms]
    return operation.angles if isinstance(operation, GateOperation) else operation.amplitudes


def _length(operation: Operation) -> int:
    return len(operation.terms) if isinstance(operation, EvolveOperation) else 1


def _certain_length(step: Step) -> int:
    """How many gates and terms there are under no condition."""
    if isinstance(step, LoopStep | GroupStep):
        return sum(map(_certain_length, step.body)) * (step.axis.size if isinstance(step, LoopStep) else 1)
    if getattr(step, "active", None):
        return 0
    return step.operator.letters.shape[0] if isinstance(step, EvolveStep) else 1


def same(first: Encoded, second: Encoded) -> bool:
    return all(
        same(item, second[key]) if isinstance(item, Mapping) else np.array_equal(item, second[key])
        for key, item in first.items()
    )


def _each_real(change: Jitter, arrays: Encoded) -> dict[str, Any]:
    def changed(item: Any) -> Any:
        if isinstance(item, Mapping):
            return _each_real(change, item)
        return change(item) if np.asarray(item).dtype.kind == "f" else item

    return {key: changed(item) for key, item in arrays.items()}
