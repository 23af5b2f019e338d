"""The kernel's entry point: what one thread does with a job, block after block."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba import types

from eqc.engine.host_kernels import digest_of, entry_point
from eqc.engine.statevector.layout import MAX_WIRES
from eqc.engine.statevector.native.blocks import SampleBlock, ScheduledOps, load_angles, run_block
from eqc.engine.statevector.native.lanes import WIDTH
from eqc.engine.statevector.native.machine import (
    aligned_pointers,
    fetch_add,
    give_way,
    pointer,
    pointers,
    shifted,
)
from eqc.engine.statevector.native.passes import Team
from eqc.engine.statevector.native.records import JobTables, KernelJob, KernelOp, TapeItem, Workspace
from eqc.engine.statevector.native.schedule import SchedulerMemory, schedule
from eqc.engine.statevector.native.vectors import join, zero_of_order
from eqc.engine.statevector.tape_rows import TapeRow
from eqc.portable.precision import LARGE_ANGLE, LARGEST_NORM

_HERE, _NOT_COMPILED = Path(__file__).parent, ("__init__.py", "executor.py", "launch.py")
_SOURCES = [path for path in sorted(_HERE.glob("*.py")) if path.name not in _NOT_COMPILED]
_SOURCES += [_HERE.parent / name for name in ("light_cone.py", "series.py", "tape_rows.py")]
_DIGEST = digest_of(_SOURCES, (LARGE_ANGLE, LARGEST_NORM, MAX_WIRES))

_JOB, _ROW, _ITEM, _OP = KernelJob(), TapeRow(0, 0, 0, 0, 0, 0), TapeItem(0, 0, 0, 0, 0), KernelOp(0, 0, 0, 0)


def _entry_point(evolves: bool | None) -> Callable[..., None]:
    def work_through(
        fixed: Any, words: Any, inputs: Any, others: Any, numbers: Any, lists: Any, waits: bool
    ) -> None:
        """Claim blocks until none is left, and if this thread `waits`, return only when all are done.

        `fixed` has the job, the tape and the slots' roles, and `others` the JobTables. `numbers` is memory
        for the Workspace and the totals, and `lists` for the scheduler and the counters.
        """
        job, tape, roles = pointer(fixed[0], _JOB)[0], pointer(fixed[1], _ROW), pointer(fixed[2], 0)
        input_tables, tables = pointers(inputs, 0.0), JobTables(*pointers(others, 0.0))
        zero = zero_of_order(inputs)
        angles, cosines, sines, field, totals = aligned_pointers(numbers[:5], zero)
        state, adjoint, spare = aligned_pointers(numbers[5:], join(zero, zero))
        ops, (items, waiting) = pointer(lists[0], _OP), pointers(lists[1:3], _ITEM)
        below, tops, own, common = pointers(lists[3:], 0)
        work = Workspace(job.lane_bits, items, angles, cosines, sines, field, state, adjoint, spare, evolves)
        tickets = common if job.shared else shifted(own, 2)
        team = Team(tickets, shifted(tickets, 1), own, shifted(own, 1))
        team.ticket[0] = fetch_add(team.issued, 1)
        begun, finished = shifted(common, 2), shifted(common, 3)
        size, length = 1 if job.lane_bits else WIDTH, 0
        first = 0 if job.shared else fetch_add(begun, size)
        while first < job.samples:
            block = SampleBlock(first, min(size, job.samples - first), 1 << (len(inputs) - 1), job.lane_bits)
            if job.own_words or not length:
                own_words = shifted(pointer(words, numba.int32(0)), 2 * first * job.own_words)
                length = schedule(SchedulerMemory(ops, items, waiting, below, tops), tape, own_words, job)
            load_angles(work, job, input_tables, roles, tables.weights, block)
            run_block(work, job, team, ScheduledOps(ops, length, totals), block, input_tables, tables)
            fetch_add(finished, size)
            first = first + 1 if job.shared else fetch_add(begun, size)
        while waits and fetch_add(finished, 0) < job.samples:
            give_way()

    return work_through


def _signature(order: int) -> Any:
    def array(kind: Any) -> Any:
        return types.Array(kind, 1, "C", readonly=True)

    integers, numbers = array(types.int64), array(types.float64)
    return types.none(
        types.UniTuple(integers, 3),
        array(types.int32),
        types.UniTuple(numbers, order + 1),
        types.UniTuple(numbers, 4),
        types.UniTuple(numbers, 8),
        types.UniTuple(integers, 7),
        types.boolean,
    )


@cache
def compiled(order: int, evolves: bool) -> Callable[..., None]:
    """The entry point for `order` directions of differentiation, from the disk's cache if it is there."""
    name = f"{'evolving_' * evolves}order{order}_{_DIGEST}"
    return entry_point(_entry_point(evolves or None), _signature(order), name)
