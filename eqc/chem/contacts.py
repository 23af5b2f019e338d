"""The trained range of a force field with a cutoff: how close each pair of elements has come.

Such a model takes any formula and any size, so only a contact shorter than all in training is unfamiliar.
The cost is linear in the number of atoms.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np

from eqc.chem.elements import symbols
from eqc.chem.trained_range import Excursion, InternalCoordinate
from eqc.portable.arrays import Array
from eqc.portable.neighbours import neighbour_pairs

_MARGIN = 0.1
"""A finite sample stops short of the closest approach, so a contact may be shorter by this share."""


class Periodic(Protocol):
    @property
    def numbers(self) -> Array: ...
    @property
    def positions(self) -> Array: ...
    @property
    def cell(self) -> Array: ...
    @property
    def pbc(self) -> Array: ...


def _contacts(atoms: Periodic, reach: float) -> tuple[Array, Array, Array]:
    """The atomic numbers of each pair within reach, the lighter first, and their distances."""
    cell = np.asarray(atoms.cell)
    source, target, shift = neighbour_pairs(atoms.positions, cell, atoms.pbc, reach)
    distances = np.linalg.norm(atoms.positions[target] - atoms.positions[source] + shift @ cell, axis=1)
    first, second = atoms.numbers[source], atoms.numbers[target]
    return np.minimum(first, second), np.maximum(first, second), distances


def _measure(first: int, second: int) -> InternalCoordinate:
    return InternalCoordinate("distance", symbols()[first], symbols()[second], 1)


def contact_ranges(structures: Iterable[Periodic], cutoff: float) -> dict[str, list[float]]:
    """For each pair of their elements, the shortest distance, up to the cutoff, and then the cutoff."""
    shortest, elements = np.full((len(symbols()),) * 2, cutoff, float), set()
    for atoms in structures:
        first, second, distances = _contacts(atoms, cutoff)
        np.minimum.at(shortest, (first, second), distances)
        elements.update(atoms.numbers.tolist())
    pairs = [(a, b) for a in sorted(elements) for b in sorted(elements) if a <= b]
    return {_measure(*pair).key: [float(shortest[pair]), cutoff] for pair in pairs}


class ContactRange:
    """`ranges` are from `contact_ranges`, in a unit of `length` ångströms."""

    def __init__(self, ranges: Mapping[str, Sequence[float]], length: float) -> None:
        self._length, self._cutoff = length, max((high for _, high in ranges.values()), default=1.0)
        self._shortest = np.full((len(symbols()),) * 2, self._cutoff)
        for key, (low, _) in ranges.items():
            first, second = map(symbols().index, key.split()[1:3])
            self._shortest[first, second] = self._shortest[second, first] = low

    def allowed(self, first: Array, second: Array) -> Array:
        """The shortest distance that is inside the range, for pairs of atomic numbers."""
        return (1 - _MARGIN) * self._shortest[first, second]

    def excursion(self, atoms: Periodic) -> Excursion | None:
        """The contact that is farthest below its range, if any is. Positions are in the unit of `ranges`."""
        first, second, distances = _contacts(atoms, self._cutoff)
        shares = distances / self.allowed(first, second)
        if shares.min(initial=1) >= 1:
            return None
        worst = shares.argmin()
        return self.describe(first[worst], second[worst], distances[worst])

    def describe(self, first: int, second: int, distance: float) -> Excursion:
        lengths = (float(x * self._length) for x in (distance, self._shortest[first, second], self._cutoff))
        return Excursion(_measure(*sorted((first, second))), *lengths)
