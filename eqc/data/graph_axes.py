"""Predictions over a graph's nodes or edges, without their padding and in the file's order."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from eqc.data.dataset import Dataset
from eqc.ir.program import PRESENT, Output
from eqc.ir.sets import GraphSet, Set
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch
from eqc.samples.trees import tree_map


def without_padding(dims: Sequence[Set], values: Array, batch: Batch, sample: int) -> Array:
    """One sample's values."""
    value = values[sample]
    for axis, dim in enumerate(dims):
        if isinstance(dim, GraphSet):
            value = np.compress(batch[dim.graph][dim.part][PRESENT][sample], value, axis)
    return value


def in_file_order(
    dataset: Dataset, outputs: Mapping[str, Output], results: Mapping[str, Any]
) -> dict[str, Any]:
    """Outputs and trees of forces for all samples, with nodes and edges as the file's atoms number them."""
    frames = dataset.inputs.frames
    if not frames or not frames.ranks_nodes:
        return dict(results)
    structures = [frames.read(row) for row in dataset.rows.tolist()]

    def restored(dims: Sequence[Set], values: Array) -> Array:
        values = np.array(values)
        for sample, structure in enumerate(structures):
            for axis, dim in enumerate(dims):
                if isinstance(dim, GraphSet) and (indices := frames.file_indices(structure, dim)) is not None:
                    view = np.moveaxis(values[sample], axis, 0)
                    view[indices] = view[: len(indices)].copy()
        return values

    def forces(tree: Batch) -> Batch:
        graphs = tree.keys() & dataset.spec.program.graphs.keys()
        return tree | {
            name: tree_map(partial(restored, [GraphSet(name, "nodes")]), tree[name]) for name in graphs
        }

    return {
        name: forces(values) if isinstance(values, dict) else restored(outputs[name].dims, values)
        for name, values in results.items()
    }
