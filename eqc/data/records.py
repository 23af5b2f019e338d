"""What every format is read into: named columns with one raw value for each record."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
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

    def place(self, row: int) -> str:
        line = f":{self.lines[row]}" if self.lines else ""
        return f"{self.files[row] if self.files else self.name}{line}, {self.noun} {row + self.first}"

    @property
    def names(self) -> list[str]:
        return [*self.columns, *self.unusable]


def gather(name: str, items: Iterable[Mapping[str, Any] | Invalid], **details: Any) -> Records:
    """Records from one dict, or one fault, for each. `details` are further fields of `Records`."""
    found: dict[str, dict[int, Any]] = {}
    faults, count = {}, 0
    for item in items:
        if isinstance(item, Invalid):
            faults[count] = item
        else:
            for key, value in item.items():
                found.setdefault(str(key), {})[count] = value
        count += 1
    columns: dict[str, Sequence[Any] | Array] = {key: _Sparse(values, count) for key, values in found.items()}
    return Records(name, count, columns, faults=faults, **details)


@dataclass
class _Sparse(Sequence[Any]):
    """Records may each bring keys of their own, so full columns could take quadratic space."""

    values: dict[int, Any]
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, row: Any) -> Any:
        if row >= self.length:
            raise IndexError(row)
        return self.values.get(row)


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def first_filled(values: Iterable[Any]) -> Any:
    return next((value for value in values if not is_blank(value)), None)
