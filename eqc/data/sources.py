"""Finding data files, the user's own or shipped ones, and listing all the files that a command reads."""

import filecmp
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from eqc.data.readers.formats import source_files
from eqc.diagnostics import EqcError, Span, did_you_mean
from eqc.frontend.load import Spec
from eqc.frontend.schema import SHIPPED


def data_path(spec: Spec) -> Path | None:
    """The spec's `data.file`, if it gives one."""
    if spec.data.file is None:
        return None
    return find_data(spec.data.file, spec.folder_of("data", "file"), spec.locate("data", "file"))


def is_own_data(spec: Spec, path: Path | None) -> bool:
    try:
        own = data_path(spec)
    except EqcError:  # It need not exist while another file stands in for it.
        return False
    return own is not None and path is not None and own.samefile(path)


def is_shipped(path: Path | None) -> bool:
    """An exact copy counts."""
    return path is not None and any(filecmp.cmp(path, own, shallow=False) for own in _shipped().values())


def find_data(given: str | Path, folder: Path = Path(), span: Span | None = None) -> Path:
    """A path relative to `folder`, or a shipped file."""
    shipped = _shipped()
    if str(given) in shipped:
        return shipped[str(given)]
    if str(given).startswith(SHIPPED):
        help = did_you_mean(str(given), shipped) or f"the shipped files are: {', '.join(shipped)}"
        raise EqcError(f"eqc ships no data file '{given}'", span, help=help)
    try:
        path = folder / Path(given).expanduser()
        if path.exists():
            return path
        nearby = [str(other) for other in path.parent.glob("*")]
    except (OSError, ValueError, RuntimeError):
        raise EqcError(f"'{given}' is not a usable file name", span) from None
    raise EqcError(f"there is no data file {path}", span, help=did_you_mean(str(path), [*nearby, *shipped]))


def from_anywhere(path: Path) -> Path:
    """An absolute path. A link to a file is not followed, since its own name gives the format."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _shipped() -> dict[str, Path]:
    paths = sorted(Path(str(files("eqc.specs")), "data").iterdir())
    return {SHIPPED + path.name: path for path in paths if path.suffix not in (".md", ".py", "")}


def rereadable(source: Any) -> Any:
    """For samples that are read several times, since an iterator gives them only once."""
    return list(source) if isinstance(source, Iterator) else source


def inputs_of(spec: Spec, *given: object) -> dict[Path, str]:
    """The spec's file, its bases and its training data, and whichever of `given` name data files."""
    inputs = spec.files
    with suppress(EqcError):  # A file that is not there needs no protection.
        if own := data_path(spec):
            inputs |= dict.fromkeys(source_files(own), "the training data")
    for source in given:
        with suppress(EqcError):
            if isinstance(source, str | Path):
                inputs |= dict.fromkeys(source_files(find_data(source)), "the input")
    return inputs
