"""The dimension of the Lie algebra that some operators generate.

First all Pauli words that nested commutators can reach are listed. An operator is then a vector over those
words, each generator H gives a sparse matrix for [H, ·], and the algebra is the smallest subspace that holds
the generators and that those matrices keep.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eqc.diagnostics import EqcError
from eqc.pauli.sentences import IDENTITY, PauliSentence
from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliWord, anticommute, word_product
from eqc.symmetry.subspaces import AmbiguousRankError, ModularSpan, OrthonormalSpan, reduced_rows, residues

MOST_QUBITS = 31
"""Words are sorted and searched by their index among all words, which has to fit 63 bits."""
_MOST_WORDS = 100_000
_MOST_PRODUCTS = 20_000_000
"""Words of the algebra, times terms of the generators."""
_MOST_WORK = 10**10
"""Words of the algebra, times the square of its dimension."""


def lie_dimension(generators: Sequence[PauliSentence]) -> int:
    """Multiples of the identity, which are global phases, do not count.

    >>> x, z = (1, 0), (0, 1)
    >>> lie_dimension([{x: 1.0}, {z: 1.0}])  # su(2)
    3
    """
    terms, rows = _as_rows(generators)
    words = _reachable(terms)
    if len(rows) == len(terms):
        # Every term is a generator on its own, and the commutator of two words is one word.
        return len(words)
    exact = residues(rows)
    span = OrthonormalSpan(len(words)) if exact is None else ModularSpan()
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True) if exact is None else exact
    adjoints = [_adjoint(terms[row != 0], row[row != 0], words) for row in rows]
    _require_affordable(len(rows), words)
    newest, dimension = np.zeros((len(rows), len(words))), 0
    newest[:, np.searchsorted(words, terms)] = rows
    try:
        newest = span.add(newest)
        dimension = len(newest)
        while len(newest) and dimension < len(words):
            found = []
            for adjoint in adjoints:
                found.append(span.add((adjoint @ newest.T).T))
                dimension += len(found[-1])
                _require_affordable(dimension, words)
            newest = np.concatenate(found)
    except AmbiguousRankError:
        title = f"rounding hides the dimension of the Lie algebra, which is at least {dimension:,}"
        raise EqcError(
            title, help="ask about a smaller instance, or give a sample of whole numbers"
        ) from None
    return dimension


def _index(word: PauliWord) -> Any:
    return word[0] * 2**MOST_QUBITS + word[1]


def _word(index: Any) -> PauliWord:
    return index >> MOST_QUBITS, index & (2**MOST_QUBITS - 1)


def _too_large(reason: str) -> EqcError:
    help = "ask about a smaller instance, with --set or --nodes"
    return EqcError(f"the Lie algebra is too large to find: {reason}", help=help)


def _require_affordable(dimension: int, words: Array) -> None:
    if dimension**2 * len(words) > _MOST_WORK:
        raise _too_large(f"its dimension is at least {dimension:,}")


def _as_rows(generators: Sequence[PauliSentence]) -> tuple[Array, Array]:
    """The indices of the generators' words, and a basis of the generators' span over those."""
    indexed = [{_index(word): c for word, c in g.items() if word != IDENTITY} for g in generators]
    indexed = [generator for generator in indexed if generator]
    terms = np.array(sorted({index for generator in indexed for index in generator}), np.int64)
    if len(indexed) * len(terms) > _MOST_PRODUCTS:
        raise _too_large(f"its generators have {len(terms):,} terms")
    rows = np.zeros((len(indexed), len(terms)))
    for row, generator in zip(rows, indexed, strict=True):
        row[np.searchsorted(terms, list(generator))] = list(generator.values())
    return terms, reduced_rows(rows) if indexed else rows


def _reachable(terms: Array) -> Array:
    """The index of every word that nested commutators of the terms give, sorted."""
    words = newest = terms
    while len(newest):
        if len(words) > _MOST_WORDS or len(words) * len(terms) > _MOST_PRODUCTS:
            raise _too_large(f"it spans more than {len(words):,} Pauli words")
        masks = _word(newest)
        # No signs are needed here, and without its sign a product is the XOR of the indices.
        products = [newest[np.flatnonzero(anticommute(_word(term), masks))] ^ term for term in terms.tolist()]
        newest = np.setdiff1d(np.concatenate(products), words)
        words = np.union1d(words, newest)
    return words


def _adjoint(terms: Array, coefficients: Array, words: Array) -> Any:
    """The sparse matrix of -i [H, ·] / 2, for the H with these terms."""
    from scipy.sparse import coo_array

    rows, columns, values, (x, z) = [], [], [], _word(words)
    for term, coefficient in zip(terms.tolist(), coefficients, strict=True):
        at = np.flatnonzero(anticommute(_word(term), (x, z)))
        power, products = word_product(_word(term), (x[at], z[at]))
        rows.append(np.searchsorted(words, _index(products)))
        columns.append(at)
        values.append(coefficient * (2 - power))  # -i · i^power, for a power of 1 or 3
    entries = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
    return coo_array(entries, shape=(len(words), len(words))).tocsr()
