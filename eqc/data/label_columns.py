"""Telling by their names and cells which columns hold labels, where no name in the spec matches exactly."""

import re
from collections.abc import Container, Sequence
from itertools import islice
from typing import Any

import numpy as np

from eqc.data.columns import Columns, choose, ignore
from eqc.data.fields import Field
from eqc.data.forces import force_output, is_scalar
from eqc.data.names import SYNONYMS, bare_key, key
from eqc.data.records import first_filled, is_blank
from eqc.diagnostics import EqcError
from eqc.ir.program import Output
from eqc.ir.sets import Labels
from eqc.samples.invalid import quoted

ROWS_TO_RECOGNISE = 20
_LIKE_ENERGY = re.compile(r"energ|^e(_|tot|pot|scf|dft)|^u(_\d+)?$|^pe$")
_FRACTION = re.compile(r"\s*[-+−]?\d*[.,]0*[1-9]\d*([eE][-+]?\d+)?\s*$")


def refuse_overlooked_labels(columns: Columns, labelled: Container[str]) -> None:
    """An output with no column, beside one of a similar name, would silently stay untrained."""
    for name in columns.spec.program.outputs:
        settled = name in labelled or name in columns.spec.data.columns or len(name) == 1
        if not settled and (similar := columns.mentioning(name) or _resembling(columns, name)):
            raise EqcError(
                f"{columns.records.name} has no column for '{name}', and eqc does not guess "
                f"whether it is {' or '.join(map(quoted, similar[:5]))}",
                help=f"{choose(name, similar[0])}; or {ignore(name)}",
            )


def _resembling(columns: Columns, name: str) -> list[str]:
    """Unused measurements with the name run into theirs, as in `TotalEnergy`, or named like an energy."""
    energy = name == force_output(columns.spec)
    return [
        column
        for column in columns.free
        if (len(name) > 3 and key(name) in key(column)) or (energy and _LIKE_ENERGY.search(key(column)))
        if _holds_fractions(columns.values(column))
    ]


def general_names(columns: Columns, output: Output) -> tuple[str, ...]:
    """Which of `target`, `label`, `y` and `class` can only mean the model's one output."""
    if len(output.name) > 1 and columns.mentioning(output.name):
        return ()
    general = ("label", *SYNONYMS["label"])
    if not is_scalar(output):
        return general
    others = [name for name in columns.free if bare_key(name) not in general and key(name) not in general]
    if any(key(name) in ("x", "z") or _holds_fractions(columns.values(name)) for name in others):
        return ("target", "targets")
    classes = [columns.values(name) for name in columns.free if key(name) == "class"]
    many = any(len({str(value) for value in values if not is_blank(value)}) > 2 for values in classes)
    return tuple(name for name in general if name != "class" or not many)


def _holds_fractions(values: Sequence[Any]) -> bool:
    """Whether a column looks like a measurement rather than an identifier."""
    return any(
        isinstance(value, str | float | np.floating) and _FRACTION.match(str(value))
        for value in islice(values, ROWS_TO_RECOGNISE)
    )


def columns_of_output_names(columns: Columns) -> tuple[list[str], Sequence[str]]:
    """Columns such as `winner` whose cells name outputs, or entries of the only output; and those names."""
    outputs = list(columns.spec.program.outputs.values())
    labels: Sequence[str] = [output.name for output in outputs if is_scalar(output)]
    if len(outputs) == 1 and len(outputs[0].dims) == 1 and isinstance(outputs[0].dims[0], Labels):
        labels = outputs[0].dims[0].labels
    known = {label.casefold() for label in labels if len(labels) > 1}
    return [name for name in columns.free if known & _opening_texts(columns.values(name))], labels


def label_keys(columns: Columns) -> set[str]:
    """The keys of the columns that training would take for labels, in a file that was read without them."""
    outputs, data = columns.spec.program.outputs, columns.spec.data
    names = [*outputs, *data.classes]
    keys = {key(name) for name in (*names, *(data.columns.get(name) or name for name in names))}
    if len(outputs) == 1 and keys.isdisjoint(map(bare_key, columns.free)):
        keys |= {"label", *SYNONYMS["label"]}
    return keys | set(map(key, columns_of_output_names(columns)[0]))


def _opening_texts(values: Sequence[Any]) -> set[str]:
    opening = islice(values, ROWS_TO_RECOGNISE)
    return {value.strip().casefold() for value in opening if isinstance(value, str)}


def holds_single_values(field: Field) -> bool:
    first = first_filled(field.parts[0].cells)
    listed = first.lstrip().startswith("[") if isinstance(first, str) else np.array(first, object).size != 1
    return len(field.parts) == 1 and not listed
