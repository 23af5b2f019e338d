"""Ensembles: the mean and spread of their members, and the calibrated uncertainty."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from ase import Atoms

import eqc
from eqc.train.uncertainty import calibration_scores, fit_calibration

SPRING = """
eqc: 1
inputs: {a: position, b: position}
params: {k: "normal(1, 0.3)"}
outputs: {energy: k * norm(a - b) ** 2}
data: {elements: {a: H, b: F}, units: {energy: kcal/mol, length: bohr}}
train: {epochs: 0, scaling: none}
"""


def test_calibration_recovers_the_size_of_the_errors():
    rng = np.random.default_rng(0)
    spread = rng.exponential(0.1, 20_000)
    errors = rng.normal(0, np.sqrt(9 * spread**2 + 0.12))
    fitted = fit_calibration(errors[::2], spread[::2])
    assert fitted == pytest.approx((9, 0.12), rel=0.1)
    found = calibration_scores(errors[1::2], spread[1::2], fitted)
    assert found["within_2_std"] < 0.4
    assert found["within_2_uncertainty"] == pytest.approx(0.954, abs=0.01)


def test_an_ensemble_opens_like_a_run_and_grows(wave, cli, read_rows, in_this_process):
    options = "--ensemble", 2, "-o", "run", "-j", 1, "--set", "train.epochs=0"
    assert "uncertainty" in cli("train", "wave.yaml", *options).stdout
    assert cli("train", "run", "--resume", "--ensemble", 3, "-j", 1).exit_code == 0
    run = eqc.load_run(shutil.move("run", "moved"))
    members = [eqc.load_run(path).predict("wave.csv")["y"] for path in Path("moved/members").glob("wave*")]
    found = run.predict("wave.csv", "out.csv")
    assert len(members) == 3
    np.testing.assert_allclose(found["y"], np.mean(members, axis=0))
    np.testing.assert_allclose(found["y_std"], np.std(members, axis=0, ddof=1))
    assert [float(row["y_uncertainty"]) for row in read_rows(wave / "out.csv")] == list(
        found["y_uncertainty"]
    )
    held = [row for row in read_rows(wave / "moved/samples.csv") if row["split"] == "validation"]
    z = [(float(row["y"]) - float(row["y_label"])) / float(row["y_uncertainty"]) for row in held]
    assert np.mean(np.square(z)) == pytest.approx(1)
    assert "is an ensemble" in cli("compile", "moved", "--backend", "cirq").stderr


def test_the_calculator_reports_the_spread_in_its_own_units(in_this_process):
    samples = [
        {"a": [0, 0, 0], "b": [0, 0, r], "energy": 2 * r * r, "forces": [[0, 0, 4 * r], [0, 0, -4 * r]]}
        for r in np.linspace(1, 3, 20)
    ]
    run = eqc.loads(SPRING).train(samples, ensemble=2, jobs=1, progress=False)
    atoms = Atoms("HF", [[0, 0, 0], [0, 0, 1]], calculator=run.calculator())
    forces = [Atoms(atoms, calculator=member.calculator()).get_forces() for member in run.each_member]
    np.testing.assert_allclose(atoms.get_forces(), np.mean(forces, axis=0))
    np.testing.assert_allclose(atoms.calc.results["forces_std"], np.std(forces, axis=0, ddof=1))
    # Both are proportional to the spread of k.
    ratio = atoms.calc.get_property("energy_std", atoms) / atoms.get_potential_energy()
    assert atoms.calc.results["forces_std"][0, 2] == pytest.approx(ratio * atoms.get_forces()[0, 2])
    assert atoms.calc.results["energy_uncertainty"] > 0
