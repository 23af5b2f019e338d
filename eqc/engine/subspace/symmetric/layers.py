"""A plan as layers of commuting exponentials, in an order that does not depend on how the wires are numbered.

Each exponential goes to the first layer after all that differ from it in the letter on some wire.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from math import prod

import numpy as np

from eqc.engine.method import Inapplicable
from eqc.engine.plan.angles import reduced
from eqc.engine.plan.generic import GenericValues
from eqc.engine.plan.stages import (
    CircuitPlan,
    LoopStage,
    RotationStage,
    Stage,
    string_tensors,
    unrolled_count,
)
from eqc.engine.plan.unrolled import UnrolledPlan
from eqc.engine.subspace.rotations import of_strings
from eqc.interpret.tensor import Axis, Tensor, combine, concatenate, constant, sizes, take, where
from eqc.limits import ARRAY_ENTRIES
from eqc.portable.arrays import Array

MOST_REGISTERS = 12
UNLIKE = "its gates do not treat the wires alike"


class Segment:
    """Stages that are unrolled together inside the `outer` loops, with a row for each Pauli string."""

    def __init__(self, plan: CircuitPlan, outer: tuple[Axis, ...], generic: GenericValues) -> None:
        if (count := unrolled_count(plan.stages)) > ARRAY_ENTRIES:
            raise Inapplicable(f"its {count:,} rotations are too many")
        self.outer, self._all = outer, UnrolledPlan(plan)
        values = self._values(generic)
        self._kept = np.flatnonzero((values != 0) & self._all.letters[0].any(axis=1))
        self.values: Array = values[self._kept]
        self.wires, self.letters = self._all.wires[0][self._kept], self._all.letters[0][self._kept]
        self.layers = _layers(self.wires, self.letters, self._all.exponents[self._kept], plan.qubits)

    def values_at(self, generic: GenericValues) -> Array:
        return self._values(generic)[self._kept]

    def _values(self, generic: GenericValues) -> Array:
        angles = (of_strings(leaf, generic.angles(leaf)) for leaf, _ in self._all.leaves)
        return self._all.column([generic.averaged(each, self.outer) for each in angles], float)[0]

    def angle_sums(self, groups: list[Array]) -> Tensor:
        """For each group of rows, the sum of their angles, along the sample and the outer loops."""
        rows = self._kept[np.concatenate(groups)]
        owners = np.repeat(np.arange(len(groups)), list(map(len, groups)))
        numbers, places = self._all.leaf_numbers[rows], self._all.places[rows]
        chosen = [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
        angles = concatenate([self._angles(int(numbers[each[0]]), places[each]) for each in chosen])
        shares = owners[np.concatenate(chosen), None] == np.arange(len(groups))
        if np.array_equal(shares, np.eye(len(groups))):
            return angles
        return Tensor(angles.data @ shares.astype(angles.data.dtype), angles.axes)

    def _angles(self, number: int, places: Array) -> Tensor:
        leaf, loops = self._all.leaves[number]
        row, angles = Axis("row", len(places)), of_strings(leaf, leaf.angles)
        *point, term = (
            Tensor(at, (row,)) for at in np.unravel_index(places, (*sizes(loops), prod(angles.shape)))
        )

        def picked(tensor: Tensor, *more: Tensor) -> Tensor:
            own = {axis: at for axis, at in zip(loops, point, strict=True) if axis in tensor.axes}
            return take(tensor.pack(list(own)), [*own.values(), *more])

        if isinstance(leaf, RotationStage):
            angles = picked(Tensor(reduced(angles.data), angles.axes))
        else:
            angles = picked(angles, term)
        angles = where(picked(leaf.site.active), angles, constant(0.0)) if leaf.site.active else angles
        return (combine(lambda _, a: -a, angles) if leaf.negated else angles).pack([row])


@dataclass(frozen=True)
class Repeat:
    """A loop in which only the angles change."""

    axis: Axis
    backward: bool
    body: list["Segment | Repeat"]


def parts_of(
    plan: CircuitPlan, generic: GenericValues, outer: tuple[Axis, ...] = ()
) -> list[Segment | Repeat]:
    parts: list[Segment | Repeat] = []
    for repeats, stages in groupby(plan.stages, _repeats):
        if not repeats:
            parts.append(Segment(replace(plan, stages=tuple(stages)), outer, generic))
            continue
        for loop in stages:
            assert isinstance(loop, LoopStage)
            body = parts_of(replace(plan, stages=loop.body), generic, (*outer, loop.axis))
            parts.append(Repeat(loop.axis, loop.backward, body))
    return parts


def segments_in(parts: list[Segment | Repeat]) -> Iterator[Segment]:
    for part in parts:
        yield from segments_in(part.body) if isinstance(part, Repeat) else (part,)


def _repeats(stage: Stage) -> bool:
    if not isinstance(stage, LoopStage) or stage.axis.size == 1:
        return False
    return all(stage.axis not in tensor.axes for tensor in string_tensors(stage.body))


def _layers(wires: Array, letters: Array, exponents: Array, qubits: int) -> Array:
    """An exponential of several terms has a letter of its own, which commutes with no other."""
    is_sum = np.bincount(exponents)[exponents] > 1
    rows, columns = np.nonzero(letters)
    on, kinds = wires[rows, columns], np.where(is_sum[rows], 4 + exponents[rows], letters[rows, columns])
    units = (np.cumsum(np.diff(exponents, prepend=-1) != 0) - 1)[rows]
    layers = np.zeros(len(exponents), int)
    order = np.argsort(on.astype(np.min_scalar_type(qubits)), kind="stable")
    _require_few_registers(on[order], kinds[order], rows[order], qubits)
    # For each wire: its present letter, the first layer in which that may stand, and the last layer so far.
    letter, first, last = np.zeros(qubits, int), np.zeros(qubits, int), np.full(qubits, -1)
    for start, stop in _stretches(on, kinds, units, order):
        own, unit = on[start:stop], units[start:stop]
        changed = own[letter[own] != kinds[start:stop]]
        first[changed], letter[own] = last[changed] + 1, kinds[start:stop]
        earliest = np.maximum.reduceat(first[own], np.flatnonzero(np.diff(unit, prepend=-1)))[unit - unit[0]]
        layers[rows[start:stop]] = earliest
        np.maximum.at(last, own, earliest)
    return layers


def _require_few_registers(on: Array, kinds: Array, rows: Array, qubits: int) -> None:
    """A quick test on the factors in order of their wires, since letters that keep changing are slow to sort.

    A wire that is joined to one of a register's is joined to all of them before its letter changes.
    """
    runs = np.cumsum((np.diff(on, prepend=-1) != 0) | (np.diff(kinds, prepend=-1) != 0))
    weights = np.bincount(rows)
    longest, largest = np.zeros_like(weights), np.full(qubits, qubits)
    np.maximum.at(longest, rows, np.bincount(runs)[runs])
    np.minimum.at(largest, on, np.where(weights > 1, longest + weights, qubits)[rows])
    if (1 / largest).sum() > MOST_REGISTERS:
        raise Inapplicable(UNLIKE)


def _stretches(on: Array, kinds: Array, units: Array, order: Array) -> Iterator[tuple[int, int]]:
    """Ranges of factors, of whole exponentials, in which each wire has one letter. `order` is by wire."""
    changes = np.flatnonzero((np.diff(on[order]) == 0) & (np.diff(kinds[order]) != 0))
    start = 0
    for later, earlier in sorted(zip(order[changes + 1].tolist(), order[changes].tolist(), strict=True)):
        if earlier >= start:
            stop = int(np.searchsorted(units, units[later]))
            yield start, stop
            start = stop
    if start < len(on):
        yield start, len(on)
