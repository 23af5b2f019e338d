"""Phases and Hadamard transforms in turn, in Numba, with a sample in each lane.

A vector has a component for each subset of the directions, as in eqc.engine.subspace.pairs.kernel. The
gradient reads each step's state back from the forward pass, which costs less than undoing the transforms.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from eqc.engine.statevector.native.lanes import WIDTH, fma
from eqc.engine.statevector.native.machine import (
    Pointer,
    aligned_pointers,
    as_doubles,
    inlined,
    kernel,
    pointer,
    pointers,
    shifted,
)
from eqc.engine.statevector.native.vectors import conj, cos_sin, imag, join, zero_like, zero_of_order
from eqc.engine.subspace.launch import Job
from eqc.engine.subspace.rows import JOB, copy, kernel_of, load_rows, store_rows
from eqc.engine.subspace.symmetric import tape
from eqc.engine.subspace.symmetric.tape import PANEL, TapeStep

_STEP = TapeStep(0, 0, 0, 0, 0)


class _Work(NamedTuple):
    job: Job
    terms: Pointer
    diagonals: Pointer
    matrices: Pointer
    angles: Pointer
    slopes: Pointer
    state: Pointer
    adjoint: Pointer
    folded: Pointer


@inlined
def _field(work: _Work, step: TapeStep, table: int, k: int) -> Any:
    total = zero_like(work.angles[0])
    for term in range(step.first_term, step.stop_term):
        angle = work.angles[table * work.job.angles + work.terms[2 * term]]
        total = fma(angle, work.diagonals[work.terms[2 * term + 1] * work.job.size + k], total)
    return total


@kernel
def _phase(work: _Work, step: TapeStep, vector: Pointer, sense: float) -> None:
    size, count = work.job.size, 1 << work.job.order
    for k in range(size if step.stop_term > step.first_term else 0):
        cos, sin = cos_sin(_field(work, step, 0, k))
        for s in range(count):
            vector[s * size + k] = vector[s * size + k] * join(cos, sin * -sense)
        for direction in range(work.job.order):
            change, bit = join(zero_like(cos), _field(work, step, direction + 1, k) * -sense), 1 << direction
            for s in range(count):
                if s & bit:
                    vector[s * size + k] = fma(change, vector[(s - bit) * size + k], vector[s * size + k])


@kernel
def _note_slopes(work: _Work, step: TapeStep) -> None:
    size, last = work.job.size, (1 << work.job.order) - 1
    for term in range(step.first_term, step.stop_term):
        total, diagonal = (
            work.slopes[work.terms[2 * term]],
            shifted(work.diagonals, work.terms[2 * term + 1] * size),
        )
        for s in range(last + 1):
            adjoint, state = shifted(work.adjoint, (last - s) * size), shifted(work.state, s * size)
            for k in range(size):
                total = fma(imag(conj(adjoint[k]) * state[k]), diagonal[k], total)
        work.slopes[work.terms[2 * term]] = total


@kernel
def _panel(matrix: Pointer, vector: Pointer, length: int, results: Pointer) -> None:
    """PANEL entries of a product, whose sums stay in registers."""
    a = b = c = d = e = f = zero_like(vector[0])
    for j in range(length):
        x, row = vector[j], shifted(matrix, PANEL * j)
        a, b, c = fma(x, row[0], a), fma(x, row[1], b), fma(x, row[2], c)
        d, e, f = fma(x, row[3], d), fma(x, row[4], e), fma(x, row[5], f)
    results[0], results[1], results[2], results[3], results[4], results[5] = a, b, c, d, e, f


@kernel
def _hadamard(work: _Work, step: TapeStep, vector: Pointer) -> None:
    """Even entries come from the symmetric part of the register's vector, and odd ones from the rest.

    For an even number of wires, entries k and n - k also share their sums over even and over odd columns.
    """
    length, stride, half, sums = step.length, step.stride, (step.length + 1) // 2, 1 + step.length % 2
    inner, computed = -(-half // sums), -(-length // sums)
    panels, results = -(-inner // PANEL), shifted(work.folded, 2 * sums * inner)
    for fibre in range((work.job.size << work.job.order) // length if length else 0):
        own = shifted(vector, fibre // stride * stride * length + fibre % stride)
        for j in range(sums * inner):
            near, far = own[j * stride], own[(length - 1 - j) * stride]
            place = (j & sums - 1) * inner + (j >> sums - 1)
            work.folded[place], work.folded[sums * inner + place] = near + far, near - far
        for parity in range(2):
            for part in range(parity * sums, (parity + 1) * sums):
                for panel in range(panels):
                    matrix = shifted(work.matrices, step.matrix + (part * panels + panel) * PANEL * inner)
                    target = shifted(results, (part % sums * panels + panel) * PANEL)
                    _panel(matrix, shifted(work.folded, part * inner), inner, target)
            for k in range(parity, computed, 2):
                if sums == 1:
                    own[k * stride] = results[k >> 1]
                else:
                    even, odd = results[k >> 1], results[panels * PANEL + (k >> 1)]
                    own[(length - 1 - k) * stride], own[k * stride] = even - odd, even + odd


@kernel
def _clear(numbers: Pointer, count: int) -> None:
    for k in range(count):
        numbers[k] = 0.0


def _work_through(fields: Any, tables: Any, arrays: Any, memory: Any) -> None:
    job, zero = pointer(fields, JOB)[0], zero_of_order(arrays[:1])
    steps, count = pointer(tables[0], _STEP), len(tables[0]) // len(_STEP)
    inputs, outputs, saved, slopes = pointers(arrays, 0.0)
    fixed = pointer(tables[1], 0), pointer(tables[2], 0.0), pointer(tables[3], 0.0)
    work = _Work(
        job, *fixed, *aligned_pointers(memory[:2], zero), *aligned_pointers(memory[2:5], join(zero, zero))
    )
    state, adjoint = as_doubles(work.state), as_doubles(work.adjoint)
    width, one = job.angles + job.initial, 2 * job.size * WIDTH
    numbers = one << job.order
    for first in range(job.first, job.stop, WIDTH):
        history = shifted(saved, first * job.saved) if job.saved else pointer(memory[5], 0.0)
        _clear(state, numbers)
        for table in range(job.order + 1):
            rows = shifted(inputs, table * job.samples * width)
            angles = shifted(as_doubles(work.angles), table * job.angles * WIDTH)
            load_rows(angles, WIDTH, rows, width, job.angles, job, first)
            part = shifted(state, (1 << table >> 1) * one)
            load_rows(part, WIDTH, shifted(rows, job.angles), width, job.initial, job, first)
        for number in range(0 if job.backward and job.saved else count):
            _phase(work, steps[number], work.state, 1.0)
            if job.backward or job.saved:
                copy(shifted(history, number * numbers), state, numbers)
            _hadamard(work, steps[number], work.state)
        if not job.backward:
            store_rows(shifted(state, numbers - one), WIDTH, outputs, job.outputs, job.outputs, job, first)
            continue
        _clear(adjoint, numbers)
        _clear(as_doubles(work.slopes), job.angles * WIDTH)
        load_rows(adjoint, WIDTH, outputs, job.outputs, job.outputs, job, first)
        for number in range(count - 1, -1, -1):
            _hadamard(work, steps[number], work.adjoint)
            copy(state, shifted(history, number * numbers), numbers)
            _note_slopes(work, steps[number])
            _phase(work, steps[number], work.adjoint, -1.0)
        store_rows(as_doubles(work.slopes), WIDTH, slopes, width, job.angles, job, first)
        store_rows(
            shifted(adjoint, numbers - one),
            WIDTH,
            shifted(slopes, job.angles),
            width,
            job.initial,
            job,
            first,
        )


@cache
def compiled() -> Callable[..., None]:
    return kernel_of(_work_through, "spins", (np.int64, np.int64, np.float64, np.float64), 6, tape)
