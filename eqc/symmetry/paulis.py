"""Hermitian operators as sparse vectors over Pauli words, and how unitaries and commutators move them.

A word is two bit masks (x, z): bit `1 << wire` is set in x for X and Y, and in z for Z and Y.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import ceil, cos, sin

from eqc.diagnostics import EqcError
from eqc.ir import limits, simulate
from eqc.ir.operations import EvolveOperation, GateOperation, Operation
from eqc.ir.operators import PauliString, Term

Word = tuple[int, int]
Paulis = dict[Word, float]

IDENTITY: Word = (0, 0)
ROUNDING = 1e-12
_TAYLOR_TERMS = 26


def word_of(string: Iterable[tuple[int, str]]) -> Word:
    x = z = 0
    for wire, letter in string:
        x, z = x | (letter in "XY") << wire, z | (letter in "YZ") << wire
    return x, z


def string_of(word: Word) -> PauliString:
    x, z = word
    return tuple((wire, " XZY"[(x >> wire & 1) + 2 * (z >> wire & 1)]) for wire in _bits(x | z))


def weight(word: Word) -> int:
    """How many wires a word acts on."""
    return (word[0] | word[1]).bit_count()


def _bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def paulis_of(terms: Iterable[Term]) -> Paulis:
    return total((word_of(string), coefficient.real) for coefficient, string in terms)


def terms_of(operator: Paulis) -> list[Term]:
    """The terms in a fixed order: by their wires, then by their letters."""
    strings = ((string_of(word), coefficient) for word, coefficient in operator.items())
    ordered = sorted(strings, key=lambda term: ([wire for wire, _ in term[0]], term[0]))
    return [(coefficient, string) for string, coefficient in ordered]


def total(terms: Iterable[tuple[Word, float]]) -> Paulis:
    """A sum of terms, without those that cancel to rounding."""
    found: Paulis = defaultdict(float)
    largest = 0.0
    for word, coefficient in terms:
        found[word] += coefficient
        largest = max(largest, abs(coefficient))
    if len(found) > limits.OPERATOR_TERMS:
        raise EqcError(f"this needs an operator of more than {limits.OPERATOR_TERMS:,} terms")
    return {word: value for word, value in found.items() if abs(value) > ROUNDING * largest}


def dot(first: Paulis, second: Paulis) -> float:
    short, long = sorted((first, second), key=len)
    return sum(coefficient * long.get(word, 0.0) for word, coefficient in short.items())


def moved(word: Word, images: Sequence[int]) -> Word:
    return sum(1 << images[wire] for wire in _bits(word[0])), sum(
        1 << images[wire] for wire in _bits(word[1])
    )


def commutator(first: Paulis, second: Paulis) -> Paulis:
    """-i [first, second], which is Hermitian."""
    return total(_commutator_terms(first, second))


def _commutator_terms(first: Paulis, second: Paulis) -> Iterator[tuple[Word, float]]:
    for (x1, z1), a in first.items():
        for (x2, z2), b in second.items():
            if ((x1 & z2) ^ (z1 & x2)).bit_count() & 1:
                # A word is i^|x & z| X^x Z^z, and the product of these two is ±i times a third.
                x, z = x1 ^ x2, z1 ^ z2
                quarters = (x1 & z1).bit_count() + (x2 & z2).bit_count() - (x & z).bit_count()
                yield (x, z), 2 * a * b * (2 - (quarters + 2 * (z1 & x2).bit_count()) % 4)


def exponents(operation: Operation) -> list[Paulis]:
    """Operators H whose exp(-i H), applied in turn, make up the operation."""
    if isinstance(operation, GateOperation):
        found = [
            {
                word_of(zip(operation.wires, word, strict=True)): turn.scale
                / 2
                * (float(operation.angles[turn.slots[k]]) if turn.slots else 1)
                for k, word in enumerate(turn.words)
            }
            for turn in operation.gate.turns
        ]
        return [{word: -c for word, c in h.items()} for h in reversed(found)] if operation.inverted else found
    assert isinstance(operation, EvolveOperation)
    steps, order = operation.statement.steps, operation.statement.order
    if steps:
        return [paulis_of([term]) for term in simulate.product_formula(operation.terms, steps, order)]
    whole = paulis_of(operation.terms)
    parts = [{word: coefficient} for word, coefficient in whole.items()]
    return [whole] if any(commutator(part, whole) for part in parts) else parts


def conjugated(operator: Paulis, by: Iterable[Paulis]) -> Paulis:
    """U operator U†, where U applies exp(-i H) for each H in turn."""
    for exponent in by:
        if commutator(exponent, operator):
            operator = (_turned if len(exponent) == 1 else _evolved)(operator, exponent)
    return operator


def _turned(operator: Paulis, exponent: Paulis) -> Paulis:
    ((word, angle),) = exponent.items()
    once = commutator({word: 0.5}, operator)
    twice = commutator({word: 0.5}, once)
    return combination([(1, operator), (sin(2 * angle), once), (1 - cos(2 * angle), twice)])


def _evolved(operator: Paulis, exponent: Paulis) -> Paulis:
    # A Taylor series on slices of norm at most 2, as in the simulator.
    slices = max(1, ceil(sum(map(abs, exponent.values()))))
    for _ in range(slices):
        series, factor = [(1.0, operator)], 1.0
        for power in range(1, _TAYLOR_TERMS):
            factor /= slices * power
            series.append((factor, commutator(exponent, series[-1][1])))
        operator = combination(series)
    return operator


def combination(parts: Iterable[tuple[float, Paulis]]) -> Paulis:
    return total((word, factor * value) for factor, part in parts for word, value in part.items())
