"""From the options that a user gives to a single run, an ensemble or the runs of a cross-validation."""

from pathlib import Path
from typing import Any

from eqc.data.load import DataSource
from eqc.diagnostics import EqcError
from eqc.engine.settings import EngineSettings
from eqc.frontend.load import Spec
from eqc.train.cross_validation import cross_validate
from eqc.train.ensemble import ensemble_size, train_ensemble
from eqc.train.folder import default_folder
from eqc.train.shorthands import refuse_own, with_shorthands
from eqc.train.sweep import Sweep
from eqc.train.trained import TrainedModel
from eqc.train.training import train


def launch_run(
    spec: Spec,
    settings: EngineSettings,
    data: DataSource,
    output: str | Path | None,
    ensemble: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> TrainedModel:
    spec, options = with_shorthands(spec, **options)
    if ensemble is None and options.get("resume"):
        ensemble = ensemble_size(output)
    if ensemble is not None:
        refuse_own(options)
        return train_ensemble(
            spec, settings, data, output, ensemble, jobs=jobs, scheduler=scheduler, **options
        )
    if jobs or scheduler:
        raise EqcError("a single run trains in this process", help="jobs are for --ensemble and --folds")
    return train(spec, settings, data, output, **options)


def launch_folds(
    spec: Spec,
    settings: EngineSettings,
    data: DataSource,
    output: str | Path | None,
    folds: int,
    resume: bool = False,
    **options: Any,
) -> Sweep:
    """Without an `output`, `resume` finishes the latest default folder."""
    spec, options = with_shorthands(spec, **options)
    refuse_own(options)
    output = output or default_folder(Path("runs") / f"{spec.program.name}-folds", resume)
    return cross_validate(spec, settings, data, output, folds, **options)
