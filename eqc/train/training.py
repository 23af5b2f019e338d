"""From a spec and its data to a trained model: the check, the run folder and the results around `fit`."""

import time
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from eqc import run_files
from eqc.check.gate import require_claims, verdicts_of
from eqc.check.nonfinite import NotFinite
from eqc.data.load import DataSource
from eqc.diagnostics import Diagnostic, EqcError
from eqc.engine.memory import release_freed_memory
from eqc.engine.settings import EngineSettings
from eqc.files import atomic_path
from eqc.frontend.load import Spec, load_spec
from eqc.frontend.tree import plain
from eqc.progress import tell
from eqc.samples.stacking import joined
from eqc.train.claims import check_spec
from eqc.train.data_parallel import all_devices, is_first_process, require_agreement, require_one_process
from eqc.train.descent import budget_of
from eqc.train.execution import Own, measuring_passes, tell_cost
from eqc.train.fit import first_state, fit
from eqc.train.folder import RunFolder, State, refuse_another_spec, refuse_other_data, with_its_size_limit
from eqc.train.migration import migrated
from eqc.train.preparation import describe, read_problem, self_contained, training_inputs
from eqc.train.problem import Problem
from eqc.train.sample_table import write_sample_table
from eqc.train.seen import split_arrays
from eqc.train.trained import TrainedModel, unchecked_warnings


class Diverged(EqcError):
    """Training met a number that is not finite. `run` has the best weights."""

    def __init__(self, run: TrainedModel, cause: Diagnostic) -> None:
        place = run.path or "this error's `run`"
        kept = f"the best weights, from step {run.metrics['best_step']}, are kept in {place}"
        super().__init__(cause.title, cause.span, cause.label, cause.help, (kept,))
        self.run = run


def train(
    spec: Spec,
    settings: EngineSettings,
    data: DataSource = None,
    output: str | Path | None = None,
    *,
    resume: bool = False,
    force: bool = False,
    unchecked: bool = False,
    skip_invalid: bool = False,
    progress: bool = True,
    copy_of: Path | None = None,
    origin: Path | None = None,
    own: Own | None = None,
) -> TrainedModel:
    """Fit the weights and keep those that validate best. Nothing is written without `output`, a folder.

    The claims must hold on random inputs and on the data, unless `unchecked`, which the run records.
    If `data` is only a copy, as on a cluster, the run names the file that it is a `copy_of`, and `origin` is
    where the run that `train.init` names has been put. All of JAX's devices share the work. In a cluster
    every process makes this call, and the first writes the folder.
    """
    folder = None if output is None else RunFolder(Path(output))
    progress = progress and is_first_process()
    require_agreement(
        model={key: x for key, x in plain(spec.tree).items() if key not in ("data", "train")},
        **{f"train.{name}": value for name, value in spec.train.model_dump().items()},
        **asdict(settings),
    )
    if resume and (force or not folder):
        raise EqcError("to resume, name the run's folder, and do not force a new start")
    if resume and folder and folder.has_begun():
        return _resume(spec, settings, data, folder, skip_invalid, progress, origin, own or {})
    inputs = training_inputs(spec, data)
    if folder:
        folder.refuse_to_overwrite(force or resume, inputs)

    program = spec.program
    at_random = partial(check_spec, spec, advise=False)
    report = anywhere = require_claims(program, [at_random], "trained", unchecked)
    tell(anywhere.warnings)
    problem = read_problem(spec, settings, data, skip_invalid, origin=origin, own=own, progress=progress)
    if program.symmetries and program.inputs:
        on_data = partial(check_spec, problem.spec, data=problem.dataset, quick=True)
        report = require_claims(program, [lambda: anywhere, on_data], "trained", unchecked)

    spec = self_contained(problem, data, copy_of)
    info = describe(spec, problem) | asdict(settings)
    info |= {"unchecked": unchecked, "symmetries": verdicts_of(report)}
    info |= {"own": sorted(own)} if own else {}
    tell(unchecked_warnings(output or program.name, info))
    tell_cost(problem, budget_of(problem), measuring_passes(problem))
    _share_out(problem, None)
    finish = partial(_finish, spec, problem, first_state(problem, progress), info, folder, progress)
    if not (folder and is_first_process()):
        return finish()
    with folder.locked():
        folder.refuse_to_overwrite(force or resume, inputs)  # Another process may have come first.
        folder.begin(info, spec.to_yaml(), split_arrays(problem.split, problem.dataset))
        return finish()


def _resume(
    spec: Spec,
    settings: EngineSettings,
    data: DataSource,
    folder: RunFolder,
    skip_invalid: bool,
    progress: bool,
    origin: Path | None,
    own: Own,
) -> TrainedModel:
    """The run's claims were checked when it began, on this same spec and data."""
    info = folder.read_info()
    refuse_another_spec(folder, spec, help=f"`eqc train {folder.path} --resume` uses its own")
    if sorted(own) != (began := info.get("own", [])):
        how = f"{'with' if began else 'without'} your own {' and '.join(began or own)}"
        title = f"{folder.path} was started {how}"
        raise EqcError(title, help="resume it as it was started" + ", from Python" * bool(began))
    tell(unchecked_warnings(folder.path, info))
    method = info["method"] if settings.method == "auto" else settings.method
    settings = settings.using(dtype=info["dtype"], method=method)
    limited = with_its_size_limit(migrated(spec, info), info)
    resumed = folder if spec.train.init and folder.has(run_files.PARAMS) else None
    skip_invalid = skip_invalid or bool(info.get("skipped"))
    problem = read_problem(
        limited, settings, data, skip_invalid, origin=origin, own=own, resumed=resumed, progress=progress
    )
    stored = migrated(load_spec(folder.path / run_files.SPEC), info)
    with folder.locked() if is_first_process() else nullcontext():
        refuse_other_data(folder, problem.dataset.digest)
        info = folder.read_info()  # Another process may have finished it.
        if info.get("status") in ("finished", "diverged"):
            run = replace(TrainedModel.load(folder.path), settings=settings)
            if info["status"] == "diverged":
                raise _divergence(run)
            return run
        state = None
        if folder.has(run_files.PARAMS):  # A checkpoint is of use only with the scaling that it began with.
            problem.rescale(folder.read_params(stored.program))
            state = folder.read_state() if folder.has(run_files.CHECKPOINT) else None
        before, done = ([], state.epochs) if state else (measuring_passes(problem), 0)
        tell_cost(problem, budget_of(problem), before, done)
        _share_out(problem, state)
        return _finish(stored, problem, state or first_state(problem, progress), info, folder, progress)


def _share_out(problem: Problem, resumed: State | None) -> None:
    """No process gets past this until all have read the folder, so the first may then write to it."""
    if not problem.is_traced:
        require_one_process("circuits that run outside JAX")
        return
    require_agreement(data=problem.dataset.digest, checkpoint=resumed and (resumed.step, resumed.batches))
    problem.devices = all_devices()
    if (size := max(budget_of(problem).batch_sizes)) < problem.devices.count and is_first_process():
        title = f"a batch of {size} leaves some of the {problem.devices.count} devices without a sample"
        tell([Diagnostic(title, help="raise train.batch_size", severity="note")])


def _finish(
    spec: Spec, problem: Problem, state: State, info: dict[str, Any], folder: RunFolder | None, progress: bool
) -> TrainedModel:
    """Train on from the state, and measure the best weights on every part. `spec` is the one to store."""
    path = folder.path if folder else None
    folder = folder if is_first_process() else None  # The others know the path, but write nothing.

    def save(state: State) -> None:
        if folder:
            folder.write_state(state)
            folder.write_best(problem.weights.params(state.best), state.history)

    save(state)
    started = time.monotonic()
    finite = fit(problem, budget_of(problem), state, save, progress)
    info = info | {"seconds": round(time.monotonic() - started, 1)}
    release_freed_memory()
    problem.refit_references(state.best)
    params = problem.weights.params(state.best)
    units = {spec.headings.get(name, name): unit for name, unit in info["units"].items()}
    metrics = {"weights": len(problem.weights), "best_step": state.best_step, "units": units}
    run = TrainedModel(spec, problem.settings, params, metrics, state.history, info, path)
    if folder:
        folder.write_best(params, state.history)
    try:
        results = {part: problem.evaluate(params, part, progress) for part in problem.rows}
    except NotFinite as error:
        raise Diverged(run, error.diagnostic) from None
    release_freed_memory()
    metrics = metrics | {part: problem.metrics(part, result) for part, result in results.items()}
    run = replace(run, metrics=metrics, info=info | {"status": "finished" if finite else "diverged"})
    if folder:
        from eqc.train.plots import loss_plot, parity_plot  # Matplotlib is slow to import.

        folder.write_json(run_files.METRICS, metrics)
        folder.write(run_files.LOSS_PLOT, loss_plot(state.history, state.best_step, problem.choosing_part))
        if problem.terms:
            compared = {part: problem.compared(part, result) for part, result in results.items()}
            folder.write(run_files.PARITY_PLOT, parity_plot(compared))
        rows = np.concatenate([*problem.rows.values()])
        found = run.results([joined(result["outputs"] for result in results.values())])
        with atomic_path(folder.path / run_files.SAMPLE_TABLE) as draft:
            write_sample_table(draft, problem.dataset, problem.targets, problem.parts, rows, found)
        folder.end(run.info)
    require_agreement(outcome=finite)  # No process leaves before the run is written.
    if not finite:
        raise _divergence(run, state.fault)
    return run


def _divergence(run: TrainedModel, fault: Diagnostic | None = None) -> Diverged:
    title = f"the loss became NaN or infinite at {run.history[-1].stage} step {run.history[-1].step}"
    help = "lower train.learning_rate, or look for a root, logarithm or division that is undefined"
    cause = replace(fault, title=f"{title}: {fault.title}") if fault else Diagnostic(title)
    return Diverged(run, replace(cause, help=help))
