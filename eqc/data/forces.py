"""Force labels: their output, column, units and layout, and their refusal if they contradict the energies."""

import re
from typing import Any

import numpy as np

from eqc.chem.consistency import Conformers, Slope, contradiction
from eqc.chem.forces import FORCES, atom_graph, atom_vectors, cutoff_graph, is_spatial, position_inputs
from eqc.chem.layout import AtomLayout
from eqc.chem.units import gradient_unit, mistakes_between, ratio
from eqc.data.columns import Columns, choose, ignore
from eqc.data.dataset import Dataset
from eqc.data.fields import Field, find_field
from eqc.data.frame_weights import weighted
from eqc.data.inputs import FileInputs, Getter, Reading
from eqc.data.names import SYNONYMS, key, means
from eqc.data.records import first_filled
from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend.load import Spec
from eqc.ir.program import CELL, PBC, PRESENT, SPATIAL, Output
from eqc.portable.arrays import Array
from eqc.samples.invalid import quoted

_LIKE_FORCES = re.compile(r"force|frc|(^|_)grad(ient)?s?(_|$)|^extra$|^f_?([xyz]|xyz)$|^de_?d[rx]$")
_MOST_COMPARED, _CONSECUTIVE = 400, 20
"""A large data set is sampled in runs of consecutive frames, which keep a trajectory's short steps."""
_ROUGHLY = 1.3
"""Forces of the wrong sign that are this near the right size are taken to have no other fault."""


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
    scale = force_factor(spec, field) * _conversion(columns, field, output, stated_energy)
    return _laid_out(spec, weighted(columns, field, FORCES), scale)


def force_factor(spec: Spec, field: Field) -> float:
    return spec.data.force_scale * (-1 if means(field.name, "gradient") else 1)


def _could_have_forces(columns: Columns) -> bool:
    """False for a model that leaves the file's energies unread: the forces belong to those."""
    scalars = any(map(is_scalar, columns.spec.program.outputs.values()))
    return scalars and not any(means(column, "energy") for column in columns.free)


def _laid_out(spec: Spec, field: Field, scale: float) -> Getter:
    """Reads a vector for each slot or node, into the layout of the positions in a batch."""
    layout, on_graph = AtomLayout(spec), atom_graph(spec.program)

    def vectors(reading: Reading, count: int) -> Array:
        if field.is_empty(reading.row):
            return np.full((count, 3), np.nan)
        if len(reading.order):
            return reading.frame.values(field, (3,))[reading.order] * scale
        return field.array(reading.row, (count, 3)) * scale

    if layout.size or not on_graph:
        return lambda reading: layout.inputs(vectors(reading, layout.size))
    graph, name = on_graph
    return lambda reading: {graph: {"nodes": {name: vectors(reading, len(reading.sample[graph]["nodes"]))}}}


def _conversion(columns: Columns, field: Field, output: str, stated_energy: str | None) -> float:
    """The factor from the file's unit of force to the model's energy over its length."""
    energy, labelled = stated_energy or "", stated_energy is not None
    wanted, length = gradient_unit(columns.units, output), columns.stated_length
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
        help = f"name it, as with --set data.units.{output}={stated.rpartition('/')[0]}"
        raise columns.error(f"the forces are in {stated}, but nothing gives the unit of '{output}'", help)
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
    title = f"the forces in {quoted(field.name)} cannot be trained on: {cause}"
    return columns.error(title, f"{help}; or {ignore(FORCES)}")


def _refuse_overlooked(columns: Columns) -> None:
    """Stops at what looks like forces under another name. A single number such as `max_force` does not."""
    similar = [name for name in columns.free if _LIKE_FORCES.search(key(name))]
    vectors = [name for name in similar if _holds_vectors(first_filled(columns.values(name)))]
    parts = [name for name in similar if re.search(r"(^f|_)[xyz]$|_\d+$", key(name))]
    if vectors or len(parts) >= 3:
        first = (vectors or parts)[0]
        help = choose(FORCES, first) if vectors else "put the forces in one array, 'forces'"
        title = f"{quoted(first)} may hold forces, and eqc does not guess"
        raise columns.error(title, f"{help}; or {ignore(FORCES)}")


def _holds_vectors(value: Any) -> bool:
    if isinstance(value, str):
        return value.lstrip().startswith("[")
    shape = np.array(value, object).shape
    return bool(shape) and (shape[-1] == 3 or (len(shape) == 1 and shape[0] % 3 == 0))


def refuse_contradicting_forces(dataset: Dataset) -> None:
    if not dataset.stored.forces or dataset.force_output not in dataset.stored.targets:
        return
    labelled = dataset.has_labels()
    both = np.flatnonzero(labelled[FORCES] & labelled[str(dataset.force_output)])
    if len(both) and (slope := contradiction(_comparable(dataset, both))):
        raise _refusal(dataset, slope)


def _refusal(dataset: Dataset, slope: Slope) -> EqcError:
    """Names the factor, and any mix-up of units that would explain it."""
    data, units, output = dataset.spec.data, dataset.units, str(dataset.force_output)
    faults = ["have the wrong sign"] if slope.factor < 0 else []
    notes = [f"they measure {slope.low:.3g} to {slope.high:.3g} times the size of the energies' gradient"]
    if slope.factor < 0 and slope.low / _ROUGHLY <= 1 <= slope.high * _ROUGHLY:
        factor = 1.0
    else:
        # A mix-up of units has an exact factor, where the estimate has an error.
        size, slack = abs(slope.factor), 1.03 * (slope.high / slope.low) ** 0.25
        low, high = slope.low / slack, slope.high * slack
        mistakes = mistakes_between(low, high, units.get(output), units.get("length", "Å"))
        mistakes.sort(key=lambda mistake: abs(np.log(mistake.factor / size)))
        factor = mistakes[0].factor if mistakes else float(f"{size:.3g}")
        shown = f"{max(factor, 1 / factor):.4g} times too {'large' if factor > 1 else 'small'}"
        faults.append(f"are {shown}" if len(mistakes) == 1 else f"are about {shown}")
        if slope.factor > 0 and data.force_scale == 1 and FORCES not in data.units:
            notes += [
                f"a factor of {mistake.factor:.4g} would come of other units; if so, give those instead, as "
                f"data.units: {{{output}: {mistake.energy}, forces: {mistake.forces}}}"
                for mistake in mistakes[:4]
            ]
        if any(low <= len(numbers) <= high for numbers, _ in dataset.take([0]).structures()):
            notes.append(
                "that is about the number of atoms: if the energies are per atom, multiply those instead"
            )
    scale = data.force_scale * np.sign(slope.factor) / factor
    return EqcError(
        f"{dataset.name}: the forces contradict the energies: they {' and '.join(faults)}",
        help=f"correct them with --set data.force_scale={scale:.7g}",
        notes=(*notes, "`columns: {forces: false}` in the data section leaves the forces out"),
    )


def _comparable(dataset: Dataset, samples: Array) -> list[Conformers]:
    """Groups of structures of one formula whose other inputs, such as a charge or a cell, are equal too."""
    if len(samples) > _MOST_COMPARED:
        starts = np.linspace(0, len(samples) - _CONSECUTIVE, _MOST_COMPARED // _CONSECUTIVE).astype(int)
        samples = samples[(starts[:, None] + np.arange(_CONSECUTIVE)).ravel()]
    dataset = dataset.take(samples)
    program, frames = dataset.spec.program, dataset.inputs.frames
    forces, positions = atom_vectors(program, dataset.forces), atom_vectors(program, dataset.batch)
    placed = {given.name for given in position_inputs(program)}
    others = [name for name in dataset.inputs.fields if name not in placed and name not in program.graphs]
    alike = [dataset.batch[name] for name in others]
    periodic = np.zeros(len(dataset), bool)
    if graph := cutoff_graph(program):
        alike.append(dataset.batch[graph.name][CELL])
        periodic = dataset.batch[graph.name][PBC].any(axis=1)
    groups: dict[tuple[bool, bytes], list[tuple[Array, Array, Array, float]]] = {}
    for k, energy in enumerate(dataset.targets[str(dataset.force_output)]):
        if frames:
            frame = frames.read(int(dataset.rows[k]))
            numbers = frame.numbers[frames.order(frame)]
        elif not placed and (found := atom_graph(program)):
            numbers = np.zeros(dataset.batch[found[0]]["nodes"][PRESENT][k].sum(), int)
        else:
            numbers = np.zeros(positions.shape[1], int)
        order = numbers.argsort(kind="stable")
        kind = bool(periodic[k]), b"|".join([numbers[order].tobytes(), *(x[k].tobytes() for x in alike)])
        groups.setdefault(kind, []).append((numbers[order], positions[k, order], forces[k, order], energy))
    conformers = []
    for (is_periodic, _), group in groups.items():
        elements, places, pulls, energies = map(np.array, zip(*group, strict=True))
        conformers.append(Conformers(elements[0], places, pulls, energies, is_periodic))
    return conformers
