"""From one sample's tape to a short list of ops, each one pass over its state.

This runs inside the kernel, where the sample's wires and conditions are known, so one compilation
serves every graph. It merges the one-qubit gates that meet on a wire, cancels a rotation against its
inverse, gathers diagonal gates and evolutions on the same few wires, drops what cannot reach a measurement,
and numbers the wires in the order of their first use, so that the state starts small and idle wires cost
nothing.
"""

from typing import NamedTuple

from eqc.engine.statevector.layout import MAX_WIRES
from eqc.engine.statevector.light_cone import mark_light_cone
from eqc.engine.statevector.native.machine import Pointer, bit_count, inlined, kernel, lowest_bit, shifted
from eqc.engine.statevector.native.records import (
    BEGIN,
    CHAIN,
    DENSE,
    EXCHANGE,
    MEASURE,
    PHASE,
    KernelJob,
    KernelOp,
    TapeItem,
)
from eqc.engine.statevector.native.spans import MAX_ENTRIES, flip_span
from eqc.engine.statevector.tape_rows import EVOLVE, READ, ROTATION, TERM

_PHASE_WORTHWHILE = 7  # below this many diagonal rotations, one pass for each is cheaper
_SERIES_PRODUCTS = 50  # complex products for each term and row, in an evolution's value and gradient

# Gates wait in stacks: one for each wire, then one each for diagonal rotations, terms and reads.
_DIAGONAL, _TERMS, _READS = MAX_WIRES, MAX_WIRES + 1, MAX_WIRES + 2
STACKS = MAX_WIRES + 3
_DROPPED = -1
_mark_light_cone = inlined(mark_light_cone)


class SchedulerMemory(NamedTuple):
    """`below` links each waiting row to the one under it in its stack. A span has room after the `tops`."""

    ops: Pointer
    items: Pointer
    waiting: Pointer
    below: Pointer
    tops: Pointer


@inlined
def _push(lists: SchedulerMemory, stack: int, row: int) -> None:
    lists.below[row] = lists.tops[stack]
    lists.tops[stack] = row


@kernel
def _emit(lists: SchedulerMemory, count: int, stack: int, kind: int) -> int:
    """Empty a stack into new ops after the first `count`. Their items run from last to first."""
    first = stop = lists.ops[count - 1].stop
    row = lists.tops[stack]
    lists.tops[stack] = -1
    while row >= 0:
        lists.items[stop] = lists.waiting[row]
        row = lists.below[row]
        stop += 1
    lone = kind == CHAIN and stop == first + 1 and lists.items[first].kind == ROTATION
    if lone or kind == ROTATION or (kind == PHASE and stop - first < _PHASE_WORTHWHILE):
        for item in range(first, stop):
            lists.ops[count] = KernelOp(ROTATION, item, item + 1, 0)
            count += 1
    elif stop > first or kind == MEASURE:
        lists.ops[count] = KernelOp(kind, first, stop, 0)
        count += 1
    return count


@kernel
def _clear(lists: SchedulerMemory, count: int, diagonal: int, wires: int, flipped: int) -> tuple[int, int]:
    """Emit what must precede a gate on `wires` that flips the wires in `flipped`.

    `diagonal` marks the wires of the diagonal rotations that wait; whatever avoids them may overtake.
    """
    chains = 0
    while wires:
        if lists.tops[lowest_bit(wires)] >= 0:
            chains |= wires & -wires
        wires &= wires - 1
    if diagonal & (chains | flipped):
        count, diagonal = _emit(lists, count, _DIAGONAL, PHASE), 0
    while chains:
        count = _emit(lists, count, lowest_bit(chains), CHAIN)
        chains &= chains - 1
    return count, diagonal


@inlined
def _extend_chain(lists: SchedulerMemory, row: int, item: TapeItem) -> None:
    wire = lowest_bit(item.x | item.z)
    top = lists.tops[wire]
    if top >= 0:
        last = lists.waiting[top]
        undoes = last.slot == item.slot and last.negations != item.negations
        if undoes and last.x == item.x and last.z == item.z:
            lists.tops[wire] = lists.below[top]
            return
    _push(lists, wire, row)


@inlined
def _joins_last_op(lists: SchedulerMemory, count: int, item: TapeItem) -> bool:
    """Make an exchange of the last rotation P and this PD, or complete one with this D, if they fit."""
    kind, first, stop, _ = lists.ops[count - 1]
    if kind == ROTATION:
        word = lists.items[first]
        fits = item.x != 0 and item.x == word.x and not bit_count(item.x & (item.z ^ word.z)) & 1
    elif kind == EXCHANGE and stop == first + 2:
        fits = item.x == 0 and item.z == lists.items[first].z ^ lists.items[first + 1].z
    else:
        fits = False
    if fits:
        lists.items[stop] = item
        lists.ops[count - 1] = KernelOp(EXCHANGE, first, stop + 1, 0)
    return fits


@kernel
def _dense_products(lists: SchedulerMemory, first: int, stop: int, rows: int) -> tuple[int, int]:
    """The complex products that it takes to exponentiate these terms and to apply that, or zeros."""
    wires, _, size, _ = flip_span(lists.items, first, stop, shifted(lists.tops, STACKS))
    entries = size << bit_count(wires)
    return (
        (4 * entries * size * (size + 1), 4 * size * rows) if size > 1 and entries <= MAX_ENTRIES else (0, 0)
    )


@inlined
def _choose_evolution(lists: SchedulerMemory, count: int, rows: int) -> int:
    """Keep the last op DENSE, join it to the one before, or make it a series: whichever costs least."""
    before, op = lists.ops[count - 2], lists.ops[count - 1]
    making, applying = _dense_products(lists, op.first, op.stop, rows)
    if not making or making + applying > _SERIES_PRODUCTS * rows * (op.stop - op.first):
        lists.ops[count - 1] = KernelOp(EVOLVE, op.first + 1, op.stop, 0)
        return count - 1 if op.stop == op.first + 1 else count
    if before.kind == DENSE:
        earlier = _dense_products(lists, before.first, before.stop, rows)
        joined = _dense_products(lists, before.first, op.stop, rows)
        if joined == earlier and joined[0] <= making + applying:
            lists.ops[count - 2] = KernelOp(DENSE, before.first, op.stop, 0)
            return count - 1
    return count


@kernel
def _fuse(lists: SchedulerMemory, tape: Pointer, job: KernelJob, words: Pointer, all_wires: int) -> int:
    for stack in range(STACKS):
        lists.tops[stack] = -1
    lists.ops[0] = KernelOp(BEGIN, 0, 0, 0)
    count, diagonal, evolved = 1, 0, 0
    for row in range(job.tape_length):
        kind, x, z, own, slot, negations = tape[row]
        if own >= 0:
            x, z = words[2 * own] & all_wires, words[2 * own + 1] & all_wires
        item = lists.waiting[row] = TapeItem(kind, x, z, slot, negations)
        if kind == READ:
            _push(lists, _READS, row)
        elif kind == EVOLVE:
            count, diagonal = _clear(lists, count, diagonal, evolved, evolved)
            _push(lists, _TERMS, row)
            count = _emit(lists, count, _TERMS, DENSE)
            count, evolved = _choose_evolution(lists, count, max(2, 1 << job.wires >> job.lane_bits)), 0
        elif not x | z:
            continue
        elif kind == TERM:
            _push(lists, _TERMS, row)
            evolved |= x | z
        elif bit_count(x | z) == 1:
            _extend_chain(lists, row, item)
        else:
            count, diagonal = _clear(lists, count, diagonal, x | z, x)
            if _joins_last_op(lists, count, item):
                continue
            if x:
                _push(lists, _TERMS, row)
                count = _emit(lists, count, _TERMS, ROTATION)
            else:
                _push(lists, _DIAGONAL, row)
                diagonal |= z
    count, diagonal = _clear(lists, count, diagonal, all_wires, all_wires)
    return _emit(lists, count, _READS, MEASURE)


@kernel
def _wires_of(lists: SchedulerMemory, op: KernelOp) -> int:
    wires = 0
    for item in range(op.first, op.stop):
        wires |= lists.items[item].x | lists.items[item].z
    return wires


@inlined
def _drop_outside_light_cone(lists: SchedulerMemory, count: int) -> None:
    masks = lists.below
    for index in range(count - 1):
        masks[index] = _wires_of(lists, lists.ops[index])
    _mark_light_cone(masks, count - 1, _wires_of(lists, lists.ops[count - 1]))
    for index in range(1, count - 1):
        if not masks[index]:
            lists.ops[index] = KernelOp(_DROPPED, 0, 0, 0)


@kernel
def _renumbered(mask: int, bits: Pointer) -> int:
    result = 0
    while mask:
        result |= bits[lowest_bit(mask)]
        mask &= mask - 1
    return result


@inlined
def _place(lists: SchedulerMemory, count: int, used: int, lane_bits: int) -> int:
    """Give each wire a bit when it is first used, and each op the rows that exist by then."""
    bits, kept = lists.tops, 0
    for wire in range(MAX_WIRES):
        bits[wire] = used & (1 << wire)
    for index in range(count):
        op = lists.ops[index]
        if op.kind == _DROPPED:
            continue
        fresh = 0 if op.kind == MEASURE else _wires_of(lists, op) & ~used
        while fresh:
            bits[lowest_bit(fresh)] = 1 << bit_count(used)
            used |= fresh & -fresh
            fresh &= fresh - 1
        stop = op.first
        for position in range(op.first, op.stop):
            kind, x, z, slot, negations = lists.items[position]
            if not x & ~used:  # an idle wire is in |0>, where X and Y read 0, and Z reads 1
                x, z = _renumbered(x, bits), _renumbered(z, bits)
                lists.items[stop] = TapeItem(kind, x, z, slot, negations)
                stop += 1
        lists.ops[kept] = KernelOp(op.kind, op.first, stop, max(2, 1 << bit_count(used) >> lane_bits))
        kept += 1
    lists.ops[0] = KernelOp(BEGIN, 0, 0, lists.ops[kept - 1].rows)
    return kept


@kernel
def schedule(lists: SchedulerMemory, tape: Pointer, words: Pointer, job: KernelJob) -> int:
    """Fill `lists.ops` from BEGIN to MEASURE and count them."""
    all_wires = (1 << job.wires) - 1
    count = _fuse(lists, tape, job, words, all_wires)
    # A caller who gives or takes the state itself needs every wire in its place.
    pinned = all_wires if job.n_initial or job.n_final else 0
    if not job.n_final:
        _drop_outside_light_cone(lists, count)
    return _place(lists, count, pinned, job.lane_bits)
