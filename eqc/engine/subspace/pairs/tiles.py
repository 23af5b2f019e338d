"""Lists of index pairs, in the form that the kernel reads.

A tile is the sum of two lists of pairs: each outer pair added to each inner one. So a basis that is a product
needs tables only as long as its factors.
"""

from collections.abc import Iterable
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

    def arrays(self) -> tuple[Array, Array]:
        return np.concatenate(self._pairs), np.array(self._tiles, np.int64).reshape(-1, len(Tile._fields))
