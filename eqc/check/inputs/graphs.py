"""The graphs that a check tries: small, odd ones, and enough to bring every pair of labels together."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations, product
from math import isqrt

import numpy as np

from eqc.ir.program import PRESENT, Graph, Input
from eqc.samples.draw import random_graph
from eqc.samples.encode import Batch

Shape = tuple[int, list[tuple[int, int]]]
"""A number of nodes, and edges."""

_CANDIDATES = 6
_MOST_COVERING = 60
_FEW_VALUES = 12
_SMALL, _COMPLETE, _DENSE = 8, 24, 300


def path(nodes: int) -> Shape:
    return nodes, [(k, k + 1) for k in range(nodes - 1)]


def star(nodes: int) -> Shape:
    return nodes, [(0, k) for k in range(1, nodes)]


def cycle(nodes: int) -> Shape:
    return nodes, path(nodes)[1] + [(nodes - 1, 0)] * (nodes > 2)


def complete(nodes: int) -> Shape:
    return nodes, list(combinations(range(nodes), 2))


def with_edges(nodes: int, edges: int, rng: np.random.Generator) -> Shape:
    every = complete(nodes)[1]
    return nodes, [every[k] for k in rng.permutation(len(every))[:edges]]


def sized(size: int, edges: Sequence[int], rng: np.random.Generator) -> Iterator[Shape]:
    """Graphs that have about this many nodes, edges or neighbours, the least regular first.

    Some have this many nodes and one of these numbers of `edges`.
    """
    if size < _DENSE:
        yield with_edges(size, size + size // 2, rng)
        yield with_edges(isqrt(2 * size) + 2, size, rng)
        yield from (with_edges(size, m, rng) for m in edges if size < m <= size * (size - 1) // 2)
    yield size, [*star(size)[1], *path(size)[1][1::3]]
    yield from (star(size), cycle(size), (size, []))
    if size > 3:
        yield size, [*cycle(size)[1], *((k, k + size // 2) for k in range(size // 2))]
    if size <= _COMPLETE:
        yield complete(size)


def rewired(declared: Graph, graphs: Batch, rng: np.random.Generator) -> Batch:
    """A batch of graphs, in every other of which the edges join other nodes."""
    (rows, nodes), edges = graphs["nodes"][PRESENT].shape, graphs["edges"][PRESENT].shape[1]
    if not edges or nodes > _COMPLETE:
        return graphs
    pairs = np.argwhere(~np.eye(nodes, dtype=bool) if declared.directed else np.tri(nodes, k=-1, dtype=bool))
    # Some nodes attract more edges than others, so that degrees vary widely.
    pull = rng.random((rows, nodes)) * rng.uniform(0, 3, (rows, 1))
    ends = pairs[np.argsort(rng.random((rows, len(pairs))) + pull[:, pairs].min(axis=-1))[:, :edges]]
    ends = ends if declared.directed else rng.permuted(ends, axis=-1)
    other = np.arange(rows)[:, None] % 2 == 1
    changed = {
        end: np.where(other, ends[..., k], graphs["edges"][end]) for k, end in enumerate(("source", "target"))
    }
    return {**graphs, "edges": graphs["edges"] | changed}


def standard_shapes(largest: int, rng: np.random.Generator) -> list[Shape]:
    """A general graph first, then the corner cases: one node, no edge, an isolated node, a hub, a ring."""
    usual = min(5, largest)
    general = (usual, [*path(usual)[1], (0, 2), *[(1, 4)] * (usual > 4)])
    return [
        general,
        (1, []),
        (2, []),
        path(2),
        path(3),
        (min(4, largest), cycle(3)[1]),
        star(min(6, largest)),
        with_edges(largest, largest, rng),
    ]


def instantiated(declared: Graph, shape: Shape, rng: np.random.Generator) -> Batch:
    """With random features, and in shuffled order. A directed graph has some of its edges both ways."""
    nodes, edges = shape
    ends = np.array(edges, int).reshape(-1, 2)
    # A large hub is also needed with all its edges pointing out, or in.
    aligned = declared.directed and nodes > _SMALL and rng.random() < 0.6
    ends = ends[:, :: rng.choice([-1, 1])] if aligned else rng.permuted(ends, axis=1)
    if declared.directed:
        ends = np.concatenate([ends, ends[1::3, ::-1]])
    return random_graph(declared, rng, nodes, rng.permutation(nodes)[rng.permutation(ends)].tolist())


def covering(
    declared: Graph, seen: Sequence[Batch], largest: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Complete graphs, until every value and pair that `_meetings` names has been seen."""
    missing = set(_wanted(declared)).difference(*(_meetings(declared, graph) for graph in seen))
    for _ in range(_MOST_COVERING):
        if not missing:
            return
        shape = complete(min(largest, 5 if len(missing) < 100 else 8))
        candidates = [instantiated(declared, shape, rng) for _ in range(_CANDIDATES)]
        for graph in candidates:
            _plant(graph, min(missing, key=repr))
        best = max(candidates, key=lambda graph: len(missing.intersection(_meetings(declared, graph))))
        missing.difference_update(_meetings(declared, best))
        yield best


def _discrete(features: Sequence[Input]) -> list[Input]:
    return [feature for feature in features if feature.values and not feature.dims]


def _wanted(declared: Graph) -> Iterator[tuple[Hashable, ...]]:
    for part, features in (("nodes", declared.nodes), ("edges", declared.edges)):
        for feature in _discrete(features):
            values = feature.values.elements[:200] if feature.values else ()
            paired = part == "edges" or len(values) <= _FEW_VALUES
            for a, b in product(values, values):
                yield from [(part, feature.name, a, b)] if (a <= b if paired else a == b) else []  # type: ignore[operator]


def _neighbours(part: str, graph: Batch) -> list[tuple[int, int]]:
    """Nodes that share an edge, or edges that share a node."""
    ends = list(zip(graph["edges"]["source"].tolist(), graph["edges"]["target"].tolist(), strict=True))
    if part == "nodes":
        return ends
    return [(j, k) for j, k in combinations(range(len(ends)), 2) if not set(ends[j]).isdisjoint(ends[k])]


def _meetings(declared: Graph, graph: Batch) -> Iterator[tuple[Hashable, ...]]:
    for part, features in (("nodes", declared.nodes), ("edges", declared.edges)):
        for feature in _discrete(features):
            values = graph[part][feature.name].tolist()
            pairs = [sorted((values[j], values[k])) for j, k in _neighbours(part, graph)]
            if part == "nodes" and feature.values and len(feature.values.elements) > _FEW_VALUES:
                pairs = [[value, value] for value in values]
            yield from ((part, feature.name, a, b) for a, b in pairs)


def _plant(graph: Batch, meeting: tuple[Hashable, ...]) -> None:
    part, name, *values = meeting
    graph[str(part)][name][list(_neighbours(str(part), graph)[0])] = values
