"""One number, label or array for each record, whether it fills one column or several."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import isfinite, prod
from typing import Any
from unicodedata import normalize

import numpy as np

from eqc.data.columns import Columns
from eqc.data.names import key, split_unit
from eqc.data.records import Records, is_blank
from eqc.diagnostics import EqcError
from eqc.ir.sets import Labels, Set
from eqc.portable.arrays import Array
from eqc.samples.invalid import Invalid, quoted

_SPELLINGS = str.maketrans({"−": "-", "．": ".", "’": "'", "\xa0": " ", "\u202f": " ", "\u2009": " "})
_TRUTHS = {"true": 1.0, "false": 0.0}
_OTHER_EXPONENT = re.compile(r"(?<=[\d.])(?:[dD]|\*\^)(?=[-+]?\d)")
"""As Fortran and Mathematica write it: 1.5D-6 and 1.5*^-6."""
_PLAIN = re.compile(r"-?\d+(?:\.\d+)?")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""`1,234` is about a thousand or about one."""
_NOTATIONS = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}([{grouping}' ]\d{{3}})+)([{mark}]\d*)?([eEdD][-+]?\d+)?")
    for mark, grouping in (".,", ",.")
}
Axes = Sequence[Sequence[str]]
"""For each axis of an array, what its entries are called."""

_BARE_WORD = re.compile(r"[^\s,\[\]]+")


class NumberReader:
    """Reads the numbers of one column as people and spreadsheets write them, by one rule for every format.

    Most show their own decimal mark: `0,5` and `1,234.5`. For one that does not, such as `1,234`, `declared`
    decides, or else the column's other numbers, or those of the `others` in use. Failing all, a point is
    decimal unless the file suggests otherwise, and a comma is refused.

    >>> read = NumberReader(Records("table", 2, {"x": ["0,5", "1,234"]}), "x", declared=None)
    >>> read("1,234"), read("1.234,5"), read("1.5D-3")
    (1.234, 1234.5, 0.0015)
    """

    def __init__(self, records: Records, name: str, declared: str | None, others: Iterable[str] = ()) -> None:
        self.name, self.cells = name, records.columns[name]
        self._records, self._declared, self._others = records, declared, others

    def __call__(self, text: str) -> float:
        if _PLAIN.fullmatch(text) and not _EITHER_WAY.fullmatch(text):
            return float(text)
        text = text.strip() if text.isascii() else text.translate(_SPELLINGS).strip()
        if text.lower() in _TRUTHS:
            return _TRUTHS[text.lower()]
        marks = _marks(text)
        if len(marks) == 2 and _EITHER_WAY.fullmatch(text):
            marks = [self._decimal_mark(text)]
        plain = re.sub(f"[^{marks[0]}\\w+-]", "", text).replace(",", ".") if marks else text
        if "_" not in plain:  # Python alone reads 1_0 as ten.
            with suppress(ValueError):
                return float(_OTHER_EXPONENT.sub("e", plain))
        raise Invalid(f"'{self.name}' is {quoted(text)}, which is not a number")

    def _decimal_mark(self, text: str) -> str:
        if self._declared or len(self._shown) == 1:
            return self._declared or min(self._shown)
        # Semicolons are what a spreadsheet separates with where the comma is decimal.
        if "." in text and self._records.delimiter != ";" and "," not in self._shown:
            return "."
        raise Invalid(
            f"'{self.name}' is {quoted(text)}, and the file does not show whether that mark is decimal",
            'add `decimal: "."` or `decimal: ","` to the spec\'s data section',
        )

    @cached_property
    def _shown(self) -> set[str]:
        others = (cell for column in self._others for cell in self._records.columns[column])
        return _marks_shown(self.cells) or _marks_shown(others)


def _marks(text: str) -> list[str]:
    """The decimal marks with which this is a number."""
    return [mark for mark, notation in _NOTATIONS.items() if notation.fullmatch(text)]


def _marks_shown(cells: Iterable[Any]) -> set[str]:
    """The decimal marks of the numbers that can be read only one way."""
    found = (_marks(text.translate(_SPELLINGS)) for cell in cells for text in _texts(cell) if text[1:])
    return {marks[0] for marks in found if len(marks) == 1}


def _texts(cell: Any) -> list[str]:
    if isinstance(cell, np.ndarray) and cell.dtype.kind == "U":
        return list(cell.flat)
    return [cell] if isinstance(cell, str) else []


def axes_of(dims: Sequence[Set], spatial: bool) -> list[Sequence[str]]:
    named = [dim.labels if isinstance(dim, Labels) else [key(str(e)) for e in dim.elements] for dim in dims]
    return [*named, "xyz"] if spatial else list(named)


def entry_names(name: str, axes: Axes) -> list[str]:
    return ["_".join((name, *entry)) for entry in product(*axes)]


@dataclass(frozen=True)
class Field:
    name: str
    parts: tuple[NumberReader, ...]
    """Its one column, or one for each entry."""
    optional: bool = False
    """Whether an empty entry is NaN, as in labels, rather than a fault."""
    weights: tuple["Field", ...] = ()
    """It is also empty where one of these is zero."""

    def is_empty(self, row: int) -> bool:
        if self.weights and any(not (weight.is_empty(row) or weight.number(row)) for weight in self.weights):
            return True
        return all(is_blank(part.cells[row]) for part in self.parts)

    def raw(self, row: int) -> Any:
        values = [part.cells[row] for part in self.parts]
        for part, value in zip(self.parts, values, strict=True):
            if is_blank(value) and not self.optional:
                raise Invalid(f"'{part.name}' is missing")
        return values if len(values) > 1 else values[0]

    def number(self, row: int) -> float:
        # Most cells are plain numbers, and they need not pass through NumPy.
        cell = self.parts[0].cells[row]
        value = self.parts[0](cell) if isinstance(cell, str) and cell[-1:].isdigit() else cell
        return value if isinstance(value, float) and isfinite(value) else float(self.array(row, ()))

    def numbers(self, row: int, kind: type = float) -> Array:
        """Finite numbers, in the shape that the file has."""
        value = self.raw(row)
        if len(self.parts) > 1:
            cells = zip(value, self.parts, strict=True)
            value = [None if is_blank(cell) else _numbers(cell, read, kind) for cell, read in cells]
        value = _numbers(value, self.parts[0], kind)
        return with_gaps(self.name, value) if self.optional else finite(self.name, value, kind)

    def array(self, row: int, shape: tuple[int, ...], kind: type = float) -> Array:
        values = self.numbers(row, kind)
        if kind is complex and values.shape == (*shape, 2):
            return values[..., 0] + 1j * values[..., 1]
        return reshaped(self.name, values, shape)

    def texts(self, row: int) -> Array:
        value = self.raw(row)
        if isinstance(value, str) and value[0] == "[":
            value = _listed(value if re.search("[\"']", value) else _BARE_WORD.sub(r'"\g<0>"', value))
        return np.array(value, object)


def finite(name: str, values: Any, kind: type = float) -> Array:
    try:
        array: Array = np.asarray(values).astype(kind, casting="same_kind")
    except (ValueError, TypeError, OverflowError):
        numbers = "complex" if kind is complex else "real"
        raise Invalid(f"'{name}' is {quoted(values)}, which is not an array of {numbers} numbers") from None
    if not np.isfinite(array).all():
        bad = array[~np.isfinite(array)][0]
        raise Invalid(f"'{name}' {'holds' if array.ndim else 'is'} {bad}, which is not a finite number")
    return array


def with_gaps(name: str, values: Any) -> Array:
    """Finite numbers, and NaN for each None.

    >>> with_gaps("y", [1, None]).tolist()
    [1.0, nan]
    """

    def replaced(value: Any, gap: float, number: Callable[[Any], Any]) -> Any:
        if isinstance(value, list):
            return [replaced(item, gap, number) for item in value]
        return gap if value is None else number(value)

    if not isinstance(values, list):
        return finite(name, values)
    numbers = finite(name, replaced(values, 0.0, lambda number: number))
    return numbers + np.array(replaced(values, np.nan, lambda number: np.zeros(np.shape(number))))


def reshaped(name: str, values: Array, shape: tuple[int, ...]) -> Array:
    """Flat lists and axes of length one are accepted. Transposed arrays are not."""
    kept = [size for size in values.shape if size != 1]
    if values.size != prod(shape) or (len(kept) > 1 and kept != [size for size in shape if size != 1]):
        expected = f"shape {shape}" if shape else "one number"
        raise Invalid(f"'{name}' has shape {values.shape}, but the spec expects {expected}")
    return values.reshape(shape)


def label_position(name: str, value: Any, labels: Sequence[str]) -> int:
    """Letter case counts only if two labels differ by nothing else."""
    text = normalize("NFC", str(value).strip())
    if text in labels:
        return labels.index(text)
    spelt = {"false": "0", "true": "1"}.get(text.casefold(), re.sub(r"(?<=\d)[.,]0+$", "", text))
    close = [k for k, label in enumerate(labels) if label.casefold() in (text.casefold(), spelt)]
    if len(close) != 1:
        raise Invalid(f"'{name}' is {quoted(value)}, which is not one of {', '.join(labels)}")
    return close[0]


def _numbers(value: Any, read: Callable[[str], float], kind: type, depth: int = 0) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
        value = value.tolist()
    if isinstance(value, str):
        if value.lstrip().startswith("["):
            return _numbers(_listed(value), read, kind)
        if kind is complex and value.rstrip(") ").endswith(("j", "i")):
            with suppress(ValueError):
                return complex(value.replace(" ", "").replace("i", "j"))
        return read(value)
    if isinstance(value, list | tuple) and depth < 32:
        return [_numbers(item, read, kind, depth + 1) for item in value]
    if kind is complex and isinstance(value, Mapping) and set(value) == {"real", "imag"}:
        real = finite("real", value["real"])
        return real + 1j * reshaped("imag", finite("imag", value["imag"]), real.shape)
    return value


def _listed(text: str) -> Any:
    """A list in one cell: JSON, or as Python and NumPy print it."""
    for spelling in (text, re.sub(r"(?<=[^\s,\[])\s+(?=[^\s,\]])", ",", text.replace("'", '"'))):
        with suppress(ValueError, RecursionError):
            return json.loads(re.sub(r"(?<=\d)\.(?!\d)", ".0", spelling))
    raise Invalid(f"{quoted(text)} is not a list such as [1, 2, 3]")


def find_field(columns: Columns, name: str, axes: Axes = (), synonyms: Sequence[str] = ()) -> Field | None:
    """One column with the whole value, or else a column for each entry."""
    columns.sought.add(name)
    mapped = columns.spec.data.columns.get(name)
    if mapped is False:
        return None
    spread = _entry_columns(columns, mapped or name, axes) if axes else None
    if spread is None and (whole := columns.find(name, synonyms)) is not None:
        spread = [whole]
    return field_of(columns, name, spread) if spread else None


def field_of(columns: Columns, name: str, names: Sequence[str]) -> Field:
    records, decimal = columns.records, columns.spec.data.decimal
    parts = tuple(NumberReader(records, columns.take(column), decimal, columns.taken) for column in names)
    shown = names[0] if len(names) == 1 else name
    if units := {split_unit(column)[1] for column in names} - {""}:
        columns.heading_units[shown] = units
    return Field(shown, parts)


def _entry_columns(columns: Columns, name: str, axes: Axes) -> list[str] | None:
    keys = {column: key(split_unit(column)[0]) for column in columns.records.names}
    by_key, spellings = {known: column for column, known in keys.items()}, Counter(keys.values())
    file, size = columns.records.name, prod(map(len, axes))
    if key(name) in map(key, keys) or size > 10 * len(by_key) + 10:
        return None
    counted = [[[str(k + first) for k in range(len(axis))] for axis in axes] for first in (0, 1)]
    flat = [[[str(k + first) for k in range(size)]] for first in (0, 1)]
    schemes = [[key(entry) for entry in entry_names(name, scheme)] for scheme in (axes, *counted, *flat)]
    present = {entry for scheme in schemes for entry in scheme if entry in by_key}
    best = max(schemes, key=lambda scheme: len(present.intersection(scheme)))
    if not present:
        return None
    if absent := [entry for entry in best if entry not in by_key]:
        raise EqcError(f"{file} has entries of '{name}', but no column '{absent[0]}'")
    if spare := sorted(present.difference(best)):
        raise EqcError(f"'{name}' has {size} entries, but {file} also has '{by_key[spare[0]]}'")
    if twice := [entry for entry in best if spellings[entry] > 1]:
        alike = ", ".join(quoted(column) for column in keys if keys[column] == twice[0])
        raise columns.error(f"any of {alike} could be '{twice[0]}'", "rename the others")
    return [by_key[entry] for entry in best]
