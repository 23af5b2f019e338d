"""The calls that one evaluation makes, and any one of their runs as an instance of its own."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from eqc.circuit import batched
from eqc.circuit.instance import Instance
from eqc.circuit.statevector import generic_state
from eqc.interpret.runs import Runs
from eqc.interpret.scope import Measurement, Members, Scope
from eqc.interpret.tensor import Tensor
from eqc.interpret.unfold import Step, unfold
from eqc.ir.expressions import CircuitCall
from eqc.portable.arrays import Array
from eqc.samples.dry_run import dry_run, stand_in
from eqc.samples.encode import Batch

InstanceT = TypeVar("InstanceT", bound=Instance)


@dataclass(frozen=True, eq=False)
class CallRecord:
    """One call as it was evaluated. Its arrays have a row for each run that counts."""

    call: CircuitCall
    inside: Scope
    value: Tensor

    @property
    def name(self) -> str:
        return self.call.circuit.name

    @cached_property
    def runs(self) -> Runs:
        return Runs.of(self.inside)

    @cached_property
    def count(self) -> int:
        return len(self.runs.numbers())

    def rows(self, tensor: Tensor) -> Array:
        return self.runs.flattened(tensor).spread([self.runs.axis])[self.runs.numbers()]

    @cached_property
    def _steps(self) -> tuple[tuple[Step, ...], tuple[Step, ...]]:
        circuit = self.call.circuit
        return self.runs.flattened((unfold(circuit.state, self.inside), unfold(circuit.body, self.inside)))

    @cached_property
    def prepared(self) -> Array:
        """What `state` makes of zeros, as a batch of states."""
        start = batched.zeros(self.inside.qubits, self.runs)
        return batched.run(start, self._steps[0], self.runs)[..., self.runs.numbers()]

    def applied_to(self, state: Array) -> Array:
        """What `circuit` makes of one state, as a batch of states."""
        start = np.repeat(state[..., None], self.runs.axis.size, axis=-1)
        return batched.run(start, self._steps[1], self.runs)[..., self.runs.numbers()]

    @cached_property
    def applied_to_generic(self) -> Array:
        return self.applied_to(generic_state(self.inside.qubits))

    def alone(self, row: int, instance: InstanceT) -> InstanceT:
        """One run as an instance of its own, with this circuit in the place of the main one."""
        arguments: Batch = {}
        for name, given in self.inside.variables.items():
            if isinstance(given, Members):
                arguments[name] = {"elements": self.rows(given.elements)[row][self.rows(given.mask)[row]]}
            elif isinstance(given, Tensor):
                arguments[name] = np.asarray(self.rows(given)[row])
        return instance.focused(self.call.circuit, arguments)


class Recording(NamedTuple):
    calls: list[CallRecord]
    """Each comes after those whose values it uses."""
    outputs: dict[str, Tensor]


def record(instance: Instance, measurement: Measurement = stand_in) -> Recording:
    """Evaluate the main circuit's statements and the outputs. `measurement` answers for the main circuit."""
    records, scope = [], instance.scope

    def recorded(call: CircuitCall, inside: Scope) -> Tensor:
        assert scope.calls
        value = scope.calls(call, inside)
        records.append(CallRecord(call, inside, value))
        return value

    return Recording(records, dry_run(replace(scope, measurement=measurement, calls=recorded)).outputs)
