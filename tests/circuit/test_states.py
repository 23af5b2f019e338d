"""The state arithmetic that the oracle and the checker share, against SciPy and dense matrices."""

import numpy as np
import pytest
from scipy.linalg import expm

from eqc.circuit import states
from eqc.circuit.statevector import generic_state
from eqc.portable.paulis import word_of
from tests.random_circuits import QUBITS, pauli_sum, random_terms

STATE = generic_state(QUBITS)


@pytest.mark.parametrize(
    "limits",
    [{}, {"WIDEST_SPECTRUM": 0}, {"WIDEST_SPECTRUM": 0, "_SPARSE_ENTRIES": 0}],
    ids=["diagonalised", "sparse series", "term by term"],
)
def test_each_way_of_evolving(limits, monkeypatch):
    for name, value in limits.items():
        monkeypatch.setattr(states, name, value)
    rng = np.random.default_rng(0)
    for count in (1, 2, 3, 12):
        terms = random_terms(rng, count, "IIXYZ")
        found = states.evolve(STATE, states.coefficients_of(terms)).ravel()
        np.testing.assert_allclose(found, expm(-1j * pauli_sum(terms)) @ STATE.ravel(), rtol=0, atol=1e-12)


@pytest.mark.parametrize("qubits", [1, 4, 5])
def test_expectations(qubits):
    state, terms = generic_state(qubits), random_terms(np.random.default_rng(0), 60, qubits=qubits)
    expected = [np.vdot(state, pauli_sum([(1, string)], qubits) @ state.ravel()) for _, string in terms]
    words = np.array([word_of(string) for _, string in terms]).T
    np.testing.assert_allclose(states.expectations(state, words), expected, rtol=0, atol=1e-14)


@pytest.mark.parametrize("letters", ["I", "IIZ", "IIIXYZ"])
def test_a_distribution_has_the_operators_characteristic_function(letters):
    terms = random_terms(np.random.default_rng(1), 3, letters)
    eigenvalues, shares = states.distribution(STATE, states.coefficients_of(terms))
    for t in (0, 0.4, 3):
        expected = np.vdot(STATE, expm(1j * t * pauli_sum(terms)) @ STATE.ravel())
        assert shares @ np.exp(1j * t * eigenvalues) == pytest.approx(expected, abs=1e-12)
