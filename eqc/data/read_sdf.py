"""Structure-data files: molecules with named properties."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from eqc.data.files import read_lines
from eqc.data.molecules import MolBlock, geometry
from eqc.data.names import Expected
from eqc.data.records import POSITIONS, Invalid, Records, gather

_END_OF_RECORD, _END_OF_MOLECULE = "$$$$", "M  END"
_PROPERTY = re.compile(r"^>[^<\n]*<(.+)>.*\n((?:.+\n)*)", re.MULTILINE)


def read_sdf(path: Path, expected: Expected) -> Records:
    entries = list(_entries(read_lines(path)))
    items = (_record(lines, expected) for _, lines in entries)
    return gather(str(path), items, noun="molecule", lines=[number for number, _ in entries])


def _entries(lines: Sequence[str]) -> Iterator[tuple[int, Sequence[str]]]:
    ends = [k for k, line in enumerate(lines) if line.startswith(_END_OF_RECORD)]
    for before, end in zip([-1, *ends], [*ends, len(lines)], strict=True):
        entry = lines[before + 1 : end]
        # A title may be blank, so only the line of counts, the fourth, shows where an entry starts.
        counts = next((k for k, line in enumerate(entry) if line.rstrip().endswith(("V2000", "V3000"))), 3)
        spare = max(0, counts - 3)
        if any(line.strip() for line in entry):
            yield before + 2 + spare, [""] * (3 - counts) + list(entry[spare:])


def _record(lines: Sequence[str], expected: Expected) -> dict[str, Any] | Invalid:
    block, end, rest = "\n".join(line.rstrip() for line in lines).partition(_END_OF_MOLECULE)
    if not end:
        return Invalid(f"the molecule is cut short: it has no '{_END_OF_MOLECULE}'")
    record: dict[str, Any] = {"name": lines[0].strip()} if lines[0].strip() else {}
    record |= {name: value.strip() for name, value in _PROPERTY.findall(rest + "\n")}
    record[expected.bare] = molecule = MolBlock(block + end + "\n")
    if expected.spatial:
        try:
            record["numbers"], record[POSITIONS] = geometry(molecule)
        except Invalid as fault:
            return fault
        del record[expected.bare]
    return record
