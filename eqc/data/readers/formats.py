"""The table of file formats. A new format is one reader and one line here."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from eqc.data.names import Expected
from eqc.data.readers.arrays import array_files, read_npy, read_npz
from eqc.data.readers.objects import read_json, read_json_lines
from eqc.data.readers.sdf import read_sdf, sdf_files
from eqc.data.readers.table import read_smi, read_table
from eqc.data.readers.text import COMPRESSIONS, format_suffix
from eqc.data.readers.xyz import XYZ_SUFFIXES, read_trajectory, read_xyz, xyz_files
from eqc.data.records import Records
from eqc.diagnostics import EqcError


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    read: Callable[[Path, Expected], Records]
    files: Callable[[Path], list[Path]] = lambda path: []
    """For a format that spans several files: those in this folder, or those that are read with this file."""


FORMATS = (
    Format((".csv", ".tsv", ".txt", ".dat", ".data"), read_table),
    Format((".smi", ".smiles"), read_smi),
    Format((".sdf", ".sd", ".mol"), read_sdf, sdf_files),
    Format((".npz",), read_npz),
    Format((".npy",), read_npy, array_files),
    Format(XYZ_SUFFIXES, read_xyz, xyz_files),
    Format((".traj",), read_trajectory),
    Format((".jsonl", ".ndjson"), read_json_lines),
    Format((".json",), read_json),
)


def _format_of(path: Path) -> Format | None:
    """By its suffix, or for a folder, the first that has files in it."""
    if path.is_dir():
        return next((known for known in FORMATS if known.files(path)), None)
    return next((known for known in FORMATS if format_suffix(path) in known.suffixes), None)


def names_data(text: str) -> bool:
    """Whether text stands for a file or a folder of data, even a missing file, and so not for a SMILES."""
    path = Path(text)
    # Unlike the methods of Path, these do not raise for a SMILES that is too long for a name.
    if os.path.isdir(text):  # noqa: PTH112
        return _format_of(path) is not None
    has_suffix = any(format_suffix(path) in known.suffixes for known in FORMATS)
    return has_suffix or bool(path.suffix and os.path.isfile(text))  # noqa: PTH113


def source_files(path: Path) -> list[Path]:
    """Every file that is read for this path."""
    if (known := _format_of(path)) and (files := known.files(path)):
        return files
    return [] if path.is_dir() else [path]


def read_records(path: Path, expected: Expected) -> Records:
    if known := _format_of(path):
        return known.read(path, expected)
    if path.is_dir():
        raise EqcError(f"{path} is a folder with no .npy or .xyz files", help="name the data file itself")
    if format_suffix(path) in (".xlsx", ".xls", ".ods"):
        raise EqcError(f"{path} is a workbook", help="save the sheet as CSV (UTF-8)")
    suffixes = " ".join(suffix for known in FORMATS for suffix in known.suffixes)
    help = f"eqc reads {suffixes}, also with {' or '.join(COMPRESSIONS)} added"
    if expected.spatial:
        help += f"; `ase convert {path} NAME.extxyz` converts a POSCAR, an OUTCAR, a CIF and many more"
    raise EqcError(f"cannot tell the format of {path} from its name", help=help)
