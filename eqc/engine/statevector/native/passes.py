"""Run a block's scheduled ops forward and back, tile by tile, alone or with other threads.

A state larger than the cache is cut into tiles. Consecutive ops that stay within a tile run together on
it, as one round. The tiles are grouped in strips, which threads claim by drawing numbered tickets. Each strip
has its own totals, so the results are the same to the last bit for any number of threads.
"""

from typing import NamedTuple

from eqc.engine.statevector.native.chains import chain
from eqc.engine.statevector.native.dense import dense, multiply_out
from eqc.engine.statevector.native.lanes import WIDTH
from eqc.engine.statevector.native.machine import (
    Pointer,
    fetch_add,
    give_way,
    inlined,
    kernel,
    pasted,
    recast,
    shifted,
)
from eqc.engine.statevector.native.records import CHAIN, DENSE, EXCHANGE, MEASURE, PHASE, KernelOp, Workspace
from eqc.engine.statevector.native.rotations import exchange, rotate
from eqc.engine.statevector.native.spans import flip_span
from eqc.engine.statevector.native.sums import add_overlaps, add_sum, evolve, phase
from eqc.engine.statevector.tape_rows import EVOLVE, ROTATION

TILE_ROWS = 8192 // WIDTH  # the state and the adjoint state of one tile fill 256 KiB
MAX_STRIPS = 64


class Team(NamedTuple):
    """Counters that the threads working on one state share, and this thread's place among them."""

    issued: Pointer
    done: Pointer
    ticket: Pointer
    first_of_round: Pointer


@kernel
def claim(team: Team, tasks: int) -> int:
    """The next task of this round, once earlier rounds are done, or -1 to go on to the next round.

    A thread waits only for tasks that another has already begun, so none can wait for ever.
    """
    task = team.ticket[0] - team.first_of_round[0]
    if task >= tasks:
        team.first_of_round[0] += tasks
        return -1
    while fetch_add(team.done, 0) < team.first_of_round[0]:
        give_way()
    return int(task)


@kernel
def complete(team: Team) -> None:
    """Report the claimed task as done, and draw the next ticket."""
    fetch_add(team.done, 1)
    team.ticket[0] = fetch_add(team.issued, 1)


@inlined
def strips_of(rows: int) -> int:
    """Into how many strips a state is cut."""
    return max(1, min(rows // TILE_ROWS, MAX_STRIPS))


@kernel
def _stays_in_tile(work: Workspace, op: KernelOp) -> bool:
    if op.kind in (ROTATION, CHAIN, EXCHANGE):
        item = work.items[op.first]
        return bool((item.x | item.z if op.kind == CHAIN else item.x) >> work.lane_bits < TILE_ROWS)
    return op.kind == PHASE


@pasted
def _run_op(work: Workspace, op: KernelOp, backward: bool, totals: Pointer, low: int, high: int) -> None:
    if op.kind == ROTATION:
        rotate(work, op, backward, totals, low, high)
    elif op.kind == CHAIN:
        chain(work, op, backward, totals, low, high)
    elif op.kind == EXCHANGE:
        exchange(work, op, backward, totals, low, high)
    elif op.kind == PHASE:
        phase(work, op, backward, totals, low, high)
    elif op.kind == MEASURE and backward:
        add_sum(work, op, 0, 2.0, work.state, work.adjoint, low, high)
    elif op.kind == MEASURE:
        add_overlaps(work, op, 0, 1.0, work.state, work.state, totals, low, high)


@kernel
def _evolution(
    work: Workspace, team: Team, op: KernelOp, backward: bool, totals: Pointer, strips: int, used: bool | None
) -> None:
    """A series is one task. A dense op sums what a gradient needs, makes its matrix, and applies that."""
    if used is None:
        return
    if op.kind == EVOLVE:
        while claim(team, 1) >= 0:
            evolve(work, op, backward, totals, TILE_ROWS)
            complete(team)
        return
    span = flip_span(work.items, op.first, op.stop, recast(work.field, op.first))
    strip = claim(team, strips) if backward else -1
    while strip >= 0:
        dense(work, op, span, work.state, True, strip, strips)
        complete(team)
        strip = claim(team, strips)
    while claim(team, 1) >= 0:
        multiply_out(work, op, span, backward, totals, strips)
        complete(team)
    strip = claim(team, strips)
    while strip >= 0:
        dense(work, op, span, work.state, False, strip, strips)
        if backward:
            dense(work, op, span, work.adjoint, False, strip, strips)
        complete(team)
        strip = claim(team, strips)


@kernel
def sweep(
    work: Workspace, team: Team, ops: Pointer, count: int, backward: bool, totals: Pointer, slots: int
) -> None:
    """Run every op after BEGIN, or every one back to it."""
    rows, step = ops[0].rows, -1 if backward else 1
    tile, strips = min(rows, TILE_ROWS), strips_of(rows)
    first = count - 1 if backward else 1
    while 0 < first < count:
        stop = first + step
        if ops[first].kind in (EVOLVE, DENSE):
            _evolution(work, team, ops[first], backward, totals, strips, work.evolves)
            first = stop
            continue
        if strips == 1:
            while 0 < stop < count and ops[stop].kind not in (EVOLVE, DENSE):
                stop += step
        elif _stays_in_tile(work, ops[first]):
            while 0 < stop < count and _stays_in_tile(work, ops[stop]):
                stop += step
        tiles = rows // strips // tile
        strip = claim(team, strips)
        while strip >= 0:
            own_totals = shifted(totals, strip * slots)
            for number in range(strip * tiles, (strip + 1) * tiles):
                low, index = number * tile, first
                while index != stop:
                    op = ops[index]
                    if low < op.rows:
                        _run_op(work, op, backward, own_totals, low, min(low + tile, op.rows))
                    index += step
            complete(team)
            strip = claim(team, strips)
        first = stop
