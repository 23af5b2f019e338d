"""The dimension of the Lie algebra that some operators generate."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eqc.analysis.lie.linear_spans import ExactSpan, RoundedSpan, reduced_rows, residues
from eqc.diagnostics import EqcError
from eqc.interpret.tensor import Array
from eqc.pauli.sentences import IDENTITY, PauliSentence

MOST_QUBITS = 31
"""A word is one integer here: x in its high half, and z in its low half."""
MOST_WORDS = 100_000
MOST_PRODUCTS = 20_000_000
"""Words of the algebra, times terms of the generators."""
MOST_WORK = 10**10
"""Words of the algebra, times the square of its dimension."""
_HELP = "ask about a smaller instance, with --set or --nodes"


def lie_dimension(generators: Sequence[PauliSentence]) -> int:
    """Multiples of the identity, which are global phases, do not count."""
    terms, rows = _as_rows(generators)
    words = _reachable(terms)
    if len(rows) == len(terms):
        # Every term is a generator on its own, and the commutator of two words is one word.
        return len(words)
    exact = residues(rows)
    span = RoundedSpan(len(words)) if exact is None else ExactSpan()
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True) if exact is None else exact
    adjoints = [_adjoint(terms[row != 0], row[row != 0], words) for row in rows]
    _refuse_too_large(len(rows), words)
    newest = np.zeros((len(rows), len(words)))
    newest[:, np.searchsorted(words, terms)] = rows
    dimension = len(newest := span.add(newest))
    # Commutators with the generators alone reach the whole algebra.
    while len(newest) and dimension < len(words):
        found = []
        for adjoint in adjoints:
            found.append(span.add((adjoint @ newest.T).T))
            dimension += len(found[-1])
            _refuse_too_large(dimension, words)
        newest = np.concatenate(found)
    return dimension


def _as_rows(generators: Sequence[PauliSentence]) -> tuple[Array, Array]:
    """The generators' words, and a basis of their span over those."""
    packed = [{x << 32 | z: c for (x, z), c in g.items() if (x, z) != IDENTITY} for g in generators]
    packed = [generator for generator in packed if generator]
    terms = np.array(sorted({word for generator in packed for word in generator}), np.int64)
    if len(packed) * len(terms) > MOST_PRODUCTS:
        raise EqcError(
            f"the Lie algebra is too large to find: its generators have {len(terms):,} terms", help=_HELP
        )
    rows = np.zeros((len(packed), len(terms)))
    for row, generator in zip(rows, packed, strict=True):
        row[np.searchsorted(terms, list(generator))] = list(generator.values())
    return terms, reduced_rows(rows) if packed else rows


def _refuse_too_large(dimension: int, words: Array) -> None:
    if dimension**2 * len(words) > MOST_WORK:
        title = f"the Lie algebra is too large to find: its dimension is at least {dimension:,}"
        raise EqcError(title, help=_HELP)


def _anticommuting(word: int, words: Array) -> Array:
    exchanged = (word & 0xFFFFFFFF) << 32 | word >> 32
    return np.flatnonzero(np.bitwise_count(words & exchanged) & 1)


def _reachable(terms: Array) -> Array:
    """Every word that nested commutators of the generators' terms give, sorted."""
    words = newest = terms
    while len(newest):
        if len(words) > MOST_WORDS or len(words) * len(terms) > MOST_PRODUCTS:
            title = f"the Lie algebra is too large to find: it spans more than {len(words):,} Pauli words"
            raise EqcError(title, help=_HELP)
        products = [newest[_anticommuting(word, newest)] ^ word for word in terms.tolist()]
        newest = np.setdiff1d(np.concatenate(products), words)
        words = np.union1d(words, newest)
    return words


def _adjoint(terms: Array, coefficients: Array, words: Array) -> Any:
    """The sparse matrix of -i [H, ·] / 2, for the H with these terms."""
    from scipy.sparse import coo_array

    def ys(word: Array) -> Array:
        return np.bitwise_count(word >> 32 & word).astype(int)

    rows, columns, values = [], [], []
    for word, coefficient in zip(terms.tolist(), coefficients, strict=True):
        at = _anticommuting(word, words)
        product = words[at] ^ word
        quarters = ys(word) + ys(words[at]) - ys(product) + 2 * np.bitwise_count(words[at] >> 32 & word)
        rows.append(np.searchsorted(words, product))
        columns.append(at)
        values.append(coefficient * (2 - quarters % 4))
    entries = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
    return coo_array(entries, shape=(len(words), len(words))).tocsr()
