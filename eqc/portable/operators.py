"""Operators as sums of Pauli strings.

These are the values of a spec's operator expressions. Their coefficients may be traced, so no term is dropped
for its value, and the terms keep the order that a product formula applies them in.
"""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

from eqc.portable.arrays import Array, xp
from eqc.portable.paulis import PauliString, PauliTerm, collected, string_product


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

    def dagger(self) -> "PauliSum":
        return PauliSum((weight, -power, string) for weight, power, string in self.terms)

    def masked(self, keep: Array) -> "PauliSum":
        return PauliSum((xp.where(keep, weight, 0.0), power, string) for weight, power, string in self.terms)

    def hermitian_terms(self) -> list[PauliTerm]:
        """Imaginary terms are left out: eqc has checked that they cancel."""
        return [(-w if power % 4 else w, string) for w, power, string in self.terms if power % 2 == 0]

    def collected(self) -> list[PauliTerm]:
        """The Hermitian terms, with each string once."""
        return [(weight, string) for string, weight in collected(self.hermitian_terms()).items()]


def paulis(weights: Mapping[str, float], *wires: int) -> PauliSum:
    """A weighted sum of Pauli words on the same wires."""
    return PauliSum(
        (1.0 * weight, *string_product(zip(map(int, wires), word, strict=True)))
        for word, weight in weights.items()
    )


def create(wire: int) -> PauliSum:
    """A fermion's creation operator, by Jordan and Wigner: Z on each earlier wire, times (X - iY) / 2."""
    parity = tuple((earlier, "Z") for earlier in range(wire))
    return PauliSum([(0.5, 0, (*parity, (int(wire), "X"))), (0.5, 3, (*parity, (int(wire), "Y")))])


def annihilate(wire: int) -> PauliSum:
    return create(wire).dagger()


def project(operator: PauliSum, basis: Iterable[PauliSum]) -> PauliSum:
    """The part of an operator in the span of an orthogonal basis."""
    weights, parts = {string: weight for weight, string in operator.collected()}, []
    for element in basis:
        terms = element.collected()
        if shared := [weights[string] * weight for weight, string in terms if string in weights]:
            parts.append(element * (sum(shared) / sum(weight**2 for weight, _ in terms)))
    return PauliSum.of(parts)
