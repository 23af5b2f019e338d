"""From a record to its labels: targets, classes, forces, stress and its part of the split.

A label that a record lacks is NaN.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from eqc.chem.forces import FORCES
from eqc.chem.molecules import is_molecule
from eqc.chem.units import size_of, spelt_out
from eqc.data.classes import two_classes
from eqc.data.columns import Columns
from eqc.data.dataset import NO_CLASS
from eqc.data.fields import Field, axes_of, field_of, find_field, label_position, reshaped, with_gaps
from eqc.data.forces import find_forces, force_factor, force_output, is_scalar
from eqc.data.frame_weights import weighted
from eqc.data.frames import Frames
from eqc.data.inputs import FileInputs, Getter, Reading
from eqc.data.label_columns import (
    ROWS_TO_RECOGNISE,
    columns_of_output_names,
    general_names,
    holds_single_values,
    refuse_overlooked_labels,
)
from eqc.data.names import SYNONYMS, is_unit, key
from eqc.data.stress import find_stress
from eqc.diagnostics import EqcError
from eqc.ir.program import SPATIAL, Output
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.samples.invalid import Invalid, quoted

_PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "validate", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class FileLabels:
    """The labels that a file has for a spec. Each getter reads one of them from a record.

    `trained_classes` are those that a trained model's outputs stand for, whichever of them the file has.
    """

    def __init__(self, inputs: FileInputs, trained_classes: Mapping[str, Sequence[str]]) -> None:
        self._trained_classes = trained_classes
        self._inputs, self._columns, self._spec = inputs, inputs.columns, inputs.columns.spec
        self.class_names: dict[str, tuple[str, ...]] = {}
        self.assumed_units: dict[str, str] = {}
        """Those that only the spec gives."""
        self._classes: dict[str, Getter] = {}
        self._targets: dict[str, Getter] = {}
        self._stated_energy = ""
        self._split = find_field(self._columns, "split")
        self._group = _group_field(self._columns) if self._columns.training else None
        for name, labels in self._spec.data.classes.items():
            if field := find_field(self._columns, name):
                self._add_classes(name, field, [str(label) for label in labels])
            elif self._columns.training:
                raise self._columns.missing(name)
        for name, output in self._spec.program.outputs.items():
            if name not in self._targets:
                self._add_target(output)
        if not self._targets:
            fitting, scored = columns_of_output_names(self._columns)
            if len(fitting) == 1:
                self._columns.warn(f"the classes are read from {quoted(fitting[0])}", severity="note")
                self._add_classes(fitting[0], field_of(self._columns, fitting[0], fitting), scored)
        if inputs.frames and not inputs.frames.stated_unit:
            self._assume_unit("length", "length")
        has_energies = force_output(self._spec) in self._targets
        self._forces = find_forces(inputs, self._stated_energy if has_energies else None)
        self._stress = find_stress(inputs, self._stated_energy)
        if self._targets or self._forces or self._stress or self._spec.train.minimise:
            refuse_overlooked_labels(self._columns, self._targets)

    def _assume_unit(self, name: str, column: str) -> None:
        if name in self._spec.data.units:
            self.assumed_units[name] = self._spec.data.units[name]
        elif unit := self._columns.records.default_units.get(column):
            self._columns.units.setdefault(name, unit)

    def read(self, reading: Reading) -> dict[str, Any]:
        """One record's labels, keyed by the fields of `Dataset`."""
        found: dict[str, Any] = {
            "targets": {name: get(reading) for name, get in self._targets.items()},
            "classes": {name: get(reading) for name, get in self._classes.items()},
        }
        if self._forces:
            found["forces"] = self._forces(reading)
        if self._stress:
            found["stress"] = self._stress(reading)
        if self._group:
            found["groups"] = str(self._group.raw(reading.row)).strip()
        if self._split:
            found["split"] = _part(self._split, reading.row)
        return found

    def _add_classes(self, name: str, field: Field, labels: Sequence[str]) -> None:
        """The scores are outputs named like the classes, one array, or one number for two classes."""

        def position(reading: Reading) -> int:
            if field.is_empty(reading.row):
                return NO_CLASS
            return label_position(field.name, np.squeeze(np.array(field.raw(reading.row), object)), labels)

        def chosen(entries: Any, reading: Reading) -> Any:
            found = position(reading)
            return (np.nan if found == NO_CLASS else 1.0) * (found == entries)

        outputs = self._spec.program.outputs
        owner = outputs.get(name) or (next(iter(outputs.values())) if len(outputs) == 1 else None)
        if all(label in outputs and is_scalar(outputs[label]) for label in labels):
            self._targets |= {label: partial(chosen, k) for k, label in enumerate(labels)}
        elif owner and is_scalar(owner) and len(labels) == 2:
            name, self._targets[owner.name] = owner.name, partial(chosen, 1)
        elif owner and [dim.size for dim in owner.dims] == [len(labels)]:
            name, self._targets[owner.name] = owner.name, partial(chosen, np.arange(len(labels)))
        else:
            help = f"name an output after each class, or declare one output '{name}[{len(labels)}]'"
            span = self._spec.locate("data", "classes", name)
            raise EqcError(f"no output scores the classes of '{name}'", span, help=help)
        self.class_names[name], self._classes[name] = tuple(labels), position

    def _add_target(self, output: Output) -> None:
        name = output.name
        on_graph = next((dim for dim in output.dims if isinstance(dim, GraphSet)), None)
        synonyms = SYNONYMS.get(name.lower(), ()) if self._inputs.frames else ()
        synonyms += general_names(self._columns, output) if len(self._spec.program.outputs) == 1 else ()
        forces = name == FORCES
        synonyms += ("gradient", *SYNONYMS["gradient"]) if forces else ()
        axes = () if on_graph else axes_of(output.dims, output.quantity in SPATIAL)
        field = find_field(self._columns, name, axes, synonyms)
        if field is None:
            if on_graph and self._has_attribute(on_graph, name):
                self._targets[name] = partial(_from_attributes, output, on_graph)
        elif len(axes) == len(output.dims) == 1 and len(axes[0]) > 1 and holds_single_values(field):
            self._add_classes(name, field, axes[0])
        elif is_scalar(output) and (classes := self._two_classes(name, field)):
            self._add_classes(name, field, classes)
        else:
            field = weighted(self._columns, field, "energy" if name == force_output(self._spec) else name)
            scale = self._conversion(name, field) * (force_factor(self._spec, field) if forces else 1)
            read, is_empty = self._from_column(output, replace(field, optional=True)), field.is_empty
            self._targets[name] = lambda reading: (
                np.full(_shape(output, reading), np.nan) if is_empty(reading.row) else read(reading) * scale
            )

    def _two_classes(self, name: str, field: Field) -> Sequence[str] | None:
        if self._columns.training:
            return two_classes(self._spec, name, field)
        classes = self._trained_classes.get(name)
        # Under a loss that the spec names, labels that are numbers may also be probabilities.
        return None if classes and classes[-1] == "1" and self._spec.train.loss else classes

    def _from_column(self, output: Output, field: Field) -> Getter:
        frames = self._inputs.frames
        if frames and (slots := frames.layout.slots_over(output.dims)) is not None:
            each = (3,) if output.quantity in SPATIAL else ()
            return lambda reading: reading.frame.values(field, each)[reading.order[slots]]
        if is_scalar(output):
            return lambda reading: field.number(reading.row)
        if frames:
            return partial(_on_structure, frames, output, field)
        if is_on_nodes(output):
            return partial(self._on_nodes, output, field)
        return lambda reading: field.array(reading.row, _shape(output, reading))

    def _on_nodes(self, output: Output, field: Field, reading: Reading) -> Array:
        shape, values = _shape(output, reading), field.numbers(reading.row)
        graphs = self._inputs.graphs.values()
        surplus = values.size > prod(shape) and not self._spec.data.explicit_hydrogens
        if surplus and any(is_molecule(graph.field.raw(reading.row)) for graph in graphs):
            raise Invalid(
                f"'{field.name}' has shape {values.shape}, but there are {shape[0]} heavy atoms",
                "if the hydrogens have labels too, use --set data.explicit_hydrogens=true",
            )
        return reshaped(field.name, values, shape)

    def _has_attribute(self, part: GraphSet, name: str) -> bool:
        for row in range(min(self._columns.records.count, ROWS_TO_RECOGNISE)):
            with suppress(Invalid):
                if any(name in item for item in self._inputs.read(row).sample[part.graph].get(part.part, ())):
                    return True
        return False

    def _conversion(self, name: str, field: Field) -> float:
        columns, is_energy = self._columns, name == force_output(self._spec)
        keys = ("e_unit", "unit", "units") if is_energy or len(self._spec.program.outputs) == 1 else ()
        stated = columns.stated_unit(field.name, f"{key(name)}_unit", *keys)
        stated = spelt_out(stated, "energy" if is_energy else key(name))
        if size := size_of(stated):
            columns.adopt_unit(name, "eV" if is_energy and size[0] != "energy" else stated)
            self._stated_energy = stated if is_energy else self._stated_energy
        elif not stated:
            self._assume_unit(name, field.name)
        elif is_unit(stated) and size_of(wanted := columns.units.get(name, "")):
            title = f"{quoted(field.name)} is in {stated}, which eqc cannot convert to {wanted}"
            help = f'convert the file, or keep its unit with --set data.units.{name}="{stated}"'
            raise columns.error(title, help)
        return columns.conversion(field.name, stated, columns.units.get(name))


def _on_structure(frames: Frames, output: Output, field: Field, reading: Reading) -> Array:
    """The file's values, moved to where the model has their nodes and edges."""
    frame, shape = reading.frame, _shape(output, reading)
    values = frame.values(field, shape[1:]) if is_on_nodes(output) else field.array(reading.row, shape)
    for axis, dim in enumerate(output.dims):
        if (indices := frames.file_indices(frame, dim)) is not None:
            values = values.take(indices, axis)
    return values


def is_on_nodes(output: Output) -> bool:
    return any(isinstance(dim, GraphSet) and dim.part == "nodes" for dim in output.dims[:1])


def _shape(output: Output, reading: Reading) -> tuple[int, ...]:
    sample, dims = reading.sample, output.dims
    lengths = tuple(len(sample[d.graph][d.part]) if isinstance(d, GraphSet) else d.size or 0 for d in dims)
    return (*lengths, 3) if output.quantity in SPATIAL else lengths


def _from_attributes(output: Output, part: GraphSet, reading: Reading) -> Array:
    name, items = output.name, reading.sample[part.graph][part.part]
    shape = _shape(output, reading)
    labels = np.full(shape, np.nan)
    if given := [k for k, item in enumerate(items) if item.get(name) is not None]:
        values = with_gaps(name, [items[k][name] for k in given])
        labels[given] = reshaped(name, values, (len(given), *shape[1:]))
    return labels


def _group_field(columns: Columns) -> Field | None:
    if (wanted := columns.spec.train.split.group) is None:
        return None
    names = columns.records.names
    found = [wanted] if wanted in names else [name for name in names if key(name) == key(wanted)]
    if len(found) != 1:
        raise columns.missing(wanted, "name the column whose equal values must stay in one part")
    return field_of(columns, wanted, found)


def _part(field: Field, row: int) -> str:
    value = field.raw(row)
    if (part := _PARTS.get(key(str(value)))) is None:
        help = "to have eqc split the data itself, use --set data.columns.split=false"
        raise Invalid(f"'{field.name}' is {quoted(value)}, which is not train, validation or test", help)
    return part
