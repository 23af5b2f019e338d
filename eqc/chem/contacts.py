"""The trained range of a force field with a cutoff: how close each pair of elements has come.

Such a model takes any formula and any size, so only a contact shorter than all in training is unfamiliar.
The cost is linear in the number of atoms. A structure has ASE's `numbers`, `positions`, `cell` and `pbc`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from eqc.chem.elements import symbols
from eqc.chem.trained_range import Excursion, InternalCoordinate
from eqc.parallel import forked_map
from eqc.portable.arrays import Array
from eqc.portable.neighbours import neighbour_pairs

_STRUCTURES_AT_ONCE = 500
_MARGIN = 0.1
"""A finite sample stops short of the closest approach, so a contact may be shorter by this share."""


def _contacts(atoms: Any, reach: float) -> tuple[Array, Array, Array]:
    """The atomic numbers of each pair within reach, the lighter first, and their distances."""
    cell = np.asarray(atoms.cell)
    source, target, shift = neighbour_pairs(atoms.positions, cell, atoms.pbc, reach)
    distances = np.linalg.norm(atoms.positions[target] - atoms.positions[source] + shift @ cell, axis=1)
    first, second = atoms.numbers[source], atoms.numbers[target]
    return np.minimum(first, second), np.maximum(first, second), distances


def _measure(first: int, second: int) -> InternalCoordinate:
    return InternalCoordinate("distance", symbols()[first], symbols()[second], 1)


def contact_ranges(structures: Sequence[Any], cutoff: float) -> dict[str, list[float]]:
    """For each pair of their elements, the shortest distance, up to the cutoff, and then the cutoff."""

    def from_start(start: int) -> tuple[Array, set[int]]:
        shortest, elements = np.full((len(symbols()),) * 2, cutoff, float), set()
        for atoms in (structures[k] for k in range(len(structures))[start : start + _STRUCTURES_AT_ONCE]):
            first, second, distances = _contacts(atoms, cutoff)
            np.minimum.at(shortest, (first, second), distances)
            elements.update(atoms.numbers.tolist())
        return shortest, elements

    shortest, elements = np.array(np.inf), set[int]()
    for own, seen in forked_map(from_start, range(0, len(structures), _STRUCTURES_AT_ONCE)):
        shortest, elements = np.minimum(shortest, own), elements | seen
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
        self.allowed = (1 - _MARGIN) * self._shortest
        """By two atomic numbers, the shortest distance that is inside the range."""

    def excursion(self, atoms: Any) -> Excursion | None:
        """The contact that is farthest below its range, if any is. Positions are in the unit of `ranges`."""
        first, second, distances = _contacts(atoms, self._cutoff)
        shares = distances / self.allowed[first, second]
        if shares.min(initial=1) >= 1:
            return None
        worst = shares.argmin()
        pair = first[worst], second[worst]
        lengths = distances[worst], self._shortest[pair], self._cutoff
        return Excursion(_measure(*pair), *(float(length * self._length) for length in lengths))
