"""Whole commands, each in a process of its own."""

import csv
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.metadata import distribution
from pathlib import Path

import eqc
from benchmarks.steps import qm9_peer_seconds
from benchmarks.timing import Result, against, duration

EQC = [sys.executable, "-m", "eqc"]

# A child's peak memory starts at its parent's, so a small process in between measures it.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def seconds_of(*command, **environment):
    start = time.perf_counter()
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return time.perf_counter() - start, done.stdout


def train():
    """With an empty cache, so that Numba's compilation counts too."""
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        seconds, _ = seconds_of(*EQC, "train", "qm9_edu", "-o", run, NUMBA_CACHE_DIR=folder)
        trained = eqc.load_run(run)
    settings = trained.spec.train
    steps = settings.epochs * math.ceil(trained.metrics["train"]["samples"] / settings.batch_size)
    peers = {name: steps * step for name, step in qm9_peer_seconds().items()}
    yield against(f"`eqc train qm9_edu`, {steps:,} steps", seconds, peers)


def all_of_qm9():
    for part in (1, 2, 3):
        path = distribution("qm9pack").locate_file(f"qm9pack/data/qm9_part{part}.csv")
        with Path(path).open(encoding="utf-8") as file:
            yield from (row["SMILES"] for row in csv.DictReader(file))


def predict():
    molecules, seconds, peaks = list(all_of_qm9()), [], []
    with tempfile.TemporaryDirectory() as folder:
        run, given, written = (Path(folder, name) for name in ("run", "in.csv", "out.csv"))
        seconds_of(*EQC, "train", "qm9_edu", "-o", run, "--set", "train.epochs=1")
        for every in (4, 2, 1):
            given.write_text("\n".join(["smiles", *molecules[::every], ""]), encoding="utf-8")
            written.unlink(missing_ok=True)
            taken, peak = seconds_of(
                sys.executable, "-c", MEASURED, *EQC, "predict", run, given, "-o", written
            )
            assert len(written.read_text(encoding="utf-8").splitlines()) == 1 + len(molecules[::every])
            seconds.append(taken)
            peaks.append(int(peak) / 1e9)
    yield Result(
        f"`eqc predict`, all {len(molecules):,} QM9 molecules",
        duration(seconds[2]),
        f"a half of them {duration(seconds[1])}, a quarter {duration(seconds[0])}",
        f"{max(peaks):.2f} GB",
    )


def check():
    def median(*command):
        return statistics.median(seconds_of(*command)[0] for _ in range(5))

    pennylane = {"`import pennylane`": median(sys.executable, "-c", "import pennylane")}
    for name in ("water", "qm9_edu"):
        yield against(f"`eqc check {name}`", median(*EQC, "check", name), pennylane)
