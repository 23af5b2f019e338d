"""JSON, JSON Lines, and samples that are Python objects already."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from eqc.chem.units import ASE_UNITS
from eqc.data.names import Expected
from eqc.data.readers.arrays import arrays_records
from eqc.data.readers.packed import Entry, read_entries
from eqc.data.readers.text import read_lines, read_text
from eqc.data.readers.xyz import atoms_record
from eqc.data.records import POSITIONS, Records, gather
from eqc.diagnostics import EqcError
from eqc.samples.invalid import Invalid

_GRAPH_KEYS = ("nodes", "edges", "links", "directed", "multigraph", "graph")


def read_json_lines(path: Path, expected: Expected) -> Records:
    entries = (Entry(line, number) for number, line in enumerate(read_lines(path), 1) if line.strip())
    opening = list(islice(entries, 2))
    if re.match(r"\s*\[\s*{", "".join(entry.text[:100] for entry in opening)):
        return _read_whole(path, expected)
    return read_entries(str(path), chain(opening, entries), lambda x, _: _parsed(x.text, expected), "record")


def read_json(path: Path, expected: Expected) -> Records:
    """A list of records, or one. pandas and others also give JSON Lines this suffix."""
    opening = list(islice(filter(None, map(str.strip, read_lines(path))), 2))
    if len(opening) == 2 and opening[0].endswith("}") and all(line[0] == "{" for line in opening):
        return read_json_lines(path, expected)
    return _read_whole(path, expected)


def _read_whole(path: Path, expected: Expected) -> Records:
    try:
        content = _from_json(read_text(path))
    except json.JSONDecodeError as error:
        raise EqcError(f"{path}:{error.lineno}: this is not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise EqcError(f"{path} is not valid JSON: {error}") from None
    items = content if isinstance(content, list) else [content]
    return gather(str(path), (_record(item, expected) for item in items), noun="record")


def read_samples(samples: Iterable[Any] | Mapping[str, Any], expected: Expected) -> Records:
    """A list of samples, or columns: a dict of arrays, or a data frame."""
    if hasattr(samples, "keys"):
        columns = {str(name): _as_column(samples[name]) for name in samples.keys()}  # type: ignore[index]  # noqa: SIM118
        return arrays_records("the data", columns, expected)
    items = [samples] if _is_atoms(samples) or _is_networkx(samples) else list(samples)
    units = ASE_UNITS if all(map(_is_atoms, items)) else {}
    records = (_record(item, expected) for item in items)
    return gather("the data", records, noun="sample", first=0, default_units=units)


def _as_column(values: Any) -> Any:
    if isinstance(values, list | tuple):
        # Graphs and ragged entries must stay whole.
        return np.fromiter(values, object, len(values))
    if hasattr(values, "isna") and (gaps := np.asarray(values.isna())).any():
        return np.where(
            gaps, np.array(None), np.asarray(values, object)
        )  # A data frame's empty cells are NaN.
    return np.asarray(values)


def _from_json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"'{repeated}' is given twice")
    return entries


def _parsed(line: str, expected: Expected) -> Mapping[str, Any] | Invalid:
    try:
        return _record(_from_json(line), expected)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        return Invalid(f"this is not valid JSON: {cause}", "JSON Lines has one whole record on each line")


def _record(item: Any, expected: Expected) -> Mapping[str, Any]:
    if _is_atoms(item):
        return atoms_record(item)
    if _is_networkx(item):
        return {**item.graph, expected.bare: item}
    if not isinstance(item, Mapping):
        spatial = expected.spatial and not isinstance(item, str)
        return {POSITIONS if spatial else expected.bare: item}
    if "nodes" in item and expected.bare not in _GRAPH_KEYS[:3] and not _holds_graph(item.get(expected.bare)):
        # A graph in node-link form, with its labels beside its nodes or among its own attributes.
        attributes = item["graph"] if isinstance(item.get("graph"), Mapping) else {}
        beside = {key: value for key, value in item.items() if key not in _GRAPH_KEYS}
        return {**attributes, **beside, expected.bare: item} if isinstance(item["nodes"], list) else item
    return item


def _holds_graph(value: Any) -> bool:
    return _is_networkx(value) or (isinstance(value, Mapping) and "nodes" in value)


def _is_atoms(item: Any) -> bool:
    return hasattr(item, "get_atomic_numbers")


def _is_networkx(item: Any) -> bool:
    return hasattr(item, "is_multigraph")
