"""Joining a data set's arrays as they are read, in bounded memory."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from eqc.portable.arrays import Array
from eqc.samples.encode import Batch
from eqc.samples.ragged import Ragged, parts
from eqc.samples.spool import Spool
from eqc.samples.trees import tree_map


class Stack:
    """Trees of like arrays, one after another along the sample axis."""

    def __init__(self) -> None:
        self._columns: Batch = {}

    def append(self, tree: Batch) -> None:
        self._columns = self._columns or tree_map(_Column, tree)
        tree_map(_Column.append, self._columns, tree)

    def joined(self) -> Batch:
        """Arrays with the same lengths, as the features of a graph's nodes have, share one copy of them."""
        layouts: list[Ragged] = []
        return tree_map(lambda column: column.joined(layouts), self._columns)


def joined(trees: Iterable[Batch]) -> Batch:
    stack = Stack()
    for tree in trees:
        stack.append(tree)
    return stack.joined()


class _Column:
    def __init__(self, first: Array) -> None:
        self._first, self._values = first, Spool(first.dtype)
        self._pieces: list[Array] = []
        """Plain arrays, or the lengths of Ragged ones."""

    def append(self, array: Array) -> None:
        if not isinstance(array, Ragged):
            self._pieces.append(array)
            return
        self._pieces.append(_narrowed(array.lengths))
        for part in parts(array):
            self._values.append(_narrowed(part.values))

    def joined(self, layouts: list[Ragged]) -> Array:
        if not isinstance(first := self._first, Ragged):
            return np.concatenate(self._pieces)
        flat = self._values.joined()
        lengths = np.concatenate(self._pieces, dtype=int)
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
