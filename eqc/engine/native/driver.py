"""The kernel's entry point: what one thread does with a job, block after block."""

import contextlib
import hashlib
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba import types

from eqc.engine import series
from eqc.engine.native.lanes import WIDTH
from eqc.engine.native.machine import (
    Pointer,
    aligned_pointers,
    as_doubles,
    fetch_add,
    inlined,
    pointer,
    pointers,
    shifted,
)
from eqc.engine.native.passes import Team, claim, complete, strips_of, sweep
from eqc.engine.native.records import Item, Job, Op, Row, Work
from eqc.engine.native.schedule import Lists, schedule
from eqc.engine.native.transfer import Block, clear, copy, load_angles, move_amplitudes, store_slots
from eqc.engine.native.vectors import join, zero_of_order


@inlined
def _begin(work: Work, job: Job, rows: int, tables: Any, block: Block) -> None:
    state = as_doubles(work.state)
    clear(work.state, rows)
    for k in range(len(tables) if job.given else 0):
        numbers, width = shifted(tables[k], job.angles), job.angles + job.given
        move_amplitudes(state, 1 << k >> 1, numbers, width, job.given, block, job.lane_bits, True)
    for sample in range(0 if job.given else block.samples):
        state[sample] = 1.0


@inlined
def _finish(work: Work, job: Job, totals: Pointer, strips: int, result: Pointer, block: Block) -> None:
    slots = job.angles + job.reads
    for index in range(slots, strips * slots):
        totals[index % slots] += totals[index]
    state, count, amplitudes = work.adjoint, job.angles, job.given
    if not job.backward:
        state, count, amplitudes, totals = work.state, job.reads, job.taken, shifted(totals, job.angles)
    width, last = count + amplitudes, block.components - 1
    store_slots(as_doubles(totals), result, width, count, block, not job.lane_bits)
    move_amplitudes(
        as_doubles(state), last, shifted(result, count), width, amplitudes, block, job.lane_bits, False
    )


@inlined
def _run_block(
    work: Work,
    job: Job,
    team: Team,
    ops: Pointer,
    count: int,
    totals: Pointer,
    block: Block,
    tables: Any,
    others: Any,
) -> None:
    """Take one block from its initial state to its results. The steps between sweeps are single tasks."""
    weights, memo, result = others
    rows, slots = ops[0].rows, job.angles + job.reads
    state, memo = as_doubles(work.state), shifted(memo, block.first * job.memo)
    recalled = job.backward and job.memo
    while claim(team, 1) >= 0:
        clear(totals, strips_of(rows) * slots)
        if recalled:
            copy(state, memo, 2 * WIDTH * rows)
        else:
            _begin(work, job, rows, tables, block)
        complete(team)
    if not recalled:
        sweep(work, team, ops, count - job.backward, False, totals, slots)
    if job.backward:
        while claim(team, 1) >= 0:
            clear(work.adjoint, rows)
            numbers, width = shifted(weights, job.reads), job.reads + job.taken
            move_amplitudes(
                as_doubles(work.adjoint), 0, numbers, width, job.taken, block, job.lane_bits, True
            )
            complete(team)
        sweep(work, team, ops, count, True, totals, slots)
    while claim(team, 1) >= 0:
        _finish(work, job, totals, strips_of(rows), result, block)
        if job.memo and not job.backward:
            copy(memo, state, 2 * WIDTH * rows)
        complete(team)


def _entry_point() -> Callable[..., None]:
    def work_through(
        settings: Any,
        tape: Any,
        roles: Any,
        words: Any,
        inputs: Any,
        others: Any,
        numbers: Any,
        lists: Any,
        counters: Any,
    ) -> None:
        """`numbers` and `lists` are this thread's memory; launch.py says what each array is for."""
        job = pointer(settings, Job(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0))[0]
        zero, item = zero_of_order(inputs), Item(0, 0, 0, 0, 0)
        angles, cosines, sines, field, totals = aligned_pointers(numbers[:5], zero)
        state, adjoint, spare = aligned_pointers(numbers[5:], join(zero, zero))
        ops, items, waiting = (
            pointer(lists[0], Op(0, 0, 0, 0)),
            pointer(lists[1], item),
            pointer(lists[2], item),
        )
        scheduled = Lists(ops, items, waiting, pointer(lists[3], 0), pointer(lists[4], 0))
        work = Work(job.lane_bits, items, angles, cosines, sines, field, state, adjoint, spare)
        common, own = pointer(counters, 0), pointer(lists[5], 0)
        tickets = shifted(common, 1) if job.shared else shifted(own, 2)
        team = Team(tickets, shifted(tickets, 1), own, shifted(own, 1))
        team.ticket[0] = fetch_add(team.issued, 1)
        size, count = 1 if job.lane_bits else WIDTH, 0
        first = 0 if job.shared else fetch_add(common, size)
        while first < job.samples:
            block = Block(first, min(size, job.samples - first), 1 << (len(inputs) - 1))
            if job.own_words or not count:
                own_words = shifted(pointer(words, numba.int32(0)), 2 * first * job.own_words)
                count = schedule(scheduled, pointer(tape, Row(0, 0, 0, 0, 0, 0)), own_words, job)
            tables = pointers(inputs, 0.0)
            load_angles(work, job, tables, pointer(roles, 0), pointer(others[0], 0.0), block)
            _run_block(work, job, team, ops, count, totals, block, tables, pointers(others, 0.0))
            first = first + 1 if job.shared else fetch_add(common, size)

    return work_through


def _signature(order: int) -> Any:
    def array(kind: Any) -> Any:
        return types.Array(kind, 1, "C", readonly=True)

    integers, numbers = array(types.int64), array(types.float64)
    return types.none(
        integers,
        integers,
        integers,
        array(types.int32),
        types.UniTuple(numbers, order + 1),
        types.UniTuple(numbers, 3),
        types.UniTuple(numbers, 8),
        types.UniTuple(integers, 6),
        integers,
    )


@cache
def _compile(order: int) -> Callable[..., None]:
    # Numba's cache watches only this file, so the name carries a digest of all the kernels' source.
    sources = sorted([*Path(__file__).parent.glob("*.py"), Path(series.__file__)])
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    function = _entry_point()
    function.__qualname__ = f"order{order}_{digest}"
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    # Without any writable folder there is no cache, and each process compiles anew.
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(Callable[..., None], dispatcher.compile(_signature(order)))


_compiling = threading.Lock()


def compiled(order: int) -> Callable[..., None]:
    """The entry point for `order` directions of differentiation, from the disk's cache if it is there."""
    with _compiling:
        return _compile(order)
