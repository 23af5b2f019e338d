"""`eqc train forcefield` in one process, and shared between two. Each process has one core.

`python -m benchmarks.cluster --data FILE` passes its options on to that command.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np

from benchmarks.timing import HEADING, Result, duration
from eqc.run_files import CHECKPOINT
from eqc.train.folder import RunFolder

TURNS, SECONDS_OF_A_TURN = 8, 3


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


class Training:
    """A run that goes on only in its turns. Its clock stands still between them."""

    def __init__(self, processes, folder, options):
        self.run, self.clock, self.written = RunFolder(Path(folder, str(processes))), 0.0, None
        self.children = started(processes, self.run.path, options)
        self.checkpoints = {}
        """By epoch, the clock and the weights."""

    def take_turn(self):
        """The first turn lasts until the first epoch is saved."""
        began = time.time()
        self.signal(signal.SIGCONT)
        while not self.checkpoints or time.time() - began < SECONDS_OF_A_TURN:
            if any(child.poll() is not None for child in self.children):
                raise RuntimeError(f"training in {len(self.children)} processes failed, or was too short")
            time.sleep(0.25)
            with suppress(FileNotFoundError):
                if (written := (self.run.path / CHECKPOINT).stat().st_mtime) != self.written:
                    state, self.written = self.run.read_state(), written
                    if state.epochs and not state.batches and written > began:
                        self.checkpoints[state.epochs] = self.clock + written - began, state.weights
        self.signal(signal.SIGSTOP)
        self.clock += time.time() - began

    def signal(self, number):
        for child in self.children:
            child.send_signal(number)

    def close(self):
        self.signal(signal.SIGKILL)
        for child in self.children:
            child.wait()

    @property
    def epoch_seconds(self):
        """Between checkpoints, and so with validation and writing. The first two may include compiling."""
        _, first, *_, last = sorted(self.checkpoints)
        return (self.checkpoints[last][0] - self.checkpoints[first][0]) / (last - first)


def two_processes(*options):
    """The two runs take turns, since a shared machine's speed drifts by more than they differ."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        runs = []
        for processes in (1, 2):
            runs.append(stack.enter_context(closing(Training(processes, folder, options))))
            runs[-1].take_turn()
        turns = 0
        while turns < TURNS or any(len(run.checkpoints) < 4 for run in runs):
            for run in runs:
                run.take_turn()
            turns += 1
    alone, shared = runs
    # Compiling takes longer than the time between checkpoints, so the first epoch has one.
    (its_start, expected), (start, weights) = alone.checkpoints[1], shared.checkpoints[1]
    gap = f"; an epoch's weights differ by {np.abs(weights - expected).max():.0e}"
    for work, one, two, note in (
        ("An epoch of `forcefield`", alone.epoch_seconds, shared.epoch_seconds, gap),
        ("Checking, compiling and the first epoch", its_start, start, ""),
    ):
        beside = f"one process {duration(one)}{note}"
        yield Result(f"{work}, in two processes", duration(two), beside, f"{one / two:.2f}x")


if __name__ == "__main__":
    print(HEADING, *(result.line("cluster") for result in two_processes(*sys.argv[1:])), sep="\n")
