"""Creation and annihilation operators, and complex coefficients."""

from functools import reduce

import jax
import numpy as np
import pytest
from scipy.linalg import expm
from scipy.optimize import minimize_scalar

import eqc
from eqc.circuit import reference
from eqc.interpret.evaluate import evaluate_operator
from eqc.interpret.operators import written_terms
from eqc.interpret.scope import Scope
from eqc.portable.paulis import dense_matrix
from tests.emitted import emitted_module

LOWER = [reduce(np.kron, [np.diag([1, -1])] * k + [np.eye(2, k=1)] + [np.eye(2)] * (3 - k)) for k in range(4)]
TEXT = """eqc 1; qubits up[2], down[2]; param w[3] = [0.4, -1.1, 0.8]
define hop = create(up[0]) * annihilate(down[1])
define pairs = create(down[0]) * create(up[1]) * annihilate(down[1]) * annihilate(up[0])
state { ry(1 + i) up[i] for i in 2; rx(2 - i) down[i] for i in 2 }
circuit {
    evolve(exp(1j * w[0]) * hop + dagger(exp(1j * w[0]) * hop))
    evolve(w[1] * (pairs - dagger(pairs)) / 1j)
    evolve(w[2] * (create(down[0]) + annihilate(down[0])))
}
output y = expval((1 + 2j) * pairs + (1 - 2j) * dagger(pairs) + hop + dagger(hop))
output anticommutator[i in 2] = expval(create(up[i]) * annihilate(up[1]) + annihilate(up[1]) * create(up[i]))
"""


def expected(w):
    a = LOWER
    hop, pairs = a[0].T @ a[3], a[2].T @ a[1].T @ a[3] @ a[0]
    turns = [(1, 1), (2, 1), (2, -1j), (1, -1j)]
    state = reduce(np.kron, [[np.cos(t / 2), np.sin(t / 2) * phase] for t, phase in turns])
    peierls = np.exp(1j * w[0]) * hop
    for generator in (peierls + peierls.conj().T, w[1] * (pairs - pairs.T) / 1j, w[2] * (a[2] + a[2].T)):
        state = expm(-1j * generator) @ state
    return np.vdot(state, ((1 + 2j) * pairs + (1 - 2j) * pairs.T + hop + hop.T) @ state).real


def test_against_jordan_wigner_matrices():
    model = eqc.loads(TEXT, "spec.eqc")
    weights, batch = model.init(0), model.batch([{}])
    w, found = np.array(weights["w"]), reference.simulate(model.program, weights, {})
    np.testing.assert_allclose(found["anticommutator"], [0, 1], atol=1e-12)
    assert found["y"] == pytest.approx(expected(w), abs=1e-12)
    gradient = jax.grad(lambda params: model.apply(params, batch)["y"][0])(weights)["w"]
    differences = [(expected(w + step) - expected(w - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(gradient, differences, atol=1e-8)


def test_emitted_code():
    pytest.importorskip("qiskit")
    module = emitted_module(eqc.loads(TEXT, "spec.eqc").program, "qiskit")
    weights = module.init_params()
    assert module.predict(weights)["y"] == pytest.approx(expected(weights["w"]), abs=1e-12)


def test_uccsd_has_pennylanes_hamiltonian_and_reaches_its_ground_state():
    qchem = pytest.importorskip("pennylane").qchem
    molecule = qchem.Molecule(["H", "H"], np.array([[0, 0, 0], [0, 0, 0.7414]]), unit="angstrom")
    theirs = qchem.diff_hamiltonian(molecule)().sparse_matrix(range(4)).toarray()
    model = eqc.load("uccsd")
    terms = written_terms(evaluate_operator(model.program.defines["H"], Scope(model.program, {}, {})))
    assert len(terms) == 15
    np.testing.assert_allclose(dense_matrix(terms, range(4)), theirs, rtol=0, atol=1e-6)

    def energy(double):
        weights = {"single": np.zeros((1, 1)), "double": np.full((1, 1, 1, 1), double)}
        return reference.simulate(model.program, weights, {})["energy"]

    lowest = minimize_scalar(energy, bounds=(-0.3, 0.3)).fun
    assert lowest == pytest.approx(np.linalg.eigvalsh(theirs)[0], abs=1e-6)
