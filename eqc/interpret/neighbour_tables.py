"""Each node's arcs as a row of a table, worked out on the host from a NumPy batch of graphs.

With a cutoff, a table has each neighbour's `target` and `shift`. In a graph of bonds it has each `arc`'s
number. EMPTY fills the rest of a row. No array is nodes by nodes, unless every node neighbours every other.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from eqc.diagnostics import EqcError
from eqc.ir.program import CELL, PBC, PRESENT, Graph
from eqc.portable.arrays import Array, namespace
from eqc.portable.neighbours import neighbour_pairs

EMPTY = -1

Table = dict[str, Array]


class SearchError(EqcError):
    """A structure whose neighbours cannot be listed. `row` is its position in the batch."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row, self.cause = row, cause


def geometry(graph: Graph, arrays: Mapping[str, Any]) -> Table:
    """All that decides the arcs of a graph with a cutoff."""
    nodes = arrays["nodes"]
    return {"positions": nodes[graph.position], PRESENT: nodes[PRESENT], CELL: arrays[CELL], PBC: arrays[PBC]}


def neighbour_table(graph: Graph, arrays: Mapping[str, Any]) -> Table:
    """The narrowest table for a batch of graphs."""
    if graph.cutoff is not None:
        return within(graph.cutoff, geometry(graph, arrays))
    edges = arrays["edges"]
    sources, present = edges["source"], edges[PRESENT]
    if not graph.directed:
        sources, present = np.hstack([sources, edges["target"]]), np.hstack([present, present])
    sample, arc = np.nonzero(present)
    shape = arrays["nodes"][PRESENT].shape
    owners = sample * shape[1] + sources[sample, arc]
    order = np.argsort(owners, kind="stable")
    return _tabulated(shape, owners[order], arc=arc[order])


def within(radius: float, structures: Table) -> Table:
    """The table of the images within `radius` of each atom, for a batch's `geometry`."""
    shape = structures[PRESENT].shape
    found = [(np.zeros(0, int), np.zeros(0, int), np.zeros((0, 3), int))]
    for row, present in enumerate(structures[PRESENT]):
        atoms = np.flatnonzero(present)
        if not atoms.size:
            continue
        positions, cell, pbc = (
            structures["positions"][row, atoms],
            structures[CELL][row],
            structures[PBC][row],
        )
        try:
            source, target, shift = neighbour_pairs(positions, cell, pbc, radius)
        except ValueError as error:
            raise SearchError(row, str(error)) from None
        found.append((row * shape[1] + atoms[source], atoms[target], shift))
    owners, targets, shifts = map(np.concatenate, zip(*found, strict=True))
    return _tabulated(shape, owners, target=targets, shift=shifts)


def all_pairs(present: Array) -> Table:
    """The table of molecules in which every other atom may be a neighbour. `present` may be traced."""
    atoms = present.shape[1]
    slots = np.arange(max(atoms - 1, 1))
    others = (slots + (slots >= np.arange(atoms)[:, None])) % atoms
    is_pair = present[:, :, None] & present[:, others] & (atoms > 1)
    target = namespace(present).where(is_pair, others, EMPTY).astype(np.int32)
    return {"target": target, "shift": np.zeros((*target.shape, 3), np.int32)}


def _tabulated(shape: tuple[int, int], owners: Array, **columns: Array) -> Table:
    """`owners` has the node of each arc, numbered through the batch, in rising order."""
    counts = np.bincount(owners, minlength=shape[0] * shape[1]).reshape(shape)
    filled = np.arange(counts.max(initial=1)) < counts[..., None]
    table = {
        name: np.full(filled.shape + c.shape[1:], _filler(name), np.int32) for name, c in columns.items()
    }
    for name, column in columns.items():
        table[name][filled] = column
    return table


def _filler(column: str) -> int:
    return 0 if column == "shift" else EMPTY


def degrees(table: Table) -> Array:
    """The number of arcs of each node."""
    return (table["arc" if "arc" in table else "target"] != EMPTY).sum(axis=-1)


def width(table: Table) -> int:
    return int(table["arc" if "arc" in table else "target"].shape[-1])


def with_width(table: Table, slots: int) -> Table:
    """The table with that many slots in each row. Arcs that do not fit are dropped."""
    resized = {}
    for name, column in table.items():
        resized[name] = np.full((*column.shape[:2], slots, *column.shape[3:]), _filler(name), column.dtype)
        resized[name][:, :, : column.shape[2]] = column[:, :, :slots]
    return resized
