"""A sweep's tables: a row for each run, and the means and spreads over seeds."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from eqc.data.write import as_cell
from eqc.progress import tell
from eqc.train.folder import RunFolder
from eqc.train.trained import unchecked_warnings

Row = dict[str, Any]

RUNS, SUMMARY = "runs.csv", "summary.csv"
_OWN_COLUMNS = ("spec", "seed", "run", "runs", "status", "error", "failed", "weights", "seconds")


def row_of(key: Row, folder: RunFolder, failure: str | None) -> Row:
    if failure is not None:
        return key | {"run": folder.path.name, "status": "failed", "error": failure}
    metrics, info = folder.read_metrics(), folder.read_info()
    tell(unchecked_warnings(folder.path, info))
    row = key | {"run": folder.path.name, "status": "finished", "error": ""}
    row |= {"weights": metrics["weights"], "seconds": info["seconds"]}
    # train.loss and train.samples are both settings and results.
    return row | {f"measured.{name}" if name in key else name: x for name, x in _flat(metrics).items()}


def column_of(setting: str) -> str:
    """A constant with the name of a table's own column goes by its full name."""
    return f"constants.{setting}" if setting in _OWN_COLUMNS else setting


def _flat(metrics: Mapping[str, Any], prefix: str = "") -> Row:
    """The measured numbers, under names such as test.gap.mse."""
    row: Row = {}
    for name, value in metrics.items():
        if isinstance(value, dict):
            row |= _flat(value, f"{prefix}{name}.")
        elif prefix and not isinstance(value, str):
            row[prefix + name] = value
    return row


def summarise(rows: Sequence[Row], keys: Sequence[str]) -> list[Row]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(json.dumps([row[key] for key in keys], default=str), []).append(row)
    summary = []
    for group in groups.values():
        finished = [row for row in group if row["status"] == "finished"]
        line = {key: group[0][key] for key in keys}
        line |= {"runs": len(finished), "failed": len(group) - len(finished)}
        for name, first in (finished[0] if finished else {}).items():
            if name == "weights" or name.endswith(".samples"):
                line.setdefault(name, first)
            elif "." in name and name not in keys:
                values = [row[name] for row in finished if row[name] is not None]
                line[f"{name}.mean"] = fmean(values) if values else None
                line[f"{name}.std"] = stdev(values) if values[1:] else None
        summary.append(line)
    return summary


def as_csv(rows: Sequence[Row]) -> bytes:
    columns, text = list({column: None for row in rows for column in row}), io.StringIO()
    cells: list[list[Any]] = [columns, *([row.get(column) for column in columns] for row in rows)]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([as_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in cells)
    return text.getvalue().encode()
