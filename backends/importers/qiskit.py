"""What a Qiskit circuit does to the qubits it was written on, wherever a transpiler has put them."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ControlFlowOp, Gate, Qubit
from qiskit.quantum_info import DensityMatrix, Statevector

from eqc.check.sdk.executions import Execution, evolution, mid_circuit, probabilities, require_room_for_noise
from eqc.circuit.statevector import MOST_QUBITS
from eqc.diagnostics import EqcError
from eqc.limits import NEGLIGIBLE
from eqc.portable.arrays import Array

_CHANNELS = ("reset", "initialize", "kraus", "quantum_channel")
_IDLE = ("barrier", "delay", "save_state", "save_statevector", "save_density_matrix", "save_unitary")


@dataclass(frozen=True)
class _Step:
    operation: Any
    wires: tuple[int, ...]
    bits: tuple[int, ...]

    @property
    def key(self) -> Hashable:
        return self.operation.name, self.wires


def execution(circuit: Any, count: int, wires: list[Any] | None) -> Execution:
    if circuit.parameters:
        raise EqcError("the circuit has unbound parameters", help="declare them in 'params', and bind them")
    first, last = _places(circuit, count, wires)
    gates: list[_Step] = []
    read: dict[int, int] = {}
    measured: set[int] = set()
    for step in _steps(circuit, range(circuit.num_qubits), range(circuit.num_clbits)):
        if step.operation.name == "measure":
            read[step.bits[0]] = step.wires[0]
            measured.update(step.wires)
        elif measured.isdisjoint(step.wires):
            gates.append(step)
        else:
            raise mid_circuit(f"measure, then {step.operation.name}")
    used = sorted({*first, *last, *(wire for step in gates for wire in step.wires)})
    if len(used) > MOST_QUBITS:
        raise EqcError(
            f"with its ancillas the circuit uses {len(used)} qubits, and the limit is {MOST_QUBITS}"
        )
    # The layout's own ancillas end as they began, so their bits say nothing.
    bits = sorted({last.index(wire) for wire in read.values() if wire in last})
    return Execution(
        count,
        [step.key for step in gates],
        [evolution(gates, lambda step: step.key, partial(_simulate, used, first, last))],
        partial(probabilities, wires=bits) if bits else None,
        (count, *bits),
        bits=bits,
    )


def _places(circuit: Any, count: int, wires: list[Any] | None) -> tuple[list[int], list[int]]:
    """Where each declared qubit starts, and where it ends."""
    first = last = list(range(circuit.num_qubits))
    if layout := circuit.layout:
        first, last = layout.initial_index_layout(filter_ancillas=True), layout.final_index_layout()
    if len(first) != count:
        raise EqcError(f"the circuit has {len(first)} qubits, but 'qubits' declares {count}")
    index = layout.input_qubit_mapping if layout else {qubit: k for k, qubit in enumerate(circuit.qubits)}
    order = [index.get(wire, -1) if isinstance(wire, Qubit) else wire for wire in wires or range(count)]
    if set(order) != set(range(count)):
        raise EqcError(f"'wires' must list the circuit's qubits, or the numbers 0 to {count - 1}")
    return [first[wire] for wire in order], [last[wire] for wire in order]


def _steps(circuit: Any, qubits: Sequence[int], clbits: Sequence[int]) -> Iterator[_Step]:
    """Instructions that are not gates are opened, since they may hide a measurement or a reset."""
    for instruction in circuit.data:
        operation, name = instruction.operation, instruction.operation.name
        wires = tuple(qubits[circuit.find_bit(qubit).index] for qubit in instruction.qubits)
        bits = tuple(clbits[circuit.find_bit(bit).index] for bit in instruction.clbits)
        if name == "box":
            yield from _steps(operation.blocks[0], wires, bits)
        elif name == "for_loop":
            raise EqcError("the circuit has a for_loop", help="write it as a Python loop, or unroll it first")
        elif isinstance(operation, ControlFlowOp):
            raise mid_circuit(name)
        elif name in _IDLE:
            continue
        elif (
            isinstance(operation, Gate)
            or name in (*_CHANNELS, "measure")
            or not hasattr(operation, "definition")
        ):
            yield _Step(operation, wires, bits)
        elif operation.definition is None:
            raise EqcError(f"the instruction '{name}' cannot be checked, since it is no gate and no channel")
        else:
            yield from _steps(operation.definition, wires, bits)


def _simulate(
    used: list[int], first: list[int], last: list[int], gates: list[_Step], start: Array | None
) -> Array:
    """The state of the declared qubits, which start on the wires `first` and end on `last`."""
    circuit, channel = QuantumCircuit(len(used)), None
    touched = set() if start is None else set(first)
    for step in gates:
        name = step.operation.name
        # Qubits that are still 0 are reset without collapsing anything.
        if name in _CHANNELS and not (name in ("reset", "initialize") and touched.isdisjoint(step.wires)):
            channel = name
        touched.update(step.wires if name != "reset" else ())
        # Qiskit's qubit 0 is the least significant, so the last of them is the first axis.
        circuit.append(step.operation, [len(used) - 1 - used.index(wire) for wire in step.wires], copy=False)
    count, ancillas = len(first), len(used) - len(first)
    state: Array = np.zeros((2,) * len(used), complex)
    declared: Array = np.moveaxis(state, [used.index(wire) for wire in first], range(count))
    declared[(0,) * len(used) if start is None else (..., *(0,) * ancillas)] = 1 if start is None else start
    order = [used.index(wire) for wire in (*last, *(wire for wire in used if wire not in last))]
    if channel:
        require_room_for_noise(len(used), f"'{channel}'")
        matrix = DensityMatrix(state.ravel()).evolve(circuit).data.reshape(state.shape * 2)
        matrix = matrix.transpose(*order, *(len(used) + k for k in order))
        blocks = matrix.reshape((2**count, 2**ancillas) * 2)
        return np.einsum("iaja->ij", blocks).reshape((2,) * 2 * count)
    final = Statevector(state.ravel()).evolve(circuit).data.reshape(state.shape)
    final = final.transpose(order).reshape(2**count, -1)
    if not np.linalg.norm(final[:, 1:]) > NEGLIGIBLE:
        return final[:, 0].reshape((2,) * count)
    require_room_for_noise(count, "an ancilla that does not return to 0")
    return (final @ final.conj().T).reshape((2,) * 2 * count)
