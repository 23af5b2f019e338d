"""One rule for weights, wherever they are given."""

import jax
import numpy as np
import pytest

import eqc
from tests.emitted import emitted_module

MODEL = eqc.loads("""
eqc: 1
inputs: {x: real}
qubits: q[1]
params: {w: "normal(0, 1)", unused: 1}
circuit:
  - ry(w * x) q[0]
outputs:
  y: expval(Z(q[0]))
""")
SOUND, SAMPLE = {"w": 0.3, "unused": 1.0}, {"x": 0.5}
FAULTS = [
    ({"w": 0.3}, "lack unused"),
    (SOUND | {"v": 1.0}, "declares no weights 'v'"),
    (SOUND | {"w": [1.0, 2.0]}, "'w' has shape"),
    (SOUND | {"w": 1j}, "'w' must be real"),
    (SOUND | {"w": "0.3"}, "'w' must be real"),
    (SOUND | {"unused": np.nan}, "'unused' is not finite"),
    (SOUND | {"_scale_y": np.inf}, "'_scale_y' is not finite"),
    (SOUND | {"_shift_y": [1.0, 2.0]}, "'_shift_y' has shape"),
    (SOUND | {"_scale_z": 2.0}, "no such output"),
    (SOUND | {"_offset_y.g": 2.0}, "no such graph"),
]


@pytest.mark.parametrize("use", ["apply", "check", "compile", "draw", "emitted"])
def test_every_use_refuses_the_same_weights(use, tmp_path):
    module = emitted_module(MODEL.program, "qiskit")
    call = {
        "apply": lambda params: MODEL.apply(params, MODEL.batch([SAMPLE])),
        "check": lambda params: MODEL.check(params=params),
        "compile": lambda params: MODEL.compile("qiskit", tmp_path / "out", params=params),
        "draw": lambda params: MODEL.draw(SAMPLE, params),
        "emitted": lambda params: module.predict(params, **SAMPLE),
    }[use]
    for params, message in FAULTS:
        with pytest.raises(ValueError if use == "emitted" else eqc.EqcError, match=message):
            call(params)
    assert not (tmp_path / "out").exists()


def test_traced_weights_are_judged_by_name_shape_and_type():
    batch = MODEL.batch([SAMPLE])
    for params, message in FAULTS[:4]:
        with pytest.raises(eqc.EqcError, match=message):
            jax.jit(MODEL.apply)(params, batch)


def test_a_random_key_is_a_seed():
    first, second = jax.random.split(jax.random.key(7))
    assert MODEL.init(jax.random.key(7)) == MODEL.init(jax.random.PRNGKey(7)) == MODEL.init(7)
    assert MODEL.init(first)["w"] != MODEL.init(second)["w"]
    with pytest.raises(eqc.EqcError, match="cannot be traced"):
        jax.jit(MODEL.init)(first)
    for seed in (-1, 0.5, "0", jax.random.split(first)):
        with pytest.raises(eqc.EqcError, match="the seed must be"):
            MODEL.init(seed)
