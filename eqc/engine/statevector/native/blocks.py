"""One block of samples, from its initial state to its results."""

from typing import Any, NamedTuple

from eqc.engine.statevector.native.lanes import WIDTH
from eqc.engine.statevector.native.machine import Pointer, as_doubles, inlined, kernel, pasted, shifted
from eqc.engine.statevector.native.passes import Team, claim, complete, strips_of, sweep
from eqc.engine.statevector.native.records import JobTables, KernelJob, Workspace
from eqc.engine.statevector.native.transfer import (
    SampleBlock,
    clear,
    component_of,
    copy,
    move_amplitudes,
    store_slots,
)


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
