"""The bytes and the text of a data file."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from eqc.data.readers.streams import Streams
from eqc.diagnostics import EqcError

MOST_BYTES = 500_000_000
"""Of a file that is read whole, once it is decompressed, and of a line."""
MOST_CHARACTERS = 20_000_000_000
"""Of a file that is read a block at a time."""
_PIECE = 1 << 18
_UNDECODED = re.compile("[\udc80-\udcff]")

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {".bz2": bz2.BZ2Decompressor, ".xz": lzma.LZMADecompressor}


def format_suffix(path: Path) -> str:
    """`.csv` for `Table.CSV.gz`."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSIONS else name.suffix


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    suffix = path.suffix.lower()
    try:
        if suffix in _DECOMPRESSORS:
            with path.open("rb") as file:
                yield io.BufferedReader(Streams(file, _DECOMPRESSORS[suffix]))
        else:
            with COMPRESSIONS.get(suffix, open)(path, "rb") as file:
                yield file
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None)
        help = "" if reason else "it is damaged or cut short, or something follows its compressed data"
        raise EqcError(f"cannot read {path}: {reason or error}", help=help) from None


def read_bytes(path: Path) -> bytes:
    with _opened(path) as file:
        content: bytes = file.read(MOST_BYTES + 1)
    check_size(path, len(content))
    return content


def check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        help = "split the file, or use a format that is read a block at a time: CSV, extxyz or JSON Lines"
        raise EqcError(f"{path} holds more than the limit of {MOST_BYTES:,} bytes", help=help)


def read_text(path: Path) -> str:
    pieces, size = [], 0
    for piece in _pieces(path):
        check_size(path, size := size + len(piece))
        pieces.append(piece)
    return "".join(pieces)


def read_lines(path: Path) -> Iterator[str]:
    """The lines without their endings, as an editor numbers them. Few are in memory at a time."""
    return chain.from_iterable(_whole_lines(path))


def _whole_lines(path: Path) -> Iterator[list[str]]:
    begun: list[str] = []
    for piece in _pieces(path):
        *lines, rest = piece.split("\n")
        if lines:
            lines[0], begun = "".join([*begun, lines[0]]), []
            yield lines
        elif len(begun) * _PIECE > MOST_BYTES:
            raise EqcError(f"{path} has a line longer than the limit of {MOST_BYTES:,} characters")
        begun.append(rest)
    yield ["".join(begun)]


def _pieces(path: Path) -> Iterator[str]:
    # A strict decoder would not say on which line it failed.
    with _opened(path) as binary, io.TextIOWrapper(binary, "utf-8-sig", "surrogateescape") as file:
        line, size = 1, 0
        while piece := file.read(_PIECE):
            if not piece.isascii() and (stray := _UNDECODED.search(piece)):
                line += piece.count("\n", 0, stray.start())
                raise EqcError(f"{path}:{line}: this is not UTF-8 text", help="save the file as UTF-8")
            line, size = line + piece.count("\n"), size + len(piece)
            if size > MOST_CHARACTERS:
                title = f"{path} holds more than the limit of {MOST_CHARACTERS:,} characters"
                raise EqcError(title, help="split the file")
            yield piece
