"""Timing, and the check that what is timed gives the same numbers."""

import statistics
import time
from dataclasses import dataclass

import jax
import numpy as np

HEADING = "| Row | Work | eqc | Beside | Result |\n|---|---|---|---|---|"


@dataclass(frozen=True)
class Result:
    """One row of the table."""

    work: str
    eqc: str
    others: str
    figure: str

    def line(self, row):
        return f"| `{row}` | {self.work} | {self.eqc} | {self.others} | {self.figure} |"


def median_seconds(step, budget=1.5, least=3):
    """Of as many calls as fit in the budget, after a first that may compile."""
    jax.block_until_ready(step())
    times, end = [], time.perf_counter() + budget
    while len(times) < least or time.perf_counter() < end:
        start = time.perf_counter()
        jax.block_until_ready(step())
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def assert_same(ours, theirs, who):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-9, 1e-10, False, who), ours, theirs)


def peer_seconds(ours, peers):
    """The time of each peer, once it has given the same values and gradients as eqc."""
    expected = ours()
    for name, step in peers.items():
        assert_same(expected, step(), name)
    return {name: median_seconds(step) for name, step in peers.items()}


def duration(seconds):
    value, unit = (seconds, "s") if seconds >= 1 else (1e3 * seconds, "ms")
    return f"{value:.3g} {unit}" if value < 100 else f"{value:,.0f} {unit}"


def against(work, seconds, peers):
    ratio = min(peers.values()) / seconds
    others = ", ".join(f"{name} {duration(peers[name])}" for name in sorted(peers, key=peers.get))
    return Result(work, duration(seconds), others, f"{ratio:.1f}x")


def race(work, ours, peers):
    times = peer_seconds(ours, peers)
    return against(work, median_seconds(ours), times)
