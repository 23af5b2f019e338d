"""Metrics beside their baselines, `eqc evaluate` and cross-validation, against the metrics' definitions."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import eqc
from eqc.data import load

LOGIT = """
eqc: 1
inputs: {x: real}
params: {w: 1, b: 0}
outputs: {y: w * x + b}
train: {epochs: 0, refine: 9}
"""


def test_a_run_keeps_its_samples_and_scores_another_file(wave, cli, read_rows):
    assert "R²" in cli("train", "wave.yaml", "-o", "run").stdout
    rows = read_rows(wave / "run/samples.csv")
    labels, predicted = (np.array([float(row[name]) for row in rows]) for name in ("y_label", "y"))
    train, test = (np.array([row["split"] == part for row in rows]) for part in ("train", "test"))
    assert labels.tolist() == [float(row["y"]) for row in read_rows(wave / "wave.csv")]
    found = eqc.load_run("run").metrics["test"]["y"]
    for scores, guess in ((found, predicted[test]), (found["baseline"], labels[train].mean())):
        squares = (labels[test] - guess) ** 2
        assert scores["r2"] == pytest.approx(1 - squares.sum() / (5 * labels[test].var()))
        assert scores["rmse"] == pytest.approx(squares.mean() ** 0.5)

    lines = (f"{row['x']},{row['y_label']}\n" for row in rows if row["split"] == "test")
    Path("held.csv").write_text("x,y\n" + "".join(lines) + "0.5,\n")
    scored = json.loads(cli("evaluate", "run", "held.csv", "--json").stdout)["y"]
    assert scored.pop("baseline") == pytest.approx(found.pop("baseline"))
    assert scored == pytest.approx(found | {"labelled": 5})
    assert Path("evaluations/run-held/parity.png").read_bytes().startswith(b"\x89PNG")
    Path("copy.csv").write_text((wave / "wave.csv").read_text())
    assert f"validated on {(~test).sum()} of the {len(rows)} " in cli("evaluate", "run", "copy.csv").stderr
    Path("bare.csv").write_text("x\n1\n")
    assert "no column for 'y'" in cli("evaluate", "run", "bare.csv").stderr


def test_a_classifier_beside_the_majority(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    y = x + rng.normal(size=200) > 1.2
    words = np.where(y, "toxic", "nontoxic")
    run = eqc.loads(LOGIT).train({"x": x[:120], "y": words[:120]}, progress=False)
    found = run.evaluate({"x": x[120:], "y": words[120:]}, tmp_path)["y"]
    p, y = run.predict({"x": x[120:]})["y"], y[120:]
    assert found["roc_auc"] == pytest.approx(np.mean(p[y][:, None] > p[~y]))
    assert found["pr_auc"] == pytest.approx(np.mean([y[p >= least].mean() for least in p[y]]))
    assert found["balanced_accuracy"] == pytest.approx(((p[y] > 0.5).mean() + (p[~y] <= 0.5).mean()) / 2)
    majority = {"accuracy": 1 - y.mean(), "balanced_accuracy": 0.5, "roc_auc": 0.5, "pr_auc": y.mean()}
    assert found["baseline"] == pytest.approx(majority)
    assert (tmp_path / "curves.png").exists()
    # A file with one class has the run's classes, and no area under a curve.
    assert run.evaluate({"x": [9, -9], "y": ["TOXIC"] * 2})["y"] == {
        "accuracy": 0.5,
        "baseline": {"accuracy": 0},
    }


def test_cross_validation_tests_every_sample_once(wave, cli, read_rows, in_this_process):
    command = "train", "wave.yaml", "--folds", 3, "-o", "cv", "-j", 1, "--set", "train.epochs=0"
    table = cli(*command).stdout
    rows = read_rows(wave / "cv/samples.csv")
    errors = np.array([abs(float(row["y"]) - float(row["y_label"])) for row in rows])
    each = [errors[[row["fold"] == fold for row in rows]].mean() for fold in "012"]
    assert f"{np.mean(each):.4g} ± {np.std(each, ddof=1):.2g}" in table
    assert float(read_rows(wave / "cv/summary.csv")[0]["test.y.mae.mean"]) == pytest.approx(np.mean(each))
    written = {path: path.stat().st_mtime_ns for path in wave.glob("cv/*/params.npz")}
    assert cli(*command).stdout == table
    assert [path.stat().st_mtime_ns for path in written] == [*written.values()] != []


def test_data_that_is_a_link_keeps_its_name_and_is_parsed_once(wave, monkeypatch, in_this_process):
    Path("wave.csv").rename("stored")
    Path("wave.csv").symlink_to("stored")
    parsed, read = [], load.read_records
    monkeypatch.setattr(load, "read_records", lambda path, *rest: parsed.append(path) or read(path, *rest))
    model = eqc.load("wave.yaml", **{"train.epochs": 0})
    folds = model.cross_validate("wave.csv", "cv", folds=2, jobs=1, progress=False)
    assert len(parsed) == 1
    assert len(eqc.load_run(folds.path / folds.runs[0]["run"]).training_data()) == 50


def test_the_table_of_folds_keeps_a_column_named_fold_and_a_long_cell(tmp_path, in_this_process):
    model = eqc.loads(LOGIT, **{"train.refine": 0})
    samples = [{"fold": f"own{k}", "note": "n" * 200_000 * (k == 1), "x": k, "y": k + 0.5} for k in range(9)]
    limit = csv.field_size_limit()
    model.cross_validate(samples, tmp_path / "cv", folds=2, jobs=1, progress=False)
    assert csv.field_size_limit() == limit
    header, *rows = (line.split(",") for line in (tmp_path / "cv/samples.csv").read_text().splitlines())
    assert header == ["fold", "note", "x", "y_label", "y", "test_fold"]
    assert [row[:2] for row in rows] == [[sample["fold"], sample["note"]] for sample in samples]
    assert {row[-1] for row in rows} == {"0", "1"}


def test_a_sample_that_no_fold_tests_keeps_its_name_and_label(tmp_path, read_rows, in_this_process):
    model = eqc.loads(LOGIT, **{"train.refine": 0, "train.split": {"validation": 0, "test": 0}})
    samples = [{"name": f"s{k}", "x": k, "y": k + 0.5} for k in range(9)]
    first = model.train(samples[:1], tmp_path / "first", progress=False)
    model.cross_validate(samples, tmp_path / "cv", folds=2, init=first, jobs=1, progress=False)
    seen, *others = read_rows(tmp_path / "cv/samples.csv")
    assert seen == {"name": "s0", "x": "0", "y_label": "0.5", "y": "", "fold": ""}
    assert all(row["y"] and row["fold"] for row in others)
