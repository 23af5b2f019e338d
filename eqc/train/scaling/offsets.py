"""An offset for each element, by least squares: what a sum over atoms has in place of one shift."""

from collections.abc import Sequence

import numpy as np

from eqc.chem.elements import element_feature, symbols
from eqc.ir.program import PRESENT, Input, Program
from eqc.ir.sets import Labels
from eqc.portable.arrays import Array
from eqc.portable.scaling import SHIFT
from eqc.samples.encode import Batch
from eqc.samples.scaling import Offset, possible_offsets


def chosen_offset(program: Program, output: str, graph: str, batch: Batch) -> Offset | None:
    """By the feature that best tells the elements apart and that no symmetry permutes, or else by none."""
    moved = [items for claim in program.symmetries.values() for items in claim.permuted_sets]
    options = [
        offset
        for offset in possible_offsets(program, output)
        if offset.graph == graph
        and (not offset.feature or (_names_elements(offset.feature) and offset.feature.values not in moved))
    ]
    return max(
        options, key=lambda o: (_one_hot(o, batch).any(axis=(0, 1)).sum(), bool(o.feature)), default=None
    )


def fit_offsets(
    program: Program, offsets: Sequence[Offset], labels: Array, batch: Batch, shifted: bool
) -> dict[str, Array]:
    """The entries for one output. With `shifted` it also gets a shift, if the data can tell that apart."""
    kinds = [_one_hot(offset, batch) for offset in offsets]
    if offsets[0].is_per_node(program):
        present = kinds[0].any(axis=-1)
        counts, labels = kinds[0][present].astype(float), labels[present]
    else:
        counts = np.concatenate([kind.sum(axis=1, dtype=float) for kind in kinds], axis=1)
    with_ones = np.column_stack([counts, np.ones(len(counts))])
    shifted = shifted and np.linalg.matrix_rank(with_ones) > np.linalg.matrix_rank(counts)
    values, nodes = labels.reshape(len(labels), -1), counts.sum(axis=1)
    # What the data leaves open, such as an element that it lacks, stays at the mean for a node.
    mean = values.sum(axis=0) / nodes.sum()
    solved = np.linalg.lstsq(with_ones if shifted else counts, values - np.outer(nodes, mean))[0]
    tables = np.split(solved[: counts.shape[1]] + mean, np.cumsum([kind.shape[-1] for kind in kinds])[:-1])
    entries = {
        offset.key: table.reshape([dim.size or 0 for dim in offset.dims(program)])
        for offset, table in zip(offsets, tables, strict=True)
    }
    return entries | ({SHIFT + offsets[0].output: np.array(solved[-1].mean())} if shifted else {})


def _names_elements(feature: Input) -> bool:
    labels = feature.values.labels if isinstance(feature.values, Labels) else ()
    return bool(element_feature(feature) or (labels and set(labels) <= set(symbols())))


def _one_hot(offset: Offset, batch: Batch) -> Array:
    """For each sample, node and row of the offset's table, whether the node takes that row."""
    nodes = batch[offset.graph]["nodes"]
    present = nodes[PRESENT][..., None]
    if not offset.feature or not offset.feature.values:
        return present
    return present & (nodes[offset.feature.name][..., None] == np.array(offset.feature.values.elements))
