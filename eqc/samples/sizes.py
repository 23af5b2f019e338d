"""How much of a batch is not padding."""

from typing import NamedTuple

import numpy as np

from eqc.interpret.evaluate import members
from eqc.interpret.neighbour_tables import degrees, neighbour_table
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis
from eqc.ir.program import NEIGHBOURS, PARTS, PRESENT, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch


def real_entries(program: Program, output: str, batch: Batch, shape: tuple[int, ...]) -> Array:
    """Which entries of an output, which has this shape for the batch, are not a graph's padding."""
    scope = Scope(program, {}, batch, sample := Axis("sample", shape[0]))
    real = np.ones(shape, bool)
    for axis, items in enumerate(program.outputs[output].dims, start=1):
        if present := members(items, scope).present:
            spread = [size if k in (0, axis) else 1 for k, size in enumerate(shape)]
            real = real & present.spread([sample]).reshape(spread)
    return real


class GraphSizes(NamedTuple):
    """For each sample, in all its graphs."""

    nodes: Array
    arcs: Array

    @property
    def lone(self) -> Array:
        """Which samples are one node that has no neighbour, not even an image of itself."""
        return (self.nodes == 1) & (self.arcs == 0)


def extents(program: Program, batch: Batch) -> Batch:
    """By graph, each sample's `nodes`, `edges` and `arcs`, and its neighbour table's width, `degree`.

    It uses the batch's own tables, if it has them.
    """
    found: Batch = {}
    for name, graph in program.graphs.items():
        nodes, edges = (batch[name][part][PRESENT].sum(axis=1) for part in PARTS)
        arcs, degree = edges * (1 if graph.directed else 2), np.zeros_like(nodes)
        if name in program.graphs_with_neighbours:
            leaving = degrees(batch.get(NEIGHBOURS, {}).get(name) or neighbour_table(graph, batch[name]))
            arcs, degree = leaving.sum(axis=1), leaving.max(axis=1)
        found[name] = {"nodes": nodes, "edges": edges, "arcs": arcs, "degree": degree}
    return found
