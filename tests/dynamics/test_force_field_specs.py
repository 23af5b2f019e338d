"""The shipped force fields, on real structures and without the checker's help."""

from importlib.resources import files

import ase.io
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import eqc
from eqc.data.load import load_dataset


def outputs(model, structures):
    rng = np.random.default_rng(0)
    params = {name: rng.normal(size=np.shape(value)) for name, value in model.init().items()}
    return model.apply(params, load_dataset(model.spec, structures, labels=False).batch)


def shipped(name, count):
    return ase.io.read(files("eqc.specs") / "data" / f"{name}.extxyz", f":{count}")


@pytest.mark.parametrize(
    ("name", "data", "constants"),
    [("h2co", "h2co", {"depth": 2}), ("water_dimer", "water_dimer", {"depth": 2}), ("lih", "lih", {})],
)
def test_a_mirrored_and_shuffled_structure_has_the_same_energy(name, data, constants):
    rng, (original, other) = np.random.default_rng(1), shipped(data, 2)
    images, mirror = [], -Rotation.random(rng=rng).as_matrix()
    for _ in range(6):
        images.append(original[rng.permutation(len(original))])
        images[-1].positions = images[-1].positions @ mirror.T + rng.normal(size=3)
    found = outputs(eqc.load(name, **constants), [original.copy(), other.copy(), *images])
    assert abs(found["energy"][0] - found["energy"][1]) > 1e-3
    assert np.abs(found["energy"][2:] - found["energy"][0]).max() < 1e-11
    if name == "h2co":
        assert np.abs(found["dipole"][2:] - mirror @ found["dipole"][0]).max() < 1e-11


def test_the_general_water_model_with_one_repetition_is_water():
    plain, general = eqc.load("water", depth=2), eqc.load("water_general", depth=2, B=1)
    structures = shipped("water", 3)
    np.testing.assert_allclose(
        outputs(general, structures)["energy"], outputs(plain, structures)["energy"], rtol=0, atol=1e-12
    )


@pytest.mark.parametrize("copies", [1, 3, 4])
def test_any_number_of_copies_keeps_the_symmetries(copies):
    assert eqc.load("water_general", depth=2, B=3, copies=copies).check().ok


@pytest.mark.parametrize("trained", [0, 1])
def test_the_breaking_layer_moves_only_if_it_is_trained(frames, trained):
    settings = {"train.epochs": 1, "train.refine": 2, "train.loss_weights.forces": 0}
    model = eqc.load("water_breaking", depth=2, trained=trained, **settings)
    before, after = model.init()["epsilon"], model.train(frames, progress=False).params["epsilon"]
    assert np.all(before != 0) and np.array_equal(before, after) != trained


def test_the_free_baseline_has_no_rotation_or_exchange_symmetry(frames):
    rotated = frames[0].copy()
    rotated.rotate(40, "x")
    energies = outputs(eqc.load("water_free", depth=2), [frames[0].copy(), rotated, frames[0][[0, 2, 1]]])
    assert np.abs(energies["energy"][1:] - energies["energy"][0]).min() > 1e-3


@pytest.mark.parametrize("name", ["lih", "h2co", "water_dimer"])
def test_the_labelled_forces_neither_push_nor_rotate(name):
    for frame in shipped(name, 50):
        forces = frame.get_forces()
        assert np.abs([forces.sum(axis=0), np.cross(frame.positions, forces).sum(axis=0)]).max() < 1e-4
