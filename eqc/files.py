"""The one rule for replacing files, and writes that are whole or not at all.

Nothing that exists is replaced without `force`, unless a manifest shows it to be eqc's own unedited output.
Inputs and the files of a run are never replaced.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from eqc.diagnostics import EqcError
from eqc.run_files import RUN_FILES, is_run

Inputs = Mapping[Path, str]
"""The files that a command relies on, each with what it is, such as "the training data"."""

_MANIFEST = ".eqc-build.json"
_ANOTHER_NAME = "choose another name with -o"


@dataclass(frozen=True)
class Destination:
    """A file that may be written. Making one raises EqcError otherwise, so make it before the work."""

    path: Path
    force: bool = False
    inputs: Inputs = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.require_free()

    def require_free(self) -> None:
        path, target = self.path, Path(os.path.realpath(self.path))
        refuse_inputs(path, self.inputs)
        if target.name.lower() in RUN_FILES and is_run(target.parent):
            raise EqcError(f"{path} is part of a run, which eqc never overwrites", help=_ANOTHER_NAME)
        if path.exists() and not path.is_file():
            raise EqcError(f"{path} is {'a folder' if path.is_dir() else 'not a file'}", help=_ANOTHER_NAME)
        if os.path.lexists(path) and not self.force:
            help = "choose another name, or replace it with --force (in Python, force=True)"
            raise EqcError(f"{path} exists already", help=help)
        require_folder(path.parent)

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A temporary file to fill, which becomes the destination if the block succeeds."""
        with atomic_path(self.path) as temporary:
            yield temporary
            self.require_free()  # A file may have appeared during the work.

    def write(self, content: bytes) -> None:
        with self.draft() as temporary:
            temporary.write_bytes(content)


@dataclass(frozen=True)
class OutputFolder:
    """A folder that eqc writes again and again. Its manifest has a hash of each file as it was written."""

    path: Path
    force: bool = False
    inputs: Inputs = field(default_factory=dict)

    def require_free(self, names: Collection[str], wanted: Mapping[str, bytes] | None = None) -> None:
        """Refuse if writing these files would lose anything. One that is as `wanted` loses nothing."""
        require_folder(self.path)
        if is_run(self.path):
            raise EqcError(f"{self.path} holds a training run", help="choose another folder with -o")
        changing = [name for name in names if not self._holds(name, (wanted or {}).get(name))]
        for path in (self.path / name for name in changing):
            if not path.is_symlink():  # A link is itself replaced, so its target is safe.
                Destination(path, force=True, inputs=self.inputs)
        if lost := [str(self.path / name) for name in changing if self.is_edited(name) and not self.force]:
            raise EqcError(
                f"this would overwrite {', '.join(lost)}, which you wrote or changed",
                help="choose another folder with -o, or overwrite with --force (in Python, force=True)",
            )

    def is_edited(self, name: str) -> bool:
        """Whether something is there that is not eqc's own output, as eqc left it."""
        path = self.path / name
        own = path.is_file() and not path.is_symlink() and self.last_wrote(name, path.read_bytes())
        return os.path.lexists(path) and not own

    def last_wrote(self, name: str, content: bytes) -> bool:
        return self._manifest().get(name) == _digest(content)

    def write(self, files: Mapping[str, bytes]) -> None:
        """Every file, or none if that would lose anything."""
        self.require_free(files, files)
        for name, content in files.items():
            if not self._holds(name, content):
                self._replace(name, content)
        manifest = self._manifest() | {name: _digest(content) for name, content in files.items()}
        self._replace(_MANIFEST, (json.dumps(manifest, indent=2) + "\n").encode())

    def discard(self, name: str) -> None:
        """Remove a file if it is eqc's own unedited output."""
        if not self.is_edited(name):
            (self.path / name).unlink(missing_ok=True)

    def _holds(self, name: str, content: bytes | None) -> bool:
        path = self.path / name
        return content is not None and path.is_file() and _digest(path.read_bytes()) == _digest(content)

    def _replace(self, name: str, content: bytes) -> None:
        if (path := self.path / name).is_symlink():
            path.unlink()  # Writing through it would change a file outside the folder.
        with atomic_path(path) as temporary:
            temporary.write_bytes(content)

    def _manifest(self) -> dict[str, str]:
        try:
            return dict(json.loads((self.path / _MANIFEST).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}  # Without it, every file counts as the user's.


def is_input(path: Path, inputs: Inputs) -> str:
    """Which kind of input this file is, under any name or link, or "" if it is none."""
    same = (role for source, role in inputs.items() if source.exists() and path.samefile(source))
    return next(same, "") if path.exists() else ""


def refuse_inputs(path: Path, inputs: Inputs) -> None:
    if role := is_input(path, inputs):
        raise EqcError(f"{path} is {role}, which eqc never overwrites", help=_ANOTHER_NAME)


def require_folder(path: Path) -> None:
    """Refuse a folder that could not be made, or written in."""
    nearest = next((folder for folder in (path, *path.parents) if folder.exists()), path)
    if not nearest.is_dir():
        raise EqcError(f"{nearest} is a file, not a folder", help=_ANOTHER_NAME)
    if not os.access(nearest, os.W_OK):
        raise EqcError(f"cannot write in {nearest}: permission denied", help=_ANOTHER_NAME)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A temporary file with the same suffixes, which takes the place of `path` if the block succeeds.

    It asks nothing first, so it is for files that eqc owns, such as those of the run that it is training.
    """
    target = path.resolve()
    temporary = target.with_name(f".partial-{os.getpid()}.{path.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise EqcError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def discard_drafts(path: Path) -> None:
    """Remove what killed processes left half written for this file."""
    for leftover in path.parent.glob(f".partial-*.{path.name}"):
        leftover.unlink(missing_ok=True)


def _digest(content: bytes) -> str:
    # Git may change the line ends.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
