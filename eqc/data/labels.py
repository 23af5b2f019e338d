"""From a record to its labels: targets, classes, forces and its part of the split."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from eqc.data.columns import Columns, choose
from eqc.data.fields import Field, axes_of, field_of, find_field, finite, label_position, reshaped
from eqc.data.inputs import Inputs, Reading
from eqc.data.names import SYNONYMS, is_spatial, key, means, position_features, position_inputs
from eqc.data.records import Invalid, is_blank, quoted
from eqc.data.units import gradient_unit
from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend.load import Spec
from eqc.ir.program import SPATIAL, Output, shape_of
from eqc.ir.sets import GraphSet, Labels
from eqc.ir.tensor import Array

Getter = Callable[[Reading], Any]

PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "validate", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_ROWS_TO_RECOGNISE = 20


def force_output(spec: Spec) -> str | None:
    """The output whose negative gradient by the positions is a force."""
    scalars = [name for name, output in spec.program.outputs.items() if is_scalar(output)]
    if (name := spec.data.forces) is not None:
        if name not in scalars or not is_spatial(spec.program):
            title = f"forces need position inputs and an output that is one number, which '{name}' is not"
            raise EqcError(title, spec.locate("data", "forces"), help=did_you_mean(name, scalars))
        return name
    energies = [
        name for name in scalars if means(spec.data.columns.get(name) or name, "energy") or name == "energy"
    ]
    return energies[0] if len(energies) == 1 and is_spatial(spec.program) else None


def is_scalar(output: Output) -> bool:
    return not output.dims and output.quantity not in SPATIAL


class FileLabels:
    """The labels that a file has for a spec. Each getter reads one of them from a record."""

    def __init__(self, columns: Columns, inputs: Inputs) -> None:
        self._columns, self._inputs, self._spec = columns, inputs, columns.spec
        self.class_names: dict[str, tuple[str, ...]] = {}
        self.classes: dict[str, Getter] = {}
        self.targets: dict[str, Getter] = {}
        self._stated_energy = ""
        split = find_field(columns, "split")
        self.split: Getter | None = (lambda reading: _part(split, reading.row)) if split else None
        for name, labels in self._spec.data.classes.items():
            if (field := find_field(columns, name)) is None:
                raise columns.missing(name)
            self._add_classes(name, field, [str(label) for label in labels])
        for name, output in self._spec.program.outputs.items():
            if name not in self.targets:
                self._add_target(output)
        if not self.targets and not self.classes:
            self._add_column_of_output_names()
        self.forces = self._forces()

    def read(self, reading: Reading) -> dict[str, Any]:
        """Under the names of Dataset's fields."""
        found = {
            "targets": {name: get(reading) for name, get in self.targets.items()},
            "classes": {name: get(reading) for name, get in self.classes.items()},
        }
        return found | {
            name: get(reading) for name, get in (("forces", self.forces), ("split", self.split)) if get
        }

    def _add_classes(self, name: str, field: Field, labels: Sequence[str]) -> None:
        def position(reading: Reading) -> int:
            return label_position(field.name, np.squeeze(np.array(field.raw(reading.row), object)), labels)

        self.class_names[name], self.classes[name] = tuple(labels), position
        outputs, one_hot = self._spec.program.outputs, np.eye(len(labels))
        over_classes = [o for o in outputs.values() if [dim.size for dim in o.dims] == [len(labels)]]
        if all(label in outputs and is_scalar(outputs[label]) for label in labels):
            for k, label in enumerate(labels):
                self.targets[label] = lambda reading, k=k: one_hot[position(reading), k]  # type: ignore[misc]
        elif name in outputs and is_scalar(outputs[name]):
            self.targets[name] = lambda reading: float(position(reading))
        elif owners := [o for o in over_classes if o.name == name or len(outputs) == 1]:
            self.targets[owners[0].name] = lambda reading: one_hot[position(reading)]

    def _add_column_of_output_names(self) -> None:
        """A column such as `winner`, each of whose cells names an output or a label of the only one."""
        outputs = list(self._spec.program.outputs.values())
        labels: Sequence[str] = [output.name for output in outputs if is_scalar(output)]
        if len(outputs) == 1 and len(outputs[0].dims) == 1 and isinstance(outputs[0].dims[0], Labels):
            labels = outputs[0].dims[0].labels
        known = {label.casefold() for label in labels}
        fitting = [
            column for column in self._columns.free if known & _opening_texts(self._columns.values(column))
        ]
        if len(fitting) == 1 and len(labels) > 1:
            self._add_classes(fitting[0], field_of(self._columns, fitting[0], fitting), labels)

    def _add_target(self, output: Output) -> None:
        name, columns = output.name, self._columns
        varying = any(isinstance(dim, GraphSet) for dim in output.dims)
        synonyms = SYNONYMS.get(name.lower(), ()) if self._inputs.frames else ()
        synonyms += ("label", *SYNONYMS["label"]) if len(self._spec.program.outputs) == 1 else ()
        axes = () if varying else axes_of(output.dims, output.quantity in SPATIAL)
        field = find_field(columns, name, axes, synonyms)
        if varying:
            self._add_graph_target(output, field)
        elif field and len(axes) == 1 and output.dims and len(axes[0]) > 1 and _holds_single_values(field):
            self._add_classes(name, field, axes[0])
        elif field:
            scale, read = self._scale(name, field), self._fixed_target(output, field)
            self.targets[name] = lambda reading: read(reading) * scale

    def _fixed_target(self, output: Output, field: Field) -> Getter:
        each = (3,) if output.quantity in SPATIAL else ()
        frames = self._inputs.frames
        if frames and (slots := frames.layout.slots_over(output.dims)) is not None:
            return lambda reading: reading.frame.values(field, reading.row, each)[reading.order[slots]]
        shape = shape_of(output.dims) + each
        return lambda reading: field.array(reading.row, shape)

    def _add_graph_target(self, output: Output, field: Field | None) -> None:
        """Labels on nodes or edges: in a column, or as their attributes."""
        name, each = output.name, (3,) if output.quantity in SPATIAL else ()
        first = output.dims[0]

        def shape(reading: Reading) -> tuple[int, ...]:
            return tuple(_length(dim, reading) for dim in output.dims) + each

        def from_column(reading: Reading) -> Array:
            assert field is not None
            if reading.frame and isinstance(first, GraphSet) and first.part == "nodes":
                return reading.frame.values(field, reading.row, shape(reading)[1:])
            return field.array(reading.row, shape(reading))

        def from_attributes(reading: Reading) -> Array:
            items = reading.sample[first.graph][first.part]
            if not all(name in item for item in items):
                raise Invalid(f"'{name}' is missing from some of the {first.part}")
            return reshaped(name, finite(name, [item[name] for item in items]), shape(reading))

        if field:
            self.targets[name] = from_column
        elif isinstance(first, GraphSet) and self._has_attribute(first, name):
            self.targets[name] = from_attributes

    def _has_attribute(self, part: GraphSet, name: str) -> bool:
        for row in range(min(self._columns.records.count, _ROWS_TO_RECOGNISE)):
            try:
                items = self._inputs.read(row).sample[part.graph].get(part.part, ())
            except Invalid:
                continue
            if any(name in item for item in items):
                return True
        return False

    def _scale(self, name: str, field: Field) -> float:
        columns, is_energy = self._columns, name == force_output(self._spec)
        stated = columns.stated_unit(field.name, f"{key(name)}_unit", *(("e_unit",) if is_energy else ()))
        if is_energy and stated:
            # A force field that declares no units works in ASE's, whichever file it is given.
            self._stated_energy = stated
            columns.units.setdefault(name, "eV")
        scale = columns.conversion(field.name, stated, columns.units.get(name))
        if stated:
            columns.units.setdefault(name, stated)
        return scale

    def _forces(self) -> Getter | None:
        columns, frames, output = self._columns, self._inputs.frames, force_output(self._spec)
        if not is_spatial(self._spec.program) or self._spec.data.columns.get("forces") is False:
            return None
        field = find_field(columns, "forces", synonyms=(*SYNONYMS["forces"], "gradient", "gradients"))
        if field is None or output is None or "forces" in self._spec.program.outputs:
            self._mention_unused_forces(field, output)
            return None
        scale = self._force_scale(field, output) * (-1 if means(field.name, "gradient") else 1)
        program = self._spec.program

        def read(reading: Reading) -> dict[str, Any]:
            if frames and reading.frame and frames.layout.size:
                return frames.layout.inputs(
                    reading.frame.values(field, reading.row, (3,))[reading.order] * scale
                )
            if graph := next((graph for graph in program.graphs.values() if position_features(graph)), None):
                count = len(reading.sample[graph.name]["nodes"])
                forces = (
                    reading.frame.values(field, reading.row, (3,))
                    if reading.frame
                    else field.array(reading.row, (count, 3))
                )
                return {graph.name: {"nodes": {position_features(graph)[0].name: forces * scale}}}
            # Positions that came input by input have their forces in the same order.
            inputs = position_inputs(program)
            sizes = [int(np.prod(given.shape[:-1])) for given in inputs]
            parts = np.split(field.array(reading.row, (sum(sizes), 3)) * scale, np.cumsum(sizes)[:-1])
            return {given.name: part.reshape(given.shape) for given, part in zip(inputs, parts, strict=True)}

        return read

    def _force_scale(self, field: Field, output: str) -> float:
        columns, frames = self._columns, self._inputs.frames
        wanted = gradient_unit(self._spec, output)
        energy, _, length = wanted.rpartition("/")
        stated = columns.stated_unit(field.name, "f_unit", "force_unit", "force_units", "forces_unit")
        if not stated and (self._stated_energy or (frames and frames.stated_unit)):
            stated = f"{self._stated_energy or energy}/{(frames and frames.stated_unit) or length}"
        stated = stated or self._spec.data.units.get("forces", "")
        if stated or {output, "length"} <= columns.units.keys():
            columns.units["forces"] = wanted
        return columns.conversion(field.name, stated, wanted)

    def _mention_unused_forces(self, field: Field | None, output: str | None) -> None:
        if "forces" in self._spec.program.outputs:
            return
        if field:
            help = "if they are the negative gradient of an output, name it with --set data.forces=OUTPUT"
            self._columns.warn(f"{quoted(field.name)} is not used", help)
        elif output and (similar := [c for c in self._columns.free if "force" in c.lower() or c == "extra"]):
            self._columns.warn(
                f"{quoted(similar[0])} is not used as the forces", choose("forces", similar[0])
            )


def _length(dim: Any, reading: Reading) -> int:
    if not isinstance(dim, GraphSet):
        return int(dim.size)
    graph = reading.sample[dim.graph]
    return (
        len(graph["nodes"]) if dim.part == "nodes" else len(graph["edges"]) * (2 if dim.part == "arcs" else 1)
    )


def _part(field: Field, row: int) -> str:
    value = field.raw(row)
    if (part := PARTS.get(key(str(value)))) is None:
        help = "to have eqc split the data itself, use --set data.columns.split=false"
        raise Invalid(f"'{field.name}' is {quoted(value)}, which is not train, validation or test", help)
    return part


def _opening_texts(values: Sequence[Any]) -> set[str]:
    opening = (values[row] for row in range(min(len(values), _ROWS_TO_RECOGNISE)))
    return {value.strip().casefold() for value in opening if isinstance(value, str)}


def _holds_single_values(field: Field) -> bool:
    first = next((value for value in field.cells[0] if not is_blank(value)), None)
    if isinstance(first, str):
        return len(field.cells) == 1 and not first.lstrip().startswith("[")
    return len(field.cells) == 1 and np.array(first, object).size == 1
