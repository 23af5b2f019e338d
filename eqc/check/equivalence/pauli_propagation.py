"""Following single Paulis through two circuits. It is exact at any width, while the sums stay short.

They stay short under Clifford gates, and wherever light cones are narrow.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product

import numpy as np

from eqc.check.equivalence.matching import CircuitPair
from eqc.check.equivalence.symmetry_unitary import TooLargeError
from eqc.check.findings import UNDECIDED, Finding, measured
from eqc.circuit.ops import DenseGate, Op, inverted, wires_of
from eqc.interpret.tensor import Array
from eqc.limits import ROUNDING
from eqc.portable.paulis import letters_matrix

Sum = dict[int, float]
"""Pauli strings with their weights. Wire w has bits 2w and 2w + 1, which spell I, X, Z, Y."""

_LETTERS = "IXZY"
_MOST_TERMS = 2_000
_MOST_STEPS = 400_000


def probed(pair: CircuitPair, tolerance: float, from_zeros: bool = False) -> Finding:
    """Whether the circuits are equal, or with `from_zeros`, prepare the same state."""
    if not all(isinstance(piece, DenseGate) for piece in pair.pieces):
        return UNDECIDED
    there_and_back, steps = _Path([*pair.first, *inverted(pair.second)]), _MOST_STEPS
    finding = measured(pair.error, "certificate", tolerance)
    # The light cone of a ladder is narrow at one of its ends.
    wires = wires_of(pair.pieces)
    for wire in dict.fromkeys(w for ends in zip(wires, wires[::-1], strict=True) for w in ends):
        for letter in "Z" if from_zeros else "ZX":
            start = _LETTERS.index(letter) << 2 * wire
            try:
                end = there_and_back.carry({start: 1.0}, steps)
                finding &= measured(
                    _on_zeros(end) if from_zeros else _apart(end, start), "certificate", tolerance
                )
            except TooLargeError:
                finding &= UNDECIDED
            if finding.holds is False:
                return Finding(False, finding.residual, "witness", tolerance)
            if there_and_back.steps > steps:
                return UNDECIDED
    return finding


class _Path:
    def __init__(self, pieces: Sequence[Op]) -> None:
        self.gates = [
            (piece.wires, sum(3 << 2 * wire for wire in piece.wires), piece.matrix.tobytes())
            for piece in pieces
            if isinstance(piece, DenseGate)
        ]
        self.steps = 0.0

    def carry(self, terms: Sum, most_steps: int) -> Sum:
        support = max(terms)
        self.steps += len(self.gates) / 30
        for wires, mask, matrix in self.gates:
            if support & mask:
                self.steps += len(terms)
                if len(terms) > _MOST_TERMS or self.steps > most_steps:
                    raise TooLargeError
                terms, support = _through(terms.items(), wires, mask, matrix), 0
                for string in terms:
                    support |= string
        return terms


def _through(terms: Iterable[tuple[int, float]], wires: Sequence[int], mask: int, matrix: bytes) -> Sum:
    result: Sum = defaultdict(float)
    images: dict[int, list[tuple[int, float]]] = {}
    for string, weight in terms:
        here = string & mask
        if here not in images:
            word = "".join(_LETTERS[here >> 2 * wire & 3] for wire in wires)
            images[here] = [
                (sum(letter << 2 * wire for letter, wire in zip(letters, wires, strict=True)), share)
                for letters, share in _conjugated(matrix, word)
            ]
        for image, share in images[here]:
            result[string ^ here | image] += weight * share
    return {string: weight for string, weight in result.items() if abs(weight) > ROUNDING}


@lru_cache(maxsize=4096)
def _conjugated(entries: bytes, word: str) -> list[tuple[tuple[int, ...], float]]:
    matrix = np.frombuffer(entries, complex).reshape(2 ** len(word), -1)
    image = matrix @ letters_matrix(word) @ matrix.conj().T
    shares = (_words(len(word)) @ image.conj().ravel()).real / len(matrix)
    every = product(range(4), repeat=len(word))
    return [
        (letters, share)
        for letters, share in zip(every, shares.tolist(), strict=True)
        if abs(share) > ROUNDING
    ]


@lru_cache(maxsize=8)
def _words(qubits: int) -> Array:
    return np.array([letters_matrix("".join(word)).ravel() for word in product(_LETTERS, repeat=qubits)])


def _apart(terms: Sum, string: int) -> float:
    return (
        float(np.linalg.norm([terms.get(string, 0) - 1, *(w for s, w in terms.items() if s != string)])) / 2
    )


def _on_zeros(terms: Sum) -> float:
    """How far the operator moves the state of zeros."""
    low_bits = int("01" * (max(terms).bit_length() // 2 + 1), 2)
    amplitudes: dict[int, complex] = defaultdict(complex, {0: -1})
    for string, weight in terms.items():
        flips = string & low_bits
        amplitudes[flips] += weight * 1j ** (flips & string >> 1).bit_count()
    return float(np.linalg.norm(list(amplitudes.values()))) / 2
