"""No result is NaN or infinite without an error that names the sample and the expression."""

import numpy as np
import pytest

import eqc
from eqc.train.training import Diverged
from tests.emitted import emitted_module

ANGLE = """
eqc: 1
inputs: {a: position, b: position}
qubits: q[1]
params: {w: 1}
define:
  angle: acos(dot(a, b) / (norm(a) * norm(b)))
circuit:
  - ry(w * angle) q[0]
outputs:
  energy: expval(Z(q[0])) + sqrt(norm(a))
train: {epochs: 0, refine: 0, scaling: none}
"""
QUBIT = "eqc: 1\ninputs: {x: real}\nparams: {w: 1}\nqubits: q[1]\ncircuit:\n  - ry(w) q[0]\n"
BENT, LINEAR = {"a": [1, 0, 0], "b": [1, 2, 0]}, {"a": [1.2, 0, 0], "b": [-1.1, 0, 0]}


def blamed(error):
    return error.value.diagnostic.title, error.value.diagnostic.span.text


def one(output, **settings):
    text = f"{QUBIT}outputs:\n  y: {output}"
    settings = {"scaling": "none", "refine": 0, "epochs": 3} | settings
    return eqc.loads(text, **{f"train.{key}": value for key, value in settings.items()})


def points(*xs, y=0.5):
    return [{"x": x, "y": y, "split": "train"} for x in xs]


def test_a_force_that_is_not_finite_where_the_energy_is():
    run = eqc.loads(ANGLE).train([BENT | {"energy": 0.5}], progress=False)
    assert run.predict([LINEAR])["energy"] == pytest.approx(-1 + 1.2**0.5)
    with pytest.raises(eqc.EqcError) as error:
        run.predict([BENT, BENT, LINEAR], forces=True)
    title, expression = blamed(error)
    assert "forces" in title and "sample 2" in title and expression.startswith("acos(")
    with pytest.raises(eqc.EqcError) as error:
        run.energy_and_forces(LINEAR)
    assert blamed(error)[1].startswith("acos(")


@pytest.mark.parametrize(
    ("output", "expression"),
    [
        ("w * sqrt(x + 5) + log(x)", "log(x)"),
        ("1 + w / (x + 1)", "w / (x + 1)"),
        ("(log(x) if x > 0 else 0) + sqrt(expval(Z(q[0])) + 0.55 * x)", "sqrt(expval(Z(q[0])) + 0.55 * x)"),
    ],
)
def test_an_eager_apply_and_an_emitted_module_refuse(output, expression):
    model = one(output)
    with pytest.raises(eqc.EqcError) as error:
        model.apply(model.init(), model.batch(points(1, -1)))
    assert blamed(error)[0] == "'y' is not finite for sample 1"
    assert blamed(error)[1].rstrip(")") == expression.rstrip(")")
    with pytest.raises(ValueError, match="'y' is not finite"):
        emitted_module(model.program, "qiskit").predict({"w": 1.0}, x=-1)


def test_a_test_sample_without_a_result_stops_training_before_it_starts():
    with pytest.raises(eqc.EqcError, match="initial weights") as error:
        one("w * log(x)").train([*points(1, 2), {"x": -1, "y": 0, "split": "test"}], progress=False)
    assert "sample 2" in blamed(error)[0] and blamed(error)[1] == "log(x)"


def test_a_loss_that_is_not_finite():
    with pytest.raises(eqc.EqcError) as error:
        one("w * x", loss="log(prediction / target)").train(points(1, -2), progress=False)
    assert "sample 1" in blamed(error)[0] and blamed(error)[1] == "log(prediction / target)"


@pytest.mark.parametrize(
    "settings", [{}, {"epochs": 0, "refine": 5}, {"epochs": 0, "refine": 5, "loss": "mae"}]
)
def test_a_gradient_that_is_not_finite(settings):
    with pytest.raises(Diverged) as error:
        one("sqrt(x) + sqrt(w * w * x)", **settings).train(points(1, 2, 0, 3), progress=False)
    assert "sample 2" in str(error.value) and blamed(error)[1] == "sqrt(w * w * x)"


def test_weights_that_leave_the_domain():
    with pytest.raises(Diverged) as error:
        one("sqrt(w - x)", learning_rate=0.3, epochs=9).train(points(0, 0.5, y=-5), progress=False)
    assert "sample 1" in str(error.value) and blamed(error)[1] == "sqrt(w - x)"
    assert np.isfinite(error.value.run.metrics["train"]["loss"])


def test_a_gradient_variance_that_is_not_finite():
    with pytest.raises(eqc.EqcError) as error:
        one("sqrt(expval(Z(q[0])))").gradient_variance({"x": 0}, draws=20)
    assert blamed(error)[1] == "sqrt(expval(Z(q[0])))"


def test_forces_are_refined_where_a_weight_would_move_a_zero_vector():
    energy = "b * dot(x, x) + exp(-norm(a * x))"
    text = f"eqc: 1\ninputs: {{x: position}}\nparams: {{a: 0, b: 0.3}}\noutputs:\n  energy: {energy}"
    model = eqc.loads(text, **{"train.epochs": 0, "train.refine": 50, "train.scaling": "none"})
    x = np.random.default_rng(0).normal(size=(8, 3))
    run = model.train({"x": x, "energy": 1 + (x * x).sum(1), "forces": -2 * x}, progress=False)
    assert run.params["b"] == pytest.approx(1)
