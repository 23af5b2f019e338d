"""A text file's records in bounded memory: parsed a block at a time, and kept pickled in a `Spool`."""

import pickle
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from eqc.data.records import Records, columns_of, keyed_rows
from eqc.parallel import forked_map
from eqc.samples.invalid import Invalid
from eqc.samples.spool import Spool, unmap_pages

Item = TypeVar("Item")

_ROWS_IN_A_BLOCK, _CHARACTERS_IN_A_BLOCK = 1024, 500_000
_BLOCKS_KEPT = 16


def in_blocks(items: Iterable[Item], characters: Callable[[Item], int]) -> Iterator[list[Item]]:
    block, size = list[Item](), 0
    for item in items:
        block.append(item)
        size += characters(item)
        if len(block) >= _ROWS_IN_A_BLOCK or size >= _CHARACTERS_IN_A_BLOCK:
            yield block
            block, size = [], 0
    if block:
        yield block


def packed(rows: list[Any]) -> tuple[int, bytes]:
    return len(rows), pickle.dumps(rows, pickle.HIGHEST_PROTOCOL)


class PackedRows(Sequence[Any]):
    """The rows of `packed` blocks. Those of a large file are quick to read only in about their order."""

    def __init__(self, blocks: Iterable[tuple[int, bytes]]) -> None:
        spool, self.starts, self._offsets = Spool(np.uint8), [0], [0]
        for count, content in blocks:
            spool.append(np.frombuffer(content, np.uint8))
            self.starts.append(self.starts[-1] + count)
            self._offsets.append(self._offsets[-1] + len(content))
        self._bytes = spool.joined()
        self._kept: dict[int, list[Any]] = {}

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, row: Any) -> Any:
        number = bisect_right(self.starts, row) - 1
        return (self._kept.get(number) or self._unpacked(number))[row - self.starts[number]]

    def __iter__(self) -> Iterator[Any]:
        numbers = range(len(self.starts) - 1)
        return chain.from_iterable(self._kept.get(number) or self._unpacked(number) for number in numbers)

    def _unpacked(self, number: int) -> list[Any]:
        if len(self._kept) >= _BLOCKS_KEPT:
            del self._kept[next(iter(self._kept))]
        self._kept[number] = pickle.loads(self._bytes[self._offsets[number] : self._offsets[number + 1]].data)
        unmap_pages(self._bytes)
        return self._kept[number]


class Entry(NamedTuple):
    """The text of one record, and where it starts."""

    text: str
    line: int
    file: Path | None = None


Parser = Callable[[Entry, dict[str, str]], Mapping[str, Any] | Invalid]
"""It adds to the dict any units that the entry's layout implies."""


def read_entries(name: str, entries: Iterable[Entry], parse: Parser, noun: str) -> Records:
    """Records from their texts, which are parsed on every core."""
    lines, files, names = array("q"), list[Path](), dict[str, Any]()
    records = Records(name, 0, {}, noun, lines, files=files)

    def noted(block: list[Entry]) -> list[Entry]:
        lines.extend(entry.line for entry in block)
        files.extend(entry.file for entry in block if entry.file)
        return block

    def contents() -> Iterator[tuple[int, bytes]]:
        blocks = map(noted, in_blocks(entries, lambda entry: len(entry.text)))
        for found, content in forked_map(partial(_parsed, parse), blocks):
            names.update(found.columns)
            records.faults |= {records.count + row: fault for row, fault in found.faults.items()}
            records.units |= found.units
            records.count += found.count
            yield content

    rows = PackedRows(contents())
    records.columns, records.starts = columns_of(rows, names), rows.starts[:-1]
    return records


def _parsed(parse: Parser, entries: list[Entry]) -> tuple[Records, tuple[int, bytes]]:
    """The block's records with empty columns, and its rows."""
    units: dict[str, str] = {}
    rows, faults = keyed_rows(parse(entry, units) for entry in entries)
    names: dict[str, Any] = dict.fromkeys(chain.from_iterable(rows), ())
    return Records("", len(rows), names, faults=faults, units=units), packed(rows)
