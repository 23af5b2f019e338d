"""The PennyLane module's derivatives, against central differences of eqc's plain simulator."""

import jax
import numpy as np
import pennylane as qml
import pytest

from eqc.circuit.reference import simulate
from eqc.samples.encode import encode

jax.config.update("jax_enable_x64", True)

SPIN = """
eqc: 1
inputs: {v: vector}
qubits: q[2]
params: {w: 0.7}
circuit:
  - rot(0.3, 0.8, 1.1) q[0]
  - cry(1.3) q[0], q[1]
  - rv(w * v) q[0]
  - heisenberg(w + norm(v) ** 2) q[0], q[1]
outputs:
  y: expval(X(q[0]) + 2 * Y(q[0]) * Z(q[1]) + 3 * Z(q[0]))
"""
BRANCHES = """
eqc: 1
inputs:
  x: real[3]
qubits: q[3]
params:
  w[4]: normal(0, 1)
state:
  - prepare([w[0], 0, x[0], 1]) q[2], q[0]
circuit:
  - evolve(w[1] * sum(SS(q[i], q[j]) for (i, j) in pairs(3)) + sum(X(q[i]) / x[i] for i in 3 if x[i] > 0))
  - if x[0] > x[1]:
      - cx q[0], q[1]
      - ry(w[2]) q[0]
  - else:
      - h q[1]
      - swap q[1], q[2]
  - rx(sqrt(w[3]) if w[3] > 0 else log(-w[3])) q[2]
outputs:
  y: expval(w[0] - X(q[0]) * Z(q[1])) + probability(N(q[0]) + X(q[2]), 1)
  z: max(x[i] * w[i] for i in 3 if x[i] < w[i])
"""
POINTS = [[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 0, 1], [0, 0, -1], [0, np.pi / 0.7, 0], [0.3, -0.8, 0.5]]


def total(outputs):
    return sum(
        (value * np.cos(np.arange(value.size)).reshape(value.shape)).sum() for value in outputs.values()
    )


def differences(program, params, sample, names):
    """Of `total`, by the weights and inputs of those names."""

    def at(name, value):
        weights, inputs = (
            {k: value if k == name else v for k, v in part.items()} for part in (params, sample)
        )
        return total(simulate(program, weights, encode(program, inputs)))

    slopes = {}
    for name in names:
        point = np.array((params | sample)[name], float)
        nudges = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
        slopes[name] = np.reshape(
            [(at(name, point + h) - at(name, point - h)) / 2e-6 for h in nudges], point.shape
        )
    return slopes


def assert_close(found, expected):
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=1e-6, atol=1e-7, err_msg=name)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"diff_method": "parameter-shift"},
        {"device": qml.device("lightning.qubit", wires=["a", "b"]), "diff_method": "adjoint"},
    ],
    ids=["backprop", "parameter-shift", "adjoint"],
)
def test_autograd_at_zero_and_on_the_axes(options, case):
    given = case(SPIN)
    module, params = given.module("pennylane"), {"w": np.array(0.7)}
    slope = qml.grad(lambda v: module.predict(params, v=v, **options)["y"], argnums=0)
    for point in np.array(POINTS):
        assert_close({"v": slope(point)}, differences(given.model.program, params, {"v": point}, ["v"]))


@pytest.mark.jitted_qnode
def test_jitted_second_derivatives_at_zero_and_on_the_axes(case):
    given = case(SPIN)
    module = given.module("pennylane")

    def force(w, v):
        return jax.grad(lambda v: module.predict({"w": w}, v=v)["y"])(v)

    step = jax.jit(lambda w, v: jax.jvp(lambda w: force(w, v), (w,), (1.0,)))
    for point in np.array(POINTS):
        slope, mixed = step(0.7, point)
        assert_close(
            {"v": slope}, differences(given.model.program, {"w": np.array(0.7)}, {"v": point}, ["v"])
        )
        np.testing.assert_allclose(
            mixed, (step(0.7 + 1e-6, point)[0] - step(0.7 - 1e-6, point)[0]) / 2e-6, atol=1e-6
        )


@pytest.mark.jitted_qnode
def test_jit_with_conditions_states_and_exact_evolution(case):
    module = case(BRANCHES).module("pennylane")
    step = jax.jit(jax.grad(lambda given: total(module.predict({"w": given["w"]}, x=given["x"]))))
    for w, x in [([0.4, 0.7, 1, 0.5], [0.9, -0.2, 0.4]), ([0, 0.3, 1, -0.5], [-1, -0.2, -3])]:
        w, x = np.array(w, float), np.array(x, float)
        assert_close(
            step({"w": w, "x": x}), differences(case(BRANCHES).model.program, {"w": w}, {"x": x}, "wx")
        )


@pytest.mark.parametrize("name", ["expressions", "graphs", "qm9_edu", BRANCHES], ids=lambda name: name[:11])
def test_autograd_by_the_weights(name, case):
    given = case(name)
    module, program = given.module("pennylane"), given.model.program
    found = qml.grad(lambda params: total(module.predict(params, **given.sample)), argnums=0)(given.params)
    names = (
        list(given.params)[-2:]
        if name == "qm9_edu"
        else list(given.params)[: 1 if name == "graphs" else None]
    )
    assert_close({k: found[k] for k in names}, differences(program, given.params, given.sample, names))


@pytest.mark.parametrize("name", ["expressions", "graphs"])
@pytest.mark.jitted_qnode
def test_every_construct_can_be_traced(name, case):
    given = case(name)
    module = given.module("pennylane")
    real = {k: np.array(v) for k, v in given.sample.items() if np.asarray(v).dtype == float}
    traced = jax.eval_shape(lambda p, x: module.predict(p, **given.sample | x), given.params, real)
    assert {k: v.shape for k, v in traced.items()} == {k: v.shape for k, v in given.expected.items()}


def test_a_template_is_differentiable_on_a_device(case):
    given = case(SPIN)
    template = given.module("pennylane").symbolic()

    @qml.qnode(qml.device("default.qubit"), diff_method="parameter-shift")
    def run(angles):
        template.circuit(angles)
        return [qml.expval(observable) for observable in template.observables]

    def predict(v):
        return template.outputs(given.params, run(template.angles(given.params, v=v)), v=v)["y"]

    point = np.array([0.0, 0.0, 1.0])
    found = qml.grad(predict, argnums=0)(point)
    assert_close({"v": found}, differences(given.model.program, given.params, {"v": point}, ["v"]))


def test_gradients_that_would_be_wrong_are_refused(case):
    given = case(BRANCHES)
    module = given.module("pennylane")
    with pytest.raises(ValueError, match="only backpropagation"):
        qml.grad(lambda p: module.predict(p, diff_method="parameter-shift", **given.sample)["y"], argnums=0)(
            given.params
        )
    along = case(SPIN.replace("y: expval(", "y: probability(v[0] * X(q[1]), 1) + expval(")).module(
        "pennylane"
    )
    with pytest.raises(ValueError, match="cannot depend on a traced input"):
        jax.grad(lambda v: along.predict({"w": 1}, v=v)["y"])(np.ones(3))
    with pytest.raises(ValueError, match="single precision"):
        jax.jit(lambda w: module.predict({"w": w}, **given.sample))(np.float32(given.params["w"]))
