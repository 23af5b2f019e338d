"""Structure-data files: molecules with named properties, or with a table of labels beside them.

RDKit's supplier parses one entry at a time. Given the whole file, it would name no line for a bad entry, and
lose molecules after a stray blank line or a missing `$$$$`.
"""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from eqc.chem.molecules import PackedMolecule, atoms_in_space, canonical
from eqc.data.names import Expected, bare_key, key
from eqc.data.readers.table import read_table
from eqc.data.readers.text import COMPRESSIONS, read_lines
from eqc.data.records import POSITIONS, Records, gather, is_blank
from eqc.samples.invalid import Invalid, quoted

_END_OF_RECORD, _END_OF_MOLECULE = "$$$$", "M  END"
_NAMELESS_ITEM = re.compile(r">(?:(?<=\n\n>)|(?<=END\n>))(?!.*<.+>).*")
_ID = re.compile(r"(?:\w+_)?(?:id|cid|name|title)")


def read_sdf(path: Path, expected: Expected) -> Records:
    from rdkit import rdBase

    entries = list(_entries(read_lines(path)))
    items = (_record(lines, expected) for _, lines in entries)
    with rdBase.BlockLogs():
        records = gather(str(path), items, noun="molecule", lines=[number for number, _ in entries])
    records.default_units = {"length": "Å"}
    for table in sdf_files(path)[1:]:
        labels = read_table(table, replace(expected, graph=False))
        labels.columns.pop(expected.bare, None)
        _add_labels(records, [lines for _, lines in entries], labels)
    return records


def sdf_files(path: Path) -> list[Path]:
    """The file and its NAME.sdf.csv, if it has one as in MoleculeNet. Either may be compressed."""
    if path.is_dir():
        return []
    name = path.stem if path.suffix.lower() in COMPRESSIONS else path.name
    tables = (path.with_name(f"{name}.csv{ending}") for ending in ("", *COMPRESSIONS))
    return [path, *filter(Path.is_file, tables)][:2]


def _add_labels(records: Records, entries: list[Sequence[str]], table: Records) -> None:
    rows = _rows(records, entries, table)
    records.delimiter = table.delimiter
    records.unusable |= table.unusable
    if isinstance(rows, str):
        records.unusable |= {name: rows for name in table.columns if name not in records.columns}
        return
    for molecule, row in enumerate(rows):
        if row in table.faults:
            records.faults[molecule] = Invalid(f"{table.place(row)}: {table.faults[row].cause}")
    for name, cells in table.columns.items():
        own = records.columns.get(name, [None] * records.count)
        found = [None if row is None else cells[row] for row in rows]
        if any(not is_blank(a) and not is_blank(b) and a != b for a, b in zip(own, found, strict=True)):
            del records.columns[name]
            records.unusable[name] = f"has other values in {table.name}"
        else:
            records.columns[name] = [b if is_blank(a) else a for a, b in zip(own, found, strict=True)]


def _rows(records: Records, entries: list[Sequence[str]], table: Records) -> Sequence[int | None] | str:
    """Each molecule's row, by its title or id if the table lists those, or else why none can be matched."""
    titles, unmatched = [lines[0].strip() for lines in entries], ""
    for column, cells in table.columns.items():
        is_id = bool(_ID.fullmatch(key(column)))
        listed = set(cells) - {""}
        for names in (titles, records.columns.get(column, ()) if is_id else ()):
            # A label may equal a title by chance, if that is a number.
            if not any(is_id or re.search("[A-Za-z]", name) for name in listed.intersection(names)):
                continue
            if list(names) == cells:
                return range(table.count)
            [(commonest, count)] = Counter(filter(None, cells)).most_common(1)
            if count == 1:
                places = {cell: row for row, cell in enumerate(cells) if cell}
                return [places.get(name) for name in names]
            unmatched = f"{quoted(commonest)} is in its column {quoted(column)} {count} times"
        if key(column) == "mol_id" and any(titles) and not unmatched:
            example = quoted(max(titles))
            unmatched = f"its {quoted(column)} holds none of the molecules' titles, such as {example}"
    if not unmatched and table.count != records.count:
        unmatched = f"it has {table.count} rows for {records.count} molecules, and no column of their titles"
    if not unmatched and _in_another_order(entries, table):
        unmatched = "its SMILES list the molecules in another order, and it has no column of their titles"
    return f"is in {table.name}, but {unmatched}" if unmatched else range(table.count)


def _in_another_order(entries: list[Sequence[str]], table: Records) -> bool:
    """Whether a molecule is not its own row's SMILES but another's.

    A mere difference shows nothing, since the bonds of an SDF are often guessed from its geometry.
    """
    from rdkit import Chem, rdBase

    def spelt(molecule: Any) -> str | None:
        with suppress(Invalid):
            return canonical(molecule) if molecule else None
        return None

    smiles = next((cells for name, cells in table.columns.items() if bare_key(name) == "smiles"), None)
    if smiles is None:
        return False
    with rdBase.BlockLogs():
        own = [spelt(Chem.MolFromMolBlock("\n".join(lines), sanitize=False)) for lines in entries]
    misplaced = [(a, b) for a, b in zip(own, map(spelt, smiles), strict=True) if a and b and a != b]
    return not {a for a, _ in misplaced}.isdisjoint(b for _, b in misplaced)


def _entries(lines: Sequence[str]) -> Iterator[tuple[int, Sequence[str]]]:
    """The lines of each entry, and the number of its first."""
    ends = [k for k, line in enumerate(lines) if line.startswith(_END_OF_RECORD)]
    for before, end in zip([-1, *ends], [*ends, len(lines)], strict=True):
        entry = lines[before + 1 : end]
        # A title may be blank, so only the line of counts, the fourth, shows where an entry starts.
        counts = next((k for k, line in enumerate(entry) if line.rstrip().endswith(("V2000", "V3000"))), 3)
        spare = max(0, counts - 3)
        if any(line.strip() for line in entry):
            yield before + 2 + spare, [""] * (3 - counts) + list(entry[spare:])


def _record(lines: Sequence[str], expected: Expected) -> dict[str, Any] | Invalid:
    from rdkit import Chem

    text = "\n".join(line.rstrip() for line in lines)
    if not (ends := text.count(f"\n{_END_OF_MOLECULE}")):
        return Invalid(f"the molecule is cut short: it has no '{_END_OF_MOLECULE}'")
    if ends > 1:
        return Invalid(f"two molecules run together: the first has no '{_END_OF_RECORD}'")
    # RDKit drops all data items after one without a name and, if strict, after a blank line in a value.
    text = _NAMELESS_ITEM.sub("> <_>", text)
    entry = io.BytesIO(f"{text}\n\n{_END_OF_RECORD}\n".encode())
    supplier = Chem.ForwardSDMolSupplier(entry, sanitize=False, removeHs=False, strictParsing=False)
    molecule = next(supplier, None)
    record: dict[str, Any] = {"name": lines[0].strip()} if lines[0].strip() else {}
    if molecule is not None:
        record |= {name: molecule.GetProp(name).strip() for name in molecule.GetPropNames()}
    if not expected.spatial:
        return record | {expected.bare: PackedMolecule(b"" if molecule is None else molecule.ToBinary())}
    try:
        numbers, positions = atoms_in_space(molecule)
    except Invalid as fault:
        return fault
    return record | {"numbers": numbers, POSITIONS: positions}
