import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster

import eqc
from eqc.data import load
from eqc.train import sweep_workers
from eqc.train.folder import RunFolder


def test_a_failed_run_loses_no_other_and_a_second_call_repeats_none(wave, cli, read_rows, in_this_process):
    # The first value does not load, and the second makes the loss overflow.
    values = ("--set", "train.learning_rate=-1,1e300", "--set", "train.learning_rate=0.05")
    result = cli("sweep", "wave.yaml", *values, "-o", "out", "-j", 1)
    assert (result.exit_code, "2 of 3 runs failed" in result.stderr) == (2, True)
    rows = read_rows(wave / "out/runs.csv")
    assert [row["status"] for row in rows] == ["failed", "failed", "finished"]
    assert "NaN" in rows[1]["error"]

    finished = wave / "out" / rows[2]["run"] / "params.npz"
    written = finished.stat().st_mtime_ns
    again = eqc.sweep("wave.yaml", {"train.learning_rate": "0.05"}, seeds=2, output="out", progress=False)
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


def test_a_crash_costs_one_run_and_what_a_run_prints_is_not_its_result(wave, monkeypatch):
    child = """
import os, sys
from eqc.train import sweep_workers as workers

def train_job(job):
    print("error: only printed", flush=True)
    return os._exit(9) if "start=1" in job.folder.name else workers.RunFailure("two\\nlines", 3)

workers.train_job = train_job
workers.child_main(sys.argv[1])
"""
    monkeypatch.setattr(sweep_workers, "_CHILD", child)
    result = eqc.sweep("wave.yaml", {"start": [1, 2]}, jobs=1, progress=False)
    assert [row["error"] for row in result.runs] == ["it stopped with exit code 9", "two\nlines"]
    assert (result.path / result.runs[0]["run"] / "train.log").read_text() == "error: only printed\n"


def test_sigterm_stops_the_runs_and_leaves_no_temporary_folder(wave):
    child = "import os, time; print(os.getpid(), flush=True); os.kill(os.getppid(), 15); time.sleep(60)"
    script = f"import eqc.train.sweep_workers as w; w._CHILD = {child!r}; import eqc; eqc.sweep('wave.yaml')"
    (scratch := wave / "tmp").mkdir()
    ended = subprocess.run([sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(scratch)})
    assert ended.returncode == -signal.SIGTERM and not [*scratch.iterdir()]
    with pytest.raises(ProcessLookupError):
        os.kill(int(next(wave.glob("sweeps/wave/*/train.log")).read_text()), 0)


def test_a_mistake_that_every_run_shares_stops_the_sweep_at_once(wave, cli):
    result = cli("sweep", "wave.yaml", "--set", "strat=1,2")
    assert (result.exit_code, "did you mean 'start'" in result.stderr) == (2, True)
    assert not Path("sweeps").exists()


def test_dask_workers_read_once_and_give_what_a_local_run_gives(
    wave, cli, read_rows, monkeypatch, in_this_process
):
    reads, read = [], load.read_records
    monkeypatch.setattr(load, "read_records", lambda *given: reads.append(given) or read(*given))
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=wave / "scratch",
    )
    with cluster:
        options = "--set", "train.loss=mae", "--seeds", 2, "--scheduler", cluster.scheduler_address
        assert cli("sweep", "wave.yaml", *options).exit_code == 0
    ((copy, _),) = reads
    assert copy.is_relative_to(wave / "scratch")
    assert not copy.parent.parent.exists()
    row, _ = read_rows(wave / "sweeps/wave/runs.csv")
    assert (row["train.loss"], row["status"]) == ("mae", "finished")
    remote = eqc.load_run(shutil.move(wave / "sweeps/wave" / row["run"], "moved"))
    np.testing.assert_equal(
        remote.params, eqc.load("wave.yaml", **{"train.loss": "mae"}).train(progress=False).params
    )
    assert float(row["measured.train.loss"]) == remote.metrics["train"]["loss"]
    assert Path(remote.spec.data.file).samefile("wave.csv")
    assert remote.info["data"]["file"] == remote.spec.data.file


def test_a_sweep_whose_losses_read_the_labels_differently_can_be_called_again(tmp_path, in_this_process):
    text = "eqc: 1\ninputs: {x: real}\nparams: {w: 1}\noutputs: {y: w * x}\ntrain: {epochs: 0, refine: 0}"
    numbers = eqc.loads(f"name: numbers\n{text}", **{"train.loss": "mse"})
    specs = [numbers.spec, eqc.loads(f"name: classes\n{text}").spec]
    data = {"x": [0.5, 1.5, 2.5], "y": [0, 1, 1]}
    first, again = (eqc.sweep(specs, data=data, output=tmp_path, progress=False) for _ in range(2))
    assert not first.failed
    assert again.runs == first.runs


def test_a_second_sweep_in_a_folder_that_is_in_use_writes_nothing(wave, cli):
    with RunFolder(wave / "out").locked():
        result = cli("sweep", "wave.yaml", "-o", "out")
    assert (result.exit_code, "another process is training in out" in result.stderr) == (2, True)
    assert not list(Path("out").iterdir())
