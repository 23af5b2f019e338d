"""Inverses, controls, matrix gates and measurements in emitted code, against dense matrices."""

from functools import cache

import cirq
import numpy as np
import pennylane as qml
import pytest
import qiskit.qasm3
from qiskit_aer import AerSimulator

import eqc
from eqc.backends.codegen.emit import model_definition
from eqc.backends.targets import cirq as cirq_target
from eqc.backends.targets import pennylane, qasm3
from eqc.backends.targets import qiskit as qiskit_target
from eqc.circuit.reference import simulate
from tests.emitted import emitted_module
from tests.random_blocks import QUBITS, RandomSpec


@cache
def defined(seed, depth=2):
    spec = RandomSpec(seed, measures=seed % 2, depth=depth)
    return spec, model_definition(eqc.loads(spec.text, "spec.eqc").program)


@pytest.mark.parametrize("seed", range(4))
def test_the_deferred_circuit(seed):
    spec, model = defined(seed)
    target = (qiskit_target, cirq_target, pennylane)[seed % 3]
    np.testing.assert_allclose(target.predict(model, spec.weights)["y"], spec.expected, rtol=0, atol=1e-10)


def test_pennylanes_dynamic_circuit():
    spec, model = defined(1, depth=1)
    tape = pennylane.circuit(model, spec.weights)
    assert sum(op.name.startswith("MidMeasure") for op in tape.operations) == 2
    (found,) = qml.execute([tape], qml.device("default.qubit"), mcm_method="tree-traversal")
    np.testing.assert_allclose(found, spec.expected, rtol=0, atol=1e-10)


def test_cirqs_dynamic_circuit():
    spec, model = defined(3, depth=1)
    circuit, line = cirq_target.circuit(model, spec.weights), cirq.LineQubit.range(QUBITS)
    assert len(circuit.all_measurement_key_names()) == 2
    deferred = cirq.drop_terminal_measurements(cirq.defer_measurements(circuit))
    found = cirq.Simulator(dtype=np.complex128).simulate_expectation_values(deferred, list(map(cirq.Z, line)))
    np.testing.assert_allclose(np.real(found), spec.expected[:QUBITS], rtol=0, atol=1e-10)


@pytest.mark.parametrize("through_text", [False, True])
def test_the_dynamic_circuit_of_qiskit_and_openqasm(through_text):
    spec, model = defined(5, depth=0)
    if through_text:
        template = qasm3.symbolic(model)
        circuit = qiskit.qasm3.loads(template.circuit).assign_parameters(template.angles(spec.weights))
    else:
        circuit = qiskit_target.circuit(model, spec.weights)
    assert circuit.count_ops()["measure"] == 2
    # The state for each pair of outcomes is exact. Only their frequencies would be noisy.
    circuit.save_density_matrix(conditional=True)
    simulator = AerSimulator(seed_simulator=0, max_parallel_threads=1)
    data = simulator.run(circuit, shots=16).result().data()
    measured = [circuit.find_bit(step.qubits[0]).index for step in circuit.data if step.name == "measure"]
    assert len(data["density_matrix"]) > 1
    for key, state in data["density_matrix"].items():
        branch = spec.branches[tuple(int(key, 16) >> wire & 1 for wire in spec.measured)]
        fidelity = np.vdot(branch, state.reverse_qargs().data @ branch) / np.vdot(branch, branch)
        assert fidelity == pytest.approx(1, abs=1e-10)
    assert sorted(measured) == sorted(spec.measured)


def test_a_toffoli_gate_takes_six_cx_and_a_matrix_on_two_wires_three():
    def entangling(statement):
        text = "eqc 1; qubits q[3]; gate add = [exp(1j * pi * a * b / 2) for a in 4, b in 4] / 2"
        text += f"; circuit {{ {statement} }}"
        circuit = emitted_module(eqc.loads(text, "spec.eqc").program, "qiskit").circuit({})
        return circuit.num_nonlocal_gates(), qiskit.quantum_info.Operator(circuit.reverse_bits())

    count, toffoli = entangling("control q[0], q[1] { x q[2] }")
    assert count == 6 and toffoli.equiv(np.eye(8)[[0, 1, 2, 3, 4, 5, 7, 6]])
    count, fourier = entangling("add q[1], q[2]")
    assert count <= 3 and fourier.equiv(np.kron(np.eye(2), np.fft.ifft(np.eye(4), norm="ortho")))


def test_derivatives_through_controls_and_complex_numbers(case):
    text = """
    eqc: 1
    qubits: q[3]
    params: {"w[3]": "normal(0, 1)"}
    define:
      hop: create(q[0]) * annihilate(q[2])
    state:
      - prepare([1, w[0] + 1j, 0, exp(1j * w[1])]) q[0], q[1]
    circuit:
      - evolve(exp(1j * w[2]) * hop + conj(exp(1j * w[2])) * dagger(hop))
      - control q[1]:
          - inverse: rv(w) q[2]
          - p(w[0]) q[0] if w[1] < 9
      - ry(w[1]) q[1] if measure(q[0])
    outputs:
      y: expval(X(q[1]) + Y(q[1]) * Z(q[2]))
    """
    given = case(text)
    module, w = given.module("pennylane"), given.params["w"]

    def exact(at):
        return simulate(given.model.program, {"w": at}, {})["y"]

    differences = [(exact(w + step) - exact(w - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(module.jacobian(given.params, [{}])["y"]["w"][0], differences, atol=1e-7)
