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


def stack_valid(
    program: Program, samples: Sequence[Sample], simulate: bool
) -> tuple[list[Batch], dict[int, Invalid]]:
    """The valid samples in order, as batches, and the fault of each other one, found by bisection.

    With `simulate`, a graph is invalid if no simulation method can run it.
    """
    try:
        batch = stack(program, samples)
        if simulate and program.graphs:
            require_fit(program, batch)
        if has_data_lookups(program):
            check_lookups(program, batch)
        return [batch], {}
    except SampleError as error:
        fault = Invalid(error.cause, error.diagnostic.help)
    except DoesNotFit as error:
        fault = Invalid(f"it is too large: it {error.cause}", error.diagnostic.help)
    if len(samples) == 1:
        return [], {0: fault}
    middle = len(samples) // 2
    batches, faults = stack_valid(program, samples[:middle], simulate)
    later_batches, later_faults = stack_valid(program, samples[middle:], simulate)
    return batches + later_batches, faults | {middle + k: later for k, later in later_faults.items()}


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
