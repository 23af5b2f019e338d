"""The search for samples that random ones miss: rare branches, terms that are seldom on, and ties.

Candidates are made in batches. One is kept if it reaches a goal that lacks samples, or if the screen sees a
symmetry fail there. `Search.run` lists the sources of candidates, from the cheapest to the dearest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from eqc.check.inputs import degenerate, graphs
from eqc.check.inputs.branch_distances import SATURATING
from eqc.check.inputs.cases import Case
from eqc.check.inputs.coverage import SAMPLES_PER_GOAL, Coverage, Goal
from eqc.check.inputs.local_search import POPULATION, Mutator, with_one_tie, with_tied_keys
from eqc.check.inputs.screen import Screen
from eqc.check.inputs.watchpoints import Watchpoint, literals_in
from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.program import PARTS, PRESENT, Input
from eqc.limits import BRANCH_SEARCH_BUDGET, SCREENING_BUDGET
from eqc.portable.arrays import Array
from eqc.samples.batches import declared_inputs, joined, length, map_inputs, per_sample, repeated
from eqc.samples.domains import has_reals, random_like, redrawn, scaled
from eqc.samples.draw import random_sample
from eqc.samples.encode import Batch, select

_FOR_TABLES, _ENUMERATED, _ENUMERATED_PER_GRAPH = 2_048, 20_000, 1_024
_CLIMBS, _ORBITS, _UNSCREENED, _VARIANTS = 12, 12, 32, 6
_GROWING_SIZES = (*range(3, 14), 16, 20, 24, 32, 48, 64)


class Search:
    def __init__(self, coverage: Coverage, rng: np.random.Generator) -> None:
        self.coverage, self.program, self.rng = coverage, coverage.program, rng
        self.screen = Screen(self.program, coverage.weights, rng, SCREENING_BUDGET)
        self.suspects: list[Case] = []
        """The cases that the screen picked."""
        self.covering: list[Case] = []
        """The cases that were kept because they reach a goal."""
        self.firsts: list[Case] = []
        """The covering cases that were the first to reach their goal."""

    def run(self, standard: Sequence[Case]) -> list[Case]:
        """The cases to try besides the standard ones."""
        if not self._is_worthwhile(standard):
            return []
        coverage, has_graphs = self.coverage, bool(self.program.graphs)
        starts = [case.sample for case in standard[: graphs.STANDARD_SHAPES if has_graphs else 2]]
        if not coverage.is_discrete and all(map(self._is_edge_label, coverage.live)):
            # Every two such labels have met in the standard graphs.
            self._try_repeats(starts[0])
            return self.suspects
        if self.program.called and not coverage.is_discrete and not self._can_jump():
            # Screening a call costs as much as simulating it, and without a jump a tie shows nothing new.
            self._try(self._random(starts[0]))
            if all(map(self._is_on_smooth_step, coverage.open_goals)):
                return self.covering
        rare = coverage.open_goals
        exhausted = not has_graphs and self._try_all_discrete(starts[0], _ENUMERATED)
        if exhausted and not has_reals(self.program) and not self.screen.is_incomplete:
            self._vary_rarest()
            return [*self.suspects, *self.covering]
        for start in starts:
            self._try(self._random(start))
        # The second and third standard graphs have no edges.
        rich = [starts[0], *starts[3:]] if has_graphs else starts * 2
        for start in (rich[0], rich[-1]):
            self._try_solved_ties(start)
        for start in rich:
            self._try_repeats(start)
        for start in self._other_sizes(rare) if has_graphs else ():
            if self._try(self._random(start, most=POPULATION // 4)):
                self._try_repeats(start)
        self._climb()
        self._screen_orbits()
        for start in starts if has_graphs else ():
            self._try_all_discrete(start, _ENUMERATED_PER_GRAPH)
        if any(point.kind == "table" for point in coverage.live):
            for start in rich[-3:]:
                self._try(self._random(start, most=_FOR_TABLES), screen=True)
        for start in (rich[0], rich[-1]):
            self._try_tied_keys(start)
        self._vary_rarest()
        return [*self.suspects, *self.covering]

    def _is_worthwhile(self, standard: Sequence[Case]) -> bool:
        """Score the standard cases, unless the first shows that the sample decides no watchpoint."""
        coverage = self.coverage
        for case in standard if coverage.points else ():
            coverage.add(repeated(case.sample, 1), refuse_nan=True)
            if not coverage.live and not coverage.is_discrete:
                break
        return bool(coverage.live) or coverage.is_discrete

    def _can_jump(self) -> bool:
        return any(point.kind in ("condition", "jump", "key") for point in self.coverage.live)

    def _is_on_smooth_step(self, goal: Goal) -> bool:
        """Whether the goal lies past a smooth step whose middle is reached, as for `tanh(x ** 2)`."""
        is_smooth = isinstance(goal.point.expr, ex.Call) and goal.point.expr.function in SATURATING
        return is_smooth and self.coverage.nearest[goal].distance == 0

    def _is_edge_label(self, point: Watchpoint) -> bool:
        """Whether the watchpoint is a loop's sort key, and a discrete feature of the loop's own edge."""
        key = point.expr
        if point.kind != "key" or not isinstance(key, ex.Feature) or key.set.part == "nodes":
            return False
        return any(f.name == key.name and f.values for f in self.program.graphs[key.set.graph].edges)

    @cached_property
    def _mutator(self) -> Mutator:
        named = (value for point in self.coverage.live for value in literals_in(point.expr, self.program))
        return Mutator(self.coverage, self.rng, sorted({0.0, *named}))

    def _random(self, like: Batch, decades: float = 2, most: int = POPULATION) -> Batch:
        """Samples of this size, with their reals scaled by up to so many powers of ten."""
        count = self.coverage.batch_size(like, most)
        scales = 10 ** (self.rng.uniform(-decades, decades, count) * np.linspace(0, 1, count) ** 2)
        batch = redrawn(self.program, like, count, self.rng)
        batch = map_inputs(self.program, batch, lambda given, x: scaled(given, x, per_sample(scales, x)))
        return batch | {n: graphs.rewired(g, batch[n], self.rng) for n, g in self.program.graphs.items()}

    def _try_solved_ties(self, start: Batch) -> None:
        can_tie = any(point.kind in ("jump", "key") for point in self.coverage.live)
        if can_tie and has_reals(self.program) and self.coverage.work < BRANCH_SEARCH_BUDGET:
            batch = with_one_tie(self.coverage, self._random(start, decades=0), self.rng)
            if batch is not None:
                self._try(batch, screen=True, tied=True)

    def _try_tied_keys(self, start: Batch) -> None:
        """A loop with several keys is left unordered only where they all tie at once."""
        for loop in (node for node in self.program.nodes() if isinstance(node, st.For)):
            keys = [p for p in self.coverage.live if p.kind == "key" and any(p.expr is k for k in loop.keys)]
            reals = sum(key.expr.type.kind == "real" for key in keys)
            if reals > 1 and self.coverage.work < 4 * BRANCH_SEARCH_BUDGET:
                batch = with_tied_keys(self.coverage, keys, self._random(start, decades=0), self.rng)
                if batch is not None:
                    self._screen(batch, tied=True)
                    rows = range(min(length(batch), SAMPLES_PER_GOAL))
                    self.covering += [self._case(batch, row, tied=True) for row in rows]

    def _try_repeats(self, start: Batch) -> None:
        """Samples of this size with repeated values, and fixed points."""
        batch = self._random(start, decades=0)
        repeats = degenerate.with_repeats(self.program, batch, self.rng, self._mutator.literals)
        self._try(repeats, screen=True, tied=True)
        if not self.program.graphs:
            self._try(degenerate.fixed_points(self.program, batch, self.rng), screen=True, tied=True)

    def _try_all_discrete(self, start: Batch, most: int) -> bool:
        """Every choice of the discrete entries. False if they are too many."""
        total = degenerate.combinations(self.program, start)
        if not 1 < total <= most:
            return False
        step = self.coverage.batch_size(start)
        for numbers in np.split(self.rng.permutation(total), range(step, total, step)):
            if self.screen.work > 0.8 * SCREENING_BUDGET or self.coverage.work > BRANCH_SEARCH_BUDGET:
                return False
            batch = redrawn(self.program, start, len(numbers), self.rng)
            self._try(degenerate.numbered(self.program, batch, numbers), screen=True)
        return True

    def _other_sizes(self, rare: Sequence[Goal]) -> Iterator[Batch]:
        """Graphs of each size that a condition names or falls short of, then ever larger ones."""
        coverage, declared = self.coverage, self.program.graphs
        named = {abs(int(value)) for goal in rare for value in literals_in(goal.point.expr, self.program)}
        edge_counts, budget = sorted(named), coverage.work + BRANCH_SEARCH_BUDGET
        for distance, sample in map(coverage.nearest.__getitem__, coverage.open_goals):
            short = int(np.clip(-distance, 0, graphs.MOST_NODES))
            named |= {len(sample[name][part][PRESENT]) + short for name in declared for part in PARTS}
        sizes = sorted({n + k for n in named for k in (0, 1, 2) if 4 <= n + k < graphs.MOST_NODES})
        for size in dict.fromkeys([*sizes, *_GROWING_SIZES]):
            for shape in graphs.sized(size, edge_counts, self.rng):
                lacking = any(coverage.reached[goal] < SAMPLES_PER_GOAL for goal in rare)
                if not (lacking or coverage.open_goals) or coverage.work > budget:
                    return
                # Among several graphs, one in three stays small.
                shapes = [shape, graphs.path(int(self.rng.integers(1, 5))), shape]
                first = self.rng.integers(3) if len(declared) > 1 else 0
                yield random_sample(self.program, self.rng) | {
                    name: graphs.instantiated(graph, shapes[(first + k) % 3], self.rng)
                    for k, (name, graph) in enumerate(declared.items())
                }
                # The edges that go both ways have added to the number that was named.
                if len(shape[1]) in edge_counts and any(graph.directed for graph in declared.values()):
                    yield random_sample(self.program, self.rng) | {
                        name: graphs.instantiated(graph, shape, self.rng, len(shape[1]))
                        for name, graph in declared.items()
                    }

    def _climb(self) -> None:
        """One goal after another, since one that is reached may uncover others inside its branch."""
        coverage, budget = self.coverage, self.coverage.work + BRANCH_SEARCH_BUDGET
        tried: list[Goal] = []
        for _ in range(_CLIMBS):
            left = [goal for goal in (*coverage.open_goals, *coverage.nearest) if goal not in tried]
            if not left:
                return
            tried.append(left[0])
            for batch, tied in self._mutator.towards(left[0]):
                if coverage.work > budget:
                    return
                self._try(batch, tied=tied)

    def _screen_orbits(self) -> None:
        """A rare term may be wrong on one site only, and show only where other entries differ."""
        rarest = self.firsts[::-1][:_ORBITS]
        # Graphs of different sizes cannot share a batch.
        for cases in [[case] for case in rarest] if self.program.graphs or not rarest else [rarest]:
            count = max(1, self.coverage.batch_size(cases[0].sample, POPULATION) // 2)
            near = [select(self._mutator.around(case.sample), slice(count)) for case in cases]
            batch = joined(*(repeated(case.sample, count) for case in cases), *near)
            images = degenerate.scattered(self.program, batch, self.rng)
            tied = any(case.degenerate for case in cases)
            self._screen(images, tied)
            if self.screen.is_incomplete:
                rows = range(min(length(images), _UNSCREENED))
                self.covering += [self._case(images, row, tied) for row in rows]

    def _vary_rarest(self) -> None:
        """The screen cannot judge a claim `on outputs`, so the rarest samples get variants that skip it."""
        needed = any(symmetry.outputs_only for symmetry in self.program.symmetries.values())
        for case in self.firsts[::-1][:_ORBITS] if needed else ():
            others = [self._with_redrawn(only, case.sample) for only in declared_inputs(self.program)]
            for batch in (*others, select(self._mutator.around(case.sample), slice(_VARIANTS))):
                self.covering += [self._case(batch, row, case.degenerate) for row in range(length(batch))]

    def _with_redrawn(self, only: Input, sample: Batch) -> Batch:
        def change(declared: Input, array: Array) -> Array:
            return random_like(declared, array, self.rng) if declared is only else array

        return map_inputs(self.program, repeated(sample, _VARIANTS), change)

    def _try(self, batch: Batch, screen: bool = False, tied: bool = False) -> bool:
        """Keep the samples that reach a goal, or that the screen suspects. True if any reached a goal."""
        if self.coverage.work > 4 * BRANCH_SEARCH_BUDGET:
            return False
        known = len(self.coverage.reached)
        new = [self._case(batch, row, tied) for row in self.coverage.add(batch)]
        self.covering += new
        if len(self.coverage.reached) > known:
            self.firsts += new
        if screen:
            self._screen(batch, tied)
        return bool(new)

    def _screen(self, batch: Batch, tied: bool) -> None:
        suspects = self.screen.suspects(batch)
        self.suspects += [replace(self._case(batch, row, tied), elements=suspects[row]) for row in suspects]

    def _case(self, batch: Batch, row: int, tied: bool) -> Case:
        tied = tied and has_reals(self.program)
        return Case(select(batch, (row, ...)), extreme=True, searched=True, degenerate=tied)
