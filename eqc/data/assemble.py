"""Stacking samples a few at a time, so that a large file never exists as Python objects all at once."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from eqc.engine.dispatch import require_fit
from eqc.engine.method import DoesNotFit
from eqc.ir.program import PRESENT, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import SAMPLES, Batch, Sample, SampleError, stack, typical_value
from eqc.samples.invalid import Invalid
from eqc.samples.lookups import check_lookups, has_data_lookups
from eqc.samples.trees import Nested, tree_map


class Stacker:
    """Checks samples against the spec's inputs and, if they will be simulated, with the engine."""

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
        """Bisects a group that is refused, to find every sample at fault."""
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
                require_fit(self._program, batch)
            if self._lookups:
                check_lookups(self._program, batch)
        except SampleError as error:
            raise Invalid(error.cause, error.diagnostic.help) from None
        except DoesNotFit as error:
            raise Invalid(f"it is too large: it {error.cause}", error.diagnostic.help) from None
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
    fillers = tree_map(lambda _: 0, batches[0])
    for name, graph in program.graphs.items():
        fillers[name]["nodes"] |= {feature.name: typical_value(feature) for feature in graph.nodes}
        fillers[name]["edges"] |= {feature.name: typical_value(feature) for feature in graph.edges}
    return tree_map(_concatenated, fillers, *batches)


def concatenated(trees: Sequence[Nested]) -> dict[str, Any]:
    """Trees of arrays, joined along their first axis and padded with zeros along the others."""
    return tree_map(partial(_concatenated, 0), *trees)


def stacked(trees: Sequence[Nested]) -> dict[str, Any]:
    """One tree of arrays from one for each sample."""
    return tree_map(_stacked, *trees)


def _concatenated(filler: Any, *arrays: Array) -> Array:
    shape = np.max([array.shape for array in arrays], axis=0)
    shape[0] = sum(map(len, arrays))
    whole, start = np.full(shape, filler, np.result_type(*{array.dtype for array in arrays})), 0
    for array in arrays:
        whole[(slice(start, start + len(array)), *map(slice, array.shape[1:]))] = array
        start += len(array)
    return whole


def _stacked(*values: Any) -> Array:
    if not np.ndim(values[0]) or len({array.shape for array in values}) == 1:
        return np.array(values)
    return _concatenated(0, *(array[None] for array in values))
