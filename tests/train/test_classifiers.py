"""Columns of two classes, and predictions as probabilities."""

import numpy as np
import pytest
from scipy.special import expit, softmax

import eqc
from eqc.data.load import load_dataset
from eqc.train.classifiers import Classifier, classified


def model(output="w * x + b", **settings):
    return eqc.loads(
        f"{{eqc: 1, inputs: {{x: real}}, params: {{w: 1, b: 0}}, outputs: {{y: {output}}}}}", **settings
    )


@pytest.mark.parametrize(
    ("output", "settings", "cells", "expected"),
    [
        ("w * x + b", {}, ["1", "", "0.0"], ("0", "1")),
        ("w * x + b", {}, [True, False, True], ("0", "1")),
        ("x", {}, ["Active", "inactive", "active"], ("inactive", "Active")),
        ("w * x + b", {}, [0, 1, 2], None),
        ("w * x + b", {}, [3, 5, 3], None),
        ("w * x + b", {"train.loss": "mse"}, [0, 1, 1], None),
        ("sigmoid(w * x + b)", {}, [0, 1, 1], None),
    ],
)
def test_which_columns_are_classes(output, settings, cells, expected):
    data = load_dataset(model(output, **settings).spec, {"x": [1, 2, 3], "y": cells})
    assert data.class_names.get("y") == expected


def test_predictions_are_probabilities_and_the_class(tmp_path, read_rows):
    # Three in four are toxic at x = 1 and one in four at x = -1, which are the likeliest probabilities.
    data = {"x": [1] * 4 + [-1] * 4, "y": ["yes"] * 3 + ["no"] * 4 + ["yes"]}
    settings = {"train.epochs": 0, "train.refine": 30, "train.split": {"validation": 0, "test": 0}}
    run = model(**settings).train(data, progress=False)
    found = run.predict({"x": [1, "?", -1]}, tmp_path / "out.csv", skip_invalid=True)
    np.testing.assert_allclose(found["y"], [0.75, np.nan, 0.25], rtol=1e-6)
    assert found["y_class"][::2].tolist() == ["yes", "no"]
    rows = read_rows(tmp_path / "out.csv")
    assert [row["y_class"] for row in rows] == ["yes", "", "no"]
    assert float(rows[2]["y"]) == found["y"][2]


def test_several_logits_and_their_errors():
    logits = np.array([[0.3, 2.0, -1.0]])
    kinds = (
        Classifier("kind", ["a", "b", "c"], ["a", "b", "c"], True),
        Classifier("y", ["y"], ["0", "1"], True),
    )
    given = dict(zip("abc", logits.T, strict=True)) | {"y": np.array([-0.5]), "y_stderr": np.array([1e-4])}
    outputs, chosen = classified([kind._asdict() for kind in kinds], given)
    np.testing.assert_allclose([outputs[name][0] for name in "abc"], softmax(logits[0]))
    np.testing.assert_allclose(outputs["y_stderr"], expit(-0.5 + 5e-5) - expit(-0.5 - 5e-5), rtol=1e-6)
    assert (chosen["kind_class"][0], chosen["y_class"][0]) == ("b", "0")
