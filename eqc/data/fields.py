"""One number, label or array for each record, whether it fills one column or several."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import isfinite, prod
from typing import Any
from unicodedata import normalize

import numpy as np

from eqc.data.columns import Columns
from eqc.data.names import key
from eqc.data.numbers import NumberReader
from eqc.data.records import is_blank
from eqc.diagnostics import EqcError
from eqc.ir.sets import Labels, Set
from eqc.portable.arrays import Array
from eqc.samples.invalid import Invalid, quoted

Axes = Sequence[Sequence[str]]
"""For each axis of an array, what its entries are called."""

_BARE_WORD = re.compile(r"[^\s,\[\]]+")


def axes_of(dims: Sequence[Set], spatial: bool) -> list[Sequence[str]]:
    named = [dim.labels if isinstance(dim, Labels) else [key(str(e)) for e in dim.elements] for dim in dims]
    return [*named, "xyz"] if spatial else list(named)


def entry_names(name: str, axes: Axes) -> list[str]:
    return ["_".join((name, *entry)) for entry in product(*axes)]


@dataclass(frozen=True)
class Field:
    name: str
    names: tuple[str, ...]
    """Its one column, or one for each entry."""
    cells: tuple[Sequence[Any], ...]
    readers: tuple[NumberReader, ...]

    def raw(self, row: int) -> Any:
        values = [cells[row] for cells in self.cells]
        for name, value in zip(self.names, values, strict=True):
            if is_blank(value):
                raise Invalid(f"'{name}' is missing")
        return values if len(values) > 1 else values[0]

    def number(self, row: int) -> float:
        # Most cells are plain numbers, and they need not pass through NumPy.
        cell = self.cells[0][row]
        value = self.readers[0](cell) if isinstance(cell, str) and cell[-1:].isdigit() else cell
        return value if isinstance(value, float) and isfinite(value) else float(self.array(row, ()))

    def numbers(self, row: int, kind: type = float) -> Array:
        """Finite numbers, in the shape that the file has."""
        value = self.raw(row)
        if len(self.cells) > 1:
            value = [_numbers(cell, read, kind) for cell, read in zip(value, self.readers, strict=True)]
        return finite(self.name, _numbers(value, self.readers[0], kind), kind)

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
        return _from_text(value, read, kind)
    if isinstance(value, list | tuple) and depth < 32:
        return [_numbers(item, read, kind, depth + 1) for item in value]
    if kind is complex and isinstance(value, Mapping) and set(value) == {"real", "imag"}:
        real = finite("real", value["real"])
        return real + 1j * reshaped("imag", finite("imag", value["imag"]), real.shape)
    return value


def _from_text(text: str, read: Callable[[str], float], kind: type) -> Any:
    if text.lstrip().startswith("["):
        return _numbers(_listed(text), read, kind)
    if kind is complex and text.rstrip(") ").endswith(("j", "i")):
        try:
            return complex(text.replace(" ", "").replace("i", "j"))
        except ValueError:
            pass
    return read(text)


def _listed(text: str) -> Any:
    """A list in one cell: JSON, or as Python and NumPy print it."""
    for spelling in (text, re.sub(r"(?<=[^\s,\[])\s+(?=[^\s,\]])", ",", text.replace("'", '"'))):
        try:
            return json.loads(re.sub(r"(?<=\d)\.(?!\d)", ".0", spelling))
        except (ValueError, RecursionError):
            continue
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
    cells = tuple(columns.values(columns.take(column)) for column in names)
    shown = names[0] if len(names) == 1 else name
    return Field(shown, tuple(names), cells, tuple(map(columns.numbers, names)))


def _entry_columns(columns: Columns, name: str, axes: Axes) -> list[str] | None:
    by_key = {key(column): column for column in columns.records.names}
    spellings = Counter(map(key, columns.records.names))
    size = prod(map(len, axes))
    if key(name) in by_key or size > 10 * len(by_key) + 10:
        return None
    counted = [[[str(k + first) for k in range(len(axis))] for axis in axes] for first in (0, 1)]
    flat = [[[str(k + first) for k in range(size)]] for first in (0, 1)]
    schemes = [[key(entry) for entry in entry_names(name, scheme)] for scheme in (axes, *counted, *flat)]
    present = {entry for scheme in schemes for entry in scheme if entry in by_key}
    best = max(schemes, key=lambda scheme: len(present.intersection(scheme)))
    if not present:
        return None
    if absent := [entry for entry in best if entry not in by_key]:
        raise EqcError(f"{columns.records.name} has entries of '{name}', but no column '{absent[0]}'")
    if spare := sorted(present.difference(best)):
        raise EqcError(
            f"'{name}' has {size} entries, but {columns.records.name} also has '{by_key[spare[0]]}'"
        )
    if twice := [entry for entry in best if spellings[entry] > 1]:
        alike = ", ".join(quoted(column) for column in columns.records.names if key(column) == twice[0])
        raise EqcError(
            f"{columns.records.name}: any of {alike} could be '{twice[0]}'", help="rename the others"
        )
    return [by_key[entry] for entry in best]
