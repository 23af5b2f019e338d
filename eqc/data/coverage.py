"""The `coverage` entry of run.json: the trained range of a force field, and its lowest structure."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from eqc.chem.trained_range import TrainedRange, ranges_of
from eqc.data.dataset import Dataset
from eqc.diagnostics import Diagnostic
from eqc.portable.arrays import Array


def describe_coverage(dataset: Dataset, samples: Array) -> dict[str, Any] | None:
    """The entry for these samples, or None if the model is no force field."""
    if not dataset.force_output:
        return None
    dataset = dataset.take(samples)
    if not (structures := dataset.structures()):
        return None
    numbers, positions = structures[np.argmin(dataset.targets.get(str(dataset.force_output), 0))]
    return {
        "ranges": ranges_of(structures),
        "lowest": {"numbers": numbers.tolist(), "positions": positions.tolist()},
    }


def trained_range(coverage: Mapping[str, Any], length: float) -> TrainedRange:
    """`length` is the ångströms in the training data's unit."""
    return TrainedRange(coverage["ranges"], length, elements=all(coverage["lowest"]["numbers"]))


def range_warnings(coverage: Mapping[str, Any], length: float, dataset: Dataset) -> list[Diagnostic]:
    """One warning, if any structure of the data set is outside the trained range."""
    if not (found := trained_range(coverage, length).excursions(dataset.structures())):
        return []
    title = f"outside the trained range: {len(found):,} of {len(dataset):,} structures"
    first = f"{dataset.place(min(found))}: {found[min(found)]}"
    return [Diagnostic(title, notes=(first,), severity="warning")]
