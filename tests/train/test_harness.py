"""The emitted train.py."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from ase.io import read, write

import eqc
from eqc.backends.codegen.train_script import harness_source
from eqc.data.sources import find_data


def test_the_emitted_harness_reaches_the_weights_of_eqc_train(wave, monkeypatch):
    model = eqc.load(
        "wave.yaml", **{"train.schedule": "cosine", "train.optimiser": "adamw", "train.refine": 2}
    )
    Path("spec.yaml").write_text(model.spec.to_yaml())
    Path("train.py").write_text(harness_source(model.spec))
    monkeypatch.setattr(sys, "argv", ["train.py"])
    runpy.run_path("train.py", run_name="__main__")
    expected = model.train(progress=False).params
    written = dict(np.load("params.npz"))
    assert written.keys() == expected.keys()
    assert [written[name] for name in expected] == pytest.approx([*map(float, expected.values())], abs=1e-10)


def test_the_emitted_harness_keeps_earlier_weights_and_can_skip_rows(wave, monkeypatch):
    Path("spec.yaml").write_text(Path("wave.yaml").read_text())
    Path("train.py").write_text(harness_source(eqc.load("spec.yaml").spec))
    Path("wave.csv").write_text(Path("wave.csv").read_text() + "1,\n")
    Path("params.npz").write_bytes(b"second")
    Path("params-1.npz").write_bytes(b"first")
    monkeypatch.setattr(sys, "argv", ["train.py", "--epochs", "1", "--skip-invalid"])
    runpy.run_path("train.py", run_name="__main__")
    assert [Path(f"params-{k}.npz").read_bytes() for k in (1, 2)] == [b"first", b"second"]
    assert "phase" in dict(np.load("params.npz"))


INFERRED = """
eqc: 1
constants: {neighbours: 12}
sets: {element: [H]}
inputs:
  atoms: {nodes: {element: element, position: position}, cutoff: 3}
params:
  w[element]: normal(0, 0.1)
outputs:
  energy: sum(w[v.element] * (3 - norm(e.vector)) ** 2 / neighbours for v in atoms.nodes, e in v.arcs)
data:
  columns: {forces: false, stress: false}
  infer: {element: elements, neighbours: neighbours}
train: {epochs: 1, refine: 0, batch_size: 8}
"""


def test_the_emitted_harness_infers_as_eqc_train_does_and_writes_the_model_for_it(wave, monkeypatch):
    frames = read(find_data("eqc:alloy.extxyz"), ":")
    write("mine.extxyz", [frame for frame in frames if len(frame) == len(frames[-1])][:10])
    model = eqc.loads(INFERRED)
    model.compile("cirq", "out")
    Path("out/model.py").write_text("# mine")
    monkeypatch.setattr(sys, "argv", ["train.py", "mine.extxyz"])
    runpy.run_path("out/train.py", run_name="__main__")
    run, emitted = model.train("mine.extxyz", progress=False), runpy.run_path("out/model.py")
    params = emitted["load_params"]("out/params.npz")
    for name, expected in run.params.items():
        np.testing.assert_allclose(params[name], expected, atol=1e-10)
    assert eqc.load("out/spec.yaml").program.constants == run.spec.program.constants != {"neighbours": 12}
    assert Path("out/model-1.py").read_text() == "# mine"
    assert eqc.load("out/spec-1.yaml").program.constants == {"neighbours": 12}
    with pytest.raises(eqc.EqcError, match=r"would overwrite out/spec\.yaml"):
        model.compile("cirq", "out")
