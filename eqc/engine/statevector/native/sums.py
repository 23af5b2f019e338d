"""Weighted sums of Pauli words: their products with a state, their expectations, and their exponentials.

(Pψ)[i] = (-i)^|x & z| (-1)^|z & i| ψ[i ^ x]. `extra_power` is 0 for P itself and 1 for the generator -iP.
Diagonal words all go at once: Σ w[z] (-1)^|z & i| is the Walsh-Hadamard transform of their weights w.
A call with `low` and `high` acts on those rows of the state.

exp(-iH) for terms that do not commute is the Chebyshev series of eqc.engine.statevector.series. Its
recurrence also runs backward, as φₖ₋₁ = φₖ₊₁ - 2Kφₖ, so the gradient stores no intermediate states.
"""

import math
from typing import NamedTuple

import numpy as np

from eqc.engine.statevector.native.lanes import WIDTH, Lanes, fma
from eqc.engine.statevector.native.machine import (
    Pointer,
    as_doubles,
    bit_count,
    inlined,
    kernel,
    pasted,
    shifted,
)
from eqc.engine.statevector.native.records import KernelOp, TapeItem, Workspace
from eqc.engine.statevector.native.vectors import conj, cos_sin, imag, join, permuted, real, signed, zero_like
from eqc.engine.statevector.series import chebyshev
from eqc.portable.precision import LARGEST_NORM

SPARE_STATES = 4

_RADII = (0.5, 1.0, 2.0, 4.0, 6.0, 8.0, 12.0, 16.0, 24.0, 32.0)
_STARTS = tuple(np.cumsum([0, *(len(chebyshev(radius)) for radius in _RADII)]).tolist())
_SERIES = np.concatenate([chebyshev(radius) for radius in _RADII])


class SplitWord(NamedTuple):
    """An item's word, times (-i)^phase_power, split into what it does to rows and to lanes."""

    x_row: int
    x_lane: int
    z_row: int
    z_lane: int
    phase_power: int


@inlined
def split_word(item: TapeItem, lane_bits: int, extra_power: int) -> SplitWord:
    """The item's signed word."""
    lanes = (1 << lane_bits) - 1
    phase_power = bit_count(item.x & item.z) + extra_power + 2 * item.negations
    return SplitWord(item.x >> lane_bits, item.x & lanes, item.z >> lane_bits, item.z & lanes, phase_power)


@inlined
def times_minus_i(value: Lanes) -> Lanes:
    return join(imag(value), -real(value))


@inlined
def _moved(state: Pointer, row: int, word: SplitWord) -> Lanes:
    """One row of the word applied to the state, but for its sign."""
    value = state[row ^ word.x_row]
    if word.x_lane:
        value = permuted(value, word.x_lane)
    return times_minus_i(value) if word.phase_power & 1 else value


@kernel
def _transform(field: Pointer, size: int) -> None:
    """The Walsh-Hadamard transform in place, two bits to a pass."""
    step = 1
    while 4 * step <= size:
        for group in range(size >> 2):
            at = 4 * group - 3 * (group & (step - 1))
            a, b, c, d = field[at], field[at + step], field[at + 2 * step], field[at + 3 * step]
            a, b, c, d = a + b, a - b, c + d, c - d
            field[at], field[at + step] = a + c, b + d
            field[at + 2 * step], field[at + 3 * step] = a - c, b - d
        step *= 4
    for at in range(size - step):
        a, b = field[at], field[at + step]
        field[at], field[at + step] = a + b, a - b


@inlined
def _in_tile(value: Lanes, word: SplitWord, low: int) -> Lanes:
    """Give a diagonal word's weight the signs that the transform within one tile cannot see."""
    return signed(value, word.z_lane, bit_count(low & word.z_row) + (word.phase_power >> 1))


@kernel
def _spread(work: Workspace, op: KernelOp, low: int, high: int) -> bool:
    """Put the sum of the diagonal terms, row by row, in `work.field`, if there are any."""
    size, found = high - low, False
    for position in range(op.first, op.stop):
        item = work.items[position]
        if item.x:
            continue
        for row in range(0 if found else size):
            work.field[row] = zero_like(work.field[0])
        found, word = True, split_word(item, work.lane_bits, 0)
        work.field[word.z_row & (size - 1)] += _in_tile(work.angles[item.slot], word, low)
    if found:
        _transform(work.field, size)
    return found


@kernel
def add_sum(
    work: Workspace,
    op: KernelOp,
    extra_power: int,
    factor: float,
    source: Pointer,
    target: Pointer,
    low: int,
    high: int,
) -> None:
    """Add `factor` times the op's sum, applied to the source, to the target."""
    if _spread(work, op, low, high):
        for row in range(low, high):
            value = times_minus_i(source[row]) if extra_power else source[row]
            target[row] = fma(work.field[row - low] * factor, value, target[row])
    position = op.first
    while position < op.stop:
        item, other = work.items[position], work.items[min(position + 1, op.stop - 1)]
        word = split_word(item, work.lane_bits, extra_power)
        second = split_word(other, work.lane_bits, extra_power)
        # Two words with equal x, and both real or both imaginary, such as XX and YY, share a pass.
        alike = other.x == item.x and not (word.phase_power ^ second.phase_power) & 1
        paired = alike and position + 1 < op.stop
        position += 1 + paired
        if not item.x:
            continue
        a = signed(work.angles[item.slot] * factor, word.z_lane, word.phase_power >> 1)
        b = zero_like(a)
        if paired:
            b = signed(work.angles[other.slot] * factor, second.z_lane, second.phase_power >> 1)
        weights = work.field
        weights[0], weights[1], weights[2], weights[3] = a + b, b - a, a - b, -(a + b)
        for row in range(low, high):
            signs = (bit_count(row & word.z_row) & 1) + 2 * (bit_count(row & second.z_row) & 1)
            target[row] = fma(weights[signs], _moved(source, row, word), target[row])


@inlined
def _overlap(word: SplitWord, bra: Pointer, ket: Pointer, low: int, high: int) -> Lanes:
    """The real part of <bra|word|ket>, lane by lane."""
    total = zero_like(real(bra[0]))
    for row in range(low, high):
        total += signed(real(conj(bra[row]) * _moved(ket, row, word)), 0, bit_count(row & word.z_row))
    return signed(total, word.z_lane, word.phase_power >> 1)


@kernel
def add_overlaps(
    work: Workspace,
    op: KernelOp,
    extra_power: int,
    factor: float,
    bra: Pointer,
    ket: Pointer,
    totals: Pointer,
    low: int,
    high: int,
) -> None:
    """Add `factor` times the real part of <bra|word|ket> to the total of each word's slot."""
    size, transformed = high - low, False
    for position in range(op.first, op.stop):
        item = work.items[position]
        word = split_word(item, work.lane_bits, extra_power)
        if item.x:
            value = _overlap(word, bra, ket, low, high)
        else:
            if not transformed:
                for row in range(low, high):
                    product = conj(bra[row]) * ket[row]
                    work.field[row - low] = imag(product) if extra_power else real(product)
                _transform(work.field, size)
                transformed = True
            value = _in_tile(work.field[word.z_row & (size - 1)], word, low)
        totals[item.slot] = fma(value, factor, totals[item.slot])


@kernel
def phase(work: Workspace, op: KernelOp, backward: bool, totals: Pointer, low: int, high: int) -> None:
    """Apply many diagonal rotations at once, or note their gradients and undo them."""
    if backward:
        add_overlaps(work, op, 1, 1.0, work.adjoint, work.state, totals, low, high)
    _spread(work, op, low, high)
    for row in range(low, high):
        cosine, sine = cos_sin(work.field[row - low])
        factor = join(cosine, signed(sine, 0, not backward))
        work.state[row] = factor * work.state[row]
        if backward:
            work.adjoint[row] = factor * work.adjoint[row]


@kernel
def _blend(target: Pointer, keep: bool, factor: float, source: Pointer, rows: int) -> None:
    """Add a multiple of the source to the target, or replace the target with it."""
    for row in range(rows):
        target[row] = fma(source[row], factor, target[row] if keep else zero_like(source[row]))


@kernel
def _add_product(
    work: Workspace, op: KernelOp, factor: float, source: Pointer, target: Pointer, tile: int
) -> None:
    for start in range(op.rows // tile):
        add_sum(work, op, 1, factor, source, target, start * tile, (start + 1) * tile)


@kernel
def _recur(
    work: Workspace, op: KernelOp, series: int, scale: float, advance: bool, tile: int
) -> tuple[Pointer, Pointer]:
    """Run the recurrence from the state and give its last two vectors, summing them if `advance`."""
    first, newer, older = _STARTS[series], work.spare, shifted(work.spare, op.rows)
    _blend(newer, False, 1.0, work.state, op.rows)
    _blend(older, False, 0.0, work.state, op.rows)
    if advance:
        _blend(work.state, False, _SERIES[first], newer, op.rows)
    for k in range(first + 1, _STARTS[series + 1]):
        _add_product(work, op, scale if k == first + 1 else 2 * scale, newer, older, tile)
        newer, older = older, newer
        if advance:
            _blend(work.state, True, _SERIES[k], newer, op.rows)
    return newer, older


@pasted
def _pull_back(work: Workspace, op: KernelOp, series: int, scale: float, totals: Pointer, tile: int) -> None:
    """Take the adjoint state back through one step, given the state before that step."""
    first, last = _STARTS[series], _STARTS[series + 1] - 1
    later, earlier = _recur(work, op, series, scale, False, tile)
    newer, older = shifted(work.spare, 2 * op.rows), shifted(work.spare, 3 * op.rows)
    _blend(newer, False, _SERIES[last], work.adjoint, op.rows)
    _blend(older, False, 0.0, work.adjoint, op.rows)
    for k in range(last - 1, first - 1, -1):
        factor = scale if k == first else 2 * scale
        for start in range(op.rows // tile):
            add_overlaps(work, op, 1, factor, newer, earlier, totals, start * tile, (start + 1) * tile)
        _add_product(work, op, -factor, newer, older, tile)
        _blend(older, True, _SERIES[k], work.adjoint, op.rows)
        _add_product(work, op, -factor, earlier, later, tile)
        newer, older, later, earlier = older, newer, earlier, later
    _blend(work.adjoint, False, 1.0, newer, op.rows)


@kernel
def largest_norm(work: Workspace, op: KernelOp) -> float:
    """A bound on H over the lanes. A lane whose own bound is too large gets NaN, and does not count."""
    largest = 0.0
    for lane in range(WIDTH):
        norm = 0.0
        for position in range(op.first, op.stop):
            norm += abs(as_doubles(shifted(work.angles, work.items[position].slot))[lane])
        if norm <= LARGEST_NORM:
            largest = max(largest, norm)
        else:
            as_doubles(shifted(work.angles, work.items[op.first].slot))[lane] = math.nan
    return largest


@kernel
def evolve(work: Workspace, op: KernelOp, backward: bool, totals: Pointer, tile: int) -> None:
    """Evolve the whole state, in as many equal steps as the norm of H calls for."""
    norm, series = largest_norm(work, op), 0
    steps = int(norm / _RADII[-1]) + 1
    while series + 1 < len(_RADII) and _RADII[series] * steps < norm:
        series += 1
    scale = 1 / (_RADII[series] * steps)
    for _ in range(steps):
        _recur(work, op, series, -scale if backward else scale, True, min(tile, op.rows))
        if backward:
            _pull_back(work, op, series, scale, totals, min(tile, op.rows))
