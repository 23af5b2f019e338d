"""Numbers as people and spreadsheets write them, by one rule for every format.

Most show their own decimal mark: `0,5` and `1,234.5`. For one that does not, such as `1,234`, `data.decimal`
decides, or else the other numbers in use. Failing both, a point is decimal unless the file suggests
otherwise, and a comma is refused.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from eqc.data.records import Records
from eqc.samples.invalid import Invalid, quoted

_SPELLINGS = str.maketrans({"−": "-", "．": ".", "’": "'", "\xa0": " ", "\u202f": " ", "\u2009": " "})
_TRUTHS = {"true": 1.0, "false": 0.0}
_OTHER_EXPONENT = re.compile(r"(?<=[\d.])(?:[dD]|\*\^)(?=[-+]?\d)")
"""As Fortran and Mathematica write it: 1.5D-6 and 1.5*^-6."""
_PLAIN = re.compile(r"-?\d+(?:\.\d+)?")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""`1,234` is about a thousand or about one."""


def _written_with(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:[{grouping}' ]\d{{3}})+)"
    return re.compile(rf"[-+]?{whole}(?:[{mark}]\d*)?(?:[eEdD][-+]?\d+)?")


_NOTATIONS = {".": _written_with(".", ","), ",": _written_with(",", ".")}


def _to_float(text: str) -> float:
    """With a decimal point and no grouping. Raises ValueError."""
    if "_" in text:  # Python alone reads 1_0 as ten.
        raise ValueError(text)
    try:
        return float(text)
    except ValueError:
        return float(_OTHER_EXPONENT.sub("e", text.translate(_SPELLINGS)))


class NumberReader:
    """Reads the text of one column. `others` are the other columns in use.

    >>> read = NumberReader(Records("table", 2, {"x": ["0,5", "1,234"]}), "x", declared=None)
    >>> read("1,234"), read("1.234,5"), read("1.5D-3")
    (1.234, 1234.5, 0.0015)
    """

    def __init__(
        self, records: Records, column: str, declared: str | None, others: Iterable[str] = ()
    ) -> None:
        self._records, self._column, self._declared, self._others = records, column, declared, others

    def __call__(self, text: str) -> float:
        if _PLAIN.fullmatch(text) and not _EITHER_WAY.fullmatch(text):
            return float(text)
        text = text.strip() if text.isascii() else text.translate(_SPELLINGS).strip()
        if text.lower() in _TRUTHS:
            return _TRUTHS[text.lower()]
        marks = _marks(text)
        if len(marks) == 2 and _EITHER_WAY.fullmatch(text):
            marks = [self._decimal_mark(text)]
        try:
            if not marks:
                return _to_float(text)
            return _to_float(re.sub(f"[^{marks[0]}\\w+-]", "", text).replace(",", "."))
        except ValueError:
            raise Invalid(f"'{self._column}' is {quoted(text)}, which is not a number") from None

    def _decimal_mark(self, text: str) -> str:
        if self._settled:
            return self._settled
        # Semicolons are what a spreadsheet separates with where the comma is decimal.
        if "." in text and self._records.delimiter != ";" and "," not in self._shown:
            return "."
        raise Invalid(
            f"'{self._column}' is {quoted(text)}, and the file does not show whether that mark is decimal",
            'add `decimal: "."` or `decimal: ","` to the spec\'s data section',
        )

    @cached_property
    def _shown(self) -> set[str]:
        return _marks_shown(self._records.columns[self._column]) or _marks_shown(
            cell for column in self._others for cell in self._records.columns[column]
        )

    @cached_property
    def _settled(self) -> str | None:
        return self._declared or (next(iter(self._shown)) if len(self._shown) == 1 else None)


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
