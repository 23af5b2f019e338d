"""Lists of index pairs, in the form that the kernel reads.

A tile is the sum of two lists of pairs: each outer pair added to each inner one. So a basis that is a product
needs tables only as long as its factors.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eqc.portable.arrays import Array

_SHORTEST_RUN = 16


class Tile(NamedTuple):
    """If `inner_start` is -1, the inner pairs are (k, k) for k below `inner_stop`, and need no table."""

    outer_start: int
    outer_stop: int
    inner_start: int
    inner_stop: int
    first: int
    """Added to the first index of every pair, as `second` is to the second."""
    second: int
    sign: int


class PairList(NamedTuple):
    """Some rows of the table of pairs."""

    start: int
    stop: int
    run: tuple[int, int] | None = None
    """The first pair, if both indices count up by one from there."""


ORIGIN = PairList(0, 1)
"""The one pair (0, 0)."""


def tile_of(outer: PairList, inner: PairList, first: int = 0, second: int = 0, sign: int = 1) -> Tile:
    if inner.run:
        return Tile(
            *outer[:2], -1, inner.stop - inner.start, first + inner.run[0], second + inner.run[1], sign
        )
    return Tile(*outer[:2], *inner[:2], first, second, sign)


@dataclass(frozen=True, eq=False)
class PairCircuit:
    """Rotations of a real vector, and then quadratic forms: sums of sign · v[first] · v[second]."""

    size: int
    initial: Array
    """The positions of the entries that do not start at zero."""
    pairs: Array
    tiles: Array
    spans: Array
    """A range of tiles for each rotation, and then for each form."""
    ends: Array
    """For each rotation, where its exponential ends. Those of one exponential act at once, as exp(Σ θG)."""

    @property
    def forms(self) -> int:
        return len(self.spans) - len(self.ends)

    @property
    def pair_count(self) -> int:
        """Of all rotations and forms."""
        tile = Tile(*self.tiles.T)
        each = (tile.outer_stop - tile.outer_start) * (tile.inner_stop - np.maximum(tile.inner_start, 0))
        return int(np.diff(np.cumsum(np.append(0, each))[self.spans]).sum())


class Tables:
    """The pairs and tiles of a circuit, while it is being built."""

    def __init__(self) -> None:
        self._pairs, self._length = [np.zeros((1, 2), np.int32)], 1
        self._tiles: list[Tile] = []

    def pair_list(self, first: Array, second: Array) -> PairList:
        pairs = np.stack([first, second], axis=1).astype(np.int32)
        is_run = len(pairs) >= _SHORTEST_RUN and (np.diff(pairs, axis=0) == 1).all()
        self._pairs.append(pairs)
        self._length += len(pairs)
        run = (int(first[0]), int(second[0])) if is_run else None
        return PairList(self._length - len(pairs), self._length, run)

    def span(self, tiles: Iterable[Tile]) -> tuple[int, int]:
        start = len(self._tiles)
        self._tiles.extend(tiles)
        return start, len(self._tiles)

    def circuit(self, size: int, initial: Array, spans: list[tuple[int, int]], ends: Array) -> PairCircuit:
        tiles = np.array(self._tiles, np.int64).reshape(-1, len(Tile._fields))
        whole = (np.array(each, np.int64) for each in (spans, ends))
        return PairCircuit(size, np.array(initial, np.int64), np.concatenate(self._pairs), tiles, *whole)
