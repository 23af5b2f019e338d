"""An imported circuit as eqc's operations, and its simulated results."""

from collections.abc import Callable, Sequence
from typing import Any

from eqc.check.sdk import mixed, readouts
from eqc.check.sdk.reading import Instruction, Reading
from eqc.circuit.operations import EvolveOperation, GateOperation, Operation, PrepareOperation, Trail
from eqc.circuit.ops import Op, ops_of
from eqc.circuit.states import zeros
from eqc.circuit.statevector import generic_state
from eqc.diagnostics import Span
from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.derived_gates import dense_record
from eqc.limits import END_TO_END_BUDGET, TOLERANCE
from eqc.portable.arrays import Array

_FREE, _FIXED = ex.Name("angle", "param", type=ex.REAL), ex.Number(0.0, type=ex.REAL)


def statement_for(kind: str, span: Span | None, free: bool) -> st.Statement:
    """A dummy statement for a line of Python. `free` says whether its angle depends on weights or inputs."""
    argument = _FREE if free else _FIXED
    if kind == "load":
        return st.Prepare(argument, (), span=span)
    if kind == "evolution":
        return st.Evolve(argument, span=span)
    return st.Apply(dense_record(1), (argument,), (), span=span)


def operation_of(instruction: Instruction, statement: Any, trail: Trail = ()) -> Operation:
    wires, numbers = instruction.wires, instruction.numbers
    if instruction.kind == "load":
        return PrepareOperation(statement, trail, wires, numbers)
    if instruction.kind == "evolution":
        return EvolveOperation(statement, trail, tuple(zip(numbers, instruction.strings, strict=True)))
    if instruction.kind == "channel":
        wires, numbers = tuple(sorted(wires)), mixed.superoperator(numbers, wires)
    record, entries = dense_record(len(numbers).bit_length() - 1), numbers.ravel().view(float)
    return GateOperation(statement, trail, wires, record, entries, measured=instruction.measured)


def final_states(circuits: Sequence[Sequence[Op]], start: Array, width: int) -> list[Array]:
    """For each circuit, a pure state that gives the right measurements."""
    return [mixed.purified(mixed.run(start, ops, width), width) for ops in circuits]


def results(reading: Reading, states: Sequence[Array], value: Callable[..., Array] = readouts.value) -> Array:
    """The measured numbers, given a state for each circuit."""
    values = [value(r, s) for c, s in zip(reading.circuits, states, strict=True) for r in c.readouts]
    return (reading.combine or readouts.joined)(values)


def same_results(first: Reading, second: Reading, qubits: int) -> bool:
    """Whether two circuits give the same results on |0...0⟩ and, unless they load a state, on a random one.

    False if that takes too long to tell.
    """
    found = []
    every = [each for reading in (first, second) for c in reading.circuits for each in c.instructions]
    for reading in (first, second):
        width = qubits + max(circuit.ancillas for circuit in reading.circuits)
        circuits = [
            ops_of(
                [operation_of(each, statement_for(each.kind, None, True)) for each in circuit.instructions]
            )
            for circuit in reading.circuits
        ]
        if sum(mixed.cost(ops, width) for ops in circuits) > END_TO_END_BUDGET:
            return False
        starts = [zeros(qubits), generic_state(qubits)][: 1 if any(i.kind == "load" for i in every) else 2]
        found.append(readouts.joined([results(reading, final_states(circuits, s, width)) for s in starts]))
    return readouts.numbers_distance(*found) <= TOLERANCE
