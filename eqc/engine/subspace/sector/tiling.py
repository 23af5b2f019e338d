"""The pairs of entries that a transition connects. The vector has all real parts, and then all imaginary."""

from collections.abc import Iterable, Iterator
from functools import cache, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from eqc.engine.subspace.pairs.tiles import ORIGIN, PairList, Tables, Tile, tile_of
from eqc.engine.subspace.sector.basis import SectorBasis
from eqc.engine.subspace.sector.transitions import Transition, change
from eqc.portable.arrays import Array

_SHORTEST_INNER = 8


class _Side(NamedTuple):
    """The part of a transition that is on one half of the wires."""

    half: int
    transition: Transition


class Tiling:
    def __init__(self, basis: SectorBasis) -> None:
        self.tables, self._basis = Tables(), basis
        self._wires = [set(half.wires.tolist()) for half in basis.halves]
        self._matches, self._pair_list = cache(self._find_matches), cache(self._new_pair_list)
        self.rotation, self.form = cache(self._new_rotation), cache(self._new_form)

    def weights(self, states: Array, ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
        """For each range of the listed basis states, the tiles of the sum of their squared sizes."""
        first, parts = self.tables.pair_list(states, states).start, (0, self._basis.size)
        lists = (PairList(first + start, first + stop) for start, stop in ranges)
        return [self.tables.span(tile_of(ORIGIN, own, part, part) for part in parts) for own in lists]

    def _new_rotation(self, transition: Transition) -> tuple[int, int]:
        """The tiles of -i times the transition."""
        imaginary = self._basis.size
        if not transition.flips:
            return self._span(transition, [(0, imaginary, 1)])
        if transition.is_imaginary:
            return self._span(transition, [(0, 0, -1), (imaginary, imaginary, -1)])
        return self._span(transition, [(0, imaginary, 1), (imaginary, 0, -1)])

    def _new_form(self, transition: Transition) -> tuple[int, int]:
        """The tiles of its expectation, or of half of that if it has flips."""
        imaginary = self._basis.size
        if transition.is_imaginary:
            return self._span(transition, [(0, imaginary, 1), (imaginary, 0, -1)])
        return self._span(transition, [(0, 0, 1), (imaginary, imaginary, 1)])

    def _span(self, transition: Transition, parts: list[tuple[int, int, int]]) -> tuple[int, int]:
        """`parts` has the offset of a, the offset of b and a sign, for each real pair of a complex one."""
        tiles = list(self._tiles(transition))
        return self.tables.span(
            tile._replace(first=tile.first + a, second=tile.second + b, sign=tile.sign * sign)
            for tile in tiles
            for a, b, sign in parts
        )

    def _tiles(self, transition: Transition) -> Iterator[Tile]:
        basis, sides = self._basis, [self._side(half, transition) for half in range(2)]
        matches = [self._matches(side) for side in sides]
        parities = [(0, 0), (0, 1), (1, 0), (1, 1)] if transition.flips else [(0, 1), (1, 0)]
        for classes, source in basis.blocks.items():
            for parity in parities:
                keys = list(zip(classes, parity, strict=True))
                if keys[0] not in matches[0] or keys[1] not in matches[1]:
                    continue
                if target := basis.blocks.get((matches[0][keys[0]][0], matches[1][keys[1]][0])):
                    lists = list(map(self._pair_list, sides, keys, source.strides, target.strides))
                    outer, inner = lists if source.strides[1] == 1 else lists[::-1]
                    if inner.stop - inner.start < min(_SHORTEST_INNER, outer.stop - outer.start):
                        outer, inner = inner, outer
                    sign = (-1) ** sum(parity) if transition.flips else 1
                    yield tile_of(outer, inner, source.start, target.start, sign)

    def _side(self, half: int, transition: Transition) -> _Side:
        own = [k for k, wire in enumerate(transition.flips) if wire in self._wires[half]]
        flips, pattern = (tuple(each[k] for k in own) for each in transition[:2])
        signs = tuple(wire for wire in transition.signs if wire in self._wires[half])
        return _Side(half, Transition(flips, pattern, signs, False))

    def _find_matches(self, side: _Side) -> dict[tuple[int, int], tuple[int, Array, Array]]:
        """By class and parity: the class that the flips lead to, and the states before and after them.

        Flipping a fixed pattern keeps the order of states, so the two lists match without a search.
        """
        half, (flips, pattern, signs, _) = self._basis.halves[side.half], side.transition
        everywhere, starts = np.ones(half.starts[-1], bool), half.starts.tolist()
        agree = [half.bits[wire] == bool(bit) for wire, bit in zip(flips, pattern, strict=True)]
        before, after = reduce(np.logical_and, agree, everywhere), ~reduce(np.logical_or, agree, ~everywhere)
        is_odd = reduce(np.logical_xor, (half.bits[wire] for wire in signs), ~everywhere)
        step, found = change(side.transition, self._basis.charges).tolist(), {}
        for source, charges in enumerate(half.classes):
            if (target := half.numbers.get(tuple(map(add, charges, step)))) is not None:
                first = np.flatnonzero(before[starts[source] : starts[source + 1]])
                second = np.flatnonzero(after[starts[target] : starts[target + 1]]) if flips else first
                odd = is_odd[starts[source] + first]
                for parity, chosen in enumerate((~odd, odd)):
                    if chosen.any():
                        found[source, parity] = (
                            target,
                            first[chosen].astype(np.int32),
                            second[chosen].astype(np.int32),
                        )
        return found

    def _new_pair_list(self, side: _Side, key: tuple[int, int], stride: int, target_stride: int) -> PairList:
        _, first, second = self._matches(side)[key]
        return self.tables.pair_list(first * stride, second * target_stride)
