"""`eqc train forcefield` in one process, and shared between two. Each process has one core.

`python -m benchmarks.cluster --data FILE` passes its options on to that command.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.timing import HEADING, Result, duration
from eqc.run_files import CHECKPOINT
from eqc.train.folder import RunFolder

CHECKPOINTS = 8
"""They are two seconds apart."""


def started(processes, run, options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        cluster = ["--coordinator", f"127.0.0.1:{free.getsockname()[1]}", "--processes", str(processes)]
    command = [sys.executable, "-m", "eqc", "train", "forcefield", "-q", "-o", run, *options, *cluster]
    return [
        subprocess.Popen(
            ["taskset", "-c", str(core), *command, "--process", str(process)],
            env=os.environ | {"JAX_PLATFORMS": "cpu"},
            stdout=subprocess.DEVNULL,
        )
        for process, core in enumerate(sorted(os.sched_getaffinity(0))[:processes])
    ]


def checkpoints(processes, options):
    """By epoch, the seconds from the start to each checkpoint, and its weights. The run is then stopped."""
    with tempfile.TemporaryDirectory() as folder:
        run, start, found, last = RunFolder(Path(folder, "run")), time.time(), {}, None
        children = started(processes, run.path, options)
        try:
            while len(found) < CHECKPOINTS and all(child.poll() is None for child in children):
                time.sleep(0.25)
                with suppress(FileNotFoundError):
                    if (written := (run.path / CHECKPOINT).stat().st_mtime) != last:
                        state, last = run.read_state(), written
                        if state.epochs and not state.refined:
                            found.setdefault(state.epochs, (written - start, state.weights))
        finally:
            for child in children:
                child.kill()
            for child in children:
                child.wait()
    if len(found) < 2:
        raise RuntimeError(f"training in {processes} processes failed, or was too short to time")
    return found


def epoch_seconds(found):
    """Between checkpoints, and so with validation and writing, but without compilation."""
    first, last = min(found), max(found)
    return (found[last][0] - found[first][0]) / (last - first)


def two_processes(*options):
    alone, shared = (checkpoints(n, options) for n in (1, 2))
    # Compiling takes longer than the time between checkpoints, so the first epoch has one.
    (its_start, expected), (start, weights) = alone[1], shared[1]
    gap = f"; an epoch's weights differ by {np.abs(weights - expected).max():.0e}"
    for work, one, two, note in (
        ("An epoch of `forcefield`", epoch_seconds(alone), epoch_seconds(shared), gap),
        ("Checking, compiling and the first epoch", its_start, start, ""),
    ):
        beside = f"one process {duration(one)}{note}"
        yield Result(f"{work}, in two processes", duration(two), beside, f"{one / two:.2f}x")


if __name__ == "__main__":
    print(HEADING, *(result.line("cluster") for result in two_processes(*sys.argv[1:])), sep="\n")
