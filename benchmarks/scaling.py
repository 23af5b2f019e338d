"""How the engine grows with depth and with cores, and how close it comes to the machine's limit."""

import json
import sys
import time

import numba
import numpy as np

import eqc
from benchmarks.processes import seconds_of
from benchmarks.steps import qm9_step, step_of
from benchmarks.timing import Result, duration, median_seconds
from eqc.engine.host_kernels import thread_count
from eqc.engine.statevector.native.lanes import WIDTH, fma
from eqc.engine.statevector.native.machine import ALIGNMENT, aligned_pointers
from eqc.engine.statevector.native.vectors import zero_of_order

STATE_BYTES = 128 * 16 * 2**9


def depth():
    """XLA's temporary memory holds everything that a gradient keeps."""
    for executor in ("native", "arrays"):
        qm9_step(executor, depth=2)()
        measured = []
        for layers in (10, 100):
            step, start = qm9_step(executor, depth=layers), time.perf_counter()
            compiled = step.func.lower(*step.args).compile()
            measured.append((time.perf_counter() - start, compiled.memory_analysis().temp_size_in_bytes))
        shallow, deep = (f"compiles in {duration(s)}, keeps {b / 1e6:.1f} MB" for s, b in measured)
        growth = (measured[1][1] - measured[0][1]) / 90 / STATE_BYTES
        yield Result(
            f"QM9 step at depth 100, {executor}", deep, f"depth 10: {shallow}", f"{growth:.2f} states a layer"
        )


TIMED = """
from benchmarks.scaling import *
ising = step_of(eqc.load("ising", n=20).using(method="statevector"), [{}], lambda out: out["energy"][0])
print(median_seconds(qm9_step()), median_seconds(ising))
"""


def threads():
    counts = 1, thread_count()
    one, every = (
        seconds_of(sys.executable, "-c", TIMED, NUMBA_NUM_THREADS=str(n))[1].split() for n in counts
    )
    for work, alone, together in zip(("QM9", "`ising`"), map(float, one), map(float, every), strict=True):
        others = f"1 thread {duration(alone)}"
        yield Result(
            f"{work} step on {counts[1]} threads", duration(together), others, f"{alone / together:.1f}x"
        )


@numba.njit
def multiply_adds(rounds, k, sink):
    """Ten independent chains, enough to hide the latency of two units."""
    a = zero_of_order((0,)) + k
    b, c, d, e, f, g, h, i, j = (
        a + 1.0,
        a + 2.0,
        a + 3.0,
        a + 4.0,
        a + 5.0,
        a + 6.0,
        a + 7.0,
        a + 8.0,
        a + 9.0,
    )
    for _ in range(rounds):
        a, b, c, d, e = fma(a, k, k), fma(b, k, k), fma(c, k, k), fma(d, k, k), fma(e, k, k)
        f, g, h, i, j = fma(f, k, k), fma(g, k, k), fma(h, k, k), fma(i, k, k), fma(j, k, k)
    aligned_pointers((sink,), a)[0][0] = a + b + c + d + e + f + g + h + i + j


# A layer's gates, and its floating-point operations for each amplitude, forward and back.
LAYERS = {
    "general one-qubit gates": (
        ["rot(w[0], w[1], 1) q[i] for i in 9", "evolve(w[0] * prod(X(q[i]) for i in 9))"],
        9 * (14 + 40) + (6 + 16),
    ),
    "two-qubit Pauli rotations": (["rxx(w[0]) q[i], q[(i + 1) % 9] for i in 9"], 9 * (6 + 16)),
}


def peak():
    rounds, layers, samples = 1_000_000, 100, 64
    sink = np.empty(WIDTH + ALIGNMENT)
    limit = (
        thread_count() * rounds * 10 * 2 * WIDTH / median_seconds(lambda: multiply_adds(rounds, 0.5, sink))
    )
    for name, (gates, operations) in LAYERS.items():
        spec = {
            "eqc": 1,
            "qubits": "q[9]",
            "params": {"w[2]": 1},
            "circuit": [{f"for d in {layers}": gates}],
            "outputs": {"y": "expval(sum(Z(q[i]) for i in 9))"},
        }
        model = eqc.loads(json.dumps(spec)).using(method="statevector")
        step = step_of(model, [{}] * samples, lambda out: out["y"].sum())
        rate = samples * layers * operations * 2**9 / median_seconds(step)
        others = f"multiply-adds alone {limit / 1e9:.0f} GFLOP/s"
        yield Result(
            f"A step of {name} on 9 qubits", f"{rate / 1e9:.0f} GFLOP/s", others, f"{rate / limit:.0%}"
        )
