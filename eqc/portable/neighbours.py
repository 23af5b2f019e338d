"""Periodic cells, and the pairs of atoms that are nearer than a cutoff"""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from eqc.portable.arrays import Array, array, namespace
from eqc.portable.inputs import (
    GraphItem,
    GraphItems,
    InputType,
    NodeLinkGraph,
    attribute,
    numbers,
    required_entry,
    with_arcs,
)

INSIDE = 1 - 1e-12
"""The share of the cutoff that an arc's length stays below, so that rounding cannot tip a tie."""
MOST_NEIGHBOURS = 5_000
MOST_IMAGES = 100_000
"""Copies of the cell that a search may have to visit."""


def without_edges(name: str, graph: Any) -> dict[str, Any]:
    """A sample of a graph with a cutoff, in node-link form."""
    required_entry(graph, "nodes", "the list")
    if isinstance(graph.get("edges"), list | tuple) and graph["edges"]:
        raise ValueError(f"'{name}' lists edges, but the spec finds them by its cutoff")
    return {**graph, "edges": []}


def periodic_cell(name: str, graph: Mapping[str, Any]) -> tuple[Array, Array]:
    """A sample's cell, with a vector in each row, and along which of the vectors it repeats."""
    given = graph.get("cell")
    cell = np.zeros((3, 3)) if given is None else numbers(f"{name}.cell", given, (3, 3))
    if graph.get("pbc") is None:
        return cell, np.any(concrete(name, cell) != 0, axis=1)
    pbc = np.array(graph["pbc"], object)
    if pbc.shape not in ((), (3,)) or not all(flag in (0, 1) for flag in pbc.flat):
        raise ValueError(f"'{name}.pbc' must be true or false, for all three vectors of the cell or for each")
    return cell, np.broadcast_to(pbc.astype(bool), 3)


def reciprocal_vectors(cell: Array, pbc: Array, cutoff: float, atoms: int) -> Array:
    """A column for each periodic vector. It refuses a cell in which no search could finish."""
    lattice = cell[pbc]
    left, lengths, right = np.linalg.svd(lattice, full_matrices=False)
    if lengths.min() <= 1e-9 * lengths.max():
        raise ValueError("the cell is missing or flat: its periodic vectors must be independent")
    reciprocal = (right.T / lengths) @ left.T
    images = np.prod(2 * np.ceil(cutoff * np.linalg.norm(reciprocal, axis=0)) + 1)
    crowded = pbc.all() and atoms * 4 / 3 * np.pi * cutoff**3 > MOST_NEIGHBOURS * lengths.prod()
    if crowded or images > MOST_IMAGES:
        raise ValueError(f"the cell is too small for the cutoff {cutoff:g}: are they in the same unit?")
    return reciprocal


def neighbour_pairs(positions: Array, cell: Array, pbc: Array, cutoff: float) -> tuple[Array, Array, Array]:
    """Sources, targets and shifts, sorted in that order, for each image of an atom within the cutoff.

    The image lies at `positions[target] + shift @ cell`.

    >>> chain = neighbour_pairs(np.zeros((1, 3)), np.eye(3), np.array([True, False, False]), 1.5)
    >>> [part.tolist() for part in chain]
    [[0, 0], [0, 0], [[-1, 0, 0], [1, 0, 0]]]
    """
    from vesin import NeighborList

    positions, cell = np.asarray(positions, float), np.asarray(cell, float)
    if not (np.isfinite(positions).all() and np.isfinite(cell).all()):
        raise ValueError("the positions or the cell are not finite")
    if pbc.any() and np.abs(positions @ reciprocal_vectors(cell, pbc, cutoff, len(positions))).max() > 1e9:
        raise ValueError("an atom is more than a billion cells away")
    search = NeighborList(cutoff=INSIDE * cutoff, full_list=True, n_threads=1)
    source, target, shift = search.compute(positions, cell * pbc[:, None], pbc, "ijS")
    if np.bincount(source).max(initial=0) > MOST_NEIGHBOURS:
        raise ValueError(f"an atom has more than {MOST_NEIGHBOURS:,} neighbours within the cutoff {cutoff:g}")
    pair = source * len(positions) + target
    order = np.argsort(pair)
    if (np.diff(pair[order]) == 0).any():
        order = np.lexsort((*shift.T[::-1], pair))
    return source[order], target[order], shift[order]


def is_forward(source: Array, target: Array, shift: Array) -> Array:
    """Of two opposite arcs, the one that stands for their edge."""
    first_step = (namespace(shift).sign(shift) * np.array([4, 2, 1])).sum(axis=-1)
    return (source < target) | ((source == target) & (first_step > 0))


def concrete(name: str, value: Array) -> Array:
    """The numbers in an array that JAX or Autograd may be differentiating by."""
    if namespace(value) is np:
        return value
    if type(value).__module__.startswith(("autograd", "pennylane")):
        return np.asarray(sys.modules["autograd.tracer"].getval(value))
    try:
        return np.asarray(sys.modules["jax"].lax.stop_gradient(value))
    except TypeError:
        raise ValueError(
            f"the positions in '{name}' decide its arcs, so jit and vmap cannot trace them"
        ) from None


class CutoffGraph(NamedTuple):
    """Atoms, perhaps in a periodic cell, with an arc to each image of an atom within `cutoff`."""

    nodes: Mapping[str, InputType]
    position: str
    cutoff: float

    def read(self, name: str, value: Any) -> GraphItems:
        nodes = NodeLinkGraph(self.nodes, {}).read_nodes(name, without_edges(name, value))[0]
        cell, pbc = periodic_cell(name, value)
        positions = array([getattr(node, attribute(self.position)) for node in nodes])
        source, target, shift = neighbour_pairs(
            concrete(name, positions), concrete(name, cell), pbc, self.cutoff
        )
        # An arc's offset leads from its target to the image.
        offsets = namespace(cell).dot(1.0 * shift, cell)
        arcs = tuple(
            GraphItem(k, {"source": nodes[a], "target": nodes[b], "offset": offsets[k]})
            for k, (a, b) in enumerate(zip(source, target, strict=True))
        )
        edges = tuple(arcs[k] for k in np.flatnonzero(is_forward(source, target, shift)))
        return GraphItems(with_arcs(nodes, arcs), edges, arcs)

    def example(self, name: str) -> Any:
        return NodeLinkGraph(self.nodes, {}).example(name)
