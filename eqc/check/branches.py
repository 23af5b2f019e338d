"""A search for samples that take the branches which random samples miss.

Each condition, kink and table look-up that depends on the data is watched. Candidates are evaluated in
batches, and a condition that none of them flips is approached by hill climbing on its margin.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import isqrt, prod
from typing import Any

import numpy as np

from eqc.check import graphs, sampling
from eqc.check.costs import evaluation_cost, value_sizes
from eqc.check.instance import Weights
from eqc.check.margins import literals_in, watched
from eqc.check.sampling import Case
from eqc.check.taps import Tap, watch
from eqc.check.undefined import UndefinedError, undefined
from eqc.diagnostics import EqcError, Span
from eqc.ir.domains import random_sample, random_values
from eqc.ir.nodes import walk
from eqc.ir.program import Input, Program, rewritten
from eqc.ir.samples import Batch, select
from eqc.ir.scope import Request
from eqc.ir.tensor import Array, Axis, Tensor, combine, constant

_POPULATION, _ENTRIES_AT_ONCE = 128, 1_000_000
_GENERATIONS, _CLIMBS, _WORK = 40, 6, 3e8
_MOST_CASES, _MOST_ENTRIES, _MOST_NODES = 64, 400, 200

Goal = tuple[int, Hashable]
"""A tap, by its identity, and a side of it or an entry of its table."""


@dataclass(eq=False)
class Search:
    program: Program
    weights: Weights
    rng: np.random.Generator
    found: list[Case] = field(default_factory=list)
    reached: set[Goal] = field(default_factory=set)
    nearest: dict[Goal, tuple[float, Batch]] = field(default_factory=dict)
    """For each side of a condition that is still open, the best margin and its sample."""
    taps: dict[int, Tap] = field(default_factory=dict)
    work: float = 0.0

    def __post_init__(self) -> None:
        self.tapped = rewritten(self.program, watched(self.program))

    def run(self, standard: Sequence[Case]) -> list[Case]:
        roots = [*self.tapped.statements, *self.tapped.outputs.values(), *self.tapped.defines.values()]
        if not self.program.inputs or not any(isinstance(node, Tap) for node in walk(*roots)):
            return []
        for case in standard:
            self._try(_repeated(case.sample, 1), keep=False)
            if not (self.nearest or self._has_tables) and not self.program.graphs:
                return []
        for start in self._starts(standard):
            if (self.nearest or self._has_tables) and self.work < _WORK:
                self._try(self._redrawn(start))
        for goal in list(self.nearest)[:_CLIMBS]:
            self._climb(goal)
        return self.found

    def unreached(self) -> Iterator[tuple[Span | None, bool]]:
        """The conditions that no sample made true, or false."""
        sides = ((self.taps[key], bool(side)) for key, side in self.nearest)
        yield from dict.fromkeys((tap.span, side) for tap, side in sides if tap.type.kind == "bool")

    @property
    def _has_tables(self) -> bool:
        return any(tap.entries for tap in self.taps.values())

    def _starts(self, standard: Sequence[Case]) -> Iterator[Batch]:
        """A sample of each shape, then of each size that a condition mentions."""
        yield from (case.sample for case in standard[:8])
        if not self.program.graphs:
            return
        mentioned = {
            abs(int(c)) for key, _ in self.nearest for c in literals_in(self.taps[key], self.program)
        }
        for size in sorted(
            {*range(3, 11), *(n + k for n in mentioned for k in (0, 1, 2))} & {*range(2, _MOST_NODES)}
        ):
            dense = graphs.with_edges(isqrt(2 * size) + 2, size, self.rng)
            for shape in (
                graphs.star(size),
                graphs.cycle(size),
                dense,
                graphs.with_edges(size, 0, self.rng),
                graphs.complete(min(size, 12)),
            ):
                if self.nearest:
                    drawn = {
                        n: graphs.instantiated(g, shape, self.rng) for n, g in self.program.graphs.items()
                    }
                    yield random_sample(self.program, self.rng) | drawn

    def _population(self, sample: Batch) -> int:
        inputs = [prod(given.shape) for given in self.program.inputs.values() if isinstance(given, Input)]
        widest = max([1, *inputs, *value_sizes(self.program, sample)])
        return int(np.clip(_ENTRIES_AT_ONCE // widest, 1, _POPULATION))

    def _redrawn(self, sample: Batch) -> Batch:
        count = self._population(sample)
        scales = 10 ** (self.rng.uniform(-2, 2, count) * np.linspace(0, 1, count) ** 2)

        def redraw(declared: Input, array: Array) -> Array:
            fresh = self._fresh(declared, array)
            return sampling.scaled(declared, fresh, scales.reshape(-1, *(1,) * (array.ndim - 1)))

        return sampling.each_input(self.program, _repeated(sample, count), redraw)

    def _fresh(self, declared: Input, like: Array) -> Array:
        return random_values(declared, self.rng, like.size // max(1, prod(declared.shape))).reshape(
            like.shape
        )

    def _climb(self, goal: Goal) -> None:
        exact = [0.0, *literals_in(self.taps[goal[0]], self.program)] if self.taps[goal[0]].exact else []
        for _ in range(_GENERATIONS):
            if goal in self.nearest and self.work < 2 * _WORK:
                margin, best = self.nearest[goal]
                population = _repeated(best, self._population(best))
                mutate = partial(self._mutated, min(max(abs(margin), 1e-9), 1e6), exact)
                self._try(sampling.each_input(self.program, population, mutate))

    def _mutated(self, stride: float, exact: Sequence[float], declared: Input, array: Array) -> Array:
        rng, each = self.rng, (len(array), *(1,) * (array.ndim - 1))
        changed = rng.random(array.shape) < rng.random(each) ** 3 + 1 / max(2, array[0].size)
        if declared.register or not array.size:
            return array
        if declared.values:
            moved = self._fresh(declared, array)
        else:
            steps = np.where(rng.random(each) < 0.5, stride, 1.0) * 10 ** rng.uniform(-2, 1, each)
            moved = array + steps * rng.normal(size=array.shape)
            if exact:
                pinned = rng.choice([*exact, *array[0].flat[:8]], array.shape)
                moved = np.where(rng.random(each) < 0.5, pinned, moved)
            low, high = declared.bounds
            changed &= ((moved > low) | (moved == low) & (not declared.positive)) & (moved <= high)
        array = np.where(changed, moved, array)
        if declared.symmetric:
            axis = array.ndim - len(declared.shape)
            upper = np.triu(np.ones(declared.shape[:2], bool)).reshape(
                declared.shape[:2] + (1,) * len(declared.shape[2:])
            )
            array = np.where(upper, array, array.swapaxes(axis, axis + 1))
        return array

    def _try(self, batch: Batch, keep: bool = True) -> None:
        """Note what each sample of the batch reaches, and keep the fewest that reach all that is new."""
        rows = Axis("sample", _length(batch))
        hits: dict[Goal, Array] = {}
        self.work += evaluation_cost(value_sizes(self.tapped, select(batch, 0)), rows.size)

        def note(request: Request, value: Tensor) -> None:
            if isinstance(request.node, Tap) and rows in value.axes:
                self.taps[id(request.node)] = request.node
                for goal, hit in self._goals(request, value, rows, batch, keep):
                    hits[goal] = hits.get(goal, False) | hit

        with np.errstate(all="ignore"):
            try:
                watch(self.tapped, self.weights, batch, note, rows)
            except UndefinedError:
                raise
            except EqcError:
                return
        new = {goal: hit for goal, hit in hits.items() if hit.any() and goal not in self.reached}
        while new and len(self.found) < _MOST_CASES:
            row = int(np.argmax(sum(1 * hit for hit in new.values())))
            self.reached.update(goal for goal, hit in new.items() if hit[row])
            new = {goal: hit for goal, hit in new.items() if not hit[row]}
            self.found += [Case(select(batch, (row, ...)), extreme=True, searched=True)] * keep
        self.nearest = {goal: best for goal, best in self.nearest.items() if goal not in self.reached}

    def _goals(
        self, request: Request, value: Tensor, rows: Axis, batch: Batch, searching: bool
    ) -> Iterator[tuple[Goal, Array]]:
        def by_row(tensor: Tensor, filler: Any) -> Array:
            kept = combine(lambda _, t, m: np.where(m, t, filler), tensor, request.mask or constant(True))
            return (
                kept.pack([axis for axis in kept.axes if axis is not rows])
                .spread([rows])
                .reshape(rows.size, -1)
            )

        tap, key = request.node, id(request.node)
        assert isinstance(tap, Tap)
        if tap.entries:
            entries = by_row(combine(lambda _, v: 1.0 * v, value), np.nan)
            distinct = np.unique(entries[~np.isnan(entries)])[:_MOST_ENTRIES]
            yield from (((key, entry), (entries == entry).any(axis=1)) for entry in distinct.tolist())
            return
        truth = tap.type.kind == "bool"
        margin = request.operator.coefficients
        if not searching and truth and np.isnan(by_row(margin, 0.0)).any():
            error = undefined(self.program, self.weights, select(batch, (0, ...)), tap.span)
            if not error.overflow:
                raise error
        for side, sign in ((True, 1), (False, -1)):
            taken = by_row(value, not side) == side if truth else by_row(margin, 0.0) * sign > 0
            yield (key, side), taken.any(axis=1)
            closest = np.nan_to_num(by_row(margin, -sign * np.inf) * sign, nan=-np.inf).max(
                axis=1, initial=-np.inf
            )
            row = int(closest.argmax())
            # A condition that nothing evaluates is the concern of the condition around it.
            best = self.nearest.get((key, side), (-1e300,))[0]
            if (key, side) not in self.reached and closest[row] >= best:
                self.nearest[key, side] = closest[row], select(batch, (row, ...))


def _repeated(sample: Mapping[str, Any], count: int) -> Batch:
    return {
        key: _repeated(item, count)
        if isinstance(item, Mapping)
        else np.repeat(np.asarray(item)[None], count, 0)
        for key, item in sample.items()
    }


def _length(batch: Mapping[str, Any]) -> int:
    first = next(iter(batch.values()))
    return _length(first) if isinstance(first, Mapping) else len(first)
