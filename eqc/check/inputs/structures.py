"""The structures that a check tries for a graph with a cutoff: clusters, and wires, slabs and crystals."""

from collections.abc import Sequence

import numpy as np

from eqc.ir.program import CELL, PBC, PRESENT, Graph, Program
from eqc.ir.sets import GraphSet
from eqc.samples.encode import Batch

WIRE, SLAB, CRYSTAL = 1, 2, 3
"""The numbers of periodic directions."""

_SKEW = 0.15
_ROOMY = 2.0
"""The side of a cell, in cutoffs, in which no atom is near an image of itself."""


def takes_own_images(program: Program) -> bool:
    """A gate on both ends of an arc is undefined where an atom neighbours its own image."""
    registers = program.main.registers
    return not any(isinstance(dim, GraphSet) for register in registers for dim in register.dims)


def periodic(
    declared: Graph, graph: Batch, directions: int, side: float, own_images: bool, rng: np.random.Generator
) -> Batch:
    """A cluster in a random cell with about that `side`, in cutoffs. Each atom is moved by whole cells."""
    assert declared.cutoff
    frame = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    skewed = np.eye(3) + rng.uniform(-_SKEW, _SKEW, (3, 3))
    cell = declared.cutoff * (side if own_images else _ROOMY) * skewed @ frame
    pbc = rng.permutation(3) < directions
    steps = rng.integers(-2, 3, (len(graph["nodes"][PRESENT]), 3)) * pbc
    positions = graph["nodes"][declared.position] + steps @ cell
    return graph | {"nodes": graph["nodes"] | {declared.position: positions}, CELL: cell, PBC: pbc}


def arranged(
    declared: Graph, graph: Batch, edges: Sequence[Sequence[int]], rng: np.random.Generator
) -> Batch:
    """A cluster after the pattern of a graph: tight if that is complete, and with its lone nodes far away."""
    assert declared.cutoff
    positions = graph["nodes"][declared.position].copy()
    count = len(positions)
    if len(edges) >= count * (count - 1) // 2 > 1:
        diameter = np.linalg.norm(positions[:, None] - positions, axis=-1).max()
        positions *= rng.uniform(0.7, 0.95) * declared.cutoff / diameter
    for node in np.setdiff1d(np.arange(count), edges):
        direction = rng.normal(size=3)
        direction /= np.linalg.norm(direction)
        outermost = positions[np.argmax(positions @ direction)]
        positions[node] = outermost + direction * declared.cutoff * rng.uniform(1.1, 2)
    return graph | {"nodes": graph["nodes"] | {declared.position: positions}}
