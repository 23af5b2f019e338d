import shutil
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster

import eqc


def test_a_failed_run_loses_no_other_and_a_second_call_repeats_none(wave, cli, read_rows):
    # The first value does not load, and the second makes the loss overflow.
    values = "train.learning_rate=-1,1e300,0.05"
    result = cli("sweep", "wave.yaml", "--set", values, "-o", "out")
    assert (result.exit_code, "2 of 3 runs failed" in result.stderr) == (2, True)
    rows = read_rows(wave / "out/runs.csv")
    assert [row["status"] for row in rows] == ["failed", "failed", "finished"]
    assert "NaN" in rows[1]["error"]

    finished = wave / "out" / rows[2]["run"] / "params.npz"
    written = finished.stat().st_mtime_ns
    again = eqc.sweep("wave.yaml", {"train.learning_rate": [0.05]}, seeds=2, output="out", progress=False)
    assert finished.stat().st_mtime_ns == written
    errors = [eqc.load_run(wave / "out" / row["run"]).metrics["test"]["y"]["mae"] for row in again.runs]
    (summary,) = read_rows(wave / "out/summary.csv")
    assert errors[0] != errors[1]
    assert float(summary["test.y.mae.mean"]) == pytest.approx(np.mean(errors))
    assert float(summary["test.y.mae.std"]) == pytest.approx(np.std(errors, ddof=1))

    # Finished runs of another model, or on other data, must not pass for this sweep's.
    same = ("sweep", "wave.yaml", "--set", "train.learning_rate=0.05", "-o", "out")
    Path("less.csv").write_text("".join(Path("wave.csv").read_text().splitlines(keepends=True)[:-1]))
    assert "other data" in cli(*same, "--data", "less.csv").stderr
    Path("wave.yaml").write_text(Path("wave.yaml").read_text().replace("a: 1", "a: 2"))
    assert "differs in 'params'" in cli(*same).stderr


def test_a_mistake_that_every_run_shares_stops_the_sweep_at_once(wave, cli):
    result = cli("sweep", "wave.yaml", "--set", "strat=1,2")
    assert (result.exit_code, "did you mean 'start'" in result.stderr) == (2, True)
    assert not Path("sweeps").exists()


def test_dask_workers_give_what_a_local_run_gives(wave, cli, read_rows):
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster:
        result = cli(
            "sweep", "wave.yaml", "--set", "train.loss=mse,mae", "--scheduler", cluster.scheduler_address
        )
    assert result.exit_code == 0
    rows = read_rows(wave / "sweeps/wave/runs.csv")
    assert [(row["train.loss"], row["status"]) for row in rows] == [("mse", "finished"), ("mae", "finished")]
    remote = eqc.load_run(shutil.move(wave / "sweeps/wave" / rows[1]["run"], "moved"))
    np.testing.assert_equal(
        remote.params, eqc.load("wave.yaml", **{"train.loss": "mae"}).train(progress=False).params
    )
    assert float(rows[1]["measured.train.loss"]) == remote.metrics["train"]["loss"]
    assert Path(remote.spec.data.file).samefile("wave.csv")
