"""The cases of one check, the most telling first: made up, or chosen among the user's samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from eqc.check.inputs import degenerate, graphs
from eqc.check.inputs.cases import SCALES, Case, NamedElements, Place, standard_cases
from eqc.check.inputs.coverage import Coverage
from eqc.check.inputs.out_of_reach import OutOfReach, out_of_reach
from eqc.check.inputs.screen import Screen
from eqc.check.inputs.search import Search
from eqc.check.inputs.watchpoints import deciding_weights, grows_with_graphs
from eqc.diagnostics import Diagnostic, EqcError, warning
from eqc.ir.program import PRESENT, Input, Program
from eqc.limits import DATA_SCREENING_BUDGET, DATA_SEARCH_BUDGET, SCREENING_BUDGET
from eqc.portable.arrays import Array
from eqc.samples.batches import declared_inputs, repeated
from eqc.samples.decode import unpadded
from eqc.samples.domains import has_reals, redrawn
from eqc.samples.encode import SAMPLES, Batch, Sample, select, stack
from eqc.samples.ragged import Ragged
from eqc.samples.trees import tree_map
from eqc.samples.weights import Weights, initial_weights

_SEARCHED_FIRST = 48
_SCREENED_SIZES = (6, 32, 128, 512)
_SORTED_ROWS, _MOST_ENTRIES = 100_000, 1_000_000


@dataclass(frozen=True)
class Selection:
    cases: list[Case]
    varied: bool = True
    """Whether the cases differ in kind, so that one may show what the others cannot."""
    warnings: tuple[Diagnostic, ...] = ()
    """One for each branch that no case takes."""
    out_of_reach: tuple[OutOfReach, ...] = ()

    @property
    def needed(self) -> int:
        """How many of the cases are not optional."""
        return sum(not case.optional for case in self.cases)


def generated(program: Program, weights: Weights, seed: int, initial_weights_too: bool = True) -> Selection:
    """Standard cases, and those that a search of the model at these weights finds."""
    rng = np.random.default_rng([seed, 4])
    standard = list(standard_cases(program, rng))
    coverage = Coverage(program, weights)
    searched = Search(coverage, np.random.default_rng([seed, 2])).run(standard)
    searched += _on_large_graphs(coverage, standard[0].sample, np.random.default_rng([seed, 5]))
    deciding = deciding_weights(program) if initial_weights_too else ()
    start = {n: w for n, w in initial_weights(program, seed).items() if n in deciding} if deciding else {}
    needed = [
        standard[0],
        *searched[:_SEARCHED_FIRST],
        *standard[1:],
        *(replace(case, weights=start, degenerate=True) for case in standard if start),
        *searched[_SEARCHED_FIRST:],
    ]
    # The standard graphs already repeat their labels.
    tied = 3 if has_reals(program) or not program.graphs else 0
    discrete = any(not isinstance(each, Input) or each.values for each in program.inputs.values())
    return Selection(
        [*needed, *_extras(program, standard[0].sample, rng, tied, discrete=64)],
        discrete or len(needed) > len(SCALES),
        tuple(_never_checked(coverage)),
        tuple(out_of_reach(coverage, standard[0].sample)),
    )


def _on_large_graphs(coverage: Coverage, small: Batch, rng: np.random.Generator) -> Iterator[Case]:
    """Large graphs that the screen suspects. No condition names the size at which `(v / 100) ** 12` shows."""
    program = coverage.program
    for size in _SCREENED_SIZES if grows_with_graphs(program) else ():
        drawn = {name: graphs.instantiated(g, graphs.star(size), rng) for name, g in program.graphs.items()}
        if coverage.batch_size(small | drawn) < 2:
            return
        screen = Screen(program, coverage.weights, rng, SCREENING_BUDGET)
        suspects = screen.suspects(repeated(small | drawn, 1))
        # What it suspects on a small graph, the standard cases decide.
        if screen.is_incomplete or (suspects and size == _SCREENED_SIZES[0]):
            return
        if suspects:
            yield Case(small | drawn, extreme=True, searched=True, elements=suspects[0])


def black_box(program: Program, seed: int) -> Selection:
    """For a circuit whose conditions cannot be read: more of the cases that need no search."""
    rng = np.random.default_rng(seed)
    standard = list(standard_cases(program, rng))
    return Selection([*standard, *_extras(program, standard[0].sample, rng, tied=48, discrete=512)])


def _extras(
    program: Program, start: Batch, rng: np.random.Generator, tied: int, discrete: int
) -> Iterator[Case]:
    """All discrete inputs if there are at most `discrete`, then `tied` samples with repeated values."""
    declared, reals = declared_inputs(program), has_reals(program)
    count = degenerate.combinations(program, start)
    if not program.graphs and 1 < count <= discrete:
        every = degenerate.numbered(program, redrawn(program, start, count, rng), rng.permutation(count))
        yield from (Case(select(every, (row, ...)), extreme=True, optional=True) for row in range(count))
        if not reals:
            return
    if not declared or sum(prod(each.shape) for each in declared) * tied > _MOST_ENTRIES:
        return
    for k in range(tied):
        if program.graphs:
            size = min(graphs.largest_usual(program), 4 + k % 3)
            shape = (graphs.complete, graphs.cycle, graphs.star, graphs.path)[k % 4](size)
            start = start | {n: graphs.instantiated(g, shape, rng) for n, g in program.graphs.items()}
        batch = redrawn(program, start, 1, rng)
        if k == 0:
            batch = degenerate.all_equal(program, batch)
        elif k % 3 == 2 and not program.graphs:
            batch = degenerate.fixed_points(program, batch, rng)
        else:
            only = declared[k // 2] if k < 2 * len(declared) else None
            batch = degenerate.with_repeats(program, batch, rng, only=only)
        yield Case(select(batch, (0, ...)), extreme=True, optional=True, degenerate=reals)


def _never_checked(coverage: Coverage) -> Iterator[Diagnostic]:
    branches = [goal for goal in coverage.open_goals if goal.point.kind in ("condition", "product")]
    help = "if your data takes it, pass that with --data"
    for span, outcome in dict.fromkeys((goal.point.expr.span, goal.outcome) for goal in branches):
        label = f"no sample made this {outcome}"
        yield warning("a branch was never checked", span, label, help)


def from_samples(
    program: Program,
    samples: Sequence[Sample] | Batch,
    limit: int,
    seed: int,
    place: Place = "sample {}".format,
    weights: Weights | None = None,
) -> Selection:
    """The user's largest graph, the samples that a search at `weights` picks, the most tied, then any."""
    data = samples if isinstance(samples, dict) else stack(program, list(samples))
    rows = np.random.default_rng(seed).permutation(len(data[SAMPLES]))
    if not len(rows):
        raise EqcError("there are no samples to check")
    largest = int(np.argmax(sum(_count(data, name, "nodes") for name in program.graphs)))
    found = {} if weights is None else _searched(Coverage(program, weights), data, seed)
    chosen = dict.fromkeys([largest, *found, *_most_tied(program, data, rows), *rows[:limit].tolist()])
    cases = [
        Case(unpadded(program, data, k), searched=k in found, place=place(k), elements=found.get(k, ()))
        for k in list(chosen)[:limit]
    ]
    return Selection(cases)


def _count(data: Batch, graph: str, part: str) -> Array:
    present = data[graph][part][PRESENT]
    return present.lengths[:, 0] if isinstance(present, Ragged) else np.asarray(present).sum(axis=1)


def _most_tied(program: Program, data: Batch, rows: Array) -> Iterator[int]:
    """For each input, a sample with one more tie than the fewest, one with two more, and so on."""
    for name, declared in program.inputs.items():
        if isinstance(declared, Input) and prod(declared.shape) > 1:
            some = rows[: np.clip(_MOST_ENTRIES // prod(declared.shape), 1, _SORTED_ROWS)]
            entries = np.sort(np.abs(np.asarray(data[name])[some]).reshape(len(some), -1))
            distinct = np.count_nonzero(np.diff(entries), axis=1)
            yield from (int(some[np.argmax(distinct == count)]) for count in np.unique(distinct)[:-1][-4:])


def _searched(coverage: Coverage, data: Batch, seed: int) -> dict[int, NamedElements]:
    """The rows that the screen suspects, then those with a rare branch, term or tie."""
    rng = np.random.default_rng([seed, 2])
    screen = Screen(coverage.program, coverage.weights, rng, DATA_SCREENING_BUDGET)
    suspects: dict[int, NamedElements] = {}
    rare: list[int] = []
    for rows, batch in _batches(coverage, data) if coverage.points or coverage.is_discrete else ():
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
    inputs = {name: data[name] for name in program.inputs}
    for k in np.argsort(-counts, kind="stable"):
        members = np.flatnonzero(group.ravel() == k)
        step = coverage.batch_size(unpadded(program, data, members[0]))
        for rows in np.split(members, range(step, len(members), step)):
            batch = tree_map(np.asarray, select(inputs, rows))
            for (name, part), size in sizes.items():
                batch[name][part] = select(batch[name][part], (slice(None), slice(size[rows[0]])))
            yield rows, batch
