"""Two processes on the loopback, of two devices each, and one with two, against one with one."""

import os
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest
from jax.experimental import multihost_utils

import eqc
from eqc.cli.cluster import Cluster, find_cluster, joined
from eqc.train.folder import RunFolder

# The gradients of `w` are nearly of rank one, like a force field's, which undamped SOAP cannot bear.
LAYERS = """\
eqc: 1
inputs: {x: real}
qubits: q[1]
params: {"w[9, 8]": "normal(0, 0.3)", "v[9]": "normal(0, 0.3)"}
circuit: ["ry(v @ tanh(w @ [cos(k * x) for k in 8])) q[0]"]
outputs: {y: "expval(Z(q[0]))"}
data: {file: wave.csv}
train: {epochs: 5, batch_size: 7, optimiser: soap, average: 0.9, clip: 1}
"""

# The second process is killed once the first has saved four batches of the fourth epoch.
DOOMED = """
import os, pathlib, signal, sys, time
from eqc.cli.main import main
from eqc.train import descent, fit, steps

def minibatches(problem, budget, epoch, unpatched=descent.minibatches):
    batches = list(unpatched(problem, budget, epoch))
    yield from batches[:4]
    if epoch == 3 and os.environ["SLURM_PROCID"] == "0":
        if sys.platform == "linux":
            assert {os.sched_getscheduler(int(t)) for t in os.listdir("/proc/self/task")} == {os.SCHED_BATCH}
        pathlib.Path("begun").touch()
    elif epoch == 3:
        while not os.path.exists("begun"):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGKILL)
    yield from batches[4:]

descent.minibatches, fit._SECONDS_BETWEEN_CHECKPOINTS, steps._MOST_STEPS_AT_ONCE = minibatches, 0, 4
main(["train", "layers.yaml", "-o", "run", "-q"])
"""

RESUMED = """
from eqc.cli.main import main
from eqc.train import plots

plots.loss_plot = plots.parity_plot = lambda *_: b""
main(["train", "run", "--resume", "-q", "--executor", "arrays"])
"""
TWO_DEVICES = {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}


def task(number, port):
    """The environment that `srun -n 2` gives."""
    step = {"JOB_ID": 1, "STEP_NODELIST": "localhost", "NTASKS": 2, "PROCID": number, "LOCALID": number}
    own = TWO_DEVICES | {"JAX_COORDINATOR_ADDRESS": f"127.0.0.1:{port}"}
    return os.environ | {f"SLURM_{name}": str(value) for name, value in step.items()} | own


def test_a_cluster_that_loses_a_process_stops_and_resumes_to_the_weights_of_one_process(wave):
    (wave / "layers.yaml").write_text(LAYERS)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-c", DOOMED]
    tasks = [subprocess.Popen(command, env=task(k, port), stderr=subprocess.PIPE, text=True) for k in (0, 1)]
    try:
        model = eqc.load("layers.yaml")
        alone = model.train(progress=False)
        message = tasks[0].communicate(timeout=280)[1]
    finally:
        for process in tasks:
            with process:
                process.kill()
    assert tasks[0].returncode == 2, message
    assert "another process" in message
    assert "--resume" in message
    saved = RunFolder(wave / "run").read_state()
    assert (saved.epochs, saved.batches) == (3, 4)
    subprocess.run([sys.executable, "-c", RESUMED], env=os.environ | TWO_DEVICES, check=True)
    resumed = eqc.load_run("run")
    np.testing.assert_allclose([row[2:] for row in resumed.history], [row[2:] for row in alone.history], 1e-9)
    for name, table in alone.params.items():
        np.testing.assert_allclose(resumed.params[name], table, 0, 1e-9)


@pytest.mark.parametrize(
    ("error", "start"),
    [
        (ValueError("seven"), "Traceback"),
        (OSError(28, "No space left on device", "run"), "error: run: No space left on device"),
        (MemoryError(), "error: out of memory"),
    ],
)
def test_a_fault_of_its_own_is_not_blamed_on_another_process(error, start, monkeypatch, capsys):
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **__: None)
    monkeypatch.setattr(multihost_utils, "sync_global_devices", lambda _: None)
    monkeypatch.setattr(os, "_exit", sys.exit)
    with pytest.raises(SystemExit), joined(Cluster(2, 0, "127.0.0.1:7000")):
        raise error
    _, message = capsys.readouterr().err.split("\n", 1)
    assert message.startswith(start)
    assert "another process" not in message


STEP = {"SLURM_STEP_NODELIST": "node[1-2]", "SLURM_NTASKS": "4", "SLURM_PROCID": "0"}


@pytest.mark.parametrize(
    "environment",
    [
        {"SLURM_NTASKS": "4", "SLURM_PROCID": "0"},
        STEP | {"SLURM_NTASKS": "1"},
        STEP | {"SLURM_STEP_NUM_TASKS": "1"},
        STEP | {"SLURM_PTY_PORT": "40000"},
    ],
    ids=["batch script", "one task", "step of one task", "interactive shell"],
)
def test_a_process_without_peers_waits_for_none(environment):
    assert find_cluster(None, None, None, environment) is None


def test_options_overrule_slurm():
    assert find_cluster(1, None, None, STEP) is None
    assert find_cluster(4, None, None, STEP) == Cluster(4, 0, None)
    assert find_cluster(2, 1, "localhost:7000", STEP) == Cluster(2, 1, "localhost:7000")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--processes 2", "needs --coordinator"),
        ("--processes 2 --process 2 --coordinator localhost:7000", "from 0 to 1"),
        ("--processes 2 --process 0 --coordinator localhost", "HOST:PORT"),
    ],
)
def test_an_incomplete_cluster_is_refused(cli, options, message):
    result = cli("train", "water", *options.split())
    assert result.exit_code == 2
    assert message in result.output
