"""The samples of a data set that a check should not leave to chance."""

from collections.abc import Iterator

import numpy as np

from eqc.check.inputs import sampling
from eqc.check.inputs.coverage import Coverage
from eqc.check.inputs.sampling import Case, Elements
from eqc.ir.program import PRESENT
from eqc.limits import DATA_SCREENING_BUDGET, DATA_SEARCH_BUDGET
from eqc.portable.arrays import Array
from eqc.samples.decode import unpadded
from eqc.samples.encode import SAMPLES, Batch, select

_AT_ONCE = 2_048


def notable(coverage: Coverage, data: Batch) -> dict[int, Case]:
    """By their rows: those that the screen suspects, then those with a rare branch, term or tie."""
    suspects: dict[int, Elements] = {}
    rare: dict[int, Elements] = {}
    for rows, batch in _batches(coverage, data) if coverage.has_goals else ():
        if coverage.work > DATA_SEARCH_BUDGET:
            break
        rare |= {int(rows[row]): () for row in coverage.new(batch)}
        if not (coverage.taps or coverage.is_discrete):
            break
        suspects |= {
            int(rows[row]): found for row, found in coverage.suspects(batch, DATA_SCREENING_BUDGET).items()
        }
    return {
        row: Case(unpadded(coverage.program, data, row), searched=True, elements=suspects.get(row, ()))
        for row in suspects | rare
    }


def _batches(coverage: Coverage, data: Batch) -> Iterator[tuple[Array, Batch]]:
    """Rows whose graphs have one size, and their samples without padding. The commonest sizes come first."""
    program = coverage.program
    sizes = {
        (name, part): np.asarray(data[name][part][PRESENT]).sum(axis=1)
        for name in program.graphs
        for part in ("nodes", "edges")
    }
    table = np.stack([np.zeros(len(data[SAMPLES]), int), *sizes.values()], axis=1)
    _, group, counts = np.unique(table, axis=0, return_inverse=True, return_counts=True)
    inputs = {name: data[name] for name in program.inputs}
    for k in np.argsort(-counts, kind="stable"):
        members = np.flatnonzero(group.ravel() == k)
        step = coverage.batch_size(unpadded(program, data, members[0]), _AT_ONCE)
        for rows in np.split(members, range(step, len(members), step)):
            batch = sampling.each_input(program, select(inputs, rows), lambda _, array: np.asarray(array))
            for (name, part), size in sizes.items():
                batch[name][part] = select(batch[name][part], (slice(None), slice(size[rows[0]])))
            yield rows, batch
