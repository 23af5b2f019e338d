"""Hermitian operators as sparse real vectors over Pauli words, of any width."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from eqc import limits
from eqc.diagnostics import EqcError
from eqc.limits import NEGLIGIBLE
from eqc.portable.paulis import (
    PauliTerm,
    PauliWord,
    anticommute,
    popcount,
    row_entries,
    set_bits,
    string_of,
    word_of,
    word_product,
)

PauliSentence = dict[PauliWord, float]
"""The coefficient of each word. The name is PennyLane's."""

IDENTITY: PauliWord = (0, 0)


def sentence_of(terms: Iterable[PauliTerm]) -> PauliSentence:
    """The Hermitian part of a sum of terms.

    >>> sentence_of([(1.0, ((0, "X"),)), (0.5, ((0, "X"),))])
    {(1, 0): 1.5}
    """
    return total((word_of(string), coefficient.real) for coefficient, string in terms)


def terms_of(operator: PauliSentence) -> list[PauliTerm]:
    """The terms in a fixed order: by their wires, then by their letters."""
    strings = ((string_of(word), coefficient) for word, coefficient in operator.items())
    ordered = sorted(strings, key=lambda term: ([wire for wire, _ in term[0]], term[0]))
    return [(coefficient, string) for string, coefficient in ordered]


def total(terms: Iterable[tuple[PauliWord, float]]) -> PauliSentence:
    """A sum of terms, without those that cancel to rounding."""
    found: PauliSentence = defaultdict(float)
    largest = 0.0
    for word, coefficient in terms:
        found[word] += coefficient
        largest = max(largest, abs(coefficient))
    if len(found) > limits.OPERATOR_TERMS:
        raise EqcError(f"this needs an operator of more than {limits.OPERATOR_TERMS:,} terms")
    return {word: value for word, value in found.items() if abs(value) > NEGLIGIBLE * largest}


def combination(parts: Iterable[tuple[float, PauliSentence]]) -> PauliSentence:
    """Σ factor · operator."""
    return total((word, factor * value) for factor, part in parts for word, value in part.items())


def dot(first: PauliSentence, second: PauliSentence) -> float:
    """The Hilbert-Schmidt product tr(A B) / 2^n."""
    short, long = sorted((first, second), key=len)
    return sum(coefficient * long.get(word, 0.0) for word, coefficient in short.items())


def weight(word: PauliWord) -> int:
    """How many wires a word acts on."""
    return int(popcount(word[0] | word[1]))


def moved(word: PauliWord, images: Mapping[int, int] | Sequence[int]) -> PauliWord:
    """The word with each wire replaced by its image."""
    x, z = (sum(1 << images[wire] for wire in set_bits(mask)) for mask in word)
    return x, z


def commutator(first: PauliSentence, second: PauliSentence) -> PauliSentence:
    """-i [A, B], which is Hermitian. Only words that anticommute add to it, each pair with -2i P Q.

    >>> terms_of(commutator({word_of([(0, "X")]): 1.0}, {word_of([(0, "Y")]): 1.0}))
    [(2.0, ((0, 'Z'),))]
    """
    products = (
        (a * b, *word_product(p, q)) for p, a in first.items() for q, b in second.items() if anticommute(p, q)
    )
    return total((word, 2 * coefficient * (2 - power)) for coefficient, power, word in products)


def on_zeros(operator: PauliSentence) -> dict[int, complex]:
    """The operator applied to |0...0⟩: an amplitude for each basis state, given as a mask of wires."""
    amplitudes: dict[int, complex] = defaultdict(complex)
    for word, coefficient in operator.items():
        amplitudes[word[0]] += coefficient * row_entries(word, word[0])
    return amplitudes
