"""What `apply` accepts and refuses."""

import jax
import numpy as np
import pytest

from eqc.diagnostics import EqcError
from eqc.engine.apply import make_apply


@pytest.fixture
def water(case):
    return case("water", depth=1)


@pytest.mark.parametrize(
    ("params", "batch", "message"),
    [
        ({"scale": np.float32(1)}, {}, "'scale' is float32"),
        ({}, {"oxygen": np.zeros((3, 3), np.float32)}, "'oxygen' is float32"),
        (
            {"alpha": np.ones((1, 2))},
            {},
            r"'alpha' has shape \(1, 2\), but the model declares \(2, 2\)",
        ),
        ({}, {"oxygen": np.zeros((2, 3))}, r"'oxygen' in the batch has shape \(2, 3\)"),
        ({"scal": 1.0}, {}, "declares no weights 'scal'"),
        ({"scale": 1j}, {}, "'scale' must be real"),
    ],
)
def test_bad_arguments_are_named(params, batch, message, water):
    with pytest.raises(EqcError, match=message):
        water.model.apply(water.params | params, water.batch | batch)


def test_missing_entries_are_named(water):
    with pytest.raises(EqcError, match="the weights lack alpha"):
        water.model.apply({}, water.batch)
    with pytest.raises(EqcError, match="missing from the batch"):
        water.model.apply(water.params, {k: x for k, x in water.batch.items() if k != "oxygen"})


def test_32_bit_mode_is_refused(water):
    batch = jax.tree.map(np.asarray, water.batch)
    with jax.enable_x64(False), pytest.raises(EqcError, match="32-bit mode"):
        water.model.apply(water.params, batch)


def test_float32_on_request(executor, water, jit):
    model = water.model.using(executor=executor, dtype="float32")
    outputs = jit(model.apply)(jax.tree.map(np.float32, water.params), water.batch)
    assert outputs["energy"].dtype == np.float32
    water.assert_outputs(outputs, 1e-5)


def test_unknown_options_are_refused(water):
    with pytest.raises(EqcError, match="no executor 'array'"):
        make_apply(water.model.program, "array")
    with pytest.raises(EqcError, match="float64 or float32"):
        make_apply(water.model.program, dtype="float16")


def test_an_empty_batch_gives_empty_outputs(water):
    assert water.model.apply(water.params, water.model.batch([]))["energy"].shape == (0,)
