"""What `check_circuit` has of the full checker: lines, ties, parts, warnings, symbols, deferral and width."""

import inspect
from collections import namedtuple
from itertools import combinations

import cirq
import numpy as np
import pennylane as qml
import pytest
import sympy
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.classical import expr
from qiskit.quantum_info import SparsePauliOp

import eqc

SITES = {"sets": {"s": 3}, "inputs": {"x": "real[s]"}, "qubits": "q[s]", "symmetry": {"g": "S(s)"}}
ONE = SITES | {"samples": [{"x": [0.3, 1.1, -0.8]}]}
LINE = cirq.LineQubit.range(3)


def verdict(fn, claims=ONE, **options):
    return eqc.check_circuit(fn, **claims | options).to_json()["symmetries"]["g"]


def marked(function):
    lines, first = inspect.getsourcelines(function)
    return __file__, first + next(k for k, line in enumerate(lines) if line.endswith("# faulty\n"))


def place(found):
    return found["file"], found["line"]


def stray_in_pennylane(w, x):
    for i in range(3):
        qml.RY(x[i], i)
        qml.RZ(w[0], i)
    qml.RZ(w[1], 2)  # faulty
    for pair in combinations(range(3), 2):
        qml.IsingXX(w[2], pair)


def stray_in_qiskit(w, x):
    circuit, layer = QuantumCircuit(3), QuantumCircuit(3)
    for i in range(3):
        circuit.ry(x[i], i)
        layer.rz(w[0], i)
    layer.rz(w[1], 2)  # faulty
    for pair in combinations(range(3), 2):
        layer.rxx(w[2], *pair)
    return circuit.compose(layer)


def stray_in_cirq(w, x):
    circuit = cirq.Circuit()
    for i, qubit in enumerate(LINE):
        circuit.append(cirq.ry(x[i]).on(qubit))
        circuit.append(cirq.rz(w[0]).on(qubit))
    circuit.append(cirq.rz(w[1]).on(LINE[2]))  # faulty
    for pair in combinations(LINE, 2):
        circuit.append(cirq.XX(*pair) ** w[2])
    return circuit


@pytest.mark.parametrize("fn", [stray_in_pennylane, stray_in_qiskit, stray_in_cirq])
def test_the_line_of_the_faulty_gate_is_named(fn):
    found = verdict(fn, params=3)
    assert place(found) == marked(fn)
    assert found["repair"] is None
    assert {part: each["holds"] for part, each in found["parts"].items()} == {"state": True, "circuit": False}


def test_so_it_is_in_a_circuit_that_was_built_before_the_call():
    circuit = stray_in_qiskit(ParameterVector("w", 3), ParameterVector("x", 3))
    assert place(verdict(circuit)) == marked(stray_in_qiskit)
    circuit = stray_in_cirq(sympy.symbols("w:3"), sympy.symbols("x_:3"))
    assert place(verdict(circuit)) == marked(stray_in_cirq)


def test_the_sdks_are_left_as_they_were():
    methods = QuantumCircuit._append, cirq.GateOperation.__init__, qml.queuing.AnnotatedQueue.append
    with pytest.raises(eqc.EqcError, match="ZeroDivisionError"):
        verdict(lambda x: 1 / 0)
    assert methods == (QuantumCircuit._append, cirq.GateOperation.__init__, qml.queuing.AnnotatedQueue.append)


def test_symbols_are_inputs_or_weights_by_their_names():
    circuit, x, shared = QuantumCircuit(3), ParameterVector("x", 3), Parameter("w2")
    for i, weight in enumerate([Parameter("w10"), shared, shared]):
        circuit.ry(x[i] * weight, i)
    assert verdict(circuit)["repair"]["ties"] == [["w2", "w10"]]
    with pytest.raises(eqc.EqcError, match="no symbol of the circuit is named after the input 'y'"):
        verdict(circuit, SITES, inputs={"y": "real[s]"})


Layer = namedtuple("Layer", "turns coupling")


@pytest.mark.parametrize(
    ("params", "pick", "name"),
    [
        (np.zeros(7), lambda w, i: w[2 + i], ["w[2]", "w[3]", "w[4]"]),
        (100, lambda w, i: w[40 * i] * w[7], ["w[0]", "w[40]", "w[80]"]),
        ({"a": {"b": (2, 3)}, "c": None}, lambda w, i: w["a"]["b"][1, i], [f"a.b[1, {i}]" for i in range(3)]),
        ([Layer([0.1] * 3, 0.5)], lambda w, i: w[0].turns[i], [f"w[0][0][{i}]" for i in range(3)]),
    ],
)
def test_weights_of_any_structure_are_named_in_the_repair(params, pick, name):
    def circuit(x, w):
        for i in range(3):
            qml.RY(x[i] + pick(w, i), i)

    assert verdict(circuit, params=params)["repair"]["ties"] == [name]


def test_the_three_couplings_of_a_spin_exchange_are_tied():
    def layer(w):
        for k, gate in enumerate([qml.IsingXX, qml.IsingYY, qml.IsingZZ]):
            gate(w[k], [0, 1])

    claims = {"qubits": 2, "symmetry": {"g": "SU(2) as spin(q)"}, "layer": True}
    assert verdict(layer, claims, params=3)["repair"]["ties"] == [["w[0]", "w[1]", "w[2]"]]


def test_a_faulty_measurement_has_its_own_line_and_part():
    def circuit(x):
        qml.AngleEmbedding(x, range(3))
        total = qml.expval(qml.Z(0) + qml.Z(1) + qml.Z(2))
        return total, qml.expval(qml.Z(1))  # faulty

    found = verdict(circuit)
    assert place(found) == marked(circuit)
    assert [part for part, each in found["parts"].items() if not each["holds"]] == ["observables", "outputs"]


@pytest.mark.parametrize(("pauli", "holds"), [("Z", True), ("X", False)])
def test_a_claim_on_outputs_ignores_what_they_cannot_see(pauli, holds):
    def circuit(x):
        built = QuantumCircuit(3)
        for i in range(3):
            built.ry(x[i], i)
        built.rz(0.5, 0)
        return built

    each = [SparsePauliOp.from_sparse_list([(pauli, [i], 1)], 3) for i in range(3)]
    for observables in (each, sum(each)):
        assert verdict(circuit, observables=observables, symmetry={"g": "S(s) on outputs"})["holds"] is holds
    with pytest.raises(eqc.EqcError, match="no outputs"):
        verdict(circuit, symmetry={"g": "S(s) on outputs"})


@pytest.mark.parametrize(
    ("first", "last", "warning"),
    [
        (qml.RZ, qml.RZ, "the output is constant"),
        (qml.RZ, qml.RY, "the output does not depend on any input"),
        (qml.RY, qml.RZ, "the weight 'w' has no effect"),
        (qml.RY, qml.RX, None),
    ],
)
def test_an_empty_pass_gets_a_warning(first, last, warning):
    def circuit(w, x):
        for i in range(3):
            first(x[i], i)
            last(w, i)
        return qml.expval(qml.Z(0) + qml.Z(1) + qml.Z(2))

    report = eqc.check_circuit(circuit, params=(), layer=False, **ONE)
    assert report.ok
    assert [each.title for each in report.warnings] == ([warning] if warning else [])


def pooled_in_pennylane(x, angles, reuse):
    qml.AngleEmbedding(x, range(3))
    for i in (0, 2):
        qml.cond(qml.measure(i, reset=reuse), qml.RY)(angles[i], 1)
    return qml.expval(qml.Z(1))


def pooled_in_qiskit(x, angles, reuse):
    circuit = QuantumCircuit(3, 3)
    for i in range(3):
        circuit.rx(x[i], i)
    for i in (0, 2):
        circuit.measure(i, i)
        if reuse:
            circuit.h(i)
        with circuit.if_test(expr.logic_not(circuit.clbits[i]) if i else (i, 0)):
            circuit.ry(angles[i], 1)
    circuit.measure(1, 1)
    return circuit


def pooled_in_cirq(x, angles, reuse):
    circuit = cirq.Circuit(cirq.rx(angle).on(qubit) for angle, qubit in zip(x, LINE, strict=True))
    for i in (0, 2):
        circuit.append([cirq.measure(LINE[i], key=f"m{i}"), [cirq.H(LINE[i])] * reuse])
        circuit.append(cirq.ry(angles[i]).on(LINE[1]).with_classical_controls(f"m{i}"))
    return circuit


@pytest.mark.parametrize("fn", [pooled_in_pennylane, pooled_in_qiskit, pooled_in_cirq])
@pytest.mark.parametrize("reuse", [False, True])
def test_measurements_and_their_conditions_are_deferred(fn, reuse):
    mirror = {"g": {"generators": [{"sets": {"s[i]": "2 - i"}}]}}
    found = verdict(lambda w, x: fn(x, w, reuse), params=3, symmetry=mirror)
    assert found["holds"] is False
    assert found["repair"]["ties"] == [["w[0]", "w[2]"]]


def ring(w, x, weak=None):
    circuit, size = QuantumCircuit(len(x)), len(x)
    circuit.h(range(size))
    for i in range(size):
        circuit.ry(x[i], i)
    for i in range(size):
        circuit.rzz(w[int(i == weak)], i, (i + 1) % size)  # faulty
    circuit.rx(w[2], range(size))
    return circuit, SparsePauliOp.from_sparse_list([("Z", [i], 1) for i in range(size)], size)


def test_a_hundred_qubits_get_a_certificate_or_a_witness():
    claims = SITES | {"sets": {"s": 100}, "symmetry": {"g": "C(s)"}, "params": 3}
    claims["samples"] = [{"x": np.linspace(0.1, 2, 100)}]
    found = verdict(ring, claims)
    assert (found["holds"], found["evidence"]) == (True, "certificate")
    assert list(found["parts"]) == ["state", "circuit", "observables", "outputs"]
    found = verdict(lambda w, x: ring(w, x, weak=37), claims)
    assert (found["holds"], place(found)) == (False, marked(ring))
    assert found["repair"]["ties"] == [["w[0]", "w[1]"]]
