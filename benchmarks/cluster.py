"""`eqc train forcefield` in one process, and shared between two. Each process has one core.

`python -m benchmarks.cluster --data FILE` passes its options on to that command.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import HEADING, Result, duration
from eqc.run_files import HISTORY, PARAMS
from eqc.train.folder import RunFolder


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


def last_checkpoint(run):
    """Its epoch and its time."""
    if not (run / HISTORY).exists():
        return 0, 0
    with (run / HISTORY).open() as history:
        return len(history.readlines()) - 2, os.fstat(history.fileno()).st_mtime


def trained(processes, options):
    """The seconds of the whole command, the time at which each checkpoint came, and the trained weights."""
    with tempfile.TemporaryDirectory() as folder:
        run, start, times = Path(folder, "run"), time.perf_counter(), {}
        children = started(processes, run, options)
        while any(child.poll() is None for child in children):
            times.setdefault(*last_checkpoint(run))
            time.sleep(0.25)
        if [child.returncode for child in children] != [0] * processes:
            raise RuntimeError(f"training in {processes} processes failed")
        seconds = time.perf_counter() - start
        return seconds, times, np.concatenate(list(RunFolder(run).read_arrays(PARAMS).values()), axis=None)


def epoch_seconds(times):
    """Between checkpoints, and so with validation and writing, but without compilation."""
    first, *_, last = sorted(times.keys() - {0})
    return (times[last] - times[first]) / (last - first)


def two_processes(*options):
    expected, weights = (trained(n, [*options, "--set", "train.epochs=1"])[2] for n in (1, 2))
    gap = f"; an epoch's weights differ by {np.abs(weights - expected).max():.0e}"
    (alone, its_times, _), (shared, times, _) = (trained(n, options) for n in (1, 2))
    for work, one, two, note in (
        ("An epoch of `forcefield`", epoch_seconds(its_times), epoch_seconds(times), gap),
        ("`eqc train forcefield`", alone, shared, ""),
    ):
        beside = f"one process {duration(one)}{note}"
        yield Result(f"{work}, in two processes", duration(two), beside, f"{one / two:.2f}x")


if __name__ == "__main__":
    print(HEADING, *(result.line("cluster") for result in two_processes(*sys.argv[1:])), sep="\n")
