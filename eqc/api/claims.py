"""What `check`, `compile` and `train` try a model's claims on, and what they do about the verdicts."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from eqc.api.checking import check_model
from eqc.api.model import Model, Params, load
from eqc.api.runs import Run, is_run, load_run, unproven_text
from eqc.check.findings import Finding
from eqc.check.report import Report, Verdict
from eqc.diagnostics import Diagnostic, EqcError

Check = Callable[[], Report]

_WORST_FIRST = (False, None, True)


class UnprovenError(EqcError):
    """A claim is violated or undecided. `report` says which."""

    def __init__(self, report: Report, done: str) -> None:
        super().__init__(
            f"nothing was {done}, because {unproven_text(verdicts_of(report))}", help=_go_on(done)
        )
        self.report, self.exit_code = report, report.exit_code

    def __str__(self) -> str:
        return f"{self.report}\n{self.diagnostic}"


def require_claims(model: Model, checks: Iterable[Check], done: str, unchecked: bool) -> Report:
    """The report of `eqc check`, if that would exit with 0. Otherwise, an error with the same exit code.

    With `unchecked` there is no error, and a spec that is undefined leaves its claims undecided.
    """
    try:
        report = combined(checks)
    except EqcError as error:
        if not unchecked:
            error.add(f"nothing was {done}; {_go_on(done)}")
            raise
        verdicts = {name: _unmeasured(name, None, error.diagnostic) for name in model.program.symmetries}
        return Report(model.name, 0, verdicts)
    if not (report.ok or unchecked):
        raise UnprovenError(report, done)
    return report


def combined(checks: Iterable[Check]) -> Report:
    """The worst verdict on each symmetry. As within one check, a violation outweighs an undefined value."""
    reports, errors = [], []
    for check in checks:
        try:
            reports.append(check())
        except EqcError as error:
            errors.append(error)
    if errors and not any(False in verdicts_of(report).values() for report in reports):
        raise errors[0]
    worst = {
        name: min((r.symmetries[name] for r in reports), key=lambda v: _WORST_FIRST.index(v.holds))
        for name in reports[0].symmetries
    }
    warnings = {(w.title, w.span): w for report in reports for w in report.warnings}
    conditions = dict.fromkeys(condition for report in reports for condition in report.conditions)
    return replace(reports[0], symmetries=worst, warnings=(*warnings.values(),), conditions=(*conditions,))


def checks_of(
    model: Model, params: Params | None = None, run: Run | None = None, **options: Any
) -> list[Check]:
    """At random weights and inputs and, if there are `params`, at those, on the data of their `run`."""
    anywhere = partial(check_model, model, seed=options.get("seed", 0), target=options.get("target"))
    if params is None:
        return [anywhere]
    if run and model.program.inputs and model.program.inputs == run.model.program.inputs:
        return [partial(_on_training_data, model, run, params, options), anywhere]
    return [partial(anywhere, params=params), anywhere]


def check_target(
    target: str,
    overrides: Mapping[str, Any],
    *,
    seed: int = 0,
    data: str | None = None,
    samples: int | None = None,
) -> Report:
    """A spec or a run, as `compile` checks it. `data` replaces all other inputs."""
    options: dict[str, Any] = {"seed": seed, "samples": samples, "target": target}
    if not is_run(target):
        return check_model(load(target, **overrides), data=data, **options)
    if overrides:
        raise EqcError("--set cannot change a run, whose weights belong to its spec")
    run = load_run(target)
    if data is not None:
        return check_model(run.model, data=data, params=run.params, **options)
    return combined(checks_of(run.model, run.params, run, **options))


def verdicts_of(report: Report) -> dict[str, bool | None]:
    return {name: verdict.holds for name, verdict in report.symmetries.items()}


def _on_training_data(model: Model, run: Run, params: Params, options: Mapping[str, Any]) -> Report:
    """A run can outlive its data. Then random inputs stand in, and what training found on the data stands."""
    try:
        dataset = run.training_data()
    except EqcError as error:
        cause = error.diagnostic.title
    else:
        return check_model(model, data=dataset, params=params, **options)
    report = check_model(model, params=params, **options)
    verdicts = dict(report.symmetries)
    for name, verdict in report.symmetries.items():
        if verdict.holds and run.unproven.get(name) is False:
            title = f"symmetry '{name}' was violated when this run was trained"
            verdicts[name] = _unmeasured(name, False, Diagnostic(title, model.program.symmetries[name].span))
    title, help = (
        "the run was not checked on its training data",
        "name the samples with `eqc check RUN --data FILE`",
    )
    missing = Diagnostic(title, label=cause, help=help, severity="warning")
    return replace(report, symmetries=verdicts, warnings=(missing, *report.warnings))


def _unmeasured(name: str, holds: bool | None, cause: Diagnostic) -> Verdict:
    return Verdict(name, Finding(holds), {}, 0, 0, (cause,))


def _go_on(done: str) -> str:
    return f"with --unchecked (in Python, unchecked=True) it is {done} all the same"
