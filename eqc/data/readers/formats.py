"""Which reader a file gets."""

from collections.abc import Callable
from pathlib import Path

from eqc.data.names import Expected
from eqc.data.readers.arrays import array_files, read_npy, read_npz
from eqc.data.readers.objects import read_json, read_json_lines
from eqc.data.readers.sdf import label_table, read_sdf
from eqc.data.readers.table import read_smi, read_table
from eqc.data.readers.text import COMPRESSIONS, format_suffix
from eqc.data.readers.xyz import XYZ_SUFFIXES, read_trajectory, read_xyz, xyz_files
from eqc.data.records import Records
from eqc.diagnostics import EqcError

READERS: dict[str, Callable[[Path, Expected], Records]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat", ".data"), read_table),
    **dict.fromkeys((".smi", ".smiles"), read_smi),
    **dict.fromkeys((".sdf", ".sd", ".mol"), read_sdf),
    **dict.fromkeys(XYZ_SUFFIXES, read_xyz),
    ".traj": read_trajectory,
    ".npz": read_npz,
    ".npy": read_npy,
    **dict.fromkeys((".jsonl", ".ndjson"), read_json_lines),
    ".json": read_json,
}


def source_files(path: Path) -> list[Path]:
    """Every file that is read for this path."""
    if path.is_dir():
        return array_files(path) or xyz_files(path)
    if READERS.get(format_suffix(path)) is read_sdf and (table := label_table(path)):
        return [path, table]
    return array_files(path) or [path]


def read_records(path: Path, expected: Expected) -> Records:
    if not (files := source_files(path)):
        raise EqcError(f"{path} is a folder with no .npy or .xyz files", help="name the data file itself")
    suffix = format_suffix(files[0])
    if suffix in (".xlsx", ".xls", ".ods"):
        raise EqcError(f"{path} is a workbook", help="save the sheet as CSV (UTF-8)")
    if suffix not in READERS:
        known = f"{' '.join(READERS)}, also with {' or '.join(COMPRESSIONS)} added"
        raise EqcError(f"cannot tell the format of {path} from its name", help=f"eqc reads {known}")
    return READERS[suffix](path, expected)
