"""Operations on Lanes beyond arithmetic: parts, signs, shuffles, square roots, and sines and cosines."""

import math
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from eqc.engine.statevector.native.lanes import (
    DOUBLES,
    FEATURES,
    INTEGERS,
    LANE_BITS,
    WIDTH,
    Lanes,
    LanesType,
    Parts,
    call,
    constant,
    each,
    fma,
    multiply_add,
    operation,
    splat,
    widest,
)
from eqc.engine.statevector.native.machine import Pointer, inlined, intrinsic, kernel
from eqc.engine.statevector.series import COSINE_TAIL, REST_OF_PI, SINE_TAIL
from eqc.portable.precision import LARGE_ANGLE, LARGEST_NORM


@intrinsic
def zero_of_order(_: Any, tables: Any) -> Any:
    """A real zero with room for a derivative along each table after the first."""
    result = LanesType(1, 1 << (len(tables) - 1))
    return result(tables), lambda context, *_: context.get_constant_null(result)


@intrinsic
def zero_like(_: Any, value: Any) -> Any:
    return operation(value, (value,), lambda *_: [])


@intrinsic
def join(_: Any, real: Any, imaginary: Any) -> Any:
    """The complex value with these parts."""
    result = LanesType(2, widest(real, imaginary).components)
    return operation(result, (real, imaginary), lambda _, a, b: [a[0], b[0]])


@intrinsic
def real(_: Any, value: Any) -> Any:
    return operation(LanesType(1, value.components), (value,), lambda _, v: v[:1])


@intrinsic
def imag(_: Any, value: Any) -> Any:
    return operation(LanesType(1, value.components), (value,), lambda _, v: v[1:])


@intrinsic
def conj(_: Any, value: Any) -> Any:
    return operation(value, (value,), lambda builder, v: [v[0], *each(v[1:], builder.fneg)])


@intrinsic
def dual(_: Any, value: Any, change: Any) -> Any:
    """The value with one more direction, along which its derivative is `change`."""
    result = LanesType(value.parts, 2 * value.components)
    return operation(result, (value, change), lambda _, v, c: [a + b for a, b in zip(v, c, strict=True)])


@intrinsic
def dual_part(_: Any, value: Any, which: Any) -> Any:
    """The value (0) or the change (1) that `dual` has joined."""
    half = value.components // 2

    def build(builder: Any, parts: Parts, which: Any) -> Parts:
        second = builder.icmp_unsigned("!=", which, which.type(0))
        return [[builder.select(second, part[half + k], part[k]) for k in range(half)] for part in parts]

    return operation(LanesType(value.parts, half), (value, which), build)


@intrinsic
def signed(_: Any, value: Any, lane_mask: Any, negations: Any) -> Any:
    """Negate lane l once for each bit that l shares with the mask, and `negations` times more."""

    def build(builder: Any, value: Parts, lane_mask: Any, negations: Any) -> Parts:
        shared = builder.and_(splat(builder, lane_mask), constant(INTEGERS, range(WIDTH)))
        by_lane = constant(INTEGERS, [0] * WIDTH)
        for bit in range(LANE_BITS):
            by_lane = builder.xor(by_lane, builder.shl(shared, constant(INTEGERS, [63 - bit] * WIDTH)))
        by_lane = builder.and_(by_lane, constant(INTEGERS, [-(1 << 63)] * WIDTH))
        signs = builder.xor(by_lane, splat(builder, builder.shl(negations, negations.type(63))))
        flipped = each(value, lambda register: builder.xor(builder.bitcast(register, INTEGERS), signs))
        return each(flipped, lambda register: builder.bitcast(register, DOUBLES))

    return operation(value, (value, lane_mask, negations), build)


def _permute(builder: Any, register: Any, mask: Any) -> Any:
    """LLVM has no portable shuffle by a run-time pattern, so use the CPU's where it has one."""
    if "+avx512f" in FEATURES:
        pattern = builder.xor(splat(builder, mask), constant(INTEGERS, range(WIDTH)))
        return call(builder, "llvm.x86.avx512.permvar.df.512", register, pattern)
    if "+avx2" in FEATURES:
        doubled = splat(builder, builder.trunc(builder.add(mask, mask), cgutils.int32_t), 8)
        pattern = builder.xor(doubled, constant(doubled.type, range(8)))
        halves = builder.bitcast(register, ir.VectorType(ir.FloatType(), 8))
        return builder.bitcast(call(builder, "llvm.x86.avx2.permps", halves, pattern), DOUBLES)
    for bit in (1 << b for b in range(LANE_BITS)):
        pattern = constant(ir.VectorType(cgutils.int32_t, WIDTH), [k ^ bit for k in range(WIDTH)])
        wanted = builder.icmp_signed("!=", builder.and_(mask, mask.type(bit)), mask.type(0))
        register = builder.select(wanted, builder.shuffle_vector(register, register, pattern), register)
    return register


@intrinsic
def permuted(_: Any, value: Any, lane_mask: Any) -> Any:
    """Lane l takes the content of lane l ^ mask."""

    def build(builder: Any, value: Parts, lane_mask: Any) -> Parts:
        return each(value, lambda register: _permute(builder, register, lane_mask))

    return operation(value, (value, lane_mask), build)


@intrinsic
def where_below(_: Any, value: Any, limit: Any, below: Any, otherwise: Any) -> Any:
    """Choose lane by lane."""

    def build(builder: Any, value: Parts, limit: Parts, below: Parts, otherwise: Parts) -> Parts:
        chosen = builder.fcmp_ordered("<", value[0][0], limit[0][0])
        return [[builder.select(chosen, a, b) for a, b in zip(below[0], otherwise[0], strict=True)]]

    return operation(below, (value, limit, below, otherwise), build)


@intrinsic
def any_beyond(_: Any, value: Any, limit: Any) -> Any:
    """Whether any lane is further than the limit from zero."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        sizes = call(builder, f"llvm.fabs.v{WIDTH}f64", builder.extract_value(args[0], 0))
        lanes = builder.bitcast(builder.fcmp_ordered(">", sizes, splat(builder, args[1])), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", lanes, lanes.type(0))

    return types.boolean(value, types.float64), emit


@intrinsic
def nearest_integer(_: Any, value: Any) -> Any:
    """Round lane by lane. The result has no derivatives."""
    name = f"llvm.rint.v{WIDTH}f64"
    return operation(LanesType(1, 1), (value,), lambda builder, v: [[call(builder, name, v[0][0])]])


@intrinsic
def inverse_root(_: Any, value: Any) -> Any:
    """1 / sqrt(value). Each of Newton's steps makes further derivatives exact."""

    def build(builder: Any, square: Parts) -> Parts:
        def number(x: float) -> Parts:
            return [[constant(DOUBLES, [x] * WIDTH)]]

        def times(a: Parts, b: Parts) -> Parts:
            return multiply_add(builder, a, b, [])

        root = call(builder, f"llvm.sqrt.v{WIDTH}f64", square[0][0])
        guess = [[builder.fdiv(number(1.0)[0][0], root)]]
        for _ in range(value.components.bit_length() - 1):
            error = times(square, times(guess, guess))
            guess = times(guess, multiply_add(builder, error, number(-0.5), number(1.5)))
        return guess

    return operation(value, (value,), build)


@inlined
def _tails(square: Lanes) -> tuple[Lanes, Lanes]:
    cosine, sine = zero_like(square) + COSINE_TAIL[0], zero_like(square) + SINE_TAIL[0]
    for k in range(1, len(SINE_TAIL)):
        cosine, sine = fma(cosine, square, COSINE_TAIL[k]), fma(sine, square, SINE_TAIL[k])
    return cosine, sine


@inlined
def cos_sin(angle: Lanes) -> tuple[Lanes, Lanes]:
    """The cosine and the sine, to the last bit or two, from the series on [-π/2, π/2]."""
    multiples = nearest_integer(angle * (1 / math.pi))
    rest = fma(multiples, -REST_OF_PI, fma(multiples, -math.pi, angle))
    odd = fma(nearest_integer(multiples * 0.5), -2.0, multiples)
    sign = fma(odd * odd, -2.0, 1.0)
    square = rest * rest
    cosine, sine = _tails(square)
    return fma(cosine, square, 1.0) * sign, fma(sine, square, 1.0) * (rest * sign)


@kernel
def reduce_large_angles(angles: Pointer) -> None:
    """Bring a register's large angles within reach of `cos_sin`. The C library reduces any angle exactly."""
    for lane in range(WIDTH):
        if abs(angles[lane]) > LARGE_ANGLE:
            angles[lane] = math.atan2(math.sin(angles[lane]), math.cos(angles[lane]))


@inlined
def axis_angle_factors(square: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """cos r, sinc r and (1 - cos r sinc r) / r² as functions of r², all smooth at zero."""
    cosine, sine = _tails(square)
    inverse = inverse_root(where_below(square, LARGEST_NORM**2, square, square * math.nan))
    far_cosine, far_sine = cos_sin(square * inverse)
    far_sinc = far_sine * inverse
    far_bend = (1.0 - far_cosine * far_sinc) * (inverse * inverse)
    return (
        where_below(square, 2.0, fma(cosine, square, 1.0), far_cosine),
        where_below(square, 2.0, fma(sine, square, 1.0), far_sinc),
        where_below(square, 2.0, -fma(cosine * sine, square, cosine + sine), far_bend),
    )
