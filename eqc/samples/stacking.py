"""Joining a data set's arrays as they are read, in bounded memory."""

from dataclasses import replace
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from eqc.portable.arrays import Array
from eqc.samples.encode import Batch
from eqc.samples.ragged import Ragged
from eqc.samples.trees import tree_map

_MOST_BYTES_IN_MEMORY = 32 << 20
"""Of one array over a graph. A larger one goes to a temporary file, and is mapped from there."""


class Stack:
    """Trees of like arrays, one after another along the sample axis."""

    def __init__(self) -> None:
        self._columns: Batch = {}

    def append(self, tree: Batch) -> None:
        self._columns = self._columns or tree_map(lambda _: _Column(), tree)
        tree_map(_Column.append, self._columns, tree)

    def joined(self) -> Batch:
        """Arrays with the same lengths, as the features of a graph's nodes have, share one copy of them."""
        layouts: list[Ragged] = []
        return tree_map(lambda column: column.joined(layouts), self._columns)


class _Column:
    def __init__(self) -> None:
        self._pieces: list[Array] = []
        self._lengths: list[Array] = []
        self._first: Ragged | None = None
        self._file: IO[bytes] | None = None
        self._bytes = 0

    def append(self, array: Array) -> None:
        if not isinstance(array, Ragged):
            self._pieces.append(array)
            return
        self._first = self._first or array
        self._lengths.append(_narrowed(array.lengths))
        self._pieces.append(_narrowed(array.values))
        self._bytes += self._pieces[-1].nbytes
        if self._bytes > _MOST_BYTES_IN_MEMORY:
            # It has no name, so the system removes it with the last array that maps it.
            self._file = self._file or TemporaryFile()  # noqa: SIM115
            self._file.writelines(piece.astype(self._first.dtype).tobytes() for piece in self._pieces)
            self._pieces.clear()

    def joined(self, layouts: list[Ragged]) -> Array:
        if not (first := self._first):
            return np.concatenate(self._pieces)
        if self._file:
            with self._file as file:
                file.flush()
                flat = np.memmap(file, first.dtype, "r").reshape(-1, *first.flat.shape[1:])
        else:
            flat = np.concatenate(self._pieces)
        self._pieces.clear()
        lengths = np.concatenate(self._lengths, dtype=int)
        layout = next((known for known in layouts if np.array_equal(known.lengths, lengths)), None)
        if layout is None:
            layouts.append(layout := Ragged.of(flat, lengths, first.dims))
        return replace(layout, flat=flat, dims=first.dims, filler=first.filler, dtype=first.dtype)


def _narrowed(values: Array) -> Array:
    """As small integers, if that loses nothing. Most features of atoms and bonds are such."""
    for kind in (np.int8, np.int16) if values.dtype.kind in "if" else ():
        with np.errstate(invalid="ignore"):
            narrow = values.astype(kind)
        if narrow.astype(values.dtype).tobytes() == values.tobytes():
            return narrow
    return values
