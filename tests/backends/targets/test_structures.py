"""Emitted modules find a structure's arcs themselves."""

import numpy as np
import pennylane as qml
import pytest

import eqc
from eqc.backends.targets import SDKS
from eqc.circuit.reference import simulate
from eqc.samples.encode import encode
from tests.emitted import emitted_module

SPEC = """
eqc: 1
inputs: {g: {nodes: {kind: [A, B], at: position}, cutoff: 2}}
qubits: q[g.nodes]
params: {"w[[A, B]]": "normal(0, 1)"}
define:
  pull[e in g.arcs]: w[e.target.kind] * (2 - norm(e.vector)) ** 2 * e.vector
circuit:
  - rv(sum(pull[e] for e in v.arcs)) q[v] for v in g.nodes
  - rxx(norm(pull[e]) / 4) q[e.source], q[e.target] for e in g.edges if e.source != e.target
outputs:
  y: sum(expval(Z(q[v])) + sum(dot(pull[a], b.vector) for (a, b) in pairs(v.arcs)) for v in g.nodes)
"""
POSITIONS = np.array([[0.1, 0, 0.2], [4.2, 0.9, 0], [0.3, -0.4, 1.5]])


def structure(positions, **cell):
    return {"g": {"nodes": [{"kind": "ABA"[k], "at": positions[k]} for k in range(len(positions))], **cell}}


CELL = {"cell": [[1.8, 0.2, 0], [0, 2.6, 0.1], [0, 0, 0]], "pbc": [True, True, False]}
SAMPLES = [structure(POSITIONS[:1]), structure(POSITIONS), structure(POSITIONS, **CELL)]
WEIGHTS = {"w": np.array([0.7, -1.2])}


@pytest.fixture(scope="module")
def program():
    return eqc.loads(SPEC).program


def exact(program, sample, weights=WEIGHTS):
    return simulate(program, weights, encode(program, sample))["y"]


@pytest.mark.parametrize("sdk", SDKS)
def test_values_and_derivatives_by_the_weights(program, sdk):
    module = emitted_module(program, sdk)
    expected = [exact(program, sample) for sample in SAMPLES]
    np.testing.assert_allclose(module.predict_many(WEIGHTS, SAMPLES)["y"], expected, rtol=0, atol=1e-10)
    low, high = (exact(program, SAMPLES[2], {"w": WEIGHTS["w"] + [0, h]}) for h in (-1e-6, 1e-6))
    assert module.jacobian(WEIGHTS, SAMPLES[2:])["y"]["w"][0, 1] == pytest.approx(
        (high - low) / 2e-6, abs=1e-6
    )


def test_pennylane_differentiates_by_the_positions(program):
    module, push = emitted_module(program, "pennylane"), np.random.default_rng(0).normal(size=(3, 3))
    gradient = qml.grad(lambda x: module.predict(WEIGHTS, **structure(x, **CELL))["y"])
    low, high = (exact(program, structure(POSITIONS + h * push, **CELL)) for h in (-1e-6, 1e-6))
    slope = np.vdot(gradient(qml.numpy.array(POSITIONS, requires_grad=True)), push)
    assert slope == pytest.approx((high - low) / 2e-6, abs=1e-6)
