"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from eqc.data.records import Invalid, Records, quoted

_SPELLINGS = str.maketrans({"−": "-", "’": "'", "\xa0": " ", "\u202f": " ", "\u2009": " "})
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


def to_float(text: str) -> float:
    """With a decimal point and no grouping. Raises ValueError."""
    if "_" in text:  # Python alone reads 1_0 as ten.
        raise ValueError(text)
    try:
        return float(text)
    except ValueError:
        return float(_OTHER_EXPONENT.sub("e", text.translate(_SPELLINGS)))


class NumberReader:
    """Reads one column's text. Its cells, or else those of `others`, show which mark is decimal."""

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
                return to_float(text)
            return to_float(re.sub(f"[^{marks[0]}\\w+-]", "", text).replace(",", "."))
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
    found = (_marks(cell.translate(_SPELLINGS)) for cell in cells if isinstance(cell, str) and cell[1:])
    return {marks[0] for marks in found if len(marks) == 1}
