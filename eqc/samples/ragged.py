"""Arrays over graphs of unlike size, stored without padding as flat values and offsets.

A `Ragged` stands where a batch has a padded array, and pads only the samples that are asked for. Its values
are only ever indexed, so they may be a memory map.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, starmap
from math import prod
from typing import Any

import numpy as np

from eqc.ir.program import PARTS, PRESENT, Program
from eqc.ir.sets import GraphSet, Set
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, typical_value
from eqc.samples.spool import unmap_pages
from eqc.samples.trees import Nested, tree_map

_ENTRIES_AT_ONCE = 1_000_000
_ROWS_MAPPED = 512
"""Of samples that are read one by one, so that each does not pay for unmapping."""


@dataclass(frozen=True, eq=False)
class Ragged:
    """Stored sample k is `flat[offsets[k]:offsets[k + 1]]`, with its first axis reshaped to its lengths.

    >>> stored = Ragged.of(np.arange(4), np.array([[1], [3]]), (GraphSet("g", "nodes"),), filler=-1)
    >>> stored[1].tolist(), stored[[0, 1]].tolist(), stored[[0]].tolist()
    ([1, 2, 3], [[0, -1, -1], [1, 2, 3]], [[0]])
    """

    flat: Array
    dtype: np.dtype[Any]
    """Of the values, which `flat` may hold in a narrower type."""
    stored_lengths: Array
    offsets: Array
    dims: tuple[Set, ...]
    """The sets of a sample's axes, up to the last that is a graph's."""
    filler: Any
    rows: Array = None
    """The stored samples that it consists of, if not all. Taking samples thus copies none."""

    @classmethod
    def of(cls, values: Array, lengths: Array, dims: tuple[Set, ...], filler: Any = 0) -> "Ragged":
        offsets = np.concatenate([[0], lengths.prod(axis=1).cumsum()])
        return cls(values, values.dtype, lengths, offsets, dims, filler)

    @property
    def lengths(self) -> Array:
        return self.stored_lengths if self.rows is None else self.stored_lengths[self.rows]

    @property
    def values(self) -> Array:
        """Those of all its samples, one after another."""
        if self.rows is None:
            return np.asarray(self.flat, self.dtype)
        counts = self.lengths.prod(axis=1)
        gaps = self.offsets[self.rows] - (counts.cumsum() - counts)
        values = np.asarray(self.flat[np.repeat(gaps, counts) + np.arange(counts.sum())], self.dtype)
        unmap_pages(self.flat)
        return values

    @property
    def shape(self) -> tuple[int, ...]:
        """That of all samples when padded."""
        return (len(self), *self.lengths.max(axis=0, initial=1).tolist(), *self.flat.shape[1:])

    @property
    def ndim(self) -> int:
        return int(len(self.dims) + self.flat.ndim)

    def __len__(self) -> int:
        return len(self.stored_lengths if self.rows is None else self.rows)

    def __getitem__(self, rows: Any) -> Array:
        """One sample as it is, or several padded to the largest of them."""
        if not isinstance(rows, int | np.integer):
            return self.take(rows).padded()
        row = rows if self.rows is None else self.rows[rows]
        own = np.asarray(self.flat[self.offsets[:-1][row] : self.offsets[1:][row]], self.dtype)
        if row % _ROWS_MAPPED == 0:
            unmap_pages(self.flat)
        return own.reshape(*self.stored_lengths[row], *own.shape[1:])

    def take(self, rows: Any) -> "Ragged":
        if self.rows is not None:
            return replace(self, rows=self.rows[rows])
        if isinstance(rows, slice):
            return replace(self, rows=np.arange(*rows.indices(len(self))))
        rows = np.asarray(rows)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(int, copy=False)
        return replace(self, rows=np.where(rows < 0, rows + len(self), rows) if (rows < 0).any() else rows)

    def padded(self, sizes: Nested | None = None) -> Array:
        """`sizes` has, by graph and part, the numbers of nodes and edges to pad to."""
        shape = list(self.shape)
        for axis, dim in enumerate(self.dims, start=1):
            if sizes and isinstance(dim, GraphSet):
                shape[axis] = sizes[dim.graph][dim.part]
        return self._padded_to(shape)

    def padded_pieces(self) -> Iterator[Array]:
        """All samples padded to the largest, a few at a time."""
        shape = self.shape[1:]
        step = max(1, _ENTRIES_AT_ONCE // max(1, prod(shape)))
        for first in range(0, len(self), step):
            piece = self.take(slice(first, first + step))
            yield piece._padded_to((len(piece), *shape))

    def _padded_to(self, shape: Sequence[int]) -> Array:
        padded = np.full(shape, self.filler, self.dtype)
        padded[_real(self.lengths, shape)] = self.values
        return padded


def _real(lengths: Array, shape: Sequence[int]) -> Array:
    """Where an array of this shape is not padding, along its ragged axes."""
    rank = lengths.shape[1]
    grids = np.indices(shape[1 : rank + 1], sparse=True)
    real = np.ones(shape[: rank + 1], bool)
    for grid, length in zip(grids, lengths.T, strict=True):
        real &= grid < length.reshape(-1, *(1,) * rank)
    return real


def _ragged_dims(dims: Sequence[Set]) -> tuple[Set, ...]:
    return tuple(dims[: max((k + 1 for k, dim in enumerate(dims) if isinstance(dim, GraphSet)), default=0)])


def as_stored(array: Array, dims: Sequence[Set], batch: Batch, filler: Any = 0) -> Array:
    """An array over a batch's samples and then `dims`. It becomes Ragged if one of those is a graph's."""
    if not (dims := _ragged_dims(dims)):
        return array
    counts = [
        batch[dim.graph][dim.part][PRESENT][: len(array)].sum(axis=1)
        if isinstance(dim, GraphSet)
        else np.full(len(array), dim.size)
        for dim in dims
    ]
    lengths = np.stack(counts, axis=1)
    return Ragged.of(array[_real(lengths, array.shape)], lengths, dims, filler)


def stored_inputs(program: Program, batch: Batch) -> Batch:
    """A batch with the arrays of its graphs made Ragged. They are padded again as `stack` pads them."""
    stored = dict(batch)
    for name, graph in program.graphs.items():
        stored[name] = dict(batch[name])
        for part, features in zip(PARTS, (graph.nodes, graph.edges), strict=True):
            fillers, dims = {f.name: typical_value(f) for f in features}, [GraphSet(name, part)]
            arrays = batch[name][part].items()
            stored[name][part] = {key: as_stored(x, dims, batch, fillers.get(key, 0)) for key, x in arrays}
    return stored


def stacked(samples: Sequence[Array], dims: Sequence[Set]) -> Array:
    """The arrays of single samples as one, which is Ragged if one of their `dims` is a graph's."""
    if not (dims := _ragged_dims(dims)):
        return np.array(samples)
    lengths = np.array([sample.shape[: len(dims)] for sample in samples])
    flat = [
        x.reshape(count, *x.shape[len(dims) :])
        for x, count in zip(samples, lengths.prod(axis=1), strict=True)
    ]
    return Ragged.of(np.concatenate(flat), lengths, dims)


def concatenated(*arrays: Array) -> Array:
    """One after another, along the sample axis."""
    if not isinstance(arrays[0], Ragged):
        return np.concatenate(arrays)
    values, lengths = np.concatenate([x.values for x in arrays]), np.concatenate([x.lengths for x in arrays])
    return Ragged.of(values, lengths, arrays[0].dims, arrays[0].filler)


def taken(array: Array, rows: Any) -> Array:
    """Some samples, still without padding."""
    return array.take(rows) if isinstance(array, Ragged) else array[rows]


def entries(array: Array, rows: Any = None) -> Array:
    """The entries of all samples, or of some. Those of two arrays that are laid out alike correspond."""
    array = array if rows is None else taken(array, rows)
    return array.values if isinstance(array, Ragged) else array


def spans(array: Array) -> list[slice]:
    """Consecutive samples, few enough to hold their entries in memory. A plain array is there already."""
    if not isinstance(array, Ragged) or array.flat.size <= _ENTRIES_AT_ONCE:
        return [slice(None)]
    before = (counts := array.lengths.prod(axis=1)).cumsum() - counts
    cuts = np.flatnonzero(np.diff(before * prod(array.flat.shape[1:]) // _ENTRIES_AT_ONCE)) + 1
    return list(starmap(slice, pairwise([0, *cuts.tolist(), len(array)])))


def parts(array: Array) -> list[Array]:
    """The samples of each of its `spans`."""
    found = spans(array)
    return [taken(array, span) for span in found] if found[1:] else [array]


def entries_by_span(rows: Any, *arrays: Array) -> Iterator[list[Array]]:
    """The `entries` of these rows, in arrays that are laid out alike, for one of their `spans` at a time."""
    arrays = tuple(taken(array, rows) for array in arrays)
    return ([entries(array, span) for array in arrays] for span in spans(arrays[0]))


def laid_out_like(array: Array, values: Array) -> Array:
    """The inverse of `entries`."""
    return Ragged.of(values, array.lengths, array.dims, array.filler) if isinstance(array, Ragged) else values


def any_in_sample(array: Array, test: Callable[[Array], Array] = np.asarray) -> Array:
    """For each sample, whether any of its entries passes the test."""

    def in_part(part: Array) -> Array:
        passed = test(entries(part))
        passed = passed.any(axis=tuple(range(1, passed.ndim)))
        if not isinstance(part, Ragged):
            return passed
        ends = part.lengths.prod(axis=1).cumsum()
        return np.diff(np.concatenate([[0], passed.cumsum()])[ends], prepend=0) > 0

    return np.concatenate([in_part(part) for part in parts(array)])


def padded(tree: Nested, rows: Any = slice(None), sizes: Mapping[str, Any] | None = None) -> Batch:
    """Some samples as plain arrays, padded to `sizes` or else to the largest of them."""
    return tree_map(lambda x: x.take(rows).padded(sizes) if isinstance(x, Ragged) else x[rows], tree)
