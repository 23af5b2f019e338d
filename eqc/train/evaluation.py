"""Scoring a trained model on any labelled file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from eqc import run_files
from eqc.chem.forces import FORCES, STRESS
from eqc.data.dataset import Dataset
from eqc.data.load import DataSource
from eqc.data.sources import inputs_of, rereadable
from eqc.diagnostics import Diagnostic, EqcError
from eqc.files import OutputFolder
from eqc.portable.arrays import Array
from eqc.progress import tell
from eqc.samples.encode import Batch
from eqc.train.comparison import Comparison, Scoring, compare, scorings
from eqc.train.forward import x64_mode
from eqc.train.losses import loss_terms
from eqc.train.metrics import part_metrics
from eqc.train.sample_table import write_sample_table
from eqc.train.seen import count_seen
from eqc.train.split import PARTS
from eqc.train.targets import Target, targets_of
from eqc.train.trained import TrainedModel

_CURVES, _CALIBRATION = "curves.png", "calibration.png"
_FILES = (run_files.METRICS, run_files.SAMPLE_TABLE, run_files.PARITY_PLOT, _CURVES, _CALIBRATION)


@dataclass(frozen=True)
class Predictions:
    """Each member's outputs and forces for a labelled data set. A single model is one member."""

    dataset: Dataset
    targets: Sequence[Target]
    scorings: Mapping[str, Scoring]
    members: Sequence[tuple[dict[str, Array], Batch]]

    @classmethod
    def of(
        cls,
        run: TrainedModel,
        dataset: Dataset,
        targets: Sequence[Target],
        scored: Mapping[str, Scoring],
        progress: bool,
    ) -> "Predictions":
        energy = dataset.force_output if any(target.is_derivative for target in targets) else None
        members = [(x, trees.get(FORCES, {})) for x, trees in run.of_dataset(dataset, energy, progress)]
        # Under noise there is no stress.
        targets = [target for target in targets if target.kind != "stress" or STRESS in members[0][0]]
        return cls(dataset, targets, scored, members)

    def compared(self, rows: Array) -> list[Comparison]:
        found, program = [], self.dataset.spec.program
        for target in self.targets:
            padded = replace(target, labels=target.labels[:], counted=target.counted[:])
            with x64_mode():
                each = [np.asarray(target.predicted(program, *member))[rows] for member in self.members]
            found.append(compare(self.dataset, padded, self.scorings[target.name], rows, each))
        return found

    def table(self, run: TrainedModel, parts: Array | None) -> bytes:
        results = run.results([outputs for outputs, _ in self.members])
        with TemporaryDirectory() as scratch:
            path = Path(scratch, run_files.SAMPLE_TABLE)
            write_sample_table(path, self.dataset, self.targets, parts, np.arange(len(self.dataset)), results)
            return path.read_bytes()


def evaluate(
    run: TrainedModel,
    data: DataSource,
    output: str | Path | None = None,
    *,
    part: str | None = None,
    force: bool = False,
    skip_invalid: bool = False,
    progress: bool = False,
) -> dict[str, Any]:
    """The metrics of each target that the data has labels for, laid out like one part of a run's metrics.

    `part` takes only the samples that the data's `split` column marks so. The folder `output` gets the
    metrics, each sample's labels and predictions, and plots.
    """
    if part not in (None, *PARTS):
        raise EqcError(f"there is no part '{part}'", help=f"choose from {', '.join(PARTS)}")
    folder = OutputFolder(Path(output), force, inputs_of(run.spec, data)) if output else None
    if folder:
        folder.require_free(_FILES)
    tell(run.warnings())
    data = rereadable(data)
    dataset = _labelled(run, data, part, skip_invalid)
    targets = [target for target in targets_of(run.spec.program, dataset) if target.counted[:].any()]
    if not targets:
        raise dataset.unlabelled(next(iter(run.info.get("scorings") or run.spec.program.outputs), "target"))
    if seen := count_seen(run, dataset, data):
        title = (
            f"{dataset.name}: the run was trained or validated on {seen:,} of the {len(dataset):,} samples"
        )
        help = "the scores look better than they are; its metrics.json has those of its test part"
        tell([Diagnostic(title, help=help, severity="warning")])
    predictions = Predictions.of(run, dataset, targets, _scorings(run, dataset, targets), progress)
    comparisons = predictions.compared(np.arange(len(dataset)))
    units = {run.spec.headings.get(name, name): unit for name, unit in dataset.units.items()}
    metrics = part_metrics({"samples": len(dataset), "units": units}, comparisons, run.calibrations)
    if folder:
        from eqc.train import plots  # Matplotlib is slow to import.

        files = {
            run_files.METRICS: (json.dumps(metrics, indent=2) + "\n").encode(),
            run_files.SAMPLE_TABLE: predictions.table(run, dataset.split),
            run_files.PARITY_PLOT: plots.parity_plot({part or "all": comparisons}),
            _CURVES: plots.curves_plot(comparisons),
            _CALIBRATION: plots.calibration_plot(comparisons, run.calibrations),
        }
        folder.write({name: content for name, content in files.items() if content})
        for name in (name for name, content in files.items() if not content):
            folder.discard(name)
    return metrics


def _labelled(run: TrainedModel, data: DataSource, part: str | None, skip_invalid: bool) -> Dataset:
    if not part:
        columns = {"columns": run.spec.data.columns | {"split": False}}
        run = replace(run, spec=replace(run.spec, data=run.spec.data.model_copy(update=columns)))
    dataset = run.read(data, skip_invalid, labels=True)
    if not part:
        return dataset
    if dataset.split is None:
        raise dataset.unlabelled("split")
    if part not in dataset.split:
        raise EqcError(f"no sample of {dataset.name} is marked '{part}'")
    return dataset.take(dataset.split == part)


def _scorings(run: TrainedModel, dataset: Dataset, targets: Sequence[Target]) -> dict[str, Scoring]:
    """Those of training. A target that it had no labels for, or recorded nothing of, takes this file's."""
    found = {name: Scoring(**entry) for name, entry in run.info.get("scorings", {}).items()}
    if new := [target for target in targets if target.name not in found]:
        names = ", ".join(repr(run.spec.headings.get(target.name, target.name)) for target in new)
        title = f"the run records no training labels for {names}, so the baseline comes from {dataset.name}"
        tell([Diagnostic(title, severity="note")])
        found |= scorings(dataset, loss_terms(run.spec, new), np.arange(len(dataset)))
    return found
