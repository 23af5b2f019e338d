"""What evaluating a program's expressions costs, from their shapes alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod

import numpy as np

from eqc.interpret.neighbour_tables import neighbour_table, width
from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.nodes import Node, children
from eqc.ir.program import PARTS, PRESENT, Circuit, Program, reachable, shape_of
from eqc.ir.sets import GraphSet, OutArcs, Pairs, Set
from eqc.samples.encode import select
from eqc.samples.trees import Nested

_NODE = 1_500
"""The cost of one expression node, however small its value, in the units of `eqc.limits`."""
_NODES_PER_GATE = 40
"""A gate of a called circuit costs as much as this many nodes, each with an entry for every amplitude."""
_WIDEST = 24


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

    found: list[int] = []
    for (factor, varying), nodes in _shapes(_Same(program)).items():
        found += [factor * prod(map(size, varying))] * nodes
    return found


@dataclass(frozen=True, eq=False)
class _Same:
    """A cache key that compares programs by identity."""

    program: Program

    def __hash__(self) -> int:
        return id(self.program)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.program is self.program


@lru_cache(maxsize=4)
def _shapes(key: _Same) -> Counter[tuple[int, tuple[Set, ...]]]:
    """How many nodes have each size: a fixed factor, times the sizes of some sets that vary."""
    program, found = key.program, Counter[tuple[int, tuple[Set, ...]]]()

    def count(sets: Sequence[Set], factor: int = 1, nodes: int = 1) -> None:
        found[factor * prod(s.size or 1 for s in sets), tuple(s for s in sets if not s.size)] += nodes

    def visit(node: Node, loops: tuple[Set, ...], amplitudes: int) -> None:
        """`amplitudes` is the size of the state vector inside a called circuit, and 0 outside."""
        if isinstance(node, Circuit):
            amplitudes = 2 ** min(sum(prod(shape_of(r.dims)) for r in node.registers), _WIDEST)
        elif amplitudes and isinstance(node, st.Apply | st.Evolve):
            count(loops, amplitudes, _NODES_PER_GATE)
        loops += tuple(part.set for part in children(node) if isinstance(part, ex.Binder))
        count(loops + node.type.dims if isinstance(node, ex.Call) else loops)
        for part in children(node):
            if not isinstance(part, ex.Binder):
                visit(part, loops, amplitudes)

    roots: list[Node] = [*program.main.statements, *(output.value for output in program.outputs.values())]
    used = {node.name for node in reachable(program.defines, *roots) if isinstance(node, ex.Name)}
    for root in roots + [value for name, value in program.defines.items() if name in used]:
        visit(root, (), 0)
    return found


def evaluation_cost(sizes: list[int], samples: int = 1) -> float:
    # Most nodes under a loop vary along few of its axes, so the estimate is on the high side.
    return _NODE * len(sizes) + samples * sum(sizes) / 4
