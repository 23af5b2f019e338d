"""Early stopping, and starting from an earlier run."""

import shutil

import numpy as np
import pytest

import eqc
from eqc.api.training import prepare
from eqc.train import plots, training
from eqc.train.seen import split_arrays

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
        patch.setattr(training, "write_sample_table", lambda *_: 1 / 0)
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


def held(problem, part):
    return set(problem.dataset.stored.inputs["x"][problem.rows.get(part, [])].round(9).tolist())


def line_data(x):
    return {"x": x, "k": ["p"] * len(x), "a": 3 * x, "site": (10 * x).round().tolist()}


def split_of(text, x, **settings):
    settings = {f"train.{name.replace('__', '.')}": value for name, value in settings.items()}
    return prepare(eqc.loads(text, **settings), line_data(x), target="a")


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    """A run on 40 samples, and one from its weights on 20 others. Neither keeps its data."""
    folder, model = tmp_path_factory.mktemp("chain"), eqc.loads(TABLES, **{"train.refine": 0})
    with pytest.MonkeyPatch.context() as patch:
        for name in ("loss_plot", "parity_plot"):
            patch.setattr(plots, name, lambda *_: b"")
        first = model.train(line_data(X), folder / "first", target="a", progress=False)
        model.train(line_data(X[:20] + 5), folder / "second", target="a", init=first, progress=False)
    return folder


@pytest.mark.parametrize("text", [TABLES, TABLES.replace("[p, q]", "[r, q, p]")], ids=["same", "grown"])
@pytest.mark.parametrize(
    "split",
    [{"seed": 5}, {"by": "stratified"}, {"group": "site"}, {"folds": 3, "fold": 1}, {"test": 0.7}],
    ids=str,
)
def test_no_test_sample_has_taught_the_earlier_runs(chain, read_rows, text, split):
    x = np.concatenate([X[:20] + 5, X + 10, X])[::-1]
    earlier = {"train": set(), "validation": set(), "test": set()}
    for name, own in (("first", X), ("second", X[:20] + 5)):
        for value, row in zip(own.round(9), read_rows(chain / name / "samples.csv"), strict=True):
            earlier[row["split"]].add(value)
    settings = {"init": str(chain / "second")} | {f"split__{name}": value for name, value in split.items()}
    problem = split_of(text, x, **settings)
    assert held(problem, "test") and not held(problem, "test") & (earlier["train"] | earlier["validation"])
    assert not held(problem, "validation") & earlier["train"]
    assert held(split_of(text, x, split__seen=True, **settings), "test") & earlier["train"]


def test_the_same_data_keeps_its_split_and_seen_data_cannot_be_cross_validated(chain, tmp_path):
    scratch, warm = split_of(TABLES, X), split_of(TABLES, X, init=str(chain / "first"))
    np.testing.assert_array_equal(warm.parts, scratch.parts)
    trained = X[scratch.rows["train"]]
    with pytest.raises(eqc.EqcError, match="nothing to test on"):
        eqc.loads(TABLES).cross_validate(line_data(trained), tmp_path, target="a", init=chain / "first")
    marked = line_data(X) | {"split": ["test", "train"] * 20}
    given = prepare(eqc.loads(TABLES), marked, target="a", init=chain / "first")
    assert held(given, "test") == held(scratch, "test") & set(X[::2].round(9))


def test_a_run_without_fingerprints_is_known_by_its_data(wave, no_plots):
    model = eqc.load("wave.yaml", **{"train.epochs": 0, "train.refine": 0})
    model.train(output="first", progress=False)
    (wave / "first/split.npz").unlink()
    other = prepare(eqc.load("wave.yaml", **{"train.split.seed": 9}), init="first")
    np.testing.assert_array_equal(other.parts, prepare(model).parts)


def test_stored_fingerprints_keep_their_meaning():
    """Runs on disk have them, so a change needs a migration."""
    water = {"oxygen": [0, 0, 0], "hydrogen": [[0, 0, 0.96], [0.93, 0, -0.24]], "energy": 1}
    ethanol = {"smiles": "OCC", "gap": 1}
    for name, sample, key in (
        ("water", water, 10042660375124808536),
        ("qm9_edu", ethanol, 16242344463647577319),
    ):
        problem = prepare(eqc.load(name), [sample])
        assert split_arrays(problem.split, problem.dataset)["train"].tolist() == [key]
