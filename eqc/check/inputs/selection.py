"""The cases of one check, the most telling first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from eqc.check.inputs import degenerate, graphs
from eqc.check.inputs.cases import SCALES, Case, Place, standard_cases
from eqc.check.inputs.coverage import Coverage
from eqc.check.inputs.data import chosen_cases
from eqc.check.inputs.out_of_reach import OutOfReach, out_of_reach
from eqc.check.inputs.search import Search
from eqc.check.inputs.watchpoints import deciding_weights
from eqc.diagnostics import Diagnostic
from eqc.ir.program import Input, Program
from eqc.samples.batches import declared_inputs
from eqc.samples.domains import has_reals, redrawn
from eqc.samples.encode import Batch, Sample, select, stack
from eqc.samples.weights import Weights, initial_weights

_SEARCHED_FIRST = 48
_MOST_ENTRIES = 1_000_000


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
        """How many of the cases are not mere extras."""
        return sum(not case.special for case in self.cases)


def made_up(program: Program, weights: Weights, seed: int, initial_weights_too: bool = True) -> Selection:
    """Standard cases, and those that a search of the model at these weights finds."""
    rng = np.random.default_rng([seed, 4])
    standard = list(standard_cases(program, rng))
    coverage = Coverage(program, weights)
    searched = Search(coverage, np.random.default_rng([seed, 2])).run(standard)
    needed = [
        standard[0],
        *searched[:_SEARCHED_FIRST],
        *standard[1:],
        *(_at_initial_weights(program, standard, seed) if initial_weights_too else ()),
        *searched[_SEARCHED_FIRST:],
    ]
    # The standard graphs already repeat their labels.
    tied = 3 if has_reals(program) or not program.graphs else 0
    discrete = any(not isinstance(given, Input) or given.values for given in program.inputs.values())
    return Selection(
        [*needed, *_extras(program, standard[0].sample, rng, tied, discrete=64)],
        discrete or len(needed) > len(SCALES),
        tuple(_never_checked(coverage)),
        tuple(out_of_reach(coverage, standard[0].sample)),
    )


def blind(program: Program, seed: int) -> Selection:
    """For a circuit whose conditions cannot be read: more of the cases that need no search."""
    rng = np.random.default_rng(seed)
    standard = list(standard_cases(program, rng))
    return Selection([*standard, *_extras(program, standard[0].sample, rng, tied=48, discrete=512)])


def given(
    program: Program,
    samples: Sequence[Sample] | Batch,
    limit: int,
    seed: int,
    place: Place = "sample {}".format,
    weights: Weights | None = None,
) -> Selection:
    """Up to `limit` of the user's samples. With `weights`, they are searched for rare branches and ties."""
    data = samples if isinstance(samples, dict) else stack(program, list(samples))
    return Selection(chosen_cases(program, data, limit, seed, place, weights))


def _at_initial_weights(program: Program, cases: Sequence[Case], seed: int) -> list[Case]:
    deciding = deciding_weights(program)
    if not deciding:
        return []
    start = {name: table for name, table in initial_weights(program, seed).items() if name in deciding}
    return [replace(case, weights=start, degenerate=True) for case in cases]


def _extras(
    program: Program, start: Batch, rng: np.random.Generator, tied: int, discrete: int
) -> Iterator[Case]:
    """All discrete inputs if there are at most `discrete`, then `tied` samples with repeated values."""
    declared, reals = declared_inputs(program), has_reals(program)
    count = degenerate.combinations(program, start)
    if not program.graphs and 1 < count <= discrete:
        every = degenerate.numbered(program, redrawn(program, start, count, rng), rng.permutation(count))
        yield from (Case(select(every, (row, ...)), extreme=True, special=True) for row in range(count))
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
        yield Case(select(batch, (0, ...)), extreme=True, special=True, degenerate=reals)


def _never_checked(coverage: Coverage) -> Iterator[Diagnostic]:
    branches = [goal for goal in coverage.open_goals if goal.point.kind in ("condition", "product")]
    help = "if your data takes it, pass that with --data"
    for span, outcome in dict.fromkeys((goal.point.expr.span, goal.outcome) for goal in branches):
        label = f"no sample made this {outcome}"
        yield Diagnostic("a branch was never checked", span, label, help, severity="warning")
