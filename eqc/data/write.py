"""From predictions to a file, in the input's order of records and of atoms."""

import csv
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from eqc.chem.elements import symbols
from eqc.chem.forces import FORCES, STRESS
from eqc.chem.units import gradient_unit, ratio
from eqc.data.dataset import Dataset
from eqc.data.fields import axes_of, entry_names
from eqc.data.frames import NO_ATOMS, Structure
from eqc.data.label_columns import label_keys
from eqc.data.labels import is_on_nodes
from eqc.data.names import bare_key, key
from eqc.data.readers.text import COMPRESSIONS, format_suffix
from eqc.data.readers.xyz import XYZ_SUFFIXES
from eqc.diagnostics import EqcError
from eqc.frontend.load import Spec
from eqc.ir.program import PRESENT, SPATIAL, Output
from eqc.ir.sets import GraphSet, Set
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, select
from eqc.samples.invalid import Invalid
from eqc.samples.ragged import Ragged
from eqc.samples.trees import tree_map

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_SKIPPED = "skipped"


@dataclass
class _Prediction:
    """What is written for one record of the input."""

    carried: dict[str, Any]
    skipped: str
    values: dict[str, Array] = field(default_factory=dict)
    per_atom: dict[str, Array] = field(default_factory=dict)
    frame: Structure | None = None


def as_cell(text: str) -> str:
    """Text that a spreadsheet shows rather than evaluates."""
    formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return "'" + text if formula and not _NUMBER.fullmatch(text) else text


def check_format(dataset: Dataset, path: Path) -> None:
    """Refuse a kind of file that could not take the predictions."""
    if format_suffix(path) not in _WRITERS:
        raise EqcError(f"cannot write predictions as {path}", help=f"end the name in {', '.join(_WRITERS)}")
    if format_suffix(path) in XYZ_SUFFIXES and not dataset.inputs.frames:
        raise EqcError(f"the input holds no structures to write to {path}", help="end the name in .csv")


def wants_forces(dataset: Dataset, path: str | Path) -> bool:
    return dataset.force_output is not None and format_suffix(Path(path)) in (*XYZ_SUFFIXES, ".jsonl")


def write_predictions(
    spec: Spec,
    dataset: Dataset,
    path: str | Path,
    outputs: Mapping[str, Any],
    forces: Batch | None = None,
    force_errors: Mapping[str, Batch] | None = None,
    *,
    classes: Mapping[str, Array] | None = None,
) -> None:
    """Write every record of the input. One that was skipped keeps its place, with the cause and no values.

    `force_errors` has trees like the forces, by name. `classes` are further columns, with a cell a sample.
    """
    path = Path(path)
    check_format(dataset, path)
    arrays = {name: outputs[name] for name in (*spec.program.outputs, STRESS) if name in outputs}
    arrays = {name: x if isinstance(x, Ragged) else np.asarray(x) for name, x in arrays.items()}
    arrays = in_file_order(dataset, spec.program.outputs, arrays)
    trees = {FORCES: forces, **(force_errors or {})}
    given = {name: tree for name, tree in trees.items() if tree}
    predictions = _predictions(spec, dataset, arrays, given, classes or {})
    opened = COMPRESSIONS.get(path.suffix.lower(), open)
    with opened(path, "wt", encoding="utf-8", errors="replace", newline="") as file:
        _WRITERS[format_suffix(path)](file, spec, dataset, predictions)


def _predictions(
    spec: Spec,
    dataset: Dataset,
    outputs: Mapping[str, Array],
    forces: Mapping[str, Batch],
    classes: Mapping[str, Array],
) -> Iterator[_Prediction]:
    records, frames = dataset.inputs.columns.records, dataset.inputs.frames
    carried = {name: records.columns[name] for name in carried_columns(spec, dataset)}
    causes = {skipped.row: skipped.cause for skipped in dataset.skipped}
    samples = np.full(records.count, -1)
    samples[dataset.rows] = np.arange(len(dataset))
    for row, sample in enumerate(map(int, samples)):
        if sample < 0 and row not in causes:
            continue
        found = _Prediction({name: cells[row] for name, cells in carried.items()}, causes.get(row, ""))
        found.carried |= {name: None if sample < 0 else x[sample] for name, x in classes.items()}
        with suppress(Invalid):
            found.frame = frames.read(row) if frames else None
        if sample >= 0:
            for name, output in spec.program.outputs.items():
                value = without_padding(output.dims, outputs[name], dataset.stored.inputs, sample)
                _add_output(found, dataset, output, value)
            if forces and STRESS in outputs and not np.isnan(stress := outputs[STRESS][sample]).any():
                found.values.setdefault(STRESS, stress)
            if forces and found.frame:
                for name, tree in select(forces, sample).items():
                    found.per_atom[name] = _atom_forces(spec, dataset, found.frame, tree)
        yield found


def carried_columns(spec: Spec, dataset: Dataset) -> list[str]:
    """Text and whole numbers that identify a record. Copied labels would pass for predictions."""
    records = dataset.inputs.columns.records
    written = {key(name) for output in spec.program.outputs.values() for name in _headings(dataset, output)}
    results = written | label_keys(dataset.inputs.columns) | {_SKIPPED, FORCES, "pbc"}

    def identifies(name: str) -> bool:
        first = next((value for value in records.columns[name] if value is not None), None)
        plain = isinstance(first, str | int | np.integer)
        return plain and results.isdisjoint((key(name), bare_key(name))) and not key(name).endswith("_unit")

    return [name for name in records.columns if identifies(name)]


def _add_output(found: _Prediction, dataset: Dataset, output: Output, value: Array) -> None:
    frames = dataset.inputs.frames
    if not frames or not found.frame or not _is_per_atom(dataset, output):
        found.values[output.name] = value
    elif (slots := frames.layout.slots_over(output.dims)) is None:
        found.per_atom[output.name] = value
    else:
        spread = np.full((frames.layout.size, *value.shape[slots.ndim :]), np.nan)
        spread[frames.order(found.frame)[slots]] = value
        found.per_atom[output.name] = spread


def _is_per_atom(dataset: Dataset, output: Output) -> bool:
    frames = dataset.inputs.frames
    return frames is not None and (is_on_nodes(output) or frames.layout.slots_over(output.dims) is not None)


def _atom_forces(spec: Spec, dataset: Dataset, frame: Structure, forces: Batch) -> Array:
    frames, output = dataset.inputs.frames, dataset.force_output
    assert frames is not None and output is not None
    own = gradient_unit(spec.data.units, output)
    scale = ratio(own, spec.data.units.get(FORCES, own)) or 1.0
    return frames.layout.per_atom(forces, frames.order(frame)) * scale


def _headings(dataset: Dataset, output: Output) -> list[str]:
    """A column for each entry, unless their number or their order changes from record to record."""
    if _is_per_atom(dataset, output) or any(isinstance(dim, GraphSet) for dim in output.dims):
        return [output.name]
    return entry_names(output.name, axes_of(output.dims, output.quantity in SPATIAL))


def _write_table(
    file: TextIO, spec: Spec, dataset: Dataset, predictions: Iterator[_Prediction], delimiter: str = ","
) -> None:
    headings = {name: _headings(dataset, output) for name, output in spec.program.outputs.items()}
    written = [heading for listed in headings.values() for heading in listed]
    writer = csv.writer(file, delimiter=delimiter)
    causes = [_SKIPPED] if dataset.skipped else []
    first = next(predictions)
    writer.writerow(map(as_cell, [*first.carried, *written, *causes]))
    for found in chain([first], predictions):
        cells: list[Any] = ["" if value is None else as_cell(str(value)) for value in found.carried.values()]
        values = found.values | found.per_atom
        for name, listed in headings.items():
            if found.skipped:
                cells += [""] * len(listed)
            elif listed == [name] and values[name].ndim:
                cells.append(json.dumps(_plain(values[name])))
            else:
                cells += values[name].ravel().tolist()
        writer.writerow([*cells, as_cell(found.skipped)] if causes else cells)


def _write_json_lines(file: TextIO, spec: Spec, dataset: Dataset, predictions: Iterator[_Prediction]) -> None:
    for found in predictions:
        values = {name: _plain(value) for name, value in (found.values | found.per_atom).items()}
        record = found.carried | values | ({_SKIPPED: found.skipped} if found.skipped else {})
        file.write(json.dumps(record, default=lambda value: np.asarray(value).tolist()) + "\n")


def _plain(values: Array) -> Any:
    return np.ma.masked_invalid(values).tolist()


def _write_xyz(file: TextIO, spec: Spec, dataset: Dataset, predictions: Iterator[_Prediction]) -> None:
    """ASE formats the values of the comment line, but not the atoms, which it rounds to eight decimals."""
    from ase.io.extxyz import key_val_dict_to_str

    units = {f"{name}_unit": unit for name, unit in {**dataset.units, **spec.data.units}.items()}
    for found in predictions:
        frame = found.frame or NO_ATOMS
        count = len(frame.numbers)
        arrays = {"pos": frame.positions} | {name: v.reshape(count, -1) for name, v in found.per_atom.items()}
        layout = "".join(f":{name}:R:{values.shape[1]}" for name, values in arrays.items())
        texts = found.carried | units | {_SKIPPED: found.skipped}
        pairs = [f"{_word(name)}={_word(text)}" for name, text in texts.items() if text not in (None, "")]
        results = {name: x if name == STRESS else x.ravel() for name, x in found.values.items()}
        lattice = {"Lattice": frame.cell.T} if frame.pbc.any() else {}  # ASE writes it column by column.
        pairs.append(key_val_dict_to_str(lattice | results | {"pbc": frame.pbc}))
        file.write(f"{count}\nProperties=species:S:1{layout} {' '.join(pairs)}\n")
        for number, values in zip(frame.numbers, np.hstack(list(arrays.values())).tolist(), strict=True):
            file.write(f"{symbols()[number]:2}{''.join(f' {value!r:>23}' for value in values)}\n")


def _word(value: Any) -> str:
    """Text for the comment line. ASE would leave a SMILES's `=` unquoted and lose its backslashes."""
    text = re.sub(r'(["\\])', r"\\\1", " ".join(str(value).split()))
    return text if re.fullmatch(r"[\w.+/-]+", text) else f'"{text}"'


_WRITERS: dict[str, Callable[[TextIO, Spec, Dataset, Iterator[_Prediction]], None]] = {
    ".csv": _write_table,
    ".tsv": partial(_write_table, delimiter="\t"),
    **dict.fromkeys(XYZ_SUFFIXES, _write_xyz),
    ".jsonl": _write_json_lines,
}


def without_padding(dims: Sequence[Set], values: Array, batch: Batch, sample: int) -> Array:
    """One sample's values."""
    value = values[sample]
    for axis, dim in enumerate(dims):
        if isinstance(dim, GraphSet):
            value = np.compress(batch[dim.graph][dim.part][PRESENT][sample], value, axis)
    return value


def in_file_order(
    dataset: Dataset, outputs: Mapping[str, Output], results: Mapping[str, Any]
) -> dict[str, Any]:
    """Outputs and trees of forces for all samples, with nodes and edges as the file's atoms number them."""
    frames = dataset.inputs.frames
    if not frames or not frames.ranks_nodes:
        return dict(results)
    structures = [frames.read(row) for row in dataset.rows.tolist()]

    def restored(dims: Sequence[Set], values: Array) -> Array:
        values = np.array(values[:])
        for sample, structure in enumerate(structures):
            for axis, dim in enumerate(dims):
                if isinstance(dim, GraphSet) and (indices := frames.file_indices(structure, dim)) is not None:
                    view = np.moveaxis(values[sample], axis, 0)
                    view[indices] = view[: len(indices)].copy()
        return values

    def forces(tree: Batch) -> Batch:
        graphs = tree.keys() & dataset.spec.program.graphs.keys()
        return tree | {g: tree_map(partial(restored, [GraphSet(g, "nodes")]), tree[g]) for g in graphs}

    return {
        name: forces(values) if isinstance(values, dict) else restored(outputs[name].dims, values)
        for name, values in results.items()
    }
