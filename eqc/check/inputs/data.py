"""Choosing among the user's samples, so that the telling ones are not left to chance."""

from collections.abc import Iterator
from math import prod

import numpy as np

from eqc.check.inputs.cases import Case, Elements, Place
from eqc.check.inputs.coverage import Coverage
from eqc.check.inputs.screen import Screen
from eqc.diagnostics import EqcError
from eqc.ir.program import PRESENT, Input, Program
from eqc.limits import DATA_SCREENING_BUDGET, DATA_SEARCH_BUDGET
from eqc.portable.arrays import Array
from eqc.samples.decode import unpadded
from eqc.samples.encode import SAMPLES, Batch, select
from eqc.samples.trees import tree_map
from eqc.samples.weights import Weights

_AT_ONCE, _SORTED_ROWS, _SORTED_ENTRIES = 2_048, 100_000, 1_000_000


def chosen_cases(
    program: Program, data: Batch, limit: int, seed: int, place: Place, weights: Weights | None
) -> list[Case]:
    """The largest graph, those that a search at `weights` picks, those with the most ties, then any."""
    rows = np.random.default_rng(seed).permutation(len(data[SAMPLES]))
    if not len(rows):
        raise EqcError("there are no samples to check")
    largest = int(np.argmax(sum(_count(data, name, "nodes") for name in program.graphs)))
    found = {} if weights is None else _searched(Coverage(program, weights), data, seed)
    chosen = dict.fromkeys([largest, *found, *_most_tied(program, data, rows), *rows[:limit].tolist()])
    return [
        Case(
            unpadded(program, data, row), searched=row in found, place=place(row), elements=found.get(row, ())
        )
        for row in list(chosen)[:limit]
    ]


def _count(data: Batch, graph: str, part: str) -> Array:
    return np.asarray(data[graph][part][PRESENT]).sum(axis=1)


def _most_tied(program: Program, data: Batch, rows: Array) -> Iterator[int]:
    """For each input, a sample with one more tie than the fewest, one with two more, and so on."""
    for name, declared in program.inputs.items():
        if isinstance(declared, Input) and prod(declared.shape) > 1:
            some = rows[: np.clip(_SORTED_ENTRIES // prod(declared.shape), 1, _SORTED_ROWS)]
            entries = np.sort(np.abs(np.asarray(data[name])[some]).reshape(len(some), -1))
            distinct = np.count_nonzero(np.diff(entries), axis=1)
            yield from (int(some[np.argmax(distinct == count)]) for count in np.unique(distinct)[:-1][-4:])


def _searched(coverage: Coverage, data: Batch, seed: int) -> dict[int, Elements]:
    """The rows that the screen suspects, then those with a rare branch, term or tie."""
    screen = Screen(
        coverage.program, coverage.weights, np.random.default_rng([seed, 2]), DATA_SCREENING_BUDGET
    )
    suspects: dict[int, Elements] = {}
    rare: list[int] = []
    for rows, batch in _batches(coverage, data) if coverage.has_watchpoints or coverage.is_discrete else ():
        if coverage.work > DATA_SEARCH_BUDGET:
            break
        rare += rows[coverage.add(batch)].tolist()
        if not coverage.live and not coverage.is_discrete:
            break
        suspects |= {int(rows[row]): elements for row, elements in screen.suspects(batch).items()}
    return {row: suspects.get(row, ()) for row in (*suspects, *rare)}


def _batches(coverage: Coverage, data: Batch) -> Iterator[tuple[Array, Batch]]:
    """Rows whose graphs have one size, and their samples without padding. The commonest sizes come first."""
    program = coverage.program
    sizes = {(name, part): _count(data, name, part) for name in program.graphs for part in ("nodes", "edges")}
    table = np.stack([np.zeros(len(data[SAMPLES]), int), *sizes.values()], axis=1)
    _, group, counts = np.unique(table, axis=0, return_inverse=True, return_counts=True)
    inputs = tree_map(np.asarray, {name: data[name] for name in program.inputs})
    for k in np.argsort(-counts, kind="stable"):
        members = np.flatnonzero(group.ravel() == k)
        step = coverage.batch_size(unpadded(program, data, members[0]), _AT_ONCE)
        for rows in np.split(members, range(step, len(members), step)):
            batch = select(inputs, rows)
            for (name, part), size in sizes.items():
                batch[name][part] = select(batch[name][part], (slice(None), slice(size[rows[0]])))
            yield rows, batch
