"""The graphs that a check tries: small corner cases, enough for every two labels to meet, and large ones."""

from collections.abc import Iterator, Sequence
from itertools import combinations, combinations_with_replacement
from math import isqrt, prod
from typing import NamedTuple

import numpy as np

from eqc.check.inputs import structures
from eqc.interpret.neighbour_tables import neighbour_table
from eqc.ir.program import PRESENT, Graph, Input, Program
from eqc.ir.sets import GraphSet
from eqc.samples.draw import random_graph
from eqc.samples.encode import Batch, select

Topology = tuple[int, list[tuple[int, int]]]
"""A number of nodes, and edges."""

STANDARD_SHAPES = 8
"""How many of the standard graphs are corner cases. Any others are there for their labels."""
MOST_NODES = 1_100

_USUAL_QUBITS = 12
_CANDIDATES = 6
_MOST_COVERING = 60
_FEW_VALUES = 12
_SMALL, _COMPLETE, _DENSE = 8, 24, 300


def path(nodes: int) -> Topology:
    return nodes, [(k, k + 1) for k in range(nodes - 1)]


def star(nodes: int) -> Topology:
    return nodes, [(0, k) for k in range(1, nodes)]


def cycle(nodes: int) -> Topology:
    return nodes, [(k, (k + 1) % nodes) for k in range(nodes)] if nodes > 2 else path(nodes)[1]


def complete(nodes: int) -> Topology:
    return nodes, list(combinations(range(nodes), 2))


def regular(nodes: int, degree: int) -> Topology:
    """A circulant graph. An odd degree needs an even number of nodes, or is rounded down."""
    steps = {*range(1, degree // 2 + 1), *([nodes / 2] if degree % 2 else [])}
    return nodes, [(j, k) for j, k in complete(nodes)[1] if min(k - j, nodes - k + j) in steps]


def with_edges(nodes: int, edges: int, rng: np.random.Generator) -> Topology:
    every = complete(nodes)[1]
    return nodes, [every[k] for k in rng.permutation(len(every))[:edges]]


def sized(size: int, edges: Sequence[int], rng: np.random.Generator) -> Iterator[Topology]:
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


def resized(declared: Graph, graph: Batch, rng: np.random.Generator) -> Batch:
    """A random or a regular graph with a few nodes or edges more or fewer, and the same features."""
    step = rng.integers(-1, 2, 2) * rng.choice([1, 1, 1, 3, 9])
    nodes = int(np.clip(len(graph["nodes"][PRESENT]) + step[0], 1, _DENSE))
    edges = max(0, len(graph["edges"][PRESENT]) + step[1])
    degree = round((1 if declared.directed else 2) * edges / nodes) + int(rng.integers(-1, 2))
    if rng.random() < 0.6:
        new = instantiated(declared, with_edges(nodes, edges, rng), rng, edges)
    else:
        new = instantiated(declared, regular(nodes, degree), rng, nodes * nodes)
    for part, features in (("nodes", declared.nodes), ("edges", declared.edges)):
        for name in (feature.name for feature in features if len(graph[part][PRESENT])):
            new[part][name] = np.resize(graph[part][name], new[part][name].shape)
    return new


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


def largest_usual(program: Program) -> int:
    """The most nodes at which the circuit is still quick to simulate."""

    def qubits(nodes: int) -> int:
        axes = (register.dims for register in program.registers.values())
        return sum(prod(nodes if isinstance(d, GraphSet) else d.size or 1 for d in dims) for dims in axes)

    return max(n for n in range(3, _SMALL + 1) if qubits(n) <= max(_USUAL_QUBITS, qubits(3)))


def standard(program: Program, declared: Graph, rng: np.random.Generator) -> list[Batch]:
    """A general graph first, then the corner cases, such as one node, no edge, an isolated node and a hub."""
    largest = largest_usual(program)
    usual = min(5, largest)
    chords = [(0, 2), (1, 4)] if usual == 5 else [(0, 2)]
    shapes: list[Topology] = [
        (usual, path(usual)[1] + chords),
        (1, []),
        (2, []),
        path(2),
        path(3),
        (min(4, largest), cycle(3)[1]),
        star(min(6, largest)),
        with_edges(largest, largest, rng),
    ]
    found = [instantiated(declared, shape, rng) for shape in shapes]
    if declared.cutoff:
        own_images = structures.takes_own_images(program)
        cells = [(usual, structures.CRYSTAL, 1.2), (2, structures.CRYSTAL, 0.7), (3, structures.SLAB, 0.9)]
        for place, (nodes, directions, side) in enumerate([*cells, (usual, structures.WIRE, 1.1)]):
            cluster = instantiated(declared, path(nodes), rng)
            found.insert(
                3 + 2 * place, structures.periodic(declared, cluster, directions, side, own_images, rng)
            )
    return [*found, *_until_all_labels_meet(declared, found, largest, rng)]


def instantiated(
    declared: Graph, shape: Topology, rng: np.random.Generator, total: int | None = None
) -> Batch:
    """A graph of this shape, with random features and with its nodes and edges shuffled.

    A directed graph has edges both ways: a third of them, or as many as bring it up to `total` edges.
    """
    nodes, edges = shape
    ends = np.array(edges, int).reshape(-1, 2)
    # A large hub is also needed with all its edges pointing out, or in.
    aligned = declared.directed and nodes > _SMALL and rng.random() < 0.6
    ends = ends[:, :: rng.choice([-1, 1])] if aligned else rng.permuted(ends, axis=1)
    if declared.directed:
        back = ends[1::3] if total is None else ends[: total - len(ends)]
        ends = np.concatenate([ends, back[:, ::-1]])
    listed = rng.permutation(nodes)[rng.permutation(ends)].tolist()
    graph = random_graph(declared, rng, nodes, listed)
    return structures.arranged(declared, graph, listed, rng) if declared.cutoff else graph


class _Meeting(NamedTuple):
    """Two values of a feature, on neighbouring nodes or edges."""

    part: str
    feature: str
    low: int
    high: int


def _until_all_labels_meet(
    declared: Graph, seen: Sequence[Batch], largest: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Complete graphs, each the best of a few, until every possible meeting has happened."""
    missing = set(_possible_meetings(declared)).difference(*(_meetings(declared, graph) for graph in seen))
    for _ in range(_MOST_COVERING):
        if not missing:
            return
        shape = complete(min(largest, 5 if len(missing) < 100 else 8))
        candidates, planted = [instantiated(declared, shape, rng) for _ in range(_CANDIDATES)], min(missing)
        for graph in candidates:
            pair = list(_neighbours(declared, planted.part, graph)[0])
            graph[planted.part][planted.feature][pair] = planted.low, planted.high
        best = max(candidates, key=lambda graph: len(missing.intersection(_meetings(declared, graph))))
        missing.difference_update(_meetings(declared, best))
        yield best


def _labels(declared: Graph) -> Iterator[tuple[str, Input, Sequence[int], bool]]:
    """Each discrete feature, its values, and whether each pair must meet or each value need only occur."""
    for part, features in (("nodes", declared.nodes), ("edges", declared.edges)):
        for feature in features:
            if feature.values and not feature.dims:
                values = sorted(feature.values.elements[:200])
                yield part, feature, values, part == "edges" or len(values) <= _FEW_VALUES  # type: ignore[misc]


def _possible_meetings(declared: Graph) -> Iterator[_Meeting]:
    for part, feature, values, paired in _labels(declared):
        pairs = combinations_with_replacement(values, 2) if paired else zip(values, values, strict=True)
        yield from (_Meeting(part, feature.name, *pair) for pair in pairs)


def _meetings(declared: Graph, graph: Batch) -> Iterator[_Meeting]:
    for part, feature, _, paired in _labels(declared):
        values = graph[part][feature.name].tolist()
        pairs = _neighbours(declared, part, graph) if paired else [(k, k) for k in range(len(values))]
        yield from (_Meeting(part, feature.name, *sorted((values[j], values[k]))) for j, k in pairs)


def _neighbours(declared: Graph, part: str, graph: Batch) -> list[tuple[int, int]]:
    """Nodes that share an edge, or edges that share a node."""
    if declared.cutoff:
        rows = neighbour_table(declared, select(graph, np.newaxis))["target"][0].tolist()
        return [(source, target) for source, row in enumerate(rows) for target in row if target > source]
    ends = list(zip(graph["edges"]["source"].tolist(), graph["edges"]["target"].tolist(), strict=True))
    if part == "nodes":
        return ends
    return [(j, k) for j, k in combinations(range(len(ends)), 2) if not set(ends[j]).isdisjoint(ends[k])]
