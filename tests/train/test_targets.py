"""`--target`: any columns, of numbers or classes, for a spec with an entry for each."""

import csv
from pathlib import Path

import numpy as np
import pytest

import eqc
from eqc.data.load import load_dataset

LINES = """\
eqc: 1
name: lines
sets: {target: 1}
inputs: {x: real}
params:
  w[target]: 0
  b[target]: 0
outputs:
  y[t in target]: w[t] * x + b[t]
data: {infer: {target: targets}}
train: {epochs: 0, refine: 60}
"""
NUMBER, FLAG, KIND = "log(S: mol/L), [measured]", "=NR-AR.é", "kind"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "", "0.0"], ("0", "1")),
        (["TRUE", "false", "True"], ("false", "TRUE")),
        (["stable", "unstable"], ("unstable", "stable")),
        (["BBB+", "BBB-"], ("BBB-", "BBB+")),
        ([-1, 1] * 3, ("-1", "1")),
        (["none", "High", "low", "high"] * 2, ("High", "low", "none")),
        ([3, 5], None),
        ([0.5, 1.5] * 3, None),
        ([0, 1, 2] * 3, None),
    ],
)
def test_which_targets_are_classes(cells, expected):
    spec = eqc.loads(LINES, **{"data.targets": ["a b"]}).spec
    data = load_dataset(spec, {"x": list(range(len(cells))), "a b": cells}, infer=True)
    assert data.class_names.get("y_a_b") == expected


@pytest.mark.parametrize(
    ("cells", "targets", "message"),
    [
        (["1.5", "2", ">10"], ["a"], "row 3: 'a' is '>10', which is not a number"),
        (["yes", "no", "NA"], ["a"], "'NA', which is not one of no, yes"),
        ([1, 2, 3], [], "--target COLUMN"),
        ([1, 2, 3], ["b"], "no column for 'b'"),
        ([1, 2, 3], ["a", "a"], "given twice"),
    ],
)
def test_refusals(cells, targets, message, tmp_path):
    (tmp_path / "a.csv").write_text("x,a\n" + "".join(f"{k},{cell}\n" for k, cell in enumerate(cells)))
    with pytest.raises(eqc.EqcError, match=message):
        eqc.loads(LINES).train(tmp_path / "a.csv", target=targets)


def test_a_mixture_of_targets_keeps_its_names(tmp_path, monkeypatch, cli, read_rows, no_plots):
    monkeypatch.chdir(tmp_path)
    x = np.linspace(-3, 3, 60)
    kinds = np.select([x < -1, x > 1], ["very low", "@high"], "mid")
    rows = zip(x, 1000 + 50 * x, np.where(x > 0, "active", "inactive"), kinds, strict=True)
    with Path("d.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("x", NUMBER, FLAG, KIND), *rows, (0.2, "", "", "mid")])
    Path("lines.yaml").write_text(LINES)
    Path("new.csv").write_text("x\n-2.5\n2.5\n")
    command = ["train", "lines.yaml", "--data", "d.csv", "-o", "run"]
    command += [word for name in (NUMBER, FLAG, KIND) for word in ("--target", name)]
    assert cli(*command).exit_code == cli(*command, "--resume").exit_code == 0
    assert cli("predict", "run", "new.csv", "-o", "out.csv").exit_code == 0
    low, high = read_rows(tmp_path / "out.csv")
    assert float(high[NUMBER]) == pytest.approx(1125, abs=0.5)
    assert (low[f"'{FLAG}_class"], high[f"'{FLAG}_class"]) == ("inactive", "active")
    assert 0 <= float(low[f"'{FLAG}"]) < 0.1 < 0.9 < float(high[f"'{FLAG}"]) <= 1
    assert (low[KIND], high[KIND]) == ("very low", "'@high")
    assert sum(float(low[f"kind_{name}"]) for name in set(kinds)) == pytest.approx(1)


def test_a_target_is_the_label_of_a_specs_own_output():
    text = "{eqc: 1, inputs: {x: real}, params: {w: 1}, outputs: {y: w * x}, train: {epochs: 0, refine: 9}}"
    data = {"x": [1, 2, 3, 4], "y": [0.5] * 4, "log P": [0.1, 0.2, 0.3, 0.4]}
    run = eqc.loads(text).train(data, target="log P", progress=False)
    np.testing.assert_allclose(run.predict({"x": [5]})["log P"], [0.5])
    with pytest.raises(eqc.EqcError, match="do not pair up"):
        eqc.loads(text).train(data, target=["log P", "x"])
