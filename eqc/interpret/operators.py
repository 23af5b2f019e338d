"""Operators as sums of products of Paulis, vectorised like any other value."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import prod

import numpy as np

from eqc import limits
from eqc.diagnostics import EqcError
from eqc.interpret.tensor import (
    Axis,
    Tensor,
    combine,
    concatenate,
    constant,
    joint_axes,
    sizes,
    stack,
    take,
    where,
)
from eqc.portable.arrays import Array, namespace
from eqc.portable.paulis import PauliString, PauliTerm, PauliWord, string_product, word_product

LETTERS = "IXYZ"

OPERATORS: dict[str, dict[str, float]] = {
    "X": {"X": 1},
    "Y": {"Y": 1},
    "Z": {"Z": 1},
    "N": {"I": 0.5, "Z": -0.5},
    "SS": {"XX": 1, "YY": 1, "ZZ": 1},
    "SWAP": {"II": 0.5, "XX": 0.5, "YY": 0.5, "ZZ": 0.5},
    "CHI": {"XYZ": 1, "YZX": 1, "ZXY": 1, "XZY": -1, "YXZ": -1, "ZYX": -1},
}
"""Named operators by their Pauli words. N counts ones; CHI is the spin chirality σa · (σb × σc)."""
LADDERS = {"create": 1, "annihilate": -1}
"""The fermionic operators of one mode. With XZ = -iY, their coefficients are real like all others."""


@dataclass(frozen=True, eq=False)
class Operator:
    """Σ_t coefficients[t] · Π_k LETTERS[letters[t, k]](wires[t, k]). A wire may repeat within a term.

    The values have shapes (T,), (T, K) and (T, K), after the dimensions of a table of operators.
    """

    coefficients: Tensor
    wires: Tensor
    letters: Tensor

    @property
    def axes(self) -> tuple[Axis, ...]:
        return joint_axes(self.coefficients, self.wires, self.letters)

    @property
    def alphabet(self) -> set[str]:
        """Which of X, Y and Z it may contain."""
        present = np.unique(self.letters.data) if self.letters.is_static else range(4)
        return {LETTERS[letter] for letter in present} - {"I"}

    def map(self, change: Callable[[Tensor], Tensor]) -> "Operator":
        return Operator(change(self.coefficients), change(self.wires), change(self.letters))

    def scaled(self, factor: Tensor) -> "Operator":
        return Operator(combine(lambda _, c, f: c * f, self.coefficients, factor), self.wires, self.letters)

    def masked(self, keep: Tensor | None) -> "Operator":
        return replace(self, coefficients=where(keep, self.coefficients, constant(0.0))) if keep else self

    def __add__(self, other: "Operator") -> "Operator":
        width = max(self.letters.shape[1], other.letters.shape[1])
        return Operator(
            concatenate([self.coefficients, other.coefficients]),
            concatenate([_widened(self.wires, width), _widened(other.wires, width)]),
            concatenate([_widened(self.letters, width), _widened(other.letters, width)]),
        )

    def __mul__(self, other: "Operator") -> "Operator":
        left, right = Axis("left", self.letters.shape[0]), Axis("right", other.letters.shape[0])
        _refuse_too_many(left.size * right.size, self.letters.shape[1] + other.letters.shape[1])
        a, b = self.map(lambda t: t.unpack(left)), other.map(lambda t: t.unpack(right))
        term = Operator(
            combine(lambda _, x, y: x * y, a.coefficients, b.coefficients).reshape(1),
            concatenate([a.wires, b.wires]).reshape(1, a.wires.shape[0] + b.wires.shape[0]),
            concatenate([a.letters, b.letters]).reshape(1, a.letters.shape[0] + b.letters.shape[0]),
        )
        return term.summed((left, right))

    def summed(self, axes: Sequence[Axis]) -> "Operator":
        terms = prod(axis.size for axis in axes) * self.letters.shape[0]
        _refuse_too_many(terms, self.letters.shape[1])
        return self.map(lambda t: t.pack(axes).reshape(terms, *t.shape[1:]))

    def multiplied(self, axes: Sequence[Axis], keep: Tensor | None) -> "Operator":
        """The ordered product along the axes, of the factors that `keep` selects."""
        count, (terms, width) = prod(axis.size for axis in axes), self.letters.shape
        factor = self
        if keep is not None:
            coefficients = where(keep, self.coefficients, constant(np.arange(terms) == 0))
            factor = Operator(coefficients, self.wires, where(keep, self.letters, constant(0)))
        factors = factor.map(lambda t: t.pack(axes).reshape(count, *t.shape))
        if terms == 1:
            coefficient = combine(lambda xp, c: xp.prod(c, axis=-2), factors.coefficients)
            wires, letters = (t.reshape(1, count * width) for t in (factors.wires, factors.letters))
            return Operator(coefficient, wires, letters)
        return reduce(Operator.__mul__, (factors.at([constant(k)]) for k in range(count)), identity())

    def dagger(self) -> "Operator":
        """The Hermitian conjugate: each term's factors in reverse."""
        wires, letters = (combine(lambda _, t: t[..., ::-1], t) for t in (self.wires, self.letters))
        return Operator(self.coefficients, wires, letters)

    def wires_with(self, alphabet: str) -> Tensor:
        """The wires on which a term has one of these letters, padded with -1. The operator is static."""
        terms, codes = self.normal_form(), [LETTERS.index(letter) for letter in alphabet]

        def chosen(_: object, weights: Array, wires: Array, letters: Array) -> Array:
            return np.where((weights != 0) & np.isin(letters, codes), wires, -1)

        found = combine(
            chosen, terms.coefficients.reshape(*terms.coefficients.shape, 1), terms.wires, terms.letters
        )
        return found.reshape(prod(found.shape))

    def at(self, positions: Sequence[Tensor]) -> "Operator":
        return self.map(lambda table: take(table, positions))

    def normal_form(self) -> "Operator":
        """The Hermitian part, term for term, with at most one letter other than I on each wire of a term.

        Factors on one wire are multiplied out. A term whose phase is then ±i becomes 0 times the identity,
        since such terms cancel in a Hermitian sum. Shapes stay the same, and the wires may be traced.

        >>> product = from_words([(2.0, "XZYYX", [70, 3, 70, 3, 9])]).normal_form()
        >>> written_terms(product)
        [(2.0, ((3, 'X'), (9, 'X'), (70, 'Z')))]
        """
        if is_one_qubit(self.letters):
            return self
        axes = joint_axes(self.wires, self.letters)
        power, wires, letters = _multiply_out(self.wires.spread(axes), self.letters.spread(axes))
        sign = Tensor((1 - power) * (1 - power % 2), axes)  # the real part of i^power
        coefficients = combine(lambda _, c, s: c * s, self.coefficients, sign)
        return Operator(coefficients, Tensor(wires, axes), Tensor(letters * abs(sign.data)[..., None], axes))


def identity() -> Operator:
    return from_words([(1.0, "", ())])


def from_words(terms: Sequence[tuple[float, str, Sequence[int]]]) -> Operator:
    width = max((len(word) for _, word, _ in terms), default=0)
    wires, letters = np.zeros((2, len(terms), width), int)
    for row, (_, word, on) in enumerate(terms):
        wires[row, : len(word)], letters[row, : len(word)] = on, [LETTERS.index(c) for c in word]
    return Operator(constant([float(term[0]) for term in terms]), constant(wires), constant(letters))


def pauli_strings(wires: Tensor, letters: Tensor) -> list[PauliString]:
    """The static terms of a normal form, for one iteration along their axes after another."""
    axes, width = joint_axes(wires, letters), letters.shape[-1]
    rows = prod(sizes(axes)) * letters.shape[0]
    all_wires, all_letters = (t.spread(axes).reshape(rows, width).tolist() for t in (wires, letters))
    return [
        tuple((wire, LETTERS[letter]) for wire, letter in zip(on, word, strict=True) if letter)
        for on, word in zip(all_wires, all_letters, strict=True)
    ]


def named(name: str, wires: Sequence[Tensor]) -> Operator:
    if name in LADDERS:
        return _ladder(LADDERS[name], *wires)
    return on_wires(OPERATORS[name], stack(wires))


def on_wires(weights: Mapping[str, float], wires: Tensor) -> Operator:
    """A weighted sum of Pauli words on one vector of wires."""
    words = from_words([(weight, word, range(len(word))) for word, weight in weights.items()])
    rows = combine(lambda xp, w: xp.repeat(w[..., None, :], len(weights), axis=-2), wires)
    return Operator(words.coefficients, rows, words.letters)


def _ladder(sign: int, wire: Tensor) -> Operator:
    """The Jordan-Wigner form: Z on each earlier wire, times (X + sign · XZ) / 2. The wire is static."""
    own, place = wire.data[..., None, None], np.arange(wire.data.max(initial=0) + 2)
    letters = np.select([place < own, place == own, place == own + 1], [3, 1, np.array([[0], [3]])])
    wires = np.broadcast_to(np.minimum(place, own), letters.shape)
    return Operator(constant([0.5, sign / 2]), Tensor(wires, wire.axes), Tensor(letters, wire.axes))


def collected_terms(operator: Operator) -> list[PauliTerm]:
    """Each string of one concrete operator once, in order of first appearance, with its complex weight."""
    kept = operator.coefficients.data != 0
    power, wires, letters = _multiply_out(operator.wires.data[kept], operator.letters.data[kept])
    factors = np.sort(np.where(letters > 0, 4 * wires + letters, 0))
    strings, first, which = np.unique(factors, axis=0, return_index=True, return_inverse=True)
    weights = np.zeros(len(strings), complex)
    np.add.at(weights, which.ravel(), operator.coefficients.data[kept] * 1j**power)
    return [
        (weights[k], tuple((code // 4, LETTERS[code % 4]) for code in strings[k].tolist() if code))
        for k in np.argsort(first)
    ]


def written_terms(operator: Operator) -> list[PauliTerm]:
    """The nonzero terms of one concrete operator, in the order written."""
    terms = []
    columns = (t.data.tolist() for t in (operator.coefficients, operator.wires, operator.letters))
    for coefficient, wires, letters in zip(*columns, strict=True):
        if coefficient != 0:
            power, string = string_product(zip(wires, map(LETTERS.__getitem__, letters), strict=True))
            terms.append((coefficient * 1j**power if power else coefficient, string))
    return terms


def letter_bits(letters: Array) -> PauliWord:
    """Each letter as a word on one wire: x is 1 for X and Y, and z is 1 for Y and Z."""
    return (letters ^ letters >> 1) & 1, letters >> 1


def is_one_qubit(letters: Tensor) -> bool:
    """Whether it is known that no string of these letters has two that are not I."""
    return letters.is_static and bool((np.count_nonzero(letters.data, axis=-1) <= 1).all())


def _multiply_out(wires: Array, letters: Array) -> tuple[Array, Array, Array]:
    """(k, wires, letters) such that each product is i^k times the new one, which repeats no wire.

    Each factor is multiplied by the product of those before it on its wire, and only the last is kept.
    Apart from its phase, a product of letters is the XOR of their numbers.
    """
    xp, keys = namespace(wires, letters), wires
    if xp is np:
        # Sorting brings a wire's factors together, so that the search below can stop early.
        keys = np.where(letters > 0, wires, -1 - np.arange(letters.shape[-1]))
        order = np.argsort(keys, axis=-1, kind="stable")
        keys, wires, letters = (np.take_along_axis(a, order, axis=-1) for a in (keys, wires, letters))
    earlier, superseded = np.zeros(letters.shape, int), np.zeros(letters.shape, bool)
    leading = [(0, 0)] * (letters.ndim - 1)
    for gap in range(1, letters.shape[-1]):
        same = keys[..., gap:] == keys[..., :-gap]
        if xp is np and not same.any():
            break
        earlier = earlier ^ xp.pad(same * letters[..., :-gap], [*leading, (gap, 0)])
        superseded = superseded | xp.pad(same, [*leading, (0, gap)])
    powers, _ = word_product(letter_bits(earlier), letter_bits(letters))
    return powers.sum(axis=-1) % 4, wires, xp.where(superseded, 0, earlier ^ letters)


def _widened(factors: Tensor, width: int) -> Tensor:
    terms, present = factors.shape
    return concatenate([factors, constant(np.zeros((terms, width - present), int))], dimension=1)


def _refuse_too_many(terms: int, width: int) -> None:
    if terms > limits.WRITTEN_TERMS or terms * width > limits.ARRAY_ENTRIES:
        raise EqcError(
            f"this operator has {terms:,} terms of {width:,} factors",
            help=f"the limits are {limits.WRITTEN_TERMS:,} terms and {limits.ARRAY_ENTRIES:,} factors",
        )
