"""From a batch back to one encoded sample, and from that to the form that users write."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from eqc.ir.program import CELL, PARTS, PBC, PRESENT, Graph, Input, Program
from eqc.ir.sets import Labels
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, select
from eqc.samples.trees import tree_map


def unpadded(program: Program, batch: Mapping[str, Any], row: int) -> Batch:
    """One row of a batch as an encoded sample: NumPy arrays, with no sample axis and no padding."""
    sample = tree_map(lambda array: np.asarray(array[row]), {name: batch[name] for name in program.inputs})
    for name in program.graphs:
        sample[name] |= {part: select(sample[name][part], sample[name][part][PRESENT]) for part in PARTS}
    return sample


def decode(program: Program, encoded: Mapping[str, Any]) -> dict[str, Any]:
    """Labels become text and padding goes. Arrays of numbers stay arrays."""
    return {
        name: _graph(given, encoded[name]) if isinstance(given, Graph) else _value(given, encoded[name])
        for name, given in program.inputs.items()
    }


def _value(declared: Input, encoded: Array) -> Any:
    if isinstance(declared.values, Labels):
        return np.asarray(np.array(declared.values.labels, object)[encoded]).tolist()
    array = np.asarray(encoded)
    return array if array.ndim else array.item()


def _graph(declared: Graph, encoded: Mapping[str, Any]) -> dict[str, Any]:
    def records(part: str, features: tuple[Input, ...]) -> list[dict[str, Any]]:
        present = np.flatnonzero(encoded[part][PRESENT])
        return [{f.name: _value(f, encoded[part][f.name][k]) for f in features} for k in present]

    if declared.cutoff:
        cell, pbc = np.asarray(encoded[CELL]), np.asarray(encoded[PBC]).tolist()
        return {"nodes": records("nodes", declared.nodes)} | ({CELL: cell, PBC: pbc} if any(pbc) else {})
    ends = Input("source", "element"), Input("target", "element")
    return {"nodes": records("nodes", declared.nodes), "edges": records("edges", ends + declared.edges)}
