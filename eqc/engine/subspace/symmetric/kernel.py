"""The steps of a tape, in Numba, with a sample in each lane.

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
from eqc.engine.statevector.native.vectors import conj, cos_sin, imag, join, real, zero_like, zero_of_order
from eqc.engine.subspace.launch import Job
from eqc.engine.subspace.rows import JOB, copy, kernel_of, load_rows, store_rows
from eqc.engine.subspace.symmetric import gates, tape
from eqc.engine.subspace.symmetric.tape import Band, TapeStep

_STEP, _BAND = TapeStep(0, 0, 0, 0, 0, 0), Band(0, 0, 0, 0, 0, 0)


class _Work(NamedTuple):
    job: Job
    terms: Pointer
    numbers: Pointer
    angles: Pointer
    slopes: Pointer
    reads: Pointer
    state: Pointer
    adjoint: Pointer
    folded: Pointer
    gate: Pointer
    """The ramps of a step's gate, and then the axes of its turns."""
    images: Pointer
    """Two vectors, for the products of a read's factors."""


@inlined
def _field(work: _Work, step: TapeStep, table: int, k: int) -> Any:
    total = zero_like(work.angles[0])
    for term in range(step.first_term, step.first_turn):
        angle = work.angles[table * work.job.angles + work.terms[2 * term]]
        total = fma(angle, work.numbers[work.terms[2 * term + 1] + k], total)
    return total


@kernel
def _phase(work: _Work, step: TapeStep, vector: Pointer, sense: float) -> None:
    size, count = work.job.size, 1 << work.job.order
    for k in range(size if step.first_turn > step.first_term else 0):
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
    for term in range(step.first_term, step.first_turn):
        total, diagonal = work.slopes[work.terms[2 * term]], shifted(work.numbers, work.terms[2 * term + 1])
        for s in range(last + 1):
            adjoint, state = shifted(work.adjoint, (last - s) * size), shifted(work.state, s * size)
            for k in range(size):
                total = fma(imag(conj(adjoint[k]) * state[k]), diagonal[k], total)
        work.slopes[work.terms[2 * term]] = total


@kernel
def _multiply_out(work: _Work, step: TapeStep) -> None:
    """Note the ramps of the product of a step's turns, and then each turn's axis as seen from before them."""
    a, b = zero_like(work.gate[0]) + 1.0, zero_like(work.gate[0])
    for turn in range(step.first_turn, step.stop):
        axis, noted = shifted(work.numbers, work.terms[2 * turn + 1]), _axis(work, step, turn)
        xy = join(zero_like(real(a)) + axis[0], zero_like(real(a)) + axis[1])
        upper, lower = a * axis[2] + conj(xy) * b, xy * a - b * axis[2]
        noted[0], noted[1] = conj(a) * upper + conj(b) * lower, a * lower - b * upper
        cos, sin = cos_sin(work.angles[work.terms[2 * turn]])
        sine = join(zero_like(sin), -sin)
        a, b = a * cos + upper * sine, b * cos + lower * sine
    work.gate[0], work.gate[1], work.gate[2] = gates.euler_ratios(a, b)


@inlined
def _axis(work: _Work, step: TapeStep, turn: int) -> Pointer:
    return shifted(work.gate, 3 + 2 * (turn - step.first_turn))


@kernel
def _add_directions(work: _Work, step: TapeStep, turn: int, vector: Pointer, sense: float) -> None:
    """What one turn adds to the derivatives."""
    size, axis = work.job.size, _axis(work, step, turn)
    for direction in range(work.job.order):
        by, bit = (
            work.angles[(direction + 1) * work.job.angles + work.terms[2 * turn]] * sense,
            1 << direction,
        )
        for s in range(1 << work.job.order):
            if s & bit:
                target, source = shifted(vector, s * size), shifted(vector, (s - bit) * size)
                gates.add_generated(step, target, source, size, real(axis[0]) * by, axis[1] * by)


@kernel
def _undo_turns(work: _Work, step: TapeStep) -> None:
    """Note their slopes. Without directions the vectors do not change, so all share one pair of overlaps."""
    size, last = work.job.size, (1 << work.job.order) - 1
    u, v = zero_like(work.angles[0]), zero_like(work.gate[0])
    for turn in range(step.stop - 1, step.first_turn - 1, -1):
        axis, column = _axis(work, step, turn), work.terms[2 * turn]
        for s in range(last + 1):
            if last or turn == step.stop - 1:
                adjoint, state = shifted(work.adjoint, (last - s) * size), shifted(work.state, s * size)
                u, v = gates.overlaps(step, adjoint, state, size)
            work.slopes[column] += u * real(axis[0]) + imag(v * axis[1])
        _add_directions(work, step, turn, work.state, -1.0)
        _add_directions(work, step, turn, work.adjoint, -1.0)


@kernel
def _apply_gate(work: _Work, step: TapeStep, vector: Pointer, inverse: bool) -> None:
    size, turns = work.job.size << work.job.order, step.stop > step.first_turn
    for k in range(2 if turns else min(1, step.length)):
        if turns:
            gates.ramp(step, vector, size, conj(work.gate[2 - k]) if inverse else work.gate[k])
        if work.job.lanes < WIDTH:
            gates.half_hadamard(step, vector, size, work.numbers, work.folded)
        else:
            gates.hadamard(step, vector, size, work.numbers, work.folded)
    if turns:
        gates.ramp(step, vector, size, conj(work.gate[0]) if inverse else work.gate[2])


@kernel
def _clear(numbers: Pointer, count: int) -> None:
    for k in range(count):
        numbers[k] = 0.0


@kernel
def _read(work: _Work, bands: Pointer, count: int) -> None:
    """Set `work.reads` or, for a gradient, add to the adjoint what the weights there ask for."""
    size = work.job.size << work.job.order
    source = image = work.state
    for number in range(count):
        band = bands[number]
        if not number or band[:2] != bands[number - 1][:2]:
            source, image = image if band.factor else work.state, shifted(work.images, band.factor % 2 * size)
            _clear(as_doubles(image), 2 * WIDTH * size)
        gates.add_band(band, image, source, size, work.numbers)
        if number + 1 < count and bands[number + 1].read == band.read:
            continue
        if work.job.backward:
            weight = work.reads[band.read] * 2.0
            for k in range(size):
                work.adjoint[k] = fma(image[k], weight, work.adjoint[k])
            continue
        total = zero_like(work.reads[0])
        for s in range(0, size, work.job.size):
            for k in range(work.job.size):
                total += real(conj(work.state[size - work.job.size - s + k]) * image[s + k])
        work.reads[band.read] = total


def _work_through(fields: Any, tables: Any, arrays: Any, memory: Any) -> None:
    """A row of outputs has the reads, and then the final state if there is room for it."""
    job, zero = pointer(fields, JOB)[0], zero_of_order(arrays[:1])
    steps, count = pointer(tables[0], _STEP), len(tables[0]) // len(_STEP)
    bands, band_count = pointer(tables[1], _BAND), len(tables[1]) // len(_BAND)
    reads = bands[band_count - 1].read + 1 if band_count else 0
    inputs, outputs, saved, slopes = pointers(arrays, 0.0)
    fixed = pointer(tables[2], 0), pointer(tables[3], 0.0)
    work = _Work(
        job, *fixed, *aligned_pointers(memory[:3], zero), *aligned_pointers(memory[3:8], join(zero, zero))
    )
    state, adjoint, values = as_doubles(work.state), as_doubles(work.adjoint), as_doubles(work.reads)
    width, one, final = job.angles + job.initial, 2 * job.size * WIDTH, shifted(outputs, reads)
    numbers = one << job.order
    for first in range(job.first, job.stop, job.lanes):
        history = shifted(saved, first * job.saved) if job.saved else pointer(memory[8], 0.0)
        _clear(state, numbers)
        for table in range(job.order + 1):
            rows = shifted(inputs, table * job.samples * width)
            angles = shifted(as_doubles(work.angles), table * job.angles * WIDTH)
            load_rows(angles, WIDTH, rows, width, job.angles, job, first)
            part = shifted(state, (1 << table >> 1) * one)
            load_rows(part, WIDTH, shifted(rows, job.angles), width, job.initial, job, first)
        for k in range(0 if job.initial else job.size):
            work.state[k] = join(zero + work.numbers[k], zero)
        for number in range(0 if job.backward and job.saved else count):
            step = steps[number]
            _phase(work, step, work.state, 1.0)
            _multiply_out(work, step)
            for turn in range(step.first_turn, step.stop):
                _add_directions(work, step, turn, work.state, 1.0)
            if job.backward or job.saved:
                copy(shifted(history, number * numbers), state, numbers)
            _apply_gate(work, step, work.state, False)
        if not job.backward:
            _read(work, bands, band_count)
            store_rows(values, WIDTH, outputs, job.outputs, reads, job, first)
            store_rows(
                shifted(state, numbers - one), WIDTH, final, job.outputs, job.outputs - reads, job, first
            )
            continue
        _clear(adjoint, numbers)
        _clear(as_doubles(work.slopes), job.angles * WIDTH)
        load_rows(values, WIDTH, outputs, job.outputs, reads, job, first)
        load_rows(adjoint, WIDTH, final, job.outputs, job.outputs - reads, job, first)
        for number in range(count - 1, -1, -1):
            step = steps[number]
            copy(state, shifted(history, number * numbers), numbers)
            if number == count - 1:
                _read(work, bands, band_count)
            _multiply_out(work, step)
            _apply_gate(work, step, work.adjoint, True)
            _undo_turns(work, step)
            _note_slopes(work, step)
            _phase(work, step, work.adjoint, -1.0)
        store_rows(as_doubles(work.slopes), WIDTH, slopes, width, job.angles, job, first)
        highest = shifted(adjoint, numbers - one)
        store_rows(highest, WIDTH, shifted(slopes, job.angles), width, job.initial, job, first)


@cache
def compiled() -> Callable[..., None]:
    return kernel_of(_work_through, "spins", (*[np.int64] * 3, np.float64), 9, gates, tape)
