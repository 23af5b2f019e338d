"""Where the positions are in a batch. Forces, minus the gradient by them, have the same layout.

That layout is `{input: array}` for position inputs, and `{graph: {"nodes": {feature: array}}}` for a graph.
"""

from collections.abc import Mapping
from typing import Any

from eqc.ir.program import CELL, Graph, Input, Program
from eqc.portable.arrays import Array, namespace
from eqc.samples.encode import Batch

FORCES, STRESS, ENERGIES = "forces", "stress", "energies"


def position_inputs(program: Program) -> list[Input]:
    inputs = program.inputs.values()
    return [given for given in inputs if isinstance(given, Input) and given.quantity == "position"]


def position_features(graph: Graph) -> list[Input]:
    return [feature for feature in graph.nodes if feature.quantity == "position" and not feature.dims]


def atom_graph(program: Program) -> tuple[str, str] | None:
    """The first graph whose nodes have a position, and the name of that feature."""
    graphs = program.graphs.values()
    return next(((graph.name, f.name) for graph in graphs for f in position_features(graph)), None)


def cutoff_graph(program: Program) -> Graph | None:
    """The graph that holds the atoms, if it has a cutoff, and so may have a cell."""
    found = None if position_inputs(program) else atom_graph(program)
    return program.graphs[found[0]] if found and program.graphs[found[0]].cutoff else None


def volumes(graph: Graph, batch: Batch) -> Array:
    """Of each sample's cell. It is 0 without one."""
    cells = batch[graph.name][CELL]
    xp = namespace(cells)
    return xp.abs((cells[:, 0] * xp.cross(cells[:, 1], cells[:, 2])).sum(axis=-1))


def is_spatial(program: Program) -> bool:
    return bool(position_inputs(program) or atom_graph(program))


def positions_in(program: Program, batch: Batch) -> Batch:
    """The part of a batch that forces are derivatives by."""
    found: Batch = {given.name: batch[given.name] for given in position_inputs(program)}
    for name, graph in program.graphs.items():
        if nodes := {f.name: batch[name]["nodes"][f.name] for f in graph.nodes if f.quantity == "position"}:
            found[name] = {"nodes": nodes}
    return found


def atom_vectors(program: Program, tree: Mapping[str, Any]) -> Array:
    """The positions or forces of a batch as samples × atoms × 3, in NumPy or JAX.

    The atoms are the entries of the position inputs or, without any, the nodes of `atom_graph`.
    """
    arrays = [tree[given.name] for given in position_inputs(program)]
    if not arrays and (found := atom_graph(program)):
        graph, feature = found
        return tree[graph]["nodes"][feature]
    flat = [array.reshape(len(array), -1, 3) for array in arrays]
    return flat[0].__array_namespace__().concatenate(flat, axis=1)
