"""Extended XYZ, and ASE's own Atoms.

ASE parses each comment line, but the frames are cut here: its reader ends silently at a blank line, and
one bad frame would lose the rest.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from eqc.data.files import read_lines
from eqc.data.names import Expected
from eqc.data.numbers import to_float
from eqc.data.records import POSITIONS, Invalid, Records, gather, quoted
from eqc.diagnostics import EqcError

_PLAIN = "species:S:1:pos:R:3"
_RENAMED = {"pos": POSITIONS}


def read_xyz(path: Path, expected: Expected) -> Records:
    frames = list(_frames(path, read_lines(path)))
    items = (_frame_or_fault(lines) for _, lines in frames)
    return gather(str(path), items, noun="frame", lines=[number for number, _ in frames])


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
    return {**atoms.info, **atoms.arrays, **(atoms.calc.results if current else {}), "pbc": atoms.pbc}


def _frames(path: Path, lines: Sequence[str]) -> Iterator[tuple[int, Sequence[str]]]:
    at = 0
    while at < len(lines):
        text = lines[at].strip()
        if not text or text.startswith("#"):
            at += 1
        elif text.isdecimal() and len(text) < 10:
            yield at + 1, lines[at : at + int(text) + 2]
            at += int(text) + 2
        elif text.startswith("VEC"):
            raise EqcError(f"{path}:{at + 1}: this frame has a periodic cell, which eqc does not model")
        else:
            raise EqcError(
                f"{path}:{at + 1}: expected the number of atoms in a frame, not {quoted(text)}",
                help="check that the frame above has as many atoms as it says" if at else "",
            )


def _frame_or_fault(lines: Sequence[str]) -> dict[str, Any] | Invalid:
    count, atoms = int(lines[0]), [line.split() for line in lines[2:] if line.strip()]
    if len(atoms) < count or len(lines) < 2:
        return Invalid(f"the frame should have {count} atoms, but it has {len(atoms)}")
    try:
        info = _comment(lines[1].strip())
        layout = next((str(info.pop(key)) for key in list(info) if key.lower() == "properties"), None)
        return info | _atom_columns(atoms, layout)
    except Invalid as fault:
        return fault


def _comment(line: str) -> dict[str, Any]:
    from ase.io.extxyz import key_val_str_to_dict

    if "=" not in line:
        return {"comment": line} if line else {}
    try:
        return dict(key_val_str_to_dict(line))
    except (ValueError, IndexError, RecursionError) as error:
        raise Invalid(f"the comment line cannot be read: {error}") from None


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
