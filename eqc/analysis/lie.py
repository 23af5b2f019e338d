"""The dimension of the Lie algebra that some operators generate."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eqc.diagnostics import EqcError
from eqc.ir.tensor import Array
from eqc.symmetry.paulis import IDENTITY, Paulis

MOST_QUBITS = 31
"""A word is one integer here: x in its high half, and z in its low half."""
MOST_WORDS = 300_000
MOST_PRODUCTS = 20_000_000
"""Words of the algebra, times terms of the generators."""
MOST_WORK = 2 * 10**10
"""Words of the algebra, times the square of its dimension."""
_HELP = "ask about a smaller instance, with --set or --nodes"
_INDEPENDENT = 1e-6


def lie_dimension(generators: Sequence[Paulis]) -> int:
    """Multiples of the identity, which are global phases, do not count."""
    packed = [{x << 32 | z: c for (x, z), c in g.items() if (x, z) != IDENTITY} for g in generators]
    packed = [generator for generator in packed if generator]
    if not packed:
        return 0
    words = _reachable(packed)
    alone = {word for generator in packed if len(generator) == 1 for word in generator}
    if all(alone.issuperset(generator) for generator in packed):
        # The commutator of two words is one word.
        return len(words)
    basis = np.zeros((0, len(words)))
    adjoints = []
    for generator in packed:
        vector = np.zeros((1, len(words)))
        vector[0, np.searchsorted(words, list(generator))] = list(generator.values())
        length = np.linalg.norm(vector)
        if len(new := _beyond(basis, vector / length)):
            basis = np.concatenate([basis, new])
            adjoints.append(_adjoint(generator, words) / length)
    done = 0
    # Commutators with the generators alone reach the whole algebra.
    while done < len(basis) < len(words):
        newest, done = basis[done:], len(basis)
        for adjoint in adjoints:
            basis = np.concatenate([basis, _beyond(basis, (adjoint @ newest.T).T)])
            if len(basis) ** 2 * len(words) > MOST_WORK:
                title = f"the Lie algebra is too large to find: its dimension is at least {len(basis):,}"
                raise EqcError(title, help=_HELP)
    return len(basis)


def _anticommuting(word: int, words: Array) -> Array:
    exchanged = (word & 0xFFFFFFFF) << 32 | word >> 32
    return np.flatnonzero(np.bitwise_count(words & exchanged) & 1)


def _reachable(generators: Sequence[dict[int, float]]) -> Array:
    """Every word that nested commutators of the generators' terms give, sorted."""
    terms = {word for generator in generators for word in generator}
    words = newest = np.array(sorted(terms), np.int64)
    while len(newest):
        if len(words) > MOST_WORDS or len(words) * len(terms) > MOST_PRODUCTS:
            title = f"the Lie algebra is too large to find: it spans more than {len(words):,} Pauli words"
            raise EqcError(title, help=_HELP)
        products = [newest[_anticommuting(word, newest)] ^ word for word in terms]
        newest = np.setdiff1d(np.concatenate(products), words)
        words = np.union1d(words, newest)
    return words


def _adjoint(generator: dict[int, float], words: Array) -> Any:
    """The sparse matrix of -i [generator, ·] / 2."""
    from scipy.sparse import coo_array

    def ys(word: Array) -> Array:
        return np.bitwise_count(word >> 32 & word).astype(int)

    rows, columns, values = [], [], []
    for word, coefficient in generator.items():
        at = _anticommuting(word, words)
        product = words[at] ^ word
        quarters = ys(word) + ys(words[at]) - ys(product) + 2 * np.bitwise_count(words[at] >> 32 & word)
        rows.append(np.searchsorted(words, product))
        columns.append(at)
        values.append(coefficient * (2 - quarters % 4))
    entries = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
    return coo_array(entries, shape=(len(words), len(words))).tocsr()


def _beyond(basis: Array, vectors: Array) -> Array:
    """Orthonormal rows for what the vectors add to the span of orthonormal rows."""
    rest = vectors - (vectors @ basis.T) @ basis
    rest = rest[np.linalg.norm(rest, axis=1) > _INDEPENDENT]
    if not len(rest):
        return rest
    _, sizes, directions = np.linalg.svd(rest - (rest @ basis.T) @ basis, full_matrices=False)
    return directions[sizes > _INDEPENDENT]
