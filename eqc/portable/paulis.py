"""The algebra of Pauli words, on any number of wires.

A product of Paulis has two forms. A `PauliString` lists its factors, for people and SDKs to read. A
`PauliWord` is its symplectic form (Aaronson and Gottesman, arXiv:quant-ph/0406196), for arithmetic.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from eqc.portable.arrays import Array, array, namespace

PauliString = tuple[tuple[int, str], ...]
"""(wire, letter) pairs in wire order, without identities."""
PauliWord = tuple[Any, Any]
"""Masks (x, z) for i^|x & z| X^x Z^z: bit `1 << wire` is set in x for X and Y, and in z for Z and Y.

They are Python integers, which have any width, or integer arrays that hold many words.
"""
PauliTerm = tuple[Array, PauliString]
"""A coefficient and a string."""

PAULI_MATRICES = {
    "I": np.eye(2, dtype=complex),
    "X": np.array([[0, 1], [1, 0]], complex),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.array([[1, 0], [0, -1]], complex),
}


def word_of(factors: Iterable[tuple[int, str]]) -> PauliWord:
    """The word of factors on distinct wires.

    >>> word_of([(0, "X"), (2, "Y")])
    (5, 4)
    """
    x = z = 0
    for wire, letter in factors:
        x, z = x | (letter in "XY") << int(wire), z | (letter in "YZ") << int(wire)
    return x, z


def string_of(word: PauliWord) -> PauliString:
    """The factors of a word.

    >>> string_of((5, 4))
    ((0, 'X'), (2, 'Y'))
    """
    x, z = word
    return tuple((wire, "IXZY"[(x >> wire & 1) + 2 * (z >> wire & 1)]) for wire in set_bits(x | z))


def set_bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def popcount(mask: Any) -> Any:
    # NumPy and JAX count in unsigned bytes, which a subtraction would wrap.
    return mask.bit_count() if type(mask) is int else namespace(mask).bitwise_count(mask).astype(np.int32)


def anticommute(first: PauliWord, second: PauliWord) -> Any:
    """1 if the words anticommute, and 0 if they commute: their symplectic product.

    >>> anticommute(word_of([(0, "X"), (1, "X")]), word_of([(0, "Z"), (1, "Z")]))
    0
    """
    return popcount((first[0] & second[1]) ^ (first[1] & second[0])) & 1


def word_product(first: PauliWord, second: PauliWord) -> tuple[Any, PauliWord]:
    """(k, word) such that first · second = i^k word, with k from 0 to 3.

    Each Y is i X Z, and each Z of the first word gives -1 as it passes an X of the second.
    """
    (x1, z1), (x2, z2) = first, second
    x, z = x1 ^ x2, z1 ^ z2
    return (popcount(x1 & z1) + popcount(x2 & z2) - popcount(x & z) + 2 * popcount(z1 & x2)) % 4, (x, z)


def string_product(factors: Iterable[tuple[int, str]]) -> tuple[int, PauliString]:
    """(k, string) such that the factors, which may share wires, multiply to i^k string.

    >>> string_product([(7, "X"), (3, "Z"), (7, "Y")])
    (1, ((3, 'Z'), (7, 'Z')))
    """
    power, letters = 0, dict[int, str]()
    for wire, letter in factors:
        if wire in letters:
            step, word = word_product(word_of([(0, letters[wire])]), word_of([(0, letter)]))
            power, letter = power + step, dict(string_of(word)).get(0, "I")
        letters[wire] = letter
    return power % 4, tuple(sorted(factor for factor in letters.items() if factor[1] != "I"))


def row_entries(word: PauliWord, rows: Array) -> Array:
    """The one nonzero entry in each row of a word's matrix: (Pψ)[i] = entry[i] ψ[i ^ x]."""
    x, z = word
    power = popcount(x & z)
    phase = (1 - (power & 2)) * (1 - (power & 1) * (1 + 1j))  # (-i) ** power, exactly
    return phase * (1 - 2 * (popcount(z & rows) & 1))


def collected(terms: Iterable[PauliTerm]) -> dict[PauliString, Array]:
    """The total coefficient of each string, in order of first appearance."""
    total: dict[PauliString, Array] = {}
    for coefficient, string in terms:
        total[string] = total[string] + coefficient if string in total else coefficient
    return total


def support(terms: Iterable[PauliTerm]) -> tuple[int, ...]:
    """The wires that the terms act on, in order."""
    return tuple(sorted({wire for _, string in terms for wire, _ in string}))


def moved_terms(terms: Iterable[PauliTerm], images: Mapping[int, int] | Sequence[int]) -> list[PauliTerm]:
    """The terms with each wire replaced by its image."""
    return [(c, tuple(sorted((images[wire], letter) for wire, letter in string))) for c, string in terms]


def trotter_terms(terms: Sequence[PauliTerm], steps: int, order: int) -> list[PauliTerm]:
    """The terms whose exponentials, applied in order, are a product formula for exp(-i Σ terms).

    A step of order 1 has the terms as written. One of order 2 has them at half size, then in reverse.

    >>> [c for c, _ in trotter_terms([(1.0, ((0, "X"),)), (3.0, ((0, "Z"),))], steps=1, order=2)]
    [0.5, 1.5, 1.5, 0.5]
    """
    step = [(coefficient / (steps * order), string) for coefficient, string in terms]
    return (step + step[::-1] if order == 2 else step) * steps


@cache
def letters_matrix(letters: str) -> Array:
    """The matrix of letters such as "XIZ", the first on the most significant wire."""
    return reduce(np.kron, (PAULI_MATRICES[letter] for letter in letters), np.ones((1, 1), complex))


def sparse_matrix(terms: Iterable[PauliTerm], wires: Sequence[int]) -> dict[int, Array]:
    """A sum's matrix on the wires, the first most significant, as H[i, i ^ x] = result[x][i]."""
    bits, rows = {wire: k for k, wire in enumerate(reversed(wires))}, np.arange(2 ** len(wires))
    parts: dict[int, Array] = {}
    for coefficient, string in terms:
        word = word_of((bits[wire], letter) for wire, letter in string)
        parts[word[0]] = parts.get(word[0], 0) + coefficient * row_entries(word, rows)
    return parts


def dense_matrix(terms: Iterable[PauliTerm], wires: Sequence[int]) -> Array:
    """A sum's matrix on the wires, the first most significant. The coefficients may be traced.

    >>> dense_matrix([(2.0, ((4, "Z"),)), (1.0, ((4, "X"),))], [4]).real.tolist()
    [[2.0, 1.0], [1.0, -2.0]]
    """
    parts, rows = sparse_matrix(terms, wires), np.arange(2 ** len(wires))
    places = np.full(len(rows), len(parts))
    places[list(parts)] = range(len(parts))
    return array([*parts.values(), np.zeros(len(rows), complex)])[places[rows[:, None] ^ rows], rows[:, None]]


def pauli_terms(matrix: Array, wires: Sequence[int], negligible: float = 1e-14) -> list[PauliTerm]:
    """The inverse of `dense_matrix`: a string P has the complex coefficient tr(P M) / 2^n."""
    entries, basis = matrix.reshape((2,) * 2 * len(wires)), np.array(list(PAULI_MATRICES.values())) / 2
    for remaining in range(len(wires), 0, -1):
        entries = np.tensordot(entries, basis, ([0, remaining], [2, 1]))
    return [
        (entries[tuple(index)], tuple(sorted((w, "IXYZ"[k]) for w, k in zip(wires, index, strict=True) if k)))
        for index in np.argwhere(np.abs(entries) > negligible).tolist()
    ]
