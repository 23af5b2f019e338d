"""The two main models, on their shipped data."""

import ase.io
import numpy as np
import pytest

import eqc
from eqc.api.training import prepare
from eqc.data.sources import find_data

MOLECULE = {"oxygen": [0.1, 0, 0], "hydrogen": [[0.1, 0, 0.96], [1.0, 0.2, -0.3]]}


@pytest.fixture(scope="module")
def water():
    return eqc.load("water").train(progress=False)


def test_water_reaches_its_accuracy_by_default(water):
    assert water.metrics["test"]["energy"]["mae"] < 1e-3
    assert water.metrics["test"]["forces"]["mae"] < 20e-3


def test_written_predictions_reproduce_the_metrics(water, tmp_path):
    water.predict("eqc:water.extxyz", tmp_path / "out.extxyz")
    rows = prepare(water.model).rows["test"]
    ours, labels = (
        ase.io.read(path, ":") for path in (tmp_path / "out.extxyz", find_data("eqc:water.extxyz"))
    )
    for name in ("energy", "forces"):
        errors = [ours[row].calc.results[name] - labels[row].calc.results[name] for row in rows]
        assert np.abs(errors).mean() == pytest.approx(water.metrics["test"][name]["mae"], rel=1e-6)


def test_one_samples_forces_are_the_slope_of_its_energy(water):
    energy, forces = water.energy_and_forces(MOLECULE)
    assert energy == pytest.approx(water.predict([MOLECULE])["energy"][0], abs=1e-10)
    step = 1e-4 * np.random.default_rng(0).normal(size=(2, 3))
    ahead, behind = (
        water.energy_and_forces(MOLECULE | {"hydrogen": MOLECULE["hydrogen"] + s})[0] for s in (step, -step)
    )
    assert np.sum(forces["hydrogen"] * step) == pytest.approx((behind - ahead) / 2, rel=1e-5)
    assert forces["oxygen"] + forces["hydrogen"].sum(axis=0) == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("oxygen", [[0, 0], [0, 0, np.nan], "O", [0, 0, 1j], 0.0])
def test_one_bad_sample_is_named(water, oxygen):
    with pytest.raises(eqc.EqcError, match="'oxygen'"):
        water.energy_and_forces(MOLECULE | {"oxygen": oxygen})


def test_qm9_learns_and_predicts_molecules_of_any_size(tmp_path):
    lines = find_data("eqc:qm9_12k.csv").read_text().splitlines(keepends=True)
    (tmp_path / "few.csv").write_text("".join(lines[:201]))
    run = eqc.load("qm9_edu", **{"train.epochs": 60}).train(tmp_path / "few.csv", progress=False)
    assert run.metrics["validation"]["loss"] < run.history[0].validation_loss / 20
    together = run.predict(["C", "c1ccccc1O"])["gap"]
    assert together[0] == pytest.approx(float(run.predict(["C"])["gap"][0]), abs=1e-12)
