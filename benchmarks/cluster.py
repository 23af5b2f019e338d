"""An epoch of `forcefield` in one process, and shared between two. Each process has one core."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax
import numpy as np

import eqc
from benchmarks.timing import Result, duration
from eqc.cli.cluster import find_cluster, joined
from eqc.engine.memory import keep_freed_memory
from eqc.train.data_parallel import Devices
from eqc.train.descent import budget_of, descend
from eqc.train.folder import State
from eqc.train.preparation import read_problem

EPOCHS = 6


def train(process, processes, port, batch_size, output):
    """The first epoch compiles, so it gives the weights to compare, and the others the time."""
    keep_freed_memory()
    with joined(find_cluster(processes, process, f"127.0.0.1:{port}", {})):
        model = eqc.load("forcefield", **{"train.epochs": EPOCHS, "train.batch_size": batch_size})
        problem = read_problem(model.spec, model.settings, None, skip_invalid=False)
        problem.devices = Devices(jax.devices())
        budget, state = budget_of(problem), State(problem.weights.start, problem.weights.start)
        ends = [(time.perf_counter(), state.weights) for _ in descend(problem, budget, state, lambda: None)]
    if not process:
        step = np.median(np.diff([end for end, _ in ends])) / budget.steps_per_epoch
        np.savez(output, step=step, weights=ends[0][1])


def measured(processes, batch_size):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "measured.npz")
        command = [sys.executable, "-m", __name__, *map(str, (output, processes, port, batch_size))]
        options = {"env": os.environ | {"JAX_PLATFORMS": "cpu"}, "stdout": subprocess.DEVNULL}
        cores = enumerate(sorted(os.sched_getaffinity(0))[:processes])
        children = [
            subprocess.Popen(["taskset", "-c", str(core), *command, str(k)], **options) for k, core in cores
        ]
        if [child.wait() for child in children] != [0] * processes:
            raise RuntimeError(f"{command} failed")
        with np.load(output) as found:
            return float(found["step"]), found["weights"]


def two_processes(batch_size):
    (alone, expected), (shared, weights) = (measured(processes, batch_size) for processes in (1, 2))
    gap = np.abs(weights - expected).max()
    yield Result(
        f"`forcefield` step, batch {batch_size}, in two processes",
        duration(shared),
        f"one process {duration(alone)}; an epoch's weights differ by {gap:.0e}",
        f"{alone / shared:.2f}x",
    )


if __name__ == "__main__":
    output, processes, port, batch_size, process = sys.argv[1:]
    train(int(process), int(processes), int(port), int(batch_size), output)
