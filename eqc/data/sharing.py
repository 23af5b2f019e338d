"""Reading a file once for all the runs of a sweep, through a private folder that lasts as long."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np

from eqc.data.columns import Columns
from eqc.data.readers.formats import source_files
from eqc.files import atomic_path
from eqc.frontend.tree import plain
from eqc.samples.spool import lasting_folder

Value = TypeVar("Value")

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


def shared(make: Callable[[], Value], path: Path | None, identity: Callable[[], object]) -> Value:
    """What `make` gives for this file, or what it has given another run with the same `identity`."""
    if not (folder := shared_folder.get()):
        return make()
    from filelock import FileLock

    files = [(file.resolve(), file.stat().st_mtime_ns) for file in source_files(path)] if path else []
    stored = folder / hashlib.sha256(repr((files, identity())).encode()).hexdigest()
    with FileLock(stored.with_suffix(".lock")):
        if not stored.exists():
            token = lasting_folder.set(folder)
            try:
                value = make()
            finally:
                lasting_folder.reset(token)
            with atomic_path(stored) as draft, draft.open("wb") as file:
                _WithMaps(file, pickle.HIGHEST_PROTOCOL).dump(value)
            return value
    with stored.open("rb") as written:
        known: Value = pickle.load(written)
    return known


class _WithMaps(pickle.Pickler):
    """A spooled array goes by its file's name, so that all runs map the one copy."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.memmap) and value.filename:
            return np.memmap, (value.filename, value.dtype, "r", 0, value.shape)
        return NotImplemented


def reading_settings(columns: Columns) -> object:
    """All that may decide how a record is read. Seeds, folds and the optimiser's settings do not."""
    spec = columns.spec
    model = {key: x for key, x in plain(spec.tree).items() if key not in ("name", "data", "train")}
    data = spec.data.model_dump(exclude={"file", "units"})
    return sorted(model.items()), data, sorted(columns.units.items()), spec.train.split.group
