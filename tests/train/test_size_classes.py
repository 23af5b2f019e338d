from dataclasses import replace

import numpy as np
import pytest

import eqc
from eqc.api.training import prepare
from eqc.data.load import load_dataset
from eqc.samples import size_classes
from eqc.samples.encode import select, stack
from eqc.samples.ragged import Ragged, padded
from eqc.samples.trees import tree_leaves, tree_map
from eqc.train.descent import budget_of, descend, minibatches
from eqc.train.folder import State
from eqc.train.forward import x64_mode

SPEC = """
eqc: 1
inputs: {g: {nodes: {x: real}, edges: {w: "real(1, 3)"}}}
params: {a: 0.5, b: 0.1}
outputs:
  y[v in g.nodes]: a * sum(e.w * e.target.x for e in v.arcs) + b
  table[k in 2, v in g.nodes, u in g.nodes]: a * k * v.x * u.x
train: {epochs: 3, batch_size: 4, learning_rate: 0.05, scaling: none}
"""


def chain(rng, nodes):
    x, w = rng.normal(size=nodes), rng.uniform(1, 3, nodes - 1)
    y = 2 * (np.r_[w * x[1:], 0] + np.r_[0, w * x[:-1]])
    edges = [{"source": k, "target": k + 1, "w": w[k]} for k in range(nodes - 1)]
    graph = {"nodes": [{"x": value} for value in x], "edges": edges}
    return {"g": graph, "y": y, "table": np.array([0, 2])[:, None, None] * np.outer(x, x)}


@pytest.fixture(scope="module")
def samples():
    rng = np.random.default_rng(0)
    return [chain(rng, nodes) for nodes in rng.permutation([*rng.integers(1, 5, 37), 30, 30, 31])]


@pytest.fixture
def free_compilation(monkeypatch):
    monkeypatch.setattr(size_classes, "_COMPILATION", 0)
    monkeypatch.setattr(size_classes, "MOST_CLASSES", 2)


def test_stored_samples_are_padded_as_a_batch_of_them_would_be(samples, tmp_path):
    model = eqc.loads(SPEC)
    stored = load_dataset(model.spec, samples).stored
    rows = [7, 2, 2, 30]
    expected = stack(model.program, [samples[row] for row in rows])
    assert all(tree_leaves(tree_map(np.array_equal, padded(stored.inputs, rows), expected)))
    table = stored.targets["table"]
    np.save(tmp_path / "values.npy", table.values)
    mapped = Ragged.of(np.load(tmp_path / "values.npy", mmap_mode="r"), table.lengths, table.dims)
    assert table.values.size == sum(sample["table"].size for sample in samples)
    assert all(np.array_equal(mapped[row], sample["table"]) for row, sample in enumerate(samples))


def test_classes_are_few_and_waste_little():
    nodes = np.random.default_rng(1).lognormal(3.2, 0.4, 4000).clip(5, 115).astype(int)
    sizes = {"g": {"nodes": nodes, "edges": nodes + 2, "degree": 0 * nodes}}
    classes = size_classes.size_classes(sizes, np.arange(4000), (), passes=150)
    assert sorted(np.concatenate(classes)) == list(range(4000))
    assert len(classes) <= 5
    assert sum(len(rows) * nodes[rows].max() for rows in classes) < 1.35 * nodes.sum()
    assert len(size_classes.size_classes(select(sizes, slice(100)), np.arange(100), (), passes=1)) == 1


@pytest.mark.usefixtures("free_compilation")
def test_an_epoch_gives_every_sample_the_same_share_in_batches_of_like_size(samples):
    problem = prepare(eqc.loads(SPEC), samples)
    budget, orders = budget_of(problem), set()
    for epoch in range(6):
        batches = list(minibatches(problem, budget, epoch))
        totals = sum(np.bincount(rows, shares, len(samples)) for rows, shares, _ in batches)
        widths = tuple(problem.batch(rows)["labels"]["y"].shape[1] for rows, *_ in batches)
        assert set(widths) == {4, 31}
        np.testing.assert_allclose(
            totals, (problem.parts == "train") * len(batches) / len(problem.rows["train"])
        )
        orders.add(widths)
    assert len(orders) > 1


@pytest.mark.usefixtures("free_compilation")
def test_batches_of_a_data_set_too_large_to_keep_padded_are_the_same(samples, monkeypatch):
    kept = prepare(eqc.loads(SPEC), samples).batch
    monkeypatch.setattr("eqc.train.batches._MOST_KEPT_SLOTS", 0)
    anew = prepare(eqc.loads(SPEC), samples).batch
    assert not anew.kept_classes(kept.members[1])
    assert list(kept.kept_classes(kept.members[1])) == [1]
    for rows in kept.members:
        assert all(tree_leaves(tree_map(np.array_equal, kept(rows[::-2]), anew(rows[::-2]))))


@pytest.mark.usefixtures("free_compilation")
def test_steps_in_a_compiled_loop_are_those_taken_one_by_one(samples, monkeypatch):
    def trained():
        problem = prepare(eqc.loads(SPEC, **{"train.average": 0.9}), samples)
        state = State(problem.weights.start, problem.weights.start)
        with x64_mode():
            return [*descend(problem, budget_of(problem), state, lambda: None), *state.weights]

    in_a_loop = trained()
    monkeypatch.setattr("eqc.train.steps._SECONDS_AT_ONCE", 0)
    assert trained() == in_a_loop
    monkeypatch.setattr("eqc.train.batches._MOST_KEPT_SLOTS", 0)
    np.testing.assert_allclose(trained(), in_a_loop, rtol=1e-12)


@pytest.mark.usefixtures("free_compilation")
def test_a_descent_that_is_taken_up_again_takes_the_same_steps(samples):
    problem = prepare(eqc.loads(SPEC), samples)
    budget, state = budget_of(problem), State(problem.weights.start, problem.weights.start)
    with x64_mode():
        stopped, *_ = (replace(state) for _ in descend(problem, budget, state, lambda: None))
        list(descend(prepare(eqc.loads(SPEC), samples), budget, stopped, lambda: None))
    assert stopped.weights.tolist() == state.weights.tolist() != problem.weights.start.tolist()


@pytest.mark.usefixtures("free_compilation")
def test_training_and_prediction_by_classes_give_the_results_of_one_batch(samples):
    model = eqc.loads(SPEC, **{"train.refine": 3})
    run = model.train(samples, progress=False)
    assert [run.params["a"], run.params["b"]] == pytest.approx([2, 0], abs=1e-8)
    assert run.metrics["train"]["table"]["rmse"] < 1e-8
    expected = model.apply(run.params, model.batch(samples))
    for name, values in run.predict(samples).items():
        np.testing.assert_allclose(values, expected[name], rtol=0, atol=1e-12)


def test_later_parts_of_a_library_reuse_the_shapes_that_they_fit(monkeypatch):
    monkeypatch.setattr(size_classes, "_COMPILATION", 3000)
    known, rng = size_classes.KnownShapes(eqc.loads(SPEC).program), np.random.default_rng(0)

    def shapes(nodes):
        sizes = {"g": {"nodes": nodes, "edges": nodes - 1, "degree": 0 * nodes + 2}}
        classes = list(known.classes(sizes, np.arange(len(nodes)), (), parts=4))
        assert sorted(np.concatenate([rows for rows, _ in classes])) == list(range(len(nodes)))
        assert all(nodes[rows].max() <= shape["g"]["nodes"] for rows, shape in classes)
        return {shape["g"]["nodes"] for _, shape in classes}

    first = shapes(rng.integers(10, 60, 100))
    assert len(first) > 1
    assert shapes(rng.integers(10, 63, 100)) <= first
    assert max(shapes(np.r_[rng.integers(10, 60, 100), 200])) == 224
    assert shapes(np.full(100, 2)) == {2}
