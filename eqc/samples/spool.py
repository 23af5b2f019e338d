"""An array that grows at its end, and moves from memory to a temporary file when it gets large."""

import mmap
from contextvars import ContextVar
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile, gettempdir
from typing import IO, Any

import numpy as np

from eqc.diagnostics import EqcError
from eqc.portable.arrays import Array

_MOST_BYTES_IN_MEMORY = 16 << 20

lasting_folder: ContextVar[Path | None] = ContextVar("lasting_folder", default=None)
"""If set, files get names there, for other processes. Without one, a file goes with its last map."""


class Spool:
    """Pieces may have a narrower type than `dtype`, which they keep while they are in memory."""

    def __init__(self, dtype: Any) -> None:
        self._dtype, self._bytes = dtype, 0
        self._pieces: list[Array] = []
        self._file: IO[bytes] | None = None

    def append(self, piece: Array) -> None:
        self._pieces.append(piece)
        self._bytes, self._shape = self._bytes + piece.nbytes, (-1, *piece.shape[1:])
        if self._bytes <= _MOST_BYTES_IN_MEMORY:
            return
        try:
            self._file = self._file or _new_file()
            self._file.writelines(piece.astype(self._dtype).tobytes() for piece in self._pieces)
            self._file.flush()
        except OSError as error:
            title = f"cannot keep the data in {gettempdir()}: {error.strerror}"
            raise EqcError(title, help="set TMPDIR to a folder with more room") from None
        self._pieces.clear()

    def joined(self) -> Array:
        """It ends the spool. A file is mapped, so call `unmap_pages` after reading from the result."""
        if not self._file:
            pieces, self._pieces = self._pieces, []
            return np.concatenate(pieces) if pieces else np.zeros(0, self._dtype)
        with self._file as file:
            return np.memmap(file, self._dtype, "r").reshape(self._shape)


def _new_file() -> IO[bytes]:
    folder = lasting_folder.get()
    return NamedTemporaryFile(dir=folder, delete=False) if folder else TemporaryFile()


def unmap_pages(flat: Array) -> None:
    """The pages of a read-only map stay in the system's cache, but no longer count as this process's."""
    if isinstance(flat, np.memmap) and flat.mode == "r" and hasattr(mmap, "MADV_DONTNEED"):
        while isinstance(flat, np.ndarray):
            flat = flat.base
        flat.madvise(mmap.MADV_DONTNEED)
