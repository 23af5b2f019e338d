"""Whether forces are the negative gradient of the energies beside them, up to a wrong factor or sign.

Between two structures, the energy rises by the work done against the forces. That work is estimated in three
ways, none of which looks at the energies. Forces are refused only if an estimate follows the energies beyond
chance with a slope that is clearly not one, and no estimate finds that it is one.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from eqc.chem.potential import terms_of
from eqc.portable.arrays import Array

_STEP = 0.25
"""Of the shortest distance between atoms: the farthest that one may move for the trapezoid rule to hold."""
_FEWEST_STEPS, _FEWEST_FOR_A_FIT = 4, 6
_CHANCE, _CHANCE_IF_LARGE, _LARGE = 1e-5, 1e-2, 10
"""The significance levels of the t-test of a slope, the second for a factor above the third."""
_STEP_MARGIN, _SURE_OF_SIGN = 1.2, 3.0
"""How far from one the slope of sound data may be, through the error of the estimate itself."""
_CORRELATION, _UNEXPLAINED = 0.7, 0.3
"""The least correlation of work and energy, and the most variance that the potential may leave."""
_MOST_ELEMENTS, _MOST_ATOMS, _MOST_PAIRS = 10, 2_500, 100_000
"""In all the structures that the potential is fitted to."""


class Labelled(NamedTuple):
    """A structure with its forces and energy."""

    numbers: Array
    positions: Array
    forces: Array
    energy: float


class Slope(NamedTuple):
    """How many times too large the forces are: the best value, and bounds on its size."""

    factor: float
    low: float
    high: float


def contradiction(groups: Sequence[Sequence[Labelled]]) -> Slope | None:
    """In each group, structures differ only in their positions, and list the same elements in one order."""
    against: list[Slope] = []
    allowed: list[tuple[float, float]] = []
    with np.errstate(all="ignore"):
        for steps, margin, selected in _estimates([_distinct(group) for group in groups]):
            if not (slope := _slope(*np.concatenate([np.zeros((2, 0)), *steps], axis=1))):
                continue
            # Choosing steps by their forces favours those that noise has enlarged.
            widened = margin * (slope.high / slope.low) ** (0.5 * selected)
            low, high = slope.low / widened, slope.high * widened
            if (slope.factor < 0 and margin < _SURE_OF_SIGN) or not low <= 1 <= high:
                against.append(slope)
            elif high / low < _STEP_MARGIN**3:
                return None
            elif margin < _SURE_OF_SIGN:
                allowed.append((low, high))
    best = min(against, key=lambda slope: slope.high / slope.low, default=None)
    if best is None or any(slope.factor * best.factor < 0 for slope in against):
        return None
    # An estimate that is too vague to tell this factor from one does not speak for the forces.
    return best if all(low <= best.factor <= high for low, high in allowed) else None


class _Stack(NamedTuple):
    numbers: Array
    positions: Array
    forces: Array
    energies: Array


def _distinct(group: Sequence[Labelled]) -> _Stack:
    """Copies of a structure, however they are rotated, are no further evidence."""
    numbers, positions, forces, energies = map(np.array, zip(*group, strict=True))
    kept = np.sort(np.unique(energies, return_index=True)[1])
    return _Stack(numbers[0], positions[kept], forces[kept], energies[kept])


def _estimates(stacks: Sequence[_Stack]) -> Iterator[tuple[list[Array], float, bool]]:
    """For some steps between structures, the work and the change in energy.

    With them come the margin of their slope, and whether they were chosen by their forces.
    """
    stacks = [stack for stack in stacks if len(stack.energies) > 1]
    yield [_short_steps(stack, aligned=False) for stack in stacks], _STEP_MARGIN, True
    molecules = [stack for stack in stacks if len(stack.numbers) > 1]
    yield [_short_steps(stack, aligned=True) for stack in molecules], _STEP_MARGIN, True
    yield *_fitted_steps(molecules), False


def _slope(work: Array, rise: Array) -> Slope | None:
    """The geometric-mean regression of the work on the rise in energy, if it is significant."""
    from scipy.special import stdtrit

    usable = np.isfinite(work) & (work != 0)
    work, rise = work[usable], rise[usable]
    if (count := len(work)) < _FEWEST_STEPS:
        return None
    # The largest fifth of the steps are scaled down, so that a few outliers decide nothing.
    size = np.hypot(work / np.median(np.abs(work)), rise / np.median(np.abs(rise)))
    work, rise = (
        values / np.maximum(size, np.quantile(size, 0.8, method="lower")) for values in (work, rise)
    )
    correlation = work @ rise / np.sqrt((work @ work) * (rise @ rise))
    error = np.sqrt(max(1 - correlation**2, 0) / (count - 1)) / abs(correlation)
    # Noise in the energies biases one regression, and noise in the work the other. The truth is between.
    factor = np.sqrt((work @ work) / (rise @ rise))
    # Noise in the energies, or an estimate that misses most of them, can only make the forces look small.
    chance = _CHANCE_IF_LARGE if factor > _LARGE else _CHANCE
    if not (abs(correlation) > _CORRELATION and error * stdtrit(count - 1, 1 - chance) < 1):
        return None
    reach = np.exp(stdtrit(count - 1, 0.995) * error) / abs(correlation)
    return Slope(float(factor * np.sign(correlation)), float(factor / reach), float(factor * reach))


def _distances(positions: Array) -> Array:
    first, second = np.triu_indices(positions.shape[1], 1)
    return np.asarray(np.linalg.norm(positions[:, first] - positions[:, second], axis=-1))


def _spanning_steps(points: Array) -> tuple[Array, Array]:
    """The starts and ends of short steps that form a spanning tree of the points."""
    centred = (points - points.mean(axis=0)).reshape(len(points), -1)
    products = centred @ centred.T
    apart = np.diag(products)[:, None] + np.diag(products) - 2 * products
    # Each point steps to the nearest that comes before it.
    apart[np.triu_indices(len(points))] = np.inf
    return apart[1:].argmin(axis=1), np.arange(1, len(points))


def _short_steps(stack: _Stack, aligned: bool) -> Array:
    """The trapezoid rule between near structures: as they lie, or after Procrustes alignment."""
    distances = _distances(stack.positions)
    start, end = _spanning_steps(distances if aligned else stack.positions)
    here, there, pull = stack.positions[start], stack.positions[end], stack.forces[end]
    if aligned:
        here, there = (points - points.mean(axis=1, keepdims=True) for points in (here, there))
        # A mirror image has the same energy, so the best orthogonal matrix will do.
        left, _, right = np.linalg.svd(there.swapaxes(1, 2) @ here)
        there, pull = there @ left @ right, pull @ left @ right
    step = there - here
    before, after = (-np.sum(forces * step, axis=(1, 2)) for forces in (stack.forces[start], pull))
    # A lone particle has no bond to measure a step by.
    scale = distances[start].min(axis=1) if distances.size else stack.positions.std(axis=0).max()
    short = np.linalg.norm(step, axis=-1).max(axis=1) < _STEP * scale
    # Where the slope changes much along the step, its two ends say little about its mean.
    steady = np.abs(before - after) < np.abs(before + after) * 0.6
    return np.stack([(before + after) / 2, stack.energies[end] - stack.energies[start]])[:, short & steady]


def _fitted_steps(stacks: Sequence[_Stack]) -> tuple[list[Array], float]:
    """For structures that are far apart: by a potential that is fitted to the forces alone."""
    sizes = np.array([len(stack.numbers) for stack in stacks for _ in stack.energies])
    share = min(_MOST_ATOMS / max(1, sizes.sum()), _MOST_PAIRS / max(1, sizes @ sizes / 2))
    stacks = [_Stack(s.numbers, *(part[: round(share * len(part))] for part in s[1:])) for s in stacks]
    stacks = [stack for stack in stacks if len(stack.energies) > 1]
    elements = {int(number) for stack in stacks for number in stack.numbers}
    if sum(len(stack.energies) - 1 for stack in stacks) < _FEWEST_FOR_A_FIT or len(elements) > _MOST_ELEMENTS:
        return [], 1.0
    if not all(_distances(stack.positions).all() for stack in stacks):
        return [], 1.0
    values, slopes = zip(*terms_of([(stack.numbers, stack.positions) for stack in stacks]), strict=True)

    def equations(part: slice) -> tuple[Array, Array]:
        rows = [slope[part].reshape(-1, slope.shape[-1]) for slope in slopes]
        return np.concatenate(rows), -np.concatenate([stack.forces[part].ravel() for stack in stacks])

    def fitted(matrix: Array, gradient: Array) -> Array:
        normal = matrix.T @ matrix
        ridge = 1e-6 * np.trace(normal) / len(normal) + np.finfo(float).tiny
        return np.asarray(np.linalg.solve(normal + ridge * np.eye(len(normal)), matrix.T @ gradient))

    # Fitted to half of the structures, it must predict the forces of the others, and give much the same work.
    half, (matrix, gradient) = fitted(*equations(slice(0, None, 2))), equations(slice(1, None, 2))
    whole = fitted(*equations(slice(None)))
    pairs = [_spanning_steps(np.sort(_distances(stack.positions))) for stack in stacks]
    changes = np.concatenate([terms[b] - terms[a] for terms, (a, b) in zip(values, pairs, strict=True)])
    for estimate, wanted in ((matrix @ half, gradient), (changes @ half, changes @ whole)):
        if not np.sum((estimate - wanted) ** 2) < _UNEXPLAINED * np.sum(wanted**2):
            return [], 1.0
    rises = [stack.energies[b] - stack.energies[a] for stack, (a, b) in zip(stacks, pairs, strict=True)]
    matrix, gradient = equations(slice(None))
    missed = np.linalg.norm(matrix @ whole - gradient) / np.linalg.norm(gradient)
    # What the fit misses averages out over many directions, but adds up along the one of a torsion scan.
    directions = min(
        _directions(stack) for stack in stacks if len(stack.energies) > len(changes) / len(stacks) / 2
    )
    margin = np.exp(0.1 + 2 / len(changes) + 8 * missed / directions)
    return [np.stack([changes @ whole, np.concatenate(rises)])], float(margin)


def _directions(stack: _Stack) -> float:
    """In about how many ways the shapes vary: the participation ratio of their principal components."""
    distances = np.sort(_distances(stack.positions))
    variances = np.linalg.svd(distances / distances.mean(axis=0) - 1, compute_uv=False) ** 2
    return float(variances.sum() ** 2 / np.sum(variances**2))
