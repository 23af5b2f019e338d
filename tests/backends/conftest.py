from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import eqc
from eqc.backends.verify import smoke_case
from eqc.circuit import reference
from eqc.samples.decode import decode
from tests.emitted import emitted_module


@dataclass(frozen=True)
class Case:
    """A spec with random weights and a random sample, and what eqc's reference simulator makes of them."""

    model: eqc.Model
    params: dict
    sample: dict
    expected: dict
    instance: object

    def module(self, target):
        return _module(self.model, target)

    def agrees(self, outputs, tolerance=1e-10):
        assert list(outputs) == list(self.expected)
        for name, value in self.expected.items():
            assert np.isfinite(value).all()
            np.testing.assert_allclose(
                outputs[name], value, rtol=0, atol=tolerance, err_msg=name, strict=True
            )

    def unitary(self):
        return reference.unitary(self.instance.operations, range(self.instance.qubits))


@cache
def _module(model, target):
    return emitted_module(model.program, target)


@cache
def _model(spec, **constants):
    if "\n" in spec:
        return eqc.loads(spec, **constants)
    local = Path(__file__).parent / "specs" / f"{spec}.yaml"
    return eqc.load(local if local.exists() else spec, **constants)


@cache
def _case(spec, seed=0, **constants):
    model = _model(spec, **constants)
    found = smoke_case(model.program, seed)
    expected = reference.simulate(model.program, found.weights, found.sample)
    return Case(model, found.weights, decode(model.program, found.sample), expected, found)


@pytest.fixture
def case():
    """Takes a spec's text, a name in the folder `specs`, or a shipped example."""
    return _case


@pytest.fixture
def same_up_to_phase():
    def check(found, expected):
        overlap = np.vdot(expected, found)
        np.testing.assert_allclose(found, expected * overlap / abs(overlap), rtol=0, atol=1e-10)

    return check
