"""The recipe for the QM9 tables, on a few molecules."""

import importlib
import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import eqc
from eqc.train import sweep_workers


@pytest.fixture
def recipe(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "recipes")
    return importlib.import_module("qm9_tables")


def cells(text, label):
    line = next(line for line in text.splitlines() if line.startswith(f"| {label} |"))
    return line.strip("| ").split(" | ")[1:]


def test_every_experiment_loads_and_stands_in_a_table(recipe):
    assert {key for labels in recipe.TABLES.values() for key in labels} == set(recipe.EXPERIMENTS)
    for experiment in recipe.EXPERIMENTS.values():
        model = eqc.load(experiment.spec, **experiment.settings)
        assert model.spec.data.file == "eqc:qm9_12k.csv"
        if experiment.paper[1:]:
            assert experiment.paper[1] == pytest.approx(experiment.paper[0] ** 0.5, abs=1e-4)


def test_the_spread_is_the_sample_standard_deviation(recipe):
    assert [recipe.spread(values) for values in ([], [2], [1, 2, 3])] == ["–", "2.00", "2.00 ± 1.00"]


def test_a_report_needs_a_finished_run(recipe, tmp_path):
    result = CliRunner().invoke(recipe.main, [str(tmp_path), "--seeds", "0"])
    assert result.exit_code == 1
    assert "no finished runs" in result.output


def test_a_tiny_run_gives_tables_and_plots_and_is_not_repeated(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(sweep_workers, "_in_child", lambda job, *_: sweep_workers.train_job(job))
    header, *rows = files("eqc.specs").joinpath("data/qm9_12k.csv").read_text().splitlines()
    data, folder = tmp_path / "few.csv", tmp_path / "out"
    data.write_text("\n".join([header, *rows[::40]]))
    arguments = [str(folder), "--seeds=1", "--only=network_hydrogens", "--set=train.epochs=2"]
    arguments.append(f"--set=data.file={data}")
    assert CliRunner().invoke(recipe.main, arguments, catch_exceptions=False).exit_code == 0

    (metrics,) = folder.glob("runs/*/*/metrics.json")
    scores, text = json.loads(metrics.read_text())["test"]["gap"], (folder / "tables.md").read_text("utf-8")
    assert cells(text, "Hydrogens, network")[:4] == ["88", "1", f"{scores['mse'] * 1e4:.2f}", "5.31"]
    assert cells(text, "Simple")[:4] == ["–", "0", "–", "9.82"]
    # The two parts of Table 10 make up the MAE that training measured.
    counts = [int(cell.split("(")[1][:-1]) for cell in cells(text.partition("Table 10")[2], "Model")[1::2]]
    parts = [float(cell) for cell in cells(text, "Angle network")[1::2]]
    assert np.average(parts, weights=counts) == pytest.approx(scores["mae"] * 1e2, abs=0.005)
    assert len([*folder.glob("qm9_*.png")]) == 3

    written = metrics.stat().st_mtime_ns
    assert CliRunner().invoke(recipe.main, arguments, catch_exceptions=False).exit_code == 0
    assert metrics.stat().st_mtime_ns == written
