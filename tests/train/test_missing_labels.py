"""An empty cell is a missing label: it counts in no scaling, loss or metric."""

import numpy as np
import pytest

import eqc
from eqc.api.training import prepare
from eqc.data.audit import audit
from eqc.data.load import load_dataset
from eqc.diagnostics import EqcError

LINES = """\
eqc: 1
inputs: {x: real}
params: {"w[2]": 1, "b[2]": 0}
outputs: {y: "w[0] * x + b[0]", z: "w[1] * x + b[1]"}
train: {epochs: 0, refine: 20}
"""
PAIR = '{eqc: 1, inputs: {x: real}, params: {"w[2]": 1}, outputs: {"y[2]": w * x}, train: {scaling: none}}'


def test_each_target_is_fitted_to_the_labels_that_it_has(tmp_path, cli, no_plots):
    rows = [f"{k},{1000 + 2 * k if k % 3 else ''},{5 - k if k % 2 else ' '}" for k in range(30)]
    (tmp_path / "a.csv").write_text("\n".join(["x,y,z", *rows]))
    (tmp_path / "a.yaml").write_text(LINES)
    result = cli("train", tmp_path / "a.yaml", "--data", tmp_path / "a.csv", "-o", tmp_path / "run")
    assert "labels are missing for 'y' in 10, 'z' in 15" in result.output
    run = eqc.load_run(tmp_path / "run")
    found = run.predict([{"x": 60}])
    np.testing.assert_allclose([found["y"], found["z"]], [[1120], [-55]], rtol=1e-8)
    assert 1000 < run.params["_shift_y"] < 1060
    parts = [run.metrics[part] for part in ("train", "validation", "test")]
    assert [sum(part[name]["labelled"] for part in parts) for name in "yz"] == [20, 15]
    assert sum(part["samples"] for part in parts) == 25  # Five rows have no label at all.
    assert run.metrics["train"]["y"]["rmse"] < 1e-8


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("mse", [5, 4]),
        ("length", [(1.00001**0.5 + 9.00001**0.5) / 2, 4.00001**0.5]),
        ("abs(prediction / target - 1)", [0.625, 2 / 3]),
        ("norm(prediction - target)", [10**0.5, 0]),
    ],
)
def test_a_gap_within_an_array_is_left_out_of_any_loss(loss, expected):
    samples = [{"x": 1, "y": [2, 4], "split": "train"}, {"x": 1, "y": [None, 3], "split": "train"}]
    problem = prepare(eqc.loads(PAIR, **{"train.loss": loss, "train.split.validation": 0}), samples)
    np.testing.assert_allclose(problem.evaluate({"w": np.ones(2)}, "train")["losses"], expected)


def test_classes_and_forces_may_be_missing():
    text = "{eqc: 1, inputs: {x: real}, outputs: {cat: x, dog: -x}, data: {classes: {kind: [cat, dog]}}}"
    data = load_dataset(eqc.loads(text).spec, {"x": [1, 2], "kind": ["", "dog"]})
    np.testing.assert_array_equal(data.targets["dog"], [np.nan, 1])
    water = {"oxygen": [0, 0, 0], "hydrogen": [[0, 0, 1], [1, 0, 0]]}
    data = load_dataset(eqc.load("water").spec, [water | {"energy": 1}, water | {"forces": np.ones((3, 3))}])
    assert {name: known.tolist() for name, known in data.has_labels().items()} == {
        "energy": [True, False],
        "forces": [False, True],
    }


def test_a_graph_without_edges_lacks_no_label_of_an_edge():
    spec = eqc.loads(
        '{eqc: 1, inputs: {g: {nodes: {x: real}}}, outputs: {"y[e in g.edges]": e.source.x}}'
    ).spec
    pair, lone = {"nodes": [{"x": 1}, {"x": 2}], "edges": [[0, 1]]}, {"nodes": [{"x": 1}], "edges": []}
    data = load_dataset(spec, [{"g": pair, "y": [1]}, {"g": pair, "y": [None]}, {"g": lone, "y": []}])
    assert any(found.title.endswith("missing for 'y' in 1") for found in audit(spec, data, None))


def test_offsets_of_elements_come_from_the_labelled_molecules():
    text = """
    eqc: 1
    inputs: {mol: {nodes: {element: [C, O]}}}
    params: {w: 0}
    outputs: {y: sum(w for v in mol.nodes)}
    train: {split: {validation: 0, test: 0}, minimise: w ** 2}
    """
    problem = prepare(eqc.loads(text), {"smiles": ["CC", "CO", "CCCO", "OCCO"], "y": [-76, -113, None, -226]})
    np.testing.assert_allclose(problem.scaling["_offset_y.mol.element"], [-38, -75])


def test_a_file_without_any_label_is_refused():
    with pytest.raises(EqcError, match="no training sample has a label for 'y' or 'z'"):
        prepare(eqc.loads(LINES), {"x": [1, 2], "y": ["", ""], "z": [None, None]})
