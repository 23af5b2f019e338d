"""From the options that a user gives to a single run, an ensemble or the runs of a cross-validation."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from eqc.data.load import DataSource
from eqc.diagnostics import EqcError
from eqc.engine.settings import EngineSettings
from eqc.files import require_folder
from eqc.frontend.load import Spec
from eqc.train.cross_validation import cross_validate
from eqc.train.data_parallel import as_in_first_process, is_first_process
from eqc.train.ensemble import ensemble_size, train_ensemble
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
    with nullcontext(output) if output else default_folder(f"{spec.program.name}-folds", resume) as folder:
        return cross_validate(spec, settings, data, folder, folds, **options)


@contextmanager
def default_folder(name: str, latest: bool) -> Iterator[Path]:
    """Of runs/NAME, NAME-2, NAME-3 and so on, the first that is not there yet, or else the last one used.

    A new one is made at once, so that commands that start together get one each. It goes if it stays empty
    and is still the last.
    """
    runs, made = Path("runs"), []

    def numbered(number: int) -> Path:
        return runs / (name if number == 1 else f"{name}-{number}")

    def claim(path: Path) -> bool:
        with suppress(FileExistsError):
            path.mkdir()
            made.append(path)
        return path in made

    if latest:
        later = takewhile(Path.exists, map(numbered, count(2)))
        yield [numbered(1), *(path for path in later if any(path.glob("*")))][-1]
        return
    number = 0
    if is_first_process():
        require_folder(runs)
        claim(runs)
        number = next(k for k in count(1) if claim(numbered(k)))
    try:
        yield numbered(int(as_in_first_process(number)))
    finally:
        if not numbered(number + 1).exists():  # A later run would fill the gap, and not count as the last.
            with suppress(OSError):
                for path in reversed(made):
                    path.rmdir()
