"""Exact synthesis, against SciPy's matrices and Qiskit's."""

import numpy as np
import pennylane as qml
import pytest
import qiskit.qasm3
from qiskit.quantum_info import Operator
from scipy.linalg import expm
from scipy.stats import unitary_group

from eqc.backends.targets.qiskit_jobs import to_qiskit
from eqc.portable.blocks import matrix_of
from eqc.portable.paulis import letters_matrix
from eqc.portable.unitaries import unitary_circuit
from tests.backends.targets.test_batches import assert_jacobian

# The SU(2)-equivariant vertex gate of East et al. (arXiv:2309.07250), whose circuit has 543 CX.
VERTEX = """
eqc: 1
constants: {n: 6, p: 2}
qubits: q[n]
params:
  w[p, n, 4]: uniform(0, 1)
define:
  half(a, b, c): (3 * I - SS(a, b) - SS(a, c) - SS(b, c)) / 6
  zm(a, b, c): (I - SS(a, b)) / 2 - half(a, b, c)
  ym(a, b, c): -CHI(a, b, c) / (2 * sqrt(3))
blocks:
  vertex(t, a, b, c):
    - evolve(t[1] / 2 * zm(a, b, c))
    - evolve(t[2] / 2 * ym(a, b, c))
    - evolve(t[3] / 2 * zm(a, b, c))
    - evolve(-t[0] * half(a, b, c))
state:
  - singlet q[2 * i], q[2 * i + 1] for i in n / 2
circuit:
  - vertex(w[l, i], q[i], q[(i + 1) % n], q[(i + 2) % n]) for l in p, i in n
outputs:
  energy: expval(sum(SS(q[i], q[(i + 1) % n]) for i in n))
"""
# A pair gate exp(-i σ·T·σ), with T from the input, and a gate on three wires that takes in its neighbours.
TENSOR = """
eqc: 1
inputs: {v: vector}
qubits: q[3]
params:
  w[3]: normal(0, 1)
define:
  spin(a): v[0] * X(a) + v[1] * Y(a) + v[2] * Z(a)
circuit:
  - rot(0.4, w[2], 1) q[i] for i in 3
  - evolve(w[0] * spin(q[2]) * spin(q[0]) + (w[1] - w[1] * v[2]) * SS(q[2], q[0]))
  - cry(w[2]) q[1], q[0]
  - evolve(w[1] * v[0] * (SS(q[0], q[1]) + X(q[1]) * Y(q[2])))
outputs:
  y: expval(X(q[0]) * Z(q[1]) + Y(q[2]))
"""


def hard_unitaries(width):
    """Random ones, and ones with repeated or nearly repeated eigenvalues and singular blocks."""
    rng, size = np.random.default_rng(width), 2**width
    found = [unitary_group.rvs(size, random_state=rng), np.eye(size), np.eye(size)[::-1]]
    found += [np.eye(size)[rng.permutation(size)], np.diag(1j ** rng.integers(4, size=size))]
    for scale in (1e-12, 1e-8, 1e-4, np.pi / 4, np.pi / 2):
        words = ["".join(rng.choice(list("IXYZ"), width)) for _ in range(3)]
        found.append(expm(-1j * scale * sum(map(letters_matrix, words))) @ found[rng.integers(1, 5)])
    return np.array(found, complex)


@pytest.mark.parametrize(("width", "count"), [(1, 0), (2, 3), (3, 22), (4, 110)])
def test_one_circuit_serves_every_unitary(width, count, same_up_to_phase):
    unitaries = hard_unitaries(width)
    gates = unitary_circuit(unitaries, range(width)[::-1])
    assert sum(gate.name == "cx" for gate in gates) == count
    for k, unitary in enumerate(unitaries):
        own = [gate._replace(angles=tuple(a[k] if np.ndim(a) else a for a in gate.angles)) for gate in gates]
        same_up_to_phase(Operator(to_qiskit(own, width)).data, unitary)


def test_three_spin_vertices_are_exact_in_openqasm(case, same_up_to_phase):
    text = case(VERTEX).module("qasm3").symbolic().circuit
    assert text.count("\ncx ") + text.count("\ncz ") == 12 * 22 + 2  # One singlet joins the first vertex.
    given = case(VERTEX, n=4, p=1)
    circuit = qiskit.qasm3.loads(given.module("qasm3").circuit(given.params, prune=False))
    same_up_to_phase(Operator(circuit.reverse_bits()).data, given.unitary())


def test_derivatives_where_eigenvalues_repeat(case):
    given = case(TENSOR)
    samples = [{"v": np.array(v)} for v in ([0.0, 0, 0], [0.0, 0, 1], [0.5, -0.2, 0.7])]
    assert_jacobian(given.module("pennylane").jacobian(given.params, samples), given, samples)


@pytest.mark.parametrize(
    ("device", "method"), [("default.qubit", "parameter-shift"), ("lightning.qubit", "adjoint")]
)
def test_pennylanes_own_derivatives_of_a_pair_gate(device, method, case):
    given, sample = case(TENSOR.replace(" + X(q[1]) * Y(q[2])", "")), {"v": np.array([0.0, 0, 0.5])}
    module, options = given.module("pennylane"), {"device": qml.device(device), "diff_method": method}
    found = qml.grad(lambda params: module.predict(params, **options, **sample)["y"], argnums=0)(given.params)
    assert_jacobian({"y": {"w": found["w"][None]}}, given, [sample])


@pytest.mark.parametrize(
    "words", [("XX YY ZZ", "ZI IZ"), ("XXI YYI ZZI", "IXX IYY IZZ"), ("XXI YYI", "IXX IYY")]
)
def test_close_symmetric_gates_get_close_circuits(words):
    """Noise acts between the gates, so circuits that rounding chose among would make outputs jump."""
    first, second = (sum(map(letters_matrix, part.split())) for part in words)
    weights = np.random.default_rng(0).uniform(-2, 2, 10)[:, None, None]
    wires = range(len(first).bit_length() - 1)
    here, near = (unitary_circuit(expm(-1j * (w * first + second)), wires) for w in (weights, weights + 1e-9))
    for a, b in zip(here, near, strict=True):
        overlaps = (matrix_of(a).conj() * matrix_of(b)).sum(axis=(-1, -2))
        np.testing.assert_allclose(abs(overlaps), 2 ** len(a.wires), atol=1e-9)
