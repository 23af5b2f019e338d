"""One block of samples: from the caller's tables into registers, through the circuit, and back.

The first table of inputs holds their values, and each other one a direction to differentiate along. Of a
result, the caller gets the last component: its derivative along all the directions.
"""

from typing import Any, NamedTuple

from eqc.engine.statevector.native.lanes import WIDTH
from eqc.engine.statevector.native.machine import Pointer, as_doubles, inlined, kernel, pasted, shifted
from eqc.engine.statevector.native.matrices import clear, copy
from eqc.engine.statevector.native.passes import Team, claim, complete, strips_of, sweep
from eqc.engine.statevector.native.records import JobTables, KernelJob, Workspace
from eqc.engine.statevector.native.vectors import (
    any_beyond,
    axis_angle_factors,
    cos_sin,
    reduce_large_angles,
)
from eqc.engine.statevector.tape_rows import AXIS_ANGLE_SLOT, ROTATION_SLOT
from eqc.portable.precision import LARGE_ANGLE


class SampleBlock(NamedTuple):
    """Lane l works on sample `first + l`, or on the last of the `samples` if there are fewer."""

    first: int
    samples: int
    components: int
    lane_bits: int


@inlined
def component_of(table: int) -> int:
    """The component that a table of inputs fills: 0 for the values, then 1, 2, 4 ... for the directions."""
    return 1 << table >> 1


@kernel
def load_slots(
    slots: Pointer, component: int, table: Pointer, width: int, count: int, block: SampleBlock
) -> None:
    """Fill one component of `count` slots from the start of the block's rows of a table."""
    rows, step = shifted(table, block.first * width), 0 if block.lane_bits else width
    last = (block.samples - 1) * step
    for slot in range(count):
        for lane in range(WIDTH):
            slots[(slot * block.components + component) * WIDTH + lane] = rows[min(lane * step, last) + slot]


@kernel
def store_slots(totals: Pointer, table: Pointer, width: int, count: int, block: SampleBlock) -> None:
    """Write each lane of the totals to its sample's row, or their sum to the one sample's."""
    lanes, stride = shifted(totals, (block.components - 1) * WIDTH), block.components * WIDTH
    for sample in range(block.samples):
        row = shifted(table, (block.first + sample) * width)
        for slot in range(count):
            total = lanes[slot * stride + sample]
            if block.lane_bits:
                for lane in range(1, WIDTH):
                    total += lanes[slot * stride + lane]
            row[slot] = total


@kernel
def move_amplitudes(
    state: Pointer, component: int, numbers: Pointer, width: int, count: int, block: SampleBlock, inward: bool
) -> None:
    """Copy `count` numbers of each of the block's samples into or out of one component of a state."""
    for sample in range(block.samples):
        row = shifted(numbers, (block.first + sample) * width)
        for index in range(count):
            amplitude, part = index >> 1, index & 1
            register = (2 * (amplitude >> block.lane_bits) + part) * block.components + component
            place = register * WIDTH + sample + (amplitude & ((1 << block.lane_bits) - 1))
            if inward:
                state[place] = row[index]
            else:
                row[index] = state[place]


@inlined
def load_angles(
    work: Workspace, job: KernelJob, inputs: Any, roles: Pointer, weights: Pointer, block: SampleBlock
) -> None:
    """Fill the slots, with the reads' weights after the angles, and derive their sines and cosines."""
    if block.components > 1:
        clear(work.angles, job.angles + job.reads)
    angles, read_weights = as_doubles(work.angles), as_doubles(shifted(work.angles, job.angles))
    for k in range(len(inputs)):
        load_slots(angles, component_of(k), inputs[k], job.angles + job.n_initial, job.angles, block)
    if job.backward:
        load_slots(read_weights, 0, weights, job.reads + job.n_final, job.reads, block)
    for slot in range(job.angles):
        if roles[slot] == ROTATION_SLOT:
            if any_beyond(work.angles[slot], LARGE_ANGLE):
                reduce_large_angles(as_doubles(shifted(work.angles, slot)))
            work.cosines[slot], work.sines[slot] = cos_sin(work.angles[slot])
        elif roles[slot] == AXIS_ANGLE_SLOT:
            x, y, z = work.angles[slot], work.angles[slot + 1], work.angles[slot + 2]
            square = x * x + y * y + z * z
            work.cosines[slot], work.sines[slot], work.sines[slot + 1] = axis_angle_factors(square)


class ScheduledOps(NamedTuple):
    """The block's scheduled ops, and the sums by slot that they add to."""

    ops: Pointer
    length: int
    totals: Pointer


@inlined
def _begin(work: Workspace, job: KernelJob, rows: int, inputs: Any, block: SampleBlock) -> None:
    state = as_doubles(work.state)
    clear(work.state, rows)
    for k in range(len(inputs) if job.n_initial else 0):
        numbers, width = shifted(inputs[k], job.angles), job.angles + job.n_initial
        move_amplitudes(state, component_of(k), numbers, width, job.n_initial, block, True)
    for sample in range(0 if job.n_initial else block.samples):
        state[sample] = 1.0


@kernel
def _store(
    totals: Pointer, count: int, state: Pointer, amplitudes: int, table: Pointer, block: SampleBlock
) -> None:
    width, last = count + amplitudes, block.components - 1
    store_slots(as_doubles(totals), table, width, count, block)
    move_amplitudes(as_doubles(state), last, shifted(table, count), width, amplitudes, block, False)


@pasted
def run_block(
    work: Workspace,
    job: KernelJob,
    team: Team,
    circuit: ScheduledOps,
    block: SampleBlock,
    inputs: Any,
    tables: JobTables,
) -> None:
    """The steps between the sweeps are single tasks, which one thread of a team does for all."""
    ops, length, totals = circuit
    rows, slots = ops[0].rows, job.angles + job.reads
    state, saved = as_doubles(work.state), shifted(tables.saved, block.first * job.n_saved)
    restored = job.n_saved and not job.forward
    while claim(team, 1) >= 0:
        clear(totals, strips_of(rows) * slots)
        if restored:
            copy(state, saved, 2 * WIDTH * rows)
        else:
            _begin(work, job, rows, inputs, block)
        complete(team)
    if not restored:
        sweep(work, team, ops, length if job.forward else length - 1, False, totals, slots)
    if job.backward:
        while claim(team, 1) >= 0:
            clear(work.adjoint, rows)
            weights, width = shifted(tables.weights, job.reads), job.reads + job.n_final
            move_amplitudes(as_doubles(work.adjoint), 0, weights, width, job.n_final, block, True)
            complete(team)
        sweep(work, team, ops, length, True, totals, slots)
    while claim(team, 1) >= 0:
        for index in range(slots, strips_of(rows) * slots):
            totals[index % slots] += totals[index]
        if job.backward:
            _store(totals, job.angles, work.adjoint, job.n_initial, tables.gradients, block)
        if job.forward:
            _store(shifted(totals, job.angles), job.reads, work.state, job.n_final, tables.outputs, block)
        if job.forward and job.n_saved:
            copy(saved, state, 2 * WIDTH * rows)
        complete(team)
