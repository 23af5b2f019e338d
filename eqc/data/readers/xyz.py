"""Plain and extended XYZ, and ASE's own Atoms.

ASE parses each comment line, but the frames are cut here: its reader ends silently at a blank line, and
one bad frame would lose the rest.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from eqc.data.names import Expected
from eqc.data.numbers import to_float
from eqc.data.readers.text import check_size, format_suffix, read_lines
from eqc.data.readers.titles import (
    QM9_COLUMNS,
    QM9_FOOTER,
    explain_bare_numbers,
    is_qm9,
    qm9_record,
    title_record,
)
from eqc.data.records import POSITIONS, Invalid, Records, gather, quoted
from eqc.diagnostics import EqcError

XYZ_SUFFIXES = (".extxyz", ".xyz")

_PLAIN = "species:S:1:pos:R:3"
_RENAMED = {"pos": POSITIONS}


def read_xyz(path: Path, expected: Expected) -> Records:
    """A file, or a folder of them."""
    files: list[Path] = []
    starts: list[int] = []
    units: dict[str, str] = {}

    def items() -> Iterator[dict[str, Any] | Invalid]:
        size = 0
        for file in xyz_files(path) or [path]:
            lines = read_lines(file)
            check_size(path, size := size + sum(map(len, lines)))
            for start, frame in _frames(file, lines):
                files.append(file)
                starts.append(start)
                try:
                    yield ({} if file == path else {"file": file.name}) | _record(frame, units)
                except Invalid as fault:
                    yield fault

    records = gather(str(path), items(), noun="frame", lines=starts, files=files, units=units)
    explain_bare_numbers(records)
    return records


def xyz_files(folder: Path) -> list[Path]:
    """In the order of their numbers: 2.xyz before 10.xyz. Hidden files are the system's."""
    found = [file for file in folder.glob("[!.]*") if format_suffix(file) in XYZ_SUFFIXES]
    return sorted(found, key=lambda file: (re.sub(r"\d+", lambda n: n[0].zfill(20), file.name), file.name))


def read_trajectory(path: Path, expected: Expected) -> Records:
    from ase.io import Trajectory

    try:
        with Trajectory(str(path)) as frames:
            return gather(str(path), map(atoms_record, frames), noun="frame")
    except Exception as error:  # ASE has no one exception for a damaged file.
        raise EqcError(f"{path} is not an ASE trajectory: {error}") from None


def atoms_record(atoms: Any) -> dict[str, Any]:
    """The stored results themselves: `get_forces` would zero those on constrained atoms."""
    current = atoms.calc is not None and not atoms.calc.check_state(atoms)
    box = {"pbc": atoms.pbc} | ({"cell": atoms.cell.array} if atoms.pbc.any() else {})
    return {**atoms.info, **atoms.arrays, **(atoms.calc.results if current else {}), **box}


def _frames(path: Path, lines: Sequence[str]) -> Iterator[tuple[int, Sequence[str]]]:
    at = 0
    while at < len(lines):
        text = lines[at].strip()
        if not text or text.startswith("#"):
            at += 1
        elif text.isdecimal() and len(text) < 10:
            end = at + int(text) + 2
            if is_qm9("".join(lines[at + 1 : at + 2])):
                # Converted copies keep the title and drop the rest.
                last = min(end + QM9_FOOTER, len(lines))
                end = next((k for k in range(end, last) if lines[k].strip().isdecimal()), max(end, last))
            while end < len(lines) and lines[end].lstrip().startswith("VEC"):
                end += 1
            yield at + 1, lines[at:end]
            at = end
        else:
            raise EqcError(
                f"{path}:{at + 1}: expected the number of atoms in a frame, not {quoted(text)}",
                help="check that the frame above has as many atoms as it says" if at else "",
            )


def _record(lines: Sequence[str], units: dict[str, str]) -> dict[str, Any]:
    count = int(lines[0])
    atoms = [cells for line in lines[2 : count + 2] if (cells := line.split())]
    if len(atoms) < count or len(lines) < 2:
        raise Invalid(f"the frame should have {count} atoms, but it has {len(atoms)}")
    title, footer = lines[1].strip(), [line for line in lines[count + 2 :] if line.strip()]
    if is_qm9(title):
        layout = QM9_COLUMNS if atoms and len(atoms[0]) == 5 else None
        return qm9_record(title, footer, units) | _atom_columns(atoms, layout)
    info = title_record(title, units)
    if footer:  # VEC1 to VEC3, the axes of a cell.
        axes = _atom_columns([line.split() for line in footer], "name:S:1:cell:R:3")["cell"]
        info["cell"] = np.vstack([axes, np.zeros((3, 3))])[:3]
    layout = next((str(info.pop(key)) for key in list(info) if key.lower() == "properties"), None)
    return info | _atom_columns(atoms, layout)


def _atom_columns(atoms: list[list[str]], layout: str | None) -> dict[str, Any]:
    if not atoms:
        raise Invalid("the frame has no atoms")
    extra = len(atoms[0]) - 4
    fields = (layout or _PLAIN + (f":extra:R:{extra}" if extra > 0 else "")).split(":")
    if len(fields) % 3 or not all(width.isdecimal() for width in fields[2::3]):
        raise Invalid(f"Properties={layout} is not a list of name:type:width")
    widths = [int(width) for width in fields[2::3]]
    for number, cells in enumerate(atoms, 1):
        if len(cells) != sum(widths):
            raise Invalid(f"atom {number} has {len(cells)} entries, but {sum(widths)} are expected")
    columns, start = {}, 0
    for name, kind, width in zip(fields[::3], fields[1::3], widths, strict=True):
        rows = [cells[start : start + width] for cells in atoms]
        block = np.array([[_number(name, cell) for cell in row] for row in rows] if kind in "RI" else rows)
        columns[_RENAMED.get(name, name)] = block[:, 0] if width == 1 else block
        start += width
    return columns


def _number(name: str, cell: str) -> float:
    try:
        return to_float(cell.replace(",", "."))
    except ValueError:
        raise Invalid(f"'{name}' holds {quoted(cell)}, which is not a number") from None
