"""From records to arrays, a block at a time and on every core.

A large file thus never exists as samples, which are Python objects, all at once.
"""

from collections.abc import Generator, Iterator, Sequence
from functools import partial
from itertools import chain, pairwise, starmap
from typing import NamedTuple

import numpy as np

from eqc.data.dataset import nodes_at_once
from eqc.data.inputs import FileInputs, Reading
from eqc.data.labels import FileLabels
from eqc.diagnostics import Diagnostic
from eqc.engine.structure import oversized
from eqc.ir.program import Program
from eqc.ir.sets import GraphSet
from eqc.parallel import forked_map
from eqc.samples.dry_run import check_lookups, has_data_lookups
from eqc.samples.encode import SAMPLES, Batch, Sample, SampleError, stack
from eqc.samples.invalid import Invalid
from eqc.samples.neighbours import with_neighbours
from eqc.samples.ragged import concatenated, padded, stacked, stored_inputs, taken
from eqc.samples.sizes import extents
from eqc.samples.trees import tree_map

_ROWS_AT_ONCE = 1024


class Block(NamedTuple):
    """Neighbouring records, few enough to pad together: the valid ones as arrays, and the others' faults.

    It may have been read in another process, so it also has what reading has added to the `Columns`.
    """

    arrays: Batch
    """Their `rows`, `inputs`, `extents` and `labels`, or nothing if none is valid."""
    faults: dict[int, Invalid]
    disconnected: int
    sought: set[str]
    notes: list[Diagnostic]

    def fitting(self, program: Program, method: str, usable: int) -> "Block":
        """With a fault in place of each sample that is too large to simulate in that many bytes."""
        if not (self.arrays and program.graphs and program.main.registers):
            return self
        refusals = oversized(program, with_neighbours(program, padded(self.arrays["inputs"])), method, usable)
        if not refusals:
            return self
        faults, rows = dict(self.faults), self.arrays["rows"]
        for k, refusal in refusals.items():
            setting = "" if refusal.cost.obstacle else "; data.memory_gb, if it is set, takes its place"
            cause = f"it is too large: it {refusal.cause}"
            faults[int(rows[k])] = Invalid(cause, refusal.diagnostic.help + setting)
        kept = np.delete(np.arange(len(rows)), list(refusals))
        arrays = tree_map(lambda x: taken(x, kept), self.arrays) if len(kept) else {}
        return self._replace(arrays=arrays, faults=faults)


def read_blocks(
    inputs: FileInputs, labels: FileLabels | None, row: int | None = None
) -> Generator[Block, None, None]:
    """All the records, or only that `row`."""
    records = inputs.columns.records
    starts = sorted({*range(0, records.count, _ROWS_AT_ONCE), *records.starts, records.count})
    spans = list(starmap(range, pairwise(starts if row is None else (row, row + 1))))
    yield from chain.from_iterable(forked_map(partial(_blocks_of, inputs, labels), spans))


def _blocks_of(inputs: FileInputs, labels: FileLabels | None, span: range) -> list[Block]:
    columns, program = inputs.columns, inputs.columns.spec.program
    blocks, counted = [], inputs.disconnected
    for read, faults in _readings(inputs, labels, span):
        stacks, refused = _stack_valid(program, [reading.sample for reading, _ in read]) if read else ([], {})
        faults |= {read[k][0].row: fault for k, fault in refused.items()}
        kept = [entry for k, entry in enumerate(read) if k not in refused]
        arrays = tree_map(concatenated, *stacks) if kept else {}
        if kept:
            arrays["rows"] = np.array([reading.row for reading, _ in kept])
            arrays["labels"] = _stacked_labels(program, [found for _, found in kept])
        salts, counted = inputs.disconnected - counted, inputs.disconnected
        blocks.append(Block(arrays, faults, salts, columns.sought, columns.notes))
    return blocks


def _readings(
    inputs: FileInputs, labels: FileLabels | None, span: range
) -> Iterator[tuple[list[tuple[Reading, Batch]], dict[int, Invalid]]]:
    """Records with their labels, as many at a time as can be padded together, and the faults among them."""
    records, graphs = inputs.columns.records, inputs.columns.spec.program.graphs
    read: list[tuple[Reading, Batch]] = []
    faults: dict[int, Invalid] = {}
    largest, most = 0, nodes_at_once(inputs.columns.spec.program)
    for row in span:
        try:
            if row in records.faults:
                raise records.faults[row]
            reading = inputs.read(row)
            found = labels.read(reading) if labels else {}
        except Invalid as fault:
            # A copy, since the traceback would keep the sample alive.
            faults[row] = Invalid(fault.cause, fault.help)
            continue
        nodes = sum(len(reading.sample[name]["nodes"]) for name in graphs)
        if len(read) * max(largest, nodes) > most:
            yield read, faults
            read, faults, largest = [], {}, 0
        read.append((reading, found))
        largest = max(largest, nodes)
    yield read, faults


def _stack_valid(program: Program, samples: Sequence[Sample]) -> tuple[list[Batch], dict[int, Invalid]]:
    """The `inputs` and `extents` of runs of valid samples, and the others' faults, found by bisection."""
    try:
        batch = with_neighbours(program, stack(program, samples))
        if has_data_lookups(program):
            check_lookups(program, batch)
        stored = stored_inputs(program, {name: batch[name] for name in (*program.inputs, SAMPLES)})
        return [{"inputs": stored, "extents": extents(program, batch)}], {}
    except SampleError as error:
        fault = Invalid(error.cause, error.diagnostic.help)
    if len(samples) == 1:
        return [], {0: fault}
    middle = len(samples) // 2
    batches, faults = _stack_valid(program, samples[:middle])
    later_batches, later_faults = _stack_valid(program, samples[middle:])
    return batches + later_batches, faults | {middle + k: later for k, later in later_faults.items()}


def _stacked_labels(program: Program, labels: Sequence[Batch]) -> Batch:
    """The labels of single samples as arrays, which are Ragged over a graph."""
    dims = tree_map(lambda _: (), labels[0])
    for name in dims.get("targets", ()):
        dims["targets"][name] = program.outputs[name].dims
    for name in dims.get("forces", {}).keys() & program.graphs.keys():
        dims["forces"][name] = tree_map(lambda _: (GraphSet(name, "nodes"),), dims["forces"][name])  # noqa: B023
    return tree_map(lambda *each: stacked(each[:-1], each[-1]), *labels, dims)
