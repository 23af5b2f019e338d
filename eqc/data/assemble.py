"""Stacking samples a few at a time, so that a large file never exists as Python objects all at once."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from eqc.data.records import Invalid
from eqc.engine.memory import Footprint, TooLarge, qubit_counts, samples_at_once, usable_bytes
from eqc.ir.program import PRESENT, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import SAMPLES, Batch, Sample, SampleError, stack, typical_value
from eqc.samples.lookups import check_lookups, has_data_lookups

_STATE_AND_ADJOINT = Footprint(fixed=2, per_sample=0)


class Stacker:
    """Checks samples against the spec's inputs and, if they will be simulated, against the memory."""

    def __init__(self, program: Program, simulate: bool) -> None:
        self._program, self._lookups = program, has_data_lookups(program)
        self._simulate = simulate and bool(program.graphs)

    def __call__(self, samples: Sequence[Sample]) -> tuple[list[Batch], dict[int, Invalid]]:
        """The valid samples in order, as batches, and the fault of each of the others."""
        batches: list[Batch] = []
        faults: dict[int, Invalid] = {}
        self._stack(samples, 0, batches, faults)
        return batches, faults

    def _stack(
        self, samples: Sequence[Sample], first: int, batches: list[Batch], faults: dict[int, Invalid]
    ) -> None:
        try:
            batches.append(self._checked(samples))
        except Invalid as fault:
            if len(samples) == 1:
                faults[first] = fault
                return
            middle = len(samples) // 2
            self._stack(samples[:middle], first, batches, faults)
            self._stack(samples[middle:], first + middle, batches, faults)

    def _checked(self, samples: Sequence[Sample]) -> Batch:
        try:
            batch = stack(self._program, samples)
            if self._simulate:
                wires = int(qubit_counts(self._program, batch).max())
                samples_at_once(wires, _STATE_AND_ADJOINT, 1, usable_bytes())
            if self._lookups:
                check_lookups(self._program, batch)
        except SampleError as error:
            raise Invalid(error.cause, error.diagnostic.help) from None
        except TooLarge as error:
            cause = error.diagnostic.title.replace("the largest sample", "it is too large: it")
            raise Invalid(cause, error.diagnostic.help) from None
        return batch


def graph_bytes(batch: Batch) -> Array:
    """What each sample's graphs take without padding."""
    total = np.zeros(len(batch[SAMPLES]), int)
    for graph in batch.values():
        for part in graph.values() if isinstance(graph, Mapping) else ():
            total += part[PRESENT].sum(axis=1) * sum(array[0, 0].nbytes for array in part.values())
    return total


def joined(program: Program, batches: Sequence[Batch]) -> Batch:
    """One batch, with graphs padded as `stack` pads them."""
    fillers = {
        name: {part: {f.name: typical_value(f) for f in getattr(graph, part)} for part in ("nodes", "edges")}
        for name, graph in program.graphs.items()
    }
    result: Batch = concatenated(batches, fillers)
    return result


def concatenated(trees: Sequence[Any], fillers: Any = None) -> Any:
    """Trees of arrays, joined along their first axis and padded along the others."""
    if isinstance(trees[0], Mapping):
        return {
            key: concatenated([tree[key] for tree in trees], (fillers or {}).get(key)) for key in trees[0]
        }
    shape = np.max([array.shape for array in trees], axis=0)
    shape[0] = sum(map(len, trees))
    whole, start = np.full(shape, fillers or 0, np.result_type(*{array.dtype for array in trees})), 0
    for array in trees:
        whole[(slice(start, start + len(array)), *map(slice, array.shape[1:]))] = array
        start += len(array)
    return whole


def stacked(trees: Sequence[Any]) -> Any:
    """One tree of arrays from one for each sample."""
    if isinstance(trees[0], Mapping):
        return {key: stacked([tree[key] for tree in trees]) for key in trees[0]}
    if not np.ndim(trees[0]) or len({array.shape for array in trees}) == 1:
        return np.array(trees)
    return concatenated([array[None] for array in trees])
