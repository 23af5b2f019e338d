"""Cross-validation: a sweep over folds, and the prediction for each sample by the run that never saw it."""

import csv
import io
from collections.abc import Container
from pathlib import Path
from typing import Any

from eqc.data.load import DataSource
from eqc.data.sources import rereadable
from eqc.data.write import as_cell, carried_columns
from eqc.engine.settings import EngineSettings
from eqc.files import OutputFolder
from eqc.frontend.load import Spec
from eqc.run_files import SAMPLE_TABLE
from eqc.train.data_parallel import require_one_process
from eqc.train.preparation import read_problem, training_inputs
from eqc.train.sample_table import LABEL, SPLIT
from eqc.train.sweep import Sweep, sweep
from eqc.train.sweep_workers import sweeping


@sweeping()
def cross_validate(
    spec: Spec,
    settings: EngineSettings,
    data: DataSource,
    output: str | Path,
    folds: int,
    *,
    force: bool = False,
    skip_invalid: bool = False,
    **options: Any,
) -> Sweep:
    """Train a run for each fold, or finish those in the folder. The other options are a sweep's."""
    require_one_process("cross-validation")
    data = rereadable(data)
    folder = OutputFolder(Path(output), force, training_inputs(spec, data))
    folder.require_free([SAMPLE_TABLE])
    # A fault in the data shows here at once, rather than in every fold's log.
    in_folds = spec.setting({"train.split.folds": folds})
    dataset = read_problem(
        in_folds, settings, data, skip_invalid, progress=options.get("progress", True)
    ).dataset
    carried = set(map(as_cell, carried_columns(dataset.spec, dataset)))
    del dataset  # The runs need the memory.
    options |= {"force": force, "skip_invalid": skip_invalid}
    result = sweep(spec, folds=folds, data=data, output=output, engine=settings, **options)
    result.require_finished()
    folder.write({SAMPLE_TABLE: _out_of_fold(result, carried)})
    return result


def _out_of_fold(result: Sweep, carried: Container[str]) -> bytes:
    """Each run's table has a line for every record, so the lines of all correspond."""
    merged: dict[int, dict[str, Any]] = {}
    for run in result.runs:
        with (result.path / run["run"] / SAMPLE_TABLE).open(encoding="utf-8", newline="") as file:
            for k, line in enumerate(csv.DictReader(file)):
                part = line.pop(SPLIT)
                if part == "test":
                    merged[k] = line | {"fold": run["fold"]}
                elif k not in merged:
                    # A sample that no fold tests, such as a lone atom, has no prediction to show.
                    predicted = (name for name in line if name not in carried and not name.endswith(LABEL))
                    merged[k] = line | dict.fromkeys(predicted if part else ())
    text = io.StringIO()
    writer = csv.DictWriter(text, list({column: None for line in merged.values() for column in line}))
    writer.writeheader()
    writer.writerows(merged.values())
    return text.getvalue().encode()
