"""eqc's own noise, against Aer's density matrix of the emitted circuit and against finite differences."""

import jax
import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.noise import depolarizing_error

import eqc
from eqc.backends.codegen.emit import model_definition
from eqc.backends.execution.gradients import BatchResults
from eqc.backends.execution.noisy_model import traced_apply
from eqc.backends.execution.predict import SdkPredictor
from eqc.backends.targets import qiskit
from eqc.engine.noisy.channels import ErrorRates
from eqc.portable.model import BoundModel

RATES = ErrorRates(one_qubit=0.004, two_qubit=0.03, readout=0.02)
CX_OF = {"cx": 1, "cz": 1, "swap": 3}
AFTER_CX = depolarizing_error(4 / 3 * RATES.two_qubit, 2).to_quantumchannel()
TEMPLATE = """
eqc: 1
inputs: {x: position}
qubits: q[3]
params:
  w[4]: 1
circuit:
  - rv(w[0] * x) q[2]
  - h q[0]
  - crx(w[1]) q[2], q[0]
  - rz(w[2] * x[0]) q[0]
  - rxx(w[3]) q[0], q[1]
  - swap q[1], q[2]
  - MORE
  - ry(w[1] * x[1]) q[1]
outputs:
  energy: expval(X(q[0]) * Y(q[2]) + Z(q[1])) ** 2
  chance: probability(Z(q[0]) + Z(q[1]), 0)
"""
MORE = {
    "traced": "heisenberg(w[2]) q[2], q[0]",
    "branching": "if x[0] > 0: ['cx q[2], q[0]']",
    "synthesised": "evolve(w[2] * X(q[0]) * Z(q[1]) + x[2] * Y(q[0]) + Y(q[1]))",
}
SAMPLES = [{"x": np.array(x)} for x in ([0.4, -0.7, 0.3], [-0.9, 0.2, 0.5], [0.0, 0.0, 1.1])]
PARAMS = {"w": np.array([0.8, -1.3, 0.6, 2.1])}


def loaded(kind):
    model = eqc.loads(TEMPLATE.replace("MORE", MORE[kind]))
    return model.program, jax.device_get(model.batch(SAMPLES))


def results(program, batch, params=PARAMS, backend=None, rates=RATES, **options):
    evaluate = SdkPredictor(backend, noise=rates).evaluator(program)
    return BatchResults.of(evaluate, program, params, batch, "abc", **options)


def by_the_docs(program, sample):
    """A channel after each gate of `circuit()`, and then a depolarising one for each misread bit."""
    model, noisy = model_definition(program), QuantumCircuit(3)
    for step in qiskit.circuit(model, PARAMS, **sample).data:
        wires = [qubit._index for qubit in step.qubits]
        noisy.unitary(step.operation.to_matrix(), wires)
        if len(wires) == 2:
            noisy.append(AFTER_CX.power(CX_OF.get(step.name, 2)), wires)
        elif step.name not in ("rz", "z"):
            noisy.append(depolarizing_error(2 * RATES.one_qubit, 1), wires)
    for wire in range(3):
        noisy.append(depolarizing_error(2 * RATES.readout, 1), [wire])
    noisy.save_density_matrix()
    state = AerSimulator(method="density_matrix").run(noisy).result().data()["density_matrix"]
    bound = BoundModel(model, PARAMS, sample)
    return bound.outputs(
        [state.expectation_value(qiskit.to_sparse_pauli(o.terms(), 3)).real for o in bound.observables]
    )


@pytest.mark.parametrize("kind", MORE)
def test_it_agrees_with_aer_on_the_emitted_circuit(kind):
    program, batch = loaded(kind)
    expected = [by_the_docs(program, sample) for sample in SAMPLES]
    assert (traced_apply(program, RATES, PARAMS) is None) == (kind != "traced")
    for options in ({}, {"weights": ["w"]}, {"backend": "qiskit"}):
        for name, found in results(program, batch, **options).outputs.items():
            np.testing.assert_allclose(found, [each[name] for each in expected], rtol=0, atol=1e-12)


def differences(function, step=1e-5):
    ends = [[function({"w": PARAMS["w"] + side * h}) for side in (1, -1)] for h in step * np.eye(4)]
    return np.array([(after - before) / (2 * step) for after, before in ends])


@pytest.mark.parametrize(
    ("kind", "rates"),
    [
        ("branching", RATES),
        ("traced", ErrorRates(0.1, 0.5, 0.1)),
        ("synthesised", RATES._replace(one_qubit=0)),
    ],
)
def test_gradients_on_the_host(kind, rates):
    (program, batch), factors = loaded(kind), np.array([1.0, -2.0, 0.5])
    found = results(program, batch, rates=rates, weights=["w"]).gradient({"chance": factors})["w"]
    expected = differences(lambda p: factors @ results(program, batch, p, rates=rates).outputs["chance"])
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-7 * abs(expected).max() + 1e-10)


def test_jax_differentiates_a_loss_on_forces():
    program, batch = loaded("traced")
    apply = traced_apply(program, RATES, PARAMS)

    def loss(params):
        return (jax.grad(lambda x: apply(params, batch | {"x": x})["energy"].sum())(batch["x"]) ** 2).sum()

    def on_host(params):
        return (results(program, batch, params, energy="energy").forces["x"] ** 2).sum()

    unoptimised = {"xla_backend_optimization_level": 0}  # It runs once.
    value, gradient = jax.jit(jax.value_and_grad(loss), compiler_options=unoptimised)(PARAMS)
    assert value == pytest.approx(on_host(PARAMS), rel=1e-12)
    np.testing.assert_allclose(gradient["w"], differences(on_host), rtol=1e-7)
