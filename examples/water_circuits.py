"""A force field for water with one weight for each gate, in PennyLane, Qiskit and Cirq.

It is the model of `specs/water_untied.yaml`. Translations and rotations hold, and exchanging the hydrogens
does not. `python -m examples.water_circuits` prints the three reports, each with the weights to tie.
"""

import cirq
import numpy as np
import pennylane as qml
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from scipy.linalg import expm

import eqc

CLAIMS = {
    "sets": {"H": 2, "copy": 2},
    "inputs": {"oxygen": "position", "hydrogen": "position[H]"},
    "qubits": "q[copy, H]",
    "symmetry": {"translation": "T(3)", "rotation": "SO(3) as spin(q)", "exchange": "S(H)"},
}
BONDS = [(0, 1), (2, 3), (1, 2), (3, 0)]
PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def shapes(depth):
    return {"alpha": (depth + 1, 4), "coupling": (depth, 4)}


def spin_turn(vector):
    return expm(-0.5j * np.tensordot(vector, PAULIS, 1))


@qml.qnode(qml.device("default.qubit", wires=4))
def in_pennylane(params, oxygen, hydrogen):
    def encode(scales):
        for wire, scale in enumerate(scales):
            qml.QubitUnitary(spin_turn(scale * (hydrogen[wire % 2] - oxygen)), wire)

    for pair in BONDS[:2]:
        qml.StatePrep(np.array([0, 1, -1, 0]) / np.sqrt(2), pair)
    encode(params["alpha"][0])
    for couplings, scales in zip(params["coupling"], params["alpha"][1:], strict=True):
        for angle, bond in zip(couplings, BONDS, strict=True):
            for gate in (qml.IsingXX, qml.IsingYY, qml.IsingZZ):
                gate(2 * angle, bond)
        encode(scales)
    return qml.expval(qml.X(0) @ qml.X(1) + qml.Y(0) @ qml.Y(1) + qml.Z(0) @ qml.Z(1))


def in_qiskit(params, oxygen, hydrogen):
    def encode(scales):
        for wire, scale in enumerate(scales):
            circuit.rv(*scale * (hydrogen[wire % 2] - oxygen), wire)

    circuit = QuantumCircuit(4)
    circuit.x(range(4))
    circuit.h([0, 2])
    circuit.cx([0, 2], [1, 3])
    encode(params["alpha"][0])
    for couplings, scales in zip(params["coupling"], params["alpha"][1:], strict=True):
        for angle, bond in zip(couplings, BONDS, strict=True):
            for gate in (circuit.rxx, circuit.ryy, circuit.rzz):
                gate(2 * angle, *bond)
        encode(scales)
    return circuit, SparsePauliOp(["IIXX", "IIYY", "IIZZ"])


def in_cirq(params, oxygen, hydrogen):
    def encode(scales):
        for wire, scale in enumerate(scales):
            yield cirq.MatrixGate(spin_turn(scale * (hydrogen[wire % 2] - oxygen))).on(q[wire])

    q = cirq.LineQubit.range(4)
    circuit = cirq.Circuit(cirq.X.on_each(q), [(cirq.H(q[a]), cirq.CX(q[a], q[b])) for a, b in BONDS[:2]])
    circuit.append(encode(params["alpha"][0]))
    for couplings, scales in zip(params["coupling"], params["alpha"][1:], strict=True):
        for angle, (a, b) in zip(couplings, BONDS, strict=True):
            circuit.append(cirq.SWAP(q[a], q[b]) ** (4 * angle / np.pi))
        circuit.append(encode(scales))
    return circuit, sum(pauli(q[0]) * pauli(q[1]) for pauli in (cirq.X, cirq.Y, cirq.Z))


if __name__ == "__main__":
    for circuit in (in_pennylane, in_qiskit, in_cirq):
        print(eqc.check_circuit(circuit, params=shapes(depth=6), **CLAIMS), end="\n\n")
