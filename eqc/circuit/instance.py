"""A program at one sample and one set of weights: a concrete circuit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from eqc.circuit.batched import run_call
from eqc.circuit.operations import EvolveOperation, GateOperation, Operation, flatten, refuse_too_many_gates
from eqc.interpret.lookup import feature_table
from eqc.interpret.scope import Members, Observer, Scope
from eqc.interpret.tensor import Tensor
from eqc.interpret.unfold import Step, unfold
from eqc.ir.program import PRESENT, Circuit, Program
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch
from eqc.samples.weights import Weights

_ARGUMENTS = "_arguments"
"""In the sample of one run of a called circuit, the entry that holds its arguments."""


@dataclass(frozen=True, eq=False)
class Instance:
    """Each part is computed when first asked for. `dataclasses.replace` gives another sample or weights.

    >>> import eqc
    >>> program = eqc.loads("eqc 1; qubits q[2]; circuit { h q[0]; cx q[0], q[1] }", "spec.eqc").program
    >>> [(operation.gate.name, operation.wires) for operation in Instance(program, {}, {}).operations]
    [('h', (0,)), ('cx', (0, 1))]
    """

    program: Program
    weights: Weights
    sample: Batch
    """Encoded, with no sample axis and no padding."""
    observer: Observer | None = field(default=None, kw_only=True)

    @property
    def scope(self) -> Scope:
        """A new one each time, since a scope remembers defines, and those may depend on its measurement."""
        scope = Scope(self.program, self.weights, self.sample, observer=self.observer, calls=run_call)
        if _ARGUMENTS not in self.sample:
            return scope
        variables: dict[str, Tensor | Members] = {
            name: Members(Tensor(given["elements"])) if isinstance(given, dict) else Tensor(given)
            for name, given in self.sample[_ARGUMENTS].items()
        }
        return replace(scope, circuit=self.program.main.name, variables=variables)

    def focused(self, circuit: Circuit, arguments: Batch) -> Self:
        """One run of a called circuit, in the place of the main one."""
        return replace(
            self, program=self.program.with_main(circuit), sample={**self.sample, _ARGUMENTS: arguments}
        )

    @cached_property
    def qubits(self) -> int:
        return self.scope.qubits

    @property
    def graph_sizes(self) -> dict[str, tuple[int, int]]:
        """Each graph's numbers of nodes and edges. With a cutoff, an edge is a pair that is nearer."""
        scope = self.scope

        def count(items: GraphSet) -> int:
            return int(feature_table(items, PRESENT, scope).data.sum())

        return {g: (count(GraphSet(g, "nodes")), count(GraphSet(g, "edges"))) for g in self.program.graphs}

    @cached_property
    def steps(self) -> tuple[tuple[Step, ...], tuple[Step, ...]]:
        """Those that prepare the state, and those that follow, with their loops not yet unrolled."""
        scope, circuit = self.scope, self.program.main
        return unfold(circuit.state, scope), unfold(circuit.body, scope)

    @cached_property
    def parts(self) -> tuple[list[Operation], list[Operation]]:
        """The operations that prepare the state, and those that follow."""
        state, body = self.steps
        refuse_too_many_gates(state + body)
        return list(flatten(state, {})), list(flatten(body, {}))

    @cached_property
    def operations(self) -> list[Operation]:
        """The flat circuit."""
        state, body = self.parts
        return state + body


def numbers_in(operations: Sequence[Operation]) -> Array:
    """Every angle, coefficient of a term and amplitude, as one vector."""
    return np.concatenate([[], *map(_numbers, operations)])


def _numbers(operation: Operation) -> Array:
    if isinstance(operation, EvolveOperation):
        return [coefficient.real for coefficient, _ in operation.terms]
    return operation.angles if isinstance(operation, GateOperation) else operation.amplitudes
