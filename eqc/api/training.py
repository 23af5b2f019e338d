"""From a model and its data to a Run: the check, the folder and the results around the optimisers."""

import json
import platform
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from eqc.api.checking import check_model
from eqc.api.claims import Check, require_claims, verdicts_of
from eqc.api.model import Model
from eqc.api.runs import Run, load_run, unchecked_warnings
from eqc.api.sources import inputs_of
from eqc.check.explain.nonfinite import NotFinite
from eqc.chem.coverage import describe_coverage
from eqc.chem.units import format_units
from eqc.data.dataset import Dataset
from eqc.data.load import DataSource, load_dataset
from eqc.diagnostics import Diagnostic, EqcError
from eqc.frontend.compose import overridden
from eqc.frontend.load import Spec, load_spec
from eqc.frontend.schema_data import SHIPPED
from eqc.samples.weights import checked_weights
from eqc.train import folder as files
from eqc.train.budget import budget_of
from eqc.train.fit import first_state, fit
from eqc.train.folder import RunFolder, refuse_another_spec, refuse_other_data
from eqc.train.migration import FORMAT, migrated
from eqc.train.problem import Problem
from eqc.train.progress import tell, tell_how_it_was_read
from eqc.train.state import State
from eqc.train.targets import FORCES

_PACKAGES = ("eqc", "numpy", "scipy", "jax", "optax", "numba", "rdkit", "ase")


def prepare(model: Model, data: DataSource = None, skip_invalid: bool = False) -> Problem:
    """Read the data and split it, saying what was left out and what looks wrong."""
    dataset = load_dataset(model.spec, data, skip_invalid=skip_invalid)
    tell_how_it_was_read(dataset)
    problem = Problem(model.spec, dataset, model.forward)
    tell(problem.warnings())
    return problem


def train(
    model: Model,
    data: DataSource = None,
    output: str | Path | None = None,
    *,
    resume: bool = False,
    force: bool = False,
    unchecked: bool = False,
    skip_invalid: bool = False,
    progress: bool = True,
) -> Run:
    """Fit the weights and keep those that validate best. Nothing is written without `output`, a folder.

    The claims must hold on random inputs and on the data, unless `unchecked`, which the run records.
    """
    folder = None if output is None else RunFolder(Path(output))
    if resume and (force or not folder):
        raise EqcError("to resume, name the run's folder, and do not force a new start")
    earlier = folder.read_info() if folder and resume and folder.has(files.INFO) else None
    if folder and earlier and not any(map(folder.has, (files.SPEC, files.PARAMS))):
        earlier = None  # It was killed as it began, and holds nothing yet.
    if folder and earlier:
        return _resume(model, data, folder, earlier, skip_invalid, progress)
    data = list(data) if isinstance(data, Iterator | tuple) else data
    inputs = inputs_of(model.spec, data)
    if folder:
        folder.refuse_to_overwrite(force or resume, inputs)
    report = anywhere = require_claims(model, [model.check], "trained", unchecked)
    problem = prepare(model, data, skip_invalid)
    if model.program.symmetries and model.program.inputs:
        checks: list[Check] = [
            lambda: anywhere,
            partial(check_model, model, data=problem.dataset, quick=True),
        ]
        report = require_claims(model, checks, "trained", unchecked)
    model = replace(model, spec=_self_contained(problem.dataset.spec, problem.dataset, data))
    info = _describe(model, problem, data) | {"unchecked": unchecked, "symmetries": verdicts_of(report)}
    tell(unchecked_warnings(output or model.name, info))
    state = first_state(problem)
    if not folder:
        return _fit_and_conclude(model, problem, state, info, None, progress)
    with folder.locked():
        folder.refuse_to_overwrite(force or resume, inputs)  # another process may have come first
        folder.begin(info, model.spec.to_yaml())
        return _fit_and_conclude(model, problem, state, info, folder, progress)


def _resume(
    model: Model,
    data: DataSource,
    folder: RunFolder,
    info: dict[str, Any],
    skip_invalid: bool,
    progress: bool,
) -> Run:
    """The run's claims were checked when it began, on this same spec and data."""
    refuse_another_spec(folder, model.spec, help=f"`eqc train {folder.path} --resume` uses its own")
    tell(unchecked_warnings(folder.path, info))
    model = replace(model, spec=migrated(model.spec, info), dtype=info.get("dtype", "float64"))
    problem = prepare(model, data, skip_invalid or bool(info.get("skipped")))
    model = replace(model, spec=migrated(load_spec(folder.path / files.SPEC), info))
    with folder.locked():
        refuse_other_data(folder, problem.dataset.digest)
        info = folder.read_info()  # another process may have finished it
        if info.get("status") == "finished":
            return load_run(folder.path)
        if info.get("status") == "diverged":
            run = load_run(folder.path)
            raise Diverged(run, _divergence(run))
        if folder.has(files.PARAMS):  # It keeps the scaling that it began with.
            problem.rescale(
                checked_weights(model.program, folder.read_arrays(files.PARAMS), folder.path / files.PARAMS)
            )
        state = folder.read_state() if folder.has(files.CHECKPOINT) else first_state(problem)
        return _fit_and_conclude(model, problem, state, info, folder, progress)


def _fit_and_conclude(
    model: Model,
    problem: Problem,
    state: State,
    info: dict[str, Any],
    folder: RunFolder | None,
    progress: bool,
) -> Run:
    def save(state: State) -> None:
        if folder:
            folder.write_state(state)
            _write_best(folder, problem, state)

    save(state)
    started = time.monotonic()
    finite = fit(problem, budget_of(problem), state, save, progress)
    outcome = {
        "status": "finished" if finite else "diverged",
        "seconds": round(time.monotonic() - started, 1),
    }
    run = _conclude(model, problem, state, info | outcome, folder)
    if not finite:
        raise Diverged(run, _divergence(run, state.fault))
    return run


class Diverged(EqcError):
    """Training met a number that is not finite. `run` has the best weights."""

    def __init__(self, run: Run, cause: Diagnostic) -> None:
        place = run.path or "this error's `run`"
        kept = f"the best weights, from step {run.metrics['best_step']}, are kept in {place}"
        super().__init__(cause.title, cause.span, cause.label, cause.help, (kept,))
        self.run = run


def _divergence(run: Run, fault: Diagnostic | None = None) -> Diagnostic:
    title = f"the loss became NaN or infinite at {run.history[-1].stage} step {run.history[-1].step}"
    help = "lower train.learning_rate, or look for a root, logarithm or division that is undefined"
    return (
        replace(fault, title=f"{title}: {fault.title}", help=help) if fault else Diagnostic(title, help=help)
    )


def _self_contained(spec: Spec, dataset: Dataset, given: DataSource) -> Spec:
    """The spec with the units that the data stated, and with its file named so that any folder finds it."""
    named = str(spec.data.file if given is None else given if isinstance(given, str) else "")
    file = named if named.startswith(SHIPPED) else dataset.path and str(dataset.path.resolve())
    units = spec.data.units | {name: unit for name, unit in dataset.units.items() if name != FORCES}
    if forces := dataset.inputs.columns.stated_forces:
        units[FORCES] = forces
    changed = {
        k: value for k, value in {"file": file, "units": units}.items() if value != getattr(spec.data, k)
    }
    written = {f"data.{key}": json.dumps(value, ensure_ascii=False) for key, value in changed.items()}
    return replace(spec, tree=overridden(spec.tree, written), data=spec.data.model_copy(update=changed))


def _describe(model: Model, problem: Problem, given: DataSource) -> dict[str, Any]:
    dataset, frames = problem.dataset, problem.dataset.inputs.frames
    # Whoever declares that their XYZ file is in bohr has more files like it.
    overruled = "length" in format_units(dataset.path, given) and not (frames and frames.stated_unit)
    return {
        "format": FORMAT,
        "status": "unfinished",
        "model": model.name,
        "seed": model.spec.train.seed,
        "data": {"file": model.spec.data.file, "sha256": dataset.digest, "samples": len(dataset)},
        "skipped": [str(skipped) for skipped in dataset.skipped],
        "units": dict(dataset.units),
        "format_length": not overruled,
        "force_output": dataset.force_output,
        "coverage": describe_coverage(dataset, problem.rows["train"]),
        "executor": model.executor,
        "dtype": model.dtype,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
    }


def _write_best(folder: RunFolder, problem: Problem, state: State) -> None:
    folder.write_arrays(files.PARAMS, problem.weights.params(state.best))
    folder.write_history(state.history)


def _conclude(
    model: Model, problem: Problem, state: State, info: dict[str, Any], folder: RunFolder | None
) -> Run:
    params = problem.weights.params(state.best)
    metrics = {"weights": len(problem.weights), "best_step": state.best_step, "units": info["units"]}
    path = folder.path if folder else None
    if folder:
        _write_best(folder, problem, state)
    try:
        results = {part: problem.evaluate(params, part) for part in problem.rows}
    except NotFinite as error:
        unmeasured = Run(model, params, metrics, state.history, info | {"status": "unfinished"}, path)
        raise Diverged(unmeasured, error.diagnostic) from None
    metrics |= {part: problem.metrics(part, result) for part, result in results.items()}
    if folder:
        from eqc.train.plots import loss_plot, parity_plot

        folder.write_json(files.METRICS, metrics)
        folder.write(files.LOSS_PLOT, loss_plot(state.history, state.best_step, problem.choosing_part))
        if problem.terms:
            folder.write(files.PARITY_PLOT, parity_plot(problem, results))
        folder.end(info)
    return Run(model, params, metrics, state.history, info, path)
