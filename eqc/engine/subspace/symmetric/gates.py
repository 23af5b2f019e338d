"""Operators on one register, in Numba: H, the parts of a general rotation, and the bands of a read.

A rotation is three ramps of phases, for its Euler angles, with H between them. Those angles are singular near
the identity, so derivatives come instead from the generators Σ g·σ, which are tridiagonal. An axis g is held
as its z, and as x + iy. Each function acts on the first `size` entries of its vectors.
"""

import math
from collections.abc import Callable

from eqc.engine.statevector.native.lanes import WIDTH, Lanes, fma
from eqc.engine.statevector.native.machine import Pointer, inlined, kernel, recast, shifted
from eqc.engine.statevector.native.vectors import (
    conj,
    imag,
    inverse_root,
    join,
    permuted,
    real,
    signed,
    where_below,
    zero_like,
)
from eqc.engine.subspace.symmetric.tape import PANEL, Band, TapeStep

HALF = WIDTH // 2


@inlined
def _fibre(vector: Pointer, step: TapeStep | Band, number: int) -> Pointer:
    """The register's amplitudes, `stride` apart, for one state of the other registers."""
    return shifted(vector, number // step.stride * step.stride * step.length + number % step.stride)


@kernel
def _panel(matrix: Pointer, vector: Pointer, length: int, results: Pointer) -> None:
    """PANEL entries of a product, whose sums stay in registers."""
    a = b = c = d = e = f = zero_like(vector[0])
    for j in range(length):
        x, row = vector[j], shifted(matrix, PANEL * j)
        a, b, c = fma(x, row[0], a), fma(x, row[1], b), fma(x, row[2], c)
        d, e, f = fma(x, row[3], d), fma(x, row[4], e), fma(x, row[5], f)
    results[0], results[1], results[2], results[3], results[4], results[5] = a, b, c, d, e, f


def _transform(pack: Callable[[Lanes], Lanes], unpack: Callable[[Lanes], Lanes]) -> Callable[..., None]:
    """Even entries come from the symmetric part of the register's vector, and odd ones from the rest.

    For an even number of wires, entries k and n - k also share their sums over even and over odd columns.
    """

    def transform(step: TapeStep, vector: Pointer, size: int, matrices: Pointer, spare: Pointer) -> None:
        length, stride, half, sums = step.length, step.stride, (step.length + 1) // 2, 1 + step.length % 2
        inner, computed, folded = -(-half // sums), -(-length // sums), recast(spare, pack(vector[0]))
        panels, results = -(-inner // PANEL), shifted(folded, 2 * sums * inner)
        for number in range(size // length):
            own = _fibre(vector, step, number)
            for j in range(sums * inner):
                near, far = pack(own[j * stride]), pack(own[(length - 1 - j) * stride])
                place = (j & sums - 1) * inner + (j >> sums - 1)
                folded[place], folded[sums * inner + place] = near + far, near - far
            for parity in range(2):
                for part in range(parity * sums, (parity + 1) * sums):
                    for panel in range(panels):
                        matrix = shifted(matrices, step.matrix + (part * panels + panel) * PANEL * inner)
                        target = shifted(results, ((part & sums - 1) * panels + panel) * PANEL)
                        _panel(matrix, shifted(folded, part * inner), inner, target)
                for k in range(parity, computed, 2):
                    total = results[k >> 1]
                    if sums == 2:
                        odd = results[panels * PANEL + (k >> 1)]
                        own[(length - 1 - k) * stride], total = unpack(total - odd), total + odd
                    own[k * stride] = unpack(total)

    return kernel(transform)


@inlined
def _unchanged(value: Lanes) -> Lanes:
    return value


@inlined
def _packed(value: Lanes) -> Lanes:
    """The lower lanes' real parts, and then their imaginary parts."""
    side = signed(zero_like(real(value)) + 1.0, HALF, 0)
    return where_below(side, 0.0, permuted(imag(value), HALF), real(value))


@inlined
def _unpacked(value: Lanes) -> Lanes:
    return join(value, permuted(value, HALF))


hadamard = _transform(_unchanged, _unchanged)
half_hadamard = _transform(_packed, _unpacked)
"""For the lower half of the lanes alone, with half the arithmetic."""


@kernel
def ramp(step: TapeStep, vector: Pointer, size: int, ratio: Lanes) -> None:
    """Multiply entry k by ratio^(k - n // 2), for a ratio on the unit circle."""
    middle = (step.length - 1) // 2
    for number in range(size // step.length):
        own, power = shifted(_fibre(vector, step, number), middle * step.stride), ratio
        for k in range(1, step.length - middle):
            own[k * step.stride] = own[k * step.stride] * power
            if k <= middle:
                own[-k * step.stride] = own[-k * step.stride] * conj(power)
            power = power * ratio


@inlined
def _unit(value: Lanes) -> Lanes:
    """Its phase, or 1 if it has none."""
    square = real(value * conj(value))
    value = value + where_below(square, 1e-100, zero_like(square) + 1.0, zero_like(square))
    return value * inverse_root(real(value * conj(value)))


@inlined
def euler_ratios(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The ramps of the unitary of determinant 1 that takes |0⟩ to a|0⟩ + b|1⟩, in running order."""
    b = join(-imag(b), real(b))
    first, second = conj(_unit(a)), _unit(b)
    middle = _unit(join(real(a * first), real(b * conj(second))))
    return first * conj(second), middle * middle, first * second


@inlined
def _ladder(step: TapeStep, k: int) -> float:
    """⟨k| ΣX |k - 1⟩."""
    return math.sqrt(k * (step.length - k))


@kernel
def add_generated(step: TapeStep, target: Pointer, source: Pointer, size: int, z: Lanes, xy: Lanes) -> None:
    """Add -i Σ g·σ of the source to the target."""
    along, up, down = join(zero_like(z), -z), join(imag(xy), -real(xy)), join(-imag(xy), -real(xy))
    for number in range(size // step.length):
        own, given = _fibre(target, step, number), _fibre(source, step, number)
        for k in range(step.length):
            here, below = k * step.stride, (k - 1) * step.stride
            own[here] = fma(along * float(step.length - 1 - 2 * k), given[here], own[here])
            if k:
                own[here] = fma(up * _ladder(step, k), given[below], own[here])
                own[below] = fma(down * _ladder(step, k), given[here], own[below])


@kernel
def overlaps(step: TapeStep, bra: Pointer, ket: Pointer, size: int) -> tuple[Lanes, Lanes]:
    """(u, v) such that Im ⟨bra| Σ g·σ |ket⟩ is u z + Im v (x + iy)."""
    u, v = zero_like(real(bra[0])), zero_like(bra[0])
    for number in range(size // step.length):
        left, right = _fibre(bra, step, number), _fibre(ket, step, number)
        for k in range(step.length):
            here, below = k * step.stride, (k - 1) * step.stride
            u = fma(imag(conj(left[here]) * right[here]), float(step.length - 1 - 2 * k), u)
            if k:
                crossed = fma(-left[below], conj(right[here]), conj(left[here]) * right[below])
                v = fma(crossed, _ladder(step, k), v)
    return u, v


@kernel
def add_band(band: Band, target: Pointer, source: Pointer, size: int, numbers: Pointer) -> None:
    """Add its product with the source to the target."""
    entries, zero = shifted(numbers, band.entries), zero_like(real(source[0]))
    for number in range(size // band.length):
        own, given = _fibre(target, band, number), _fibre(source, band, number)
        for k in range(max(0, -band.shift), band.length - max(0, band.shift)):
            entry, there = (
                join(zero + entries[2 * k], zero + entries[2 * k + 1]),
                (k + band.shift) * band.stride,
            )
            own[there] = fma(entry, given[k * band.stride], own[there])
