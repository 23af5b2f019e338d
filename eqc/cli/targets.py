"""What a name on the command line stands for: a spec, a run, or a folder of specs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from eqc import limits
from eqc.api.model import Model, Run, load, load_run
from eqc.diagnostics import EqcError
from eqc.frontend.load import SUFFIXES, examples
from eqc.run_files import is_run

_FORMAT_VERSION = re.compile(
    rb"""(^|^\xef\xbb\xbf|[{,])[ \t]*["']?eqc["']?[ \t]*:[ \t]*["']?\d""", re.MULTILINE
)


def model_and_run(target: str, overrides: Mapping[str, Any]) -> tuple[Model, Run | None]:
    """The model that a spec or a run folder stands for, and in the second case the run."""
    if not is_run(target):
        return load(target, **overrides), None
    if overrides:
        raise EqcError(f"{target} is a trained run, so its constants cannot be set")
    run = load_run(target)
    return run.model, run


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
