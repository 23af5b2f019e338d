"""Training in an SDK, and under noise."""

import re
import runpy

import cirq
import jax
import numpy as np
import pennylane as qml
import pytest
from qiskit.primitives import StatevectorEstimator, StatevectorSampler

import eqc
from eqc.api.training import prepare
from eqc.backends.codegen.train_script import harness_source
from eqc.train.backend_problem import BackendProblem

SPEC = """
eqc: 1
inputs: {x: position}
qubits: q[2]
params:
  w[2]: 0.7
  gain: 1
circuit:
  - ry(w[0] * x[0]) q[0]
  - cx q[0], q[1]
  - rx(w[1] * x[1] + w[0]) q[1]
outputs:
  energy: gain * expval(Z(q[1]) + X(q[0])) ** 2
train: {epochs: 3, batch_size: 4, learning_rate: 0.1, refine: 0, minimise: 0.1 * gain ** 2}
"""
POINTS = np.random.default_rng(0).normal(size=(9, 3))
ENERGIES = [{"x": x, "energy": np.cos(x[0]) * np.cos(x[1])} for x in POINTS]
WITH_FORCES = [sample | {"forces": [np.sin(sample["x"])]} for sample in ENERGIES]


@pytest.fixture(scope="module")
def model():
    return eqc.loads(SPEC)


def gradient_of(problem, key=0):
    rows, shares = np.array([0, 1, 2, 0]), np.array([0.5, 0.2, 0.3, 0])
    step = jax.jit(problem.value_and_gradient) if problem.is_traced else problem.value_and_gradient
    return step(problem.weights.start, problem.batch(rows), shares, np.array([key, 0]))


def test_parameter_shift_gives_the_engines_gradient_also_of_forces(model):
    value, gradient = gradient_of(prepare(model, WITH_FORCES))
    found = gradient_of(prepare(model, WITH_FORCES, backend="qiskit"))
    assert found[0] == pytest.approx(float(value), rel=1e-12)
    np.testing.assert_allclose(found[1], gradient, rtol=1e-6)


def test_spsa_has_the_gradient_as_its_mean(model):
    problem = prepare(model, ENERGIES, backend="qiskit", gradient="spsa")
    estimates = np.unique([gradient_of(problem, key)[1].round(9) for key in range(16)], axis=0)
    assert len(estimates) == 4  # Of eight directions, opposite ones agree.
    exact = gradient_of(prepare(model, ENERGIES, backend="qiskit"))[1]
    np.testing.assert_allclose(estimates.mean(axis=0), exact, atol=0.01 * abs(exact).max())


class CountingSampler(StatevectorSampler):
    circuits = 0

    def run(self, pubs, shots=None):
        self.circuits += sum(1 if values is None else len(values) for _, values in pubs)
        return super().run(pubs, shots=shots)


@pytest.mark.parametrize(("data", "gradient"), [(WITH_FORCES, "shift"), (ENERGIES, "spsa")])
def test_the_stated_cost_is_what_your_own_sampler_runs(data, gradient, capsys):
    sampler, model = CountingSampler(seed=0), eqc.loads(SPEC, **{"train.epochs": 1, "train.samples": 3})
    run = model.train(data, sampler=sampler, shots=4, gradient=gradient, progress=False)
    stated = re.search(r"up to (\S+) circuits, with (\S+) shots", capsys.readouterr().err).groups()
    assert stated == (f"{sampler.circuits:,}", f"{4 * sampler.circuits:,}")
    assert "your own sampler" in run.warnings()[0].title


@pytest.mark.parametrize(
    "own",
    [
        {"estimator": StatevectorEstimator()},
        {"sampler": cirq.Simulator(dtype=np.complex128)},
        {"device": qml.device("default.mixed", wires=2)},
    ],
)
def test_your_own_exact_simulator_gives_the_gradient_and_takes_no_shots(own, model):
    problem, plain = prepare(model, ENERGIES, **own), prepare(model, ENERGIES, backend="qiskit")
    np.testing.assert_allclose(gradient_of(problem)[1], gradient_of(plain)[1], rtol=1e-10)
    assert "with no shots" in problem.cost(1, [])[0].title


@pytest.mark.parametrize(
    ("own", "each"),
    [
        ({"sampler": StatevectorSampler(default_shots=7)}, 7),
        ({"estimator": StatevectorEstimator(default_precision=0.25)}, 16),
        ({"sampler": cirq.ZerosSampler()}, 1024),
    ],
)
def test_the_stated_cost_counts_default_shots(own, each, model):
    stated = prepare(model, ENERGIES, gradient="spsa", **own).cost(1, [])[0].title
    assert f"up to 14 circuits, with {14 * each:,} shots" in stated  # Twice for each of 7 samples.


def test_a_run_with_shots_resumes_to_the_same_weights(model, tmp_path, monkeypatch):
    options = {"backend": "qiskit", "shots": 50, "gradient": "spsa", "progress": False}
    whole = model.train(ENERGIES, **options)
    calls, step = iter(range(4)), BackendProblem.value_and_gradient
    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr("eqc.train.fit._SECONDS_BETWEEN_CHECKPOINTS", -1)
        patch.setattr(BackendProblem, "value_and_gradient", lambda *given: (next(calls), step(*given))[1])
        model.train(ENERGIES, tmp_path, **options)
    monkeypatch.setattr("eqc.train.plots.parity_plot", lambda *_: b"")
    monkeypatch.setattr("eqc.train.plots.loss_plot", lambda *_: b"")
    resumed = eqc.load(tmp_path / "spec.yaml").train(ENERGIES, tmp_path, resume=True, progress=False)
    assert resumed.history == whole.history and resumed.metrics == whole.metrics


def test_a_run_predicts_under_the_noise_that_it_was_trained_with():
    model, samples = eqc.loads(SPEC, **{"train.split": {"validation": 0, "test": 0}}), ENERGIES
    run = model.train(samples, noise={"two_qubit": 0.1, "readout": 0.05}, progress=False)

    def error(**options):
        return np.abs(run.predict(samples, **options)["energy"] - [s["energy"] for s in samples]).mean()

    assert run.history[-1].validation_loss < run.history[0].validation_loss
    assert error() == pytest.approx(run.metrics["train"]["energy"]["mae"], rel=1e-10)
    assert error(backend="qiskit") == pytest.approx(error(), rel=1e-10)
    assert error(noise=0) != pytest.approx(error(), rel=0.01)
    with pytest.raises(eqc.EqcError, match="trained under noise"):
        run.calculator()


def test_the_emitted_script_takes_a_sampler(model, tmp_path):
    (tmp_path / "spec.yaml").write_text(SPEC)
    (tmp_path / "train.py").write_text(harness_source(model.spec))
    sampler, train = CountingSampler(seed=0), runpy.run_path(str(tmp_path / "train.py"))["train"]
    train(ENERGIES, epochs=1, sampler=sampler, shots=4, gradient="spsa")
    assert sampler.circuits


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (SPEC.replace("q[2]", "q[11]"), {"noise": 0.01}, "11 qubits"),
        (SPEC, {"noise": 0.7}, "less than or equal to 0.5"),
        (SPEC, {"noise": 0.01, "backend": "cirq"}, "Qiskit Aer"),
        (SPEC, {"gradient": "spsa"}, "on a backend"),
        (SPEC, {"backend": "cirq", "estimator": object()}, "cirq takes no 'estimator'"),
        (SPEC, {"backend": "cirq", "sampler": StatevectorSampler()}, "sampler is for qiskit"),
        (SPEC, {"noise": 0.01, "sampler": object()}, "cannot reach your own sampler"),
        (SPEC, {"estimator": StatevectorSampler()}, "V2 estimator of Qiskit's, and this StatevectorSampler"),
        (SPEC, {"sampler": StatevectorSampler}, "not a class"),
        (SPEC, {"sampler": StatevectorSampler(), "transformer": print}, "must be a cirq.Sampler"),
        (SPEC, {"backend": cirq.Simulator()}, "must be a Qiskit backend"),
        (SPEC, {"device": "default.qubit"}, "what qml.device returns"),
    ],
)
def test_impossible_requests_are_explained(text, options, message):
    with pytest.raises(eqc.EqcError, match=message):
        prepare(eqc.loads(text), ENERGIES, **options)


def test_your_own_sampler_that_lacks_a_gate_is_named(model):
    problem = prepare(model, ENERGIES, sampler=cirq.CliffordSimulator())
    with pytest.raises(eqc.EqcError, match="your sampler could not run") as caught:
        problem.validation_loss(problem.weights.start)
    assert isinstance(caught.value.__cause__, TypeError)


@pytest.mark.filterwarnings("error")
def test_error_rates_by_name_are_serialised_without_a_warning():
    settings = eqc.loads(SPEC, **{"train.noise": {"readout": 0.1}}).spec.train
    assert settings.model_dump()["noise"]["readout"] == 0.1
