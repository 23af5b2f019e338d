"""`check_circuit` on the water model, written directly in each SDK."""

import cirq
import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit

import eqc

WATER = {
    "sets": {"H": 2, "copy": 2},
    "inputs": {"oxygen": "position", "hydrogen": "position[H]"},
    "qubits": "q[copy, H]",
    "symmetry": {"translation": "T(3)", "rotation": "SO(3) as spin(q)", "exchange": "S(H)"},
}
BONDS = [(0, 1), (2, 3), (0, 3), (1, 2)]


def angles(params, oxygen, hydrogen):
    """A vector for each wire and an angle for each bond. With one column, the weights are tied."""
    alpha, across = np.broadcast_to(params["alpha"], (2, 2)), np.broadcast_to(params["across"], 2)
    return (alpha[:, :, None] * (hydrogen - oxygen)).reshape(4, 3), [*params["within"], *across]


def in_qiskit(params, oxygen, hydrogen):
    vectors, couplings = angles(params, oxygen, hydrogen)
    circuit = QuantumCircuit(4)
    circuit.x(range(4))
    for a in (0, 2):
        circuit.h(a)
        circuit.cx(a, a + 1)
    for wire, vector in enumerate(vectors):
        circuit.rv(*vector, wire)
    for t, bond in zip(couplings, BONDS, strict=True):
        for gate in (circuit.rxx, circuit.ryy, circuit.rzz):
            gate(2 * t, *bond)
    return circuit


def in_cirq(params, oxygen, hydrogen):
    vectors, couplings = angles(params, oxygen, hydrogen)
    q = cirq.LineQubit.range(4)
    circuit = cirq.Circuit(cirq.X.on_each(q), [(cirq.H(q[a]), cirq.CX(q[a], q[a + 1])) for a in (0, 2)])
    for qubit, (x, y, z) in zip(q, vectors, strict=True):
        polar, azimuth = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
        to_z = [cirq.rz(-azimuth)(qubit), cirq.ry(-polar)(qubit)]
        circuit += [to_z, cirq.rz(np.linalg.norm([x, y, z]))(qubit), cirq.inverse(to_z)]
    return circuit + [
        cirq.SWAP(q[a], q[b]) ** (4 * t / np.pi) for t, (a, b) in zip(couplings, BONDS, strict=True)
    ]


def in_pennylane(params, oxygen, hydrogen):
    vectors, couplings = angles(params, oxygen, hydrogen)
    for a in (0, 2):
        qml.StatePrep(np.array([0, 1, -1, 0]) / np.sqrt(2), wires=[a, a + 1])
    for wire, vector in enumerate(vectors):
        qml.SpecialUnitary(-vector / 2, wires=wire)
    for t, bond in zip(couplings, BONDS, strict=True):
        for gate in (qml.IsingXX, qml.IsingYY, qml.IsingZZ):
            gate(2 * t, wires=bond)
    return qml.expval(qml.sum(*(pauli(0) @ pauli(1) for pauli in (qml.X, qml.Y, qml.Z))))


FORMS = {
    "qiskit": in_qiskit,
    "cirq": in_cirq,
    "quantum function": in_pennylane,
    "qnode": qml.QNode(in_pennylane, qml.device("default.qubit")),
    "tape": qml.tape.make_qscript(in_pennylane),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("columns", [1, 2])
def test_the_tied_water_passes_and_the_untied_is_caught(form, columns):
    shapes = {"alpha": (2, columns), "within": 2, "across": columns}
    bent = [{"oxygen": [0.1, 0.2, -0.3], "hydrogen": [[0.9, 0.1, 0.2], [-0.4, 0.8, 0.1]]}]
    report = eqc.check_circuit(FORMS[form], params=shapes, samples=bent, **WATER)
    verdicts = {name: verdict.holds for name, verdict in report.symmetries.items()}
    assert verdicts == {"translation": True, "rotation": True, "exchange": columns == 1}


def flipped_in_qiskit():
    circuit = QuantumCircuit(3)
    circuit.h(0)
    return circuit


@pytest.mark.parametrize(
    "fn", [flipped_in_qiskit, lambda: cirq.Circuit(cirq.H(cirq.LineQubit(0))), lambda: qml.Hadamard(0)]
)
def test_wire_zero_is_the_first_and_idle_wires_count(fn):
    claims = {name: {"generators": [{"qubits": f"x q[{k}]"}]} for k, name in enumerate(["a", "b", "c"])}
    report = eqc.check_circuit(fn, qubits=3, symmetry=claims)
    assert [verdict.holds for verdict in report.symmetries.values()] == [True, False, False]


@pytest.mark.parametrize(("gate", "holds"), [(qml.IsingZZ, True), (qml.IsingXY, False)])
def test_a_graph_arrives_in_node_link_form(gate, holds):
    def circuit(g):
        for wire, node in enumerate(g["nodes"]):
            qml.RY(node["x"], wires=wire)
        for edge in g["edges"]:
            gate({"weak": 0.3, "strong": 0.9}[edge["bond"]], wires=[edge["source"], edge["target"]])

    graph = {"nodes": {"x": "real"}, "edges": {"bond": "[weak, strong]"}}
    report = eqc.check_circuit(
        circuit, inputs={"g": graph}, qubits="q[g.nodes]", symmetry={"s": "S(g.nodes)"}
    )
    assert report.ok == holds


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda: QuantumCircuit(2), "has 2 qubits"),
        (lambda: qml.X("a"), "wires="),
        (lambda: 3, "gave int"),
        (lambda: None, "gave NoneType"),
    ],
)
def test_what_is_no_state_is_refused(fn, message):
    with pytest.raises(eqc.EqcError, match=message):
        eqc.check_circuit(fn, qubits=1, symmetry={"number": "U(1) as Z(q[0])"})


@pytest.mark.parametrize(("wires", "holds"), [([0, 2, 1], True), ([0, 1, 2], False)])
def test_cirq_wires_may_be_a_numpy_array(wires, holds):
    def encoding(x):
        return cirq.Circuit(cirq.ry(x[k]).on(cirq.LineQubit(wire)) for k, wire in enumerate([0, 2, 1]))

    claims = {"sets": {"s": 3}, "inputs": {"x": "real[s]"}, "qubits": "q[s]", "symmetry": {"g": "S(s)"}}
    report = eqc.check_circuit(encoding, wires=np.array(wires), samples=[{"x": [0.1, 0.5, 0.9]}], **claims)
    assert report.ok is holds
