"""Fingerprints, by which a sample is known again in another spelling, orientation or file."""

import hashlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from eqc.chem.forces import atom_vectors, position_inputs
from eqc.chem.geometry import numbering_matters
from eqc.chem.molecules import is_molecule
from eqc.data.dataset import Dataset
from eqc.ir.program import CELL, PBC, PRESENT, Graph, Program
from eqc.portable.arrays import Array
from eqc.portable.neighbours import neighbour_pairs
from eqc.samples.encode import SAMPLES
from eqc.samples.trees import Nested, tree_leaves

_DECIMALS = 5
"""To which two geometries, or two features, must agree to count as one."""
_WAVES = np.array([[1], [3], [9]])
_KNOWN = WeakKeyDictionary[Dataset, dict[Hashable, Array]]()
"""Training asks three times, and each would search every structure for neighbours."""


def fingerprints(program: Program, dataset: Dataset) -> Array:
    """Numbers, equal for samples that differ only in how atoms are numbered, or a structure is placed."""
    claims = program.symmetries.values()
    is_rigid = any(claim.rotates for claim in claims) and any(claim.translates for claim in claims)
    graphs = [graph for graph in program.graphs.values() if is_rigid and graph.cutoff]
    graphs = [graph for graph in graphs if not numbering_matters(program, graph)]
    known, key = _KNOWN.setdefault(dataset, {}), (is_rigid, *(graph.name for graph in graphs))
    if key not in known:
        known[key] = dataset.per_sample(lambda part: {"": _fingerprints(program, part, is_rigid, graphs)})[""]
    return known[key]


def _fingerprints(program: Program, dataset: Dataset, is_rigid: bool, structures: Sequence[Graph]) -> Array:
    parts = {name: values for name, values in dataset.batch.items() if name != SAMPLES}
    for name, graphs in dataset.inputs.graphs.items():
        if is_molecule(graphs.field.raw(int(dataset.rows[0]))):
            parts[name] = _graph_hashes(parts[name])
    parts |= {graph.name: _surroundings(graph, dataset.batch[graph.name]) for graph in structures}
    if position_inputs(program) and is_rigid:
        positions = atom_vectors(program, dataset.batch)
        atoms = positions.swapaxes(0, 1)
        reach = [np.linalg.norm(positions - atom[:, None], axis=-1).sum(1) for atom in atoms]
        distances = np.sort(np.stack(reach, axis=1))
        parts |= {given.name: distances.round(_DECIMALS) for given in position_inputs(program)}
    rows = _flattened(parts) + 0  # Adding zero makes -0.0 into 0.0.
    digests = (hashlib.blake2b(row.tobytes(), digest_size=16).digest()[:8] for row in rows)
    return np.frombuffer(b"".join(digests), "<u8")


def _surroundings(graph: Graph, arrays: Mapping[str, Any]) -> Array:
    """For each structure, three sums over its atoms, of waves in how near each one's neighbours are.

    They are few, since rounding could tip any one of them, and a text file rounds the positions.
    """
    assert graph.cutoff
    nodes, found = dict(arrays["nodes"]), []
    places = nodes.pop(graph.position)
    weights = 1 + _colours(nodes) / 2.0**64
    for positions, cell, pbc, weight in zip(places, arrays[CELL], arrays[PBC], weights, strict=True):
        source, target, shift = neighbour_pairs(positions, cell, pbc, graph.cutoff)
        distances = np.linalg.norm(positions[target] - positions[source] + shift @ cell, axis=1)
        nearness = np.bincount(source, weight[target] * (1 - distances / graph.cutoff), len(weight))
        found.append(np.cos(_WAVES * (nearness + weight)) @ weight)
    return np.round(found, _DECIMALS - 1)


def _graph_hashes(graph: Mapping[str, Any]) -> Array:
    """A hash of each graph that ignores its numbering: three rounds of Weisfeiler-Leman colour refinement."""
    nodes, edges = graph["nodes"], graph["edges"]
    colours, bonds = _colours(nodes), _colours(edges) * edges[PRESENT]
    samples = np.arange(len(colours))[:, None]
    for _ in range(3):
        mixed = _scrambled(colours)
        for here, there in (("source", "target"), ("target", "source")):
            messages = _scrambled(colours[samples, edges[there]] + bonds) * bonds
            np.add.at(mixed, (samples, edges[here]), messages)
        colours = mixed
    return (_scrambled(colours) * nodes[PRESENT]).sum(axis=1) >> np.uint64(12)  # Exact as a float.


def _colours(part: Mapping[str, Array]) -> Array:
    colours = np.ones(part[PRESENT].shape, np.uint64)
    for name, values in part.items():
        if name not in ("source", "target", PRESENT):
            # The last digits of a partial charge depend on the order of the atoms.
            bits = (np.atleast_3d(values).astype(float).round(_DECIMALS) + 0).view(np.uint64)
            for entry in np.ndindex(bits.shape[2:]):
                colours = _scrambled(colours + bits[:, :, *entry])
    return colours


def _scrambled(values: Array) -> Array:
    spread = (values ^ (values >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return spread ^ (spread >> np.uint64(29))


def _flattened(tree: Nested) -> Array:
    """Everything about each sample, in one row."""
    return np.hstack([np.reshape(leaf, (len(leaf), -1)) for leaf in tree_leaves(tree)])
