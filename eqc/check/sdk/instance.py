"""The user's circuit at one sample and one set of weights, as eqc's flat circuit."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from eqc.check.equivalence.matching import CircuitPair
from eqc.check.equivalence.remainders import decide_remainder
from eqc.check.inputs.cases import Case
from eqc.check.instance import CheckedInstance
from eqc.check.sdk import flat, mixed, readouts
from eqc.check.sdk.reading import Instruction, ReadCircuit, Reading
from eqc.circuit import statevector
from eqc.circuit.operations import Operation
from eqc.circuit.ops import DenseGate, Op, ops_of
from eqc.circuit.states import zeros
from eqc.diagnostics import EqcError, Span
from eqc.ir import statements as st
from eqc.ir.program import Program
from eqc.limits import END_TO_END_BUDGET, NEGLIGIBLE, SDK_BUDGET, TOLERANCE
from eqc.portable.arrays import Array
from eqc.samples.decode import decode
from eqc.samples.retry import Draw, UndefinedError
from eqc.samples.weights import Weights

Read = Callable[[Weights, Mapping[str, Any], int], Reading]
"""From weights, a sample as a user writes it, and the number of qubits, to what the SDK would run."""

_GATE_COST, _CALL_COST = 3e4, 3e5
"""What an SDK spends on making a gate and a circuit, in the units of `statevector.cost`."""


@dataclass(eq=False)
class CircuitFamily:
    """The circuits that the user's function builds, one for each case, and what they have in common."""

    program: Program
    read: Read
    cases: Sequence[Case]
    seed: int
    draw: Draw
    layer: bool | None
    """Whether the user calls it a layer, to be judged on every state. None leaves that to `is_layer`."""
    phases_differ: set[str] = field(default_factory=set)
    """The symmetries that hold at best up to phases, which a measurement of bits cannot see."""
    _statements: dict[Hashable, st.Statement] = field(default_factory=dict)
    _first: dict[int, "SdkInstance"] = field(default_factory=dict)

    def weights(self, number: int) -> Weights:
        return self.draw(self.program, np.random.default_rng([self.seed, 1, number]), number)

    def instance(self, number: int) -> "SdkInstance":
        case = self.cases[number % len(self.cases)]
        made = SdkInstance(self.program, self.weights(number), case.sample, self, case)
        return self._first.setdefault(number, made) if number < 2 else made

    @cached_property
    def fixed(self) -> set[bytes]:
        """The `value` of each constant gate: one that recurs at other weights and inputs."""
        values = []
        for number in range(len(self.cases) + 1):
            with suppress(EqcError):  # The driver reports it when it gets to that case.
                values.append({each.value for each in self.instance(number).read.instructions})
            if len(values) == 2:
                return values[0] & values[1]
        return set()

    def operation(self, instruction: Instruction) -> Operation:
        """Gates of one kind that are made at one place, through the same calls, share their statement."""
        known, origin, free = self._statements, instruction.origin, instruction.value not in self.fixed
        key = instruction.name, instruction.kind, free, origin.span, *(call.span for call in origin.calls)
        if key not in known:
            known[key] = flat.statement_for(instruction.kind, origin.span, free)
            for function, span, _ in origin.calls:
                known.setdefault(span, st.CallBlock(st.Block(function, (), (), False), (), span=span))
        return flat.operation_of(
            instruction, known[key], tuple((known[c.span], c.number) for c in origin.calls)
        )

    def _moving(self) -> Iterator["SdkInstance"]:
        """The instances whose circuit changes |0...0⟩."""
        work = 0.0
        for number in range(len(self.cases)):
            instance = self.instance(number)
            try:
                if not instance.leaves_zeros:
                    yield instance
            except EqcError:
                continue  # The driver reports it when it gets to that case.
            work += instance.reading_cost + min(instance.simulation_cost, END_TO_END_BUDGET)
            if work > SDK_BUDGET:
                return

    @cached_property
    def is_layer(self) -> bool:
        """Whether to judge the circuit on every state. By default, that is if it never changes |0...0⟩."""
        return next(self._moving(), None) is None if self.layer is None else self.layer

    @cached_property
    def preparing_gates(self) -> set[Hashable]:
        """The gates, by name and wires, that affect the final state at some input."""
        found: set[Hashable] = set()
        for instance in self._moving():
            untried = {(each.name, each.wires) for each in instance.read.instructions} - found
            if untried and instance.needs(untried):
                found |= {gate for gate in untried if instance.needs({gate})}
        return found


@dataclass(frozen=True, eq=False)
class SdkInstance(CheckedInstance):
    family: CircuitFamily
    case: Case

    @cached_property
    def reading(self) -> Reading:
        reading = self.family.read(self.weights, decode(self.program, self.sample), self.qubits)
        for circuit in reading.circuits:
            if not np.isfinite(
                np.concatenate([[], *(i.numbers.ravel() for i in circuit.instructions)])
            ).all():
                first = next(each for each in circuit.instructions if not np.isfinite(each.numbers).all())
                raise not_finite("gate", first.origin.span)
        return reading

    @property
    def read(self) -> ReadCircuit:
        return self.reading.circuits[0]

    @property
    def width(self) -> int:
        return self.qubits + max(circuit.ancillas for circuit in self.reading.circuits)

    @cached_property
    def is_pure(self) -> bool:
        return self.width == self.qubits and not self.read.has_channels

    @cached_property
    def instructions(self) -> dict[Operation, Instruction]:
        """The flat circuit in the order that it runs, with what each operation was read from."""
        return {self.family.operation(instruction): instruction for instruction in self.read.instructions}

    @cached_property
    def parts(self) -> tuple[list[Operation], list[Operation]]:
        """The state is what is loaded and, except in a layer, the fixed gates that can come first."""
        state, rest, blocked = [], [], set[int]()
        for operation, read in self.instructions.items():
            early = not self.family.is_layer and read.value in self.family.fixed and not read.measured
            if read.kind == "load" or (early and blocked.isdisjoint(read.wires)):
                state.append(operation)
            else:
                rest.append(operation)
                blocked.update(read.wires)
        # The two parts could not be judged apart if they shared an ancilla.
        return (state, rest) if self.is_pure or self.family.is_layer else (list(self.instructions), [])

    @cached_property
    def all_ops(self) -> list[list[Op]]:
        """The ops of each circuit that the SDK would run."""
        others = (
            [*map(self.family.operation, circuit.instructions)] for circuit in self.reading.circuits[1:]
        )
        return [ops_of(circuit) for circuit in (list(self.instructions), *others)]

    @property
    def reading_cost(self) -> float:
        return sum(_CALL_COST + _GATE_COST * len(circuit.instructions) for circuit in self.reading.circuits)

    @cached_property
    def simulation_cost(self) -> float:
        return sum(mixed.cost(ops, self.width) for ops in self.all_ops) + 2.0 ** min(self.width, 99)

    def state(self, ops: Sequence[Op], start: Array | None = None) -> Array:
        """The reduced state of the declared qubits after these ops, from |0...0⟩ by default."""
        final = mixed.run(zeros(self.qubits) if start is None else start, ops, self.width)
        return mixed.reduced(final, self.width, self.qubits)

    def finals(self, start: Array | None = None) -> list[Array]:
        """For each circuit, a pure state that gives the right measurements."""
        start = zeros(self.qubits) if start is None else start
        return flat.final_states(self.all_ops, start, self.width)

    def results(self, states: Sequence[Array], value: Callable[..., Array] = readouts.value) -> Array:
        """The measured numbers, given a state for each circuit."""
        results = flat.results(self.reading, states, value)
        if not np.isfinite(results).all():
            raise not_finite("result", self.read.readouts[0].origin.span)
        return results

    def without(self, gates: Collection[Hashable], ops: Sequence[Op]) -> list[Op]:
        """`gates` are given by their names and wires."""
        read = self.instructions
        return [op for op in ops if (read[op.source].name, read[op.source].wires) not in gates]

    def needs(self, gates: Collection[Hashable]) -> bool:
        """Whether the final state would be another without these gates, or cannot be simulated."""
        if self.simulation_cost > END_TO_END_BUDGET:
            return True
        whole, less = (self.state(ops) for ops in (self.all_ops[0], self.without(gates, self.all_ops[0])))
        return whole.shape != less.shape or statevector.distance(whole, less) > TOLERANCE

    @cached_property
    def leaves_zeros(self) -> bool:
        """Whether the circuit maps |0...0⟩ to itself. False also if that cannot be shown."""
        ops = (op for circuit in self.all_ops for op in circuit)
        if all(isinstance(op, DenseGate) and abs(op.matrix[1:, 0]).max() < NEGLIGIBLE for op in ops):
            return True
        if self.is_pure and self.simulation_cost > END_TO_END_BUDGET:
            return all(decide_remainder(CircuitPair(ops), TOLERANCE, True).holds for ops in self.all_ops)
        # Purifying takes the square root of any rounding.
        elsewhere = max(abs(final.reshape(2**self.qubits, -1)[1:]).max() for final in self.finals())
        return bool(elsewhere <= (TOLERANCE**0.5 if self.read.has_channels else TOLERANCE))


def not_finite(what: str, span: Span | None) -> UndefinedError:
    help = "narrow the input's type, as in 'positive real' or 'real(-1, 1)'"
    error = UndefinedError(f"this {what} is not finite for some of the declared inputs", span, help=help)
    error.overflow = False
    return error
