"""Splits, scaling and losses, on models without qubits so that NumPy can say what is right."""

from textwrap import dedent

import numpy as np
import pytest

import eqc
from eqc.api.training import prepare
from eqc.train.descent import budget_of, minibatches

LINE = "inputs: {x: real}\nparams: {w: 0.5}\noutputs: {y: w * x}"
X = np.random.default_rng(1).normal(size=100)
SAMPLES = [{"x": x, "y": 50 + 7 * x} for x in X]


def problem(text=LINE, samples=SAMPLES, **settings):
    model = eqc.loads(f"eqc: 1\n{text}", **{f"train.{key}": value for key, value in settings.items()})
    return prepare(model, samples)


def first_metrics(made, part="train"):
    return made.metrics(part, made.evaluate(made.weights.params(made.weights.start), part))


def test_the_split_is_a_partition_that_the_training_seed_does_not_move():
    rows = problem().rows
    assert [len(part) for part in rows.values()] == [80, 10, 10]
    assert sorted(np.concatenate([*rows.values()])) == list(range(100))
    assert np.array_equal(problem(seed=5).rows["test"], rows["test"])
    assert not np.array_equal(problem(split={"seed": 5}).rows["test"], rows["test"])


def test_smaller_training_sets_are_nested_and_share_their_test_set():
    small, large = (
        prepare(eqc.loads(f"eqc: 1\n{LINE}", **{"train.samples": n}), SAMPLES).rows for n in (10, 40)
    )
    assert len(small["train"]) == 10
    assert set(small["train"]) < set(large["train"])
    assert all(np.array_equal(small[part], large[part]) for part in ("validation", "test"))


def test_duplicates_never_straddle_a_seeded_split():
    made = problem(samples=SAMPLES * 2)
    assert np.array_equal(made.parts[:100], made.parts[100:])
    assert len(made.rows["test"]) == 20


def test_a_split_column_is_obeyed_and_validation_comes_out_of_its_training_part():
    made = problem(samples=[s | {"split": "test" if k < 30 else "train"} for k, s in enumerate(SAMPLES)])
    assert list(made.rows["test"]) == list(range(30))
    assert (len(made.rows["train"]), len(made.rows["validation"])) == (60, 10)


def test_every_epoch_weighs_each_training_sample_once():
    made = problem(batch_size=32)
    batches = list(minibatches(made, budget_of(made), 3))
    assert sorted(row for rows, shares, _ in batches for row in rows[shares > 0]) == list(made.rows["train"])
    assert [shares.sum() for _, shares, _ in batches] == pytest.approx([1, 1, 1])
    assert not np.array_equal(batches[0][0], next(minibatches(made, budget_of(made), 4))[0])


@pytest.mark.parametrize("method", ["range", "standard"])
def test_scaling_sees_only_the_training_part(method):
    samples = [s | {"split": "train"} for s in SAMPLES] + [{"x": 9.0, "y": 1e6, "split": "test"}]
    made = problem(samples=samples, scaling=method)
    y = 50 + 7 * X[made.rows["train"]]
    expected = (np.ptp(y) / 2, (y.min() + y.max()) / 2) if method == "range" else (y.std(), y.mean())
    assert (made.scaling["_scale_y"], made.scaling["_shift_y"]) == pytest.approx(expected)


def test_labels_that_an_expectation_value_can_reach_are_left_alone():
    assert problem(samples=[{"x": x, "y": np.tanh(x) ** 2} for x in X]).scaling == {}
    assert problem(scaling="none").scaling == {}


FLIP = "inputs: {x: real}\nparams: {w: 1}\noutputs: {y: w * x, z: w}\nsymmetry:\n  flip:\n    generators:\n"


@pytest.mark.parametrize(
    ("action", "entries"),
    [("{y: -y}", {"_scale_y"}), ("{y: z, z: y}", {"_scale_y", "_scale_z"}), ("{y: 1 - y}", set())],
)
def test_scaling_commutes_with_a_declared_action(action, entries):
    scaling = problem(FLIP + f"      - {{inputs: {{x: -x}}, outputs: {action}}}").scaling
    assert set(scaling) == entries
    assert len(set(map(float, scaling.values()))) <= 1


def test_a_vector_gets_one_scale_and_no_shift():
    text = "inputs: {v: vector}\nparams: {w: 1}\noutputs: {d: vector = w * v}"
    vectors = np.random.default_rng(0).normal(5, 1, (20, 3))
    made = problem(text, [{"v": v, "d": 3 * v} for v in vectors])
    assert made.scaling == {"_scale_d": pytest.approx(3 * vectors[made.rows["train"]].max())}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, lambda p, y: (p - y) ** 2),
        ({"loss": "mae", "loss_weights": {"y": 3}}, lambda p, y: 3 * abs(p - y)),
        ({"loss": "abs(prediction / target - 1)"}, lambda p, y: abs(p / y - 1)),
        ({"minimise": "100 * w**2 + y"}, lambda p, y: (p - y) ** 2 + 25 + p),
    ],
)
def test_losses_and_errors_match_their_formulas(settings, expected):
    made = problem(scaling="none", **settings)
    x = X[made.rows["train"]]
    found, errors = first_metrics(made), 0.5 * x - 50 - 7 * x
    assert found["loss"] == pytest.approx(expected(0.5 * x, 50 + 7 * x).mean(), rel=1e-12)
    mse = np.mean(errors**2)
    assert [found["y"][k] for k in ("mse", "rmse", "mae")] == pytest.approx(
        [mse, mse**0.5, abs(errors).mean()]
    )


@pytest.mark.parametrize(
    ("outputs", "column"),
    [
        ("outputs: {low: -w * x, mid: w, high: w * x}", "kind"),
        ("sets: {c: [low, mid, high]}\noutputs:\n  logits[c]: '[-w * x, w, w * x]'", "logits"),
        ("outputs:\n  logits[3]: '[-w * x, w, w * x]'\ndata: {classes: {kind: [low, mid, high]}}", "kind"),
    ],
)
def test_classes_get_cross_entropy_and_accuracy(outputs, column):
    true = np.digitize(X, [-0.5, 0.5])
    samples = [{"x": x, column: ["low", "mid", "high"][k]} for x, k in zip(X, true, strict=True)]
    made = problem(f"inputs: {{x: real}}\nparams: {{w: 2}}\n{outputs}", samples)
    rows, found = made.rows["train"], first_metrics(made)
    logits, true = np.stack([-2 * X, 2 + 0 * X, 2 * X], axis=1)[rows], true[rows]
    assert found["loss"] == pytest.approx(np.mean(np.log(np.exp(logits).sum(1)) - logits[range(80), true]))
    accuracy = pytest.approx(np.mean(logits.argmax(1) == true))
    assert found["logits" if "logits" in outputs else column]["accuracy"] == accuracy


@pytest.mark.parametrize("negative", [0, -1])
def test_one_logit_is_a_logistic_regression(negative):
    made = problem(samples=[{"x": x, "y": 1 if x > 0.3 else negative} for x in X], loss="cross_entropy")
    x, found = X[made.rows["train"]], first_metrics(made)
    assert found["loss"] == pytest.approx(np.log1p(np.exp(-np.where(x > 0.3, 0.5, -0.5) * x)).mean())
    assert found["y"]["accuracy"] == pytest.approx(np.mean((x > 0) == (x > 0.3)))


def test_a_graphs_padding_counts_in_no_loss_or_error():
    text = "inputs: {g: {nodes: {x: real}}}\nparams: {w: 1}\noutputs:\n  y[v in g.nodes]: w * v.x"
    graphs = [{"nodes": [{"x": k + 0.1 * n} for k in range(n)], "edges": []} for n in range(1, 6)]
    samples = [{"g": g, "y": [node["x"] + 2 for node in g["nodes"]], "split": "train"} for g in graphs]
    found = first_metrics(problem(text, samples, scaling="none"))
    assert (found["loss"], found["y"]["mae"]) == pytest.approx((4, 2))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "msee"}, "did you mean 'mse'"),
        ({"loss": "prediction - targt"}, "did you mean 'target'"),
        ({"loss": {"yy": "mae"}}, "there is no target 'yy'"),
        ({"loss": "cross_entropy"}, "not classes"),
        ({"loss_weights": {"y": 0}}, "weight 0"),
        ({"split": {"test": 0.6, "validation": 0.5}}, "nothing to train on"),
    ],
)
def test_settings_that_cannot_work_are_named(settings, message):
    with pytest.raises(eqc.EqcError, match=message):
        problem(**settings)


def test_unlabelled_data_needs_something_to_minimise():
    with pytest.raises(eqc.EqcError, match="'y'"):
        problem(samples=[{"x": x} for x in X])


def test_forces_belong_to_a_graphs_first_position_and_not_to_its_padding():
    spec = """
    eqc: 1
    inputs: {g: {nodes: {position: position, anchor: position}}}
    params: {k: 1}
    outputs:
      energy: k * sum(dot(v.position - v.anchor, v.position - v.anchor) for v in g.nodes) / 2
    train: {scaling: none, loss_weights: {energy: 0}}
    """
    rng, samples = np.random.default_rng(0), []
    for atoms in (1, 3, 2):
        at = rng.normal(size=(atoms, 3))
        nodes = [{"position": r, "anchor": [0, 0, 0]} for r in at]
        labels = {"energy": (at**2).sum(), "forces": -2 * at, "split": "train"}
        samples.append({"g": {"nodes": nodes, "edges": []}, **labels})
    problem = prepare(eqc.loads(dedent(spec), **{"train.split.validation": 0}), samples)
    expected = [np.mean((sample["forces"] / 2) ** 2) for sample in samples]
    assert problem.evaluate({"k": 1.0}, "train")["losses"] == pytest.approx(expected)
