"""A build folder, which remembers what eqc wrote so that no edit is lost."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from eqc.data.atomic import atomic_path
from eqc.diagnostics import EqcError

_MANIFEST = ".eqc-build.json"


def write_build(folder: Path, files: Mapping[str, bytes], editable: str, force: bool) -> list[str]:
    """Write every file, or none if that would lose an edit. Returns those that were left as edited.

    The `editable` file is meant to be changed: it stays, unless eqc now has a different text for it.
    """
    if folder.exists() and not folder.is_dir():
        raise EqcError(f"{folder} is a file, but the output is a folder", help="choose another with -o")
    if (folder / "run.json").exists():
        raise EqcError(f"{folder} holds a training run", help="choose another folder with -o")
    before, wanted = _manifest(folder), {name: _digest(content) for name, content in files.items()}
    edited = [
        name for name in files if not force and _is_edited(folder / name, before.get(name), wanted[name])
    ]
    kept = [name for name in edited if name == editable and before.get(name) == wanted[name]]
    if lost := [name for name in edited if name not in kept]:
        raise EqcError(
            f"this would overwrite your changes to {', '.join(str(folder / name) for name in lost)}",
            help="choose another folder with -o, or overwrite with --force",
        )
    for name in [name for name in files if name not in kept]:
        _write(folder / name, files[name])
    # What an earlier build wrote for another backend would no longer match the spec.
    for name in {"model.qasm"} - set(files):
        if name in before and not _is_edited(folder / name, before[name], ""):
            (folder / name).unlink(missing_ok=True)
    _write(folder / _MANIFEST, (json.dumps(before | wanted, indent=2) + "\n").encode())
    return kept


def _manifest(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / _MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError):
        # Without it, each file that differs counts as the user's.
        return {}


def _digest(content: bytes) -> str:
    # Git may change the line ends.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _is_edited(path: Path, written: str | None, wanted: str) -> bool:
    return path.is_symlink() or (path.exists() and _digest(path.read_bytes()) not in (written, wanted))


def _write(path: Path, content: bytes) -> None:
    if path.is_symlink():
        path.unlink()  # Writing through it would change a file outside the folder.
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)
