"""The time to compile a value and gradient of gates that are written one by one."""

import time
from functools import partial

import jax
import numpy as np

import eqc
from benchmarks.steps import step_of
from benchmarks.timing import Result, assert_same, duration
from eqc.circuit.reference import simulate
from eqc.samples.encode import encode

QUBITS = 8
SAMPLE = {"x": np.linspace(0.1, 0.8, QUBITS)}


def _wires(rng, count):
    return [f"q[{wire}]" for wire in rng.choice(QUBITS, count, replace=False)]


def _string(rng):
    return " * ".join(f"{rng.choice(list('XYZ'))}({wire})" for wire in _wires(rng, rng.integers(1, 5)))


def _gates(kinds, rng, weights):
    return [
        str(rng.choice(kinds)).format(*_wires(rng, 2), w=w, x=f"x[{rng.integers(QUBITS)}]", P=_string(rng))
        for w in weights
    ]


def _hamiltonian(rng, weights):
    return [f"evolve({' + '.join(f'0.01 * {weight} * {_string(rng)}' for weight in weights)})"]


_TURNS = partial(_gates, ["ry({w}) {0}", "rzz({w}) {0}, {1}"])
_MIXED = [
    "rx({w} * {x}) {0}",
    "rv([{w}, {x}, 1]) {0}",
    "h {0}",
    "cx {0}, {1}",
    "crz(tanh({w}) + {x}) {0}, {1}",
]
KINDS = {
    "gates with a weight each": (_TURNS, "w[{}]"),
    "gates with a named weight each": (_TURNS, "w{}"),
    "gates of six kinds, with angles from inputs": (partial(_gates, [*_MIXED, "evolve({w} * {P})"]), "w[{}]"),
    "terms of one `evolve`, with a weight each": (_hamiltonian, "w[{}]"),
}


def _row(kind, count):
    write, weight = KINDS[kind]
    weights = [weight.format(k) for k in range(count)]
    declared = dict.fromkeys([weight.format(count)] if "[" in weight else weights, 0)
    text = f"""
eqc: 1
inputs: {{x: "real[{QUBITS}]"}}
qubits: q[{QUBITS}]
params: {declared}
circuit: {write(np.random.default_rng(0), weights)}
outputs: {{y: "expval(Z(q[0]) * Z(q[1]) + X(q[2]))"}}
"""
    start = time.process_time()
    model = eqc.loads(text)
    loaded = time.process_time()
    step = step_of(model, [SAMPLE] * 16, lambda outputs: outputs["y"].mean())
    value, _ = jax.block_until_ready(step())
    compiled = time.process_time()
    plain = simulate(model.program, jax.device_get(step.args[0]), encode(model.program, SAMPLE))
    assert_same(value, plain["y"], "the gate-by-gate simulator")
    ours, each = f"compiles in {duration(compiled - loaded)}", duration((compiled - loaded) / count)
    return Result(f"{count:,} {kind}", ours, f"loads in {duration(loaded - start)}", f"{each} each")


def rows():
    first, *_, last = KINDS
    for kind in (first, last):  # these load the kernels
        _row(kind, 100)
    yield from (_row(kind, 800) for kind in KINDS)
    yield _row(first, 3200)
