"""Pauli words and their weighted sums, acting on rows `low` to `high` of a state.

(Pψ)[i] = (-i)^|x & z| (-1)^|z & i| ψ[i ^ x]. `extra_power` is 0 for P itself and 1 for the generator -iP.
Diagonal words all go at once: Σ w[z] (-1)^|z & i| is the Walsh-Hadamard transform of their weights w.
"""

from typing import NamedTuple

from eqc.engine.statevector.native.lanes import Lanes, fma
from eqc.engine.statevector.native.machine import Pointer, bit_count, inlined, kernel
from eqc.engine.statevector.native.records import KernelOp, TapeItem, Workspace
from eqc.engine.statevector.native.trigonometry import cos_sin
from eqc.engine.statevector.native.vectors import conj, imag, join, permuted, real, signed, zero_like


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
