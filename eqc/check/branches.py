"""A search for the samples that random ones miss: rare branches, terms that are seldom on, and ties.

Each condition, kink, key, product and table look-up that depends on the data is watched. Candidates are
evaluated in batches, and a goal that none of them reaches is approached by hill climbing on its margin.
The same batches are screened for samples at which a symmetry seems to fail.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import prod

import numpy as np

from eqc.check import degenerate, graphs, sampling
from eqc.check.costs import evaluation_cost, value_sizes
from eqc.check.goals import TIE, Goal, by_sample, progress
from eqc.check.instance import Weights
from eqc.check.margins import literals_in, watched
from eqc.check.sampling import Case
from eqc.check.screening import Screen
from eqc.check.taps import Tap, watch
from eqc.check.undefined import UndefinedError, undefined
from eqc.diagnostics import EqcError, Span
from eqc.ir import expressions as ex
from eqc.ir.domains import random_sample
from eqc.ir.nodes import Node, walk
from eqc.ir.program import Input, Program, rewritten
from eqc.ir.samples import PRESENT, SAMPLES, Batch, select
from eqc.ir.scope import Request
from eqc.ir.sets import GraphSet
from eqc.ir.tensor import Array, Axis, Tensor
from eqc.symmetry.elements import Element

_POPULATION, _ENTRIES_AT_ONCE = 128, 1_000_000
_GENERATIONS, _PATIENCE, _CLIMBS, _WORK = 80, 15, 12, 3e8
_MOST_CASES, _MOST_NODES = 96, 1_100
_ENUMERATED, _AT_ONCE, _SCREENING = 20_000, 2_048, 1.5e9
_WITNESSES = 3
"""Samples kept for a rare goal, since one may hide the fault by chance."""
_LADDER = (*range(3, 14), 16, 20, 24, 32, 48, 64)


@dataclass(eq=False)
class Search:
    program: Program
    weights: Weights
    rng: np.random.Generator
    found: list[Case] = field(default_factory=list)
    suspects: list[Case] = field(default_factory=list)
    reached: Counter[Hashable] = field(default_factory=Counter)
    """How many samples are known to reach each goal, or to be suspect at each place."""
    nearest: dict[Goal, tuple[float, Batch]] = field(default_factory=dict)
    """For each goal that is still open, the best margin and its sample."""
    taps: dict[int, Tap] = field(default_factory=dict)
    work: float = 0.0

    def __post_init__(self) -> None:
        self.tapped = rewritten(self.program, watched(self.program))
        self.screen = Screen(self.program, self.weights, self.rng)

    @cached_property
    def _nodes(self) -> list[Node]:
        return list(
            walk(*self.tapped.statements, *self.tapped.outputs.values(), *self.tapped.defines.values())
        )

    @cached_property
    def _graph_loops(self) -> set[str]:
        """The names of the axes along which a value varies with a graph's size."""
        binders = (node for node in self._nodes if isinstance(node, ex.Binder))
        over = (b for b in binders if b.set.size is None or isinstance(b.set, GraphSet))
        return {"_".join(binder.names) for binder in over} if self.program.graphs else set()

    @cached_property
    def _literals(self) -> list[float]:
        return sorted({c for tap in self.taps.values() for c in literals_in(tap, self.program)})

    @property
    def _discrete(self) -> bool:
        return any(getattr(given, "values", None) for given in self.program.inputs.values())

    @property
    def _worthwhile(self) -> bool:
        return self._discrete or (bool(self.program.inputs) and any(isinstance(n, Tap) for n in self._nodes))

    @property
    def _open(self) -> list[Goal]:
        return [goal for goal in self.nearest if goal[1] != TIE]

    def run(self, standard: Sequence[Case]) -> list[Case]:
        if not self._worthwhile:
            return []
        for case in standard:
            self._try(sampling.repeated(case.sample, 1), standard=True)
            if not (self.taps or self._discrete):
                return []
        # Labels that only order a loop have all met in the standard graphs.
        plain = all(tap.watches == "key" and _is_label(tap, self.program) for tap in self.taps.values())
        if plain and self.program.graphs and self.taps:
            self._explore(standard[0].sample)
            return [*self.suspects, *self.found]
        rare = self._open
        starts = [case.sample for case in standard[: 8 if self.program.graphs else 2]]
        for start in starts:
            self._try(self._redrawn(start))
        for start in self._sized(rare):
            if self._try(self._redrawn(start)):
                self._explore(start)
        self._climb_all()
        for start in [starts[0], *starts[3:]] if self.program.graphs else starts * 2:
            self._explore(start)
        for start in starts if self.program.graphs else starts[:1]:
            self._enumerate(start)
        return [*self.suspects, *self.found]

    def among(self, data: Batch) -> dict[int, Case]:
        """By their rows, the samples of the data that are suspect, or take a branch or have a tie."""
        chosen: dict[int, Case] = {}
        for rows, batch in self._groups(data) if self._worthwhile else ():
            if self.work > _WORK:
                break
            new = self._picked(self._hits(batch)) | self._screened(batch, _SCREENING / 4)
            chosen |= {int(rows[row]): elements for row, elements in new.items()}  # type: ignore[misc]
        ranked = sorted(chosen.items(), key=lambda item: not item[1])
        return {
            row: Case(sampling.unpadded(self.program, data, row), searched=True, elements=elements)  # type: ignore[arg-type]
            for row, elements in ranked
        }

    def _groups(self, data: Batch) -> Iterator[tuple[Array, Batch]]:
        """Batches of samples with graphs of one size, the smallest batches first."""
        masks = {
            (g, p): np.asarray(data[g][p][PRESENT]) for g in self.program.graphs for p in ("nodes", "edges")
        }
        sizes = np.stack(
            [np.zeros(len(data[SAMPLES]), int), *(m.sum(axis=1) for m in masks.values())], axis=1
        )
        _, group, counts = np.unique(sizes, axis=0, return_inverse=True, return_counts=True)
        inputs = {name: data[name] for name in self.program.inputs}
        for k in np.argsort(counts, kind="stable"):
            members = np.flatnonzero(group.ravel() == k)
            step = self._population(sampling.unpadded(self.program, data, members[0]), _AT_ONCE)
            for rows in np.split(members, range(step, len(members), step)):
                batch = sampling.each_input(self.program, select(inputs, rows), lambda _, a: np.asarray(a))
                for (name, part), mask in masks.items():
                    batch[name][part] = select(batch[name][part], (slice(None), slice(mask[rows[0]].sum())))
                yield rows, batch

    def unreached(self) -> Iterator[tuple[Span | None, str]]:
        """The conditions that no sample made true, or false, and the products that none made nonzero."""
        found = {}
        for key, side in self._open:
            if (tap := self.taps[key]).watches == "term" or tap.type.kind == "bool":
                found[tap.span, "nonzero" if tap.watches == "term" else "true" if side else "false"] = None
        yield from found

    def _sized(self, rare: Sequence[Goal]) -> Iterator[Batch]:
        """Graphs of each size that a condition mentions or falls short of, then of ever larger ones."""
        mentioned = {abs(int(c)) for key, _ in rare for c in literals_in(self.taps[key], self.program)}
        for margin, sample in (self.nearest[goal] for goal in self._open):
            parts = (part for name in self.program.graphs for part in sample[name].values())
            mentioned |= {len(part[PRESENT]) + int(min(-margin, _MOST_NODES)) for part in parts}
        named = sorted({n + k for n in mentioned for k in (0, 1, 2)} & {*range(4, _MOST_NODES)})
        for size in dict.fromkeys([*named, *_LADDER]) if self.program.graphs else ():
            for shape in graphs.sized(size, self.rng):
                wanted = [*self._open, *(goal for goal in rare if self.reached[goal] < _WITNESSES)]
                if not wanted or self.work > _WORK:
                    return
                shapes = [shape, graphs.path(int(self.rng.integers(1, 5))), shape]
                start = self.rng.integers(3) if len(self.program.graphs) > 1 else 0
                yield random_sample(self.program, self.rng) | {
                    name: graphs.instantiated(graph, shapes[(start + k) % 3], self.rng)
                    for k, (name, graph) in enumerate(self.program.graphs.items())
                }

    def _population(self, sample: Batch, most: int = _POPULATION) -> int:
        inputs = [prod(given.shape) for given in self.program.inputs.values() if isinstance(given, Input)]
        widest = max([1, *inputs, *value_sizes(self.program, sample)])
        return int(np.clip(_ENTRIES_AT_ONCE // widest, 1, most))

    def _redrawn(self, sample: Batch, spread: float = 2) -> Batch:
        count = self._population(sample)
        scales = 10 ** (self.rng.uniform(-spread, spread, count) * np.linspace(0, 1, count) ** 2)
        batch = sampling.each_input(
            self.program,
            sampling.redrawn(self.program, sample, count, self.rng),
            lambda declared, array: sampling.scaled(
                declared, array, scales.reshape(-1, *(1,) * (array.ndim - 1))
            ),
        )
        return batch | {n: graphs.rewired(g, batch[n], self.rng) for n, g in self.program.graphs.items()}

    def _explore(self, start: Batch) -> None:
        """Samples of this size with repeated values, and fixed points."""
        batch = self._redrawn(start, spread=0)
        self._try(degenerate.coarsened(self.program, batch, self.rng, self._literals), screen=True, tied=True)
        if not self.program.graphs:
            self._try(degenerate.fixed_points(self.program, batch, self.rng), screen=True, tied=True)

    def _enumerate(self, start: Batch) -> None:
        """Every choice of the discrete entries, or as many as the budget allows."""
        total = degenerate.combinations(self.program, start)
        if total == 1 or total > (_AT_ONCE // 2 if self.program.graphs else _ENUMERATED):
            return
        step = self._population(start, _AT_ONCE)
        for numbers in np.split(self.rng.permutation(total), range(step, total, step)):
            if self.screen.work < _SCREENING and self.work < 3 * _WORK:
                batch = sampling.redrawn(self.program, start, len(numbers), self.rng)
                self._try(degenerate.enumerated(self.program, batch, numbers), screen=True)

    def _climb_all(self) -> None:
        """A goal that is reached may uncover others, inside its branch."""
        tried: set[Goal] = set()
        while len(tried) < _CLIMBS and (left := [g for g in (*self._open, *self.nearest) if g not in tried]):
            tried.add(left[0])
            self._climb(left[0])

    def _climb(self, goal: Goal) -> None:
        tap, stalled = self.taps[goal[0]], 0
        exact = [0.0, *literals_in(tap, self.program)] if tap.exact or goal[1] == TIE else []
        for _ in range(_GENERATIONS):
            if stalled == (_PATIENCE // 3 if goal[1] == TIE else _PATIENCE) or self.work > 2 * _WORK:
                return
            margin, best = self.nearest[goal]
            population = sampling.repeated(best, self._population(best))
            mutate = partial(self._mutated, min(max(abs(margin), 1e-16), 1e6), exact)
            self._try(batch := sampling.each_input(self.program, population, mutate), tied=bool(exact))
            if goal not in self.nearest:
                self._look_around(batch, bool(exact))
                return
            stalled = 0 if self.nearest[goal][0] > margin + 0.01 * abs(margin) else stalled + 1

    def _look_around(self, batch: Batch, tied: bool) -> None:
        """Screen the batch that reached a goal, and the neighbours of the sample that was kept from it."""
        self._try(batch, screen=True, tied=tied)
        if self.found:
            kept = sampling.repeated(self.found[-1].sample, sampling.length(batch))
            mutated = sampling.each_input(self.program, kept, partial(self._mutated, 1.0, []))
            self._try(mutated, screen=True, tied=tied)

    def _mutated(self, stride: float, exact: Sequence[float], declared: Input, array: Array) -> Array:
        if declared.register or not array.size:
            return array
        rng, each = self.rng, (len(array), *(1,) * (array.ndim - 1))
        share = np.where(rng.random(each) < 0.5, rng.random(each) ** 3, 0) + 1 / max(2, array[0].size)
        changed = rng.random(array.shape) < share
        if declared.values:
            moved = sampling.fresh(declared, array, rng)
        else:
            steps = np.where(rng.random(each) < 0.6, stride, 1.0) * 10 ** rng.uniform(-1.5, 1, each)
            moved = array + steps * rng.normal(size=array.shape)
            if exact:
                pinned = rng.choice([*exact, *rng.choice(array[0].ravel(), 8)], array.shape)
                moved = np.where(rng.random(each) < 0.3, pinned, moved)
            changed &= sampling.allowed(declared, moved)
        return sampling.mirrored(declared, np.where(changed, moved, array))

    def _try(self, batch: Batch, standard: bool = False, screen: bool = False, tied: bool = False) -> bool:
        """Keep the fewest samples that reach all that is new, and those that are suspect. Is anything new?"""
        if self.work > 3 * _WORK:
            return False
        picked = self._picked(self._hits(batch, standard))
        tied &= any(map(sampling.is_real, sampling.declared_inputs(self.program)))
        for kept, rows in ((self.found, picked), (self.suspects, self._screened(batch) if screen else {})):
            for row, elements in rows.items():
                if not standard and len(kept) < _MOST_CASES:
                    sample = select(batch, (row, ...))
                    kept.append(Case(sample, extreme=True, searched=True, degenerate=tied, elements=elements))
        return bool(picked)

    def _hits(self, batch: Batch, standard: bool = False) -> dict[Goal, Array]:
        rows = Axis("sample", sampling.length(batch))
        hits: dict[Goal, Array] = {}
        self.work += evaluation_cost(value_sizes(self.tapped, select(batch, 0)), rows.size)

        def note(request: Request, value: Tensor) -> None:
            tap = request.node
            assert isinstance(tap, Tap)
            in_graph = not self._graph_loops.isdisjoint(axis.name for axis in value.axes)
            if rows not in value.axes and not (in_graph and request.mask and rows in request.mask.axes):
                return
            self.taps[id(tap)] = tap
            margin = request.operator.coefficients
            if (
                standard
                and tap.type.kind == "bool"
                and np.isnan(by_sample(margin, request.mask, rows, 0)).any()
            ):
                error = undefined(self.program, self.weights, select(batch, (0, ...)), tap.span)
                if not error.overflow:
                    raise error
            for found in progress(request, value, rows):
                hits[found.goal] = hits.get(found.goal, False) | found.hit
                if found.margin is not None and not self.reached[found.goal]:
                    row = int(found.margin.argmax())
                    # A condition that nothing evaluates is the concern of the condition around it.
                    if found.margin[row] >= self.nearest.get(found.goal, (-1e300,))[0]:
                        self.nearest[found.goal] = found.margin[row], select(batch, (row, ...))

        with np.errstate(all="ignore"):
            try:
                watch(self.tapped, self.weights, batch, note, rows)
            except UndefinedError:
                raise
            except EqcError:
                return {}
        return hits

    def _picked(self, hits: dict[Goal, Array]) -> dict[int, tuple[tuple[str, Element], ...]]:
        new = {
            goal: hit
            for goal, hit in hits.items()
            if hit.any() and self.reached[goal] < (1 if self.taps[goal[0]].entries else _WITNESSES)
        }
        picked: dict[int, tuple[tuple[str, Element], ...]] = {}
        while new:
            row = int(np.argmax(sum(1 * hit for hit in new.values())))
            self.reached.update(goal for goal, hit in new.items() if hit[row])
            new, picked[row] = {goal: hit for goal, hit in new.items() if not hit[row]}, ()
        self.nearest = {goal: best for goal, best in self.nearest.items() if not self.reached[goal]}
        return picked

    def _screened(
        self, batch: Batch, budget: float = _SCREENING
    ) -> dict[int, tuple[tuple[str, Element], ...]]:
        picked: dict[int, tuple[tuple[str, Element], ...]] = {}
        with np.errstate(all="ignore"):
            suspects = list(self.screen.suspects(batch)) if self.screen.work < budget else []
        for place, apart, symmetry, element in sorted(suspects, key=lambda suspect: suspect[1].sum()):
            if self.reached[place] < _WITNESSES:
                self.reached[place] += 1
                row = next((row for row in picked if apart[row]), int(apart.argmax()))
                picked[row] = tuple(dict.fromkeys((*picked.get(row, ()), (symmetry.name, element))))
        return picked


def _is_label(tap: Tap, program: Program) -> bool:
    key = tap.outcome
    if not isinstance(key, ex.Feature) or not isinstance(key.item, ex.Name) or key.set.part != "edges":
        return False
    values = [f.values for f in program.graphs[key.set.graph].edges if f.name == key.name]
    return bool(values and values[0])
