"""Two processes on the loopback, of two devices each, and one with two, against one with one."""

import os
import subprocess
import sys

import numpy as np

import eqc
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


def test_a_cluster_that_loses_a_process_stops_and_resumes_to_the_weights_of_one_process(wave, free_port):
    (wave / "layers.yaml").write_text(LAYERS)
    command = [sys.executable, "-c", DOOMED]
    tasks = [
        subprocess.Popen(command, env=task(k, free_port), stderr=subprocess.PIPE, text=True) for k in (0, 1)
    ]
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
