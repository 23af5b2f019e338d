"""Spans that grow: exactly, modulo a prime, or in floating point with a watch on the rounding."""

from fractions import Fraction

import numpy as np

from eqc.diagnostics import EqcError
from eqc.interpret.tensor import Array

PRIME = 1_048_573
"""A sum of 8,000 products of residues is still exact in a float."""
_ROUNDING, _CLEARLY_NEW = 1e-7, 1e-4
_DENOMINATOR = 10_000


def reduced_rows(rows: Array) -> Array:
    """A basis of the rows' span in reduced echelon form, whose entries are rational if any basis's are."""
    rows = rows / np.abs(rows).max(axis=1, keepdims=True)
    for k, row in enumerate(rows):
        pivot = np.argmax(np.abs(row))
        if abs(row[pivot]) < _ROUNDING:
            row[:] = 0
            continue
        row /= row[pivot]
        others = np.setdiff1d(np.flatnonzero(rows[:, pivot]), k)
        rows[others] -= np.outer(rows[others, pivot], row)
    return np.where(np.abs(rows) < 1e-11, 0, rows)[rows.any(axis=1)]


def residues(array: Array) -> Array | None:
    """The entries modulo the prime, or None if one is no simple fraction."""
    values, positions = np.unique(array, return_inverse=True)
    found = []
    for value in values.tolist():
        ratio = Fraction(value).limit_denominator(_DENOMINATOR)
        if abs(ratio - value) > 1e-12:
            return None
        found.append(ratio.numerator * pow(ratio.denominator, -1, PRIME) % PRIME)
    return np.array(found, float)[positions]


class ExactSpan:
    def __init__(self) -> None:
        self.blocks: list[tuple[Array, list[int]]] = []

    def add(self, vectors: Array) -> Array:
        """Take in rows of integers. Returns a basis of what they add."""
        rest = _modulo(vectors)
        for block, columns in self.blocks:
            rest -= _modulo(rest[:, columns]) @ block
        rest = _modulo(rest)
        rest, pivots = rest[rest.any(axis=1)], []
        for k, row in enumerate(rest):
            if row.any():
                pivots.append(int(np.flatnonzero(row)[0]))
                row[:] = _modulo(row * pow(int(row[pivots[-1]]), -1, PRIME))
                others = np.setdiff1d(np.flatnonzero(rest[:, pivots[-1]]), k)
                rest[others] = _modulo(rest[others] - np.outer(rest[others, pivots[-1]], row))
        new = rest[rest.any(axis=1)]
        self.blocks += [(new, pivots)] if pivots else []
        return new


def _modulo(integers: Array) -> Array:
    return integers - PRIME * np.rint(integers / PRIME)


class RoundedSpan:
    def __init__(self, length: int) -> None:
        self.basis = np.zeros((0, length))

    def add(self, vectors: Array) -> Array:
        """Take in rows of about unit length. Returns an orthonormal basis of what they add."""
        rest = self._beyond(vectors)
        rest = self._beyond(rest[np.linalg.norm(rest, axis=1) > _ROUNDING])
        _, sizes, directions = np.linalg.svd(rest, full_matrices=False)
        if np.any((sizes > _ROUNDING) & (sizes < _CLEARLY_NEW)):
            title = f"rounding hides the dimension of the Lie algebra, which is at least {len(self.basis):,}"
            raise EqcError(title, help="ask about a smaller instance, or give a sample of whole numbers")
        new = directions[sizes > _ROUNDING]
        self.basis = np.concatenate([self.basis, new])
        return new

    def _beyond(self, vectors: Array) -> Array:
        return vectors - (vectors @ self.basis.T) @ self.basis
