"""What every format is read into: named columns with one raw value for each record."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eqc.diagnostics import EqcError
from eqc.portable.arrays import Array

POSITIONS = "positions"


class Invalid(EqcError):
    """A fault in one record, which `--skip-invalid` can leave out."""

    def __init__(self, cause: str, help: str = "") -> None:
        super().__init__(cause, help=help)
        self.args = (cause, help)
        self.cause, self.help = cause, help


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
    """Of the columns whose unit the format fixes."""
    files: Sequence[Path] = ()
    """Each record's own, if they come from a folder."""

    def place(self, row: int) -> str:
        line = f":{self.lines[row]}" if self.lines else ""
        return f"{self.files[row] if self.files else self.name}{line}, {self.noun} {row + self.first}"

    @property
    def names(self) -> list[str]:
        return [*self.columns, *self.unusable]


def gather(name: str, items: Iterable[Mapping[str, Any] | Invalid], **details: Any) -> Records:
    """Records from a dict, or a fault, for each."""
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


def quoted(value: Any) -> str:
    """A value as a message shows it."""
    text = str(value)
    return f"'{text if len(text) <= 70 else text[:67] + '...'}'"
