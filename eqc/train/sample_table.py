"""samples.csv: each record of a labelled file with its part of the split, its labels and its predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from eqc.data.dataset import Dataset, Skipped
from eqc.data.write import write_predictions
from eqc.portable.arrays import Array
from eqc.train.results import Results
from eqc.train.targets import Target

SPLIT, LABEL = "split", "_label"


def write_sample_table(
    path: Path,
    dataset: Dataset,
    targets: Sequence[Target],
    parts: Array | None,
    rows: Array,
    results: Results,
) -> None:
    """The `results` are for these `rows`. Any other sample keeps its place, as one that was skipped does."""
    others = dataset.rows[np.setdiff1d(np.arange(len(dataset)), rows)].tolist()
    skipped = (*dataset.skipped, *(Skipped(row, "", "it was not used") for row in others))
    columns = {} if parts is None else {SPLIT: parts[rows]}
    columns |= {name + LABEL: labels[rows] for name, labels in _labels(dataset, targets).items()}
    shown = replace(dataset.take(rows), skipped=skipped)
    write_predictions(results.spec, shown, path, results.values, classes=columns | results.texts)


def _labels(dataset: Dataset, targets: Sequence[Target]) -> Mapping[str, Array]:
    """Those that are one class or one number for each sample, with None where they are missing."""
    found = {
        target.name: np.where(target.counted, target.labels.astype(object), None)
        for target in targets
        if target.labels.ndim == 1
    }
    for name, positions in dataset.classes.items():
        found[name] = np.array([*dataset.class_names[name], None], object)[positions]  # NO_CLASS is -1.
    return {dataset.spec.headings.get(name, name): labels for name, labels in found.items()}
