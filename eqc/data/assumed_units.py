"""Refusing a file of structures that states no unit of energy, if its numbers belie the one assumed."""

from collections.abc import Container

import numpy as np

from eqc.chem.forces import FORCES, atom_vectors
from eqc.chem.units import declared_size, ratio
from eqc.data.dataset import Dataset
from eqc.diagnostics import EqcError
from eqc.portable.arrays import Array

_MOST_SAMPLES = 50
_USUAL_UNITS = ("eV", "hartree", "rydberg", "kcal/mol", "kJ/mol")
_ALIKE = 0.03
"""How near a total energy comes to the estimate, for all but the lightest and heaviest atoms."""
_HARDEST_PULL = 12.0
"""In eV/Å, for the median atom. A covalent bond breaks at less."""


def refuse_unlikely_unit(dataset: Dataset, assumed: Container[str]) -> None:
    """For a spec that is written for any file. A unit that the user has set stands."""
    spec, output = dataset.spec, str(dataset.force_output)
    is_set = {"data.units", f"data.units.{output}"} & spec.overrides.keys()
    is_stated = output in dataset.stored.targets and output not in assumed
    if is_set or is_stated or not (spec.data.infer and output in spec.data.units and dataset.inputs.frames):
        return
    some = dataset.take(np.arange(0, len(dataset), -(-len(dataset) // _MOST_SAMPLES)))
    unit, written = _unit_of_totals(some, output), spec.data.units[output]
    if unit and ratio(unit, written) != 1:
        cause = f"its energies are those of all the atoms' electrons in {unit}"
    elif (force := _median_force(some, output)) > _HARDEST_PULL:
        cause = f"half of its atoms would feel more than {force:.3g} eV/Å"
    else:
        return
    raise EqcError(
        f"{dataset.name} states no unit of energy, and does not seem to be in {written}: {cause}",
        help=f"say which it is, as with --set data.units.{output}={unit or 'kcal/mol'}",
    )


def _unit_of_totals(dataset: Dataset, output: str) -> str | None:
    if output not in dataset.stored.targets:
        return None
    estimates = [_total_energies(numbers).sum() for numbers, _ in dataset.structures()]
    hartrees = dataset.targets[output] / estimates
    if not (hartrees := hartrees[np.isfinite(hartrees)]).size:
        return None
    fitting = (u for u in _USUAL_UNITS if abs(np.median(hartrees) * (ratio(u, "hartree") or 0) - 1) < _ALIKE)
    return next(fitting, None)


def _total_energies(numbers: Array) -> Array:
    """Of neutral atoms, in hartree: Thomas and Fermi's, with the corrections of Scott and Schwinger."""
    return -0.7687 * numbers ** (7 / 3) + 0.5 * numbers**2 - 0.2699 * numbers ** (5 / 3)


def _median_force(dataset: Dataset, output: str) -> float:
    """In eV/Å. It is 0 without labels, or if they have a unit of their own."""
    spec = dataset.spec
    if not dataset.stored.forces or dataset.inputs.columns.stated_forces or FORCES in spec.data.units:
        return 0.0
    sizes = np.linalg.norm(atom_vectors(spec.program, dataset.forces), axis=-1)
    unit = declared_size(spec, output, "energy") / declared_size(spec, "length", "length")
    return float(np.median(sizes[sizes > 0])) * unit if (sizes > 0).any() else 0.0
