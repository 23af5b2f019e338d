"""Pauli strings as sums of transitions between bit patterns.

XX and YY each turn 00 into 11, but in XX + YY those parts cancel. So rotations that flip the same wires are
gathered while they commute with all that comes between, and only the transitions that survive are kept.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from eqc.engine.method import Inapplicable
from eqc.engine.subspace.rotations import Rotations, runs_of
from eqc.limits import ROUNDING
from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliString, PauliWord, anticommute, set_bits, word_of

MOST_FLIPS = 12


class Transition(NamedTuple):
    """h |b⟩⟨a| plus its adjoint, times Z on the `signs` wires. The pattern b is the opposite of a.

    Without flips, it is the projector onto odd parity of the `signs` wires.
    """

    flips: tuple[int, ...]
    pattern: tuple[int, ...]
    """The bits of a on the flipped wires. The first is 0."""
    signs: tuple[int, ...]
    is_imaginary: bool
    """Whether h is i, or else 1."""


class Move(NamedTuple):
    """A transition, whose angle is the sum of `factor · angle` over some rows of the rotations."""

    transition: Transition
    terms: list[tuple[int, int]]


@lru_cache(maxsize=4096)
def _patterns(is_y: tuple[bool, ...]) -> list[tuple[tuple[int, ...], int]]:
    """Each pattern with the sign of h, from Y|0⟩ = i|1⟩ and Y|1⟩ = -i|0⟩."""
    patterns = [(0, *rest) for rest in product((0, 1), repeat=len(is_y) - 1)]
    return [(p, (-1) ** (sum(is_y) // 2 + sum(map(min, p, is_y)))) for p in patterns]


def expanded(string: PauliString) -> list[tuple[Transition, int]]:
    """The string as a sum. One without flips lacks the identity, which completes it."""
    flips, signs = (tuple(wire for wire, letter in string if letter in own) for own in ("XY", "Z"))
    if not flips:
        return [(Transition((), (), signs, False), -2)]
    if len(flips) > MOST_FLIPS:
        raise Inapplicable(f"a Pauli string flips {len(flips)} wires, and it takes at most {MOST_FLIPS}")
    is_y = tuple(letter == "Y" for _, letter in string if letter != "Z")
    return [(Transition(flips, p, signs, sum(is_y) % 2 == 1), sign) for p, sign in _patterns(is_y)]


def exponentials(rotations: Rotations, rows: Array) -> Iterator[list[Move]]:
    """The circuit of these rows, as exponentials of one move or of a sum of several."""
    words, numbers, values = (
        list(map(word_of, rotations.strings)),
        rotations.numbers.tolist(),
        rotations.values,
    )
    parts, angles = cache(lambda number: expanded(rotations.strings[number])), values.tolist()

    def moves(gathered: list[int]) -> list[Move]:
        terms = defaultdict(list)
        for row in gathered:
            for transition, factor in parts(numbers[row]):
                terms[transition].append((row, factor))
        return [Move(*each) for each in terms.items() if _survives([angles[r] * f for r, f in each[1]])]

    waiting = _Waiting()
    for exponent in runs_of(rows, rotations.exponents):
        own = [words[numbers[row]] for row in exponent]
        for gathered in waiting.released_by(own):
            yield from ([move] for move in moves(gathered))
        if len(own) == 1 and own[0][0]:
            waiting.add(exponent[0], own[0])
        elif _commute(together := moves(exponent)):
            yield from ([move] for move in together)
        else:
            yield together
    for gathered in waiting.rows.values():
        yield from ([move] for move in moves(gathered))


def _survives(terms: list[float]) -> bool:
    return abs(sum(terms)) > ROUNDING * sum(map(abs, terms))


def _commute(moves: list[Move]) -> bool:
    """Whether they are sure to: those that flip the same wires are alike, and no others touch those wires."""
    flipped = {(move.transition.flips, move.transition.is_imaginary) for move in moves}
    wires = [wire for flips, _ in flipped for wire in flips]
    signs = {wire for move in moves for wire in move.transition.signs}
    return len(set(wires)) == len(wires) and signs.isdisjoint(wires)


class _Waiting:
    """Rotations that commute with each other and with all since, by the wires that they flip."""

    def __init__(self) -> None:
        self.rows: dict[int, list[int]] = {}
        self._words: dict[int, set[PauliWord]] = {}
        self._on_wire: dict[int, set[int]] = defaultdict(set)

    def add(self, row: int, word: PauliWord) -> None:
        self.rows.setdefault(word[0], []).append(row)
        self._words.setdefault(word[0], set()).add(word)
        for wire in set_bits(word[0] | word[1]):
            self._on_wire[wire].add(word[0])

    def released_by(self, words: list[PauliWord]) -> Iterator[list[int]]:
        """Remove the groups that do not commute with these."""
        for word in words:
            for flips in sorted(
                {flips for wire in set_bits(word[0] | word[1]) for flips in self._on_wire[wire]}
            ):
                if any(anticommute(word, other) for other in self._words[flips]):
                    for x, z in self._words.pop(flips):
                        for wire in set_bits(x | z):
                            self._on_wire[wire].discard(flips)
                    yield self.rows.pop(flips)


def change(transition: Transition, charges: Array) -> Array:
    """What going from a to b adds to the charges, which have a row for each wire."""
    return (1 - 2 * np.array(transition.pattern, int)) @ charges[list(transition.flips)]
