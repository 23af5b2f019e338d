"""`predict_many` and `jacobian`, against eqc's plain simulator and its central differences."""

import cirq
import numpy as np
import pennylane as qml
import pytest
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer.primitives import EstimatorV2, SamplerV2

from eqc.backends.targets import SDKS
from eqc.circuit.reference import simulate
from eqc.samples.encode import encode

# Shared weights, a controlled rotation, a branch on an input, and a readout that is not linear.
MIXED = """
eqc: 1
inputs: {v: vector}
qubits: q[3]
params:
  w[4]: normal(0, 1)
state:
  - prepare([w[0], 1, 0, 0]) q[2], q[0]
circuit:
  - rv(w[1] * v) q[0]
  - cry(w[1] * w[2]) q[0], q[1]
  - if v[0] > 0.1:
      - rzz(tanh(w[3])) q[1], q[2]
  - heisenberg(w[2] + norm(v)) q[2], q[0]
outputs:
  y[i in 2]: w[3] * expval(X(q[i]) + Y(q[i]) * Z(q[2])) ** 2
  p: probability(N(q[0]) + N(q[1]), 1)
"""
WIDE = """
eqc: 1
inputs: {x: real}
qubits: q[6]
params: {w: 1}
circuit:
  - evolve(w * X(q[1]) + sum((x + w) * Z(q[i]) * X(q[i + 1]) for i in 1..4))
outputs:
  y: expval(Z(q[0]) * Z(q[1]) + Z(q[4]))
"""
VECTORS = [[0, 0, 0], [0, 0, 1], [-1, 0, 0], [1, 0, 0], [0.3, -0.8, 0.5]]
SAMPLES = [{"v": np.array(v, float)} for v in VECTORS]


def exact(given, params, samples):
    program = given.model.program
    rows = [simulate(program, params, encode(program, sample)) for sample in samples]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def assert_outputs(found, expected, tolerance=1e-10):
    assert list(found) == list(expected)
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=0, atol=tolerance, strict=True)


def assert_jacobian(found, given, samples):
    """Along a random direction of each table of weights."""
    rng = np.random.default_rng(0)
    for key, weights in given.params.items():
        direction = rng.normal(size=np.shape(weights))
        before, after = (
            exact(given, given.params | {key: weights + h * direction}, samples) for h in (-1e-6, 1e-6)
        )
        for name, value in after.items():
            assert found[name][key].shape == value.shape + direction.shape
            along = np.tensordot(found[name][key], direction, direction.ndim)
            np.testing.assert_allclose(
                along, (value - before[name]) / 2e-6, rtol=1e-6, atol=1e-7, err_msg=key
            )


@pytest.mark.parametrize(
    ("sdk", "options"),
    [
        *((sdk, {}) for sdk in SDKS),
        ("qiskit", {"estimator": EstimatorV2(), "backend": GenericBackendV2(4, seed=0)}),
        ("pennylane", {"device": qml.device("default.mixed", wires=["c", "b", "a"])}),
    ],
)
def test_values_and_derivatives_at_zero_and_on_the_axes(sdk, options, case):
    given = case(MIXED)
    module = given.module(sdk)
    assert_outputs(module.predict_many(given.params, SAMPLES, **options), exact(given, given.params, SAMPLES))
    assert_jacobian(module.jacobian(given.params, SAMPLES, **options), given, SAMPLES)


@pytest.mark.parametrize(
    ("sdk", "options", "tolerance"),
    [
        ("qiskit", {"sampler": SamplerV2(seed=0), "shots": 4000}, 0.15),
        ("cirq", {"sampler": cirq.Simulator(seed=0), "shots": 4000}, 0.15),
        ("cirq", {"sampler": cirq.DensityMatrixSimulator(dtype=np.complex128)}, 1e-10),
        ("pennylane", {"device": qml.device("lightning.qubit")}, 1e-10),
        ("pennylane", {"device": qml.device("default.qubit", seed=0), "shots": 4000}, 0.15),
    ],
)
def test_a_batch_on_the_users_own_device(sdk, options, tolerance, case):
    given = case(MIXED)
    found = given.module(sdk).predict_many(given.params, SAMPLES, **options)
    assert_outputs(found, exact(given, given.params, SAMPLES), tolerance)


@pytest.mark.parametrize("name", ["expressions", "clashes", "qm9_edu", "water"])
def test_every_construct_in_a_batch(name, case):
    given, samples = case(name), [case(name, seed).sample for seed in (0, 1, 2, 0)]
    module = given.module("pennylane")
    assert_outputs(module.predict_many(given.params, samples), exact(given, given.params, samples))
    assert_jacobian(module.jacobian(given.params, samples[:2]), given, samples[:2])


@pytest.mark.parametrize("sdk", SDKS)
def test_a_wide_evolution_beside_an_idle_wire(sdk, case):
    given = case(WIDE)
    module, samples = given.module(sdk), [{"x": 0.0}, {"x": 0.8}]
    assert_outputs(module.predict_many(given.params, samples), exact(given, given.params, samples))
    if sdk == "pennylane":
        assert_jacobian(module.jacobian(given.params, samples), given, samples)


def test_noise_that_follows_each_gate_is_the_same_in_a_batch(case):
    given = case(MIXED)
    module, device = given.module("pennylane"), qml.noise.insert(qml.device("default.qubit"), qml.RX, 0.1)
    each = [module.predict(given.params, device=device, **sample)["y"] for sample in SAMPLES]
    np.testing.assert_allclose(
        module.predict_many(given.params, SAMPLES, device=device)["y"], each, atol=1e-12
    )


def test_a_transformer_fits_each_circuit_once(case):
    given, gateset, fitted = case(MIXED.replace("heisenberg", "rxx")), cirq.CZTargetGateset(), []

    def transformer(circuit):
        fitted.append(cirq.optimize_for_target_gateset(circuit, gateset=gateset))
        return fitted[-1]

    found = given.module("cirq").predict_many(
        given.params, SAMPLES, transformer=transformer, shots=4000, seed=0
    )
    assert_outputs(found, exact(given, given.params, SAMPLES), 0.15)
    assert len(fitted) == 2 and all(map(gateset.validate, fitted))


class Counting(EstimatorV2):
    def __init__(self):
        super().__init__()
        self.jobs = []

    def run(self, pubs, **options):
        self.jobs.append([len(values) for _, _, values in pubs])
        return super().run(pubs, **options)


def test_a_call_is_one_job_with_a_pub_for_each_circuit(case):
    given, estimator = case(MIXED), Counting()
    module = given.module("qiskit")
    module.predict_many(given.params, SAMPLES, estimator=estimator)
    module.jacobian(given.params, SAMPLES, estimator=estimator)
    assert sorted(estimator.jobs[0]) == [2, 3] and [len(job) for job in estimator.jobs] == [2, 2]
    settings = module.cost(given.params, SAMPLES)["circuits"] // len(SAMPLES)
    cost = module.cost(given.params, SAMPLES, derivatives=True)
    assert cost == {"jobs": 1, "sweeps": 2, "circuits": settings * sum(estimator.jobs[1])}


def test_scaling_is_differentiated_and_graphs_are_padded(case):
    text = "eqc: 1\ninputs: {g: graph}\nqubits: q[g.nodes]\nparams: {w: 1}\ncircuit:\n"
    module = case(
        text + "  - ry(w) q[v] for v in g.nodes\noutputs:\n  z[v in g.nodes]: expval(Z(q[v]))"
    ).module("cirq")
    samples = [{"g": {"nodes": [{}] * n, "edges": []}} for n in (1, 2)]
    params, present = {"w": 0.4, "_scale_z": 3.0}, np.array([[1.0, 0], [1, 1]])
    assert_outputs(module.predict_many(params, samples), {"z": 3 * np.cos(0.4) * present})
    expected = {"w": -3 * np.sin(0.4) * present, "_scale_z": np.cos(0.4) * present}
    assert_outputs(module.jacobian(params, samples)["z"], expected)


def test_an_error_names_its_sample(case):
    module = case("eqc: 1\ninputs: {x: real}\nparams: {w: 1}\noutputs:\n  y: sqrt(w + x)").module("cirq")
    with pytest.raises(ValueError, match="sample 2: the output 'y' is not finite"):
        module.predict_many({"w": 1}, [{"x": 1}, {"x": 2}, {"x": -3}])
    with pytest.raises(ValueError, match="sample 1: the derivative of 'y' by 'w' is not finite"):
        module.jacobian({"w": 1}, [{"x": 1}, {"x": -1}])
    with pytest.raises(ValueError, match="sample 1: 'x' has shape"):
        module.predict_many({"w": 1}, [{"x": 1}, {"x": [1, 2]}])
    with pytest.raises(TypeError, match="a list with a dict"):
        module.predict_many({"w": 1}, {"x": [1, 2]})
    with pytest.raises(ValueError, match="no samples"):
        module.predict_many({"w": 1}, [])
