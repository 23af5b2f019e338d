"""Delimited tables, and lists of SMILES.

`csv` parses the rows. The delimiter and the header are found by the spec's names, because `csv.Sniffer` is
misled by titles, decimal commas and SMILES.
"""

import csv
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter, ne
from pathlib import Path

from eqc.data.names import Expected, is_unit, key, means
from eqc.data.readers.packed import PackedRows, in_blocks, packed
from eqc.data.readers.text import read_lines
from eqc.data.records import Column, Records
from eqc.diagnostics import EqcError
from eqc.samples.invalid import Invalid

_DELIMITERS = (",", ";", "\t", "|", " ")
_SUMMARIES = ("total", "totals", "grand_total", "subtotal", "sum", "average", "mean")
_FENCES = ("```", "~~~")
_NUMBERS = re.compile(r"\[?-?\d[-\d.,;\s\[\]]*")
_CXSMILES = re.compile(r'(?<!\S)[^\s"|]+ \|[^\s"|][^"|]*\|(?!\S)')
"""One cell, despite its space: `CC |^1:0|`."""
_HEADER_WITHIN = 100
"""Lines from the top of the file."""

NumberedCells = tuple[int, list[str]]


def read_table(path: Path, expected: Expected) -> Records:
    return _table(path, read_lines(path), expected)


def read_smi(path: Path, expected: Expected) -> Records:
    """A SMILES and then a name on each line, or whatever else a header says."""
    opening, lines = _opening(read_lines(path))
    heads = [(number, line.strip()) for number, line in enumerate(opening, 1) if line.strip()][:10]
    start, heading = next(((k, line) for k, line in heads if means(_first_word(line), "smiles")), (0, ""))
    if re.search(r"[,;\t]", heading):
        return _table(path, lines, expected)
    header = heading.lstrip("#").split() or ["smiles", "name"]
    body = enumerate(map(str.strip, islice(lines, start, None)), start + 1)
    rows = ((number, _words(line, max(2, len(header)))) for number, line in body if line and line[0] != "#")
    records = _records(path, header, rows, " ")
    for name in records.columns.keys() & header[1:]:
        if not any(records.columns[name]):
            del records.columns[name]
    return records


def _opening(lines: Iterator[str]) -> tuple[list[str], Iterator[str]]:
    """The lines that a header may be among, and all the lines again."""
    opening, filled = [], 0
    for line in lines:
        opening.append(line)
        if (filled := filled + bool(line.strip("# \t"))) == _HEADER_WITHIN:
            break
    return opening, chain(opening, lines)


def _words(line: str, most: int) -> list[str]:
    if extended := _CXSMILES.match(line):
        return [extended[0], *line[extended.end() :].split(maxsplit=most - 2)]
    return line.split(maxsplit=most - 1)


def _first_word(line: str) -> str:
    return re.split(r"[\s,;]", line[:200].lstrip("# "))[0]


def _table(path: Path, lines: Iterator[str], expected: Expected) -> Records:
    opening, lines = _opening(lines)
    delimiter, start = _find_header(path, opening, expected)
    rows = _rows(path, lines, start, delimiter)
    _, header = first = next(rows)
    if expected.graph and len(header) == 1 and not expected.count_in(header):
        # A bare list. If its first line is a heading after all, that is reported as an invalid SMILES.
        above = _rows(path, opening[:start], 0, delimiter)
        return _records(path, ["smiles"], chain(above, [first], rows), delimiter)
    return _records(path, header, rows, delimiter)


def _find_header(path: Path, lines: Sequence[str], expected: Expected) -> tuple[str, int]:
    """The delimiter and line that name most of the spec's columns and best fit the lines below."""
    filled = [k for k, line in enumerate(lines) if line.strip("# \t")]
    if not filled:
        raise EqcError(f"{path} is empty")
    scores = {}
    for delimiter in _DELIMITERS:
        cells = [_split(lines[k], delimiter) for k in filled]
        for index, header in enumerate(cells):
            below = cells[index + 1 :] or [header]
            fits = 2 * sum(len(row) == len(header) for row in below) > len(below)
            named = 0 if index and _is_a_row(header, cells[index - 1]) else expected.count_in(header)
            # Prose splits at spaces too, and a title may mention every column.
            if delimiter != " " or fits:
                scores[delimiter, filled[index]] = (named, fits, len(header) > 1, -index)
    return max(scores, key=scores.__getitem__)


def _is_a_row(cells: list[str], above: list[str]) -> bool:
    """Numbers under a full line are data, even beside a class label that is also the name of an output."""
    return len(cells) == len(above) and all(above[1:]) and any(map(_NUMBERS.fullmatch, cells))


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([_trimmed(line, delimiter)], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _trimmed(line: str, delimiter: str) -> str:
    if "|" in line and '"' not in line and (delimiter == " " or _CXSMILES.fullmatch(line)):
        line = _CXSMILES.sub(r'"\g<0>"', line)
    return line.lstrip("#").strip() if delimiter == " " and line.startswith("# ") else line.strip(" ")


def _rows(path: Path, lines: Iterable[str], start: int, delimiter: str) -> Iterator[NumberedCells]:
    text = (_trimmed(line, delimiter) + "\n" for line in islice(lines, start, None))
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = start + 1
    try:
        for cells in reader:
            if cells:
                yield number, [cell.strip() for cell in cells]
            number = start + reader.line_num + 1
    except csv.Error as error:
        help = 'a quoted cell ends at a delimiter, and a quote inside it is written ""'
        raise EqcError(f"{path}:{number}: this row cannot be read: {error}", help=help) from None


def _records(path: Path, header: list[str], numbered: Iterable[NumberedCells], delimiter: str) -> Records:
    width, lines = max((k + 1 for k, name in enumerate(header) if name), default=1), array("q")
    records = Records(str(path), 0, {}, lines=lines, delimiter=delimiter)

    def checked() -> Iterator[list[str]]:
        for number, cells in numbered:
            if _holds_a_record(cells, header, width):
                if fault := _fault(cells, width):
                    records.faults[len(lines)] = fault
                lines.append(number)
                yield cells + [""] * (width - len(cells))

    rows = PackedRows(map(packed, in_blocks(checked(), lambda cells: len(cells) + len("".join(cells)))))
    records.count, records.starts = len(rows), rows.starts[:-1]
    for row in _summary_rows(rows):
        records.faults[row] = Invalid("it sums up the rows above, and is not a sample", "delete it")
    if len(rows) > 1 and _gives_units(rows[0], rows[1]):
        help = "delete it, and put each unit in its heading, as in 'gap (eV)'"
        records.faults[0] = Invalid("it is a row of units, not a sample", help)
    for k, name in enumerate(header[:width]):
        column = Column(rows, itemgetter(k))
        first = records.columns.setdefault(name, column)
        if name in records.unusable or (first is not column and any(map(ne, first, column))):
            del records.columns[name]
            records.unusable[name] = "is in the header twice"
    return records


def _fault(cells: list[str], width: int) -> Invalid | None:
    if cells[0].startswith(_FENCES):
        return Invalid("it is a Markdown code fence, not a sample", "delete the line")
    if any(cells[width:]):
        help = "quote any cell that holds the delimiter, such as a number with a decimal comma"
        return Invalid(f"it has {len(cells)} cells, but the header has {width}", help)
    return None


def _gives_units(cells: list[str], below: list[str]) -> bool:
    """No number, and only units or dashes above the numbers of the next row."""
    above = [cell for cell, under in zip(cells, below, strict=False) if cell and _NUMBERS.match(under)]
    units = all(cell == "-" or is_unit(cell.strip("()[]")) for cell in above)
    return bool(above) and units and not any(map(_NUMBERS.fullmatch, cells))


def _summary_rows(rows: Sequence[list[str]]) -> Iterator[int]:
    """Totals at the foot of a table. A word that also occurs higher up is a value like any other."""
    body = len(rows)
    while body and key(next(filter(None, rows[body - 1]), "")) in _SUMMARIES:
        body -= 1
    if body < len(rows) and body and not any(key(cells[0]) in _SUMMARIES for cells in islice(rows, body)):
        yield from range(body, len(rows))


def _holds_a_record(cells: list[str], header: list[str], width: int) -> bool:
    if cells == header:
        return False  # Tables that were joined end to end.
    if cells[0].startswith("#") and (len(cells) < width or not any(cells[1:])):
        return False
    # In a list, "" is a missing value. In a wider table it is a blank row.
    return any(cells) or (width == 1 and len(cells) == 1)
