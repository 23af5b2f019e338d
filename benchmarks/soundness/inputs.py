"""The oracle's samples: all there are, if they are few, and otherwise deliberately degenerate ones.

Each sample fills an array from a palette of a few values, so ties and inputs that an element leaves fixed
are the rule. The palettes favour the numbers that the spec compares with. Reals are multiples of a power of
two, so that their sums do not depend on the order and a tie survives a permutation.
"""

from math import prod

import numpy as np

from eqc.ir import expressions as ex
from eqc.ir.nodes import walk
from eqc.ir.program import PRESENT, SPATIAL, Graph

GRAIN = 2.0**-12
PALETTE_SIZES = (1, 2, 2, 2, 3, 3, 4, 0, 0)
"""With 0, every entry is drawn on its own."""
KINKS = ("relu", "abs", "sign", "minimum", "maximum", "clip")
SMALL_GRAPHS, LARGEST_GRAPH = (4, 3, 5, 2), 32


def thresholds(program):
    """The numbers that stand in a comparison or a kink."""
    nodes = program.nodes()
    tests = [n for n in nodes if isinstance(n, ex.Call) and (n.type.kind == "bool" or n.function in KINKS)]
    return sorted({0, *(n.value for n in walk(*tests) if isinstance(n, ex.Number))})


def graph_sizes(marks):
    """Small graphs, and those where an index, a degree or a size reaches or passes a threshold."""
    near = {int(mark) + step for mark in marks if mark % 1 == 0 for step in (0, 1, 2)}
    return [*SMALL_GRAPHS, *sorted(size for size in near if max(SMALL_GRAPHS) < size <= LARGEST_GRAPH)]


def exhaustive(program, most):
    """Every sample and their number, or None if there are more than `most`."""
    inputs = program.inputs.values()
    if any(isinstance(given, Graph) or not given.values or given.symmetric for given in inputs):
        return None
    radices = [given.values.size for given in inputs for _ in range(prod(given.shape))]
    if (rows := prod(radices)) > most:
        return None
    digits, batch = np.indices(radices).reshape(-1, rows).T, {}
    for given in inputs:
        own, digits = np.split(digits, [prod(given.shape)], axis=1)
        batch[given.name] = np.array(given.values.elements)[own].reshape(rows, *given.shape)
    return batch, rows


def degenerate(program, marks, rows, nodes, rng):
    return {
        name: _graphs(given, marks, rows, nodes, rng)
        if isinstance(given, Graph)
        else _array(given, marks, (rows,), rng)
        for name, given in program.inputs.items()
    }


def _graphs(declared, marks, rows, nodes, rng):
    """From no edge to many, some around hubs and some along a cycle, in any order and direction."""
    pairs = np.stack(np.triu_indices(nodes, 1), axis=1)
    most = min(len(pairs), 2 * nodes + 7)
    hub, cycle = (pairs == 0).any(axis=1), np.isin(pairs[:, 1] - pairs[:, 0], (1, nodes - 1))
    favoured = np.stack([hub, hub, pairs[:, 0] < 2, cycle, 0 * hub, 0 * hub])[rng.integers(6, size=rows)]
    chosen = pairs[np.argsort(rng.random(favoured.shape) - favoured)[:, :most]]
    names = rng.permuted(np.tile(np.arange(nodes), (rows, 1)), axis=1)
    # The hub's index and the number of edges are often at a threshold.
    names = (names - names[:, :1] + _counts(marks, nodes - 1, rows, rng)) % nodes
    ends = rng.permuted(names[np.arange(rows)[:, None, None], chosen], axis=2)
    edges = {
        PRESENT: np.arange(most) < _counts([*marks, 2 * nodes - 4], most, rows, rng),
        "source": ends[..., 0],
        "target": ends[..., 1],
        **{given.name: _array(given, marks, (rows, most), rng) for given in declared.edges},
    }
    features = {given.name: _array(given, marks, (rows, nodes), rng) for given in declared.nodes}
    return {"nodes": {PRESENT: np.ones((rows, nodes), bool), **features}, "edges": shuffled(edges, rng)}


def _counts(marks, most, rows, rng):
    special = [n for mark in (*marks, most) for n in (mark, mark + 1) if n in range(most + 1)]
    return np.where(
        rng.random(rows) < 0.5, rng.choice(special, rows), rng.integers(most + 1, size=rows)
    ).astype(int)[:, None]


def shuffled(edges, rng):
    """In another order, with the padding still last."""
    order = np.argsort(rng.random(edges[PRESENT].shape) - edges[PRESENT])
    return {key: column[np.arange(len(order))[:, None], order] for key, column in edges.items()}


def _array(given, marks, leading, rng):
    shape = (*leading, *given.shape)
    if given.register:
        states = rng.normal(size=shape) + 1j * rng.normal(size=shape)
        return states / np.linalg.norm(states, axis=-1, keepdims=True)
    if given.quantity == "position":
        # Two atoms are never in one place.
        return rng.normal(size=shape)
    rows, entries = shape[0], prod(shape[1:]) // (3 if given.quantity in SPATIAL else 1)
    palettes = _values(given, np.array(marks), (rows, max(entries, *PALETTE_SIZES)), rng)
    if not given.values and given.bounds[0] == -given.bounds[1]:
        opposite = rng.random(rows) < 0.3
        palettes[opposite, 1] = -palettes[opposite, 0]
    counts = rng.choice(PALETTE_SIZES, (rows, 1))
    picks = np.where(counts, (rng.random((rows, entries)) * counts).astype(int), np.arange(entries))
    values = palettes[np.arange(rows)[:, None], picks].reshape(shape)
    return np.triu(values) + np.triu(values, 1).swapaxes(-1, -2) if given.symmetric else values


def _values(given, marks, shape, rng):
    if given.quantity in SPATIAL:
        return rng.normal(size=(*shape, 3)) * rng.choice([0, 0.3, 0.5, 1, 1, 1, 2], (*shape, 1))
    special = rng.choice(marks, shape) * rng.choice([1, 1, 1, -1], shape)
    if given.values:
        elements = np.array(given.values.elements)
        special = special + rng.choice([0, 0, 1, -1], shape)
        keep = np.isin(special, elements) & (rng.random(shape) < 0.5)
        return np.where(keep, special, rng.choice(elements, shape)).astype(int)
    low, high = given.bounds
    generic = 1.5 * rng.normal(size=shape)
    if np.isfinite(high - low):
        generic = rng.uniform(low, high, shape)
    elif np.isfinite(low) or np.isfinite(high):
        generic = low + abs(generic) if np.isfinite(low) else high - abs(generic)
    special = special + rng.choice([0, 0, 0.3], shape) * rng.normal(size=shape)
    keep = (low < special) & (special < high) & (rng.random(shape) < 0.6) & (given.quantity == "real")
    return np.clip(np.round(np.where(keep, special, generic) / GRAIN) * GRAIN, low + GRAIN, high - GRAIN)
