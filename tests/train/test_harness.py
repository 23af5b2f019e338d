"""The emitted train.py."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import eqc
from eqc.backends.codegen.train_script import harness_source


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
