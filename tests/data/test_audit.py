"""Warnings before training."""

from dataclasses import replace

import ase.io
import numpy as np
import pytest

from eqc.data.audit import audit
from eqc.data.load import load_dataset
from eqc.data.sources import find_data


@pytest.fixture(scope="module")
def frames(water):
    return load_dataset(water, "eqc:water.extxyz")


def titles(spec, dataset, split=None):
    return [warning.title for warning in audit(spec, dataset, split)]


def test_sound_data_draws_no_warning(water, qm9, frames):
    assert not titles(water, frames, np.resize(["train", "test"], len(frames)))
    molecules = load_dataset(qm9, "eqc:qm9_12k.csv")
    assert np.unique(molecules.split, return_counts=True)[1].tolist() == [1000, 10000, 1000]
    assert not titles(qm9, molecules)


def with_forces(dataset, **forces):
    return replace(dataset, stored=dataset.stored._replace(forces=dataset.forces | forces))


def test_a_net_force(water, spec, frames):
    pushed = frames.forces["oxygen"].copy()
    pushed[6, 0] += 0.1
    dataset = with_forces(frames, oxygen=pushed)
    [title] = titles(water, dataset)
    assert "forces do not sum to zero in 1 of 850" in title
    assert title.endswith("frame 7")
    unclaimed = spec("inputs: {oxygen: position, hydrogen: 'position[2]'}\noutputs: {energy: norm(oxygen)}")
    assert not any("sum to zero" in title for title in titles(unclaimed, dataset))


def test_forces_in_another_order_than_the_atoms_leave_a_torque(water, frames):
    swapped = with_forces(frames, hydrogen=frames.forces["hydrogen"][:, ::-1])
    assert "torques do not sum to zero" in titles(water, swapped)[0]


def test_a_constant_column(qm9, spec):
    assert "'gap' is constant" in titles(qm9, load_dataset(qm9, {"mol": ["C", "N"], "gap": [1, 1]}))[0]
    model = spec("inputs: {x: real}\noutputs: {y: x}")
    assert "'x' is constant" in titles(model, load_dataset(model, {"x": [1, 1], "y": [1, 2]}))[0]


def test_the_same_molecule_in_another_spelling(qm9):
    # Colour refinement cannot tell the last two apart, but they differ.
    smiles = ["c1ccccc1O", "OC1=CC=CC=C1", "C1CCC2CCCCC2C1", "C1CCC(C1)C1CCCC1"]
    dataset = load_dataset(qm9, {"mol": smiles, "gap": [1, 2, 3, 4], "split": ["train", "test"] * 2})
    [title] = titles(qm9, dataset)
    assert "training and test sets (1 duplicate): the data, index 1 repeats the data, index 0" in title


def test_the_same_structure_turned_and_renumbered(water):
    first, second = ase.io.read(find_data("eqc:water.extxyz"), ":2")
    copy = first[[2, 0, 1]]
    copy.rotate(40, "x")
    dataset = load_dataset(water, [first, second, copy], labels=False)
    assert "sample 2 repeats" in titles(water, dataset, np.array(["train", "test", "test"]))[0]


@pytest.mark.parametrize(
    ("hydrogens", "claims", "named"),
    [
        ("hydrogen: position[H]", "exchange: S(H)", None),
        ("hydrogen: position[H]", "shift: T(3)", "'hydrogen'"),
        ("hydrogen_a: position\n  hydrogen_b: position", "shift: T(3)", "'hydrogen_a' and 'hydrogen_b'"),
    ],
)
def test_like_atoms_that_no_claim_exchanges(spec, hydrogens, claims, named):
    inputs = f"sets: {{H: 2}}\ninputs:\n  oxygen: position\n  {hydrogens}\n"
    model = spec(f"{inputs}symmetry:\n  {claims}\noutputs:\n  energy: norm(oxygen)\n")
    atoms = ase.io.read(find_data("eqc:water.extxyz"), ":3")
    found = [title.partition(", so")[0] for title in titles(model, load_dataset(model, atoms))]
    assert found == ([f"no symmetry exchanges the like atoms in {named}"] if named else [])
