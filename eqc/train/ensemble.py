"""Ensembles: a sweep over seeds, in a folder that opens like any run."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from eqc import run_files
from eqc.data.load import DataSource
from eqc.data.sources import rereadable
from eqc.diagnostics import EqcError
from eqc.engine.settings import EngineSettings
from eqc.frontend.load import Spec
from eqc.train.data_parallel import require_one_process
from eqc.train.evaluation import Predictions
from eqc.train.folder import RunFolder, refuse_another_spec, refuse_other_data
from eqc.train.metrics import part_metrics
from eqc.train.preparation import describe, read_problem, self_contained, training_inputs
from eqc.train.problem import Problem
from eqc.train.seen import split_arrays
from eqc.train.sweep import sweep
from eqc.train.sweep_workers import sweeping
from eqc.train.trained import TrainedModel
from eqc.train.uncertainty import fit_calibration

_MEMBERS = "members"


def ensemble_size(path: str | Path | None) -> int | None:
    """Of the ensemble that has begun in this folder, if one has."""
    return RunFolder(Path(path)).read_info().get("ensemble") if path and run_files.is_run(path) else None


@sweeping()
def train_ensemble(
    spec: Spec,
    settings: EngineSettings,
    data: DataSource,
    output: str | Path | None,
    size: int,
    *,
    resume: bool = False,
    force: bool = False,
    unchecked: bool = False,
    skip_invalid: bool = False,
    progress: bool = True,
    **workers: Any,
) -> TrainedModel:
    """Train `size` members from successive seeds on one split. `workers` are `jobs` and `scheduler`."""
    require_one_process("an ensemble")
    if size < 2:
        raise EqcError("an ensemble needs at least two members")
    if resume and (force or not output):
        raise EqcError("to resume, name the run's folder, and do not force a new start")
    if output is None:
        with TemporaryDirectory() as scratch:
            options = {"unchecked": unchecked, "skip_invalid": skip_invalid, "progress": progress, **workers}
            return replace(train_ensemble(spec, settings, data, scratch, size, **options), path=None)
    data = rereadable(data)
    folder = RunFolder(Path(output))
    if resume := resume and folder.has_begun():
        began = folder.read_info()
        if "ensemble" not in began:
            raise EqcError(
                f"{folder.path} holds a single run", help="give the ensemble another folder with -o"
            )
        refuse_another_spec(folder, spec, help=f"`eqc train {folder.path} --resume` uses its own")
        unchecked, skip_invalid = unchecked or began["unchecked"], skip_invalid or bool(began["skipped"])
    else:
        folder.refuse_to_overwrite(force, training_inputs(spec, data))
    problem = read_problem(spec, settings, data, skip_invalid, progress=progress)
    stored = self_contained(problem, data)
    info = describe(stored, problem) | {"ensemble": size, "unchecked": unchecked}
    with folder.locked():
        if resume:
            refuse_other_data(folder, problem.dataset.digest)
        else:
            _discard_members(folder)
            folder.begin(info, stored.to_yaml(), split_arrays(problem.split, problem.dataset))
        checks = {"unchecked": unchecked, "skip_invalid": skip_invalid, "progress": progress, **workers}
        trained = sweep(spec, seeds=size, data=data, output=folder.path / _MEMBERS, engine=settings, **checks)
        trained.require_finished()
        members = [f"{_MEMBERS}/{row['run']}" for row in trained.runs]
        return _assemble(folder, members, problem, progress)


def _discard_members(folder: RunFolder) -> None:
    """Those of an ensemble that is being replaced would pass for the new one's."""
    for info in folder.path.glob(f"{_MEMBERS}/*/{run_files.INFO}"):
        RunFolder(info.parent).clear()


def _assemble(folder: RunFolder, members: list[str], problem: Problem, progress: bool) -> TrainedModel:
    """Calibrate the spread on the validation part, and measure the members' mean on every part."""
    from eqc.train.plots import parity_plot  # Matplotlib is slow to import.

    runs = [TrainedModel.load(folder.path / member) for member in members]
    run = replace(runs[0], settings=problem.settings, members=tuple(r.params for r in runs), history=[])
    predictions = Predictions.of(run, problem.dataset, problem.targets, problem.scorings, progress)
    compared = {part: predictions.compared(rows) for part, rows in problem.rows.items()}
    calibrations = {
        c.name: fit_calibration(c.predicted - c.labels, c.spread)
        for c in compared.get("validation", ())
        if c.labels.size and not c.is_classes
    }
    metrics = {"weights": sum(r.metrics["weights"] for r in runs), "units": run.metrics["units"]}
    for part, rows in problem.rows.items():
        metrics[part] = part_metrics({"samples": len(rows)}, compared[part], calibrations)
    info = {"ensemble": len(runs), "members": members, "calibrations": calibrations}
    info["seconds"] = round(sum(r.info["seconds"] for r in runs), 1)
    run = replace(run, metrics=metrics, info={**run.info, **info}, path=folder.path)
    folder.write(run_files.SPEC, run.spec.to_yaml().encode())
    folder.write_json(run_files.METRICS, metrics)
    folder.write(run_files.SAMPLE_TABLE, predictions.table(run, problem.parts))
    if problem.terms:
        folder.write(run_files.PARITY_PLOT, parity_plot(compared))
    folder.end(run.info)
    return run
