"""What a Cirq circuit runs: its gates and channels, and its final measurements."""

from collections.abc import Hashable, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import cirq
import numpy as np

from eqc.check.sdk.executions import (
    Execution,
    evolution,
    mid_circuit,
    probabilities,
    require_room_for_noise,
    require_wires,
)
from eqc.diagnostics import EqcError
from eqc.portable.arrays import Array


def execution(circuit: Any, count: int, wires: list[Any] | None) -> Execution:
    used, line = sorted(circuit.all_qubits()), cirq.LineQubit.range(count)
    order = [
        cirq.LineQubit(int(w)) if isinstance(w, Integral) else w
        for w in wires or (line if set(used) <= set(line) else used)
    ]
    require_wires(used, order, count)
    if any(qubit.dimension != 2 for qubit in used):
        raise EqcError("the circuit has qudits, and only qubits can be checked")
    if cirq.is_parameterized(circuit):
        raise EqcError("the circuit has unbound symbols", help="declare them in 'params', and resolve them")
    gates, read, paulis = _split(circuit)
    bits = sorted(map(order.index, read))

    def measure(state: Array) -> Array:
        places = {qubit: k for k, qubit in enumerate(order)}
        means = [p.expectation_from_state_vector(state.ravel(), places).real for p in paulis]
        return np.concatenate([probabilities(state, bits) if bits else [], means])

    return Execution(
        count,
        list(map(_key, gates)),
        [evolution(gates, _key, partial(_simulate, order))],
        measure if bits or paulis else None,
        (count, *bits, *paulis),
        bits=bits,
    )


def _split(circuit: Any) -> tuple[list[Any], set[Any], list[Any]]:
    """The gates, the qubits that are read as bits, and the Pauli strings that are measured."""
    gates: list[Any] = []
    read: set[Any] = set()
    paulis: list[Any] = []
    for op in cirq.unroll_circuit_op(circuit, deep=True, tags_to_check=None).all_operations():
        measured = read.union(*(pauli.qubits for pauli in paulis))
        if cirq.control_keys(op):
            raise mid_circuit(f"the classical control of {op}")
        if isinstance(op.gate, cirq.MeasurementGate) and (measured - read).isdisjoint(op.qubits):
            if op.gate.confusion_map:
                raise EqcError("a measurement with a 'confusion_map' cannot be checked")
            flags = zip(op.qubits, op.gate.full_invert_mask(), strict=True)
            gates += [cirq.X(qubit) for qubit, inverted in flags if inverted and qubit not in read]
            read.update(op.qubits)
        elif isinstance(op.gate, cirq.PauliMeasurementGate) and read.isdisjoint(op.qubits):
            paulis.append(op.gate.observable().on(*op.qubits))
            if not all(cirq.commutes(paulis[-1], earlier) for earlier in paulis):
                raise mid_circuit(f"a Pauli measurement, then {op}")
        elif cirq.is_measurement(op) or not measured.isdisjoint(op.qubits):
            raise mid_circuit(f"a measurement, and {op}")
        else:
            gates.append(op)
    return gates, read, paulis


def _key(op: Any) -> Hashable:
    return type(op.gate).__name__, op.qubits


def _simulate(order: Sequence[Any], gates: list[Any], start: Array | None) -> Array:
    circuit, state = cirq.Circuit(gates), 0 if start is None else start.ravel()
    channel = next((op for op in gates if not cirq.has_unitary(op)), None)
    if channel is None:
        final = circuit.final_state_vector(initial_state=state, qubit_order=order, dtype=np.complex128)
        return final.reshape((2,) * len(order))
    require_room_for_noise(len(order), str(channel))
    simulator = cirq.DensityMatrixSimulator(dtype=np.complex128, seed=0, split_untangled_states=False)
    result = simulator.simulate(circuit, qubit_order=order, initial_state=state)
    return result.final_density_matrix.reshape((2,) * 2 * len(order))
