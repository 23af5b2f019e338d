"""Stress labels, from a column of stresses or of virials, as ASE defines them.

A stress is the derivative of the energy by a strain, over the volume. A virial is -stress * volume.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from eqc.chem.forces import STRESS, cutoff_graph
from eqc.chem.units import ratio, size_of, to_ase
from eqc.data.columns import Columns, choose, ignore
from eqc.data.fields import Field, find_field
from eqc.data.forces import force_output
from eqc.data.frame_weights import weighted
from eqc.data.inputs import FileInputs, Getter, Reading
from eqc.data.names import bare_key, key
from eqc.data.records import first_filled
from eqc.diagnostics import EqcError
from eqc.portable.arrays import Array
from eqc.portable.neighbours import periodic_cell
from eqc.samples.invalid import Invalid, quoted

VIRIAL = "virial"
_GIGAPASCALS = {"gpa": 1.0, "mpa": 1e-3, "kbar": 0.1, "bar": 1e-4, "pa": 1e-9}
_ASE_UNIT = ("ev_å_3", "ev_a_3", "ev_ang_3", "ev_angstrom_3")
_MOST_GIGAPASCALS, _MOST_SAMPLES = 160, 200
"""For the median frame. It is 1 eV/Å³, which numbers in GPa or kbar pass with ease."""


def find_stress(inputs: FileInputs, stated_energy: str) -> Getter | None:
    """Reads a 3 × 3 stress in the model's units. It is NaN without a label, or without a periodic volume."""
    columns, spec = inputs.columns, inputs.columns.spec
    graph, energy = cutoff_graph(spec.program), force_output(spec)
    if not graph or not energy or spec.data.columns.get(STRESS) is False or STRESS in spec.program.outputs:
        return None
    stress = find_field(columns, STRESS, synonyms=_plural_of_frames(columns))
    virial = find_field(columns, VIRIAL, synonyms=("virials",))
    stress, virial = (
        stress and weighted(columns, stress, STRESS),
        virial and weighted(columns, virial, "virials"),
    )
    if not (stress or virial):
        for column in [*columns.mentioning(STRESS), *columns.mentioning(VIRIAL)][:1]:
            name = STRESS if STRESS in key(column) else VIRIAL
            columns.warn(
                f"{quoted(column)} is not trained on", f"{choose(name, column)}; or {ignore(STRESS)}"
            )
        return None
    of_energy = ratio(stated_energy, columns.units.get(energy, "")) or 1.0
    of_length = ratio(columns.stated_length, columns.units.get("length", "")) or 1.0
    stated, scale = stress and _stated_factor(columns, stress, energy), spec.data.stress_scale
    of_stress = stated or of_energy / of_length**3
    is_assumed = not stated and scale is None and size_of(columns.units.get(energy, ""))
    if stress and columns.training and is_assumed:
        _refuse_unlikely(columns, stress, _gigapascal(columns, energy) / of_stress)
    if scale == 0:
        span = spec.locate("data", "stress_scale")
        raise EqcError("data.stress_scale cannot be zero", span, help=ignore(STRESS))

    def read(reading: Reading) -> Array:
        try:
            cell, pbc = periodic_cell(graph.name, reading.sample[graph.name])
        except ValueError as error:
            raise Invalid(str(error)) from None
        if volume := abs(np.linalg.det(cell)) * pbc.any():
            for field, factor in ((stress, of_stress), (virial, -of_energy / volume)):
                if field and not field.is_empty(reading.row):
                    return _tensor(field, reading.row) * factor * (scale or 1)
        return np.full((3, 3), np.nan)

    return read


def _plural_of_frames(columns: Columns) -> tuple[str, ...]:
    """`stresses` has a tensor for each frame in an NPZ file, but one for each atom if ASE wrote it."""
    cells = (first_filled(columns.values(name)) for name in columns.free if bare_key(name) == "stresses")
    return (
        ("stresses",) if any(np.array(cell, object).shape in ((6,), (9,), (3, 3)) for cell in cells) else ()
    )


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
    return _GIGAPASCALS.get(key(stated), 1 / GPa) * _gigapascal(columns, energy)


def _gigapascal(columns: Columns, energy: str) -> float:
    """In the model's units."""
    from ase.units import GPa

    data = columns.spec.data.model_copy(update={"units": columns.units})
    electronvolts, angstroms = to_ase(replace(columns.spec, data=data), energy)
    return float(GPa * angstroms**3 / electronvolts)


def _refuse_unlikely(columns: Columns, field: Field, gigapascal: float) -> None:
    """Stresses are often saved as a program printed them. `gigapascal` is in the unit assumed for them."""
    count, sizes = columns.records.count, []
    for row in range(0, count, -(-count // _MOST_SAMPLES)):
        with suppress(Invalid):
            if not field.is_empty(row) and (size := np.abs(_tensor(field, row)).max()):
                sizes.append(size / gigapascal)
    if sizes and (median := np.median(sizes)) > _MOST_GIGAPASCALS:
        raise columns.error(
            f"{quoted(field.name)} states no unit, and half of the cells would bear {median:,.0f} GPa",
            f"--set data.stress_scale={gigapascal:.7g} reads it as GPa, {-gigapascal / 10:.7g} as kbar "
            "with VASP's sign, and 1 as it is",
        )
