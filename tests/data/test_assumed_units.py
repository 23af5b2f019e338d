"""Files that state no unit, read by a spec that is written for any file."""

import ase.io
import numpy as np
import pytest
from ase import Atoms, units
from ase.calculators.singlepoint import SinglePointCalculator

import eqc
from eqc.data.load import load_dataset

SPEC = """
eqc: 1
sets: {element: [H]}
inputs:
  atoms: {nodes: {element: element, position: position}, cutoff: 3}
outputs:
  energy: sum(norm(e.vector) for e in atoms.edges)
data:
  file: eqc:alloy.extxyz
  units: {energy: eV, length: angstrom}
  infer: {element: elements}
"""
KCAL = units.kcal / units.mol
WATER = -76.4 * units.Hartree


def read(path, energy, force, **overrides):
    water = Atoms("OHH", [[0, 0, 0], [0.96, 0, 0], [-0.24, 0.93, 0]])
    water.calc = SinglePointCalculator(water, energy=energy, forces=force * (np.eye(3) - 1 / 3))
    ase.io.write(path / "water.extxyz", water)
    return load_dataset(eqc.loads(SPEC, **overrides).spec, path / "water.extxyz", infer=True)


@pytest.mark.parametrize(
    ("energy", "force", "unit"),
    [(WATER / KCAL, 0, "kcal/mol"), (-76.4, 0.02, "hartree"), (-10 / KCAL, 1 / KCAL, "kcal/mol")],
)
def test_numbers_that_belie_the_assumed_unit_are_refused_until_it_is_set(tmp_path, energy, force, unit):
    with pytest.raises(eqc.EqcError, match=f"data.units.energy={unit}"):
        read(tmp_path, energy, force)
    assert read(tmp_path, energy, force, **{"data.units.energy": "eV"}).targets["energy"] == [energy]


def test_forces_alone_can_belie_it(tmp_path):
    with pytest.raises(eqc.EqcError, match="half of its atoms"):
        read(tmp_path, None, 1 / KCAL)


@pytest.mark.parametrize("energy", [WATER, -467.0, -14.2, 0.3])
def test_electronvolts_pass_from_any_zero(tmp_path, energy):
    assert read(tmp_path, energy, 5).targets["energy"] == [energy]
