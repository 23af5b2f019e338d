"""Cones as arrays of integers, in which each cone numbers its own wires from 0.

Each table has a row for each cone. Letters are coded as 4 * wire + letter, and 0 is padding.

reads      codes, shaped (read, letter)
steps      by kind ("rotations", "axis_angles" or "evolutions"): `codes` (step, term, letter), and `slots` and
           `signs` (step, term). Each kind has room for every step, and is padding where a step is of another
prepared   by factor of the initial state: `points` (entry), which say where along the factor's loops an entry
           is, with -1 for padding, and `wires` (entry, wire)
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, pairwise

import numpy as np

from eqc.engine.lightcone.search import Cone, Cones, Price, Step, Word, commuting_parts, find_cones
from eqc.engine.method import Inapplicable
from eqc.engine.plan.factors import factor_rows, factor_wires
from eqc.engine.plan.stages import AxisAngleStage, CircuitPlan, EvolutionStage
from eqc.engine.plan.unrolled import UnrolledPlan
from eqc.interpret.tensor import Tensor
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch

ONE = -1
"""Among the positions of a read's factors, it stands for the number 1."""


class SampleCones:
    """The cones of one sample of a plan whose wires and letters are known."""

    def __init__(self, plan: CircuitPlan, rows: UnrolledPlan, sample: int, widest: int, price: Price) -> None:
        self._plan, self._rows, self._sample = plan, rows, sample
        self._codes = _codes(self._own(rows.wires), self._own(rows.letters))
        self._steps = list(self._acting_steps())
        self._sites = [self._own(factor_rows(each, each.site.wires, plan.sample)) for each in plan.initial]
        self._prepared = [factor_wires(factor, plan.sample, sample) for factor in plan.initial]
        reads = [word for group in plan.reads for word in _words(_codes(*map(self._known, group)))]
        prepared = [wires for points in self._prepared for wires in points.values()]
        self.found: Cones = find_cones(self._steps, reads, prepared, widest, price)

    def tables(self, cones: Sequence[Cone], orders: Sequence[tuple[list[int], list[int]]]) -> Batch:
        """`orders` has each cone's steps as they run, and its wires as it numbers them."""
        steps, wires = (_padded([order[k] for order in orders], -1) for k in (0, 1))
        words = _padded([word for cone in cones for word in cone.reads], 0)
        counts = np.cumsum([0, *(len(cone.reads) for cone in cones)])
        places = _padded([range(*ends) for ends in pairwise(counts)], -1)
        tables: Batch = {"reads": _renumbered(_taken(words, places), wires), "steps": {}, "prepared": {}}
        used, positions = np.unique(steps, return_inverse=True)
        kinds = [self._kind(self._steps[number]) if number >= 0 else "" for number in used]
        for kind in sorted(set(kinds) - {""}):
            own = [self._steps[n].rows if k == kind else () for n, k in zip(used, kinds, strict=True)]
            rows = _padded(own, -1)[positions.reshape(steps.shape)]
            codes = _taken(self._codes[:, : _length(self._codes[rows[rows >= 0]])], rows)
            tables["steps"][kind] = {
                "codes": _renumbered(codes, wires),
                "slots": _taken(self._rows.slots, rows).astype(np.int32),
                "signs": _taken(self._rows.signs, rows).astype(np.int8),
            }
        for number, sites in enumerate(self._prepared):
            at_wire = defaultdict(list)
            for point, on in sites.items():
                at_wire[on[0]].append(point)
            points = _padded([[point for wire in own for point in at_wire[wire]] for _, own in orders], -1)
            if (points >= 0).any():
                on = _taken(self._sites[number], points)
                local = np.where(points[..., None] >= 0, _renumbered(4 * on + 1, wires) >> 2, 0)
                tables["prepared"][str(number)] = {"points": points, "wires": local}
        return tables

    def canonical_order(self, cone: Cone) -> tuple[list[int], list[int]]:
        """Outwards from the reads, so that a lattice's cones come out alike, even at its seam."""
        labels = {wire: k for k, wire in enumerate(dict.fromkeys(c >> 2 for c in chain(*cone.reads)))}
        levels, leaves, backwards = self.found.levels, self._rows.leaf_numbers, []

        def place(number: int) -> tuple[list[int], int]:
            rows, words = self._steps[number]
            return [labels.get(code >> 2, len(cone.wires)) for code in words[0]], -leaves[rows[0]]

        for _, level in groupby(sorted(cone.steps, key=levels.__getitem__), levels.__getitem__):
            for number in sorted(level, key=place):
                backwards.append(number)
                for code in chain(*self._steps[number].words):
                    labels.setdefault(code >> 2, len(labels))
        return backwards[::-1], [*labels, *sorted(cone.wires - labels.keys())]

    def _acting_steps(self) -> Iterator[Step]:
        acting = np.flatnonzero(self._own(self._rows.may_act) & (self._codes[:, 0] > 0))
        words, rows = _words(self._codes[acting]), acting.tolist()
        starts = np.flatnonzero(np.diff(self._rows.exponents[acting], prepend=-1)).tolist()
        for start, stop in pairwise([*starts, len(rows)]):
            step = Step(tuple(rows[start:stop]), tuple(words[start:stop]))
            yield from commuting_parts(step) if self._kind(step) == "evolutions" else [step]

    def _kind(self, step: Step) -> str:
        if len(step.rows) == 1:
            return "rotations"
        leaf, _ = self._rows.leaves[self._rows.leaf_numbers[step.rows[0]]]
        return {AxisAngleStage: "axis_angles", EvolutionStage: "evolutions"}[type(leaf)]

    def _known(self, tensor: Tensor) -> Array:
        return self._own(tensor.over((self._plan.sample,)))

    def _own(self, table: Array) -> Array:
        if not isinstance(table, np.ndarray):
            raise Inapplicable("its wires depend on weights or on real inputs")
        return table[self._sample % len(table)]


def factor_positions(found: Cones, batches: Sequence[Sequence[Cone]], reads_each: Sequence[int]) -> Array:
    """Where each read's factors are among the results: batch after batch, a padded row for each cone."""
    places, first = dict[Word, int](), 0
    for cones, count in zip(batches, reads_each, strict=True):
        for cone in cones:
            places |= {word: first + k for k, word in enumerate(cone.reads)}
            first += count
    return _padded([[places[word] for word in factors] for factors in found.factors], ONE)


def by_shape(tables: Batch) -> list[list[int]]:
    """The cones that differ only in their angles and amplitudes, the largest group first."""
    parts = [tables["reads"], *(part["codes"] for part in tables["steps"].values())]
    parts += [x for part in tables["prepared"].values() for x in (part["wires"], part["points"] >= 0)]
    groups = defaultdict(list)
    for number, row in enumerate(np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)):
        groups[row.tobytes()].append(number)
    return sorted(groups.values(), key=len, reverse=True)


def of_samples(samples: Sequence[SampleCones | None]) -> Batch:
    """The `cones` and the `factors` of each sample, padded to sizes that other batches may share."""
    cones = [own.found.cones if own else [] for own in samples]
    tables = [
        own.tables(each, [(sorted(cone.steps), sorted(cone.wires)) for cone in each]) if own else {}
        for own, each in zip(samples, cones, strict=True)
    ]
    # A sample has no table for a kind of gate that it lacks, but all kinds must be padded alike.
    least = max(map(len, cones)), max((len(cone.steps) for cone in chain(*cones)), default=0)
    stacked = _stacked(tables, least)
    factors = [
        {"factors": factor_positions(own.found, [each], stacked["reads"].shape[2:3])} if own else {}
        for own, each in zip(samples, cones, strict=True)
    ]
    return {"cones": stacked, **_stacked(factors)}


def _stacked(samples: Sequence[Batch], least: tuple[int, int] = (0, 0)) -> Batch:
    """With room for at least so many cones, and steps in each."""
    tables: Batch = {}
    for key in dict.fromkeys(chain(*samples)):
        given = {row: sample[key] for row, sample in enumerate(samples) if key in sample}
        first = next(iter(given.values()))
        if isinstance(first, dict):
            tables[key] = _stacked([sample.get(key, {}) for sample in samples], least)
            continue
        shape = np.max([array.shape for array in given.values()], axis=0).tolist()
        if key != "factors":
            wanted = least if key in ("codes", "slots", "signs") else (least[0], 0)
            shape[:2] = map(_rounded_up, map(max, shape, wanted))
        tables[key] = np.full((len(samples), *shape), -1 if key in ("points", "factors") else 0, first.dtype)
        for row, array in given.items():
            tables[key][(row, *map(slice, array.shape))] = array
    return tables


def _rounded_up(size: int) -> int:
    unit = 1 << max(0, size.bit_length() - 4)
    return -(-size // unit) * unit


def _codes(wires: Array, letters: Array) -> Array:
    """With the padding last. There is at least one column."""
    codes = np.pad(np.where(letters > 0, 4 * wires + letters, 0), [(0, 0), (0, 1)])
    codes = np.take_along_axis(codes, np.argsort(codes == 0, axis=1, kind="stable"), axis=1)
    return codes[:, : _length(codes)]


def _length(codes: Array) -> int:
    return max(1, int(codes.any(axis=0).sum()))


def _words(codes: Array) -> list[Word]:
    return [
        tuple(row[:count])
        for row, count in zip(codes.tolist(), (codes > 0).sum(axis=1).tolist(), strict=True)
    ]


def _padded(lists: Sequence[Sequence[int]], filler: int) -> Array:
    """At least one column wide."""
    counts = np.array([len(items) for items in lists], int)
    table = np.full((len(lists), counts.max(initial=1)), filler, np.int32)
    table[np.arange(table.shape[1]) < counts[:, None]] = list(chain(*lists))
    return table


def _taken(table: Array, positions: Array) -> Array:
    """Zeros at the position -1."""
    return table[positions] * (positions >= 0).reshape(positions.shape + (1,) * (table.ndim - 1))


def _renumbered(codes: Array, wires: Array) -> Array:
    """`wires` lists those of each cone, in its own order."""
    local = np.zeros(codes.shape, np.int8)
    for number, column in enumerate(wires.T):
        local[codes >> 2 == column.reshape(-1, *(1,) * (codes.ndim - 1))] = 4 * number
    return np.where(codes > 0, local + (codes & 3), 0).astype(np.int8)
