"""Plain and extended XYZ, with the titles of xtb, ORCA, CREST and QM9; and ASE's own Atoms.

ASE parses each comment line and its table of properties. The frames are cut here, because `ase.io.read` ends
silently at a blank line and gives no line for a bad frame.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from eqc.chem.units import ASE_UNITS, ratio
from eqc.data.names import Expected
from eqc.data.readers.packed import Entry, read_entries
from eqc.data.readers.text import format_suffix, read_lines
from eqc.data.records import POSITIONS, Records, gather
from eqc.diagnostics import EqcError
from eqc.portable.arrays import Array
from eqc.samples.invalid import Invalid, quoted

XYZ_SUFFIXES = (".extxyz", ".xyz")

_PLAIN = "species:S:1:pos:R:3"
_PROPERTIES = re.compile(r"(?:[^:]+:[RISL]:[1-9]\d{0,3}(?::|$))+", re.IGNORECASE)
_NUMBER = r"[-+]?\d+\.\d*(?:[eE][-+]?\d+)?"
_ENERGY_IN_HARTREE = (
    re.compile(rf"energy:\s*({_NUMBER})\s+gnorm:.*\bxtb:"),
    re.compile(rf"Coordinates from ORCA-job .*\sE\s+({_NUMBER})$"),
    re.compile(rf"# ORCA AIMD Position Step .*\bE_Pot=({_NUMBER}) Hartree, Unit is Angstrom"),
)
_ENERGY_WITH_UNIT = re.compile(rf"(\w+)\s*=\s*{_NUMBER}\s+([^\s=,]+)(?!\s*=|[^\s,])")
_UNNAMED = "title_number"

# Ramakrishnan et al., Scientific Data 1, 140022 (2014). U, H and G are named as in MoleculeNet, so that G is
# not taken for a graph called g.
_QM9_TITLE = re.compile(r"gdb9?\s+\d+(?:\s+\S+){15}")
_QM9_UNITS = {
    **dict.fromkeys(("A", "B", "C"), "GHz"),
    "mu": "debye",
    "alpha": "bohr^3",
    **dict.fromkeys(("homo", "lumo", "gap"), "hartree"),
    "r2": "bohr^2",
    **dict.fromkeys(("zpve", "U0", "U298", "H298", "G298"), "hartree"),
    "Cv": "cal/(mol K)",
}
_QM9_COLUMNS = "species:S:1:pos:R:3:charges:R:1"
_QM9_FOOTER = 3
"""Lines below the atoms: the frequencies, two SMILES and two InChIs."""


def read_xyz(path: Path, expected: Expected) -> Records:
    """A file, or a folder of them."""

    def parse(entry: Entry, units: dict[str, str]) -> dict[str, Any] | Invalid:
        try:
            return ({"file": entry.file.name} if entry.file else {}) | _record(entry.text.split("\n"), units)
        except Invalid as fault:
            return fault

    in_folder = (frame._replace(file=file) for file in xyz_files(path) for frame in _frames(file))
    records = read_entries(str(path), in_folder if path.is_dir() else _frames(path), parse, "frame")
    # Extended XYZ has no convention for its other keys, and is published in many units.
    records.default_units = {"length": "Å"}
    # CREST's titles are energies in hartree, but other programs write other units, or the time.
    if _UNNAMED in records.columns and "energy" not in records.columns:
        records.unusable["energy"] = (
            "is not named: the titles only hold a number. If that is the energy, add "
            f"--set data.columns.energy={_UNNAMED} and its unit, which for CREST is "
            "--set data.units.energy=hartree"
        )
    return records


def xyz_files(folder: Path) -> list[Path]:
    """In the order of their numbers: 2.xyz before 10.xyz. Hidden files are the system's."""
    found = [file for file in folder.glob("[!.]*") if format_suffix(file) in XYZ_SUFFIXES]
    return sorted(found, key=lambda file: (re.sub(r"\d+", lambda n: n[0].zfill(20), file.name), file.name))


def read_trajectory(path: Path, expected: Expected) -> Records:
    from ase.io import Trajectory

    try:
        with Trajectory(str(path)) as frames:
            return gather(str(path), map(atoms_record, frames), noun="frame", default_units=ASE_UNITS)
    except Exception as error:  # ASE has no one exception for a damaged file.
        raise EqcError(f"{path} is not an ASE trajectory: {error}") from None


def atoms_record(atoms: Any) -> dict[str, Any]:
    """The stored results themselves: `get_forces` would zero those on constrained atoms."""
    current = atoms.calc is not None and not atoms.calc.check_state(atoms)
    box = {"pbc": atoms.pbc} | ({"cell": atoms.cell.array} if atoms.pbc.any() else {})
    held = {"move_mask": _move_mask(atoms)} if atoms.constraints else {}
    return {**atoms.info, **atoms.arrays, **(atoms.calc.results if current else {}), **box, **held}


def _move_mask(atoms: Any) -> Array:
    """Along which axes each atom is free, as ASE would write it to extended XYZ."""
    from ase.constraints import FixAtoms, FixCartesian

    moves = np.ones((len(atoms), 3))
    for constraint in atoms.constraints:
        if isinstance(constraint, FixAtoms | FixCartesian):
            constraint.adjust_forces(atoms, moves)
    return moves > 0


def _frames(path: Path) -> Iterator[Entry]:
    lines, number = read_lines(path), 1
    line = next(lines, None)
    while line is not None:
        frame, text = [line], line.strip()
        if not text or text.startswith("#"):
            line, number = next(lines, None), number + 1
            continue
        if not (text.isdecimal() and len(text) < 10):
            raise EqcError(
                f"{path}:{number}: expected the number of atoms in a frame, not {quoted(text)}",
                help="check that the frame above has as many atoms as it says" if number > 1 else "",
            )
        frame += islice(lines, int(text) + 1)
        # Converted copies of QM9 keep the title and drop the footer.
        end = len(frame) + _QM9_FOOTER * _is_qm9("".join(frame[1:2]))
        while (line := next(lines, None)) is not None and (
            line.lstrip().startswith("VEC") or (len(frame) < end and not line.strip().isdecimal())
        ):
            frame.append(line)
        yield Entry("\n".join(frame), number)
        number += len(frame)


def _record(lines: Sequence[str], units: dict[str, str]) -> dict[str, Any]:
    count = int(lines[0])
    atoms = [cells for line in lines[2 : count + 2] if (cells := line.split())]
    if len(atoms) < count or len(lines) < 2:
        raise Invalid(f"the frame should have {count} atoms, but it has {len(atoms)}")
    title, footer = lines[1].strip(), [line for line in lines[count + 2 :] if line.strip()]
    if _is_qm9(title):
        layout = _QM9_COLUMNS if atoms and len(atoms[0]) == 5 else None
        return _qm9_record(title, footer, units) | _atom_columns(atoms, layout)
    info = _title_record(title, units)
    if footer:  # VEC1 to VEC3, the axes of a cell.
        axes = _atom_columns([line.split() for line in footer], "name:S:1:cell:R:3")["cell"]
        info["cell"] = np.vstack([axes, np.zeros((3, 3))])[:3]
    layout = next((str(info.pop(key)) for key in list(info) if key.lower() == "properties"), None)
    return info | _atom_columns(atoms, layout)


def _atom_columns(atoms: list[list[str]], layout: str | None) -> dict[str, Any]:
    if not atoms:
        raise Invalid("the frame has no atoms")
    extra = len(atoms[0]) - 4
    properties = _properties(layout or _PLAIN + (f":extra:R:{extra}" if extra > 0 else ""))
    width = properties[-1][1].stop
    for number, cells in enumerate(atoms, 1):
        if len(cells) != width:
            raise Invalid(f"atom {number} has {len(cells)} entries, but {width} are expected")
    columns = {}
    for name, entries, convert in properties:
        block = _converted([cell for cells in atoms for cell in cells[entries]], convert)
        columns[name] = block if len(block) == len(atoms) else block.reshape(len(atoms), -1)
    return columns


@lru_cache(maxsize=64)
def _properties(layout: str) -> list[tuple[str, slice, Callable[[str], Any]]]:
    """For each per-atom array: its name, its entries in an atom's line, and ASE's converter for them."""
    from ase.io.extxyz import parse_properties

    if not _PROPERTIES.fullmatch(layout):
        raise Invalid(f"Properties={layout} is not a list of name:type:width, with types R, I, S or L")
    capitalised = re.sub(r":[risl](?=:\d)", lambda kind: kind[0].upper(), layout)
    try:
        widths, names, _, converters = parse_properties(capitalised)
    except ValueError as error:
        raise Invalid(f"Properties={layout} cannot be read: {error}") from None
    properties, start = [], 0
    for name in names:
        end = start + widths[name][1]
        properties.append((POSITIONS if name == "pos" else name, slice(start, end), converters[start]))
        start = end
    return properties


def _converted(cells: list[str], convert: Callable[[str], Any]) -> Array:
    """Cells such as `1.0D0` or `0,5` stay text, for the rule that reads the numbers of every format."""
    try:
        values = list(map(convert, cells))
    except ValueError:
        return np.array(cells)
    # ASE gives None for an unknown truth value, and Python reads 1_0 as ten.
    return np.array(cells if None in values or "_" in "".join(cells) else values)


def _is_qm9(title: str) -> bool:
    return bool(_QM9_TITLE.fullmatch(title.strip()))


def _qm9_record(title: str, footer: list[str], units: dict[str, str]) -> dict[str, Any]:
    """The first SMILES is the molecule as GDB-17 lists it, and the second what its geometry relaxed to."""
    _, index, *values = title.split()
    record = {"mol_id": f"gdb_{index}", **dict(zip(_QM9_UNITS, values, strict=True))}
    units |= _QM9_UNITS
    if not footer:
        return record
    if len(footer) < _QM9_FOOTER or not footer[2].lstrip().startswith("InChI="):
        raise Invalid("a QM9 molecule ends with a line each of frequencies, SMILES and InChIs")
    smiles = footer[1].split()
    return record | {"smiles": smiles[0], "relaxed_smiles": smiles[-1]}


def _title_record(title: str, units: dict[str, str]) -> dict[str, Any]:
    """The keys of a title, with any unit that it implies added to `units`."""
    from ase.io.extxyz import key_val_str_to_dict

    for pattern in _ENERGY_IN_HARTREE:
        if found := pattern.match(title):
            units["energy"] = "hartree"
            return {"comment": title, "energy": float(found[1])}
    if "=" not in title:
        number = re.search(rf"(?i)(?:^|(?:energy|scf done):?\s+)({_NUMBER})(?!\S)", title)
        return ({"comment": title} if title else {}) | ({_UNNAMED: float(number[1])} if number else {})
    try:
        record = dict(key_val_str_to_dict(title))
    except (ValueError, IndexError, RecursionError) as error:
        raise Invalid(f"the comment line cannot be read: {error}") from None
    if (stated := _ENERGY_WITH_UNIT.search(title)) and ratio(stated[2], "eV"):
        record.pop(stated[2], None)  # ASE takes a word by itself for a flag.
        record.setdefault(f"{stated[1]}_unit", stated[2])
    # ASE puts the axes in columns here, and in rows everywhere else.
    return record | {"Lattice": record["Lattice"].T} if "Lattice" in record else record
