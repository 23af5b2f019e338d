"""Reading all the streams of a .bz2 or .xz file, of which parallel compressors write many.

`bz2.open` and `lzma.open` end without a word at padding, or at a later stream whose start is damaged.
"""

import io
from collections.abc import Callable
from typing import Any, BinaryIO


class Streams(io.RawIOBase):
    """`start` makes the decompressor for one stream."""

    def __init__(self, file: BinaryIO, start: Callable[[], Any]) -> None:
        self._file, self._start, self._stream = file, start, start()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            given = b""
            if self._stream.eof:
                given = self._stream.unused_data
                while not (given := given.lstrip(b"\0")):
                    if not (given := self._file.read(io.DEFAULT_BUFFER_SIZE)):
                        return 0
                self._stream = self._start()
            elif self._stream.needs_input and not (given := self._file.read(io.DEFAULT_BUFFER_SIZE)):
                raise EOFError("its last stream has no end")
            if data := self._stream.decompress(given, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
