"""Predicting a library of graphs as it is read, so that only a part of it is ever in memory as arrays."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from eqc.data.dataset import Dataset
from eqc.data.forces import force_output
from eqc.data.joining import ROWS_IN_A_PART
from eqc.data.write import check_format
from eqc.frontend.load import Spec
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch
from eqc.samples.trees import tree_map

MemberResults = list[tuple[dict[str, Array], dict[str, Batch]]]


def streams(spec: Spec) -> bool:
    """Whether results can be written without their graphs, as forces and outputs for each node cannot."""
    dims = [dim for output in spec.program.outputs.values() for dim in output.dims]
    return bool(spec.program.graphs) and not (
        force_output(spec) or any(isinstance(d, GraphSet) for d in dims)
    )


def streamed(
    read: Callable[..., Dataset],
    of_dataset: Callable[[Dataset, None, bool], MemberResults],
    output: Path | None,
    progress: bool,
) -> tuple[Dataset, MemberResults]:
    """The data set without its inputs, and its results. The functions are those of a trained model."""
    parts = []

    def predict(part: Dataset) -> None:
        if output:
            check_format(part, output)
        has_own_bar = progress and part.inputs.columns.records.count <= ROWS_IN_A_PART
        parts.append([outputs for outputs, _ in of_dataset(part, None, has_own_bar)])

    dataset = read(consume=predict)
    joined = (tree_map(lambda *each: np.concatenate(each), *member) for member in zip(*parts, strict=True))
    return dataset, [(outputs, {"forces": {}}) for outputs in joined]
