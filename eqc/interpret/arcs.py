"""The arcs that leave a node, and the arcs of a graph with a cutoff.

With a cutoff and a neighbour table of K slots, arc `v * K + k` is slot k of node v. So a value for each arc
is read from `v.arcs` by reshaping it. The table may list more than the cutoff allows, as one with a skin
does: an arc is present only while its length, computed from the positions at hand, is below the cutoff.
"""

import numpy as np

from eqc.interpret.neighbour_tables import EMPTY, neighbour_table
from eqc.interpret.scope import Members, Scope
from eqc.interpret.tensor import Axis, Namespace, Tensor, both, combine, constant, take, where
from eqc.ir.program import CELL, NEIGHBOURS, PRESENT, VECTOR, Graph
from eqc.ir.sets import GraphSet, OutArcs
from eqc.portable.arrays import Array
from eqc.portable.neighbours import INSIDE, is_forward

_STAND_IN = np.array([0.2, 0.3, 0.4])
"""The dummy vector of an absent arc, in cutoffs. Not being zero, it gives no NaN in any derivative."""


def arcs_leaving(items: OutArcs, node: Tensor, scope: Scope) -> Members:
    graph = scope.program.graphs[items.among.graph]
    if graph.cutoff is None:
        arcs = take(_listed(graph, "arc", scope), [node])
        present = combine(lambda _, arc: arc != EMPTY, arcs)
        return Members(combine(lambda xp, arc: xp.maximum(arc, 0), arcs), present)
    nodes, slots = _listed(graph, "target", scope).shape
    present = arc_table(items.among, PRESENT, scope).reshape(nodes, slots)
    return Members(
        combine(lambda _, v, k: v * slots + k, node, constant(np.arange(slots))), take(present, [node])
    )


def arc_table(items: GraphSet, name: str, scope: Scope) -> Tensor:
    """`source`, `target`, VECTOR or PRESENT for each arc of a graph with a cutoff, computed once.

    Its edges are the same slots, with only one of each two opposite arcs present.
    """
    graph = scope.program.graphs[items.graph]
    if _key(graph, name) not in scope.defined:
        scope.defined.update({_key(graph, entry): table for entry, table in _arcs(graph, scope).items()})
    table = scope.defined[_key(graph, name)]
    assert isinstance(table, Tensor)
    if name == PRESENT and items.part == "edges":
        ends = (arc_table(items, end, scope) for end in ("source", "target"))
        shifts = _listed(graph, "shift", scope).reshape(*table.shape, 3)
        return combine(lambda _, present, *arc: present & is_forward(*arc), table, *ends, shifts, rank=0)
    return table


def _key(graph: Graph, name: str) -> str:
    """A name among the scope's defines that no spec can use."""
    return f"{graph.name}.{name}"


def _arcs(graph: Graph, scope: Scope) -> dict[str, Tensor]:
    assert graph.cutoff
    arrays, listed, reach = (
        scope.inputs[graph.name],
        _listed(graph, "target", scope),
        (INSIDE * graph.cutoff) ** 2,
    )
    node, slot = Axis("node", listed.shape[0]), Axis("slot", listed.shape[1])
    source, target = Tensor(np.arange(node.size), (node,)), listed.unpack(node, slot)
    is_listed = combine(lambda _, t: t != EMPTY, target)
    target = where(is_listed, target, source)
    positions, shift = scope.given(arrays["nodes"][graph.position]), _listed(graph, "shift", scope)
    ends = take(positions, [target]), positions.unpack(node)
    vector = combine(_vector, *ends, shift.unpack(node, slot), scope.given(arrays[CELL]), rank=0)
    # Written so that a NaN stays in the result.
    present = both(is_listed, combine(lambda xp, r: ~(xp.sum(r * r, axis=-1) >= reach), vector))
    assert present
    vector = where(present, vector, constant((graph.cutoff * _STAND_IN).astype(vector.data.dtype)))
    tables = {"source": source, "target": target, VECTOR: vector, PRESENT: present}
    return {name: t.pack((node, slot)).reshape(node.size * slot.size, *t.shape) for name, t in tables.items()}


def _vector(xp: Namespace, target: Array, source: Array, shift: Array, cell: Array) -> Array:
    return target - source + sum(shift[..., k, None].astype(cell.dtype) * cell[..., k, :] for k in range(3))


def _listed(graph: Graph, column: str, scope: Scope) -> Tensor:
    """A column of the batch's neighbour table. NumPy inputs need not bring one."""
    if graph.name in scope.inputs.get(NEIGHBOURS, ()):
        return scope.given(scope.inputs[NEIGHBOURS][graph.name][column])
    if _key(graph, f"listed {column}") not in scope.defined:
        arrays = scope.inputs[graph.name]
        for name, array in neighbour_table(graph, arrays if scope.sample else _as_batch(arrays)).items():
            scope.defined[_key(graph, f"listed {name}")] = scope.given(array if scope.sample else array[0])
    listed = scope.defined[_key(graph, f"listed {column}")]
    assert isinstance(listed, Tensor)
    return listed


def _as_batch(arrays: Array) -> Array:
    return (
        {key: _as_batch(item) for key, item in arrays.items()} if isinstance(arrays, dict) else arrays[None]
    )
