"""IBM's own validation and limits, on its fake backends. These are snapshots: nothing contacts IBM."""

from types import SimpleNamespace

import numpy as np
import pytest
from qiskit.primitives.containers.estimator_pub import EstimatorPub
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_aer.primitives import EstimatorV2, SamplerV2

from eqc.api.model import Run
from tests.backends.targets.test_batches import assert_jacobian, assert_outputs, exact

ibm = pytest.importorskip("qiskit_ibm_runtime")
fakes = pytest.importorskip("qiskit_ibm_runtime.fake_provider")
rules = pytest.importorskip("qiskit_ibm_runtime.utils.validations")

# Every sign and quarter of the angle occurs.
PAIRS = """
eqc: 1
inputs: {x: real}
qubits: q[3]
params: {w: 0.9}
circuit:
  - ry(0.4 + i) q[i] for i in 3
  - rzz(w * x) q[0], q[2]
  - rxx(-x) q[1], q[0]
  - cry(x) q[2], q[1]
  - xy(w) q[1], q[2]
outputs:
  y: expval(X(q[0]) + Y(q[2]) * Z(q[1]) + Z(q[0]))
"""
SAMPLES = [{"x": x} for x in (-5.0, -2.0, -0.3, 0.0, np.pi / 2, 2.5, np.pi, 4.0)]


class Validating:
    """Applies IBM's rules, then runs without noise."""

    def __init__(self, primitive, backend):
        self.primitive, self.backend, self.jobs = primitive, backend, []

    def run(self, pubs, **options):
        is_sampler = "shots" in options
        pubs = [(SamplerPub if is_sampler else EstimatorPub).coerce(pub) for pub in pubs]
        (rules.validate_classical_registers if is_sampler else rules.validate_estimator_pubs)(pubs)
        rules.validate_isa_circuits([pub.circuit for pub in pubs], self.backend.target)
        rules.validate_rzz_pubs(pubs)
        self.jobs.append(pubs)
        return self.primitive.run(pubs, **options)


@pytest.mark.parametrize("name", ["FakeManilaV2", "FakeFractionalBackend"])
def test_jobs_pass_ibms_validation_and_keep_their_values(name, case):
    given, backend = case(PAIRS), getattr(fakes, name)()
    module, expected = given.module("qiskit"), exact(given, given.params, SAMPLES)
    estimator, sampler = Validating(EstimatorV2(), backend), Validating(SamplerV2(seed=0), backend)
    assert_outputs(module.predict_many(given.params, SAMPLES, estimator=estimator), expected)
    assert_jacobian(module.jacobian(given.params, SAMPLES[:2], estimator=estimator), given, SAMPLES[:2])
    assert_outputs(module.predict_many(given.params, SAMPLES, sampler=sampler, shots=2000), expected, 0.15)
    ((pub,),) = sampler.jobs
    assert ("rzz" in pub.circuit.count_ops()) == (name == "FakeFractionalBackend")


def test_ibms_own_sampler(case):
    given, sampler = case(PAIRS), ibm.SamplerV2(fakes.FakeFractionalBackend())
    sampler.options.simulator.seed_simulator = 0
    found = given.module("qiskit").predict_many(given.params, SAMPLES[:3], sampler=sampler, shots=2000)
    assert_outputs(found, exact(given, given.params, SAMPLES[:3]), 0.4)


def test_a_job_is_split_only_at_ten_million_executions(case):
    given = case(PAIRS)
    few = SimpleNamespace(run=lambda pubs, shots: SamplerV2().run(pubs, shots=2))
    # There are 2 settings for each of the 8 samples.
    for shots, sizes in [(625_000, [16]), (625_001, [15, 1]), (2_000_000, [5, 5, 5, 1])]:
        sampler = Validating(few, fakes.FakeManilaV2())
        given.module("qiskit").predict_many(given.params, SAMPLES, sampler=sampler, shots=shots)
        assert [sum(pub.size for pub in job) for job in sampler.jobs] == sizes


def test_the_noise_of_the_qubits_in_use_is_that_of_the_whole_device(case):
    given, backend = case(PAIRS), fakes.FakeManilaV2()
    run = Run(given.model.spec, given.model.settings, given.params, {}, [], {})
    whole = AerSimulator(target=backend.target, noise_model=NoiseModel.from_backend(backend))
    found, expected = (run.predict(SAMPLES[:2], noise=noise)["y"] for noise in ("fake_manila", whole))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
    assert np.abs(found - exact(given, given.params, SAMPLES[:2])["y"]).min() > 1e-3
