"""One check of a model, and the specs that a command line names."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eqc import limits
from eqc.api.model import Model, Params
from eqc.api.runs import is_run
from eqc.check.checker import check
from eqc.check.report import Report
from eqc.diagnostics import Diagnostic, EqcError
from eqc.frontend.load import SUFFIXES, examples

if TYPE_CHECKING:
    from eqc.data.dataset import Dataset
    from eqc.data.load import DataSource

_FORMAT_VERSION = re.compile(
    rb"""(^|^\xef\xbb\xbf|[{,])[ \t]*["']?eqc["']?[ \t]*:[ \t]*["']?\d""", re.MULTILINE
)


def check_model(
    model: Model,
    *,
    seed: int = 0,
    data: "DataSource | Dataset" = None,
    params: Params | None = None,
    samples: int | None = None,
    target: str | None = None,
    quick: bool = False,
) -> Report:
    """`target` is how a command line would name the model. `quick` tries fewer of the samples."""
    path = Path(model.spec.source.name)
    target = target or (path.stem if examples().get(path.stem) == path else str(path))
    given: dict[str, Any] = {}
    notes: tuple[Diagnostic, ...] = ()
    if data is not None:
        from eqc.data.dataset import Dataset
        from eqc.data.load import load_dataset

        if isinstance(data, Dataset):
            dataset, data = data, data.path or data
        else:
            dataset = load_dataset(model.spec, data, labels=False, simulate=False)
            notes = dataset.notes
        given = {"samples": dataset.batch, "place": dataset.place}
    words = ["eqc", "check", target, "--seed", str(seed)]
    words += [word for name, value in model.spec.overrides.items() for word in ("--set", f"{name}={value}")]
    words += ["--data", str(data)] if isinstance(data, str | Path) else []
    words += ["--samples", str(samples)] if samples else []
    on_disk = path.is_file() and isinstance(data, str | Path | None)
    command = shlex.join(words) if on_disk and (params is None or is_run(target)) else None
    report = check(
        model.program,
        seed=seed,
        params=params,
        limit=samples,
        name=target,
        command=command,
        quick=quick,
        **given,
    )
    return replace(report, warnings=(*notes, *report.warnings))


def targets(given: Sequence[str], specs_only: bool = False) -> list[str]:
    """Each folder replaced by the specs under it. With `specs_only`, other named files are left out too."""
    found: list[str] = []
    for name in given:
        path = Path(name)
        if path.is_dir() and not is_run(path):
            inside = [str(spec) for spec in _specs_under(path)]
            if not inside and name not in examples():
                raise EqcError(f"there is no spec in the folder {name}")
            found += inside or [name]
        elif not (specs_only and path.is_file()) or _is_spec(path):
            found.append(name)
    return list(dict.fromkeys(found))


def _specs_under(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        hidden = path.name.startswith(".") or (path / "pyvenv.cfg").is_file()
        if path.is_dir() and not hidden and not path.is_symlink():
            yield from _specs_under(path)
        elif path.is_file() and _is_spec(path):
            yield path


def _is_spec(path: Path) -> bool:
    """A YAML file is a spec if it has the key `eqc`."""
    if path.suffix.lower() not in SUFFIXES or path.suffix.lower() == ".eqc":
        return path.suffix.lower() == ".eqc"
    with path.open("rb") as file:
        return bool(_FORMAT_VERSION.search(file.read(limits.SPEC_BYTES)))
