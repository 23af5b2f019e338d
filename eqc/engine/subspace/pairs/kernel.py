"""Plane rotations of a real vector, its quadratic forms, and their derivatives, in Numba.

An entry of the vector is a number for one sample, or a register with a sample in each lane. The generator G
of a rotation takes each of its pairs (a, b) to (b, -a). Gradients use the adjoint method.

For k directions, the vector has 2^k components: component s is the mixed derivative along the directions in
the set s. With angles θ + Σ εᵢvᵢ and εᵢ² = 0, a rotation is exp(θG) Π (1 + εᵢvᵢG).
"""

from collections.abc import Callable
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from eqc.engine.statevector.native.machine import Pointer, as_doubles, inlined, kernel, shifted

_SLICE_NORM = 2.0
"""On a slice of an exponential with this norm, eight-point Gauss-Legendre quadrature is exact to rounding."""
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_STEPS = tuple(np.diff([0, *(_NODES + 1) / 2, 1]).tolist())
_SHARES = (*(_WEIGHTS / 2).tolist(), 0.0)


class Work(NamedTuple):
    """A PairCircuit's tables, and one thread's memory."""

    size: int
    rotations: int
    order: int
    lanes: int
    zero: Any
    pairs: Pointer
    tiles: Pointer
    spans: Pointer
    ends: Pointer
    angles: Pointer
    """The angles, and then each direction."""
    cosines: Pointer
    sines: Pointer
    """For the terms of a sum, the sizes of their angles."""
    slopes: Pointer
    state: Pointer
    adjoint: Pointer
    spare: Pointer
    """Two vectors, for an exponential of several terms or for `joined`."""


def _reordering(dispatcher: Any) -> Any:
    """Let LLVM fuse products with sums and reorder the sums, so that it can vectorise a run."""
    dispatcher.targetoptions["fastmath"] = {"contract", "reassoc"}
    return dispatcher


def over_pairs(action: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that acts on the pairs of one rotation or form, in the vectors u and v, and sums the results.

    The action gets each vector twice, shifted for the first and for the second index. The tile's sign
    multiplies y and the result.
    """
    act = _reordering(inlined(action))

    def visit(work: Work, number: int, u: Pointer, v: Pointer, x: Any, y: Any) -> Any:
        total, pairs = work.zero, work.pairs
        for t in range(work.spans[2 * number], work.spans[2 * number + 1]):
            tile, part = work.tiles[t], work.zero
            signed = y * float(tile.sign)
            for outer in range(tile.outer_start, tile.outer_stop):
                first, second = tile.first + pairs[2 * outer], tile.second + pairs[2 * outer + 1]
                ua, ub, va, vb = shifted(u, first), shifted(u, second), shifted(v, first), shifted(v, second)
                if tile.inner_start < 0:
                    for k in range(tile.inner_stop):
                        part += act(ua, ub, va, vb, k, k, x, signed)
                else:
                    for k in range(tile.inner_start, tile.inner_stop):
                        i, j = np.int64(pairs[2 * k]), np.int64(pairs[2 * k + 1])
                        part += act(ua, ub, va, vb, i, j, x, signed)
            total += part * float(tile.sign)
        return total

    result: Callable[..., Any] = _reordering(kernel(visit))
    return result


@over_pairs
def _rotate(ua: Pointer, ub: Pointer, _a: Pointer, _b: Pointer, i: int, j: int, cos: Any, sin: Any) -> Any:
    a, b = ua[i], ub[j]
    ua[i], ub[j] = cos * a + sin * b, cos * b - sin * a
    return -0.0


@over_pairs
def _rotate_both(
    ua: Pointer, ub: Pointer, va: Pointer, vb: Pointer, i: int, j: int, cos: Any, sin: Any
) -> Any:
    """It also gives u·Gv."""
    a, b, c, d = ua[i], ub[j], va[i], vb[j]
    ua[i], ub[j] = cos * a + sin * b, cos * b - sin * a
    va[i], vb[j] = cos * c + sin * d, cos * d - sin * c
    return a * d - b * c


@over_pairs
def add_crossed(ua: Pointer, ub: Pointer, va: Pointer, vb: Pointer, i: int, j: int, sym: Any, by: Any) -> Any:
    """u += by · Gv if `sym` is -1. If it is 1, u += by · the gradient of the form at v."""
    ua[i] = ua[i] + by * vb[j]
    ub[j] = ub[j] + by * sym * va[i]
    return -0.0


@over_pairs
def _crossed(ua: Pointer, ub: Pointer, va: Pointer, vb: Pointer, i: int, j: int, sym: Any, _: Any) -> Any:
    return ua[i] * vb[j] + sym * ub[j] * va[i]


@over_pairs
def _add_to_rows(
    ua: Pointer, ub: Pointer, _a: Pointer, _b: Pointer, i: int, j: int, size: Any, _: Any
) -> Any:
    ua[i], ub[j] = ua[i] + size, ub[j] + size
    return -0.0


@kernel
def overlap(work: Work, number: int, u: Pointer, v: Pointer, sym: float) -> Any:
    """The highest derivative of u·Gv if `sym` is -1. If it is 1 and u is v, that of twice the form."""
    total, last = work.zero, (1 << work.order) - 1
    for s in range(last + 1):
        left, right = shifted(u, s * work.size), shifted(v, (last - s) * work.size)
        total += _crossed(work, number, left, right, work.zero + sym, work.zero)
    return total


@kernel
def clear(work: Work, vector: Pointer) -> None:
    for k in range(work.size << work.order):
        vector[k] = work.zero


@kernel
def _add_along(work: Work, number: int, u: Pointer, v: Pointer, direction: int, scale: float) -> None:
    """u += scale · ε · the direction's entry · Gv."""
    by, bit = work.angles[(direction + 1) * work.rotations + number] * scale, 1 << direction
    for s in range(1 << work.order):
        if s & bit:
            target, source = shifted(u, s * work.size), shifted(v, (s - bit) * work.size)
            add_crossed(work, number, target, source, work.zero - 1.0, by)


@kernel
def _turn(work: Work, number: int, vector: Pointer, sense: float) -> None:
    for s in range(1 << work.order):
        part = shifted(vector, s * work.size)
        _rotate(work, number, part, part, work.cosines[number], work.sines[number] * sense)
    for direction in range(work.order):
        _add_along(work, number, vector, vector, direction, sense)


@kernel
def _norm(work: Work, start: int) -> float:
    """Gershgorin's bound on the sum of generators, for the largest of the lanes that are finite."""
    clear(work, work.spare)
    for number in range(start, work.ends[start]):
        _add_to_rows(work, number, work.spare, work.spare, work.sines[number], work.zero)
    norm, sums = 0.0, as_doubles(work.spare)
    for k in range(work.size * work.lanes):
        norm = sums[k] if sums[k] > norm else norm
    return norm


@kernel
def _evolve(work: Work, start: int, vector: Pointer, time: float, norm: float) -> None:
    """Taylor's series of exp(time · Σ θG). Each direction costs it one power of the norm."""
    length = work.size << work.order
    term, power, bound = vector, 0, 1.0
    while bound > 1e-17:
        power += 1
        bound *= abs(time) * norm / (power - work.order) if power > work.order else 1.0
        following = shifted(work.spare, power % 2 * length)
        clear(work, following)
        for number in range(start, work.ends[start]):
            by = work.angles[number] * (time / power)
            for s in range(0, length, work.size):
                add_crossed(work, number, shifted(following, s), shifted(term, s), work.zero - 1.0, by)
            for direction in range(work.order):
                _add_along(work, number, following, term, direction, time / power)
        for k in range(length):
            vector[k] = vector[k] + following[k]
        term = following


@kernel
def forward(work: Work) -> None:
    start = 0
    while start < work.rotations:
        if work.ends[start] == start + 1:
            _turn(work, start, work.state, 1.0)
        else:
            norm = _norm(work, start)
            slices = max(1, ceil(norm / _SLICE_NORM))
            for _ in range(slices):
                _evolve(work, start, work.state, 1 / slices, norm)
        start = work.ends[start]


@kernel
def _undo_evolution(work: Work, start: int) -> None:
    """The slope of a term is the integral of λ·Gψ over the time of the evolution."""
    norm = _norm(work, start)
    slices = max(1, ceil(norm / _SLICE_NORM))
    for number in range(start, work.ends[start]):
        work.slopes[number] = work.zero
    for k in range(slices * len(_STEPS)):
        step, share = _STEPS[k % len(_STEPS)] / slices, _SHARES[k % len(_STEPS)] / slices
        _evolve(work, start, work.state, -step, norm)
        _evolve(work, start, work.adjoint, -step, norm)
        for number in range(start, work.ends[start]):
            work.slopes[number] += overlap(work, number, work.adjoint, work.state, -1.0) * share


@kernel
def backward(work: Work) -> None:
    """Undo each exponential on the state and on the adjoint, and note the slopes."""
    for start in range(work.rotations - 1, -1, -1):
        if start and work.ends[start - 1] > start:
            continue
        if work.ends[start] > start + 1:
            _undo_evolution(work, start)
        elif work.order:
            work.slopes[start] = overlap(work, start, work.adjoint, work.state, -1.0)
            _turn(work, start, work.state, -1.0)
            _turn(work, start, work.adjoint, -1.0)
        else:
            cos, sin = work.cosines[start], -work.sines[start]
            work.slopes[start] = _rotate_both(work, start, work.adjoint, work.state, cos, sin)
