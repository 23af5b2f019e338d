"""A search for the samples that random ones miss: rare branches, terms that are seldom on, and ties.

Each condition, kink, key, product and table look-up that depends on the data is watched. Candidates are
evaluated in batches, and a goal that none of them reaches is approached by hill climbing on its margin.
The batches are also screened for samples at which a symmetry seems to fail.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce

import numpy as np

from eqc.check.inputs import degenerate, graphs, sampling
from eqc.check.inputs.branch_distances import literals_in
from eqc.check.inputs.coverage import WITNESSES, Coverage
from eqc.check.inputs.goals import TIE, Goal
from eqc.check.inputs.sampling import Case
from eqc.check.inputs.solving import solved
from eqc.check.inputs.watchpoints import Tap
from eqc.ir import expressions as ex
from eqc.ir.program import PRESENT, Input, Program
from eqc.limits import BRANCH_SEARCH_BUDGET, SCREENING_BUDGET
from eqc.portable.arrays import Array
from eqc.samples.draw import random_sample
from eqc.samples.encode import Batch, select

_POPULATION, _AT_ONCE, _ENUMERATED = 128, 2_048, 20_000
_GENERATIONS, _PATIENCE, _CLIMBS, _ORBITS = 80, 15, 12, 12
_MOST_NODES, _UNSCREENED = 1_100, 32
_LADDER = (*range(3, 14), 16, 20, 24, 32, 48, 64)


class Search:
    def __init__(self, coverage: Coverage) -> None:
        self.coverage, self.program, self.rng = coverage, coverage.program, coverage.rng
        self.found: list[Case] = []
        self.firsts: list[Case] = []
        """Those that were the first to reach a goal."""
        self.suspects: list[Case] = []
        self.has_reals = any(map(sampling.is_real, sampling.declared_inputs(self.program)))

    def run(self, standard: Sequence[Case]) -> list[Case]:
        coverage, has_graphs = self.coverage, bool(self.program.graphs)
        if not coverage.has_goals:
            return []
        for case in standard:
            coverage.new(sampling.repeated(case.sample, 1), strict=True)
            if not (coverage.taps or coverage.is_discrete):
                return []
        starts = [case.sample for case in standard[: 8 if has_graphs else 2]]
        if not coverage.is_discrete and all(_is_label(tap, self.program) for tap in coverage.taps.values()):
            # Every two such labels have met in the standard graphs.
            self._explore(starts[0])
            return self.suspects
        rare = coverage.open
        if not has_graphs and self._enumerate(starts[0]) and not (self.has_reals or coverage.screen.is_blind):
            return [*self.suspects, *self.found]
        for start in starts:
            self._try(self._redrawn(start))
        varied = [starts[0], *starts[3:]] if has_graphs else starts * 2
        for start in (varied[0], varied[-1]):
            self._solve(start)
        for start in varied:
            self._explore(start)
        for start in self._sized(rare):
            if self._try(self._redrawn(start, most=_POPULATION // 4)):
                self._explore(start)
        self._climb_all()
        # Those that were found last are the rarest.
        rarest = self.firsts[: -_ORBITS - 1 : -1]
        for group in [[case] for case in rarest] if has_graphs else [rarest] * bool(rarest):
            self._screen_orbits(group)
        for start in starts[: len(starts) * has_graphs]:
            self._enumerate(start)
        if any(tap.entries for tap in coverage.taps.values()):
            for start in varied[-3:]:
                self._try(self._redrawn(start, most=_AT_ONCE), screen=True)
        return [*self.suspects, *self.found]

    @cached_property
    def _literals(self) -> list[float]:
        """The numbers that the watched expressions name."""
        return sorted(
            {0.0, *(c for tap in self.coverage.taps.values() for c in literals_in(tap, self.program))}
        )

    def _sized(self, rare: Sequence[Goal]) -> Iterator[Batch]:
        """Graphs of each size that a condition mentions or falls short of, then of ever larger ones."""
        coverage = self.coverage
        mentioned = {abs(int(c)) for key, _ in rare for c in literals_in(coverage.taps[key], self.program)}
        edges, budget = sorted(mentioned), coverage.work + BRANCH_SEARCH_BUDGET
        for margin, sample in (coverage.nearest[goal] for goal in coverage.open):
            parts = (part for name in self.program.graphs for part in sample[name].values())
            mentioned |= {len(part[PRESENT]) + int(np.clip(-margin, 0, _MOST_NODES)) for part in parts}
        named = sorted({n + k for n in mentioned for k in (0, 1, 2)} & {*range(4, _MOST_NODES)})
        for size in dict.fromkeys([*named, *_LADDER]) if self.program.graphs else ():
            for shape in graphs.sized(size, edges, self.rng):
                wanted = [*coverage.open, *(goal for goal in rare if coverage.reached[goal] < WITNESSES)]
                if not wanted or coverage.work > budget:
                    return
                shapes = [shape, graphs.path(int(self.rng.integers(1, 5))), shape]
                start = self.rng.integers(3) if len(self.program.graphs) > 1 else 0
                yield random_sample(self.program, self.rng) | {
                    name: graphs.instantiated(graph, shapes[(start + k) % 3], self.rng)
                    for k, (name, graph) in enumerate(self.program.graphs.items())
                }

    def _redrawn(self, sample: Batch, decades: float = 2, most: int = _POPULATION) -> Batch:
        count = self.coverage.batch_size(sample, most)
        scales = 10 ** (self.rng.uniform(-decades, decades, count) * np.linspace(0, 1, count) ** 2)

        def scaled(declared: Input, array: Array) -> Array:
            return sampling.scaled(declared, array, scales.reshape(-1, *(1,) * (array.ndim - 1)))

        batch = sampling.each_input(
            self.program, sampling.redrawn(self.program, sample, count, self.rng), scaled
        )
        return batch | {n: graphs.rewired(g, batch[n], self.rng) for n, g in self.program.graphs.items()}

    def _solve(self, start: Batch) -> None:
        jumps = any(tap.watches in ("tie", "key") for tap in self.coverage.taps.values())
        if jumps and self.has_reals and self.coverage.work < BRANCH_SEARCH_BUDGET:
            batch = solved(self.coverage, self._redrawn(start, decades=0), self.rng)
            if batch is not None:
                self._try(batch, screen=True, tied=True)

    def _explore(self, start: Batch) -> None:
        """Samples of this size with repeated values, and fixed points."""
        batch = self._redrawn(start, decades=0)
        self._try(degenerate.coarsened(self.program, batch, self.rng, self._literals), screen=True, tied=True)
        if not self.program.graphs:
            self._try(degenerate.fixed_points(self.program, batch, self.rng), screen=True, tied=True)

    def _screen_orbits(self, cases: Sequence[Case]) -> None:
        """A rare term may be wrong on one site only, and show only where other entries differ."""
        count = max(1, self.coverage.batch_size(cases[0].sample, _POPULATION) // 2)
        near = [select(self._around(case.sample, 1.0, []), slice(count)) for case in cases]
        batch = reduce(sampling.joined, [*(sampling.repeated(case.sample, count) for case in cases), *near])
        images = degenerate.scattered(self.program, batch, self.rng)
        tied = any(case.degenerate for case in cases)
        self._screen(images, tied)
        if self.coverage.screen.is_blind:
            rows = range(min(sampling.length(images), _UNSCREENED))
            self.found += [self._case(images, row, tied) for row in rows]

    def _enumerate(self, start: Batch) -> bool:
        """Every choice of the discrete entries. False if they are too many."""
        total = degenerate.combinations(self.program, start)
        if total == 1 or total > (_AT_ONCE // 2 if self.program.graphs else _ENUMERATED):
            return False
        step = self.coverage.batch_size(start, _AT_ONCE)
        for numbers in np.split(self.rng.permutation(total), range(step, total, step)):
            if (
                self.coverage.screen.work > SCREENING_BUDGET * 0.8
                or self.coverage.work > BRANCH_SEARCH_BUDGET
            ):
                return False
            batch = sampling.redrawn(self.program, start, len(numbers), self.rng)
            self._try(degenerate.enumerated(self.program, batch, numbers), screen=True)
        return True

    def _climb_all(self) -> None:
        """A goal that is reached may uncover others, inside its branch."""
        tried: list[Goal] = []
        budget = self.coverage.work + BRANCH_SEARCH_BUDGET
        for _ in range(_CLIMBS):
            if left := [goal for goal in (*self.coverage.open, *self.coverage.nearest) if goal not in tried]:
                tried.append(left[0])
                self._climb(left[0], budget)

    def _climb(self, goal: Goal, budget: float) -> None:
        tap, coverage, stalled = self.coverage.taps[goal[0]], self.coverage, 0
        literals = [sign * value for value in literals_in(tap, self.program) for sign in (1, -1)]
        exact = [0.0, *dict.fromkeys(literals)] if tap.exact or goal[1] == TIE else []
        for _ in range(_GENERATIONS):
            if stalled == (_PATIENCE // 3 if goal[1] == TIE else _PATIENCE) or coverage.work > budget:
                return
            margin, best = coverage.nearest[goal]
            batch = self._around(best, min(max(abs(margin), 1e-9), 1e6), exact)
            self._try(batch, tied=bool(exact))
            if goal not in coverage.nearest:
                return
            stalled = 0 if coverage.nearest[goal][0] > margin + 0.01 * abs(margin) else stalled + 1

    def _around(self, sample: Batch, stride: float, exact: Sequence[float]) -> Batch:
        population = sampling.repeated(sample, self.coverage.batch_size(sample, _POPULATION))
        return sampling.each_input(self.program, population, partial(self._mutated, stride, exact))

    def _mutated(self, stride: float, exact: Sequence[float], declared: Input, array: Array) -> Array:
        if declared.register or not array.size:
            return array
        rng, each = self.rng, (len(array), *(1,) * (array.ndim - 1))
        share = np.where(rng.random(each) < 0.5, rng.random(each) ** 3, 0) + 1 / max(2, array[0].size)
        changed = rng.random(array.shape) < share
        if declared.values:
            # Among many values, a random one is seldom the one that is named, or a near one.
            near = array + rng.choice([-1, 1], array.shape) * (2 ** rng.uniform(0, 4, array.shape)).astype(
                int
            )
            aimed = np.where(
                rng.random(each) < 0.5,
                rng.choice(self._literals, array.shape).clip(-1e15, 1e15).astype(int),
                near,
            )
            usable = sampling.allowed(declared, aimed) & (rng.random(each) < 0.6)
            moved = np.where(usable, aimed, sampling.fresh(declared, array, rng))
        else:
            steps = np.where(rng.random(each) < 0.6, stride, 1.0) * 10 ** rng.uniform(-1.5, 1, each)
            moved = array + steps * rng.normal(size=array.shape)
            if exact:
                pinned = rng.choice([*exact, *rng.choice(array[0].ravel(), 8)], array.shape)
                moved = np.where(rng.random(each) < 0.3, pinned, moved)
            changed &= sampling.allowed(declared, moved)
        return sampling.mirrored(declared, np.where(changed, moved, array))

    def _try(self, batch: Batch, screen: bool = False, tied: bool = False) -> bool:
        """Keep the samples that are suspect, or reach something new. Whether any did the latter."""
        if self.coverage.work > 4 * BRANCH_SEARCH_BUDGET:
            return False
        known = len(self.coverage.reached)
        new = [self._case(batch, row, tied) for row in self.coverage.new(batch)]
        self.found += new
        self.firsts += new if len(self.coverage.reached) > known else []
        if screen:
            self._screen(batch, tied)
        return bool(new)

    def _screen(self, batch: Batch, tied: bool) -> None:
        suspects = self.coverage.suspects(batch, SCREENING_BUDGET)
        self.suspects += [replace(self._case(batch, row, tied), elements=suspects[row]) for row in suspects]

    def _case(self, batch: Batch, row: int, tied: bool) -> Case:
        return Case(
            select(batch, (row, ...)), extreme=True, searched=True, degenerate=tied and self.has_reals
        )


def _is_label(tap: Tap, program: Program) -> bool:
    """Whether it is a key that is a discrete feature of the loop's own edge."""
    key = tap.outcome
    if tap.watches != "key" or not isinstance(key, ex.Feature) or key.set.part == "nodes":
        return False
    return any(f.name == key.name and f.values for f in program.graphs[key.set.graph].edges)
