"""Runs one contraction for a range of samples: its steps forwards, and for a gradient backwards too.

A value carries its mixed derivatives along any number of directions, so one source serves every order.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np

from eqc.engine.host_kernels import array_type, digest_of, entry_point
from eqc.engine.network.products import add_product
from eqc.engine.statevector.native.lanes import LANE_BITS, WIDTH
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
from eqc.engine.statevector.native.vectors import conj, join, zero_like, zero_of_order

_HERE = Path(__file__).parent
_NATIVE = [_HERE.parent / "statevector/native" / name for name in ("lanes.py", "machine.py", "vectors.py")]
_DIGEST = digest_of([_HERE / "products.py", _HERE / "kernel.py", *_NATIVE])


class _Memory(NamedTuple):
    tensors: Pointer
    adjoints: Pointer
    patterns: Pointer


def run_samples(
    tables: Any, kets: int, sample: Any, inputs: Any, others: Any, samples: Any, memory: Any, patterns: Any
) -> None:
    """`tables` are ContractionTables, and `sample` has a SampleCircuit's slots and listed reads.

    `inputs` has the samples' numbers and each direction. `others` has the values to write, and the reads'
    weights and the gradient to add to, which are empty if none is wanted.
    """
    (loads, ket_steps, steps, parts, results), (slots, listed) = tables, sample
    zero = join(zero_of_order(inputs), zero_of_order(inputs))
    starts = aligned_pointers(memory, zero)
    work = _Memory(starts[0], starts[1], pointer(patterns, 0))
    numbers, (values, weights, gradients) = pointers(inputs, 0.0), pointers(others, 0.0)
    tensors, adjoints = as_doubles(work.tensors), as_doubles(work.adjoints)
    order, width, reads, backward = (
        len(inputs) - 1,
        inputs[0].shape[1],
        others[0].shape[1],
        others[2].size > 0,
    )
    every_direction = ((1 << order) - 1) * WIDTH
    for row in range(samples[0], samples[1]):
        _clear(work.tensors, 0, kets)
        for k in range(len(loads)):
            place, column = _place(loads[k, 0], order), row * width + _column(slots, loads[k, 1])
            for table in range(order + 1):
                tensors[place + (1 << table >> 1) * WIDTH] = loads[k, 2] * numbers[table][column]
        _forward(work, pointer(ket_steps, np.int32(0)), 0, len(ket_steps))
        for register in range(kets):
            work.tensors[kets + register] = conj(work.tensors[register])
        _clear(work.adjoints, 0, 2 * kets * backward)
        first_step = first_read = 0
        for part in range(len(parts)):
            _forward(work, pointer(steps, np.int32(0)), first_step, parts[part, 0])
            _clear(work.adjoints, 2 * kets, parts[part, 2] * backward)
            for read in range(first_read, parts[part, 1]):
                place, column = _place(2 * WIDTH * results[read], order), row * reads + listed[read]
                values[column] = tensors[place + every_direction]
                if backward:
                    adjoints[place] += weights[column]
            if backward:
                _backward(work, pointer(steps, np.int32(0)), first_step, parts[part, 0])
            first_step, first_read = parts[part, 0], parts[part, 1]
        if not backward:
            continue
        for register in range(kets):
            work.adjoints[register] += conj(work.adjoints[kets + register])
        _backward(work, pointer(ket_steps, np.int32(0)), 0, len(ket_steps))
        for k in range(len(loads)):
            # The result is the real part of a function whose derivatives these adjoints are.
            sign = -loads[k, 2] if loads[k, 0] & 1 else loads[k, 2]
            slope = adjoints[_place(loads[k, 0], order) + every_direction]
            gradients[row * width + _column(slots, loads[k, 1])] += sign * slope


@inlined
def _place(number: int, order: int) -> int:
    """Among the doubles of the registers, for a load's count of real and imaginary parts."""
    entry, part = number >> 1, number & 1
    return ((2 * (entry >> LANE_BITS) + part) * WIDTH << order) + (entry & (WIDTH - 1))


@inlined
def _column(slots: Any, source: int) -> int:
    return int(2 * slots[source >> 1] + (source & 1))


@kernel
def _clear(registers: Pointer, first: int, end: int) -> None:
    for register in range(first, end):
        registers[register] = zero_like(registers[0])


@kernel
def _forward(work: _Memory, steps: Pointer, first: int, end: int) -> None:
    for k in range(6 * first, 6 * end, 6):
        result, a, b = _operands(work.tensors, steps, k)
        add_product(result, a, b, steps[k + 3], steps[k + 4], steps[k + 5], work.patterns, True)


@kernel
def _backward(work: _Memory, steps: Pointer, first: int, end: int) -> None:
    for k in range(6 * end - 6, 6 * first - 6, -6):
        (_, a, b), (adjoint, to_a, to_b) = (
            _operands(work.tensors, steps, k),
            _operands(work.adjoints, steps, k),
        )
        kept, of_a, of_b = steps[k + 3], steps[k + 4], steps[k + 5]
        add_product(to_a, adjoint, b, of_a, kept, of_b, work.patterns, False)
        add_product(to_b, adjoint, a, of_b, kept, of_a, work.patterns, False)


@inlined
def _operands(registers: Pointer, steps: Pointer, k: int) -> tuple[Pointer, Pointer, Pointer]:
    return shifted(registers, steps[k]), shifted(registers, steps[k + 1]), shifted(registers, steps[k + 2])


@cache
def compiled(order: int) -> Callable[..., None]:
    """`run_samples` for that many directions."""
    integers, numbers, repeated = array_type(np.int32, 2), array_type(np.float64, 2), numba.types.UniTuple
    signature = (
        numba.types.Tuple([*[integers] * 4, array_type(np.int32)]),
        numba.int64,
        repeated(array_type(np.int64), 2),
        repeated(numbers, order + 1),
        repeated(numbers, 3),
        repeated(numba.int64, 2),
        repeated(array_type(np.float64), 2),
        array_type(np.int64),
    )
    return entry_point(run_samples, signature, f"run_samples{order}_{_DIGEST}")
