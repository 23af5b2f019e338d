"""The geometry of a structure: near pairs, a canonical order of its atoms, and taking it out of its box."""

from itertools import product
from typing import Any

import numpy as np

from eqc.frontend.load import Spec
from eqc.ir.program import Graph, Program
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.samples.invalid import Invalid

_STEPS_PER_UNIT = 1e6
"""Distances are counted in whole steps, so that rounding errors decide no tie."""
_CLEARANCE = 1.2
"""How much farther a molecule must be from its copies than its own parts are from each other."""


def neighbour_pairs(positions: Array, cutoff: float, directed: bool = False) -> Array:
    """A row `(a, b)` for each pair, in lexicographic order. Unless `directed`, only those with a < b.

    >>> neighbour_pairs(np.array([[0, 0, 0], [2, 0, 0], [1, 0, 0]]), cutoff=1.5).tolist()
    [[0, 2], [1, 2]]
    """
    from scipy.spatial import KDTree

    # The tree finds the pairs within a slightly larger cube, so that its rounding decides none at the cutoff.
    pairs = KDTree(positions).query_pairs(cutoff * 1.001, p=np.inf, output_type="ndarray")
    pairs = pairs[pair_distances(positions, pairs) <= cutoff]
    if directed:
        pairs = np.concatenate([pairs, pairs[:, ::-1]])
    return pairs[np.lexsort(pairs.T[::-1])]


def pair_distances(positions: Array, pairs: Array) -> Array:
    return np.linalg.norm(positions[pairs[:, 0]] - positions[pairs[:, 1]], axis=-1)


def numbering_matters(program: Program, graph: Graph) -> bool:
    """Whether the order of the nodes may change a prediction: no claim permutes them."""
    nodes = GraphSet(graph.name, "nodes")
    return not any(nodes in claim.permuted_sets for claim in program.symmetries.values())


def distance_steps(positions: Array) -> Array:
    """The matrix of distances, in whole steps."""
    steps: Array = np.rint(np.linalg.norm(positions[:, None] - positions, axis=-1) * _STEPS_PER_UNIT)
    return steps


def by_geometry(numbers: Array, positions: Array) -> Array:
    """The heaviest atoms first, and like atoms by their distances to the heaviest.

    This is partition refinement: atoms of one rank are split by their distances to those of each rank, until
    all ranks differ. Mirror images are split by their handedness. Atoms that still tie are as a rule related
    by a rotation, so it matters little which comes first, and their coordinates decide.

    >>> by_geometry(np.array([1, 1, 8]), np.array([[0, 1.1, 0], [0.9, 0, 0], [0, 0, 0]])).tolist()
    [2, 1, 0]
    """
    listed = np.lexsort((*positions.T, numbers))
    positions = positions[listed]
    distances, ranks = distance_steps(positions), _ranks(-numbers[listed])
    while ranks.max() + 1 < len(ranks):
        # Each atom's distances to those of the first rank, nearest first, then to those of the second.
        nearest = np.lexsort((distances, np.broadcast_to(ranks, distances.shape)))
        finer = _ranks(ranks, *np.take_along_axis(distances, nearest, axis=1).T)
        if finer.max() == ranks.max():
            finer = _ranks(ranks, _handedness(positions, distances, ranks))
        if finer.max() == ranks.max():
            first_tied = np.argmax(ranks == np.argmax(np.bincount(ranks) > 1))
            finer = _ranks(ranks, np.arange(len(ranks)) != first_tied)
        ranks = finer
    order: Array = listed[np.argsort(ranks)]
    return order


def round_the_ring(atoms: Array, distances: Array) -> list[int]:
    """Indices into `atoms`, in the order of a walk from the lowest atom, always to the nearest unvisited."""
    left = np.argsort(atoms).tolist()
    walk = [left.pop(0)]
    while left:
        walk.append(left.pop(np.argmin(distances[atoms[walk[-1]], atoms[left]])))
    return walk


def _ranks(*keys: Array) -> Array:
    """From zero, by the first key and then the next. Atoms whose keys are equal share a rank."""
    table = np.array(keys)
    order = np.lexsort(table[::-1])
    ranks = np.zeros(len(order), int)
    ranks[order[1:]] = np.cumsum((table[:, order[1:]] != table[:, order[:-1]]).any(axis=0))
    return ranks


def _handedness(positions: Array, distances: Array, ranks: Array) -> Array:
    """The sign of the volume that three weighted sums of the vectors from each atom span."""
    scale = distances.max() or 1.0
    offsets = (positions - positions[:, None]) * (_STEPS_PER_UNIT / scale)
    weights = np.cos(np.arange(1, 4)[:, None, None] * (ranks + 2 * distances / scale))
    volumes = np.linalg.det(np.einsum("kij,ijx->ikx", weights, offsets))
    signs: Array = np.sign(volumes.round(5))
    return signs


def without_cell(spec: Spec, positions: Array, cell: Array, pbc: Any) -> Array:
    """A periodic structure's positions, with its molecule in one piece. `cell` has a row for each axis."""
    if not spec.data.ignore_cell:
        help = "if it is only a box round one molecule, add --set data.ignore_cell=true"
        raise Invalid("it has a periodic cell, which only a graph with a cutoff models", help)
    axes = cell[np.broadcast_to(pbc, 3) & cell.any(axis=1)]
    if not len(axes) or len(positions) < 2:
        return positions
    if np.linalg.matrix_rank(axes) < len(axes):
        raise Invalid("its cell is flat: the axes are not independent")
    steps = np.array(sorted(product((0, -1, 1), repeat=len(axes)), key=any))
    joined, longest = _unwrapped(positions, axes, steps)
    gap = min(np.linalg.norm(joined[:, None] - joined + step, axis=-1).min() for step in steps[1:] @ axes)
    if gap < _CLEARANCE * longest:
        raise Invalid(
            f"its cell cannot be ignored: atoms are {gap:.3g} from the next cell's, "
            f"and up to {longest:.3g} from the rest of their own",
            "a liquid or a crystal needs its cell, and a graph with a cutoff",
        )
    return joined


def _unwrapped(positions: Array, axes: Array, steps: Array) -> tuple[Array, float]:
    """The molecule and its longest link. It may span over half its box, so Prim's algorithm grows it."""
    joined, inverse, longest = positions.copy(), np.linalg.pinv(axes), 0.0
    left, reach, atom = np.ones(len(positions), bool), np.full(len(positions), np.inf), 0
    for _ in positions[1:]:
        left[atom] = False
        shifts = np.rint((joined[atom] - positions) @ inverse)[:, None] + steps
        copies = positions[:, None] + shifts @ axes
        distances = np.linalg.norm(copies - joined[atom], axis=-1)
        nearer = left & (distances.min(axis=1) < reach)
        joined[nearer] = copies[nearer, distances[nearer].argmin(axis=1)]
        reach[nearer] = distances[nearer].min(axis=1)
        atom = int(np.argmin(np.where(left, reach, np.inf)))
        longest = max(longest, reach[atom])
    return joined, longest
