"""Calls of circuits in the engine, against NumPy, the reference simulator and finite differences."""

import json
from functools import reduce
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy.linalg import expm

import eqc
from eqc.circuit import reference
from eqc.circuit.calls import record
from eqc.circuit.instance import Instance
from eqc.engine.shots import with_shots
from eqc.interpret.evaluate import evaluate_outputs
from eqc.samples.decode import decode
from eqc.samples.draw import random_sample, random_weights

FRAGMENTS = Path(__file__).parents[1] / "answers" / "circuits" / "fragments.yaml"
PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])

PATCHES = """
eqc: 1
inputs: {image: "real[3, 3]"}
params:
  w[2]: normal(0, 1)
qubits: top
circuits:
  patch(pixels):
    qubits: q[2]
    circuit:
      - ry(pixels[k]) q[k] for k in 2
      - rzz(w[0]) q[0], q[1]
    value: "[[expval(X(q[k])), expval(Y(q[k])), expval(Z(q[k]))] for k in 2]"
define:
  bloch[i in 3, j in 2]: patch([image[i, j], image[i, j + 1]])
  twice(a): a * a + a
circuit:
  - rx(w[1] * sum(bloch)) top
outputs:
  blochs[3, 2, 2, 3]: bloch
  y: twice(patch([expval(Z(top)), 1])[1, 0])
"""

AWKWARD = """
eqc: 1
sets: {kind: [a, b]}
inputs:
  g: {nodes: {x: positive real, kind: kind}}
params:
  w[kind]: 1
circuits:
  inner(t):
    qubits: p
    circuit: [ry(t) p]
    value: expval(X(p))
  around(v, x, arcs, wire):
    qubits: q[3]
    state:
      - prepare([x, x * w[v.kind]]) q[0]
    circuit:
      - rx(log(x) / e.target.x) q[1 + wire] for e in arcs ordered by e.target.x
      - crx(inner(1 / x)) q[0], q[1] if x > 0.5
      - evolve(x * X(q[0]) * X(q[1]) + w[a] * Z(q[1]) + Y(q[2]))
    value: "[inner(expval(x * Z(q[wire]))) / x, probability(Z(q[0]) + Z(q[1]), 0)]"
outputs:
  y[v in g.nodes, 2]: around(v, v.x, v.arcs, v % 2)
  z: sum(inner(sqrt(e.source.x - 0.3)) for e in g.edges if e.source.x > 0.3)
"""


def patch(pixels, w):
    state = reduce(np.kron, (expm(-0.5j * t * PAULIS[1])[:, 0] for t in pixels))
    state = expm(-0.5j * w[0] * np.kron(PAULIS[2], PAULIS[2])) @ state
    wires = [[np.kron(p, np.eye(2)) for p in PAULIS], [np.kron(np.eye(2), p) for p in PAULIS]]
    return np.einsum("i,wpij,j->wp", state.conj(), wires, state).real


def test_the_fragments_spec_meets_its_answers():
    model, answers = eqc.load(FRAGMENTS), json.loads(FRAGMENTS.with_suffix(".answers.json").read_text())
    params = {name: np.array(table) for name, table in answers["params"].items()}
    energies = model.apply(params, model.batch(answers["inputs"]))["energy"]
    np.testing.assert_allclose(energies, [each["energy"] for each in answers["outputs"]], rtol=0, atol=1e-10)


@pytest.mark.parametrize("executor", ["native", "arrays"])
def test_calls_feed_the_main_circuit_and_read_it(executor):
    model, rng = eqc.loads(PATCHES).using(executor=executor), np.random.default_rng(0)
    images, w = rng.normal(size=(2, 3, 3)), rng.normal(size=2)
    found = model.apply({"w": w}, model.batch([{"image": image} for image in images]))
    for image, blochs, y in zip(images, found["blochs"], found["y"], strict=True):
        expected = np.array([[patch(row[j : j + 2], w) for j in range(2)] for row in image])
        last = patch([np.cos(w[1] * expected.sum()), 1], w)[1, 0]
        np.testing.assert_allclose(blochs, expected, rtol=0, atol=1e-12)
        np.testing.assert_allclose(y, last * last + last, rtol=0, atol=1e-12)


def test_a_call_runs_once_however_often_its_value_is_used():
    model, rng = eqc.loads(PATCHES), np.random.default_rng(0)
    instance = Instance(model.program, random_weights(model.program, rng), random_sample(model.program, rng))
    assert [call.count for call in record(instance).calls] == [6, 1]


def test_shots_give_each_run_noise_of_its_own():
    model, shots = eqc.loads(PATCHES[: PATCHES.index("  y:")]), 400
    params, batch = model.init(0), model.batch([{"image": np.ones((3, 3))}] * 50)
    exact = np.asarray(model.apply(params, batch)["blochs"])
    noisy = np.asarray(model.apply(params, with_shots(batch, shots, jax.random.key(0)))["blochs"])
    errors = ((noisy - exact) / np.sqrt((1 - exact**2) / shots)).reshape(50, 6, 6)
    assert abs(errors.mean()) < 0.1
    assert 0.9 < errors.std(axis=1, ddof=1).mean() < 1.05


@pytest.fixture(scope="module")
def awkward():
    model, rng = eqc.loads(AWKWARD), np.random.default_rng(1)
    samples = [random_sample(model.program, rng, nodes) for nodes in (4, 1, 3)]
    batch = model.batch([decode(model.program, sample) for sample in samples])
    return model, random_weights(model.program, rng), samples, batch


def test_the_three_simulators_agree_where_runs_differ_in_wires_conditions_and_order(awkward):
    model, weights, samples, batch = awkward
    found = model.apply(weights, batch)
    for row, sample in enumerate(samples):
        expected = reference.simulate(model.program, weights, sample)
        at_once = evaluate_outputs(Instance(model.program, weights, sample).scope)
        for name, value in expected.items():
            np.testing.assert_allclose(at_once[name].data, value, rtol=0, atol=1e-12)
            own = np.asarray(found[name][row])[tuple(map(slice, value.shape))]
            np.testing.assert_allclose(own, value, rtol=0, atol=1e-12)


def test_the_gradient_of_a_loss_on_forces_is_right_in_a_padded_batch(awkward):
    model, weights, _, batch = awkward

    def energy(x, w):
        outputs = model.apply({"w": w}, batch | {"g": batch["g"] | {"nodes": batch["g"]["nodes"] | {"x": x}}})
        return outputs["y"].sum() + outputs["z"].sum()

    loss = jax.jit(jax.value_and_grad(lambda w: (jax.grad(energy)(batch["g"]["nodes"]["x"], w) ** 2).sum()))
    steps = 1e-5 * np.eye(2)
    differences = [(loss(weights["w"] + h)[0] - loss(weights["w"] - h)[0]) / 2e-5 for h in steps]
    assert np.isfinite(differences).all()
    np.testing.assert_allclose(loss(weights["w"])[1], differences, rtol=1e-6)


def test_a_wide_call_takes_another_method():
    text = """
eqc: 1
constants: {n: 40}
inputs: {x: "real[2]"}
circuits:
  hop(t, k):
    qubits: q[n]
    state: ["x q[0]"]
    circuit:
      - for i in n - 1:
          - rxx(t + k) q[i], q[i + 1]
          - ryy(t + k) q[i], q[i + 1]
    value: expval(N(q[n - 1]))
outputs:
  y[i in 2]: hop(x[i], i)
"""
    model, x = eqc.loads(text), np.array([1.4, 0.5])
    found = model.apply({}, model.batch([{"x": x}]))["y"][0]
    np.testing.assert_allclose(found, np.sin(x + np.arange(2)) ** 78, rtol=1e-10)


def test_edus_in_a_called_circuit(case):
    case("""
eqc: 1
inputs: {x: "real[2]"}
params: {w: 1}
circuits:
  f(t):
    qubits: q[3]
    circuit:
      - for i in 2:
          - edu q[i], q[i + 1]: {basis: [ry(t)], diagonal: [rzz(w)]}
    value: expval(X(q[1]))
outputs:
  y[j in 2]: f(x[j])
""").verify("auto")


def test_a_wide_call_gives_the_probability_of_a_pauli_string():
    model = eqc.loads("""
eqc: 1
inputs: {x: real}
circuits:
  f(t):
    qubits: q[40]
    circuit: ["ry(t * i) q[i] for i in 40"]
    value: probability(Z(q[1]) * Z(q[2]), 1)
outputs: {y: f(x)}
""")
    found = model.apply({}, model.batch([{"x": 0.3}]))["y"]
    np.testing.assert_allclose(found, (1 + np.cos(0.3) * np.cos(0.6)) / 2, rtol=0, atol=1e-12)
