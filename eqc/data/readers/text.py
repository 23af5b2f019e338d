"""The bytes and the text of a data file."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from eqc.diagnostics import EqcError

MOST_BYTES = 500_000_000
"""Of a data file, once it is decompressed."""

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def format_suffix(path: Path) -> str:
    """`.csv` for `Table.CSV.gz`."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSIONS else name.suffix


def read_bytes(path: Path) -> bytes:
    try:
        with COMPRESSIONS.get(path.suffix.lower(), open)(path, "rb") as file:
            content: bytes = file.read(MOST_BYTES + 1)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise EqcError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    check_size(path, len(content))
    return content


def check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise EqcError(f"{path} holds more than the limit of {MOST_BYTES:,} bytes", help="split the file")


def read_lines(path: Path) -> list[str]:
    """The lines without their endings, as an editor numbers them."""
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise EqcError(f"{path}:{line}: this is not UTF-8 text", help="save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
