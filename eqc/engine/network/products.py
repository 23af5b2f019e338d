"""The one operation of a contraction: add the product of two tensors, summed over some legs, to a third.

A tensor is an array of SIMD registers, with its lowest legs in their lanes. Shuffles line up the lanes of
tensors whose legs differ, so the same code runs a step and both halves of its adjoint.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from eqc.engine.statevector.native.lanes import (
    DOUBLES,
    FEATURES,
    INTEGERS,
    LANE_BITS,
    WIDTH,
    Lanes,
    call,
    constant,
    fma,
)
from eqc.engine.statevector.native.machine import Pointer, inlined, intrinsic, kernel
from eqc.engine.statevector.native.vectors import permuted, zero_like
from eqc.portable.arrays import Array

_IN_LANES = WIDTH - 1
_GATHERS = WIDTH * WIDTH


def shuffle_patterns() -> Array:
    """By a tensor's legs among the lanes' and by its first lane: the source of each lane, or -1 for zero.

    The first half spreads a tensor's entries over the lanes of all legs, and the second gathers them again.
    """
    memory = np.full(2 * WIDTH**3 + WIDTH, -1)
    first_aligned = -memory.ctypes.data // memory.itemsize % WIDTH
    patterns = memory[first_aligned:][: 2 * WIDTH**3].reshape(2, WIDTH, WIDTH, WIDTH)
    for legs, first in np.ndindex(WIDTH, WIDTH):
        own = [lane for lane in range(WIDTH) if lane & legs == lane]
        if first % len(own) == 0:
            patterns[0, legs, first] = [first + own.index(lane & legs) for lane in range(WIDTH)]
            patterns[1, legs, first, first : first + len(own)] = own
    return patterns.ravel()


@intrinsic
def _pext(_: Any, value: Any, mask: Any) -> Any:
    signature = types.int64(types.int64, types.int64)
    return signature, lambda _, builder, __, args: call(builder, "llvm.x86.bmi.pext.64", *args)


if "+bmi2" in FEATURES:
    _packed = _pext
else:

    @inlined
    def _packed(value: int, mask: int) -> int:
        """The bits of the value that the mask selects, side by side."""
        result, bit = 0, 1
        while value & mask:
            result |= bit if value & mask & -mask else 0
            mask, bit = mask & (mask - 1), bit << 1
        return result


@intrinsic
def _shuffled(_: Any, value: Any, patterns: Any, row: Any, zeroing: Any) -> Any:
    """Each lane takes the one that a row of the patterns names. Only with `zeroing` may that be -1."""
    if not isinstance(zeroing, types.BooleanLiteral):
        return None

    def shuffle(builder: Any, register: Any, pattern: Any) -> Any:
        if "+avx512f" in FEATURES:
            return call(builder, "llvm.x86.avx512.permvar.df.512", register, pattern)
        result, lanes = register, builder.and_(pattern, constant(INTEGERS, [_IN_LANES] * WIDTH))
        for lane in map(cgutils.int32_t, range(WIDTH)):
            entry = builder.extract_element(register, builder.extract_element(lanes, lane))
            result = builder.insert_element(result, entry, lane)
        return result

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        rows = builder.bitcast(args[1], ir.PointerType(INTEGERS))
        pattern = builder.load(builder.gep(rows, [args[2]]), align=8)
        registers = [shuffle(builder, each, pattern) for each in cgutils.unpack_tuple(builder, args[0])]
        if zeroing.literal_value:
            wanted = builder.icmp_signed(">=", pattern, constant(INTEGERS, [0] * WIDTH))
            registers = [builder.select(wanted, each, constant(DOUBLES, [0.0] * WIDTH)) for each in registers]
        return cgutils.pack_array(builder, registers)

    return value(value, patterns, types.int64, zeroing), emit


@inlined
def _spread(tensor: Pointer, legs: int, index: int, patterns: Pointer) -> Lanes:
    place = _packed(index, legs)
    row = (legs & _IN_LANES) * WIDTH + (place & _IN_LANES)
    return _shuffled(tensor[place >> LANE_BITS], patterns, row, False)


@kernel
def add_product(
    result: Pointer, a: Pointer, b: Pointer, kept: int, of_a: int, of_b: int, patterns: Pointer, anew: bool
) -> None:
    """The legs of the three are masks. `anew` overwrites the result."""
    summed = (of_a | of_b) & ~kept
    kept_rows, summed_rows, zero = kept & ~_IN_LANES, summed & ~_IN_LANES, zero_like(a[0])
    outer = 0
    while True:
        total, inner = zero, 0
        while True:
            index = outer | inner
            total = fma(_spread(a, of_a, index, patterns), _spread(b, of_b, index, patterns), total)
            inner = (inner - summed_rows) & summed_rows  # the next subset
            if not inner:
                break
        for bit in range(LANE_BITS):
            if summed >> bit & 1:
                total += permuted(total, 1 << bit)
        place = _packed(outer, kept)
        total = _shuffled(total, patterns, _GATHERS + (kept & _IN_LANES) * WIDTH + (place & _IN_LANES), True)
        if place & _IN_LANES or not anew:
            total += result[place >> LANE_BITS]
        result[place >> LANE_BITS] = total
        outer = (outer - kept_rows) & kept_rows
        if not outer:
            return
