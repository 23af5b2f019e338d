"""What every format is read into: named columns with one raw value for each record."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import methodcaller
from pathlib import Path
from typing import Any

from eqc.portable.arrays import Array
from eqc.samples.invalid import Invalid

POSITIONS = "positions"


@dataclass
class Records:
    """A record that lacks a column has None there. One that could not be read at all is in `faults`."""

    name: str
    count: int
    columns: dict[str, Sequence[Any] | Array]
    noun: str = "row"
    lines: Sequence[int] = ()
    first: int = 1
    """The number that messages give the first record."""
    faults: dict[int, Invalid] = field(default_factory=dict)
    unusable: dict[str, str] = field(default_factory=dict)
    """Columns that are only an error if they are needed, each with the reason."""
    delimiter: str = ""
    units: dict[str, str] = field(default_factory=dict)
    """Of the columns whose unit the file states by its layout, as QM9's do."""
    default_units: Mapping[str, str] = field(default_factory=dict)
    """The format's convention, for `length` and for columns. It holds unless the file or the spec differs."""
    files: Sequence[Path] = ()
    """Each record's own, if they come from a folder."""
    starts: Sequence[int] = ()
    """The first record of each block, if they are stored in blocks."""

    def place(self, row: int) -> str:
        line = f":{self.lines[row]}" if self.lines else ""
        return f"{self.files[row] if self.files else self.name}{line}, {self.noun} {row + self.first}"

    @property
    def names(self) -> list[str]:
        return [*self.columns, *self.unusable]


def gather(name: str, items: Iterable[Mapping[str, Any] | Invalid], **details: Any) -> Records:
    """Records from one dict, or one fault, for each. `details` are further fields of `Records`."""
    rows, faults = keyed_rows(items)
    return Records(name, len(rows), columns_of(rows, chain.from_iterable(rows)), faults=faults, **details)


def keyed_rows(
    items: Iterable[Mapping[str, Any] | Invalid],
) -> tuple[list[dict[str, Any]], dict[int, Invalid]]:
    """A dict for each item, which is empty for a fault; and the faults."""
    rows, faults = list[dict[str, Any]](), {}
    for item in items:
        if isinstance(item, Invalid):
            faults[len(rows)] = item.with_traceback(None)
        rows.append({} if isinstance(item, Invalid) else {str(key): value for key, value in item.items()})
    return rows, faults


def columns_of(rows: Sequence[Mapping[str, Any]], names: Iterable[str]) -> dict[str, Sequence[Any] | Array]:
    return {name: Column(rows, methodcaller("get", name)) for name in dict.fromkeys(names)}


@dataclass(eq=False)
class Column(Sequence[Any]):
    """One cell of each row. Records may each bring keys of their own, so lists could take quadratic space."""

    rows: Sequence[Any]
    cell: Callable[[Any], Any]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: Any) -> Any:
        return self.cell(self.rows[row])

    def __iter__(self) -> Iterator[Any]:
        return map(self.cell, self.rows)


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def first_filled(values: Iterable[Any]) -> Any:
    return next((value for value in values if not is_blank(value)), None)
