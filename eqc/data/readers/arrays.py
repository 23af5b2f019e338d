"""NumPy's archives and arrays. Nothing is unpickled."""

import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tokenize import TokenError

import numpy as np

from eqc.data.names import SYNONYMS, Expected, key, means
from eqc.data.readers.text import check_size, read_bytes
from eqc.data.records import POSITIONS, Records
from eqc.diagnostics import EqcError
from eqc.portable.arrays import Array

_DAMAGE = (
    ValueError,
    OSError,
    EOFError,
    MemoryError,
    RuntimeError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_npz(path: Path, expected: Expected) -> Records:
    try:
        archive = zipfile.ZipFile(io.BytesIO(read_bytes(path)))
    except _DAMAGE:
        raise EqcError(f"{path} is not a NumPy archive, or is damaged") from None
    check_size(path, sum(member.file_size for member in archive.infolist()))
    members = {name.removesuffix(".npy"): partial(archive.read, name) for name in archive.namelist()}
    return _loaded(path, members, expected)


def read_npy(path: Path, expected: Expected) -> Records:
    """A folder with one array in each file, or one of those files, or a lone array of inputs."""
    alone = {POSITIONS if expected.spatial else expected.bare: path}
    files = {file.stem: file for file in array_files(path)} or alone
    return _loaded(path, {name: partial(read_bytes, file) for name, file in files.items()}, expected)


def array_files(path: Path) -> list[Path]:
    """The files that are read together with this one."""
    if path.is_dir():
        return sorted(path.glob("*.npy"))
    beside = sorted(file for file in path.parent.glob("*.npy") if any(means(file.stem, m) for m in SYNONYMS))
    return beside if path in beside and any(means(file.stem, POSITIONS) for file in beside) else []


def _loaded(path: Path, members: Mapping[str, Callable[[], bytes]], expected: Expected) -> Records:
    arrays, unusable = {}, {}
    for name, read in members.items():
        try:
            arrays[name] = np.lib.format.read_array(io.BytesIO(read()), allow_pickle=False)
        except _DAMAGE as error:
            pickled = "allow_pickle" in str(error)
            unusable[name] = "holds Python objects, which eqc never unpickles" if pickled else "is damaged"
    records = arrays_records(str(path), arrays, expected)
    records.unusable |= unusable
    if unusable and not records.count:
        name, reason = next(iter(unusable.items()))
        raise EqcError(f"{path}: '{name}' {reason}")
    return records


def arrays_records(name: str, arrays: Mapping[str, Array], expected: Expected) -> Records:
    """The first axis counts samples. A single value, or one list of elements, holds for them all."""
    atoms = expected.spatial or any(means(column, POSITIONS) and a.ndim == 3 for column, a in arrays.items())
    shared = {column for column, array in arrays.items() if _is_shared(column, array, atoms)}
    lengths = {column: len(array) for column, array in arrays.items() if column not in shared}
    leading = [
        length
        for column, length in lengths.items()
        if key(column) == key(expected.bare) or (atoms and means(column, POSITIONS))
    ]
    count = next(iter(leading or [length for length, _ in Counter(lengths.values()).most_common()]), 0)
    records = Records(name, count, {}, noun="index", first=0)
    for column, array in arrays.items():
        values: Array = np.strings.decode(array, "utf-8", "replace") if array.dtype.kind == "S" else array
        if column in shared:
            records.columns[column] = np.broadcast_to(values, (count, *values.shape))
        elif len(array) == count:
            records.columns[column] = values
        else:
            records.unusable[column] = f"has {len(array)} entries, but there are {count} samples"
    return records


def _is_shared(column: str, array: Array, atoms: bool) -> bool:
    if array.ndim == 0:
        return True
    if atoms and means(column, "numbers"):
        return bool(array.ndim == 1 or len(array) == 1)
    return atoms and (key(column), array.ndim) in (("pbc", 1), ("cell", 2), ("lattice", 2))
