"""A periodic cell that is only a box round one molecule."""

from itertools import product
from typing import Any

import numpy as np

from eqc.frontend.load import Spec
from eqc.portable.arrays import Array
from eqc.samples.invalid import Invalid

_CLEARANCE = 1.2
"""How much farther a molecule must be from its copies than its own parts are from each other."""


def without_cell(spec: Spec, positions: Array, cell: Array, pbc: Any) -> Array:
    """A periodic structure's positions, with its molecule in one piece. `cell` has a row for each axis."""
    if not spec.data.ignore_cell:
        help = "if it is only a box round one molecule, add --set data.ignore_cell=true"
        raise Invalid("it has a periodic cell, which eqc does not model", help)
    axes = cell[np.broadcast_to(pbc, 3) & cell.any(axis=1)]
    if not len(axes) or len(positions) < 2:
        return positions
    if np.linalg.matrix_rank(axes) < len(axes):
        raise Invalid("its cell is flat: the axes are not independent")
    steps = np.array(sorted(product((0, -1, 1), repeat=len(axes)), key=any))
    joined, longest = _joined(positions, axes, steps)
    gap = min(np.linalg.norm(joined[:, None] - joined + step, axis=-1).min() for step in steps[1:] @ axes)
    if gap < _CLEARANCE * longest:
        raise Invalid(
            f"its cell cannot be ignored: atoms are {gap:.3g} from the next cell's, "
            f"and up to {longest:.3g} from the rest of their own",
            "eqc models one molecule or cluster, not a liquid or a crystal",
        )
    return joined


def _joined(positions: Array, axes: Array, steps: Array) -> tuple[Array, float]:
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
