"""Batches of a data set's samples, each padded to the shape of its size class."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from eqc.data.dataset import Dataset
from eqc.engine.dispatch import candidates
from eqc.engine.structure import STRUCTURE, is_chosen_on_host, method_groups, with_structure
from eqc.ir.program import Program, Register
from eqc.portable.arrays import Array
from eqc.samples.batches import joined
from eqc.samples.encode import Batch, select
from eqc.samples.neighbours import with_neighbours
from eqc.samples.ragged import padded, taken
from eqc.samples.size_classes import KnownShapes, largest, size_classes, slots
from eqc.samples.stacking import Stack
from eqc.samples.trees import tree_map
from eqc.train.forward import x64_mode

_MOST_SLOTS = 50_000
"""In one chunk, unless one sample has more. It bounds the memory of a pass over large graphs."""
_MOST_KEPT_SLOTS = 8_000_000
"""Up to this size, classes are padded once and kept. Past it, each batch is padded and searched anew."""
_SURVEYED_AT_ONCE = 1024

ChunkSize = Callable[[int], int]
"""For the number of a class, how many of its samples to evaluate at once."""


class Batches:
    """Call it with rows for their batch: their `inputs`, and beside those, their share of each of `others`.

    Classes are chosen for about that many `passes` over the data. For prediction, they come from the shapes
    that are `known` for each method, and add to them.
    """

    def __init__(
        self,
        program: Program,
        dataset: Dataset,
        method: str,
        others: Batch,
        passes: int = 1,
        known: dict[int, KnownShapes] | None = None,
    ) -> None:
        self._program, self._method = program, method
        self._stored, self._extents = {"inputs": dataset.stored.inputs, **others}, dataset.stored.extents
        self.members: list[Array] = []
        """The rows of each class, in rising order."""
        self._sizes: list[Batch] = []
        for number, rows, registers in self._by_method(len(dataset)):
            if known is None:
                found = size_classes(self._extents, rows, registers, passes, bool(dataset.force_output))
                classes = [(members, largest(self._extents, members)) for members in found]
            else:
                shapes = known.setdefault(number, KnownShapes(program))
                classes = list(shapes.classes(self._extents, rows, registers, max(1, dataset.parts_left)))
            self.members += [members for members, _ in classes]
            self._sizes += [sizes for _, sizes in classes]
        self.classes = np.zeros(len(dataset), int)
        for number, rows in enumerate(self.members):
            self.classes[rows] = number
        total = sum(len(rows) * slots(sizes) for rows, sizes in zip(self.members, self._sizes, strict=True))
        self._keeps_classes = passes > 1 and total <= _MOST_KEPT_SLOTS
        self._kept: dict[int, Batch] = {}

    def _by_method(self, count: int) -> Iterator[tuple[int, Array, tuple[Register, ...]]]:
        """Each method, the rows that it is best for, and the registers that it holds in a state vector."""
        program, methods = self._program, np.zeros(count, int)
        if program.graphs and program.main.registers:
            for rows in np.split(np.arange(count), range(_SURVEYED_AT_ONCE, count, _SURVEYED_AT_ONCE)):
                methods[rows] = method_groups(program, padded(self._stored["inputs"], rows), self._method)
        for number in np.unique(methods):
            is_state_vector = candidates(self._method)[number] == "statevector"
            yield number, np.flatnonzero(methods == number), program.main.registers if is_state_vector else ()

    def __call__(self, rows: Array) -> Batch:
        """Rows of several classes are padded to the largest of them, in a shape that is compiled afresh."""
        number, places = self.find(rows)
        if (self.classes[rows] != number).any():
            batch = self._padded(rows, largest(self._extents, rows))
            return batch | {"inputs": with_structure(self._program, batch["inputs"], self._method)}
        kept = select(self._whole(number), places)
        if self._keeps_classes:
            return kept
        batch = self._padded(rows, self._sizes[number])
        return batch | {"inputs": batch["inputs"] | kept}

    def kept_classes(self, rows: Array) -> dict[int, Batch]:
        """By number, the whole of each class that has some of the rows, unless classes are not kept."""
        numbers = np.unique(self.classes[rows]).tolist() if self._keeps_classes else []
        return {number: self._whole(number) for number in numbers}

    def find(self, rows: Array) -> tuple[int, Array]:
        """For rows of one class, its number and their places in it."""
        number = int(self.classes[rows[0]])
        return number, np.searchsorted(self.members[number], rows)

    def _padded(self, rows: Array, sizes: Batch) -> Batch:
        batch = padded(self._stored, rows, sizes)
        widths = {name: graph["degree"] for name, graph in sizes.items()}
        return batch | {"inputs": with_neighbours(self._program, batch["inputs"], widths)}

    def _whole(self, number: int) -> Batch:
        """The batch of a whole class if those are kept, and else only what its method works out from it."""
        if number not in self._kept:
            batch: Batch = {"inputs": {}}
            if self._keeps_classes or self._is_planned(number):
                # Searching for neighbours takes several times the memory of its result.
                rows, step = self.members[number], 4 * self.most_at_once(number)
                pieces = (
                    self._padded(rows[k : k + step], self._sizes[number]) for k in range(0, len(rows), step)
                )
                batch = joined(*pieces)
                batch["inputs"] = with_structure(self._program, batch["inputs"], self._method)
            structure = {key: arrays for key, arrays in batch["inputs"].items() if key == STRUCTURE}
            self._kept[number] = batch if self._keeps_classes else structure
        return self._kept[number]

    def _is_planned(self, number: int) -> bool:
        """Whether the host chooses a class's method. One sample, padded like the rest, tells."""
        one = padded(self._stored["inputs"], self.members[number][:1], self._sizes[number])
        return is_chosen_on_host(self._program, one, self._method)

    def by_class(self, rows: Array) -> list[Array]:
        """The rows that each class has, in the order given."""
        return [rows[self.classes[rows] == number] for number in range(len(self.members))]

    def most_at_once(self, number: int) -> int:
        return max(1, _MOST_SLOTS // max(1, int(slots(self._sizes[number]))))

    def chunks(self, rows: Array, size: ChunkSize) -> Iterator[tuple[Array, Batch]]:
        """The rows, class by class, with their batches. Repeats fill a class's last, to keep its shape."""
        for number, own in enumerate(self.by_class(rows)):
            step = size(number) if len(own) else 1
            for first in range(0, len(own), step):
                yield own[first : first + step], self(np.resize(own[first : first + step], step))

    def map(
        self,
        function: Callable[[Batch], Any],
        rows: Array,
        size: ChunkSize,
        finish: Callable[[Batch, Batch], Batch],
        advance: Callable[[int], object] = lambda _: None,
    ) -> Batch:
        """A compiled function's results for rows in rising order.

        `finish` takes the results of one chunk and its inputs, and removes their padding.
        """
        order, results = [], Stack()
        for chunk, batch in self.chunks(rows, size):
            with x64_mode():
                result = jax.device_get(function(batch))
            advance(len(chunk))
            order.append(chunk)
            results.append(finish(select(result, slice(len(chunk))), batch["inputs"]))
        places = np.concatenate(order).argsort()
        return tree_map(lambda array: taken(array, places), results.joined())
