"""Operators"""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from eqc.backends.runtime.arrays import Array, xp

PauliString = tuple[tuple[int, str], ...]
"""(wire, letter) pairs in wire order, without identities."""
Term = tuple[Array, PauliString]

PAULI_MATRICES = {
    "I": np.eye(2, dtype=complex),
    "X": np.array([[0, 1], [1, 0]], complex),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.array([[1, 0], [0, -1]], complex),
}


def letter_product(a: str, b: str) -> tuple[int, str]:
    """The product of two Paulis, as a power of i and a Pauli."""
    product = "IXYZ"["IXYZ".index(a) ^ "IXYZ".index(b)]
    return 0 if "I" in (a, b, product) else 1 if a + b in "XYZX" else -1, product


def string_product(factors: Iterable[tuple[int, str]]) -> tuple[int, PauliString]:
    power, letters = 0, dict[int, str]()
    for wire, letter in factors:
        step, letters[wire] = letter_product(letters.get(wire, "I"), letter)
        power += step
    return power, tuple(sorted(item for item in letters.items() if item[1] != "I"))


class PauliSum:
    """A sum of terms, each a real weight, a power of i and a Pauli string, in the order written."""

    __array_ufunc__ = None  # NumPy numbers then leave arithmetic to the methods here.

    def __init__(self, terms: Iterable[tuple[Array, int, PauliString]] = ()) -> None:
        self.terms = list(terms)

    @staticmethod
    def of(parts: Iterable["PauliSum"]) -> "PauliSum":
        return PauliSum(term for part in parts for term in part.terms)

    def __add__(self, other: Any) -> "PauliSum":
        return PauliSum(self.terms + (other.terms if isinstance(other, PauliSum) else [(1.0 * other, 0, ())]))

    def __mul__(self, other: Any) -> "PauliSum":
        if not isinstance(other, PauliSum):
            return PauliSum((weight * other, power, string) for weight, power, string in self.terms)
        products = [
            (u * v, j + k, string_product(a + b)) for u, j, a in self.terms for v, k, b in other.terms
        ]
        return PauliSum((weight, power + extra, string) for weight, power, (extra, string) in products)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "PauliSum":
        return self * -1

    def __sub__(self, other: Any) -> "PauliSum":
        return self.__add__(-other)

    def __rsub__(self, other: Any) -> "PauliSum":
        return (-self).__add__(other)

    def __truediv__(self, divisor: Array) -> "PauliSum":
        return self.__mul__(1 / divisor)

    def __pow__(self, exponent: int) -> "PauliSum":
        return reduce(PauliSum.__mul__, [self] * exponent, PauliSum([(1.0, 0, ())]))

    def masked(self, keep: Array) -> "PauliSum":
        return PauliSum((xp.where(keep, weight, 0.0), power, string) for weight, power, string in self.terms)

    def hermitian_terms(self) -> list[Term]:
        """Imaginary terms are left out: eqc has checked that they cancel."""
        return [(-w if power % 4 else w, string) for w, power, string in self.terms if power % 2 == 0]

    def collected(self) -> list[Term]:
        """The Hermitian terms, with each string once."""
        total: dict[PauliString, Array] = {}
        for weight, string in self.hermitian_terms():
            total[string] = total[string] + weight if string in total else weight
        return [(weight, string) for string, weight in total.items()]


def paulis(weights: Mapping[str, float], *wires: int) -> PauliSum:
    """A weighted sum of Pauli words on the same wires."""
    return PauliSum(
        (1.0 * weight, *string_product(zip(map(int, wires), word, strict=True)))
        for word, weight in weights.items()
    )


def project(operator: PauliSum, basis: Iterable[PauliSum]) -> PauliSum:
    """The part of an operator in the span of an orthogonal basis."""
    weights, parts = {string: weight for weight, string in operator.collected()}, []
    for element in basis:
        terms = element.collected()
        if shared := [weights[string] * weight for weight, string in terms if string in weights]:
            parts.append(element * (sum(shared) / sum(weight**2 for weight, _ in terms)))
    return PauliSum.of(parts)


def support(terms: Iterable[Term]) -> tuple[int, ...]:
    return tuple(sorted({wire for _, string in terms for wire, _ in string}))


def dense(terms: Iterable[Term], wires: Sequence[int]) -> Array:
    """The matrix of a sum on these wires, the first most significant."""
    total: Array = np.zeros((2 ** len(wires),) * 2, complex)
    for weight, string in terms:
        total = total + weight * reduce(np.kron, [PAULI_MATRICES[dict(string).get(w, "I")] for w in wires])
    return total
