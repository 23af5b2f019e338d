"""Hessians at a length of zero, against differences of the program as it was written."""

import jax
import numpy as np
import pytest

import eqc
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.scope import Scope
from eqc.ir.squares import smoothed

jax.config.update("jax_enable_x64", True)

EVEN = [
    *(f"{odd}(r / 2) ** 2" for odd in ("sin", "sinh", "tan", "tanh", "asin", "arcsin", "atan", "arctan")),
    "sqrt(1 + r ** 2)",
    "r * tanh(3 * r)",
    "sin(r) * sinh(2 * r) / 3",
    "cosh(sin(r))",
    "cos(squashed)",
    "(dot(w, w) ** 0.5) ** 2",
]


def program(outputs):
    lines = [f"output y{k} = {text}" for k, text in enumerate(outputs)]
    head = "eqc 1\nparam w[2] = 0\ndefine r = norm(w)\ndefine squashed = tanh(r)\n"
    return eqc.loads(head + "\n".join(lines), "spec.eqc").program


def values(program, w):
    return {name: y.data for name, y in evaluate_outputs(Scope(program, {"w": w}, {})).items()}


def test_an_even_function_of_a_length_has_its_curvature_at_zero():
    written, step = program(EVEN), 1e-4
    smooth, zero, direction = smoothed(written), np.zeros(2), np.array([0.6, -0.8])

    def slopes(w):
        return jax.jvp(lambda w: values(smooth, w), (w,), (direction,))[1]

    curvatures = jax.jvp(slopes, (zero,), (direction,))[1]
    at_zero, beside = values(written, zero), values(written, step * direction)
    for text, name in zip(EVEN, written.outputs, strict=True):
        assert curvatures[name] == pytest.approx(2 * (beside[name] - at_zero[name]) / step**2, abs=1e-6), text
    assert not jax.grad(lambda w: sum(values(smooth, w).values()))(zero).any()


@pytest.mark.parametrize("length", [0, 1e-30, 9e-5, 2e-4, 0.7, 1.9])
def test_values_do_not_change(length):
    written, w = program(EVEN), length * np.array([0.6, -0.8])
    found, expected = values(smoothed(written), w), values(written, w)
    np.testing.assert_allclose(list(found.values()), list(expected.values()), rtol=1e-14)


def test_nested_kinks_do_not_grow_exponentially():
    written, w = program(["cos(abs(" * 14 + "r" + "))" * 14]), np.array([0.3, 0.4])
    assert values(smoothed(written), w)["y0"] == pytest.approx(values(written, w)["y0"], abs=1e-14)
    assert sum(1 for _ in smoothed(written).nodes()) < 20_000


KINKED = """
eqc: 1
inputs: {"x": "vector[2]"}
params: {"w[3]": 0, a: 1}
qubits: q[1]
circuit: ["ry(norm(w)) q[0]"]
outputs:
  turned: expval(Z(q[0]))
"""
SPREAD = "sum(exp(-norm(x[i] - x[j])) for i in 2, j in 2) + exp(norm(a * (x[0] + x[1])))"


@pytest.mark.parametrize("outer", [jax.jacfwd, jax.jacrev])
def test_a_kink_that_cancels_in_a_measurement_has_no_wrong_curvature(outer):
    model = eqc.loads(KINKED)
    batch = model.batch([{"x": np.ones((2, 3))}])
    slopes = jax.grad(lambda w: model.apply({"w": w, "a": 1.0}, batch)["turned"][0])
    curvature = jax.jit(outer(slopes))
    assert np.isnan(curvature(np.zeros(3))).any()
    np.testing.assert_allclose(curvature(np.full(3, 1e-6)), -np.eye(3), atol=1e-8)


def test_lengths_that_stay_zero_spoil_neither_hessians_nor_a_loss_on_forces():
    model = eqc.loads(KINKED.replace("expval(Z(q[0]))", SPREAD))
    opposite = np.array([[0.0, 0, 1], [0, 0, -1]])

    def energy(x, a):
        return model.apply({"w": np.zeros(3), "a": a}, {"x": x})["turned"]

    def both(x):
        loss = jax.grad(lambda a: (jax.grad(energy)(x, a) ** 2).sum())
        return jax.hessian(energy)(x + 1, 0.0), loss(1.0)

    hessian, slope = jax.jit(both)(opposite)
    assert hessian[0, 2, 0, 2] == pytest.approx(2 * np.exp(-2)) and slope == 0
