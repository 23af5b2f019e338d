"""Steps on the expectations of all Pauli words, and their derivatives, in Numba.

A word's index has two bits for each wire. A step is a 3 × 3 matrix on one wire's X, Y and Z, or a fixed
permutation, with factors, of two wires' 16 words. An entry is a number, or a register with a sample in each
lane. For k directions, the vector has 2^k components, as in `eqc.engine.subspace.pairs.kernel`.

Undoing noise would magnify rounding errors. So a gradient keeps every √n-th of the n states, and works out
those between them again.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from eqc.engine.statevector.native.machine import (
    Pointer,
    aligned_pointers,
    as_doubles,
    kernel,
    pointer,
    pointers,
    shifted,
)
from eqc.engine.subspace.launch import Job
from eqc.engine.subspace.pairs.driver import zero_entry
from eqc.engine.subspace.rows import JOB, kernel_of, load_rows, store_rows


class Work(NamedTuple):
    """A TransferCircuit's tables, and one thread's memory."""

    job: Job
    zero: Any
    steps: Pointer
    """Three numbers for each: its matrix or permutation, and the lowest bit of each wire, or -1 for none."""
    moves: Pointer
    factors: Pointer
    matrices: Pointer
    """Their entries, and then those of each direction."""
    slopes: Pointer
    reads: Pointer
    states: Pointer
    adjoints: Pointer


@kernel
def _multiply(
    size: int, bit: int, m: Pointer, back: bool, source: Pointer, target: Pointer, adds: bool
) -> None:
    xx, yy, zz, x = m[0], m[4], m[8], 1 << bit
    xy, xz, yz = m[3 if back else 1], m[6 if back else 2], m[7 if back else 5]
    yx, zx, zy = m[1 if back else 3], m[2 if back else 6], m[5 if back else 7]
    for rest in range(size >> 2):
        k = (rest >> bit << bit + 2) | (rest & x - 1)
        a, b, c = source[k + x], source[k + 2 * x], source[k + 3 * x]
        a, b, c = xx * a + xy * b + xz * c, yx * a + yy * b + yz * c, zx * a + zy * b + zz * c
        if adds:
            a, b, c = a + target[k + x], b + target[k + 2 * x], c + target[k + 3 * x]
        else:
            target[k] = source[k]
        target[k + x], target[k + 2 * x], target[k + 3 * x] = a, b, c


@kernel
def _permute(work: Work, step: Pointer, back: bool, source: Pointer, target: Pointer) -> None:
    low, high, factors = step[1], step[2], shifted(work.factors, 16 * step[0])
    old, new = (
        shifted(work.moves, 32 * step[0] + 16 * back),
        shifted(work.moves, 32 * step[0] + 16 - 16 * back),
    )
    for rest in range(work.job.size << work.job.order >> 4):
        k = (rest >> low << low + 2) | (rest & (1 << low) - 1)
        k = (k >> high << high + 2) | (k & (1 << high) - 1)
        for word in range(16):
            target[k + new[word]] = source[k + old[word]] * factors[word]


@kernel
def _apply(work: Work, number: int, back: bool, source: Pointer, target: Pointer) -> None:
    """A step or, going `back`, its transpose."""
    step, size = shifted(work.steps, 3 * number), work.job.size
    if step[2] >= 0:
        _permute(work, step, back, source, target)
        return
    matrix = shifted(work.matrices, 9 * step[0])
    _multiply(size << work.job.order, step[1], matrix, back, source, target, False)
    for direction in range(work.job.order):
        change, bit = shifted(matrix, (direction + 1) * work.job.angles), 1 << direction
        for s in range(1 << work.job.order):
            if s & bit:
                lower, own = shifted(source, (s - bit) * size), shifted(target, s * size)
                _multiply(size, step[1], change, back, lower, own, True)


@kernel
def _note_slopes(work: Work, step: Pointer, adjoint: Pointer, state: Pointer) -> None:
    """By a matrix's entries, from the state before it and the adjoint after it."""
    size, bit, x = work.job.size, step[1], 1 << step[1]
    last, slopes = (1 << work.job.order) - 1, shifted(work.slopes, 9 * step[0])
    xx = xy = xz = yx = yy = yz = zx = zy = zz = work.zero
    for s in range(last + 1):
        u, v = shifted(adjoint, s * size), shifted(state, (last - s) * size)
        for rest in range(size >> 2):
            k = (rest >> bit << bit + 2) | (rest & x - 1)
            a, b, c = v[k + x], v[k + 2 * x], v[k + 3 * x]
            p, q, r = u[k + x], u[k + 2 * x], u[k + 3 * x]
            xx, xy, xz = xx + p * a, xy + p * b, xz + p * c
            yx, yy, yz = yx + q * a, yy + q * b, yz + q * c
            zx, zy, zz = zx + r * a, zy + r * b, zz + r * c
    slopes[0], slopes[1], slopes[2], slopes[3], slopes[4] = xx, xy, xz, yx, yy
    slopes[5], slopes[6], slopes[7], slopes[8] = yz, zx, zy, zz


@kernel
def _state(work: Work, number: int, interval: int) -> Pointer:
    """Where the state before this step is."""
    slot = number % 2
    if work.job.backward:
        slot = number % interval - 1 if number % interval else interval - 1 + number // interval
    return shifted(work.states, slot * (work.job.size << work.job.order))


@kernel
def _advance(work: Work, start: int, stop: int, interval: int) -> None:
    for number in range(start, stop):
        _apply(work, number, False, _state(work, number, interval), _state(work, number + 1, interval))


@kernel
def _pull_back(work: Work, count: int, interval: int) -> None:
    length = work.job.size << work.job.order
    for number in range(count - 1, -1, -1):
        if (number + 1) % interval == 0 and number + 1 < count:
            _advance(work, number + 1 - interval, number, interval)
        after = shifted(work.adjoints, (count - 1 - number) % 2 * length)
        if work.steps[3 * number + 2] < 0:
            _note_slopes(work, shifted(work.steps, 3 * number), after, _state(work, number, interval))
        _apply(work, number, True, after, shifted(work.adjoints, (count - number) % 2 * length))


@kernel
def _clear(work: Work, vector: Pointer) -> None:
    for k in range(work.job.size << work.job.order):
        vector[k] = work.zero


def _entry_point(lanes: int) -> Callable[..., None]:
    def work_through(fields: Any, tables: Any, arrays: Any, memory: Any) -> None:
        job, zero, count, interval = (
            pointer(fields, JOB)[0],
            zero_entry(lanes),
            len(tables[0]) // 3,
            tables[5][0],
        )
        steps, moves, ones, read = pointers((tables[0], tables[1], tables[3], tables[4]), 0)
        inputs, values, _, slopes = pointers(arrays, 0.0)
        work = Work(job, zero, steps, moves, pointer(tables[2], 0.0), *aligned_pointers(memory, zero))
        for first in range(job.first, job.stop, lanes):
            for table in range(job.order + 1):
                entries = as_doubles(shifted(work.matrices, table * job.angles))
                rows = shifted(inputs, table * job.samples * job.angles)
                load_rows(entries, lanes, rows, job.angles, job.angles, job, first)
            state = _state(work, 0, interval)
            _clear(work, state)
            for k in range(len(tables[3])):
                state[ones[k]] = zero + 1.0
            _advance(work, 0, count, interval)
            if job.backward:
                load_rows(as_doubles(work.reads), lanes, values, job.outputs, job.outputs, job, first)
                _clear(work, work.adjoints)
                for k in range(job.outputs):
                    work.adjoints[read[k]] = work.reads[k]
                _pull_back(work, count, interval)
                store_rows(as_doubles(work.slopes), lanes, slopes, job.angles, job.angles, job, first)
            else:
                highest = shifted(_state(work, count, interval), ((1 << job.order) - 1) * job.size)
                for k in range(job.outputs):
                    work.reads[k] = highest[read[k]]
                store_rows(as_doubles(work.reads), lanes, values, job.outputs, job.outputs, job, first)

    return work_through


@cache
def compiled(lanes: int) -> Callable[..., None]:
    """The entry point for blocks of that many samples, which is 1 or WIDTH."""
    tables = (np.int64, np.int64, np.float64, np.int64, np.int64, np.int64)
    return kernel_of(_entry_point(lanes), f"noisy{lanes}", tables, 5, sys.modules[__name__])
