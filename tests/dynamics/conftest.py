import shutil
from importlib.resources import files
from pathlib import Path
from unittest.mock import patch

import ase.io
import pytest

import eqc
from eqc.train import plots

STORED = Path(__file__).parents[1] / "train/format1/run"


def run_of(model, data, output):
    """With the initial weights, and without the plots, which take longer than the rest."""
    with patch.multiple(plots, loss_plot=lambda *_: b"", parity_plot=lambda *_: b""):
        return model.train(data, output, progress=False)


@pytest.fixture(scope="session")
def frames():
    return ase.io.read(files("eqc.specs") / "data" / "water.extxyz", ":40")


@pytest.fixture(scope="session")
def water(tmp_path_factory):
    """A new run with the weights of a stored one, which took a long time to train."""
    model = eqc.load(STORED / "spec.yaml", **{"train.epochs": 0, "train.refine": 0})
    path = run_of(model, None, tmp_path_factory.mktemp("water") / "run").path
    shutil.copy(STORED / "params.npz", path)
    return eqc.load_run(path)


@pytest.fixture(scope="session")
def untrained():
    """Makes a run whose weights are their initial values, so that its energy is a known formula."""

    def make(text, data, output=None):
        model = eqc.loads(text, **{"train.epochs": 0, "train.refine": 0, "train.scaling": "none"})
        return run_of(model, data, output)

    return make


@pytest.fixture(scope="session")
def spring():
    """Hydrogen fluoride as a spring of stiffness 0.5 and length 1.8, in whichever units are appended."""
    return """
eqc: 1
inputs: {fluorine: position, hydrogen: position}
params: {k: 0.5}
outputs:
  energy: k * (norm(hydrogen - fluorine) - 1.8) ** 2 / 2
  dipole: vector = 0.4 * (hydrogen - fluorine)
"""


@pytest.fixture(scope="session")
def stretched():
    lengths = [1.6, 1.7, 1.8, 1.9, 2.0] * 4
    return [
        {"fluorine": [0, 0, 0], "hydrogen": [0, 0, r + k / 1e4], "energy": (r - 1.8) ** 2 / 4}
        for k, r in enumerate(lengths)
    ]


@pytest.fixture(scope="session")
def atomic_spring(untrained, spring, stretched, tmp_path_factory):
    text = spring + "data:\n  units: {energy: hartree, length: bohr, dipole: e*bohr}"
    return untrained(text, stretched, tmp_path_factory.mktemp("spring") / "run")
