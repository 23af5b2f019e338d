"""The published models learn their tasks, and the shipped data is what its recipe makes."""

import runpy
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

import eqc
from eqc.data.load import load_dataset

TASKS = runpy.run_path(str(Path(__file__).parents[2] / "recipes" / "tasks.py"))


@pytest.mark.parametrize("file", [name for name in TASKS["TASKS"] if not name.startswith("su2")])
def test_the_recipe_gives_the_shipped_labels(file, tmp_path):
    TASKS["write"](tmp_path / file, TASKS["make"](file))
    spec = eqc.load(file.partition(".")[0]).spec
    made, shipped = (
        load_dataset(spec, tmp_path / file),
        load_dataset(spec, files("eqc.specs") / "data" / file),
    )
    assert made.targets or made.digest == shipped.digest
    assert list(made.split) == list(shipped.split)
    for name, labels in shipped.targets.items():
        np.testing.assert_allclose(made.targets[name], labels, rtol=0, atol=1e-9)


def test_the_heisenberg_ring_reaches_its_exact_ground_energy():
    # Four spins on a ring have the ground energy -2.
    run = eqc.load("heisenberg", dimers=2, depth=2).train(progress=False)
    assert abs(run.predict([{}])["energy"][0] + 2) < 1e-6


@pytest.mark.parametrize("name", ["su2_qcnn", "images", "hamming_weight", "dna"])
def test_a_classifier_learns(name):
    metrics = eqc.load(name).train(progress=False).metrics["validation"]
    (scores,) = (entry for entry in metrics.values() if isinstance(entry, dict))
    assert scores["accuracy"] > 0.8
