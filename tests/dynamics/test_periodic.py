"""A force field with a cutoff through ASE, `eqc predict` and `eqc md`, against finite differences."""

import pickle
from importlib.resources import files
from pathlib import Path
from unittest.mock import patch

import ase.io
import numpy as np
import pytest
from ase import Atoms, units
from ase.calculators.calculator import PropertyNotImplementedError
from ase.calculators.fd import calculate_numerical_forces, calculate_numerical_stress
from click.testing import CliRunner

import eqc
from eqc.api.calculator import OutOfRangeWarning
from eqc.cli.main import main
from eqc.train import plots

SPEC = Path(__file__).parents[1] / "train/embedded_atom.yaml"


@pytest.fixture(scope="module")
def cells():
    return [a for a in ase.io.read(files("eqc.specs") / "data" / "alloy.extxyz", ":") if len(a) == 4]


@pytest.fixture(scope="module")
def run(cells, tmp_path_factory):
    """In other units than ASE's, so that every conversion shows."""
    folder = tmp_path_factory.mktemp("alloy")
    stated = [atoms.copy() for atoms in cells]
    for atoms, labelled in zip(stated, cells, strict=True):
        atoms.calc, atoms.info = labelled.calc, {"energy_unit": "eV", "length_unit": "angstrom"}
    ase.io.write(folder / "cells.extxyz", stated)
    other = {"data.units.energy": "kcal/mol", "data.units.length": "bohr", "reach": 7.5}
    model = eqc.load(SPEC, **other, **{"train.budget.steps": 300})
    with patch.multiple(plots, loss_plot=lambda *_: b"", parity_plot=lambda *_: b""):
        return model.train(folder / "cells.extxyz", folder / "run", progress=False)


@pytest.fixture(scope="module")
def calculator(run):
    return run.calculator()


@pytest.fixture
def atoms(cells, calculator):
    atoms = cells[0].copy()
    atoms.calc = calculator
    return atoms


def test_forces_and_stress_are_derivatives_of_the_energy(atoms):
    np.testing.assert_allclose(atoms.get_forces(), calculate_numerical_forces(atoms, 1e-5), atol=1e-7)
    np.testing.assert_allclose(atoms.get_stress(), calculate_numerical_stress(atoms, 1e-5), atol=1e-8)
    assert atoms.get_potential_energies().sum() == pytest.approx(atoms.get_potential_energy(), abs=1e-12)


def test_the_stress_is_learnt_in_the_sign_and_units_of_ase(cells, calculator):
    labels = np.array([atoms.get_stress() for atoms in cells])
    errors = np.array([calculator.get_stress(atoms) for atoms in cells]) - labels
    assert np.linalg.norm(errors) < 0.5 * np.linalg.norm(labels)


def test_a_supercell_repeats_its_cell(atoms):
    energies, forces, stress = atoms.get_potential_energies(), atoms.get_forces(), atoms.get_stress()
    large = atoms.repeat((2, 1, 3))
    large.positions[5] += 3 * large.cell[1]
    large.calc = pickle.loads(pickle.dumps(atoms.calc))  # as for another process
    np.testing.assert_allclose(large.get_potential_energies(), np.tile(energies, 6), atol=1e-11)
    np.testing.assert_allclose(large.get_forces(), np.tile(forces, (6, 1)), atol=1e-11)
    np.testing.assert_allclose(large.get_stress(), stress, atol=1e-12)


def test_structures_of_like_size_share_a_compilation(run, cells):
    structures, calculator = (
        [cells[0].repeat((2, 1, 2))[:count] for count in (3, 4, 16, 15)],
        run.calculator(),
    )
    expected = run.predict(structures[-1:], forces=True)
    for atoms in structures[:-1]:
        calculator.get_forces(atoms)
    with patch("eqc.dynamics.moving_graph.outputs_and_forces", side_effect=AssertionError("traced again")):
        forces = calculator.get_forces(structures[-1])
    in_ase = units.kcal / units.mol / units.Bohr * expected["forces"]["atoms"]["nodes"]["position"][0]
    np.testing.assert_allclose(forces, in_ase, atol=1e-7)


def test_predict_writes_what_the_calculator_gives(run, cells, calculator, tmp_path):
    cluster, swapped = cells[0].copy(), cells[0].copy()
    cluster.pbc, swapped.numbers = False, [29, 79, 47, 29]
    run.predict([cells[0], cluster, swapped], tmp_path / "out.extxyz")
    written = ase.io.read(tmp_path / "out.extxyz", ":")
    energy = units.kcal / units.mol
    for given, found in zip((cells[0], cluster, swapped), written, strict=True):
        energies = calculator.get_potential_energies(given)
        np.testing.assert_allclose(found.get_potential_energies() * energy, energies, atol=1e-11)
    np.testing.assert_allclose(written[2].cell * units.Bohr, swapped.cell, atol=1e-12)
    stress = written[2].get_stress() * energy / units.Bohr**3
    np.testing.assert_allclose(stress, calculator.get_stress(swapped), atol=1e-12)
    assert "stress" not in written[1].calc.results


def test_what_the_model_cannot_know_is_said(atoms):
    atoms.positions[1] = atoms.positions[0] + [1.2, 0, 0]
    with pytest.warns(OutOfRangeWarning, match=r"is 1\.200 Å, but training covered 2"):
        atoms.get_forces()
    with pytest.raises(PropertyNotImplementedError):
        atoms.calc.get_stress(Atoms("Cu4", np.eye(4, 3) * 2.5))
    atoms.symbols[2] = "Fe"
    with pytest.raises(eqc.EqcError, match="it has Fe, but the model's elements are Cu, Ag, Au"):
        atoms.get_forces()


def test_md_keeps_the_cell_and_the_energy(run, tmp_path):
    arguments = ["md", run.path, "--time", 0.4, "--timestep", 2, "-o", tmp_path / "md.extxyz", "-q"]
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert "drift per atom" in result.output
    frames = ase.io.read(tmp_path / "md.extxyz", ":")
    assert frames[-1].pbc.all()
    assert frames[0].get_kinetic_energy() == pytest.approx(4.5 * units.kB * 300)
    potential = [frame.get_potential_energy() for frame in frames]
    assert np.ptp([frame.get_total_energy() for frame in frames]) < 0.01 * np.ptp(potential)


def test_evaluate_converts_a_files_labels_to_the_runs_units(run, cells, calculator):
    found = run.evaluate(run.path.parent / "cells.extxyz")
    errors = [calculator.get_forces(atoms) - atoms.get_forces() for atoms in cells]
    unit = units.kcal / units.mol / units.Bohr
    assert found["forces"]["mae"] * unit == pytest.approx(np.abs(errors).mean(), rel=1e-5)
    errors = [calculator.get_potential_energy(atoms) - atoms.get_potential_energy() for atoms in cells]
    assert found["energy"]["mae_per_atom"] * unit * units.Bohr == pytest.approx(
        np.abs(errors).mean() / 4, 1e-5
    )


def test_a_warm_start_keeps_the_forces_on_data_with_other_elements(run, cells, calculator):
    last = run.spec.program.sets["element"].labels[-1]
    pure = [Atoms(last * 4, atoms.positions, cell=atoms.cell, pbc=True) for atoms in cells[:3]]
    for k, atoms in enumerate(pure):
        atoms.info = {"energy": 100.0 + k, "energy_unit": "eV", "length_unit": "angstrom"}
    other = {"data.units.energy": "kcal/mol", "data.units.length": "bohr", "reach": 7.5, "train.epochs": 0}
    tuned = eqc.load(SPEC, **other).train(pure, init=run, progress=False)
    assert tuned.spec.program.sets["element"].labels == (last,)
    np.testing.assert_allclose(tuned.calculator().get_forces(pure[0]), calculator.get_forces(pure[0]), 1e-6)
    assert tuned.calculator().get_potential_energy(pure[0]) == pytest.approx(101, abs=5)
