"""The arithmetic of state vectors: gates, state loading, exp(-iH), expectations and eigenvalue probabilities.

A state has one axis of length 2 per wire, wire 0 first. Gates carry any further axes along.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from math import ceil, inf

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.paulis import (
    PAULI_MATRICES,
    PauliString,
    PauliTerm,
    PauliWord,
    collected,
    dense_matrix,
    row_entries,
    sparse_matrix,
    support,
)

Coefficients = dict[PauliString, float]
"""A Hermitian operator, as the coefficient of each Pauli string."""

WIDEST_SPECTRUM = 10
"""Wires of an operator that is cheap enough to diagonalise."""
CALL_COST = 2_000
"""What one NumPy call costs however small its state, in amplitudes touched."""

_TAYLOR_TERMS, _SLICE_NORM = 36, 4.0
"""The 36th term of the series of exp(4) is below 1e-19."""
_SPARSE_ENTRIES = 2**24


def coefficients_of(terms: Iterable[PauliTerm]) -> Coefficients:
    return {string: coefficient.real for string, coefficient in collected(terms).items()}


def as_terms(operator: Coefficients) -> list[PauliTerm]:
    return [(coefficient, string) for string, coefficient in operator.items()]


def zeros(qubits: int) -> Array:
    state = np.zeros((2,) * qubits, complex)
    state[(0,) * qubits] = 1
    return state


def kron(first: Array, second: Array) -> Array:
    """The Kronecker product over the last two axes. On small matrices, `np.kron` is several times slower."""
    joint = first[..., :, None, :, None] * second[..., None, :, None, :]
    return joint.reshape(*joint.shape[:-4], joint.shape[-4] * joint.shape[-3], -1)


def apply_matrix(state: Array, matrix: Array, wires: Sequence[int]) -> Array:
    """The first of the wires is the most significant in the matrix.

    >>> apply_matrix(zeros(2), PAULI_MATRICES["X"], [1]).real.tolist()
    [[0.0, 1.0], [0.0, 0.0]]
    """
    order = [*wires, *(axis for axis in range(state.ndim) if axis not in wires)]
    moved = state.transpose(order)
    return (matrix @ moved.reshape(len(matrix), -1)).reshape(moved.shape).transpose(np.argsort(order))


def load(state: Array, amplitudes: Array, wires: Sequence[int]) -> Array:
    """The state with the amplitudes on wires that were in |0⟩."""
    rest = np.moveaxis(state, wires, range(len(wires)))[(0,) * len(wires)]
    loaded = np.multiply.outer(amplitudes.reshape((2,) * len(wires)), rest)
    return np.moveaxis(loaded, range(len(wires)), wires)


def apply_string(state: Array, string: PauliString) -> Array:
    for wire, letter in string:
        state = apply_matrix(state, PAULI_MATRICES[letter], [wire])
    return state


def apply_sum(state: Array, terms: Iterable[PauliTerm]) -> Array:
    return sum((c * apply_string(state, string) for c, string in terms), np.zeros_like(state))


def rotate(state: Array, terms: Iterable[PauliTerm]) -> Array:
    """exp(-i θ P) = cos θ - i sin θ P, for each term in order."""
    for angle, string in terms:
        state = np.cos(angle.real) * state - 1j * np.sin(angle.real) * apply_string(state, string)
    return state


def evolve(state: Array, hamiltonian: Coefficients) -> Array:
    """exp(-i H) on the state, exact to rounding, by diagonalising H or by a Taylor series on slices of it."""
    terms = as_terms(hamiltonian)
    if len(terms) == 1:
        return rotate(state, terms)
    wires = support(terms)
    if _spectrum_cost(len(wires)) < _series_cost(hamiltonian, len(wires), state.size):
        energies, basis = spectrum(hamiltonian)
        return apply_matrix(state, (basis * np.exp(-1j * energies)) @ basis.conj().T, wires)
    if not _fits_sparse(hamiltonian, len(wires)):
        return _taylor(state, partial(apply_sum, terms=terms), _slices(hamiltonian))
    front, rows = np.moveaxis(state, wires, range(len(wires))), np.arange(2 ** len(wires))
    parts = [(rows ^ flips, entries[:, None]) for flips, entries in sparse_matrix(terms, wires).items()]

    def times_hamiltonian(columns: Array) -> Array:
        return sum(entries * columns[sources] for sources, entries in parts)

    evolved = _taylor(front.reshape(len(rows), -1), times_hamiltonian, _slices(hamiltonian))
    return np.moveaxis(evolved.reshape(front.shape), range(len(wires)), wires)


def _taylor(state: Array, times_hamiltonian: Callable[[Array], Array], slices: int) -> Array:
    for _ in range(slices):
        term = state
        for power in range(1, _TAYLOR_TERMS):
            term = times_hamiltonian(term) * (-1j / (slices * power))
            state = state + term
            if np.vdot(term, term).real < 1e-36:
                break
    return state


def evolution_cost(hamiltonian: Coefficients, wires: int, amplitudes: int) -> float:
    """Roughly how many amplitudes `evolve` touches. It is infinite where only its slowest way is left."""
    if len(hamiltonian) == 1:
        return wires * (CALL_COST + amplitudes)
    return min(_spectrum_cost(wires), _series_cost(hamiltonian, wires, amplitudes))


def _spectrum_cost(wires: int) -> float:
    return 8**wires / 3 if wires <= WIDEST_SPECTRUM else inf


def _series_cost(hamiltonian: Coefficients, wires: int, amplitudes: int) -> float:
    if not _fits_sparse(hamiltonian, wires):
        return inf
    products = _slices(hamiltonian) * _TAYLOR_TERMS * _entries_per_row(hamiltonian)
    return products * (CALL_COST + amplitudes) / 3 + len(hamiltonian) * 2.0**wires


def _slices(hamiltonian: Coefficients) -> int:
    return max(1, ceil(sum(map(abs, hamiltonian.values())) / _SLICE_NORM))


def _entries_per_row(operator: Coefficients) -> int:
    return len({tuple(wire for wire, letter in string if letter != "Z") for string in operator})


def _fits_sparse(operator: Coefficients, wires: int) -> bool:
    return _entries_per_row(operator) << wires <= _SPARSE_ENTRIES


def spectrum(operator: Coefficients) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors on the operator's wires, the lowest wire most significant."""
    return _spectrum(tuple(sorted(as_terms(operator))))


@lru_cache(maxsize=8)
def _spectrum(terms: tuple[PauliTerm, ...]) -> tuple[Array, Array]:
    matrix = dense_matrix(terms, support(terms))
    energies, basis = np.linalg.eigh(matrix if matrix.imag.any() else matrix.real)
    return energies, basis


def expectations(state: Array, words: PauliWord) -> Array:
    """⟨ψ|P|ψ⟩ for each word, given as two vectors of masks.

    >>> expectations(zeros(2), (np.array([0, 1]), np.array([2, 0]))).tolist()  # Z on wire 1, X on wire 0
    [1.0, 0.0]
    """
    # With the amplitudes as a matrix, a word is one factor on the rows and one on the columns. Words that
    # flip the same wires then share all but two products with vectors.
    (x, z), low = words, state.ndim // 2
    amplitudes = np.ascontiguousarray(state.transpose()).reshape(-1, 2**low)  # Wire w is bit w of an index.
    (rows, columns), conjugates = map(np.arange, amplitudes.shape), amplitudes.conj()
    (high_x, low_x), (high_z, low_z) = np.divmod(x, 2**low), np.divmod(z, 2**low)
    left = row_entries((high_x[:, None], high_z[:, None]), rows)
    right = row_entries((low_x[:, None], low_z[:, None]), columns)
    order = np.argsort(x)
    for group in np.split(order, np.flatnonzero(np.diff(x[order])) + 1) if x.size else ():
        flipped = amplitudes.take(rows ^ high_x[group[0]], 0).take(columns ^ low_x[group[0]], 1)
        right[group] *= left[group] @ (conjugates * flipped)
    return right.sum(axis=1).real


def is_diagonal(operator: Coefficients) -> bool:
    return all(letter == "Z" for string in operator for _, letter in string)


def distribution(state: Array, operator: Coefficients) -> tuple[Array, Array]:
    """The operator's eigenvalues, repeated by multiplicity, and the probability of each eigenvector."""
    terms = as_terms(operator)
    wires = support(terms)
    amplitudes = np.moveaxis(state, wires, range(len(wires))).reshape(2 ** len(wires), -1)
    if not np.isfinite(sum(operator.values())):
        return np.zeros(1), np.full(1, np.nan)
    if is_diagonal(operator):
        eigenvalues = sparse_matrix(terms, wires).get(0, np.zeros(1)).real
    else:
        eigenvalues, basis = spectrum(operator)
        amplitudes = basis.conj().T @ amplitudes
    return eigenvalues, (np.abs(amplitudes) ** 2).sum(axis=1)
