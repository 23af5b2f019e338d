"""Refusing a data set whose forces are not the negative gradient of its energies."""

import numpy as np

from eqc.chem.consistency import Labelled, Slope, contradiction
from eqc.chem.forces import FORCES, atom_graph, atom_vectors, position_inputs
from eqc.chem.units import mistakes_between
from eqc.data.dataset import Dataset
from eqc.diagnostics import EqcError
from eqc.ir.program import PRESENT

_MOST_COMPARED, _CONSECUTIVE = 400, 20
"""A large data set is sampled in runs of consecutive frames, which keep a trajectory's short steps."""
_ROUGHLY = 1.3
"""Forces of the wrong sign that are this near the right size are taken to have no other fault."""


def refuse_contradicting_forces(dataset: Dataset) -> None:
    labelled = dataset.forces and dataset.force_output in dataset.targets
    if labelled and (slope := contradiction(_comparable(dataset))):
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
    scale = data.force_scale * np.sign(slope.factor) / factor
    return EqcError(
        f"{dataset.name}: the forces contradict the energies: they {' and '.join(faults)}",
        help=f"correct them with --set data.force_scale={scale:.7g}",
        notes=(*notes, "`columns: {forces: false}` in the data section leaves the forces out"),
    )


def _comparable(dataset: Dataset) -> list[list[Labelled]]:
    """Groups of structures of one formula whose other inputs, such as a charge or a field, are equal too."""
    if len(dataset) > _MOST_COMPARED:
        starts = np.linspace(0, len(dataset) - _CONSECUTIVE, _MOST_COMPARED // _CONSECUTIVE).astype(int)
        dataset = dataset.take((starts[:, None] + np.arange(_CONSECUTIVE)).ravel())
    program, frames = dataset.spec.program, dataset.inputs.frames
    forces, positions = atom_vectors(program, dataset.forces), atom_vectors(program, dataset.batch)
    placed = {given.name for given in position_inputs(program)}
    others = [name for name in dataset.inputs.fields if name not in placed and name not in program.graphs]
    groups: dict[bytes, list[Labelled]] = {}
    for k, energy in enumerate(dataset.targets[str(dataset.force_output)]):
        if frames:
            frame = frames.read(int(dataset.rows[k]))
            numbers = frame.numbers[frames.order(frame)]
        elif not placed and (found := atom_graph(program)):
            numbers = np.zeros(dataset.batch[found[0]]["nodes"][PRESENT][k].sum(), int)
        else:
            numbers = np.zeros(positions.shape[1], int)
        order = numbers.argsort(kind="stable")
        alike = b"|".join([numbers[order].tobytes(), *(dataset.batch[name][k].tobytes() for name in others)])
        structure = Labelled(numbers[order], positions[k, order], forces[k, order], energy)
        groups.setdefault(alike, []).append(structure)
    return list(groups.values())
