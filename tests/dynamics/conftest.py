from importlib.resources import files

import ase.io
import pytest

import eqc


@pytest.fixture(scope="session")
def frames():
    return ase.io.read(files("eqc.specs") / "data" / "water.extxyz", ":40")


@pytest.fixture(scope="session")
def water(tmp_path_factory):
    """A briefly trained run: good enough to have a minimum and to hold together."""
    settings = {"train.epochs": 5, "train.refine": 100, "train.refine_samples": 30}
    return eqc.load("water", **settings).train(
        output=tmp_path_factory.mktemp("water") / "run", progress=False
    )


@pytest.fixture(scope="session")
def untrained():
    """Makes a run whose weights are their initial values, so that its energy is a known formula."""

    def make(text, data, output=None):
        model = eqc.loads(text, **{"train.epochs": 0, "train.refine": 0, "train.scaling": "none"})
        return model.train(data, output, progress=False)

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
