"""Emitted modules on the user's own simulator or primitive."""

import cirq
import numpy as np
import pennylane as qml
import pytest
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_aer.primitives import EstimatorV2, SamplerV2

import eqc
from tests.emitted import emitted_module


def flipped(sdk, qubits=1):
    """A module whose output is -1 without noise."""
    text = f"eqc: 1\nqubits: q[{qubits}]\ncircuit:\n  - x q[i] for i in {qubits}\noutputs:\n"
    program = eqc.loads(text + f"  y: mean(expval(Z(q[i])) for i in {qubits})").program
    return emitted_module(program, sdk)


def one_trajectory():
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.2, 1), ["x"])
    settings = {"noise_model": noise, "method": "statevector"}
    return EstimatorV2(
        options={"backend_options": settings, "run_options": {"shots": 1, "seed_simulator": 0}}
    )


@pytest.mark.parametrize(
    ("sdk", "options"),
    [
        ("cirq", {"sampler": cirq.Simulator(noise=cirq.bit_flip(0.1))}),
        ("cirq", {"sampler": cirq.DensityMatrixSimulator(noise=cirq.bit_flip(0.1))}),
        ("qiskit", {"estimator": one_trajectory()}),
        ("pennylane", {"device": qml.noise.insert(qml.device("default.mixed", wires=1), qml.BitFlip, 0.1)}),
    ],
)
def test_a_noisy_simulator_gives_the_mean(sdk, options):
    assert flipped(sdk).predict({}, **options)["y"] == pytest.approx(-0.8, abs=1e-6)


@pytest.mark.parametrize(
    ("sdk", "options"),
    [
        ("cirq", {"sampler": cirq.Simulator(noise=cirq.bit_flip(0.1), seed=0)}),
        ("qiskit", {"estimator": one_trajectory()}),
    ],
)
def test_noise_on_many_qubits_needs_shots(sdk, options):
    with pytest.raises(ValueError, match="give 'shots'"):
        flipped(sdk, 13).predict({}, **options)


@pytest.mark.parametrize("simulator", [cirq.Simulator, cirq.DensityMatrixSimulator])
def test_cirqs_simulators_in_their_default_precision(simulator, case):
    given = case("water")
    given.agrees(given.module("cirq").predict(given.params, sampler=simulator(), **given.sample), 1e-4)


def test_aers_primitives_are_transpiled_for_their_backend(case):
    given, backend = case("water", depth=1), GenericBackendV2(5, seed=0)
    module = given.module("qiskit")
    exact = module.predict(given.params, estimator=EstimatorV2.from_backend(backend), **given.sample)
    sampler = SamplerV2.from_backend(backend, seed=0)
    sampled = module.predict(given.params, sampler=sampler, shots=4000, **given.sample)
    given.agrees(exact, 0.2)
    assert abs(exact["energy"] - given.expected["energy"]) > 1e-4
    np.testing.assert_allclose(sampled["energy"], exact["energy"], atol=0.1)


@pytest.mark.parametrize(
    ("sdk", "options"),
    [
        ("cirq", {"sampler": cirq.Simulator()}),
        ("qiskit", {"sampler": StatevectorSampler()}),
        ("qiskit", {"estimator": StatevectorEstimator()}),
        ("pennylane", {"device": qml.device("default.qubit")}),
    ],
)
def test_a_seed_that_could_not_be_used_is_refused(sdk, options):
    with pytest.raises(ValueError, match="'seed' cannot reach your own"):
        flipped(sdk).predict({}, shots=10, seed=1, **options)
