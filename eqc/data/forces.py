"""Force labels: which output they belong to, and their column, units and layout."""

import re
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from eqc.chem.forces import FORCES, atom_graph, is_spatial, position_inputs
from eqc.chem.units import gradient_unit, ratio
from eqc.data.columns import Columns, choose, ignore
from eqc.data.fields import Field, find_field
from eqc.data.frames import Frames
from eqc.data.inputs import FileInputs, Getter, Reading
from eqc.data.names import SYNONYMS, key, means
from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend.load import Spec
from eqc.ir.program import SPATIAL, Output, Program
from eqc.portable.arrays import Array
from eqc.samples.invalid import quoted

_LIKE_FORCES = re.compile(r"force|frc|(^|_)grad(ient)?s?(_|$)|^extra$|^f_?[xyz]$|^de_?d[rx]$")


def is_scalar(output: Output) -> bool:
    return not output.dims and output.quantity not in SPATIAL


def force_output(spec: Spec) -> str | None:
    """The output whose negative gradient by the positions is a force: by default, the energy."""
    scalars = [name for name, output in spec.program.outputs.items() if is_scalar(output)]
    if (name := spec.data.forces) is not None:
        if name not in scalars or not is_spatial(spec.program):
            title = f"forces need position inputs and an output that is one number, which '{name}' is not"
            raise EqcError(title, spec.locate("data", FORCES), help=did_you_mean(name, scalars))
        return name
    energies = [n for n in scalars if means(n, "energy") or means(spec.data.columns.get(n) or n, "energy")]
    # A model that predicts forces as an output of their own is compared with them directly.
    derived = is_spatial(spec.program) and FORCES not in spec.program.outputs
    return energies[0] if len(energies) == 1 and derived else None


def find_forces(inputs: FileInputs, stated_energy: str | None) -> Getter | None:
    """`stated_energy` is the unit that the file gives its energies: empty if none, None without energies."""
    columns = inputs.columns
    spec = columns.spec
    named, spatial = spec.data.columns.get(FORCES), is_spatial(spec.program)
    if named is False or FORCES in (*spec.program.outputs, *spec.program.inputs):
        return None
    if not (spatial or inputs.frames or named):
        return None
    output = force_output(spec)
    if output is None and not named and not _could_have_forces(columns):
        return None
    field = find_field(columns, FORCES, synonyms=(*SYNONYMS[FORCES], "gradient", *SYNONYMS["gradient"]))
    if field is None:
        _refuse_overlooked(columns)
        return None
    if output is None:
        raise _unusable(columns, field)
    scale = force_factor(spec, field) * _conversion(columns, inputs.frames, field, output, stated_energy)
    return _laid_out(spec.program, lambda reading, n: _vectors(field, reading, n) * scale)


def force_factor(spec: Spec, field: Field) -> float:
    return spec.data.force_scale * (-1 if means(field.name, "gradient") else 1)


def _could_have_forces(columns: Columns) -> bool:
    """False for a model that leaves the file's energies unread: the forces belong to those."""
    scalars = any(map(is_scalar, columns.spec.program.outputs.values()))
    return scalars and not any(means(column, "energy") for column in columns.free)


def _vectors(field: Field, reading: Reading, count: int) -> Array:
    if len(reading.order):
        return reading.frame.values(field, (3,))[reading.order]
    return field.array(reading.row, (count, 3))


def _laid_out(program: Program, vectors: Callable[[Reading, int], Array]) -> Getter:
    """From a vector for each slot or node to the layout of the positions in a batch."""
    declared = position_inputs(program)
    sizes = [prod(given.shape[:-1]) for given in declared]

    def by_input(reading: Reading) -> dict[str, Any]:
        parts = np.split(vectors(reading, sum(sizes)), np.cumsum(sizes)[:-1])
        return {given.name: part.reshape(given.shape) for given, part in zip(declared, parts, strict=True)}

    if declared or not (found := atom_graph(program)):
        return by_input
    graph, feature = found
    return lambda reading: {
        graph: {"nodes": {feature: vectors(reading, len(reading.sample[graph]["nodes"]))}}
    }


def _conversion(
    columns: Columns, frames: Frames | None, field: Field, output: str, stated_energy: str | None
) -> float:
    """The factor from the file's unit of force to the model's energy over its length."""
    energy, labelled = stated_energy or "", stated_energy is not None
    wanted, length = gradient_unit(columns.units, output), frames.stated_unit if frames else ""
    stated = columns.stated_unit(field.name, "f_unit", "force_unit", "force_units", "forces_unit")
    declared = columns.spec.data.units
    # The spec's unit of force goes with its other units, and gives way where the file contradicts those.
    pairs = ((energy, declared.get(output)), (length, declared.get("length")))
    if not stated and all(not own or not spec or ratio(own, spec) == 1 for own, spec in pairs):
        stated = declared.get(FORCES, "")
    given = bool(stated)
    if not stated and (energy or length):
        own_energy, _, own_length = wanted.rpartition("/")
        stated = f"{energy or own_energy}/{length or own_length}"
    if labelled and given and output not in columns.units and ratio(stated, wanted) not in (None, 1):
        raise EqcError(
            f"{columns.records.name}: the forces are in {stated}, but nothing gives the unit of '{output}'",
            help=f"name it, as with --set data.units.{output}={stated.rpartition('/')[0]}",
        )
    if stated or {output, "length"} <= columns.units.keys():
        columns.units[FORCES] = wanted
    adopted = columns.units.get(output) != columns.spec.data.units.get(output)
    if adopted and ratio(stated, wanted) not in (None, 1):
        columns.stated_forces = stated
    return columns.conversion(field.name, stated, wanted)


def _unusable(columns: Columns, field: Field) -> EqcError:
    if is_spatial(columns.spec.program):
        cause = "no output is known to be their energy"
        help = "name that output with --set data.forces=OUTPUT"
    else:
        cause = "the model has no positions to differentiate by"
        help = "give the nodes `r: position`, and write a distance as norm(e.source.r - e.target.r)"
    return EqcError(
        f"{columns.records.name}: the forces in {quoted(field.name)} cannot be trained on: {cause}",
        help=f"{help}; or {ignore(FORCES)}",
    )


def _refuse_overlooked(columns: Columns) -> None:
    """Stops at what looks like forces under another name. A single number such as `max_force` does not."""
    similar = [name for name in columns.free if _LIKE_FORCES.search(key(name))]
    vectors = [name for name in similar if _holds_vectors(columns.values(name)[0])]
    parts = [name for name in similar if re.search(r"(^f|_)[xyz]$|_\d+$", key(name))]
    if vectors or len(parts) >= 3:
        first = (vectors or parts)[0]
        help = choose(FORCES, first) if vectors else "put the forces in one array, 'forces'"
        title = f"{columns.records.name}: {quoted(first)} may hold forces, and eqc does not guess"
        raise EqcError(title, help=f"{help}; or {ignore(FORCES)}")


def _holds_vectors(value: Any) -> bool:
    if isinstance(value, str):
        return value.lstrip().startswith("[")
    shape = np.array(value, object).shape
    return bool(shape) and (shape[-1] == 3 or (len(shape) == 1 and shape[0] % 3 == 0))
