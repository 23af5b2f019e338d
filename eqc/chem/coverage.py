"""The range of shapes among a model's training structures, and whether another structure lies in it.

A shape is measured in ways that do not depend on where a structure is, how it is turned or how its atoms
are numbered. Each measure has its own range, so a new combination of familiar values goes unnoticed.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from eqc.chem.elements import symbols
from eqc.chem.structures import AtomLayout
from eqc.data.dataset import Dataset
from eqc.diagnostics import Diagnostic
from eqc.portable.arrays import Array

_RANKS = ("nearest", "second nearest", "third nearest", "fourth nearest")
_ANGLES = ("the angle at {} between its two nearest atoms", "the angle at {} out of its neighbours' plane")
# A finite sample stops short of the ends of its range, so each end gives way by this share.
_MARGIN, _ROUNDING = 0.05, 1e-6
_PAIRS_AT_ONCE = 1_000_000


class Excursion(NamedTuple):
    """A measure outside its range, in Å or degrees. The range is NaN if no training structure had it."""

    measure: str
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        if np.isnan(self.low):
            return f"no training structure had {self.measure.replace('the ', 'a ', 1)}"
        shown = "{:.3f} Å" if _is_length(self.measure) else "{:.1f}°"
        value, low, high = map(shown.format, self[1:])
        return f"{self.measure} is {value}, but training covered {low} to {high}"


class Coverage:
    """Reads what `describe_coverage` wrote. `length` is the ångströms in the data's unit."""

    def __init__(self, described: Mapping[str, Any], length: float) -> None:
        self._ranges = {
            measure: np.multiply(ends, length if _is_length(measure) else 1.0)
            for measure, ends in described["ranges"].items()
        }
        self._length = length
        self._has_elements = all(described["lowest"]["numbers"])
        self._bounds: dict[tuple[int, ...], tuple[Array, Array, Array]] = {}

    def excursion(self, numbers: Array, positions: Array) -> Excursion | None:
        """The measure that is farthest outside its range, if any is. `positions` are in Å."""
        return self._excursions(tuple(numbers.tolist()), positions[None]).get(0)

    def warnings(self, dataset: Dataset) -> list[Diagnostic]:
        """One, if any structure of the data set is outside the range."""
        found = {
            samples[k]: excursion
            for elements, samples, positions in _by_formula(_structures(dataset))
            for k, excursion in self._excursions(elements, positions * self._length).items()
        }
        if not found:
            return []
        title = f"outside the trained range: {len(found):,} of {len(dataset):,} structures"
        first = f"{dataset.place(min(found))}: {found[min(found)]}"
        return [Diagnostic(title, notes=(first,), severity="warning")]

    def _excursions(self, elements: tuple[int, ...], positions: Array) -> dict[int, Excursion]:
        elements = elements if self._has_elements else (0,) * len(elements)
        names = _plan(elements).names
        if elements not in self._bounds:
            ends = np.array([self._ranges.get(name, (np.nan, np.nan)) for name in names]).reshape(-1, 2)
            self._bounds[elements] = ends, ends.mean(1), (0.5 + _MARGIN) * np.ptp(ends, axis=1) + _ROUNDING
        ends, middle, reach = self._bounds[elements]
        values = _measure(elements, positions)
        remoteness = np.abs(values - middle) / reach
        worst = {int(k): remoteness[k].argmax() for k in np.flatnonzero(~(remoteness <= 1).all(axis=1))}
        return {k: Excursion(names[m], float(values[k, m]), *ends[m].tolist()) for k, m in worst.items()}


def describe_coverage(dataset: Dataset, samples: Array) -> dict[str, Any] | None:
    """For these samples of a force field's data: each measure's range, and the lowest structure, as JSON."""
    if not dataset.force_output or not (structures := _structures(dataset := dataset.take(samples))):
        return None
    seen: dict[str, list[float]] = defaultdict(list)
    for elements, _, positions in _by_formula(structures):
        for name, column in zip(_plan(elements).names, _measure(elements, positions).T, strict=True):
            seen[name] += [float(column.min()), float(column.max())]
    numbers, positions = structures[np.argmin(dataset.targets.get(str(dataset.force_output), 0))]
    return {
        "ranges": {name: [min(values), max(values)] for name, values in seen.items()},
        "lowest": {"numbers": numbers.tolist(), "positions": positions.tolist()},
    }


def _by_formula(structures: list[tuple[Array, Array]]) -> Iterator[tuple[tuple[int, ...], list[int], Array]]:
    """Sorted elements, which structures have them, and their positions to match, a bounded number at once."""
    alike: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for k, (numbers, _) in enumerate(structures):
        alike[tuple(sorted(numbers.tolist()))].append(k)
    for elements, group in alike.items():
        size = max(1, _PAIRS_AT_ONCE // len(elements) ** 2)
        for samples in (group[first : first + size] for first in range(0, len(group), size)):
            yield elements, samples, np.array([structures[k][1][structures[k][0].argsort()] for k in samples])


def _structures(dataset: Dataset) -> list[tuple[Array, Array]]:
    if frames := dataset.inputs.frames:
        return [(frame.numbers, frame.positions) for frame in map(frames.read, dataset.rows.tolist())]
    layout = AtomLayout(dataset.inputs.columns.spec)
    parts = [dataset.batch[name].reshape(len(dataset), -1, 3) for name in layout.slots]
    return [(layout.elements, positions) for positions in np.concatenate(parts, axis=1)] if parts else []


class _Plan(NamedTuple):
    """The measures of one formula. The distances are `atoms` and `places` in each atom's sorted row."""

    names: list[str]
    atoms: Array
    places: Array
    sort_keys: Array


@lru_cache(maxsize=256)
def _plan(elements: tuple[int, ...]) -> _Plan:
    named = [symbols()[number] for number in elements]
    names, picks = [], []
    for atom in range(len(elements)):
        others = sorted(elements[:atom] + elements[atom + 1 :])
        for place, other in enumerate(others):
            if (rank := place - others.index(other)) < len(_RANKS):
                names.append(f"the distance from {named[atom]} to its {_RANKS[rank]} {symbols()[other]}")
                picks.append((atom, place))
    names += [angle.format(name) for angle in _ANGLES[: max(0, len(elements) - 2)] for name in named]
    atoms, places = np.array(picks, int).reshape(-1, 2).T
    # Each atom comes last in its own row.
    return _Plan(names, atoms, places, np.where(np.eye(len(elements)), np.inf, elements))


def _measure(elements: tuple[int, ...], positions: Array) -> Array:
    """A row for each structure, in the order of the plan's names."""
    plan = _plan(elements)
    arms = positions[:, None] - positions[:, :, None]
    distances = np.sqrt(np.square(arms).sum(axis=-1))
    # Complex numbers sort by their real part first: by element, and then by distance.
    columns = [np.sort(plan.sort_keys + 1j * distances).imag[:, plan.atoms, plan.places]]
    if len(elements) > 2:
        structure, atom = np.arange(len(positions))[:, None, None], np.arange(len(elements))[:, None]
        nearest = structure, atom, distances.argsort()[..., 1:4]
        towards = arms[nearest] / np.maximum(distances[nearest], _ROUNDING)[..., None]
        cosines = (towards[..., 0, :] * towards[..., 1, :]).sum(axis=-1)
        columns.append(np.degrees(np.arccos(cosines.clip(-1, 1))))
        if len(elements) > 3:
            columns.append(np.degrees(np.arcsin(np.abs(np.linalg.det(towards)).clip(0, 1))))
    return np.concatenate(columns, axis=1)


def _is_length(measure: str) -> bool:
    return measure.startswith("the distance")
