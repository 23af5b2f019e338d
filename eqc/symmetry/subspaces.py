"""Linear subspaces, given by rows that span them: echelon forms, orthogonal bases and incremental spans.

Each span has one method, `add`, which takes in vectors and gives what they add to it. `ModularSpan` is exact,
`OrthonormalSpan` is for irrational entries, and `SparseSpan` for long vectors with few entries.
"""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from eqc.limits import NEGLIGIBLE
from eqc.portable.arrays import Array

_PRIME = 1_048_573
"""A sum of 8,000 products of residues is still exact in a float."""
_LARGEST_DENOMINATOR = 10_000
_DEPENDENT, _INDEPENDENT = 1e-7, 1e-4
"""The part of a unit vector outside a span is rounding if below the first, and real if above the second."""


class AmbiguousRankError(ArithmeticError):
    """Rounding leaves it open whether a vector is in the span."""


def reduced_rows(rows: Array) -> Array:
    """A basis of the rows' span in reduced echelon form, whose entries are rational if any basis's are.

    >>> reduced_rows(np.array([[2.0, 1.0], [4.0, 2.0]])).tolist()
    [[1.0, 0.5]]
    """
    rows = rows / np.abs(rows).max(axis=1, keepdims=True)
    for k, row in enumerate(rows):
        pivot = int(np.argmax(np.abs(row)))
        if abs(row[pivot]) < _DEPENDENT:
            row[:] = 0
        else:
            row /= row[pivot]
            _clear_column(rows, k, pivot)
    return np.where(np.abs(rows) < 1e-11, 0, rows)[rows.any(axis=1)]


def _clear_column(rows: Array, k: int, pivot: int) -> Array:
    """A step of Gauss-Jordan elimination, with a 1 at `rows[k, pivot]`. Returns the rows that it changed."""
    others = np.setdiff1d(np.flatnonzero(rows[:, pivot]), k)
    rows[others] -= np.outer(rows[others, pivot], rows[k])
    return others


def gram_schmidt(rows: Array) -> Iterator[Array]:
    """An orthonormal basis, of which the first k vectors span the first k independent rows."""
    for k in range(len(rows)):
        length = np.linalg.norm(rows[k])
        if length > 1e-6:
            unit = rows[k] / length
            rows = rows - np.outer(rows @ unit, unit)
            yield unit


def residues(array: Array) -> Array | None:
    """The entries as `ModularSpan` takes them, or None if one is not a simple fraction."""
    values, positions = np.unique(array, return_inverse=True)
    found = []
    for value in values.tolist():
        ratio = Fraction(value).limit_denominator(_LARGEST_DENOMINATOR)
        if abs(ratio - value) > NEGLIGIBLE:
            return None
        found.append(ratio.numerator * pow(ratio.denominator, -1, _PRIME) % _PRIME)
    return np.array(found, float)[positions]


def _modulo(integers: Array) -> Array:
    return integers - _PRIME * np.rint(integers / _PRIME)


class ModularSpan:
    """A span over the integers modulo a prime, held in floats so that BLAS does the products."""

    def __init__(self) -> None:
        self._blocks: list[tuple[Array, list[int]]] = []

    def add(self, vectors: Array) -> Array:
        """Take in rows of integers. Returns a basis of what they add."""
        rest = _modulo(vectors)
        for block, columns in self._blocks:
            rest -= _modulo(rest[:, columns]) @ block
        rest = _modulo(rest)
        rest, pivots = rest[rest.any(axis=1)], []
        for k, row in enumerate(rest):
            if row.any():
                pivots.append(int(np.flatnonzero(row)[0]))
                row[:] = _modulo(row * pow(int(row[pivots[-1]]), -1, _PRIME))
                changed = _clear_column(rest, k, pivots[-1])
                rest[changed] = _modulo(rest[changed])
        new = rest[rest.any(axis=1)]
        if pivots:
            self._blocks.append((new, pivots))
        return new


class OrthonormalSpan:
    def __init__(self, length: int) -> None:
        self._basis = np.zeros((0, length))

    def add(self, vectors: Array) -> Array:
        """Take in rows of about unit length. Returns an orthonormal basis of what they add."""
        # Projecting twice removes the rounding error of the first time.
        rest = self._outside(vectors)
        rest = self._outside(rest[np.linalg.norm(rest, axis=1) > _DEPENDENT])
        _, sizes, directions = np.linalg.svd(rest, full_matrices=False)
        if np.any((sizes > _DEPENDENT) & (sizes < _INDEPENDENT)):
            raise AmbiguousRankError
        new = directions[sizes > _DEPENDENT]
        self._basis = np.concatenate([self._basis, new])
        return new

    def _outside(self, vectors: Array) -> Array:
        return vectors - (vectors @ self._basis.T) @ self._basis


class SparseSpan:
    def __init__(self) -> None:
        self.rows: dict[int, dict[int, float]] = {}
        """In echelon form, by their first column."""

    def add(self, row: dict[int, float]) -> dict[int, float]:
        """Take in a row, as its entries by column. Returns what it adds, which may be nothing."""
        while row and (lead := min(row)) in self.rows:
            pivot = self.rows[lead]
            reduced = {k: row.get(k, 0) - row[lead] / pivot[lead] * pivot.get(k, 0) for k in {*row, *pivot}}
            row = {k: value for k, value in reduced.items() if abs(value) > _DEPENDENT}
        if row:
            self.rows[min(row)] = row
        return row
