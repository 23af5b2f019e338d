"""The Pauli algebra against dense matrices, built here from Kronecker products and SciPy."""

from functools import reduce

import jax
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm
from scipy.stats import unitary_group

from eqc.pauli.propagation import conjugated, conjugated_by_matrix, conjugated_locally
from eqc.pauli.sentences import commutator, dot, on_zeros, sentence_of, terms_of
from eqc.portable import paulis

SIGMA = {"I": [[1, 0], [0, 1]], "X": [[0, 1], [1, 0]], "Y": [[0, -1j], [1j, 0]], "Z": [[1, 0], [0, -1]]}
# Past 32 and 64 bits, and not in order.
WIRES = (200, 0, 63, 31)

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
factors = st.tuples(st.sampled_from(WIRES), st.sampled_from("IXYZ"))
strings = st.dictionaries(st.sampled_from(WIRES), st.sampled_from("XYZ")).map(
    lambda letters: tuple(sorted(letters.items()))
)
sums = st.lists(st.tuples(st.integers(-8, 8).map(lambda k: k / 7), strings), max_size=4)


def matrix(string):
    return reduce(np.kron, (np.array(SIGMA[dict(string).get(wire, "I")]) for wire in WIRES))


def matrix_of(terms):
    return sum((coefficient * matrix(string) for coefficient, string in terms), np.zeros((16, 16), complex))


def assert_equal(first, second):
    np.testing.assert_allclose(first, second, rtol=0, atol=1e-11)


@seeded
@given(strings, strings)
def test_words_multiply_and_commute_as_their_matrices(a, b):
    power, word = paulis.word_product(paulis.word_of(a), paulis.word_of(b))
    assert_equal(1j**power * matrix(paulis.string_of(word)), matrix(a) @ matrix(b))
    sign = (-1) ** paulis.anticommute(paulis.word_of(a), paulis.word_of(b))
    assert_equal(matrix(a) @ matrix(b), sign * matrix(b) @ matrix(a))


@seeded
@given(st.lists(factors, max_size=8))
def test_factors_on_shared_wires_multiply_in_order(written):
    power, string = paulis.string_product(written)
    assert_equal(1j**power * matrix(string), reduce(np.matmul, (matrix([f]) for f in written), np.eye(16)))


def test_arrays_of_words_behave_as_single_words():
    masks = np.random.default_rng(0).integers(0, 2**30, (4, 50))
    expected = [paulis.word_product((a, b), (c, d))[0] for a, b, c, d in masks.T.tolist()]
    for a, b, c, d in (masks, jax.numpy.asarray(masks)):
        assert paulis.word_product((a, b), (c, d))[0].tolist() == expected
        assert paulis.anticommute((a, b), (c, d)).tolist() == [power % 2 for power in expected]


@seeded
@given(sums)
def test_a_sum_becomes_its_matrix_and_back(terms):
    assert_equal(paulis.dense_matrix(terms, WIRES), matrix_of(terms))
    assert_equal(matrix_of(paulis.pauli_terms(1j * matrix_of(terms), WIRES)), 1j * matrix_of(terms))


@seeded
@given(sums, sums)
def test_commutators_and_inner_products(first, second):
    a, b = matrix_of(first), matrix_of(second)
    assert_equal(
        matrix_of(terms_of(commutator(sentence_of(first), sentence_of(second)))), -1j * (a @ b - b @ a)
    )
    assert_equal(dot(sentence_of(first), sentence_of(second)), np.trace(a @ b) / 16)


@seeded
@given(sums)
def test_the_action_on_zeros_is_the_first_column(terms):
    column = np.zeros(16, complex)
    for bits, amplitude in on_zeros(sentence_of(terms)).items():
        column[int("".join(str(bits >> wire & 1) for wire in WIRES), 2)] = amplitude
    assert_equal(column, matrix_of(terms)[:, 0])


@seeded
@given(sums, st.lists(sums, max_size=2))
def test_propagation_through_exponentials(terms, hamiltonians):
    unitary = reduce(lambda done, h: expm(-1j * matrix_of(h)) @ done, hamiltonians, np.eye(16))
    found = conjugated(sentence_of(terms), map(sentence_of, hamiltonians))
    assert_equal(matrix_of(terms_of(found)), unitary @ matrix_of(terms) @ unitary.conj().T)


@seeded
@given(sums, st.integers(1, 3), st.integers(0, 100))
def test_propagation_through_a_matrix(terms, width, seed):
    gate = unitary_group.rvs(2**width, random_state=seed)
    unitary = np.kron(gate, np.eye(2 ** (4 - width)))
    found = conjugated_by_matrix(sentence_of(terms), gate, WIRES[:width])
    assert_equal(matrix_of(terms_of(found)), unitary @ matrix_of(terms) @ unitary.conj().T)


@seeded
@given(sums, st.integers(0, 100))
def test_propagation_through_a_gate_on_each_wire(terms, seed):
    gates = unitary_group.rvs(2, size=3, random_state=seed)
    unitary = reduce(np.kron, [*gates, np.eye(2)])
    found = conjugated_locally(sentence_of(terms), dict(zip(WIRES, gates, strict=False)))
    assert_equal(matrix_of(terms_of(found)), unitary @ matrix_of(terms) @ unitary.conj().T)
