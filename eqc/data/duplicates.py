"""Finding samples that are the same but for the numbering of a molecule or the placement of a structure."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from eqc.chem.forces import atom_vectors, position_inputs
from eqc.chem.molecules import canonical, is_molecule
from eqc.data.dataset import Dataset
from eqc.ir.program import PRESENT, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import SAMPLES
from eqc.samples.trees import Nested, tree_leaves

_DECIMALS = 5
"""To which two geometries must agree to count as one."""


def twin_among(dataset: Dataset, sample: int, candidates: list[int]) -> int | None:
    """The first candidate that is the same sample. Equal fingerprints of molecules are checked by RDKit."""
    if not candidates:
        return None
    own = [canonical(value) for value in molecules_of(dataset, sample)]
    return next(
        (other for other in candidates if [canonical(v) for v in molecules_of(dataset, other)] == own), None
    )


def molecules_of(dataset: Dataset, sample: int) -> list[Any]:
    values = [graphs.field.raw(int(dataset.rows[sample])) for graphs in dataset.inputs.graphs.values()]
    return [value for value in values if is_molecule(value)]


def fingerprints(program: Program, dataset: Dataset) -> list[bytes]:
    """Equal for samples that differ only in how a molecule is numbered or a structure is placed."""
    parts = {name: values for name, values in dataset.batch.items() if name != SAMPLES}
    for name, graphs in dataset.inputs.graphs.items():
        if is_molecule(graphs.field.raw(int(dataset.rows[0]))):
            parts[name] = _graph_hashes(parts[name])
    claims = program.symmetries.values()
    if position_inputs(program) and any(c.rotates for c in claims) and any(c.translates for c in claims):
        positions = atom_vectors(program, dataset.batch)
        reach = [
            np.linalg.norm(positions - atom[:, None], axis=-1).sum(1) for atom in positions.swapaxes(0, 1)
        ]
        distances = np.sort(np.stack(reach, axis=1))
        parts |= {given.name: distances.round(_DECIMALS) for given in position_inputs(program)}
    return [row.tobytes() for row in flattened(parts) + 0]  # Adding zero makes -0.0 into 0.0.


def _graph_hashes(graph: Mapping[str, Any]) -> Array:
    """A hash of each graph that ignores its numbering: three rounds of Weisfeiler-Leman colour refinement."""
    nodes, edges = graph["nodes"], graph["edges"]
    colours, bonds = _colours(nodes), _colours(edges) * edges[PRESENT]
    samples = np.arange(len(colours))[:, None]
    for _ in range(3):
        mixed = _scrambled(colours)
        for here, there in (("source", "target"), ("target", "source")):
            np.add.at(
                mixed, (samples, edges[here]), _scrambled(colours[samples, edges[there]] + bonds) * bonds
            )
        colours = mixed
    return (_scrambled(colours) * nodes[PRESENT]).sum(axis=1) >> np.uint64(12)  # Exact as a float.


def _colours(part: Mapping[str, Array]) -> Array:
    colours = np.ones(part[PRESENT].shape, np.uint64)
    for name, values in part.items():
        if name not in ("source", "target", PRESENT):
            colours = _scrambled(colours + values.astype(float).view(np.uint64))
    return colours


def _scrambled(values: Array) -> Array:
    spread = (values ^ (values >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return spread ^ (spread >> np.uint64(29))


def flattened(tree: Nested) -> Array:
    """Everything about each sample, in one row."""
    return np.hstack([np.reshape(leaf, (len(leaf), -1)) for leaf in tree_leaves(tree)])
