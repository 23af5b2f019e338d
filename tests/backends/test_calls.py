"""Calls of circuits in emitted code, on the SDKs' simulators, against eqc's plain simulator."""

from pathlib import Path

import numpy as np
import pytest

import eqc
from eqc.backends.targets import SDKS
from eqc.circuit.reference import simulate
from eqc.samples.decode import decode
from eqc.samples.draw import random_sample, random_weights
from tests.emitted import emitted_module
from tests.engine.test_calls import AWKWARD, PATCHES

FRAGMENTS = Path(__file__).parents[1] / "answers" / "circuits" / "fragments.yaml"
SHARED = """
eqc: 1
inputs: {x: real}
params:
  w[2]: 1
blocks:
  turn(t):
    - ry(t * scale) q[0]
    - evolve(w[1] * bond)
circuits:
  value(t):
    qubits: q[2]
    circuit: [turn(t)]
    value: "[expval(bond + Z(q[k])) for k in 2]"
define:
  scale: 2 * w[0]
  bond: X(q[0]) * Y(q[1])
  gated(a): a * tanh(a)
outputs:
  y: sum(w[k] * gated(value(x))[k] for k in 2)
"""
SPECS = {"fragments": FRAGMENTS.read_text(), "patches": PATCHES, "awkward": AWKWARD, "shared": SHARED}


def case(name, count=2):
    program, rng = eqc.loads(SPECS[name]).program, np.random.default_rng(0)
    encoded = [random_sample(program, rng, 3) for _ in range(count)]
    return program, random_weights(program, rng), encoded, [decode(program, each) for each in encoded]


@pytest.mark.parametrize(
    ("name", "target"), [*(("patches", t) for t in SDKS), *((n, "cirq") for n in SPECS if n != "patches")]
)
def test_predictions_and_their_derivatives(name, target):
    program, weights, encoded, samples = case(name)
    module = emitted_module(program, target)
    found, slopes = module.predict_many(weights, samples), module.jacobian(weights, samples[:1])
    for row, sample in enumerate(encoded):
        for output, value in simulate(program, weights, sample).items():
            np.testing.assert_allclose(found[output][row], value, rtol=0, atol=1e-10)
    step = random_weights(program, np.random.default_rng(1))
    up, down = (
        simulate(program, {k: w + h * step[k] for k, w in weights.items()}, encoded[0]) for h in (1e-6, -1e-6)
    )
    for output in up:
        along = sum(np.tensordot(slopes[output][k][0], step[k], step[k].ndim) for k in step)
        np.testing.assert_allclose(along, (up[output] - down[output]) / 2e-6, rtol=0, atol=1e-6)


def test_the_calls_of_one_round_are_one_job_for_all_samples():
    program, weights, _, samples = case("patches")
    module = emitted_module(program, "qiskit")
    assert module.cost(weights, samples)["jobs"] == 3
    rounds = module.rounds(weights, **samples[0])
    assert [{circuit.num_qubits for circuit in each} for each in rounds] == [{2}, {1}, {2}]


def test_a_call_runs_once_although_it_is_inlined_twice_in_a_loop():
    program, weights, _, samples = case("shared", 1)
    assert [len(each) for each in emitted_module(program, "cirq").rounds(weights, **samples[0])] == [1]


def test_openqasm_runs_the_rounds_through_the_users_function(tmp_path):
    built = eqc.load(FRAGMENTS).compile("qasm3", tmp_path / "build")
    assert built.agreement.difference < 1e-10
    assert "qubit[4] q;" in (tmp_path / "build" / "model.qasm").read_text()
