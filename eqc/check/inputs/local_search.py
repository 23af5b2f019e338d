"""Moving samples towards a goal: by hill climbing on a branch distance, or to a tie by finding a root."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from eqc.check.inputs import graphs
from eqc.check.inputs.coverage import TIE, Coverage, Goal, WatchedValues
from eqc.check.inputs.watchpoints import Watchpoint, counts_edges, literals_in, tests_equal_reals
from eqc.ir.program import Input, Program
from eqc.limits import NEGLIGIBLE
from eqc.portable.arrays import Array
from eqc.samples.batches import input_arrays, length, map_inputs, per_sample, repeated
from eqc.samples.domains import allowed, is_real, random_like, redrawn, symmetrised
from eqc.samples.encode import Batch, select

POPULATION = 128
_GENERATIONS, _PATIENCE, _PATIENCE_FOR_TIES = 80, 15, 5
_RESTARTS, _OTHER_GRAPHS = 3, 40
_STEPS, _NUDGE, _FLAT = 12, 1e-6, 1e-3


@dataclass(frozen=True)
class Mutator:
    coverage: Coverage
    rng: np.random.Generator
    literals: Sequence[float]
    """The numbers that the watched expressions name."""

    def towards(self, goal: Goal) -> Iterator[tuple[Batch, bool]]:
        """Batches, until the goal is reached or given up. The caller scores each in `coverage`.

        Each comes with whether it has reals that are tied on purpose.
        """
        program, expr, nearest = self.coverage.program, goal.point.expr, self.coverage.nearest
        yield from self._generations(goal)
        # A conjunction has local optima, as where one part can only be met by giving up another.
        is_conjunction = getattr(expr, "function", "") == "logical_and" and self.coverage.is_discrete
        for _ in range(_RESTARTS if goal.outcome != TIE else 0):
            if goal in nearest and counts_edges(expr, program):
                yield from self._other_graphs(goal)
            elif goal in nearest and is_conjunction:
                nearest[goal] = stuck = nearest[goal]._replace(distance=-1e300)
                yield redrawn(program, stuck.sample, 1, self.rng), False
            else:
                return
            yield from self._generations(goal)

    def _generations(self, goal: Goal) -> Iterator[tuple[Batch, bool]]:
        """Hill climbing on the entries, until it comes no nearer."""
        program, nearest, pins = self.coverage.program, self.coverage.nearest, []
        if goal.outcome == TIE or tests_equal_reals(goal.point.expr, program):
            named = (sign * value for value in literals_in(goal.point.expr, program) for sign in (1, -1))
            pins = [0.0, *dict.fromkeys(named)]
        stalled, patience = 0, _PATIENCE_FOR_TIES if goal.outcome == TIE else _PATIENCE
        for _ in range(_GENERATIONS):
            if goal not in nearest or stalled == patience:
                return
            distance, sample = nearest[goal]
            yield self.around(sample, min(max(abs(distance), 1e-9), 1e6), pins), bool(pins)
            is_nearer = goal in nearest and nearest[goal].distance > distance + 0.01 * abs(distance)
            stalled = 0 if is_nearer else stalled + 1

    def _other_graphs(self, goal: Goal) -> Iterator[tuple[Batch, bool]]:
        """Hill climbing on the graphs: a goal may need a regular one, or a size that it does not name."""
        declared, nearest = self.coverage.program.graphs, self.coverage.nearest
        for _ in range(_OTHER_GRAPHS):
            if goal in nearest:
                sample = nearest[goal].sample
                changed = {name: graphs.resized(g, sample[name], self.rng) for name, g in declared.items()}
                yield repeated(sample | changed, 1), False

    def around(self, sample: Batch, stride: float = 1.0, pins: Sequence[float] = ()) -> Batch:
        """Copies with a few entries changed. Reals move by about `stride`, or go to one of the `pins`."""

        def mutated(declared: Input, array: Array) -> Array:
            if declared.register or not array.size:
                return array
            share = np.where(self._each(array) < 0.5, self._each(array) ** 3, 0) + 1 / max(2, array[0].size)
            moved = self._elements(declared, array) if declared.values else self._reals(array, stride, pins)
            changed = (self.rng.random(array.shape) < share) & allowed(declared, moved)
            return symmetrised(declared, np.where(changed, moved, array))

        population = repeated(sample, self.coverage.batch_size(sample, POPULATION))
        return map_inputs(self.coverage.program, population, mutated)

    def _each(self, array: Array) -> Array:
        """A uniform number for each sample."""
        return self.rng.random((len(array), *(1,) * (array.ndim - 1)))

    def _elements(self, declared: Input, array: Array) -> Array:
        # Among many values, a random one is seldom the one that is named, or a near one.
        rng, shape = self.rng, array.shape
        near = array + rng.choice([-1, 1], shape) * (2 ** rng.uniform(0, 4, shape)).astype(int)
        named = rng.choice(self.literals, shape).clip(-1e15, 1e15).astype(int)
        aimed = np.where(self._each(array) < 0.5, named, near)
        usable = allowed(declared, aimed) & (self._each(array) < 0.6)
        return np.where(usable, aimed, random_like(declared, array, rng))

    def _reals(self, array: Array, stride: float, pins: Sequence[float]) -> Array:
        steps = np.where(self._each(array) < 0.6, stride, 1.0) * 10 ** (2.5 * self._each(array) - 1.5)
        moved = array + steps * self.rng.normal(size=array.shape)
        if not pins:
            return moved
        pinned = self.rng.choice([*pins, *self.rng.choice(array[0].ravel(), 8)], array.shape)
        return np.where(self._each(array) < 0.3, pinned, moved)


def with_one_tie(coverage: Coverage, batch: Batch, rng: np.random.Generator) -> Batch | None:
    """Each sample moves along a line of its own, until a gap of its own closes. None if none gets there.

    Round inputs tie many things at once, which can hide a fault, and never solve `x + 0.37 * u == 0.91`.
    """
    rows, moved = np.arange(length(batch)), _along_lines(coverage.program, batch, 1, rng)
    before, now = np.zeros(len(rows)), np.full(len(rows), 1e-2)
    first, second = _gaps(coverage, moved(before)), _gaps(coverage, moved(now))
    shapes = list(map(np.shape, first))
    if not first or shapes != list(map(np.shape, second)):
        return None
    # Every watchpoint that can be moved has the same chance, however many iterations it has.
    movable = [np.abs(a - b) > NEGLIGIBLE for a, b in zip(first, second, strict=True)]
    chances = np.hstack([can * rng.random(can.shape) ** can.sum(axis=1, keepdims=True) for can in movable])
    if not chances.any():
        return None
    chosen = rows, chances.argmax(axis=1)
    old, new = np.hstack(first)[chosen], np.hstack(second)[chosen]
    for _ in range(_STEPS):
        with np.errstate(all="ignore"):
            step = np.nan_to_num(new * (now - before) / (old - new), posinf=0, neginf=0).clip(-1e3, 1e3)
        if not step.any():
            break
        before, now, old = now, now + step, new
        again = _gaps(coverage, moved(now))
        if list(map(np.shape, again)) != shapes:
            return None
        new = np.hstack(again)[chosen]
    done = (new == 0) & chances.any(axis=1)
    return select(moved(now), done) if done.any() else None


def with_tied_keys(
    coverage: Coverage, keys: Sequence[Watchpoint], batch: Batch, rng: np.random.Generator
) -> Batch | None:
    """By Newton's method, the samples at which two iterations of a loop come to agree in all these keys."""
    rows, moved = np.arange(length(batch)), _along_lines(coverage.program, batch, len(keys), rng)
    pair = rng.integers(1 << 30, size=len(rows))

    def gaps(at: Array) -> Array:
        found = np.full(at.shape, np.nan)

        def note(reading: WatchedValues) -> None:
            if (own := reading.gaps()).size:
                found[:, keys.index(reading.point)] = own[rows, pair % own.shape[1]]

        coverage.watch(moved(*at.T), note, keys.__contains__)
        return found

    at, inverse = np.zeros((len(rows), len(keys))), np.zeros(0)
    for k in range(2 * _STEPS):
        now = np.nan_to_num(gaps(at), posinf=0, neginf=0)
        # The later steps only hunt for the last digit, and need no new slopes.
        if k < _STEPS * 2 // 3:
            slopes = np.stack([gaps(at + _NUDGE * unit) - now for unit in np.eye(len(keys))], axis=-1)
            inverse = _NUDGE * np.linalg.pinv(np.nan_to_num(slopes, posinf=0, neginf=0))
        at -= np.nan_to_num(np.einsum("rij,rj->ri", inverse, now)).clip(-1, 1)
    # Where a key is flat, as `tanh` is far from zero, rounding alone makes ties.
    done = (gaps(at) == 0).all(axis=1) & (np.abs(inverse).max(axis=(1, 2)) < 1 / _FLAT)
    return select(moved(*at.T), done) if done.any() else None


def _along_lines(
    program: Program, batch: Batch, count: int, rng: np.random.Generator
) -> Callable[..., Batch]:
    """Moves each sample's reals along `count` random directions of its own, by a distance for each."""
    directions = {
        id(declared): [
            symmetrised(declared, rng.normal(size=array.shape) * min(1, np.ptp(declared.bounds)))
            for _ in range(count)
        ]
        for declared, array in input_arrays(program, batch)
        if is_real(declared)
    }

    def moved(*distances: Array) -> Batch:
        def step(declared: Input, array: Array) -> Array:
            if not is_real(declared):
                return array
            lines = zip(directions[id(declared)], distances, strict=True)
            target = array + sum(direction * per_sample(distance, array) for direction, distance in lines)
            return np.where(allowed(declared, target), target, array)

        return map_inputs(program, batch, step)

    return moved


def _gaps(coverage: Coverage, batch: Batch) -> list[Array]:
    found: list[Array] = []
    accepted = coverage.watch(
        batch, lambda reading: found.append(reading.gaps()), lambda point: point.kind in ("jump", "key")
    )
    return [gaps for gaps in found if gaps.size] if accepted else []
