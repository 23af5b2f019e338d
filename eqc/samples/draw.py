"""Random encoded values inside the domains that a spec declares."""

from collections.abc import Sequence

import numpy as np

from eqc.interpret.tensor import spend
from eqc.ir.program import CELL, PBC, PRESENT, Graph, Input, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch

_TRIES = 8
_REACH = 4
"""A random graph joins each node to some of this many before it, so a large one has no hubs."""


def random_values(declared: Input, rng: np.random.Generator, count: int) -> Array:
    """`count` values along a leading axis. Elements of a set repeat only once all have appeared."""
    shape, (low, high) = (count, *declared.shape), declared.bounds
    spend(shape)
    if declared.values:
        elements = rng.permutation(np.array(declared.values.elements))
        values = rng.permutation(np.resize(elements, int(np.prod(shape)))).reshape(shape)
    elif declared.register:
        values = rng.normal(size=shape) + 1j * rng.normal(size=shape)
        values /= np.linalg.norm(values, axis=-1, keepdims=True)
    elif np.isfinite(high - low):
        values = rng.uniform(low, high, shape)
    elif np.isfinite(low) or np.isfinite(high):
        values = low + rng.exponential(size=shape) if np.isfinite(low) else high - rng.exponential(size=shape)
    else:
        values = rng.normal(size=shape) * (declared.cutoff / 3 if declared.cutoff else 1)
    if declared.symmetric:
        rows, columns = np.triu_indices(shape[1], 1)
        values[:, columns, rows] = values[:, rows, columns]
    return values


def random_graph(
    declared: Graph, rng: np.random.Generator, nodes: int, edges: Sequence[tuple[int, int]]
) -> Batch:
    """An encoded graph with the given edges and random features. With a cutoff, it is a random cluster."""
    ends = np.array(() if declared.cutoff else edges, int).reshape(-1, 2)

    def part(features: Sequence[Input], count: int, **given: Array) -> Batch:
        drawn = {feature.name: random_values(feature, rng, count) for feature in features}
        return {PRESENT: np.ones(count, bool), **given, **drawn}

    graph = {
        "nodes": part(declared.nodes, nodes),
        "edges": part(declared.edges, len(ends), source=ends[:, 0], target=ends[:, 1]),
    }
    if declared.cutoff is None:
        return graph
    graph["nodes"][declared.position] = random_cluster(rng, nodes, declared.cutoff)
    return graph | {CELL: np.zeros((3, 3)), PBC: np.zeros(3, bool)}


def random_cluster(rng: np.random.Generator, atoms: int, cutoff: float) -> Array:
    """Positions, each within the cutoff of an earlier one. Some pairs are further, and none very near."""
    positions = cutoff * rng.normal(size=(atoms, 3))
    for k in range(1, atoms):
        steps = rng.normal(size=(_TRIES, 3))
        steps *= cutoff * rng.uniform(0.3, 0.9, (_TRIES, 1)) / np.linalg.norm(steps, axis=1, keepdims=True)
        places = positions[rng.integers(k, size=_TRIES)] + steps
        clearance = np.linalg.norm(places[:, None] - positions[:k], axis=-1).min(axis=1)
        positions[k] = places[np.minimum(clearance, 0.29 * cutoff).argmax()]
    return positions


def random_sample(program: Program, rng: np.random.Generator, nodes: int = 5) -> Batch:
    """An encoded sample. Its graphs are connected, with short cycles, in shuffled order and direction."""
    sample: Batch = {}
    for name, declared in program.inputs.items():
        if isinstance(declared, Graph):
            ends = (k for k in range(1, nodes) for _ in range(1 + k % 2))
            pairs = {(int(rng.integers(max(0, k - _REACH), k)), k) for k in ends}
            shuffled = rng.permuted(rng.permutation(np.array(sorted(pairs), int).reshape(-1, 2)), axis=1)
            sample[name] = random_graph(declared, rng, nodes, rng.permutation(nodes)[shuffled].tolist())
        else:
            sample[name] = random_values(declared, rng, 1)[0, ...]
    return sample


def random_weights(program: Program, rng: np.random.Generator) -> dict[str, Array]:
    """Standard normal weights, whatever the declared initial values."""
    return {name: rng.normal(size=param.shape) for name, param in program.params.items()}
