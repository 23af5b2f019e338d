"""A canonical order for a structure's atoms, the same however they are listed, rotated or translated."""

import numpy as np

from eqc.ir.program import Graph, Program
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array

_STEPS_PER_UNIT = 1e6
"""Distances are counted in whole steps, so that rounding errors decide no tie."""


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
