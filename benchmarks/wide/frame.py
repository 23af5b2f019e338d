"""One measurement of a wide spec."""

import time
from dataclasses import dataclass
from pathlib import Path

import jax

import eqc
from benchmarks.steps import step_of
from benchmarks.timing import Result, against, assert_same, duration, median_seconds

_SPECS = Path(__file__).parents[2] / "tests" / "answers" / "wide"
_SECONDS_EACH = 0.5


@dataclass(frozen=True)
class Point:
    work: str
    qubits: int
    seconds: float
    first_seconds: float
    """Planning, compiling and the first step."""
    peers: dict[str, float]

    def result(self):
        ours = f"{duration(self.seconds)}, compiles in {duration(self.first_seconds)}"
        if not self.peers:
            return Result(self.work, ours, "", "")
        raced = against(self.work, self.seconds, self.peers)
        return Result(self.work, ours, raced.others, raced.figure)


def load(name, **constants):
    return eqc.load(_SPECS / f"{name}.yaml", **constants)


def measure(model, qubits, samples, loss, peers):
    """A step of `loss(outputs)` at `steps.random_params`. Each peer must give the same (loss, gradient)."""
    start = time.perf_counter()
    ours = step_of(model, samples, loss)
    expected = jax.block_until_ready(ours())
    first = time.perf_counter() - start
    for name, step in peers.items():
        assert_same(expected, step(), name)
    times = {name: median_seconds(step, _SECONDS_EACH, least=1) for name, step in peers.items()}
    work = f"`{model.name}` step, {qubits:,} qubits, batch {len(samples)}"
    return Point(work, qubits, median_seconds(ours, _SECONDS_EACH), first, times)
