"""The sets of wires that a circuit treats alike, and each layer as a sum over orbits of Pauli strings."""

from collections import Counter
from collections.abc import Iterator
from math import comb, prod
from typing import NamedTuple

import numpy as np

from eqc.engine.method import Inapplicable
from eqc.engine.plan.factors import factor_rows, factor_wires
from eqc.engine.plan.generic import GenericValues
from eqc.engine.plan.stages import CircuitPlan
from eqc.engine.plan.unrolled import distinct_rows, sorted_factors
from eqc.engine.subspace.symmetric.layers import MOST_REGISTERS, UNLIKE, Segment
from eqc.limits import LONG_ROUNDING, TOLERANCE
from eqc.portable.arrays import Array

Shape = dict[int, tuple[int, int, int]]
"""For each register that a string acts on, how many X, Y and Z it has there. That names its orbit."""


class Orbit(NamedTuple):
    """All strings of one shape, with one angle."""

    shape: Shape
    rows: Array
    """Those of the segment whose angles add up to it."""


def registers_of(plan: CircuitPlan, segments: list[Segment], generic: GenericValues) -> Array:
    """A register's number for each wire. These are only candidates until `orbits_of` has checked them.

    Give each wire a random number r. The sum of angle · Π r over all strings, with a random factor for each
    layer and letter, stays the same if two wires of a register exchange their numbers.
    """
    rng, labels = np.random.default_rng(0), _initial_labels(plan, generic)
    numbers, by_letter = rng.uniform(0.9, 1.1, plan.qubits), rng.uniform(0.9, 1.1, 4)
    terms = []
    for segment in segments:
        factors = np.where(segment.letters > 0, numbers[segment.wires] * by_letter[segment.letters], 1)
        by_layer = rng.uniform(1, 2, segment.layers.max(initial=0) + 1)[segment.layers]
        terms.append((segment.wires, segment.letters > 0, segment.values * by_layer * factors.prod(axis=1)))

    def sums(having: int | None, change: np.ufunc = np.positive) -> Array:
        """For each wire, over the strings that have it and also the given one."""
        total = np.zeros(plan.qubits)
        for wires, acts, values in terms:
            rows = (
                slice(None) if having is None else np.flatnonzero((wires == having) & acts) // wires.shape[1]
            )
            weights = change(values[rows, None] * acts[rows])
            total += np.bincount(wires[rows].ravel(), weights.ravel(), plan.qubits)
        return total

    registers, whole, scale = np.full(plan.qubits, -1), sums(None), sums(None, np.absolute)
    for register in range(MOST_REGISTERS):
        wire = int(registers.argmin())
        shared = sums(wire)
        gap = abs((whole[wire] - shared) * numbers - (whole - shared) * numbers[wire])
        is_alike = (gap <= TOLERANCE * (scale + scale[wire])) & (labels == labels[wire]) & (registers < 0)
        registers[is_alike] = registers[wire] = register
        if registers.min() >= 0:
            if register + 1 < plan.qubits:
                return registers
            break
    raise Inapplicable(UNLIKE)


def _initial_labels(plan: CircuitPlan, generic: GenericValues) -> Array:
    """Equal for wires whose exchange leaves the initial state as it is."""
    labels, states = np.zeros(plan.qubits, int), dict[bytes, int]()
    for factor in plan.initial:
        rows = factor_rows(factor, generic.of(factor.amplitudes), plan.sample)[0]
        for point, wires in factor_wires(factor, plan.sample).items():
            if len(wires) == 1:
                labels[wires] = states.setdefault(rows[point].astype(complex).tobytes(), wires[0] + 1)
                continue
            state, leaders = rows[point].reshape((2,) * len(wires)), list[int]()
            for k, wire in enumerate(wires):
                leader = next((j for j in leaders if np.array_equal(state, state.swapaxes(j, k))), k)
                leaders += [k] * (leader == k)
                labels[wire] = wires[leader] + 1
    return labels


def shapes_of(wires: Array, letters: Array, registers: Array) -> tuple[list[Shape], Array]:
    """The distinct shapes of some strings, and each string's position among them."""
    codes = sorted_factors(registers[wires], letters)
    first, which = distinct_rows(codes)
    counts = (Counter(row) for row in codes[first].tolist())
    shapes = [
        {code >> 2: (count[code & ~3 | 1], count[code & ~3 | 2], count[code | 3]) for code in count if code}
        for count in counts
    ]
    return shapes, which


def string_count(wires: int, counts: tuple[int, int, int]) -> int:
    x, y, z = counts
    return comb(wires, x) * comb(wires - x, y) * comb(wires - x - y, z)


def orbit_size(shape: Shape, sizes: list[int]) -> int:
    return prod(string_count(sizes[register], counts) for register, counts in shape.items())


def orbits_of(segment: Segment, registers: Array) -> Iterator[list[Orbit]]:
    """For each layer. Every string of an orbit must be there, with the same angle."""
    factors = sorted_factors(segment.wires, segment.letters)
    first, strings = distinct_rows(np.column_stack([segment.layers, factors]))
    angles, scales = (np.bincount(strings, values) for values in (segment.values, abs(segment.values)))
    kept = np.flatnonzero(abs(angles) > LONG_ROUNDING * scales)
    rows, sizes = first[kept], np.bincount(registers).tolist()
    shapes, kinds = shapes_of(segment.wires[rows], segment.letters[rows], registers)
    leaders, orbits = distinct_rows(np.column_stack([segment.layers[rows], kinds]))
    complete = [orbit_size(shapes[k], sizes) for k in kinds[leaders]]
    is_equal = abs(angles[kept] - angles[kept[leaders]][orbits]) <= LONG_ROUNDING * scales[kept]
    if np.bincount(orbits).tolist() != complete or not is_equal.all():
        raise Inapplicable(UNLIKE)
    members = np.flatnonzero(np.isin(strings, kept[leaders]))
    for layer in np.unique(segment.layers[rows[leaders]]):
        own = leaders[segment.layers[rows[leaders]] == layer]
        yield [Orbit(shapes[kinds[k]], members[strings[members] == kept[k]]) for k in own]
