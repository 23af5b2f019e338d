"""Writing a file so that it is either whole or untouched."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from eqc.diagnostics import EqcError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A temporary file with the same suffix, which takes the place of `path` if the block succeeds."""
    target = path.resolve()
    temporary = target.with_name(f".{target.stem}.{os.getpid()}.partial{path.suffix}")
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
