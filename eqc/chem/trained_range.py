"""The range of shapes among a model's training structures, and whether another structure lies in it.

A shape is described by internal coordinates, which do not change when a structure is translated, rotated or
renumbered. Each coordinate has its own range, so a new combination of familiar values goes unnoticed.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from eqc.chem.elements import symbols
from eqc.portable.arrays import Array

Structures = Sequence[tuple[Array, Array]]
"""The atomic numbers and the positions of each."""

_RANKS = ("nearest", "second nearest", "third nearest", "fourth nearest")
_MARGIN = 0.05
"""A finite sample stops short of the ends of its range, so each end is moved out by this share."""
_SMALLEST = 1e-6
"""A length or an angle below this counts as zero."""
_PAIRS_AT_ONCE = 1_000_000


class InternalCoordinate(NamedTuple):
    """Measured at each atom of `element`. A distance is to the `rank`-th nearest atom of `other`."""

    kind: Literal["distance", "angle", "out_of_plane"]
    element: str
    other: str = ""
    rank: int = 0

    @property
    def key(self) -> str:
        """Its name in run.json, such as `distance O H 2` or `angle O`."""
        return " ".join(str(part) for part in self if part)

    def __str__(self) -> str:
        if self.kind == "distance":
            return f"distance from {self.element} to its {_RANKS[self.rank - 1]} {self.other}"
        if self.kind == "angle":
            return f"angle at {self.element} between its two nearest atoms"
        return f"angle at {self.element} out of its neighbours' plane"


class Excursion(NamedTuple):
    """A value outside its range, in Å or degrees. The range is NaN if no training structure had one."""

    measure: InternalCoordinate
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        is_distance = self.measure.kind == "distance"
        if np.isnan(self.low):
            return f"no training structure had {'a' if is_distance else 'an'} {self.measure}"
        value, low, high = (f"{x:.3f} Å" if is_distance else f"{x:.1f}°" for x in self[1:])
        return f"the {self.measure} is {value}, but training covered {low} to {high}"


def ranges_of(structures: Structures) -> dict[str, list[float]]:
    """The lowest and highest value of each internal coordinate, under its key.

    >>> ranges_of([(np.array([3, 1]), np.array([[0, 0, 0], [0, 0, z]])) for z in (1.5, 2.0)])
    {'distance H Li 1': [1.5, 2.0], 'distance Li H 1': [1.5, 2.0]}
    """
    seen: dict[str, list[float]] = defaultdict(list)
    for elements, _, positions in _by_formula(structures):
        values = _values(elements, positions)
        for coordinate, column in zip(_coordinates(elements).names, values.T, strict=True):
            seen[coordinate.key] += [float(column.min()), float(column.max())]
    return {key: [min(values), max(values)] for key, values in seen.items()}


class TrainedRange:
    """`ranges` are from `ranges_of`, in a unit of `length` ångströms.

    Without `elements`, the training data named none, and all atoms count as alike.
    """

    def __init__(self, ranges: Mapping[str, Sequence[float]], length: float, elements: bool) -> None:
        self._ranges, self._length, self._has_elements = ranges, length, elements
        self._bounds: dict[tuple[int, ...], tuple[Array, Array, Array]] = {}

    def excursion(self, numbers: Array, positions: Array) -> Excursion | None:
        """The coordinate that is farthest outside its range, if any is. `positions` are in Å."""
        return self._excursions(tuple(numbers.tolist()), positions[None]).get(0)

    def excursions(self, structures: Structures) -> dict[int, Excursion]:
        """The same for each structure that has one, by its index. Positions are in the unit of `ranges`."""
        return {
            indices[k]: excursion
            for elements, indices, positions in _by_formula(structures)
            for k, excursion in self._excursions(elements, positions * self._length).items()
        }

    def _excursions(self, elements: tuple[int, ...], positions: Array) -> dict[int, Excursion]:
        elements = elements if self._has_elements else (0,) * len(elements)
        names = _coordinates(elements).names
        if elements not in self._bounds:
            ends = np.array([self._range(name) for name in names]).reshape(-1, 2)
            self._bounds[elements] = ends, ends.mean(1), (0.5 + _MARGIN) * np.ptp(ends, axis=1) + _SMALLEST
        ends, middle, reach = self._bounds[elements]
        values = _values(elements, positions)
        remoteness = np.abs(values - middle) / reach
        worst = {int(k): remoteness[k].argmax() for k in np.flatnonzero(~(remoteness <= 1).all(axis=1))}
        return {k: Excursion(names[m], float(values[k, m]), *ends[m].tolist()) for k, m in worst.items()}

    def _range(self, coordinate: InternalCoordinate) -> Array:
        ends = self._ranges.get(coordinate.key, (np.nan, np.nan))
        return np.multiply(ends, self._length if coordinate.kind == "distance" else 1.0)


def _by_formula(structures: Structures) -> Iterator[tuple[tuple[int, ...], list[int], Array]]:
    """Sorted elements, which structures have them, and their positions to match, a bounded number at once."""
    alike: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for k, (numbers, _) in enumerate(structures):
        alike[tuple(sorted(numbers.tolist()))].append(k)
    for elements, group in alike.items():
        size = max(1, _PAIRS_AT_ONCE // len(elements) ** 2)
        for indices in (group[first : first + size] for first in range(0, len(group), size)):
            yield elements, indices, np.array([structures[k][1][structures[k][0].argsort()] for k in indices])


class _Coordinates(NamedTuple):
    """Those of one formula.

    Each atom's distances are sorted by the other atom's `sort_keys` and then by size. Distance k is then
    entry `places[k]` of the row of `atoms[k]`.
    """

    names: list[InternalCoordinate]
    atoms: Array
    places: Array
    sort_keys: Array


@lru_cache(maxsize=256)
def _coordinates(elements: tuple[int, ...]) -> _Coordinates:
    named = [symbols()[number] for number in elements]
    names, picks = [], []
    for atom in range(len(elements)):
        others = sorted(elements[:atom] + elements[atom + 1 :])
        for place, other in enumerate(others):
            if (rank := place - others.index(other) + 1) <= len(_RANKS):
                names.append(InternalCoordinate("distance", named[atom], symbols()[other], rank))
                picks.append((atom, place))
    if len(elements) > 2:
        names += [InternalCoordinate("angle", name) for name in named]
    if len(elements) > 3:
        names += [InternalCoordinate("out_of_plane", name) for name in named]
    atoms, places = np.array(picks, int).reshape(-1, 2).T
    # Each atom comes last in its own row.
    return _Coordinates(names, atoms, places, np.where(np.eye(len(elements)), np.inf, elements))


def _values(elements: tuple[int, ...], positions: Array) -> Array:
    """A row for each structure, with a column for each of its coordinates."""
    wanted = _coordinates(elements)
    arms = positions[:, None] - positions[:, :, None]
    distances = np.sqrt(np.square(arms).sum(axis=-1))
    # Complex numbers sort by their real part first: by element, and then by distance.
    columns = [np.sort(wanted.sort_keys + 1j * distances).imag[:, wanted.atoms, wanted.places]]
    if len(elements) > 2:
        structure, atom = np.arange(len(positions))[:, None, None], np.arange(len(elements))[:, None]
        nearest = structure, atom, distances.argsort()[..., 1:4]
        towards = arms[nearest] / np.maximum(distances[nearest], _SMALLEST)[..., None]
        cosines = (towards[..., 0, :] * towards[..., 1, :]).sum(axis=-1)
        columns.append(np.degrees(np.arccos(cosines.clip(-1, 1))))
        if len(elements) > 3:
            columns.append(np.degrees(np.arcsin(np.abs(np.linalg.det(towards)).clip(0, 1))))
    return np.concatenate(columns, axis=1)
