"""Stress labels, from a column of stresses or of virials, as ASE defines them.

A stress is the derivative of the energy by a strain, over the volume. A virial is -stress * volume.
"""

from dataclasses import replace

import numpy as np

from eqc.chem.forces import STRESS, cutoff_graph
from eqc.chem.units import ratio, to_ase
from eqc.data.columns import Columns, choose, ignore
from eqc.data.fields import Field, find_field
from eqc.data.forces import force_output
from eqc.data.inputs import FileInputs, Getter, Reading
from eqc.data.names import key
from eqc.portable.arrays import Array
from eqc.portable.neighbours import periodic_cell
from eqc.samples.invalid import Invalid, quoted

VIRIAL = "virial"
_GIGAPASCALS = {"gpa": 1.0, "mpa": 1e-3, "kbar": 0.1, "bar": 1e-4, "pa": 1e-9}
_ASE_UNIT = ("ev_å_3", "ev_a_3", "ev_ang_3", "ev_angstrom_3")


def find_stress(inputs: FileInputs, stated_energy: str) -> Getter | None:
    """Reads a 3 × 3 stress in the model's units. It is NaN without a label, or without a periodic volume."""
    columns, spec = inputs.columns, inputs.columns.spec
    graph, energy = cutoff_graph(spec.program), force_output(spec)
    if not graph or not energy or spec.data.columns.get(STRESS) is False or STRESS in spec.program.outputs:
        return None
    stress, virial = find_field(columns, STRESS), find_field(columns, VIRIAL, synonyms=("virials",))
    if not (stress or virial):
        for column in [*columns.mentioning(STRESS), *columns.mentioning(VIRIAL)][:1]:
            name = STRESS if STRESS in key(column) else VIRIAL
            columns.warn(
                f"{quoted(column)} is not trained on", f"{choose(name, column)}; or {ignore(STRESS)}"
            )
        return None
    of_energy = ratio(stated_energy, columns.units.get(energy, "")) or 1.0
    of_length = ratio(columns.stated_length, columns.units.get("length", "")) or 1.0
    of_stress = (stress and _stated_factor(columns, stress, energy)) or of_energy / of_length**3

    def read(reading: Reading) -> Array:
        try:
            cell, pbc = periodic_cell(graph.name, reading.sample[graph.name])
        except ValueError as error:
            raise Invalid(str(error)) from None
        if volume := abs(np.linalg.det(cell)) * pbc.any():
            for field, factor in ((stress, of_stress), (virial, -of_energy / volume)):
                if field and not field.is_empty(reading.row):
                    return _tensor(field, reading.row) * factor
        return np.full((3, 3), np.nan)

    return read


def _tensor(field: Field, row: int) -> Array:
    """From nine entries, or from Voigt's six: xx, yy, zz, yz, xz, xy."""
    from ase.stress import voigt_6_to_full_3x3_stress

    values = field.numbers(row).ravel()
    if len(values) not in (6, 9):
        raise Invalid(f"'{field.name}' has {len(values)} entries, where 6 or 9 are expected")
    tensor = voigt_6_to_full_3x3_stress(values) if len(values) == 6 else values.reshape(3, 3)
    return (tensor + tensor.T) / 2


def _stated_factor(columns: Columns, field: Field, energy: str) -> float | None:
    """From the unit that the file gives its stresses, if any, to the model's."""
    from ase.units import GPa

    if not (stated := columns.stated_unit(field.name, "stress_unit")):
        return None
    if key(stated) not in (*_GIGAPASCALS, *_ASE_UNIT):
        title = f"{quoted(field.name)} is in {quoted(stated)}, which eqc cannot convert"
        raise columns.error(title, f"give it in eV/Å^3, GPa or kbar; or {ignore(STRESS)}")
    data = columns.spec.data.model_copy(update={"units": columns.units})
    electronvolts, angstroms = to_ase(replace(columns.spec, data=data), energy)
    size = 1.0 if key(stated) in _ASE_UNIT else _GIGAPASCALS[key(stated)] * GPa
    return float(size * angstroms**3 / electronvolts)
