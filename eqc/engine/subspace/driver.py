"""The kernel's entry point: it moves samples between JAX's rows and the lanes, block after block."""

import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from eqc.engine.host_kernels import array_type, digest_of, entry_point
from eqc.engine.statevector import series
from eqc.engine.statevector.native import lanes, machine, vectors
from eqc.engine.statevector.native.lanes import WIDTH, LanesType
from eqc.engine.statevector.native.machine import (
    Pointer,
    aligned_pointers,
    as_doubles,
    intrinsic,
    kernel,
    pointer,
    pointers,
    shifted,
)
from eqc.engine.statevector.native.vectors import cos_sin, reduce_large_angles, zero_of_order
from eqc.engine.subspace import kernel as kernels
from eqc.engine.subspace import tiles
from eqc.engine.subspace.kernel import Work, add_crossed, backward, clear, forward, overlap
from eqc.portable import precision
from eqc.portable.precision import LARGEST_NORM


class Job(NamedTuple):
    """A sample's row of inputs has its angles, and then its initial entries."""

    first: int = 0
    stop: int = 0
    """This thread's samples, out of `samples`."""
    samples: int = 0
    size: int = 0
    rotations: int = 0
    initial: int = 0
    forms: int = 0
    order: int = 0
    backward: int = 0
    """Whether `forms` holds weights and the gradient is wanted. Otherwise the values of the forms are."""
    saved: int = 0
    """Whether the final vectors are to be saved, or for a gradient, have been."""


_JOB, _TILE = Job(), tiles.Tile(0, 0, 0, 0, 0, 0, 0)


@kernel
def _load_angles(work: Work, registers: Pointer, inputs: Pointer, job: Job, first: int) -> None:
    """`registers` are the cosines and the sines, seen as whole registers."""
    angles, cosines, sines = as_doubles(work.angles), as_doubles(work.cosines), as_doubles(work.sines)
    count = job.rotations * work.lanes
    for table in range(job.order + 1):
        for lane in range(work.lanes):
            row = (table * job.samples + min(first + lane, job.stop - 1)) * (job.rotations + job.initial)
            for k in range(job.rotations):
                angles[table * count + k * work.lanes + lane] = inputs[row + k]
    for k in range(-(-count // WIDTH) * WIDTH):
        cosines[k] = angles[k] if k < count else 0.0
    for k in range(-(-count // WIDTH)):
        reduce_large_angles(shifted(cosines, k * WIDTH))
        registers[0][k], registers[1][k] = cos_sin(registers[0][k])
    for number in range(job.rotations):
        if work.ends[number] > number + 1 or (number and work.ends[number - 1] > number):
            for k in range(number * work.lanes, (number + 1) * work.lanes):
                angles[k] = angles[k] if abs(angles[k]) <= LARGEST_NORM else math.nan
                sines[k] = abs(angles[k])


@kernel
def _load_state(work: Work, positions: Pointer, inputs: Pointer, job: Job, first: int) -> None:
    clear(work, work.state)
    for table in range(job.order + 1):
        part = as_doubles(shifted(work.state, (1 << table >> 1) * job.size))
        for lane in range(work.lanes):
            row = (table * job.samples + min(first + lane, job.stop - 1)) * (job.rotations + job.initial)
            for k in range(job.initial):
                part[positions[k] * work.lanes + lane] = inputs[row + job.rotations + k]


@kernel
def _copy(target: Pointer, stride: int, source: Pointer, source_stride: int, count: int) -> None:
    for k in range(count):
        target[k * stride] = source[k * source_stride]


@kernel
def _read(work: Work, values: Pointer, job: Job, first: int) -> None:
    for k in range(job.forms):
        work.slopes[k] = overlap(work, job.rotations + k, work.state, work.state, 1.0) * 0.5
    for lane in range(min(work.lanes, job.stop - first)):
        row = shifted(values, (first + lane) * job.forms)
        _copy(row, 1, shifted(as_doubles(work.slopes), lane), work.lanes, job.forms)


@kernel
def _pull_back(
    work: Work, positions: Pointer, weights: Pointer, slopes: Pointer, job: Job, first: int
) -> None:
    own = as_doubles(work.slopes)
    for lane in range(work.lanes):
        row = shifted(weights, min(first + lane, job.stop - 1) * job.forms)
        _copy(shifted(own, lane), work.lanes, row, 1, job.forms)
    clear(work, work.adjoint)
    for k in range(job.forms):
        for s in range(0, job.size << job.order, job.size):
            u, v = shifted(work.adjoint, s), shifted(work.state, s)
            add_crossed(work, job.rotations + k, u, v, work.zero + 1.0, work.slopes[k])
    backward(work)
    highest = as_doubles(shifted(work.adjoint, ((1 << job.order) - 1) * job.size))
    for lane in range(min(work.lanes, job.stop - first)):
        row = shifted(slopes, (first + lane) * (job.rotations + job.initial))
        _copy(row, 1, shifted(own, lane), work.lanes, job.rotations)
        for k in range(job.initial):
            row[job.rotations + k] = highest[positions[k] * work.lanes + lane]


@intrinsic
def _zero(_: Any, count: Any) -> Any:
    """An entry of the vector: a plain number if the constant `count` is 1, and otherwise a register."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind = types.float64 if count.literal_value == 1 else LanesType(1, 1)
    return kind(count), lambda context, *_: context.get_constant_null(kind)


def _entry_point(count: int) -> Callable[..., None]:
    def work_through(pairs: Any, tables: Any, arrays: Any, memory: Any) -> None:
        """`tables` has the job and the PairCircuit's, and `memory` is for the last fields of the Work."""
        job, register = pointer(tables[0], _JOB)[0], zero_of_order(arrays[:1])
        spans, ends, positions = pointers(tables[2:], 0)
        inputs, forms, saved, slopes = pointers(arrays, 0.0)
        zero = _zero(count)
        fixed = pointer(pairs, numba.int32(0)), pointer(tables[1], _TILE), spans, ends
        work = Work(job.size, job.rotations, job.order, count, zero, *fixed, *aligned_pointers(memory, zero))
        for first in range(job.first, job.stop, count):
            _load_angles(work, aligned_pointers(memory[1:3], register), inputs, job, first)
            if job.backward and job.saved:
                _copy(as_doubles(work.state), 1, shifted(saved, first * job.size), 1, count * job.size)
            else:
                _load_state(work, positions, inputs, job, first)
                forward(work)
            if job.backward:
                _pull_back(work, positions, forms, slopes, job, first)
                continue
            _read(work, forms, job, first)
            if job.saved:
                _copy(shifted(saved, first * job.size), 1, as_doubles(work.state), 1, count * job.size)

    return work_through


@cache
def compiled(count: int) -> Callable[..., None]:
    """The entry point for blocks of `count` samples, which is 1 or WIDTH."""
    tables, reals = array_type(np.int64), array_type(np.float64)
    groups = types.UniTuple(tables, 5), types.UniTuple(reals, 4), types.UniTuple(reals, 7)
    modules = kernels, tiles, lanes, machine, vectors, series, precision
    name = f"lanes{count}_{digest_of(Path(str(module.__file__)) for module in modules)}"
    return entry_point(_entry_point(count), types.none(array_type(np.int32), *groups), name)
