"""Which reader a file gets."""

from collections.abc import Callable
from pathlib import Path

from eqc.data.files import COMPRESSIONS, format_suffix
from eqc.data.names import Expected
from eqc.data.read_arrays import read_npy, read_npz
from eqc.data.read_objects import read_json, read_json_lines
from eqc.data.read_sdf import read_sdf
from eqc.data.read_table import read_smi, read_table
from eqc.data.read_xyz import read_trajectory, read_xyz
from eqc.data.records import Records
from eqc.diagnostics import EqcError

READERS: dict[str, Callable[[Path, Expected], Records]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat", ".data"), read_table),
    **dict.fromkeys((".smi", ".smiles"), read_smi),
    **dict.fromkeys((".sdf", ".sd", ".mol"), read_sdf),
    **dict.fromkeys((".extxyz", ".xyz"), read_xyz),
    ".traj": read_trajectory,
    ".npz": read_npz,
    ".npy": read_npy,
    **dict.fromkeys((".jsonl", ".ndjson"), read_json_lines),
    ".json": read_json,
}


def read_records(path: Path, expected: Expected) -> Records:
    suffix = ".npy" if path.is_dir() else format_suffix(path)
    if suffix in (".xlsx", ".xls", ".ods"):
        raise EqcError(f"{path} is a workbook", help="save the sheet as CSV (UTF-8)")
    if suffix not in READERS:
        known = f"{' '.join(READERS)}, also with {' or '.join(COMPRESSIONS)} added"
        raise EqcError(f"cannot tell the format of {path} from its name", help=f"eqc reads {known}")
    return READERS[suffix](path, expected)
