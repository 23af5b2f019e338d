"""Sines and cosines of whole registers, to the last bit or two, with their derivatives."""

import math

from eqc.engine.statevector.native.lanes import WIDTH, Lanes, fma
from eqc.engine.statevector.native.machine import Pointer, inlined, kernel
from eqc.engine.statevector.native.vectors import inverse_root, nearest_integer, where_below, zero_like
from eqc.engine.statevector.series import COSINE_TAIL, REST_OF_PI, SINE_TAIL
from eqc.portable.precision import LARGE_ANGLE, LARGEST_NORM


@inlined
def _tails(square: Lanes) -> tuple[Lanes, Lanes]:
    cosine, sine = zero_like(square) + COSINE_TAIL[0], zero_like(square) + SINE_TAIL[0]
    for k in range(1, len(SINE_TAIL)):
        cosine, sine = fma(cosine, square, COSINE_TAIL[k]), fma(sine, square, SINE_TAIL[k])
    return cosine, sine


@inlined
def cos_sin(angle: Lanes) -> tuple[Lanes, Lanes]:
    """The cosine and the sine, from the series on [-π/2, π/2]."""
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
