"""An estimate of the native executor's time, in passes over the state. The numbers are fitted to timings."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from eqc.engine.method import seconds_of
from eqc.engine.plan.stages import (
    CircuitPlan,
    EvolutionStage,
    LeafStage,
    LoopStage,
    Stage,
    is_diagonal,
    is_local,
)
from eqc.interpret.tensor import Axis, combine, constant
from eqc.portable.arrays import Array

_NANOSECONDS_PER_AMPLITUDE, _NANOSECONDS_PER_ROTATION = 0.19, 10
# Passes for a one-qubit rotation, a diagonal one that merges with others, any other, and a term of a series.
_ONE_QUBIT, _DIAGONAL, _OTHER, _TERM = 1.2, 0.5, 1.6, 25
_CACHED_QUBITS = 19
_LARGEST_MATRIX, _MATRIX = 16, 16  # its size, and the passes over size⁴ amplitudes that make it


class Work(NamedTuple):
    """For each sample. Gates that are known to be off do not count."""

    rotations: Array
    passes: Array


def work_of(plan: CircuitPlan) -> Work:
    rotations, local, others, ends = np.zeros((4, plan.sample.size))
    for leaf, count in _counted(plan.stages, (), plan.sample):
        rotations += count
        if is_local((leaf,)):
            local += count
            continue
        if isinstance(leaf, EvolutionStage):
            others += count * _evolution_passes(leaf, plan.qubits)
        else:
            others += count * (_DIAGONAL if is_diagonal((leaf,)) else _OTHER)
        ends += 2 * count
    # The one-qubit gates between two others merge into one pass, which costs as much as two.
    return Work(rotations, _ONE_QUBIT * np.minimum(local, 2 * (ends + plan.qubits)) + others)


def _evolution_passes(leaf: EvolutionStage, qubits: int) -> float:
    """By a series or, on a few wires, by a matrix that must first be made."""
    series = _TERM * leaf.letters.shape[0]
    if not (leaf.site.wires.is_static and leaf.letters.is_static):
        return series
    wires = combine(lambda _, on, letters: np.where(letters, on, -1), leaf.site.wires, leaf.letters).data
    listed = np.sort(wires.reshape(*wires.shape[:-2], prod(wires.shape[-2:])))
    size = 1 << int((np.diff(listed, prepend=-1) != 0).sum(axis=-1).max(initial=0))
    return min(series, size + (_MATRIX * size**4 >> qubits)) if size <= _LARGEST_MATRIX else series


def dense_seconds(qubits: int, passes: float, rotations: float) -> float:
    """For a value and a gradient on one state."""
    slowness = 1 + min(max(qubits - _CACHED_QUBITS, 0), 6) / 3  # as the state outgrows the caches
    amplitudes = seconds_of(1 << qubits, _NANOSECONDS_PER_AMPLITUDE * slowness)
    return float(passes * amplitudes + rotations * 1e-9 * _NANOSECONDS_PER_ROTATION)


def _counted(
    stages: tuple[Stage, ...], loops: tuple[Axis, ...], sample: Axis
) -> Iterator[tuple[LeafStage, Array]]:
    for stage in stages:
        if isinstance(stage, LoopStage):
            yield from _counted(stage.body, (*loops, stage.axis), sample)
            continue
        active = stage.site.active if stage.site.active and stage.site.active.is_static else constant(True)
        on = active.over((sample, *loops))
        yield stage, on.reshape(len(on), -1).sum(axis=1) * prod(a.size for a in loops if a not in active.axes)
