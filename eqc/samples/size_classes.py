"""Sorting samples into a few classes of like size. Each class is padded to one shape, and compiled once.

Sizes are trees, by graph, as `sizes.extents` gives them: of arrays with an entry for each sample, or of
plain numbers for a class.
"""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from eqc.ir.program import Program, Register
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, select
from eqc.samples.trees import Nested, tree_leaves, tree_map

MOST_CLASSES = 8
_MOST_WITH_FORCES = 4
"""A force field's compiled step and evaluation keep some 80 MB for each class."""
_LEAST_SAVING = 0.05
"""The share of all work that one more class must save."""
_COMPILATION = 500_000
"""What compiling for one more class takes, in the unit of `work`."""
_AMPLITUDES_PER_SLOT = 300
_WIDEST_STATE = 30
_NARROW_CIRCUIT = 100
"""What a circuit of up to a dozen qubits takes, however it is padded."""


def slots(sizes: Nested) -> Array:
    """The nodes, edges and entries of neighbour tables that a sample of this size is padded to."""
    return sum(graph["nodes"] * (1 + graph["degree"]) + graph["edges"] for graph in sizes.values())


def work(registers: Sequence[Register], sizes: Nested) -> Array:
    """Roughly what a sample of this size takes, in slots. Its `registers` are those of a state vector."""
    qubits = sum(
        prod(
            sizes[dim.graph][dim.part] if isinstance(dim, GraphSet) else dim.size or 0
            for dim in register.dims
        )
        for register in registers
    )
    state = qubits * 2.0 ** np.minimum(qubits, _WIDEST_STATE) / _AMPLITUDES_PER_SLOT
    return slots(sizes) + (np.maximum(state, _NARROW_CIRCUIT) if registers else 0)


def largest(sizes: Nested, rows: Array) -> Batch:
    return tree_map(lambda counts: int(counts[rows].max(initial=1)), sizes)


def size_classes(
    sizes: Nested, rows: Array, registers: Sequence[Register], passes: int, forces: bool = False
) -> list[Array]:
    """The rows, divided for that many passes over them. The class whose split saves most is split first."""

    def cost(members: Array) -> float:
        return float(len(members) * work(registers, largest(sizes, members)))

    classes = [rows]
    while sizes and len(classes) < (_MOST_WITH_FORCES if forces else MOST_CLASSES):
        splits = [_best_split(registers, sizes, members) for members in classes]
        savings = [cost(whole) - sum(map(cost, parts)) for whole, parts in zip(classes, splits, strict=True)]
        best = int(np.argmax(savings))
        if savings[best] < max(_LEAST_SAVING * sum(map(cost, classes)), _COMPILATION / passes):
            break
        classes[best : best + 1] = splits[best]
    return classes


def _best_split(registers: Sequence[Register], sizes: Nested, members: Array) -> list[Array]:
    """Into those below and above a threshold on one of the sizes."""
    best, parts = np.inf, [members]
    for counts in tree_leaves(sizes):
        order = members[np.argsort(counts[members], kind="stable")]
        below, above = (
            np.arange(1, len(order) + 1)
            * work(registers, tree_map(np.maximum.accumulate, select(sizes, rows)))
            for rows in (order, order[::-1])
        )
        costs = np.where(np.diff(counts[order]) > 0, below[:-1] + above[::-1][1:], np.inf)
        if costs.min(initial=np.inf) < best:
            best, parts = costs.min(), list(map(np.sort, np.split(order, [costs.argmin() + 1])))
    return parts


def rounded_up(program: Program, sizes: Nested) -> Batch:
    """To one of four sizes in each doubling, so that like samples that come one by one share compilations.

    A model with a qubit for each node or edge keeps its sizes.
    """
    if any(isinstance(dim, GraphSet) for register in program.main.registers for dim in register.dims):
        return dict(sizes)

    def rounded(count: int) -> int:
        step = 1 << max(0, count.bit_length() - 3)
        return -(-count // step) * step

    return tree_map(rounded, sizes)


class KnownShapes:
    """Classes for predicting a file a part at a time. Later parts reuse the shapes of earlier ones."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._shapes: list[Batch] = []

    def classes(
        self, sizes: Nested, rows: Array, registers: Sequence[Register], parts: int
    ) -> Iterator[tuple[Array, Batch]]:
        """Each class's rows and shape. A new shape must pay for itself within that many `parts`."""
        own, least, chosen = select(sizes, rows), np.full(len(rows), np.inf), np.zeros(len(rows), int)
        offers = [largest(sizes, members) for members in size_classes(sizes, rows, registers, parts)]
        offers.sort(key=lambda shape: -work(registers, shape))
        for shape in [*self._shapes, *offers]:
            is_known = shape in self._shapes
            if not is_known and np.isinf(least).any():  # The next part's largest may be larger still.
                shape = rounded_up(self._program, shape)
            cost = work(registers, shape)
            better = np.all([cost < least, *tree_leaves(tree_map(np.less_equal, own, shape))], axis=0)
            if not is_known and (least[better] - cost).sum() > _COMPILATION / parts:
                self._shapes.append(shape)
            if shape in self._shapes:
                least[better], chosen[better] = cost, self._shapes.index(shape)
        for number in np.unique(chosen):
            yield rows[chosen == number], self._shapes[number]
