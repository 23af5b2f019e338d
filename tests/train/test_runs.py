"""Run folders: what they hold, and what they survive."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest

import eqc
from eqc.engine.dispatch import METHODS
from eqc.engine.settings import EngineSettings
from eqc.train import fit
from eqc.train.folder import State
from eqc.train.launch import default_folder
from eqc.train.steps import Stepper

STORED = Path(__file__).parent / "format1"
BOTH_STAGES = ("--set", "train.refine=100", "--set", "train.schedule=cosine", "--set", "train.loss=mae")


@pytest.fixture
def ctrl_c():
    """A shell starts its background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def assert_same_result(first, second):
    first, second = contents(first), contents(second)
    assert first.keys() == second.keys()
    for name in ("params.npz", "history.csv", "metrics.json"):
        assert first[name] == second[name]


def test_a_run_is_complete_is_never_overwritten_and_predicts_after_a_move(wave, cli, read_rows):
    assert cli("train", "wave.yaml", "--seed", 3).exit_code == 0
    before = contents("runs/wave")
    assert set(before) == {
        *("run.json", "spec.yaml", "params.npz", "metrics.json", "history.csv", "loss.png", "parity.png"),
        *("samples.csv", "split.npz"),
    }
    info = json.loads(before["run.json"])
    assert (info["format"], info["seed"], len(info["data"]["sha256"])) == (2, 3, 64)
    assert info["versions"]["numpy"] == np.__version__

    refused = cli("train", "wave.yaml", "-o", "runs/wave")
    assert (refused.exit_code, "--resume" in refused.stderr) == (2, True)
    assert cli("train", "wave.yaml", "-o", "runs/wave", "--force", "--data", "absent.csv").exit_code == 2
    assert cli("train", "runs/wave", "--resume").exit_code == 0
    assert contents("runs/wave") == before

    shutil.move("runs/wave", "elsewhere")
    Path("wave.yaml").unlink()
    Path("wave.csv").rename("new.csv")
    assert cli("predict", "elsewhere", "new.csv", "-o", "out.csv").exit_code == 0
    Path("new.csv").write_text(Path("new.csv").read_text().replace("x,y", "angle,z"))
    renamed = ("predict", "elsewhere", "new.csv", "-o", "renamed.csv", "--set")
    assert cli(*renamed, "data.columns.x=angle").exit_code == 0
    assert [row["y"] for row in read_rows(wave / "renamed.csv")] == [
        r["y"] for r in read_rows(wave / "out.csv")
    ]
    assert "trained with" in cli(*renamed, "start=2").stderr
    p, rows = np.load("elsewhere/params.npz"), read_rows(wave / "out.csv")
    x, y = (np.array([float(row[key]) for row in rows]) for key in "xy")
    expected = (p["a"] * np.cos(p["w"] * x + p["phase"]) + p["b"]) * p["_scale_y"] + p["_shift_y"]
    assert len(y) == 50
    assert y == pytest.approx(expected, abs=1e-10)


def test_the_default_folder_is_new_and_force_replaces_only_a_run(wave, cli, no_plots):
    Path("runs/wave").mkdir(parents=True)
    Path("runs/wave/spec.yaml").write_text("mine")
    assert cli("train", "wave.yaml", "-o", "runs/wave", "--force").exit_code == 2
    Path("runs/wave/run.json").write_text('{"id": 7}')
    assert "not written by eqc" in cli("train", "wave.yaml", "-o", "runs/wave", "--force").stderr
    assert cli("train", "wave.yaml", "--epochs", 0).exit_code == 0
    assert eqc.load_run("runs/wave-2").spec.train.epochs == 0
    Path("runs/wave-2/notes.txt").write_text("mine")
    assert cli("train", "wave.yaml", "--set", "train.epochs=0", "--force", "--seed", 7).exit_code == 0
    assert eqc.load_run("runs/wave-2").info["seed"] == 7
    assert Path("runs/wave/spec.yaml").read_text() == Path("runs/wave-2/notes.txt").read_text() == "mine"


def test_commands_that_start_together_get_a_default_folder_each(wave, cli, no_plots):
    assert cli("train", "wave.yaml", "--data", "absent.csv").exit_code == 2
    assert not Path("runs").exists()
    with default_folder("wave", latest=False):
        assert "wrote runs/wave-2" in cli("train", "wave.yaml", "--epochs", 0).stdout
    with default_folder("wave", latest=False) as new, default_folder("wave", latest=True) as latest:
        assert (new.name, latest.name) == ("wave-3", "wave-2")
    assert not new.exists()


def test_ctrl_c_in_either_stage_and_a_full_disk_all_resume_exactly(wave, cli, monkeypatch, no_plots, ctrl_c):
    assert cli("train", "wave.yaml", "-o", "whole", *BOTH_STAGES).exit_code == 0

    def at_step(step, action):
        def record(state, *arguments):
            original(state, *arguments)
            if state.step == step:
                action()

        monkeypatch.setattr(State, "record", record)

    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    original, fsync = State.record, os.fsync
    at_step(2, lambda: signal.raise_signal(signal.SIGINT))
    assert cli("train", "wave.yaml", "-o", "broken", *BOTH_STAGES).exit_code == 130
    assert eqc.load_run("broken").history[-1].step == 2

    changed = cli("train", "wave.yaml", "-o", "broken", "--resume", *BOTH_STAGES, "--set", "start=2")
    assert (changed.exit_code, "differs in 'constants'" in changed.stderr) == (2, True)
    Path("less.csv").write_text("".join(Path("wave.csv").read_text().splitlines(keepends=True)[:-1]))
    assert "other data" in cli("train", "broken", "--resume", "--data", "less.csv").stderr

    monkeypatch.setattr(fit, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    at_step(5, lambda: monkeypatch.setattr(os, "fsync", no_space))
    full = cli("train", "broken", "--resume")
    assert (full.exit_code, "No space left" in full.stderr) == (2, True)
    assert eqc.load_run("broken").history[-1].step == 4

    monkeypatch.setattr(os, "fsync", fsync)
    at_step(56, lambda: signal.raise_signal(signal.SIGINT))
    assert cli("train", "broken", "--resume").exit_code == 130
    assert cli("train", "broken", "--resume").exit_code == 0
    assert_same_result("whole", "broken")


@pytest.mark.parametrize("is_kept", [True, False], ids=["batches kept", "batches made at their step"])
def test_an_epoch_goes_on_from_the_batch_where_it_stopped(is_kept, wave, cli, monkeypatch, no_plots, ctrl_c):
    if not is_kept:
        monkeypatch.setattr("eqc.train.batches._MOST_KEPT_SLOTS", -1)
    options = ("--epochs=2", "--set=train.batch_size=4", "--set=train.schedule=cosine")
    assert cli("train", "wave.yaml", "-o", "whole", *options).exit_code == 0
    taken, original = [], Stepper.through

    def through(stepper, at, *arguments):
        result = original(stepper, at, *arguments)
        taken.append(int(result.steps))
        if len(taken) == 3:
            signal.raise_signal(signal.SIGINT)
        if len(taken) == 15:
            raise MemoryError
        return result

    monkeypatch.setattr(Stepper, "through", through)
    monkeypatch.setattr(Stepper, "leg", 1)
    monkeypatch.setattr("eqc.train.steps._SECONDS_AT_ONCE", 0)
    assert cli("train", "wave.yaml", "-o", "broken", *options).exit_code == 130
    monkeypatch.setattr(fit, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
    assert "out of memory" in cli("train", "broken", "--resume").stderr
    assert " 14/20 " in cli("train", "broken", "--resume").stderr
    # The step that met Ctrl-C is kept, so only the one that failed is taken twice.
    assert taken == [*range(1, 16), *range(15, 21)]
    assert_same_result("whole", "broken")


def test_an_epoch_that_was_saved_in_part_is_saved_at_its_end(monkeypatch):
    state, saved = State(np.zeros(1), np.zeros(1)), []
    checkpoint = fit._checkpoints(state, lambda state: saved.append((state.epochs, state.batches)))
    for state.epochs, state.batches, seconds in ((0, 4, -1), (0, 8, 1e9), (1, 0, 1e9), (2, 0, 1e9)):
        monkeypatch.setattr(fit, "_SECONDS_BETWEEN_CHECKPOINTS", seconds)
        checkpoint()
    assert saved == [(0, 4), (1, 0)]


def test_a_long_evaluation_shows_its_progress_unless_quiet(wave, cli, monkeypatch, no_plots):
    monkeypatch.setattr("eqc.progress._SECONDS_OF_DELAY", 0)
    assert cli("train", "wave.yaml", "--epochs=0").stderr.count("evaluate train: 100%") == 2
    assert "evaluate" not in cli("train", "wave.yaml", "--epochs=0", "-q").stderr


def test_ctrl_c_that_has_stopped_another_process_first_is_no_failure(wave, cli, monkeypatch, ctrl_c):
    def through(*_):
        signal.raise_signal(signal.SIGINT)
        raise jax.errors.JaxRuntimeError("Connection closed by peer")

    monkeypatch.setattr(Stepper, "through", through)
    result = cli("train", "wave.yaml", "-o", "run")
    assert (result.exit_code, "eqc train run --resume" in result.stderr) == (130, True)


def test_a_killed_process_resumes_exactly(wave, cli, no_plots):
    arguments = ["train", "wave.yaml", "-q", "--set", "train.epochs=200"]
    eager = "from eqc.train import fit; fit._SECONDS_BETWEEN_CHECKPOINTS = 0; import eqc.__main__"
    history = wave / "killed/history.csv"
    with subprocess.Popen([sys.executable, "-c", eager, *arguments, "-o", "killed"]) as process:
        while process.poll() is None and not (history.exists() and history.read_text().count("\n") > 9):
            time.sleep(0.01)
        process.send_signal(signal.SIGSTOP)
        second = cli(*arguments, "-o", "killed", "--force")
        process.kill()
    assert "another process is training" in second.stderr
    assert eqc.load_run("killed").info["status"] == "unfinished"
    assert cli(*arguments, "-o", "killed", "--resume").exit_code == 0
    assert cli(*arguments, "-o", "whole").exit_code == 0
    assert_same_result("whole", "killed")


def test_a_nan_loss_stops_and_keeps_the_best_weights(wave, cli, no_plots):
    spec = "eqc: 1\nparams: {w: 0.1}\noutputs: {y: sqrt(w)}\ntrain: {minimise: y, validate_every: 100}"
    Path("root.yaml").write_text(spec)
    result = cli("train", "root.yaml", "-o", "run")
    assert (result.exit_code, "NaN" in result.stderr) == (2, True)
    run = eqc.load_run("run")
    assert run.info["status"] == "diverged"
    assert 0 < run.params["w"] < 0.02


def test_skipped_rows_are_listed_and_keep_their_places(wave, cli, no_plots):
    Path("gaps.csv").write_text(Path("wave.csv").read_text().replace("\n", "\noops,1\n", 1))
    assert cli("train", "wave.yaml", "--data", "gaps.csv", "-o", "run").exit_code == 2
    assert not Path("run").exists()
    result = cli("train", "wave.yaml", "--data", "gaps.csv", "-o", "run", "--skip-invalid")
    assert (result.exit_code, "left out gaps.csv" in result.stderr) == (0, True)
    run = eqc.load_run("run")
    assert run.predict("gaps.csv", skip_invalid=True)["y"] == pytest.approx(
        [np.nan, *run.predict("wave.csv")["y"]], nan_ok=True
    )


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("run.json", lambda path: path.write_text('{"format": 3}'), "run format 3"),
        ("run.json", lambda path: path.write_text("[1"), "damaged"),
        ("run.json", Path.unlink, "not a run"),
        ("params.npz", lambda path: path.write_bytes(path.read_bytes()[:200]), "damaged"),
        ("params.npz", lambda path: np.savez(path, alpha=np.array([{}])), "damaged"),
        ("params.npz", lambda path: np.savez(path, alpha=np.zeros(1)), "weights lack within"),
    ],
)
def test_a_damaged_run_is_named(tmp_path, name, damage, message):
    damage(shutil.copytree(STORED / "run", tmp_path / "run") / name)
    with pytest.raises(eqc.EqcError, match=message):
        eqc.load_run(tmp_path / "run")


def test_predictions_replace_neither_the_training_data_nor_part_of_a_run(wave, cli, no_plots):
    assert cli("train", "wave.yaml", "-o", "run").exit_code == 0
    Path("new.csv").write_text("x\n0.5\n")
    for output, cause in {"wave.csv": "training data", "run/history.csv": "part of a run"}.items():
        before, refused = Path(output).read_bytes(), cli("predict", "run", "new.csv", "-o", output, "--force")
        assert (refused.exit_code, cause in refused.stderr, Path(output).read_bytes()) == (2, True, before)
    assert [cli("predict", "run", "new.csv", "-o", "run/new.csv").exit_code for _ in range(2)] == [0, 2]


def test_a_force_field_that_declares_no_units_answers_in_those_of_its_file(wave, cli, no_plots):
    spec = (
        "eqc: 1\ninputs: {r: 'position[2]'}\nparams: {k: 1, b: 0}\nqubits: q[1]\ncircuit:\n  - ry(k) q[0]\n"
    )
    Path("bond.yaml").write_text(spec + "outputs:\n  energy: b + k * norm(r[0] - r[1])\n")
    lengths = np.linspace(1, 2, 20)
    positions, forces = np.zeros((20, 2, 3)), np.zeros((20, 2, 3))
    positions[:, 1, 2], forces[:, :, 2] = lengths, [30, -30]
    units = {"e_unit": "kcal/mol", "r_unit": "bohr"}
    np.savez("bond.npz", Z=[1, 1], R=positions, E=30 * lengths - 700, F=forces, **units)
    training = ("--set", "train.epochs=0", "--set", "train.refine=20")
    assert cli("train", "bond.yaml", "--data", "bond.npz", "-o", "run", *training).exit_code == 0
    assert cli("train", "run", "--resume").exit_code == 0
    assert "energy in kcal/mol" in cli("predict", "run", "bond.npz", "-o", "out.jsonl").stdout
    first = json.loads(Path("out.jsonl").read_text().splitlines()[0])
    assert first["energy"] == pytest.approx(-670)
    np.testing.assert_allclose(first["forces"], forces[0], atol=1e-5)


def test_the_method_reaches_training_and_prediction_and_stays_with_the_run(wave, cli, no_plots, monkeypatch):
    def watched(settings, program):
        asked.add(settings.method)
        return apply_function(settings, program)

    def methods_of(*arguments):
        asked.clear()
        assert cli(*arguments).exit_code == 0
        return asked

    asked, apply_function = set(), EngineSettings.apply_function
    monkeypatch.setattr(EngineSettings, "apply_function", watched)
    for name in ("one", "other"):
        monkeypatch.setitem(METHODS, name, METHODS["statevector"])
    assert methods_of("train", "wave.yaml", "-o", "run", "--set=train.epochs=0", "--method=one") == {"one"}
    predict = ("predict", "run", "wave.csv", "-o", "out.csv", "--force")
    assert methods_of(*predict) == {"one"}
    assert methods_of(*predict, "--method=other") == {"other"}
    assert "did you mean 'other'" in cli("train", "wave.yaml", "--method=othr").stderr
