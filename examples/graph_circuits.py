"""A graph network with a qubit for each atom and an EDU for each bond, in PennyLane, Qiskit and Cirq.

It is the model of `specs/qm9_edu.yaml`. Bonds of different kinds have different bases, so their gates do not
commute: relabelling holds only if the bonds are sorted by kind. `python -m examples.graph_circuits` prints
the reports with and without that.
"""

from functools import partial

import cirq
import numpy as np
import pennylane as qml
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

import eqc

KINDS = ["single", "aromatic", "double", "triple"]
CLAIMS = {
    "sets": {"bond": KINDS},
    "inputs": {"mol": {"nodes": {"outer_electrons": "4..7", "hydrogens": "0..4"}, "edges": {"bond": "bond"}}},
    "qubits": "q[mol.nodes]",
    "symmetry": {"relabel": "S(mol.nodes)"},
}


def shapes(depth):
    return [{"node": 3, "frame": (len(KINDS), 2), "theta": ()} for _ in range(depth)]


def atoms(mol):
    """The polar and azimuthal angle of each atom's qubit."""
    for atom in mol["nodes"]:
        yield (2 * atom["outer_electrons"] - 7) * np.pi / 4, 2 * np.pi * atom["hydrogens"] / 5


def bonds(layer, mol, ordered):
    """The ends of each bond, and the two angles of its basis."""
    listed = [(KINDS.index(bond["bond"]), [bond["source"], bond["target"]]) for bond in mol["edges"]]
    for kind, ends in sorted(listed, key=lambda bond: bond[0]) if ordered else listed:
        yield ends, *layer["frame"][kind]


def in_pennylane(layers, mol, ordered=True):
    def edu(ends, a, b, theta):
        for end in ends:
            qml.Rot(a, b, 0.0, end)
        qml.IsingZZ(theta, ends)
        for end in ends:
            qml.Rot(0.0, -b, -a, end)

    wires = range(len(mol["nodes"]))
    for wire, (polar, azimuth) in enumerate(atoms(mol)):
        qml.Rot(0.0, polar, azimuth, wire)
    for layer in layers:
        for wire in wires:
            qml.Rot(*layer["node"], wire)
        for ends, a, b in bonds(layer, mol, ordered):
            edu(ends, a, b, layer["theta"])
    return qml.expval(qml.dot([1 / len(wires)] * len(wires), [qml.Z(wire) for wire in wires]))


def in_qiskit(layers, mol, ordered=True):
    size = len(mol["nodes"])
    circuit = QuantumCircuit(size)
    for wire, (polar, azimuth) in enumerate(atoms(mol)):
        circuit.u(polar, azimuth, 0, wire)
    for layer in layers:
        circuit.u(*np.roll(layer["node"], -1), range(size))
        for ends, a, b in bonds(layer, mol, ordered):
            circuit.u(b, 0, a, ends)
            circuit.rzz(layer["theta"], *ends)
            circuit.u(-b, -a, 0, ends)
    return circuit, SparsePauliOp.from_sparse_list([("Z", [wire], 1 / size) for wire in range(size)], size)


def in_cirq(layers, mol, ordered=True):
    q = cirq.LineQubit.range(len(mol["nodes"]))
    ops = [[cirq.ry(polar)(q[k]), cirq.rz(azimuth)(q[k])] for k, (polar, azimuth) in enumerate(atoms(mol))]
    for layer in layers:
        for turn, angle in zip((cirq.rz, cirq.ry, cirq.rz), layer["node"], strict=True):
            ops += turn(angle).on_each(q)
        for (i, j), a, b in bonds(layer, mol, ordered):
            basis = [*cirq.rz(a).on_each(q[i], q[j]), *cirq.ry(b).on_each(q[i], q[j])]
            ops += [basis, cirq.ZZPowGate(exponent=layer["theta"] / np.pi)(q[i], q[j]), cirq.inverse(basis)]
    return cirq.Circuit(ops), sum(map(cirq.Z, q)) / len(q)


if __name__ == "__main__":
    for circuit in (in_pennylane, in_qiskit, in_cirq):
        for ordered in (True, False):
            print(
                eqc.check_circuit(partial(circuit, ordered=ordered), params=shapes(3), **CLAIMS), end="\n\n"
            )
