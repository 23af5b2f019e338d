"""The basis states with given charges, as products of the states of two halves of the wires.

The states of a half fall into classes by their own charges. Each pair of classes whose charges add up is a
block of the basis, stored as a matrix (Lin, Phys. Rev. B 42, 6561). Nothing here is as long as the basis.
"""

from collections import defaultdict
from functools import cached_property
from operator import add, sub
from typing import NamedTuple

import numpy as np

from eqc.engine.method import Inapplicable
from eqc.portable.arrays import Array

Charges = tuple[int, ...]

_MOST_STEPS = 400_000
"""Of counting, each for one class at one wire."""


class BasisBlock(NamedTuple):
    start: int
    strides: tuple[int, int]
    """For the states of each half."""


def _counts(charges: Array, totals: list[Charges]) -> list[dict[Charges, int]]:
    """After each number of wires, how many patterns have each sum of charges that may still reach a total."""
    after = [
        np.cumsum(part[::-1], axis=0)[::-1] - part for part in (charges.clip(min=0), charges.clip(max=0))
    ]
    least, most = np.min(totals, axis=0) - after[0], np.max(totals, axis=0) - after[1]
    levels, steps = [{(0,) * charges.shape[1]: 1}], 0
    for own, low, high in zip(map(tuple, charges.tolist()), least.tolist(), most.tolist(), strict=True):
        level: dict[Charges, int] = defaultdict(int)
        changed = [k for k, charge in enumerate(own) if charge]
        for before, count in levels[-1].items():
            for sums in (before, tuple(map(add, before, own))):
                if all(low[k] <= sums[k] <= high[k] for k in changed):
                    level[sums] += count
        levels.append(dict(level))
        if (steps := steps + len(level) * (1 + len(own) // 16)) > _MOST_STEPS:
            raise Inapplicable("its conserved charges can be shared among the wires in too many ways")
    return levels


class Half:
    """The patterns on some wires, class by class. In a class they ascend, the last wire leading."""

    def __init__(
        self, wires: Array, charges: Array, levels: list[dict[Charges, int]], classes: list[Charges]
    ):
        self.wires, self._charges, self._levels, self.classes = wires, charges, levels, classes
        self.sizes = [levels[-1][each] for each in classes]
        self.numbers = {each: number for number, each in enumerate(classes)}

    @cached_property
    def starts(self) -> Array:
        return np.cumsum([0, *self.sizes])

    @cached_property
    def bits(self) -> dict[int, Array]:
        """For each wire, whether it is 1 in each state."""
        classes = np.repeat(np.arange(len(self.sizes)), self.sizes)
        ranks, bits = np.arange(len(classes)) - self.starts[classes], {}
        for wire, zeros, below in self._descent:
            smaller = zeros[classes]
            bits[wire] = ranks >= smaller
            ranks, classes = ranks - bits[wire] * smaller, below[2 * classes + bits[wire]]
        return bits

    def locate(self, bits: dict[int, Array], count: int) -> tuple[Array, Array]:
        """The class of each of some states, and its position there."""
        sums = np.zeros((count, self._charges.shape[1]), int)
        for wire, own in zip(self.wires.tolist(), self._charges, strict=True):
            sums[np.ix_(np.flatnonzero(bits[wire]), own != 0)] += own[own != 0]
        distinct, which = np.unique(sums, axis=0, return_inverse=True)
        found = np.array([self.numbers[tuple(row)] for row in distinct.tolist()])[which.ravel()]
        classes, ranks = found, np.zeros(count, int)
        for wire, zeros, below in self._descent:
            ranks, classes = ranks + bits[wire] * zeros[classes], below[2 * classes + bits[wire]]
        return found, ranks

    @cached_property
    def _descent(self) -> list[tuple[int, Array, Array]]:
        """From the last wire down: how many states of each class have 0 there, and the class of the rest."""
        steps, classes = [], self.classes
        for k in reversed(range(len(self.wires))):
            level, own, lower = self._levels[k], self._charges[k].tolist(), dict[Charges, int]()
            rests = [rest for each in classes for rest in (each, tuple(map(sub, each, own)))]
            below = [lower.setdefault(rest, len(lower)) if rest in level else 0 for rest in rests]
            steps.append((int(self.wires[k]), np.array([level.get(c, 0) for c in classes]), np.array(below)))
            classes = list(lower)
        return steps


class SectorBasis:
    """All states whose charges are one of the totals. Counting them is quick at any size."""

    def __init__(self, charges: Array, totals: list[Charges]) -> None:
        # Wires of one charge stand together, so that few charges are undecided at a time.
        order = np.argsort((charges != 0).argmax(axis=1), kind="stable")
        left, right = (_counts(charges[wires], totals) for wires in (order, order[::-1]))
        sizes = [sum(a.values()) + sum(b.values()) for a, b in zip(left, reversed(right), strict=True)]
        cut, self.charges = sizes.index(min(sizes)), charges
        left, right = left[: cut + 1], right[: len(order) - cut + 1]
        partners = ((own, tuple(map(sub, total, own))) for total in totals for own in left[-1])
        matches = [(own, rest) for own, rest in partners if rest in right[-1]]
        self.halves = tuple(
            Half(wires, charges[wires], levels, list(dict.fromkeys(match[side] for match in matches)))
            for side, (wires, levels) in enumerate([(order[:cut], left), (order[cut:][::-1], right)])
        )
        self.blocks: dict[tuple[int, int], BasisBlock] = {}
        """By the numbers of their two classes. The longer side is contiguous."""
        self.size = 0
        for a, b in matches:
            rows, columns = left[-1][a], right[-1][b]
            block = BasisBlock(self.size, (columns, 1) if columns >= rows else (1, rows))
            self.blocks[self.halves[0].numbers[a], self.halves[1].numbers[b]] = block
            self.size += rows * columns

    @property
    def table_bytes(self) -> int:
        return sum(sum(half.sizes) * (len(half.wires) + 40) for half in self.halves)

    def positions(self, bits: dict[int, Array], count: int) -> Array:
        """Of states that are given by their bits on each wire."""
        (a, rows), (b, columns) = (half.locate(bits, count) for half in self.halves)
        distinct, which = np.unique(a * len(self.halves[1].classes) + b, return_inverse=True)
        blocks = [self.blocks[divmod(each, len(self.halves[1].classes))] for each in distinct.tolist()]
        starts, down, across = np.array([(block.start, *block.strides) for block in blocks])[which].T
        return starts + down * rows + across * columns
