"""Evolutions on a few wires, multiplied out as a block diagonal matrix U and applied in one pass.

Each evolution's items begin with one of the kind EVOLVE. Going backward, a pass first sums ψλ† over the other
wires. Its part A = (ψλ† - λψ†) / 2i is the torque: tr(PA) is the gradient by a small rotation about P after
the op. For V = exp(-iH), the gradient by the weight of P in H is then tr(P iV†V'), where V' is the derivative
of V along A. The evolution before it has the torque V†AV.

`Workspace.spare` holds U, then each strip's ψλ†, and then scratch.
"""

from eqc.engine.statevector.native.lanes import Lanes, fma
from eqc.engine.statevector.native.machine import (
    Pointer,
    bit_count,
    inlined,
    kernel,
    lowest_bit,
    recast,
    shifted,
)
from eqc.engine.statevector.native.matrices import RADIUS, clear, copy, dagger, exponentiate, multiply
from eqc.engine.statevector.native.records import KernelOp, TapeItem, Workspace
from eqc.engine.statevector.native.rotations import first_of
from eqc.engine.statevector.native.spans import (
    MAX_BLOCK,
    MAX_ENTRIES,
    SPAN_INTEGERS,
    FlipSpan,
    compress,
    next_subset,
)
from eqc.engine.statevector.native.sums import largest_norm, times_minus_i
from eqc.engine.statevector.native.vectors import (
    conj,
    dual,
    dual_part,
    imag,
    join,
    permuted,
    real,
    signed,
    zero_like,
)
from eqc.engine.statevector.tape_rows import EVOLVE

_TEMPORARIES = 4
FIELD_REGISTERS = SPAN_INTEGERS + 2 * (MAX_ENTRIES + MAX_BLOCK)


def spare_registers(strips: int) -> int:
    return 2 * MAX_ENTRIES * (1 + strips + _TEMPORARIES + 2 * (MAX_BLOCK + 1))


@inlined
def _phase_power(item: TapeItem, index: int) -> int:
    """The item's word has the entry (-i)^power in the row of that index."""
    return int(bit_count(item.x & item.z) + 2 * (bit_count(item.z & index) + item.negations))


@kernel
def _hamiltonian(work: Workspace, part: KernelOp, span: FlipSpan, base: int, target: Pointer) -> None:
    """The block that holds the index `base`."""
    clear(target, span.size * span.size)
    for position in range(part.first, part.stop):
        item = work.items[position]
        flip, weight = compress(item.x, span.pivots), work.angles[item.slot]
        for row in range(span.size):
            power = _phase_power(item, base ^ span.flips[row])
            entry = join(signed(weight, 0, power >> 1), zero_like(weight))
            target[row * span.size + (row ^ flip)] += times_minus_i(entry) if power & 1 else entry


@kernel
def _add_gradients(
    work: Workspace, part: KernelOp, span: FlipSpan, base: int, matrix: Pointer, totals: Pointer
) -> None:
    """Add tr(P i matrix) to the total of each word P."""
    for position in range(part.first, part.stop):
        item = work.items[position]
        flip = compress(item.x, span.pivots)
        for row in range(span.size):
            power = _phase_power(item, base ^ span.flips[row]) + 3
            entry = matrix[(row ^ flip) * span.size + row]
            totals[item.slot] += signed(imag(entry) if power & 1 else real(entry), 0, power >> 1)


@kernel
def multiply_out(
    work: Workspace, op: KernelOp, span: FlipSpan, backward: bool, totals: Pointer, strips: int
) -> None:
    """Make U. Going backward, also turn the strips' sums into gradients."""
    size, area, others = span.size, span.size * span.size, span.wires & ~span.pivots
    torque = shifted(work.spare, (1 + strips) * MAX_ENTRIES)
    first, second, matrix = shifted(torque, area), shifted(torque, 2 * area), shifted(torque, 3 * area)
    duals, base = recast(shifted(matrix, area), dual(matrix[0], matrix[0])), 0
    for block in range(1 << bit_count(others)):
        product, stop = shifted(work.spare, block * area), op.stop
        clear(torque, area)
        for strip in range(strips if backward else 0):
            sums = shifted(product, (1 + strip) * MAX_ENTRIES)
            dagger(first, sums, size)
            for entry in range(area):
                torque[entry] += times_minus_i(sums[entry] - first[entry]) * 0.5
        for position in range(op.stop - 1, op.first - 1, -1):
            if work.items[position].kind != EVOLVE:
                continue
            part = KernelOp(EVOLVE, position + 1, stop, 0)
            norm, squarings, scale = largest_norm(work, part), 0, 1.0
            while norm * scale > RADIUS:
                squarings, scale = squarings + 1, scale / 2
            _hamiltonian(work, part, span, base, matrix)
            if backward:
                for entry in range(area):
                    duals[entry] = dual(matrix[entry], torque[entry]) * scale
                exponentiate(duals, size, norm * scale, squarings)
                for entry in range(area):
                    matrix[entry], second[entry] = dual_part(duals[entry], 0), dual_part(duals[entry], 1)
                inverse = shifted(matrix, area)
                dagger(inverse, matrix, size)
                multiply(first, inverse, second, size)
                _add_gradients(work, part, span, base, first, totals)
                if position > op.first:
                    multiply(first, inverse, torque, size)
                    multiply(torque, first, matrix, size)
            else:
                for entry in range(area):
                    matrix[entry] = matrix[entry] * scale
                exponentiate(matrix, size, norm * scale, squarings)
            if stop < op.stop:
                multiply(first, product, matrix, size)
            copy(product, first if stop < op.stop else matrix, area)
            stop = position
        if backward:
            dagger(first, product, size)
            copy(product, first, area)
        base = next_subset(base, others)


@kernel
def _transfer(
    work: Workspace, span: FlipSpan, index: int, blocks: Pointer, table: Pointer, inward: bool
) -> None:
    """Add blocks to the table for the row of that index, or the reverse. Each lane has its own entries."""
    size, lanes, low = span.size, span.wires & ((1 << work.lane_bits) - 1), 0
    for _ in range(1 << bit_count(lanes)):
        is_here, rest = zero_like(work.angles[0]) + 1.0, lanes
        while rest:
            is_here = (is_here + signed(is_here, rest & -rest, low >> lowest_bit(rest))) * 0.5
            rest &= rest - 1
        place = compress(index | low, span.pivots)
        number = compress((index | low) ^ span.flips[place], span.wires & ~span.pivots)
        block = shifted(blocks, number * size * size)
        for row in range(0, size, 1 << bit_count(span.pivots & lanes)):
            for column in range(size):
                here, there = row * size + column, (place ^ row) * size + (place ^ column)
                if inward:
                    table[here] = fma(is_here, block[there], table[here])
                else:
                    there = (place ^ column) * size + (place ^ row)
                    block[there] = fma(is_here, table[here], block[there])
        low = next_subset(low, lanes)


@inlined
def _flipped(value: Lanes, flip: int, lane_bits: int) -> Lanes:
    lanes = flip & ((1 << lane_bits) - 1)
    return permuted(value, lanes) if lanes else value


@kernel
def dense(
    work: Workspace, op: KernelOp, span: FlipSpan, state: Pointer, sums: bool, strip: int, strips: int
) -> None:
    """On one strip, apply U to the state or, if `sums` is set, sum its products with the adjoint state."""
    size, bits, flips = span.size, work.lane_bits, span.flips
    table = recast(shifted(work.field, SPAN_INTEGERS), state[0])
    column, own_sums = shifted(table, size * size), shifted(work.spare, (1 + strip) * MAX_ENTRIES)
    wires, others = span.wires >> bits, (span.wires & ~span.pivots) >> bits
    # Flips within the lanes come first, and give no further row.
    step, groups = size >> bit_count(span.pivots >> bits), op.rows >> bit_count(wires)
    low, high = groups * strip // strips, groups * (strip + 1) // strips
    start, rest, fixed = low, wires, 0
    while rest:
        start, rest = first_of(start, rest & -rest), rest & (rest - 1)
    clear(own_sums, size << bit_count(span.wires) if sums else 0)
    for _ in range(1 << bit_count(others)):
        clear(table, size * size)
        if not sums:
            _transfer(work, span, fixed << bits, work.spare, table, True)
        free = start
        for _ in range(low, high):
            for k in range(size):
                column[k] = _flipped(state[(free | fixed) ^ flips[k] >> bits], flips[k], bits)
            for member in range(0, size, step):
                row, entries = (free | fixed) ^ flips[member] >> bits, shifted(table, member * size)
                if sums:
                    bra = conj(_flipped(work.adjoint[row], flips[member], bits))
                    for k in range(0, size, 2):
                        entries[k] = fma(bra, column[k], entries[k])
                        entries[k + 1] = fma(bra, column[k + 1], entries[k + 1])
                else:
                    even = odd = zero_like(column[0])
                    for k in range(0, size, 2):
                        even, odd = fma(entries[k], column[k], even), fma(entries[k + 1], column[k + 1], odd)
                    state[row] = _flipped(even + odd, flips[member], bits)
            free = next_subset(free, ~wires)
        if sums:
            _transfer(work, span, fixed << bits, own_sums, table, False)
        fixed = next_subset(fixed, others)
