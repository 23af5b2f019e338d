"""Every gate on every backend, against the matrix of its record."""

import cirq
import numpy as np
import pennylane as qml
import pytest
import qiskit.qasm3
from qiskit.quantum_info import Operator

from eqc.ir import gates
from eqc.ir.gates import GATES, Gate, PauliRotation

TARGETS = ["pennylane", "cirq", "qiskit", "qasm3"]


def spec(gate, statement="{gate}"):
    angles = iter(f"w[{k}]" for k in range(9))
    arguments = [
        f"[{next(angles)}, {next(angles)}, {next(angles)}]" if p == "v" else next(angles)
        for p in gate.parameters
    ]
    # A symmetric gate on wires (0, 1) would hide a reversed order.
    text = f"{gate.name}({', '.join(arguments)}) {', '.join(['q[2]', 'q[0]', 'q[1]'][: gate.wires])}"
    section = "state" if gate.prepares else "circuit"
    header = "eqc: 1\nsets: {end: 2}\nqubits: q[3]\nparams:\n  w[3]: uniform(-3, 3)\n"
    return f"{header}{section}:\n  - {statement.format(gate=text)}\n"


def measured(text):
    return text + "outputs:\n  y[i in 3]: expval(X(q[i]) + Y(q[i]))\n"


def matrix(target, circuit, angles=None):
    if target == "pennylane":
        tape = circuit if angles is None else qml.tape.make_qscript(circuit)(angles)
        return qml.matrix(tape, wire_order=range(3))
    if target == "cirq":
        return cirq.resolve_parameters(circuit, angles).unitary()
    circuit = qiskit.qasm3.loads(circuit) if target == "qasm3" else circuit
    return Operator(circuit.assign_parameters(angles or {}).reverse_bits()).data


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("gate", GATES.values(), ids=list(GATES))
def test_gate_bound_and_symbolic(gate, target, case, same_up_to_phase):
    given = case(measured(spec(gate)))
    module = given.module(target)
    same_up_to_phase(matrix(target, module.circuit(given.params)), given.unitary())
    template = module.symbolic()
    same_up_to_phase(matrix(target, template.circuit, template.angles(given.params)), given.unitary())


@pytest.mark.parametrize("gate", [gate for gate in GATES.values() if not gate.prepares], ids=lambda g: g.name)
def test_gate_is_undone_in_an_edu(gate, case, same_up_to_phase):
    edu = """edu end[0], end[1]:
      basis(a):
        - {gate} if a == 0
      diagonal(a, b):
        - rzz(1) q[2], q[1]
        - rz(2) q[0]"""
    given = case(measured(spec(gate, edu)))
    same_up_to_phase(matrix("qiskit", given.module("qiskit").circuit(given.params)), given.unitary())


@pytest.mark.parametrize("target", TARGETS)
def test_a_new_gate_needs_only_its_record(target, case, same_up_to_phase, monkeypatch):
    rotations = (
        PauliRotation(("XZY",), 0.7, (0,)),
        PauliRotation(("IYZ",), np.pi / 2),
        PauliRotation(("IZI", "IXI"), 2, (1, 0)),
        PauliRotation(("III",), 1),
    )
    gate = Gate("novel", ("a", "b"), rotations, "Made up")
    monkeypatch.setitem(gates.GATES, gate.name, gate)
    given = case(measured(spec(gate)))
    same_up_to_phase(matrix(target, given.module(target).circuit(given.params)), given.unitary())


@pytest.mark.parametrize(
    ("name", "count"), [("heisenberg", 3), ("xy", 2), ("givens", 2), ("singlet", 1), ("cry", 2), ("rzz", 2)]
)
def test_cx_count_with_a_symbolic_angle(name, count, case):
    circuit = case(measured(spec(GATES[name]))).module("qiskit").symbolic().circuit
    assert qiskit.transpile(circuit, basis_gates=["cx", "u"], optimization_level=0).count_ops()["cx"] == count
