"""Pieces on state vectors, and what that costs. A state is laid out as in `eqc.circuit.reference`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product
from math import ceil, inf

import numpy as np

from eqc.circuit.ops import Coefficients, DenseGate, Op, PauliEvolution, StatePrep
from eqc.circuit.reference import apply_matrix, apply_string
from eqc.interpret.tensor import Array
from eqc.portable.paulis import PauliString, letters_matrix

MOST_QUBITS = 20
WIDEST_SPECTRUM = 10
"""Wires of an operator that may be diagonalised."""

_CALL = 2_000
"""What one NumPy step costs however small its state, in amplitudes touched."""
_TAYLOR_TERMS, _SLICE = 36, 4.0
"""The 36th term of the series of exp(4) is below 1e-19."""
_DIAGONAL_ENTRIES = 2**24


def random_state(qubits: int, rng: np.random.Generator) -> Array:
    state = rng.normal(size=(2**qubits, 2)).view(complex).reshape((2,) * qubits)
    return state / np.linalg.norm(state)


@lru_cache(maxsize=MOST_QUBITS)
def generic_state(qubits: int) -> Array:
    """One fixed random state of each size. Two unitaries that differ move it differently."""
    return random_state(qubits, np.random.default_rng(qubits))


def distance(first: Array, second: Array) -> float:
    """The norm of the difference at the best phase. Unlike an infidelity, it is linear in a small fault."""
    overlap = complex(np.vdot(first, second))
    return float(np.linalg.norm((overlap / abs(overlap) if overlap else 1) * first - second))


def cost(pieces: Iterable[Op], qubits: int) -> float:
    """Roughly how many amplitudes a simulation touches."""
    if qubits > MOST_QUBITS:
        return inf
    return sum(
        min(_costs(piece, qubits)) if isinstance(piece, PauliEvolution) else _CALL + 2**qubits
        for piece in pieces
    )


def _costs(piece: PauliEvolution, qubits: int) -> tuple[float, float]:
    """Term by term, and by diagonalising."""
    if len(piece.weights) == 1:
        return len(piece.wires) * (_CALL + 2**qubits), np.inf
    flips = len({tuple(wire for wire, letter in string if letter != "Z") for string in piece.weights})
    series = _slices(piece.weights) * _TAYLOR_TERMS * flips * (_CALL + 2**qubits) / 3
    fits = flips * 2 ** len(piece.wires) <= _DIAGONAL_ENTRIES
    spectrum = 8 ** len(piece.wires) / 3 if len(piece.wires) <= WIDEST_SPECTRUM else np.inf
    return series + len(piece.weights) * 2 ** len(piece.wires) if fits else np.inf, spectrum


def _slices(weights: Coefficients) -> int:
    return max(1, ceil(sum(map(abs, weights.values())) / _SLICE))


def run(state: Array, pieces: Iterable[Op]) -> Array:
    for piece in pieces:
        if isinstance(piece, DenseGate):
            state = apply_matrix(state, piece.matrix, piece.wires)
        elif isinstance(piece, StatePrep):
            rest = np.moveaxis(state, piece.wires, range(len(piece.wires)))[(0,) * len(piece.wires)]
            loaded = np.multiply.outer(piece.amplitudes.reshape((2,) * len(piece.wires)), rest)
            state = np.moveaxis(loaded, range(len(piece.wires)), piece.wires)
        else:
            state = _evolved(state, piece)
    return state


def _evolved(state: Array, piece: PauliEvolution) -> Array:
    if len(piece.weights) == 1:
        ((string, angle),) = piece.weights.items()
        return np.cos(angle) * state - 1j * np.sin(angle) * apply_string(state, string)
    series, diagonalising = _costs(piece, state.ndim)
    if diagonalising < series:
        energies, basis = spectrum(piece.weights, piece.wires)
        return apply_matrix(state, (basis * np.exp(-1j * energies)) @ basis.conj().T, piece.wires)
    front = np.moveaxis(state, piece.wires, range(len(piece.wires)))
    total, slices = front.reshape(2 ** len(piece.wires), -1), _slices(piece.weights)
    rows = np.arange(len(total))
    parts = [(rows ^ flip, phases[:, None]) for flip, phases in by_flips(piece.weights, piece.wires).items()]
    for _ in range(slices):
        term = total
        for power in range(1, _TAYLOR_TERMS):
            term = sum(phases * term[sources] for sources, phases in parts) * (-1j / (slices * power))
            total = total + term
            if np.vdot(term, term).real < 1e-36:
                break
    return np.moveaxis(total.reshape(front.shape), range(len(piece.wires)), piece.wires)


def by_flips(weights: Coefficients, wires: Sequence[int]) -> dict[int, Array]:
    """A Pauli sum as H[i, i ^ flip] = result[flip][i], with the first wire most significant."""
    bit = {wire: 1 << k for k, wire in enumerate(reversed(wires))}
    rows = np.arange(2 ** len(wires))
    parts: dict[int, Array] = defaultdict(complex)
    for string, weight in weights.items():
        flip = sum(bit[wire] for wire, letter in string if letter != "Z")
        signed = sum(bit[wire] for wire, letter in string if letter != "X")
        signs = 1.0 - 2.0 * (np.bitwise_count(rows & signed) & 1)
        parts[flip] = parts[flip] + weight * (-1j) ** (flip & signed).bit_count() * signs
    return parts


def strings_in(piece: DenseGate | PauliEvolution) -> Iterable[PauliString]:
    """Pauli strings whose algebra holds the piece."""
    if isinstance(piece, PauliEvolution):
        return piece.weights
    return [
        tuple((wire, letter) for wire, letter in zip(piece.wires, word, strict=True) if letter != "I")
        for word in map("".join, product("IXYZ", repeat=len(piece.wires)))
        if abs(np.vdot(letters_matrix(word), piece.matrix)) > 1e-13
    ]


def spectrum(weights: Coefficients, wires: Sequence[int]) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of a Pauli sum."""
    return _spectrum(tuple(sorted(weights.items())), tuple(wires))


@lru_cache(maxsize=8)
def _spectrum(weights: tuple[tuple[PauliString, float], ...], wires: tuple[int, ...]) -> tuple[Array, Array]:
    rows = np.arange(2 ** len(wires))
    matrix = np.zeros((len(rows), len(rows)), complex)
    for flip, entries in by_flips(dict(weights), wires).items():
        matrix[rows, rows ^ flip] = entries
    energies, basis = np.linalg.eigh(matrix if matrix.imag.any() else matrix.real)
    return energies, basis
