"""Whether forces are the negative gradient of the energies beside them, up to a wrong factor or sign.

Between two structures, the energy rises by the work done against the forces. That work is estimated in three
ways, none of which looks at the energies. Forces are refused only if an estimate follows the energies beyond
chance with a slope that is clearly not one, and no estimate finds that it is one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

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
_LARGEST_MOLECULE = 400
Terms = dict[tuple[int, ...], tuple[Array, Array]]
"""For two or three elements: values as frames × terms, and gradients as frames × atoms × 3 × terms."""

_CENTRES, _SPACING = np.linspace(-0.3, 2.1, 21, retstep=True)
_BONDED, _UNBONDED = 1.2, 1.45
"""A bond fades out between these multiples of its usual length."""


class Conformers(NamedTuple):
    """Structures that differ only in their positions, with one list of elements for all."""

    numbers: Array
    positions: Array
    forces: Array
    energies: Array
    periodic: bool = False

    def take(self, rows: Array | slice) -> "Conformers":
        return self._replace(
            positions=self.positions[rows], forces=self.forces[rows], energies=self.energies[rows]
        )

    @property
    def is_molecule(self) -> bool:
        """Whether its shape is given by the distances of all pairs, and those are few enough to list."""
        return not self.periodic and 1 < len(self.numbers) <= _LARGEST_MOLECULE


class Slope(NamedTuple):
    """How many times too large the forces are: the best value, and bounds on its size."""

    factor: float
    low: float
    high: float


def contradiction(groups: Sequence[Conformers]) -> Slope | None:
    # Copies of a structure, however they are rotated, have one energy and are no further evidence.
    groups = [group.take(np.sort(np.unique(group.energies, return_index=True)[1])) for group in groups]
    against: list[Slope] = []
    allowed: list[tuple[float, float]] = []
    with np.errstate(all="ignore"):
        for steps, margin, selected in _estimates(groups):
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


def _estimates(groups: Sequence[Conformers]) -> Iterator[tuple[list[Array], float, bool]]:
    """For some steps between structures, the work and the change in energy.

    With them come the margin of their slope, and whether they were chosen by their forces.
    """
    groups = [group for group in groups if len(group.energies) > 1]
    yield [_short_steps(group, aligned=False) for group in groups], _STEP_MARGIN, True
    molecules = [group for group in groups if group.is_molecule]
    yield [_short_steps(group, aligned=True) for group in molecules], _STEP_MARGIN, True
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
    size = np.maximum(size, np.quantile(size, 0.8, method="lower"))
    work, rise = work / size, rise / size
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


def _short_steps(group: Conformers, aligned: bool) -> Array:
    """The trapezoid rule between near structures: as they lie, or after Procrustes alignment."""
    from scipy.spatial import KDTree

    start, end = _spanning_steps(_distances(group.positions) if aligned else group.positions)
    here, there, pull = group.positions[start], group.positions[end], group.forces[end]
    if aligned:
        here, there = (points - points.mean(axis=1, keepdims=True) for points in (here, there))
        # A mirror image has the same energy, so the best orthogonal matrix will do.
        left, _, right = np.linalg.svd(there.swapaxes(1, 2) @ here)
        there, pull = there @ left @ right, pull @ left @ right
    step = there - here
    before, after = (-np.sum(forces * step, axis=(1, 2)) for forces in (group.forces[start], pull))
    if len(group.numbers) > 1:
        scale = np.array([KDTree(atoms).query(atoms, [2])[0].min() for atoms in group.positions[start]])
    else:  # A lone particle has no bond to measure a step by.
        scale = group.positions.std(axis=0).max()
    short = np.linalg.norm(step, axis=-1).max(axis=1) < _STEP * scale
    # Where the slope changes much along the step, its two ends say little about its mean.
    steady = np.abs(before - after) < np.abs(before + after) * 0.6
    return np.stack([(before + after) / 2, group.energies[end] - group.energies[start]])[:, short & steady]


def _fitted_steps(groups: Sequence[Conformers]) -> tuple[list[Array], float]:
    """For structures that are far apart: by a potential that is fitted to the forces alone."""
    sizes = np.array([len(group.numbers) for group in groups for _ in group.energies])
    share = min(_MOST_ATOMS / max(1, sizes.sum()), _MOST_PAIRS / max(1, sizes @ sizes / 2))
    groups = [group.take(slice(round(share * len(group.energies)))) for group in groups]
    groups = [group for group in groups if len(group.energies) > 1]
    elements = {int(number) for group in groups for number in group.numbers}
    if sum(len(group.energies) - 1 for group in groups) < _FEWEST_FOR_A_FIT or len(elements) > _MOST_ELEMENTS:
        return [], 1.0
    if not all(_distances(group.positions).all() for group in groups):
        return [], 1.0
    values, slopes = zip(*terms_of([(group.numbers, group.positions) for group in groups]), strict=True)

    def equations(part: slice) -> tuple[Array, Array]:
        rows = [slope[part].reshape(-1, slope.shape[-1]) for slope in slopes]
        return np.concatenate(rows), -np.concatenate([group.forces[part].ravel() for group in groups])

    def fitted(matrix: Array, gradient: Array) -> Array:
        normal = matrix.T @ matrix
        ridge = 1e-6 * np.trace(normal) / len(normal) + np.finfo(float).tiny
        return np.asarray(np.linalg.solve(normal + ridge * np.eye(len(normal)), matrix.T @ gradient))

    # Fitted to half of the structures, it must predict the forces of the others, and give much the same work.
    half, (matrix, gradient) = fitted(*equations(slice(0, None, 2))), equations(slice(1, None, 2))
    whole = fitted(*equations(slice(None)))
    pairs = [_spanning_steps(np.sort(_distances(group.positions))) for group in groups]
    changes = np.concatenate([terms[b] - terms[a] for terms, (a, b) in zip(values, pairs, strict=True)])
    for estimate, wanted in ((matrix @ half, gradient), (changes @ half, changes @ whole)):
        if not np.sum((estimate - wanted) ** 2) < _UNEXPLAINED * np.sum(wanted**2):
            return [], 1.0
    rises = [group.energies[b] - group.energies[a] for group, (a, b) in zip(groups, pairs, strict=True)]
    matrix, gradient = equations(slice(None))
    missed = np.linalg.norm(matrix @ whole - gradient) / np.linalg.norm(gradient)
    # What the fit misses averages out over many directions, but adds up along the one of a torsion scan.
    large = [group for group in groups if len(group.energies) > len(changes) / len(groups) / 2]
    margin = np.exp(0.1 + 2 / len(changes) + 8 * missed / min(map(_directions, large)))
    return [np.stack([changes @ whole, np.concatenate(rises)])], float(margin)


def _directions(group: Conformers) -> float:
    """In about how many ways the shapes vary: the participation ratio of their principal components."""
    distances = np.sort(_distances(group.positions))
    variances = np.linalg.svd(distances / distances.mean(axis=0) - 1, compute_uv=False) ** 2
    return float(variances.sum() ** 2 / np.sum(variances**2))


def terms_of(structures: Sequence[tuple[Array, Array]]) -> list[tuple[Array, Array]]:
    """The terms of a rough potential of pairs and bond angles, which is linear in their weights.

    For each list of elements with its positions, as frames × atoms × 3, the values and gradients of one
    common list of terms. They depend on no unit, placement or order of atoms.
    """
    from ase.data import covalent_radii

    arms = [positions[:, :, None] - positions[:, None] for _, positions in structures]
    lengths = [np.linalg.norm(arm, axis=-1) + np.diag(np.full(arm.shape[1], 1e9)) for arm in arms]
    usual = [np.add.outer(covalent_radii[numbers], covalent_radii[numbers]) for numbers, _ in structures]
    nearest = [(length / bond).min(axis=-1).ravel() for length, bond in zip(lengths, usual, strict=True)]
    unit = np.median(np.concatenate(nearest))
    found = []
    for (numbers, _), arm, length, bond in zip(structures, arms, lengths, usual, strict=True):
        geometry = numbers, arm / length[..., None], length, length / (unit * bond)
        found.append(_pairs(*geometry) | _angles(*geometry))
    widths = {kind: values.shape[-1] for terms in found for kind, (values, _) in terms.items()}
    joined = []
    for (_, positions), terms in zip(structures, found, strict=True):
        blank = np.zeros(len(positions)), np.zeros(positions.shape)
        parts = [terms.get(kind) or [np.stack([z] * n, -1) for z in blank] for kind, n in widths.items()]
        values, gradients = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
        joined.append((values, gradients))
    return joined


def _pairs(numbers: Array, directions: Array, lengths: Array, stretches: Array) -> Terms:
    """Gaussians in the logarithm of the distance."""
    offsets = (np.log(stretches)[..., None] - _CENTRES) / (1.5 * _SPACING)
    bumps = np.exp(-(offsets**2) / 2)
    rates = -bumps * offsets / (1.5 * _SPACING * lengths[..., None])
    frames, count = lengths.shape[:2]
    terms: Terms = defaultdict(
        lambda: (np.zeros((frames, len(_CENTRES))), np.zeros((frames, count, 3, len(_CENTRES))))
    )
    for own, other in product(np.unique(numbers).tolist(), repeat=2):
        rows, columns = np.flatnonzero(numbers == own), np.flatnonzero(numbers == other)
        block = slice(None), rows[:, None], columns
        values, gradients = terms[min(own, other), max(own, other)]
        values += bumps[block].sum(axis=(1, 2)) / 2
        gradients[:, rows] = directions[block].swapaxes(2, 3) @ rates[block]
    return dict(terms)


def _angles(numbers: Array, directions: Array, lengths: Array, stretches: Array) -> Terms:
    """Powers of the cosine between two bonds, and its products with how far they are stretched."""
    bonded = stretches < _UNBONDED
    frame, centre, first = np.nonzero(bonded)
    bond, second = np.nonzero(bonded[frame, centre] & (np.arange(len(numbers)) > first[:, None]))
    frame, centre, ends = frame[bond], centre[bond], np.stack([first[bond], second])
    inwards, length, stretch = (values[frame, centre, ends] for values in (directions, lengths, stretches))
    cosine = np.sum(inwards[0] * inwards[1], axis=-1)
    phase = np.pi * np.clip((stretch - _BONDED) / (_UNBONDED - _BONDED), 0, 1)
    fade, fading = (1 + np.cos(phase)) / 2, -np.sin(phase) * np.pi / (2 * (_UNBONDED - _BONDED))
    (a, b), one, zero = stretch - 1, np.ones(len(cosine)), np.zeros(len(cosine))
    shapes = np.stack([one, cosine, cosine**2, cosine**3, a + b, a * b, (a + b) * cosine], -1)
    by_cosine = np.stack([zero, one, 2 * cosine, 3 * cosine**2, zero, zero, a + b], -1)
    weight = (fade[0] * fade[1])[:, None]
    pulls = []
    for own, other in ((0, 1), (1, 0)):
        by_stretch = weight * np.stack([zero, zero, zero, zero, one, stretch[other] - 1, cosine], -1)
        by_stretch += (fading[own] * fade[other])[:, None] * shapes
        along = inwards[own] * (stretch[own] / length[own])[:, None]
        across = (inwards[other] - cosine[:, None] * inwards[own]) / length[own][:, None]
        by_angle = weight * by_cosine
        pulls.append(along[..., None] * by_stretch[:, None] + across[..., None] * by_angle[:, None])
    kinds, kind = np.unique([numbers[centre], *np.sort(numbers[ends], axis=0)], axis=1, return_inverse=True)
    values = np.zeros((kinds.shape[1], len(lengths), shapes.shape[-1]))
    gradients = np.zeros((kinds.shape[1], *lengths.shape[:2], 3, shapes.shape[-1]))
    np.add.at(values, (kind.ravel(), frame), weight * shapes)
    for atom, pull in ((centre, pulls[0] + pulls[1]), (ends[0], -pulls[0]), (ends[1], -pulls[1])):
        np.add.at(gradients, (kind.ravel(), frame, atom), pull)
    return {tuple(elements): (values[k], gradients[k]) for k, elements in enumerate(kinds.T.tolist())}
