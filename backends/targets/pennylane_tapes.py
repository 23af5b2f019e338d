"""Gates and observables as PennyLane's operators."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
import pennylane as qml

from eqc.portable.arrays import Array, array, namespace, xp
from eqc.portable.blocks import is_on_one_wire, joined, lowered, matrix_of
from eqc.portable.decompositions import evolution_matrix, hamiltonian_of
from eqc.portable.dynamic import branches
from eqc.portable.model import BoundCircuit
from eqc.portable.observables import Observable
from eqc.portable.paulis import letters_matrix
from eqc.portable.shifts import NEGLIGIBLE_RATE, generators_of, pauli_basis, pauli_parts
from eqc.portable.simplify import paired
from eqc.portable.synthesis import fused_run, quaternion
from eqc.portable.tape import Instruction
from eqc.portable.tensors import unwrapped
from eqc.portable.unitaries import WIDEST_SYNTHESIS

PENNYLANE_GATES = {
    "h": qml.Hadamard,
    "x": qml.PauliX,
    "y": qml.PauliY,
    "z": qml.PauliZ,
    "cx": qml.CNOT,
    "cz": qml.CZ,
    "swap": qml.SWAP,
    "X": qml.RX,
    "Y": qml.RY,
    "Z": qml.RZ,
    "XX": qml.IsingXX,
    "YY": qml.IsingYY,
    "ZZ": qml.IsingZZ,
    "crx": qml.CRX,
    "cry": qml.CRY,
    "crz": qml.CRZ,
    "rot": qml.Rot,
    "unitary": qml.QubitUnitary,
}


def to_pennylane(gates: Sequence[Instruction], backpropagates: bool = False) -> list[qml.operation.Operator]:
    operations = []
    # Devices load only a first state directly, and every state is on wires that nothing has touched.
    if states := [gate for gate in gates if gate.name == "state"]:
        joint = reduce(lambda a, b: xp.ravel(xp.outer(a, b)), (gate.angles[0] for gate in states))
        operations.append(
            qml.StatePrep(unwrapped(joint), wires=[wire for gate in states for wire in gate.wires])
        )
    for gate in gates:
        # A plain float keeps a fixed angle from looking like a value of some other framework.
        angles = [
            float(angle) if isinstance(angle, int | float) else unwrapped(angle) for angle in gate.angles
        ]
        if gate.name in PENNYLANE_GATES:
            operations.append(PENNYLANE_GATES[gate.name](*angles, wires=gate.wires))
        elif gate.name == "evolve":
            operations += evolution(gate, backpropagates)
        elif gate.name != "state":
            operations.append(qml.PauliRot(*angles, gate.name, wires=gate.wires))
    return operations


def with_measurements(gates: Sequence[Instruction], backpropagates: bool) -> list[qml.operation.Operator]:
    operations, outcomes = [], {}
    for bits, run in branches(gates):
        if isinstance(bits, int):
            outcomes[bits] = qml.measure(bits)
            operations += outcomes[bits].measurements
        elif bits:
            holds = reduce(and_, (outcomes[wire] == bit for wire, bit in bits.items()))
            operations += [qml.ops.Conditional(holds, operation) for operation in to_pennylane(run)]
        else:
            operations += to_pennylane(run, backpropagates)
    return operations


def evolution(gate: Instruction, backpropagates: bool) -> list[qml.operation.Operator]:
    """Only backpropagation gives a QubitUnitary's derivatives rightly at every point."""
    if namespace(gate.angles) is np:
        return [qml.QubitUnitary(matrix_of(gate), gate.wires)]
    if backpropagates or len(gate.wires) > WIDEST_SYNTHESIS:
        return [qml.QubitUnitary(unwrapped(evolution_matrix(hamiltonian_of(gate))), gate.wires)]
    angles, words = array(gate.angles), pauli_basis(len(gate.wires))[0]
    if qml.math.get_interface(unwrapped(angles)) != "autograd":
        coordinates = xp.dot(angles, np.equal.outer(gate.words, words) / -2)
        return [qml.SpecialUnitary(unwrapped(coordinates), gate.wires)]
    # That gate does not work under Autograd. So rotations by zero carry a fixed matrix's derivative.
    fixed = gate._replace(angles=tuple(values := qml.math.toarray(angles)))
    rates = pauli_parts(generators_of(fixed))
    used = np.flatnonzero(np.abs(rates).max(axis=0) > NEGLIGIBLE_RATE)
    matrix = qml.QubitUnitary(matrix_of(fixed), gate.wires)
    return [matrix, *(qml.PauliRot(xp.dot(angles - values, rates[:, k]), words[k], gate.wires) for k in used)]


def to_operator(observable: Any) -> qml.operation.Operator:
    if observable.is_entangled:
        return qml.Hermitian(observable.projector(), observable.wires)
    if not observable.is_probability:
        return qml.pauli.PauliWord(dict(observable.string)).operation()
    words = {qml.pauli.PauliWord(dict(string)): weight for weight, string in observable.terms()}
    return qml.pauli.PauliSentence(words).operation(wire_order=observable.wires)


def measurement_for(observable: Observable) -> tuple[Observable, bool]:
    """What to measure for an observable, and whether as a whole distribution, which many can share."""
    is_shared = observable.is_probability and not observable.is_entangled
    return (observable.basis if is_shared else observable), is_shared


def to_tape(
    gates: Sequence[Instruction], qubits: int, observables: Sequence[Observable], backpropagates: bool = False
) -> qml.tape.QuantumScript:
    # PennyLane would drop a wire that has no gate.
    idle = sorted(set(range(qubits)).difference(*(gate.wires for gate in gates)))
    wanted = dict.fromkeys(map(measurement_for, observables))
    with qml.QueuingManager.stop_recording():
        measurements = [(qml.probs if whole else qml.expval)(op=to_operator(o)) for o, whole in wanted]
        return qml.tape.QuantumScript(
            [*with_measurements(gates, backpropagates), *map(qml.Identity, idle)], measurements
        )


def for_simulator(bound: BoundCircuit, backpropagates: bool) -> list[Instruction]:
    """The gates without the passes that only hardware gains from, which would slow tracing."""
    gates = bound.reduced_gates(loads_states=True)
    if namespace([gate.angles for gate in gates]) is np:
        return [gate for block in joined(gates, is_on_one_wire) for gate in lowered(block)]
    if backpropagates:
        return as_matrices(paired(gates))
    return [part for gate in gates for part in fused_run([gate], smooth=True)]


def as_matrices(gates: list[Instruction]) -> list[Instruction]:
    """Each kind of rotation as matrices computed all at once, which leaves a tracer far less to record."""
    alike: dict[str, list[int]] = defaultdict(list)
    for k, gate in enumerate(gates):
        if gate.name == "rv" or (gate.name.isupper() and len(gate.wires) <= 2):
            alike[gate.name].append(k)
    for name, places in alike.items():
        angles = array([[1.0 * angle for angle in gates[k].angles] for k in places])
        if name == "rv":
            parts = quaternion(Instruction(name, (), (angles[:, 0],)))
            matrices = weighted(parts, [1, -1j, -1j, -1j], "IXYZ")
        else:
            halves = zip(name.split("+"), xp.transpose(angles / 2), strict=True)
            factors = [
                weighted([xp.cos(t), xp.sin(t)], [1, -1j], ["I" * len(word), word]) for word, t in halves
            ]
            matrices = reduce(xp.matmul, factors)
        for row, k in enumerate(places):
            gates[k] = Instruction("unitary", gates[k].wires, (matrices[row],))
    return gates


def weighted(columns: Sequence[Array], phases: Sequence[complex], words: Sequence[str]) -> Array:
    """For each row, the sum of its entry in each column times that phase and Pauli word."""
    basis = [phase * letters_matrix(word) for phase, word in zip(phases, words, strict=True)]
    return xp.tensordot(xp.transpose(array(columns)) + 0j, np.array(basis), 1)


def observed(observables: Sequence[Observable], results: Sequence[Array]) -> list[Array]:
    """The value of each observable, given the result of each measurement of its tape."""
    wanted = list(map(measurement_for, observables))
    found = dict(zip(dict.fromkeys(wanted), results, strict=True))
    listed: Sequence[Any] = observables
    return [
        xp.dot(found[measured, whole], observable.indicator()) if whole else found[measured, whole]
        for observable, (measured, whole) in zip(listed, wanted, strict=True)
    ]
