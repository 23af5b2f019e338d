"""Give the kernel its memory and its threads."""

from math import isqrt

import numpy as np

from eqc.engine.host_kernels import arena, start_helpers, thread_count
from eqc.engine.memory import usable_bytes
from eqc.engine.method import Cost, DoesNotFit
from eqc.engine.statevector.layout import AMPLITUDE_BYTES
from eqc.engine.statevector.native.dense import FIELD_REGISTERS, spare_registers
from eqc.engine.statevector.native.driver import compiled
from eqc.engine.statevector.native.lanes import LANE_BITS, WIDTH
from eqc.engine.statevector.native.machine import ALIGNMENT
from eqc.engine.statevector.native.passes import TILE_ROWS, strips_of
from eqc.engine.statevector.native.records import TABLE_REGISTERS, JobTables, KernelJob, KernelOp, TapeItem
from eqc.engine.statevector.native.schedule import STACKS
from eqc.engine.statevector.native.spans import SPAN_INTEGERS
from eqc.engine.statevector.native.sums import SPARE_STATES
from eqc.engine.statevector.tape_rows import EVOLVE
from eqc.portable.arrays import Array

# Waking a thread takes about as long as this many passes over a register.
_WORTH_A_THREAD = 40_000
_SMALL_STATE_WIRES = 6
_PRIVATE_ARRAYS = 4  # threads that share a state share all the others


def state_rows(wires: int, lane_bits: int) -> int:
    return max(2, 1 << wires >> lane_bits)


def choose_lane_bits(job: KernelJob) -> int:
    """Small states of one shared circuit go side by side, a sample to a lane; others fill the lanes alone."""
    return 0 if not job.own_words and job.wires <= _SMALL_STATE_WIRES and job.samples > 1 else LANE_BITS


def _strips(job: KernelJob) -> int:
    return int(strips_of.py_func(state_rows(job.wires, job.lane_bits)))  # type: ignore[attr-defined]


def _register_counts(job: KernelJob, evolves: bool) -> list[int]:
    """For the angles, cosines, sines and field; then the totals, state, adjoint state and spare states."""
    rows, slots = state_rows(job.wires, job.lane_bits), job.angles + job.reads
    field = max(FIELD_REGISTERS if evolves else TABLE_REGISTERS, min(rows, TILE_ROWS))
    spare = evolves * max(2 * rows * SPARE_STATES, spare_registers(_strips(job)))
    return [slots, slots, slots, field, _strips(job) * slots, 2 * rows, 2 * rows * job.backward, spare]


def _teamwork(job: KernelJob, effort: int, bytes_each: int, evolves: bool) -> tuple[int, bool]:
    """How many threads to use, and whether they share each state instead of dividing the samples."""
    rows, blocks = state_rows(job.wires, job.lane_bits), -(-job.samples // (1 if job.lane_bits else WIDTH))
    # Threads are woken one after another, so the best number grows as the root of the work.
    threads = max(1, min(thread_count(), isqrt(blocks * (rows + 16) * effort // _WORTH_A_THREAD)))
    apart = min(threads, blocks, max(1, usable_bytes() // (2 * bytes_each)))
    together = min(threads, _strips(job))
    # Threads that share a state wait for each other, and leave a series to one of them.
    gain = 1.1 if evolves else 0.8 * together
    return (together, True) if together > 1 and gain > blocks / -(-blocks // apart) else (apart, False)


class Launch:
    """A job made ready to run any number of times, from any number of threads."""

    def __init__(self, job: KernelJob, tape: Array, roles: Array, order: int) -> None:
        evolves, length, item = EVOLVE in tape[:, 0], len(tape) + 2, len(TapeItem._fields)
        self._numbers = [(count * WIDTH << order) + ALIGNMENT for count in _register_counts(job, evolves)]
        # Ops, items, waiting items, their links and the stacks' tops.
        self._lists = [
            length * len(KernelOp._fields),
            length * item,
            length * item,
            length,
            STACKS + SPAN_INTEGERS,
        ]

        # Each further derivative doubles the states, which the estimate for a gradient did not count.
        state_bytes = AMPLITUDE_BYTES << job.wires
        need = 8 * sum(self._numbers[-3:]) // state_bytes * state_bytes
        if order and need > usable_bytes():
            raise DoesNotFit(job.wires, Cost(0, need), usable_bytes())
        effort = length * (1 + 2 * job.backward) * 3**order * (40 if evolves else 1)
        self._threads, self._shared = _teamwork(job, effort, 8 * sum(self._numbers), evolves)
        self._fixed = np.array(job._replace(shared=self._shared), np.int64), tape.ravel(), roles
        self._kernel = compiled(order, evolves)

    def __call__(self, words: Array, inputs: tuple[Array, ...], tables: JobTables) -> None:
        """All the arrays are flat and contiguous."""
        counters = np.zeros(4, np.int64)
        first = arena.arrays(self._numbers)

        def work(numbers: tuple[Array, ...], waits: bool) -> None:
            lists = (*(np.empty(size, np.int64) for size in self._lists), np.zeros(4, np.int64), counters)
            self._kernel(self._fixed, words, inputs, tuple(tables), numbers, lists, waits)

        def assist() -> None:
            common = first[_PRIVATE_ARRAYS:] if self._shared else ()
            work((*arena.arrays(self._numbers[: len(first) - len(common)]), *common), False)

        helpers = start_helpers(assist, self._threads - 1)
        failed = True
        try:
            # Waiting in the kernel is far quicker than sleeping. A late helper touches no table.
            work(first, not self._shared)
            failed = False
        finally:
            for helper in helpers:
                if not helper.cancel() and (failed or self._shared):
                    helper.result()
