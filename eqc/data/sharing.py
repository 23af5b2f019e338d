"""Featurising a file once for all the runs of a sweep, through a private folder that lasts as long."""

import hashlib
import pickle
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from eqc.data.columns import Columns
from eqc.data.readers.formats import source_files
from eqc.files import atomic_path
from eqc.frontend.tree import plain

Item = TypeVar("Item")

shared_folder: ContextVar[Path | None] = ContextVar("shared_folder", default=None)


@contextmanager
def reading_once() -> Iterator[None]:
    """Within this, all data from Python must be the same samples. Other processes set `shared_folder`."""
    with TemporaryDirectory(prefix="eqc-") as scratch:
        token = shared_folder.set(shared_folder.get() or Path(scratch))
        try:
            yield
        finally:
            shared_folder.reset(token)


def shared(
    made: Iterator[Item], columns: Columns, path: Path | None, *options: object
) -> Generator[Item, None, None]:
    """What is `made` of these columns, or the same as another run has made it."""
    if not (folder := shared_folder.get()):
        yield from made
        return
    from filelock import FileLock

    stored = folder / hashlib.sha256(repr((_identity(columns, path), options)).encode()).hexdigest()
    with FileLock(stored.with_suffix(".lock")):
        if not stored.exists():
            with atomic_path(stored) as draft, draft.open("wb") as file:
                for item in made:
                    pickle.dump(item, file)
                    yield item
            return
    with stored.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)


def _identity(columns: Columns, path: Path | None) -> object:
    """All that may decide how a record is read. Seeds, folds and the optimiser's settings do not."""
    spec = columns.spec
    model = {key: x for key, x in plain(spec.tree).items() if key not in ("name", "data", "train")}
    files = [(file.resolve(), file.stat().st_mtime_ns) for file in source_files(path)] if path else []
    data = spec.data.model_dump(exclude={"file", "units"})
    return sorted(model.items()), files, data, sorted(columns.units.items()), spec.train.split.group
