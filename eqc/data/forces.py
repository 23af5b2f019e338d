"""Force labels: which output they belong to, and their column, units and layout."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from eqc.data.columns import Columns, choose
from eqc.data.fields import Field, find_field
from eqc.data.frames import Frames
from eqc.data.inputs import Getter, Inputs, Reading
from eqc.data.names import SYNONYMS, is_spatial, means, position_features, position_inputs
from eqc.data.records import quoted
from eqc.data.units import gradient_unit, ratio
from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend.load import Spec
from eqc.ir.program import SPATIAL, Output, Program
from eqc.ir.tensor import Array

FORCES = "forces"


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


def find_forces(inputs: Inputs, stated_energy: str) -> Getter | None:
    """`stated_energy` is the unit that the file gives its energies, if it does."""
    columns = inputs.columns
    spec = columns.spec
    if (
        not is_spatial(spec.program)
        or FORCES in spec.program.outputs
        or spec.data.columns.get(FORCES) is False
    ):
        return None
    output = force_output(spec)
    field = find_field(columns, FORCES, synonyms=(*SYNONYMS[FORCES], "gradient", *SYNONYMS["gradient"]))
    if field is None or output is None:
        _mention_unused(columns, field, output)
        return None
    sign = -1 if means(field.name, "gradient") else 1
    scale = sign * _conversion(columns, inputs.frames, field, output, stated_energy)
    return _laid_out(spec.program, lambda reading, n: _vectors(field, reading, n) * scale)


def _vectors(field: Field, reading: Reading, count: int) -> Array:
    if len(reading.order):
        return np.asarray(reading.frame.values(field, reading.row, (3,))[reading.order])
    return field.array(reading.row, (count, 3))


def _laid_out(program: Program, vectors: Callable[[Reading, int], Array]) -> Getter:
    """From a vector for each slot or node to the layout of the positions in a batch."""
    declared = position_inputs(program)
    sizes = [prod(given.shape[:-1]) for given in declared]

    def by_input(reading: Reading) -> dict[str, Any]:
        parts = np.split(vectors(reading, sum(sizes)), np.cumsum(sizes)[:-1])
        return {given.name: part.reshape(given.shape) for given, part in zip(declared, parts, strict=True)}

    def by_node(reading: Reading) -> dict[str, Any]:
        graph = next(graph for graph in program.graphs.values() if position_features(graph))
        count = len(reading.sample[graph.name]["nodes"])
        return {graph.name: {"nodes": {position_features(graph)[0].name: vectors(reading, count)}}}

    return by_input if declared else by_node


def _conversion(columns: Columns, frames: Frames | None, field: Field, output: str, energy: str) -> float:
    wanted, length = gradient_unit(columns.units, output), frames.stated_unit if frames else ""
    stated = columns.stated_unit(field.name, "f_unit", "force_unit", "force_units", "forces_unit")
    if not stated and (energy or length):
        own_energy, _, own_length = wanted.rpartition("/")
        stated = f"{energy or own_energy}/{length or own_length}"
    stated = stated or columns.spec.data.units.get(FORCES, "")
    if stated or {output, "length"} <= columns.units.keys():
        columns.units[FORCES] = wanted
    adopted = columns.units.get(output) != columns.spec.data.units.get(output)
    if adopted and ratio(stated, wanted) not in (None, 1):
        columns.stated_forces = stated
    return columns.conversion(field.name, stated, wanted)


def _mention_unused(columns: Columns, field: Field | None, output: str | None) -> None:
    if field:
        help = "if they are the negative gradient of an output, name it with --set data.forces=OUTPUT"
        columns.warn(f"{quoted(field.name)} is not used", help)
    elif output and (
        similar := [name for name in columns.free if "force" in name.lower() or name == "extra"]
    ):
        columns.warn(f"{quoted(similar[0])} is not used as the forces", choose(FORCES, similar[0]))
