"""The entry point of the kernel of pairs: what one thread does with its samples, block after block."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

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
from eqc.engine.subspace.launch import Job
from eqc.engine.subspace.pairs import joined, tiles
from eqc.engine.subspace.pairs import kernel as kernels
from eqc.engine.subspace.pairs.kernel import Work, add_crossed, backward, clear, forward, overlap
from eqc.engine.subspace.rows import JOB, copy, kernel_of, load_rows, store_rows
from eqc.portable.precision import LARGEST_NORM

_TILE = tiles.Tile(0, 0, 0, 0, 0, 0, 0)


@kernel
def _load_angles(work: Work, registers: Pointer, inputs: Pointer, job: Job, first: int) -> None:
    """`registers` are the cosines and the sines, seen as whole registers."""
    angles, cosines, sines = as_doubles(work.angles), as_doubles(work.cosines), as_doubles(work.sines)
    count, width = job.angles * work.lanes, job.angles + job.initial
    for table in range(job.order + 1):
        rows = shifted(inputs, table * job.samples * width)
        load_rows(shifted(angles, table * count), work.lanes, rows, width, job.angles, job, first)
    for k in range(-(-count // WIDTH) * WIDTH):
        cosines[k] = angles[k] if k < count else 0.0
    for k in range(-(-count // WIDTH)):
        reduce_large_angles(shifted(cosines, k * WIDTH))
        registers[0][k], registers[1][k] = cos_sin(registers[0][k])
    for number in range(job.angles):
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
            row = (table * job.samples + min(first + lane, job.stop - 1)) * (job.angles + job.initial)
            for k in range(job.initial):
                part[positions[k] * work.lanes + lane] = inputs[row + job.angles + k]


@kernel
def _read(work: Work, values: Pointer, job: Job, first: int) -> None:
    for k in range(job.outputs):
        work.slopes[k] = overlap(work, job.angles + k, work.state, work.state, 1.0) * 0.5
    store_rows(as_doubles(work.slopes), work.lanes, values, job.outputs, job.outputs, job, first)


@kernel
def _begin_adjoint(work: Work, weights: Pointer, job: Job, first: int) -> None:
    load_rows(as_doubles(work.slopes), work.lanes, weights, job.outputs, job.outputs, job, first)
    clear(work, work.adjoint)
    for k in range(job.outputs):
        for s in range(0, job.size << job.order, job.size):
            u, v = shifted(work.adjoint, s), shifted(work.state, s)
            add_crossed(work, job.angles + k, u, v, work.zero + 1.0, work.slopes[k])


@kernel
def _store_slopes(work: Work, positions: Pointer, slopes: Pointer, job: Job, first: int) -> None:
    store_rows(as_doubles(work.slopes), work.lanes, slopes, job.angles + job.initial, job.angles, job, first)
    highest = as_doubles(shifted(work.adjoint, ((1 << job.order) - 1) * job.size))
    for lane in range(min(work.lanes, job.stop - first)):
        row = shifted(slopes, (first + lane) * (job.angles + job.initial))
        for k in range(job.initial):
            row[job.angles + k] = highest[positions[k] * work.lanes + lane]


@intrinsic
def zero_entry(_: Any, count: Any) -> Any:
    """An entry of the vector: a plain number if the constant `count` is 1, and otherwise a register."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind = types.float64 if count.literal_value == 1 else LanesType(1, 1)
    return kind(count), lambda context, *_: context.get_constant_null(kind)


@kernel
def _undo_one(work: Work, job: Job) -> None:
    if job.may_join and not job.order:
        joined.backward_joined(work)
    else:
        backward(work)


def _entry_point(count: int) -> Callable[..., None]:
    def work_through(fields: Any, tables: Any, arrays: Any, memory: Any) -> None:
        """`memory` is for the last fields of the Work."""
        job, register = pointer(fields, JOB)[0], zero_of_order(arrays[:1])
        spans, ends, positions = pointers((tables[2], tables[3], tables[4]), 0)
        inputs, forms, saved, slopes = pointers(arrays, 0.0)
        zero = zero_entry(count)
        fixed = pointer(tables[0], numba.int32(0)), pointer(tables[1], _TILE), spans, ends
        work = Work(job.size, job.angles, job.order, count, zero, *fixed, *aligned_pointers(memory, zero))
        for first in range(job.first, job.stop, count):
            _load_angles(work, aligned_pointers(memory[1:3], register), inputs, job, first)
            if job.backward and job.saved:
                copy(as_doubles(work.state), shifted(saved, first * job.size), count * job.size)
            else:
                _load_state(work, positions, inputs, job, first)
                forward(work)
            if job.backward:
                _begin_adjoint(work, forms, job, first)
                if count == 1:
                    _undo_one(work, job)
                else:
                    backward(work)
                _store_slopes(work, positions, slopes, job, first)
                continue
            _read(work, forms, job, first)
            if job.saved:
                copy(shifted(saved, first * job.size), as_doubles(work.state), count * job.size)

    return work_through


@cache
def compiled(count: int) -> Callable[..., None]:
    """The entry point for blocks of `count` samples, which is 1 or WIDTH."""
    return kernel_of(
        _entry_point(count), f"lanes{count}", (np.int32, *[np.int64] * 4), 7, kernels, joined, tiles
    )
