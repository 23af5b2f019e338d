"""Cross-validation: a sweep over folds, and the prediction for each sample by the run that never saw it."""

import csv
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from eqc.data.load import DataSource
from eqc.data.readers.text import MOST_BYTES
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


@contextmanager
def _long_cells() -> Iterator[None]:
    """An output for each node of a large graph is one cell, longer than `csv` reads by default."""
    usual = csv.field_size_limit(MOST_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


@_long_cells()
def _out_of_fold(result: Sweep, carried: Container[str]) -> bytes:
    """Each run's table has a line for every record, so the lines of all correspond."""
    tables = {run["fold"]: result.path / run["run"] / SAMPLE_TABLE for run in result.runs}
    columns = {name: None for table in tables.values() for name in next(_lines(table)) if name != SPLIT}
    blank = dict.fromkeys(name for name in columns if name not in carried and not name.endswith(LABEL))
    heading = "test_fold" if "fold" in columns else "fold"
    # A writer returns what `write` does. Encoded lines take a fifth of the memory of dicts.
    writer = csv.DictWriter(SimpleNamespace(write=str.encode), [*columns, heading])
    merged: list[bytes] = []
    for fold, table in tables.items():
        for k, line in enumerate(_lines(table)):
            part = line.pop(SPLIT)
            if k == len(merged):
                # A sample that no fold tests, such as a lone atom, has no prediction to show.
                merged.append(writer.writerow(line | blank if part else line))
            if part == "test":
                merged[k] = writer.writerow(line | {heading: fold})
    return b"".join([writer.writeheader(), *merged])


def _lines(table: Path) -> Iterator[dict[str, Any]]:
    with table.open(encoding="utf-8", newline="") as file:
        yield from csv.DictReader(file)
