"""Runs of an earlier format. Their files stay as they are, and are brought up to date as they are read."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from eqc.frontend.compose import overridden
from eqc.frontend.load import Spec

FORMAT = 2
FORMATS = (1, FORMAT)

# What format 1 did without being told, as the `data` settings that say so now.
_DATA_OF_FORMAT_1 = {"atom_order": "file", "loose_columns": True}
_IN_ANGSTROM = {".xyz", ".extxyz", ".traj", ".sdf"}
# The keys under which format 1 stored the trained range, and those of `InternalCoordinate` for the same.
_RANGE_KEYS_OF_FORMAT_1 = {
    r"the distance from (\w+) to its nearest (\w+)": r"distance \1 \2 1",
    r"the distance from (\w+) to its second nearest (\w+)": r"distance \1 \2 2",
    r"the distance from (\w+) to its third nearest (\w+)": r"distance \1 \2 3",
    r"the distance from (\w+) to its fourth nearest (\w+)": r"distance \1 \2 4",
    r"the angle at (\w+) between its two nearest atoms": r"angle \1",
    r"the angle at (\w+) out of its neighbours' plane": r"out_of_plane \1",
}


def migrated(spec: Spec, info: Mapping[str, Any]) -> Spec:
    """The spec of the run with this run.json, such that it reads files as it did in training."""
    if info["format"] == FORMAT:
        return spec
    tree = overridden(spec.tree, {f"data.{key}": value for key, value in _DATA_OF_FORMAT_1.items()})
    return replace(spec, tree=tree, data=spec.data.model_copy(update=_DATA_OF_FORMAT_1))


def migrated_info(info: dict[str, Any]) -> dict[str, Any]:
    """Format 1 recorded no dtype, no method, and no unit of length that the file's format implies."""
    info = {"dtype": "float64", "method": "auto", "units": {}} | info
    if info["format"] == FORMAT:
        return info
    if coverage := info.get("coverage"):
        ranges = {_range_key(key): ends for key, ends in coverage["ranges"].items()}
        info["coverage"] = coverage | {"ranges": ranges}
    if _IN_ANGSTROM.intersection(PurePath(str(info.get("data", {}).get("file")).lower()).suffixes):
        info["units"] = {"length": "angstrom"} | info["units"]
    return info


def _range_key(key: str) -> str:
    for old, new in _RANGE_KEYS_OF_FORMAT_1.items():
        key = re.sub(old, new, key)
    return key
