"""The PennyLane module under Torch, against central differences of eqc's plain simulator."""

from pathlib import Path

import numpy as np
import pennylane as qml
import pytest
import torch

import eqc
from eqc.backends.verify import smoke_case
from eqc.samples.decode import decode
from tests.backends.targets.test_pennylane_gradients import BRANCHES, SPIN, assert_close, differences
from tests.emitted import emitted_module
from tests.portable.test_unitaries import TENSOR

EXPRESSIONS = (Path(__file__).parents[1] / "backends" / "specs" / "expressions.yaml").read_text("utf-8")


def leaves(arrays):
    return {name: torch.tensor(np.array(value, float), requires_grad=True) for name, value in arrays.items()}


def total(outputs):
    return sum(value.ravel() @ torch.arange(value.numel()).double().cos() for value in outputs.values())


@pytest.mark.parametrize(
    ("text", "options"),
    [(EXPRESSIONS, {}), (BRANCHES, {}), (TENSOR, {}), (SPIN, {"diff_method": "parameter-shift"})],
    ids=["expressions", "branches", "tensor", "parameter-shift"],
)
def test_gradients_by_weights_and_inputs(text, options):
    program = eqc.loads(text).program
    case = smoke_case(program)
    sample = decode(program, case.sample)
    params, reals = leaves(case.weights), leaves({k: v for k, v in sample.items() if k in ("v", "x")})
    total(emitted_module(program, "pennylane").predict(params, **options, **sample | reals)).backward()
    found = {name: leaf.grad.numpy() for name, leaf in (params | reals).items()}
    assert_close(found, differences(program, case.weights, sample, list(found)))


def test_forces_at_zero_have_a_gradient_by_a_single_precision_parameter():
    module = emitted_module(eqc.loads(SPIN).program, "pennylane")

    def force(params):
        v = torch.zeros(3, dtype=torch.float64, requires_grad=True)
        return torch.autograd.grad(module.predict(params, v=v)["y"], v, create_graph=True)[0].sum()

    params = torch.nn.ParameterDict({"w": torch.tensor(0.5)})
    force(params).backward()
    expected = (force({"w": 0.5 + 1e-6}) - force({"w": 0.5 - 1e-6})).item() / 2e-6
    assert abs(expected) > 0.1 and params["w"].grad.item() == pytest.approx(expected, rel=1e-6)


def test_batches_and_templates_give_tensors():
    module, params = emitted_module(eqc.loads(SPIN).program, "pennylane"), leaves({"w": 0.7})
    samples = [{"v": torch.tensor([0.0, 0, 1])}, {"v": [0.3, 0.1, 0]}]
    expected = module.jacobian({"w": 0.7}, samples)["y"]["w"]
    found = module.predict_many(params, samples)["y"]
    assert torch.autograd.grad(found.sum(), params["w"])[0].item() == pytest.approx(expected.sum())
    with torch.no_grad():
        torch.testing.assert_close(module.predict_many(params, samples)["y"], found)
    template = module.symbolic()

    @qml.qnode(qml.device("default.qubit"))
    def run(angles):
        template.circuit(angles)
        return [qml.expval(observable) for observable in template.observables]

    template.outputs(params, run(template.angles(params, **samples[0])), **samples[0])["y"].backward()
    assert params["w"].grad.item() == pytest.approx(expected[0])
