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
from itertools import chain
from pathlib import Path
from typing import Any

from eqc.chem.molecules import PackedMolecule, atoms_in_space, canonical
from eqc.data.names import Expected, bare_key, key
from eqc.data.readers.packed import Entry, read_entries
from eqc.data.readers.table import read_table
from eqc.data.readers.text import COMPRESSIONS, read_lines
from eqc.data.records import POSITIONS, Records, is_blank
from eqc.samples.invalid import Invalid, quoted

_END_OF_RECORD, _END_OF_MOLECULE = "$$$$", "M  END"
_NAMELESS_ITEM = re.compile(r">(?:(?<=\n\n>)|(?<=END\n>))(?!.*<.+>).*")
_ID = re.compile(r"(?:\w+_)?(?:id|cid|name|title)")


def read_sdf(path: Path, expected: Expected) -> Records:
    records = read_entries(str(path), _entries(path), lambda x, _: _record(x.text, expected), "molecule")
    records.default_units = {"length": "Å"}
    for table in sdf_files(path)[1:]:
        labels = read_table(table, replace(expected, graph=False))
        labels.columns.pop(expected.bare, None)
        labels.columns = {name: list(cells) for name, cells in labels.columns.items()}  # for any order
        _add_labels(records, path, labels)
    return records


def sdf_files(path: Path) -> list[Path]:
    """The file and its NAME.sdf.csv, if it has one as in MoleculeNet. Either may be compressed."""
    if path.is_dir():
        return []
    name = path.stem if path.suffix.lower() in COMPRESSIONS else path.name
    tables = (path.with_name(f"{name}.csv{ending}") for ending in ("", *COMPRESSIONS))
    return [path, *filter(Path.is_file, tables)][:2]


def _add_labels(records: Records, path: Path, table: Records) -> None:
    rows = _rows(records, path, table)
    records.delimiter = table.delimiter
    records.unusable |= table.unusable
    if isinstance(rows, str):
        records.unusable |= {name: rows for name in table.columns if name not in records.columns}
        return
    for molecule, row in enumerate(rows):
        if row in table.faults:
            records.faults[molecule] = Invalid(f"{table.place(row)}: {table.faults[row].cause}")
    for name, cells in table.columns.items():
        own = list(records.columns.get(name, [None] * records.count))
        found = [None if row is None else cells[row] for row in rows]
        if any(not is_blank(a) and not is_blank(b) and a != b for a, b in zip(own, found, strict=True)):
            del records.columns[name]
            records.unusable[name] = f"has other values in {table.name}"
        else:
            records.columns[name] = [b if is_blank(a) else a for a, b in zip(own, found, strict=True)]


def _rows(records: Records, path: Path, table: Records) -> Sequence[int | None] | str:
    """Each molecule's row, by its title or id if the table lists those, or else why none can be matched."""
    titles, unmatched = [_title(entry.text) for entry in _entries(path)], ""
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
    if not unmatched and _in_another_order(path, table):
        unmatched = "its SMILES list the molecules in another order, and it has no column of their titles"
    return f"is in {table.name}, but {unmatched}" if unmatched else range(table.count)


def _in_another_order(path: Path, table: Records) -> bool:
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
        own = [spelt(Chem.MolFromMolBlock(entry.text, sanitize=False)) for entry in _entries(path)]
    misplaced = [(a, b) for a, b in zip(own, map(spelt, smiles), strict=True) if a and b and a != b]
    return not {a for a, _ in misplaced}.isdisjoint(b for _, b in misplaced)


def _entries(path: Path) -> Iterator[Entry]:
    entry, first = list[str](), 1
    for line in chain(read_lines(path), [_END_OF_RECORD]):
        if not line.startswith(_END_OF_RECORD):
            entry.append(line)
            continue
        # A title may be blank, so only the line of counts, the fourth, shows where an entry starts.
        counts = next((k for k, line in enumerate(entry) if line.rstrip().endswith(("V2000", "V3000"))), 3)
        spare = max(0, counts - 3)
        if any(map(str.strip, entry)):
            yield Entry("\n" * (3 - counts) + "\n".join(entry[spare:]), first + spare)
        entry, first = [], first + len(entry) + 1


def _title(text: str) -> str:
    return text.partition("\n")[0].strip()


def _record(text: str, expected: Expected) -> dict[str, Any] | Invalid:
    from rdkit import Chem, rdBase

    text = "\n".join(map(str.rstrip, text.split("\n")))
    if not (ends := text.count(f"\n{_END_OF_MOLECULE}")):
        return Invalid(f"the molecule is cut short: it has no '{_END_OF_MOLECULE}'")
    if ends > 1:
        return Invalid(f"two molecules run together: the first has no '{_END_OF_RECORD}'")
    # RDKit drops all data items after one without a name and, if strict, after a blank line in a value.
    text = _NAMELESS_ITEM.sub("> <_>", text)
    entry = io.BytesIO(f"{text}\n\n{_END_OF_RECORD}\n".encode())
    supplier = Chem.ForwardSDMolSupplier(entry, sanitize=False, removeHs=False, strictParsing=False)
    with rdBase.BlockLogs():
        molecule = next(supplier, None)
    record: dict[str, Any] = {"name": title} if (title := _title(text)) else {}
    if molecule is not None:
        record |= {name: molecule.GetProp(name).strip() for name in molecule.GetPropNames()}
    if not expected.spatial:
        return record | {expected.bare: PackedMolecule(b"" if molecule is None else molecule.ToBinary())}
    try:
        with rdBase.BlockLogs():
            numbers, positions = atoms_in_space(molecule)
    except Invalid as fault:
        return fault
    return record | {"numbers": numbers, POSITIONS: positions}
