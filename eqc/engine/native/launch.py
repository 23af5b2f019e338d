"""Give the kernel its memory and its threads."""

import contextlib
import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import numba
import numpy as np

from eqc.engine.memory import usable_bytes
from eqc.engine.native.driver import compiled
from eqc.engine.native.evolution import SPARE_STATES
from eqc.engine.native.lanes import LANE_BITS, WIDTH
from eqc.engine.native.machine import ALIGNMENT
from eqc.engine.native.passes import MAX_STRIPS, TILE_ROWS
from eqc.engine.native.records import EVOLVE, Item, Job, Op
from eqc.engine.native.schedule import STACKS
from eqc.ir.tensor import Array

# Waking a thread takes about as long as this many passes over a register.
_WORTH_A_THREAD = 40_000
_SMALL_STATE_WIRES = 6


def thread_count() -> int:
    """The cores this process may use, or fewer if NUMBA_NUM_THREADS says so."""
    return int(numba.config.NUMBA_NUM_THREADS)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, because a fork leaves the threads behind."""
    return ThreadPoolExecutor(max(1, thread_count() - 1), thread_name_prefix="eqc")


def state_rows(wires: int, lane_bits: int) -> int:
    return max(2, 1 << wires >> lane_bits)


def choose_lane_bits(job: Job, tape: Array) -> int:
    """Small states of one shared circuit go side by side, a sample to a lane; others fill the lanes alone."""
    uniform = not job.own_words and EVOLVE not in tape[:, 0]
    return 0 if uniform and job.wires <= _SMALL_STATE_WIRES and job.samples > 1 else LANE_BITS


class Launch:
    """A job made ready to run any number of times, from any number of threads."""

    def __init__(self, job: Job, tape: Array, roles: Array, order: int) -> None:
        rows, slots = state_rows(job.wires, job.lane_bits), job.angles + job.reads
        strips = max(1, min(rows // TILE_ROWS, MAX_STRIPS))
        spare = SPARE_STATES * (EVOLVE in tape[:, 0])
        # In registers: angles, cosines, sines, a field; then totals, state, adjoint state, spare states.
        registers = (
            [slots] * 3
            + [min(rows, TILE_ROWS), strips * slots]
            + [2 * rows * n for n in (1, job.backward, spare)]
        )
        self._numbers = [(count * WIDTH << order) + ALIGNMENT for count in registers]
        # Ops, items, waiting items, their links and the stacks' tops.
        length, item = len(tape) + 2, len(Item._fields)
        self._lists = [length * len(Op._fields), length * item, length * item, length, STACKS]

        blocks = -(-job.samples // (1 if job.lane_bits else WIDTH))
        effort = blocks * len(tape) * (rows + 16) * (1 + 2 * job.backward) * 3**order * (1 + 10 * spare)
        threads = max(1, min(thread_count(), effort // _WORTH_A_THREAD))
        crowded = threads * 8 * sum(self._numbers) > usable_bytes() // 2
        shared = strips > 1 and (crowded or (blocks < 4 * threads and blocks % threads != 0))
        self._threads = min(threads, strips if shared else blocks)
        self._shared = shared
        self._fixed = np.array(job._replace(shared=shared), np.int64), tape.ravel(), roles
        self._kernel = compiled(order)

    def __call__(
        self, words: Array, inputs: Sequence[Array], weights: Array, memo: Array, result: Array
    ) -> None:
        """All the arrays are flat and contiguous."""
        counters = np.zeros(3, np.int64)
        common = [np.empty(size) for size in self._numbers[4:]] if self._shared else []

        def work() -> None:
            numbers = (*map(np.empty, self._numbers[: 8 - len(common)]), *common)
            lists = (*(np.empty(size, np.int64) for size in self._lists), np.zeros(4, np.int64))
            self._kernel(
                *self._fixed, words, tuple(inputs), (weights, memo, result), numbers, lists, counters
            )

        helpers: list[Future[None]] = []
        # Once the main thread has ended, pools take no work, and this thread does it all.
        with contextlib.suppress(RuntimeError):
            helpers.extend(_pool(os.getpid()).submit(work) for _ in range(self._threads - 1))
        try:
            work()
        finally:
            # A helper that has not begun by now would find nothing left to do.
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
