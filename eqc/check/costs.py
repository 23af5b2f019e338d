"""What evaluating a program's expressions costs, from their shapes alone."""

from collections.abc import Iterator
from math import prod

import numpy as np

from eqc.interpret.neighbour_tables import neighbour_table, width
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node, children
from eqc.ir.program import PARTS, PRESENT, Program, reachable
from eqc.ir.sets import GraphSet, OutArcs, Pairs, Set
from eqc.samples.encode import select
from eqc.samples.trees import Nested

_NODE = 1_500
"""One expression node, however small its value, in the units of `states.cost`."""


def value_sizes(program: Program, sample: Nested) -> list[int]:
    """For each node, roughly how many entries its value has at this sample."""
    counts = {(name, part): len(sample[name][part][PRESENT]) for name in program.graphs for part in PARTS}
    counts |= {(name, "arcs"): 2 * counts[name, "edges"] for name in program.graphs}
    degrees = {}
    for name, graph in program.graphs_with_neighbours.items():
        degrees[name] = width(neighbour_table(graph, select(sample[name], np.newaxis)))
        if graph.cutoff:
            counts[name, "edges"] = counts[name, "arcs"] = counts[name, "nodes"] * degrees[name]

    def size(items: Set) -> int:
        if isinstance(items, OutArcs):
            return degrees[items.among.graph]
        if isinstance(items, GraphSet):
            return max(1, counts[items.graph, items.part])
        return items.size or (
            size(items.base) ** 2 // 2 + 1 if isinstance(items, Pairs) else max([4, *counts.values()])
        )

    def sizes(node: Node, loops: int) -> Iterator[int]:
        inner = [part for part in children(node) if not isinstance(part, ex.Binder)]
        loops *= prod(size(part.set) for part in children(node) if isinstance(part, ex.Binder))
        own = prod(map(size, node.type.dims)) if isinstance(node, ex.Call) else 1
        yield loops * own
        for part in inner:
            yield from sizes(part, loops)

    roots: list[Node] = [*program.main.statements, *(output.value for output in program.outputs.values())]
    used = {node.name for node in reachable(program.defines, *roots) if isinstance(node, ex.Name)}
    roots += [value for name, value in program.defines.items() if name in used]
    return [entries for root in roots for entries in sizes(root, 1)]


def evaluation_cost(sizes: list[int], samples: int = 1) -> float:
    # Most nodes under a loop vary along few of its axes, so the estimate is on the high side.
    return _NODE * len(sizes) + samples * sum(sizes) / 4
