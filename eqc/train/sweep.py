"""Sweeps: a run for each spec, combination of settings and seed, and the tables of their results."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from eqc.check.formats import worst
from eqc.data.load import DataSource, load_dataset
from eqc.data.sharing import shared_folder
from eqc.data.sources import data_path, find_data, from_anywhere, inputs_of, rereadable
from eqc.data.write import as_cell
from eqc.diagnostics import EqcError
from eqc.engine.settings import EngineSettings
from eqc.files import OutputFolder
from eqc.frontend.load import Spec, load_spec
from eqc.frontend.schema import SHIPPED
from eqc.progress import bar, tell
from eqc.train.folder import RunFolder, refuse_another_spec, refuse_other_data, with_its_size_limit
from eqc.train.migration import migrated
from eqc.train.sweep_workers import Job, RunFailure, run_jobs, sweeping
from eqc.train.trained import unchecked_warnings
from eqc.train.warm_start import origin_of

_MOST_RUNS = 10_000
_ANOTHER_FOLDER = "give this sweep another folder with -o"
_PLAIN_NAME = re.compile(r"[\w.=,+-]{1,100}", re.ASCII)
Row = dict[str, Any]

RUNS, SUMMARY = "runs.csv", "summary.csv"
_OWN_COLUMNS = ("spec", "fold", "seed", "run", "runs", "status", "error", "failed", "weights", "seconds")


@dataclass(frozen=True)
class Sweep:
    """`runs` has a row for each run. `summary` has the means and spreads over seeds and folds."""

    runs: list[Row]
    summary: list[Row]
    path: Path
    exit_code: int

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.runs if row["status"] != "finished"]

    def require_finished(self) -> None:
        if self.failed:
            notes = tuple(f"{row['run']}: {row['error']}" for row in self.failed)
            help = (
                ""
                if self.exit_code == EqcError.exit_code
                else "`eqc check` says why; --unchecked trains them"
            )
            error = EqcError(f"{len(notes)} of {len(self.runs)} runs failed", help=help, notes=notes)
            error.exit_code = self.exit_code
            raise error


@sweeping()
def sweep(
    specs: str | Path | Spec | Sequence[str | Path | Spec],
    settings: Mapping[str, Any] | None = None,
    *,
    seeds: int = 1,
    folds: int | None = None,
    target: str | Sequence[str] = (),
    data: DataSource = None,
    output: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    unchecked: bool = False,
    skip_invalid: bool = False,
    method: str | None = None,
    engine: EngineSettings | None = None,
    progress: bool = True,
) -> Sweep:
    """Train every combination. Called again, it keeps finished runs and resumes or retries the others.

    `settings` has a list of values to try, or just one, for each constant or dotted setting.
    With `folds`, each is cross-validated. `target` names the column to predict, or several.
    `jobs` local processes do the work, or the workers of the Dask `scheduler` at that address.
    `force` replaces tables that eqc did not write or that were edited, and never a run.
    """
    given, engine = _listed(specs), (engine or EngineSettings()).using(method=method)
    path = Path(output or Path("sweeps") / "+".join(map(_name_of, given))[:100])
    samples = None if isinstance(data, str | Path) else rereadable(data)
    shared = {"data.targets": _listed(target)} if target else {}
    values = {name: _listed(value) for name, value in (settings or {}).items()}
    keys: dict[Path, Row] = {}
    inputs: dict[Path, str] = {}
    errors: dict[Path, EqcError] = {}
    planned = []
    # Every spec is loaded first, so that a mistake that all runs share shows at once.
    for key, loaded in _combinations(given, values, shared, seeds, folds, data):
        if (run := path / _folder_name(key)) in keys:
            raise EqcError(f"the run {run.name} is asked for twice", help="give each spec and value once")
        keys[run] = key
        if isinstance(loaded, EqcError):
            errors[run] = loaded
            continue
        spec, file = loaded
        refuse_another_spec(RunFolder(run), spec, _ANOTHER_FOLDER)
        units = {f"data.units.{name}": json.dumps(x) for name, x in spec.for_other_data().data.units.items()}
        job = Job(run, spec.to_yaml(), file, skip_invalid, unchecked, units, engine)
        planned.append(replace(job, samples=samples, origin=origin_of(spec), shared=shared_folder.get()))
        inputs |= inputs_of(spec, data)
    if not planned:
        raise next(iter(errors.values()))
    folder = OutputFolder(path, force, inputs)
    todo = _unfinished(planned)
    folder.require_free((RUNS, SUMMARY))

    failures = {run: RunFailure(error.diagnostic.title) for run, error in errors.items()}
    with RunFolder(path).locked():
        with bar("sweep", len(keys), len(keys) - len(todo), "run", progress) as line:
            for job, failure in run_jobs(todo, jobs, scheduler):
                if failure:
                    failures[job.folder] = failure
                line.update()
        causes = {run: failure.cause for run, failure in failures.items()}
        rows = [row_of(key, RunFolder(run), causes.get(run)) for run, key in keys.items()]
        summary = summarise(rows, ["spec", *map(column_of, values)])
        folder.write({RUNS: as_csv(rows), SUMMARY: as_csv(summary)})
    return Sweep(rows, summary, path, worst(failure.exit_code for failure in failures.values()))


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]


def _name_of(given: str | Path | Spec) -> str:
    return given.program.name if isinstance(given, Spec) else Path(given).stem


def _combinations(
    specs: Sequence[str | Path | Spec],
    settings: Mapping[str, list[Any]],
    shared: Mapping[str, Any],
    seeds: int,
    folds: int | None,
    data: DataSource,
) -> Iterator[tuple[Row, tuple[Spec, Path | None] | EqcError]]:
    """For each run, its settings, and its spec and data file or else why they do not load."""
    count = len(specs) * seeds * (1 if folds is None else folds) * prod(map(len, settings.values()))
    if not 0 < count <= _MOST_RUNS:
        raise EqcError(f"this sweep has {count:,} runs; it needs from 1 to {_MOST_RUNS:,}")
    if seeds > 1 and "train.seed" in settings:
        raise EqcError("give either several seeds or values for train.seed, not both")
    for given, values, fold, repeat in product(
        specs, product(*settings.values()), range(folds or 1), range(seeds)
    ):
        chosen = dict(zip(map(column_of, settings), values, strict=True))
        key = {"spec": _name_of(given), **chosen, **({"fold": fold} if folds else {}), "seed": repeat}
        chosen |= {**shared, **({"train.split.folds": folds, "train.split.fold": fold} if folds else {})}
        try:
            spec = given.setting(chosen) if isinstance(given, Spec) else load_spec(given, chosen)
            spec = spec.setting({"train.seed": spec.train.seed + repeat} if repeat else {})
            yield key | {"seed": spec.train.seed}, (spec, _own_data(spec, data))
        except EqcError as error:
            yield key, error


def _unfinished(jobs: Sequence[Job]) -> list[Job]:
    """The other jobs' runs are kept, so their data must not have changed."""
    todo, digests = [], dict[str, str]()  # The data's hash, for each way of reading it.
    for job in jobs:
        if not job.is_finished():
            todo.append(job)
            continue
        folder = RunFolder(job.folder)
        info = folder.read_info()
        spec = with_its_size_limit(migrated(job.spec(), info), info)
        outputs = [(output.name, output.dims) for output in spec.program.outputs.values()]
        # The loss decides whether labels are classes, and the scaling may decide their unit.
        labelling = spec.train.split.group, spec.train.loss, spec.train.scaling
        reading = repr((job.data, spec.data, spec.program.inputs, outputs, labelling, info["method"]))
        if reading not in digests:
            dataset = load_dataset(
                spec, job.source, skip_invalid=job.skip_invalid, method=info["method"], infer=True
            )
            digests[reading] = dataset.digest
        refuse_other_data(folder, digests[reading], _ANOTHER_FOLDER)
    return todo


def _own_data(spec: Spec, given: DataSource) -> Path | None:
    """The file that a job must be given. Every installation finds the spec's shipped data by itself."""
    if not isinstance(given, str | Path | None):
        return None
    path = find_data(given) if given else data_path(spec)
    return from_anywhere(path) if path and (given or not str(spec.data.file).startswith(SHIPPED)) else None


def _folder_name(key: Row) -> str:
    name = ",".join(str(value) if what == "spec" else f"{what}={value}" for what, value in key.items())
    if _PLAIN_NAME.fullmatch(name):
        return name
    readable = re.sub(r"[^\w=,+-]+", "_", name, flags=re.ASCII)[:80]
    return f"{readable}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def row_of(key: Row, folder: RunFolder, failure: str | None) -> Row:
    if failure is not None:
        return key | {"run": folder.path.name, "status": "failed", "error": failure}
    metrics, info = folder.read_metrics(), folder.read_info()
    tell(unchecked_warnings(folder.path, info))
    row = key | {"run": folder.path.name, "status": "finished", "error": ""}
    row |= {"weights": metrics["weights"], "seconds": info["seconds"]}
    # train.loss and train.samples are both settings and results.
    return row | {f"measured.{name}" if name in key else name: x for name, x in _flat(metrics).items()}


def column_of(setting: str) -> str:
    """A constant with the name of a table's own column goes by its full name."""
    return f"constants.{setting}" if setting in _OWN_COLUMNS else setting


def _flat(metrics: Mapping[str, Any], prefix: str = "") -> Row:
    """The measured numbers, under names such as test.gap.mse."""
    row: Row = {}
    for name, value in metrics.items():
        if isinstance(value, dict):
            row |= _flat(value, f"{prefix}{name}.")
        elif prefix and not isinstance(value, str):
            row[prefix + name] = value
    return row


def summarise(rows: Sequence[Row], keys: Sequence[str]) -> list[Row]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(json.dumps([row[key] for key in keys], default=str), []).append(row)
    summary = []
    for group in groups.values():
        finished = [row for row in group if row["status"] == "finished"]
        line = {key: group[0][key] for key in keys}
        line |= {"runs": len(finished), "failed": len(group) - len(finished)}
        # A score may be undefined in some runs, as in a fold that has one class only.
        for name in {name: None for row in finished for name in row}:
            values = [row[name] for row in finished if row.get(name) is not None]
            if name == "weights" or name.endswith(".samples"):
                line.setdefault(name, round(fmean(values)))
            elif "." in name and name not in keys:
                line[f"{name}.mean"] = fmean(values) if values else None
                line[f"{name}.std"] = stdev(values) if values[1:] else None
        summary.append(line)
    return summary


def as_csv(rows: Sequence[Row]) -> bytes:
    columns, text = list({column: None for row in rows for column in row}), io.StringIO()
    cells: list[list[Any]] = [columns, *([row.get(column) for column in columns] for row in rows)]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([as_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in cells)
    return text.getvalue().encode()
