"""Early stopping, and starting from an earlier run."""

import shutil

import numpy as np
import pytest

import eqc
from eqc.api.training import prepare
from eqc.train import training

TABLES = """
eqc: 1
constants: {n: 2}
sets: {target: 1, kind: [p, q]}
inputs: {x: real, k: kind}
params:
  w[target]: normal(1, 0.1)
  by_kind[kind]: normal(0, 0.1)
  powers[n]: normal(0, 0.1)
outputs:
  y[t in target]: w[t] * x + by_kind[k] + sum(powers[i] * x ** i for i in n)
data: {infer: {target: targets}}
train: {epochs: 0, refine: 20, scaling: standard}
"""
X = np.linspace(-1, 1, 40)
DATA = {"x": X, "k": ["p", "q"] * 20, "a": 100 + 10 * X, "b": 0.5 - 3 * X}


def test_patience_stops_at_the_same_epoch_after_an_interruption(wave, no_plots, monkeypatch):
    model = eqc.load("wave.yaml", **{"train.epochs": 500, "train.learning_rate": 0.5})
    whole = model.train(patience=4, progress=False)
    assert whole.history[-1].step == whole.metrics["best_step"] + 4 < 500
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(training, "sample_table", lambda *_: 1 / 0)
        model.train(output="run", patience=4, progress=False)
    assert model.train(output="run", patience=4, resume=True, progress=False).history == whole.history


def test_weights_follow_their_targets_and_labels(tmp_path, no_plots):
    first = eqc.loads(TABLES).train(DATA, tmp_path / "first", target=["a", "b"], progress=False)

    def started(text, data, **settings):
        settings |= {"train.init": str(first.path), "data.targets": ["c", "a"]}
        problem = prepare(eqc.loads(text, **settings), data)
        return problem.weights.params(problem.weights.start)

    # A narrow sample of the same target keeps the scaling that the weights were fitted under.
    narrow = {"x": X / 9, "k": ["q", "r"] * 20, "a": 100 + 10 * X / 9, "c": X}
    params = started(TABLES.replace("[p, q]", "[q, r]"), narrow, n=3)
    assert params["w"][1] == first.params["w"][0]
    assert params["by_kind"][0] == first.params["by_kind"][1]
    np.testing.assert_array_equal(params["powers"][:2], first.params["powers"])
    assert params["_scale_y_a"] == first.params["_scale_y_a"]
    # The same column in another unit gets its own.
    params = started(TABLES, DATA | {"a": DATA["a"] * 1000, "c": X})
    assert params["_scale_y_a"] == pytest.approx(1000 * first.params["_scale_y_a"])


def test_a_warm_start_resumes_without_its_origin_and_never_replaces_it(wave, no_plots, monkeypatch):
    model = eqc.load("wave.yaml", **{"train.epochs": 1})
    first = model.train(output="first", progress=False)
    with pytest.raises(eqc.EqcError, match="never overwrites"):
        model.train(output="first", init=first, force=True)
    with pytest.raises(eqc.EqcError, match="no weight in common"):
        eqc.loads("{eqc: 1, inputs: {x: real}, params: {v: 1}, outputs: {y: v * x}}").train(
            "wave.csv", init=first
        )
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(training, "fit", lambda *_: 1 / 0)
        model.train(output="second", init="first", progress=False)
    shutil.rmtree("first")
    second = model.train(output="second", init="first", resume=True, progress=False)
    assert second.history[0].validation_loss == pytest.approx(first.metrics["validation"]["loss"])
