"""Checking a spec's claims on a data file, and at a run's weights on its training data."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eqc.check.checker import check
from eqc.check.gate import Check, unmeasured
from eqc.check.report import Report
from eqc.diagnostics import Diagnostic, EqcError
from eqc.frontend.load import Spec, examples
from eqc.run_files import is_run
from eqc.samples.weights import Weights
from eqc.train.trained import TrainedModel, how_it_was_read

if TYPE_CHECKING:
    from eqc.data.dataset import Dataset
    from eqc.data.load import DataSource


def check_spec(
    spec: Spec,
    *,
    seed: int = 0,
    data: "DataSource | Dataset" = None,
    params: Weights | None = None,
    samples: int | None = None,
    target: str | None = None,
    skip_invalid: bool = False,
    quick: bool = False,
    advise: bool = True,
) -> Report:
    """One check. `target` is how a command line would name the spec. The last two are those of `check`."""
    path = Path(spec.source.name)
    target = target or (path.stem if examples().get(path.stem) == path else str(path))
    given: dict[str, Any] = {}
    notes: tuple[Diagnostic, ...] = ()
    if data is not None:
        from eqc.data.dataset import Dataset
        from eqc.data.load import load_dataset

        if isinstance(data, Dataset):
            dataset, data = data, data.path or data
        else:
            dataset = load_dataset(
                spec, data, labels=False, skip_invalid=skip_invalid, simulate=False, infer=params is None
            )
            spec, notes = dataset.spec, how_it_was_read(dataset)
        given = {"samples": dataset.stored.inputs, "place": dataset.place}
    words = ["eqc", "check", target, "--seed", str(seed)]
    words += [word for name, value in spec.overrides.items() for word in ("--set", f"{name}={value}")]
    words += ["--data", str(data)] if isinstance(data, str | Path) else []
    words += ["--samples", str(samples)] if samples else []
    words += ["--skip-invalid"] if skip_invalid else []
    on_disk = path.is_file() and isinstance(data, str | Path | None)
    command = shlex.join(words) if on_disk and (params is None or is_run(target)) else None
    report = check(
        spec.program,
        seed=seed,
        params=params,
        limit=samples,
        name=target,
        command=command,
        quick=quick,
        advise=advise,
        **given,
    )
    return replace(report, warnings=(*notes, *report.warnings))


def checks_of(
    spec: Spec, params: Weights | None = None, run: TrainedModel | None = None, **options: Any
) -> list[Check]:
    """At random weights and inputs and, if there are `params`, at those, on the data of their `run`."""
    if run and run.path and spec is run.spec and params is run.params:
        options.setdefault("target", str(run.path))
    anywhere = partial(check_spec, spec, seed=options.get("seed", 0), target=options.get("target"))
    if params is None:
        return [anywhere]
    each = (run.members if run and params is run.params else ()) or [params]
    if run and spec.program.inputs and spec.program.inputs == run.spec.program.inputs:
        return [*(partial(_on_training_data, spec, run, own, options) for own in each), anywhere]
    return [*(partial(anywhere, params=own) for own in each), anywhere]


def _on_training_data(spec: Spec, run: TrainedModel, params: Weights, options: Mapping[str, Any]) -> Report:
    """A run can outlive its data. Then random inputs stand in, and what training found on the data stands."""
    try:
        dataset = run.training_data()
    except EqcError as error:
        cause = error.diagnostic.title
    else:
        return check_spec(spec, data=dataset, params=params, **options)
    report = check_spec(spec, params=params, **options)
    verdicts = dict(report.symmetries)
    for name, verdict in report.symmetries.items():
        if verdict.holds and run.unproven.get(name) is False:
            title = f"symmetry '{name}' was violated when this run was trained"
            verdicts[name] = unmeasured(name, False, Diagnostic(title, spec.program.symmetries[name].span))
    title = "the run was not checked on its training data"
    help = "name the samples with `eqc check RUN --data FILE`"
    missing = Diagnostic(title, label=cause, help=help, severity="warning")
    return replace(report, symmetries=verdicts, warnings=(missing, *report.warnings))
