"""The optimisers, against answers that are known."""

import numpy as np
import pytest

import eqc

ISING = """
eqc: 1
qubits: q[2]
params: {a: 0.3, b: 0.3}
circuit: ["ry(a) q[0]", "cx q[0], q[1]", "ry(b) q[i] for i in 2"]
outputs: {energy: "expval(-Z(q[0]) * Z(q[1]) - X(q[0]) - X(q[1]))"}
train: {minimise: energy, epochs: 20, refine: 50}
"""


def train(text, samples=None, **settings):
    model = eqc.loads(text, **{f"train.{key}": value for key, value in settings.items()})
    return model.train(samples, progress=False)


def test_least_squares_recovers_the_curve_in_the_datas_units(wave):
    run = eqc.load("wave.yaml", **{"train.refine": 50}).train(progress=False)
    assert (run.params["w"], run.params["phase"]) == pytest.approx((1.3, 0.2), abs=1e-9)
    assert run.predict([{"x": 5.0}])["y"] == pytest.approx([300 + 40 * np.cos(6.7)], abs=1e-7)
    assert run.metrics["test"]["y"]["mae"] < 1e-8
    assert not (wave / "runs").exists()


def test_minimising_an_output_finds_the_ground_state():
    assert train(ISING).metrics["train"]["energy"]["mean"] == pytest.approx(-np.sqrt(5), abs=1e-9)


def test_minimising_over_unlabelled_data_finds_the_training_mean():
    text = "eqc: 1\ninputs: {x: real}\nparams: {w: 0}\noutputs: {cost: (w - x) ** 2}"
    samples = [{"x": float(k), "split": "train"} for k in range(10)]
    run = train(text, samples, minimise="cost", split={"validation": 0})
    assert run.params["w"] == pytest.approx(4.5)


@pytest.mark.parametrize(("optimiser", "schedule"), [("adam", "constant"), ("adamw", "cosine")])
def test_the_steps_are_adams(optimiser, schedule):
    text = "eqc: 1\nparams: {w: 2}\noutputs: {y: w ** 4}"
    run = train(text, minimise="y", epochs=5, optimiser=optimiser, schedule=schedule, weight_decay=0.5)
    w, first, second = 2.0, 0.0, 0.0
    for t in range(1, 6):
        first, second = 0.9 * first + 0.1 * 4 * w**3, 0.999 * second + 0.001 * (4 * w**3) ** 2
        step = first / (1 - 0.9**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-8)
        rate = 0.01 * (1 if schedule == "constant" else (1 + np.cos(np.pi * (t - 1) / 5)) / 2)
        w -= rate * (step + 0.5 * w * (optimiser == "adamw"))
    assert run.params["w"] == pytest.approx(w, abs=1e-7)


def test_frozen_entries_survive_weight_decay_and_refinement():
    text = "eqc: 1\nparams:\n  w[i in 3]: 1 frozen if i == 1\n  c: 2 frozen\noutputs: {y: sum((w - c) ** 2)}"
    run = train(text, minimise="y", epochs=3, refine=20, optimiser="adamw", weight_decay=1)
    assert (run.params["w"][1], run.params["c"], run.metrics["weights"]) == (1, 2, 2)
    assert run.params["w"][::2] == pytest.approx([2, 2])


def test_the_weights_kept_are_the_best_on_validation_not_the_last():
    samples = [{"x": 0, "y": 1.0, "split": "train"}, {"x": 1, "y": 0.3, "split": "validation"}]
    text = "eqc: 1\ninputs: {x: real}\nparams: {w: 0}\noutputs: {y: w}"
    run = train(text, samples, scaling="none", epochs=100, validate_every=10)
    assert [r.step for r in run.history if r.validation_loss is not None] == list(range(0, 101, 10))
    assert run.metrics["best_step"] == 30
    assert run.params["w"] == pytest.approx(0.3, abs=0.03)


def test_a_loss_that_starts_undefined_names_the_sample():
    text = "eqc: 1\ninputs: {x: real}\nparams: {w: 1}\noutputs: {y: w / x}"
    samples = [{"x": x, "y": x, "split": "validation" if x == 2 else "train"} for x in (1, 2, 0, 3)]
    with pytest.raises(eqc.EqcError, match=r"(?s)'y' is not finite for .*sample 2.*initial weights"):
        train(text, samples)


def test_a_violated_claim_stops_training_unless_it_is_unchecked(capsys):
    claim = "symmetry: {flip: {generators: [{qubits: 'z q[0]'}]}}"
    with pytest.raises(eqc.EqcError, match="symmetry 'flip' is violated"):
        train(ISING + claim, refine=0, epochs=1)
    model = eqc.loads(ISING + claim, **{"train.refine": 0, "train.epochs": 1})
    run = model.train(unchecked=True, progress=False)
    assert "symmetry 'flip' is violated" in capsys.readouterr().err
    assert run.info["symmetries"] == {"flip": False}
