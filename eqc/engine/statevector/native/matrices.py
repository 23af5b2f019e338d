"""Small complex matrices, stored row by row, and exp(-iH) for a Hermitian one.

By the Cayley-Hamilton theorem, every power of H is a combination of its first `size` powers. So Taylor's
series is summed on `size` numbers, modulo the characteristic polynomial, and takes no more matrix products.
Unlike eigenvectors, this is smooth where eigenvalues meet, so dual numbers give its derivatives.
"""

import math

import numpy as np

from eqc.engine.statevector.native.lanes import fma
from eqc.engine.statevector.native.machine import Pointer, kernel, recast, shifted
from eqc.engine.statevector.native.vectors import conj, join, real, zero_like

RADIUS = 4.0
"""The largest norm for which the series is summed. It loses a factor of exp(RADIUS) to cancellation."""
_SPARE_TERMS = 4  # each derivative loses one
_TAYLOR = np.array([(-1j) ** n / math.factorial(n) for n in range(40)])


@kernel
def clear(values: Pointer, count: int) -> None:
    for index in range(count):
        values[index] = zero_like(values[0])


@kernel
def copy(target: Pointer, source: Pointer, count: int) -> None:
    for index in range(count):
        target[index] = source[index]


@kernel
def multiply(target: Pointer, a: Pointer, b: Pointer, size: int) -> None:
    """The size is even."""
    for row in range(0, size * size, size):
        for column in range(0, size, 2):
            left = right = zero_like(a[0])
            for k in range(size):
                left = fma(a[row + k], b[k * size + column], left)
                right = fma(a[row + k], b[k * size + column + 1], right)
            target[row + column], target[row + column + 1] = left, right


@kernel
def dagger(target: Pointer, source: Pointer, size: int) -> None:
    for row in range(size):
        for column in range(size):
            target[row * size + column] = conj(source[column * size + row])


@kernel
def exponentiate(matrix: Pointer, size: int, norm: float, squarings: int) -> None:
    """Replace H, whose norm is at most RADIUS, with exp(-iH) to the power 2^squarings.

    The memory of `size` more matrices after it is scratch.
    """
    area, zero = size * size, zero_like(real(matrix[0]))
    for power in range(1, size - 1):
        multiply(shifted(matrix, power * area), shifted(matrix, (power - 1) * area), matrix, size)
    series = shifted(matrix, size * area)
    traces, lower = recast(shifted(series, size), zero), recast(shifted(series, size + size // 2), zero)

    # Newton's identities give H^size = Σ lower[k] H^(size - 1 - k) from the traces of H^(k + 1).
    for k in range(size):
        trace = zero
        for entry in range(area if k else 0):
            trace += real(conj(matrix[entry]) * matrix[(k - 1) * area + entry])
        for entry in range(0, 0 if k else area, size + 1):
            trace += real(matrix[entry])
        traces[k] = trace
        for j in range(k):
            trace = fma(-lower[j], traces[k - 1 - j], trace)
        lower[k], series[k] = trace * (1 / (k + 1)), join(zero, zero)

    terms, bound = 0, 1.0
    while bound > 1e-17:
        terms += 1
        bound *= norm / terms
    for n in range(terms + _SPARE_TERMS, -1, -1):
        top, carried = series[size - 1], join(zero + _TAYLOR[n].real, zero + _TAYLOR[n].imag)
        for k in range(size):
            series[k], carried = fma(top, lower[size - 1 - k], carried), series[k]

    for entry in range(area):
        total = join(zero, zero)
        for k in range(1, size):
            total = fma(series[k], matrix[(k - 1) * area + entry], total)
        matrix[entry] = total
    for entry in range(0, area, size + 1):
        matrix[entry] += series[0]
    for _ in range(squarings):
        multiply(series, matrix, matrix, size)
        for entry in range(area):
            matrix[entry] = series[entry]
