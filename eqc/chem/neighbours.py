"""The pairs of atoms that lie within a cutoff of each other."""

import numpy as np

from eqc.portable.arrays import Array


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
