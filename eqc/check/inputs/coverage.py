"""Which outcomes of the watchpoints the samples so far have reached, and which came nearest to the rest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from eqc.check.costs import evaluation_cost, value_sizes
from eqc.check.findings import TooLargeError
from eqc.check.inputs.watchpoints import TABLE_ENTRIES, Watchpoint, watchpoints
from eqc.check.measuring import bounded_call
from eqc.check.nonfinite import undefined
from eqc.check.observers import Trace
from eqc.diagnostics import EqcError
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis, Tensor, constant, where
from eqc.ir import expressions as ex
from eqc.ir.program import PARTS, PRESENT, Input, Program
from eqc.portable.arrays import Array
from eqc.samples.batches import length
from eqc.samples.dry_run import dry_run
from eqc.samples.encode import Batch, select
from eqc.samples.retry import UndefinedError
from eqc.samples.weights import Weights

SAMPLES_PER_GOAL = 3
"""One sample may hide a fault by chance."""
TIE = "tie"

_SIDES = {
    "condition": {"true": 1, "false": -1},
    "kink": {"positive": 1, "negative": -1},
    "product": {"nonzero": 1},
}
"""The outcomes of each kind of watchpoint, with the sign that the distance has there."""
_ENTRIES_AT_ONCE, _ALL_PAIRS = 1_000_000, 16
_WATCHING = 3
"""How many times as much an evaluation costs when it is watched."""


class Goal(NamedTuple):
    point: Watchpoint
    outcome: str | float
    """One of `_SIDES`, TIE, or a table's entry."""


class Nearest(NamedTuple):
    distance: float
    sample: Batch


@dataclass(frozen=True)
class WatchedValues:
    """A watchpoint on a batch. Its arrays have a row for each sample."""

    point: Watchpoint
    value: Tensor
    trace: Trace
    rows: Axis

    def progress(self) -> Iterator[tuple[Goal, Array, Array | None]]:
        """Each goal, which samples reach it, and how near they come."""
        point = self.point
        if point.kind == "table":
            entries = self.flat(self.value, np.nan)
            for entry in np.unique(entries[~np.isnan(entries)])[:TABLE_ENTRIES].tolist():
                yield Goal(point, entry), (entries == entry).any(axis=1), None
        elif point.kind in ("jump", "key"):
            apart = np.sort(np.nan_to_num(np.abs(self.gaps()), nan=np.inf, posinf=np.inf))
            # A tie that every sample has, such as that of an entry with itself, does not count.
            always = int((apart == 0).sum(axis=1).min())
            if len(apart) > 1 and always < apart.shape[1]:
                yield Goal(point, TIE), apart[:, always] == 0, -apart[:, always]
        else:
            distances = self.flat(self.value, np.nan)
            holds = self.flat(self.trace.value(point.expr), np.nan) if point.kind == "condition" else None
            for outcome, sign in _SIDES[point.kind].items():
                nearest = np.fmax.reduce(sign * distances, axis=1, initial=-np.inf)
                reached = nearest > 0 if holds is None else (holds == (sign > 0)).any(axis=1)
                yield Goal(point, outcome), reached, nearest

    def gaps(self) -> Array:
        """For a jump or a key: signed numbers that are zero at its ties, and NaN where they do not count."""
        if self.point.kind == "jump":
            return self.flat(self.value, np.nan)
        keys = self._by_sample(self.value, np.nan)
        if keys.ndim == 1:
            return np.zeros((self.rows.size, 0))
        if keys.shape[-1] > _ALL_PAIRS:
            return np.diff(np.sort(keys)).reshape(self.rows.size, -1)
        first, second = np.triu_indices(keys.shape[-1], 1)
        return (keys[..., first] - keys[..., second]).reshape(self.rows.size, -1)

    def flat(self, tensor: Tensor, filler: Any) -> Array:
        return self._by_sample(tensor, filler).reshape(self.rows.size, -1)

    def _by_sample(self, tensor: Tensor, filler: Any) -> Array:
        """The sample axis, then the loops' from the outermost on, with `filler` for skipped iterations."""
        mask = self.trace.scope(self.point.expr).mask
        kept = where(mask, tensor, constant(filler)) if mask else tensor
        return kept.pack([axis for axis in kept.axes if axis is not self.rows]).spread([self.rows])


class Coverage:
    def __init__(self, program: Program, weights: Weights) -> None:
        self.program, self.weights = program, weights
        self.reached: Counter[Goal] = Counter()
        """How many samples have been kept for each goal."""
        self.nearest: dict[Goal, Nearest] = {}
        """The nearest sample so far, for each goal that none has reached."""
        self.live: dict[Watchpoint, None] = {}
        """The watchpoints that have turned out to depend on the sample, in order."""
        self.is_discrete = any(isinstance(given, Input) and given.values for given in program.inputs.values())
        """Whether an input of fixed size takes its entries from a set."""
        self.work = 0.0
        self.points: dict[int, list[Watchpoint]] = defaultdict(list)
        """All watchpoints, by the id of their expression."""
        for point in watchpoints(program) if program.inputs else ():
            self.points[id(point.expr)].append(point)
        binders = (node for node in program.nodes() if isinstance(node, ex.Binder) and program.graphs)
        self._graph_axes = {"_".join(binder.names) for binder in binders if binder.set.size is None}
        dependencies = program.dependencies
        watched = dependencies(*(point.expr for points in self.points.values() for point in points))
        # A variable may be an argument, and so hold the value of a call.
        self._calls = bounded_call if watched.on("measurement") or watched.variables else None
        self._known_sizes: dict[tuple[int, ...], list[int]] = {}

    @property
    def open_goals(self) -> list[Goal]:
        """The goals not yet reached, except for ties, many of which cannot happen."""
        return [goal for goal in self.nearest if goal.outcome != TIE]

    def batch_size(self, sample: Batch, most: int = 2_048) -> int:
        """How many samples like this one can be evaluated at once."""
        inputs = [prod(given.shape) for given in self.program.inputs.values() if isinstance(given, Input)]
        return int(np.clip(_ENTRIES_AT_ONCE // max([1, *inputs, *self._sizes(sample)]), 1, most))

    def add(self, batch: Batch, refuse_nan: bool = False) -> list[int]:
        """Score a batch, and give the few rows that reach every goal which still lacks samples."""
        hits: dict[Goal, Array] = {}

        def note(reading: WatchedValues) -> None:
            self.live[reading.point] = None
            if refuse_nan and reading.point.kind == "condition":
                self._refuse_nan(reading, batch)
            for goal, reached, distances in reading.progress():
                hits[goal] = hits.get(goal, False) | reached
                if distances is not None and not self.reached[goal]:
                    self._keep_nearest(goal, distances, batch)

        accepted = self.watch(batch, note, lambda point: refuse_nan or self._lacks_samples(point))
        wanted = {goal: rows for goal, rows in hits.items() if accepted and rows.any() and self._wants(goal)}
        picked = []
        # A greedy set cover.
        while wanted:
            row = int(np.sum(list(wanted.values()), axis=0).argmax())
            picked.append(row)
            self.reached.update(goal for goal, rows in wanted.items() if rows[row])
            wanted = {goal: rows for goal, rows in wanted.items() if not rows[row]}
        for goal in self.nearest.keys() & self.reached.keys():
            del self.nearest[goal]
        return picked

    def watch(
        self, batch: Batch, note: Callable[[WatchedValues], None], wanted: Callable[[Watchpoint], bool]
    ) -> bool:
        """Evaluate a batch, and `note` each wanted watchpoint. False if the model refuses a sample."""
        rows = Axis("sample", length(batch))
        self.work += _WATCHING * evaluation_cost(self._sizes(select(batch, 0)), rows.size)

        def visit(expr: ex.Expr, trace: Trace) -> None:
            for point in filter(wanted, self.points.get(id(expr), ())):
                value, mask = point.read(trace), trace.scope(expr).mask
                # A node's index is the same in every sample, but a larger graph has others.
                in_graph = not self._graph_axes.isdisjoint(axis.name for axis in value.axes)
                if rows in value.axes or (in_graph and mask and rows in mask.axes):
                    note(WatchedValues(point, value, trace, rows))

        with np.errstate(all="ignore"):
            try:
                dry_run(
                    Scope(self.program, self.weights, batch, rows, observer=Trace(visit), calls=self._calls)
                )
            except UndefinedError:
                raise
            except (EqcError, TooLargeError):
                return False
        return True

    def _wants(self, goal: Goal) -> bool:
        return self.reached[goal] < (1 if goal.point.kind == "table" else SAMPLES_PER_GOAL)

    def _lacks_samples(self, point: Watchpoint) -> bool:
        outcomes = _SIDES.get(point.kind, [TIE])
        return point.kind == "table" or any(self._wants(Goal(point, outcome)) for outcome in outcomes)

    def _keep_nearest(self, goal: Goal, distances: Array, batch: Batch) -> None:
        row = int(distances.argmax())
        # A distance of -inf means that an enclosing condition skipped the expression. That has its own goal.
        if distances[row] >= (self.nearest[goal].distance if goal in self.nearest else -1e300):
            self.nearest[goal] = Nearest(distances[row], select(batch, (row, ...)))

    def _refuse_nan(self, reading: WatchedValues, batch: Batch) -> None:
        """A comparison with NaN is merely false, so no angle or output would show it."""
        if np.isnan(reading.flat(reading.value, 0.0)).any():
            error = undefined(self.program, self.weights, select(batch, (0, ...)), reading.point.expr.span)
            if not error.overflow:
                raise error

    def _sizes(self, sample: Batch) -> list[int]:
        shape = tuple(len(sample[name][part][PRESENT]) for name in self.program.graphs for part in PARTS)
        if shape not in self._known_sizes:
            self._known_sizes[shape] = value_sizes(self.program, sample)
        return self._known_sizes[shape]
