"""A float32 model computes in float32, keeps its accuracy beside a large offset, and leaves JAX as it was."""

import jax
import numpy as np
import pytest

import eqc
from eqc.api.training import prepare

MODEL = eqc.loads("""
eqc: 1
inputs: {a: position, b: position}
qubits: q[1]
params: {w: 1.1, c: 0.9}
circuit:
  - ry(w * norm(a - b)) q[0]
outputs:
  energy: c * expval(Z(q[0]))
train: {epochs: 0, refine: 20}
""")
LENGTHS = np.linspace(0.1, 3.1, 20)
SAMPLES = [{"a": [0, 0, 0], "b": [r, 0, 0], "energy": -20_000 + 0.01 * np.cos(r)} for r in LENGTHS]


@pytest.fixture
def in_32_bit_mode():
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", False)
    yield
    jax.config.update("jax_enable_x64", before)


@pytest.mark.parametrize("executor", ["native", "arrays"])
def test_a_float32_model_leaves_the_host_alone(executor, in_32_bit_mode):
    model = MODEL.using(dtype="float32", executor=executor)
    params, batch = model.init(), model.batch(SAMPLES)
    gradient = jax.jit(jax.grad(lambda p: model.apply(p, batch)["energy"].sum()))(params)
    assert gradient["w"].dtype == np.float32
    assert gradient["w"] == pytest.approx(-0.9 * LENGTHS @ np.sin(1.1 * LENGTHS), rel=1e-5)
    run = model.train(SAMPLES, progress=False)
    # The spacing of float32 at this energy is 2e-3.
    errors = run.predict(SAMPLES)["energy"] - [sample["energy"] for sample in SAMPLES]
    assert abs(errors).max() < 1e-4
    assert run.energy_and_forces(SAMPLES[5])[0] == pytest.approx(SAMPLES[5]["energy"], abs=1e-4, rel=0)
    assert not jax.config.jax_enable_x64


def test_training_computes_in_the_models_dtype(in_32_bit_mode):
    def error(model):
        problem = prepare(model, SAMPLES)
        found = problem.evaluate({"w": 1.1, "c": 0.9}, "train")["outputs"]["energy"]
        return abs(found - 0.9 * np.cos(1.1 * LENGTHS[problem.rows["train"]])).max()

    assert 1e-10 < error(MODEL.using(dtype="float32")) < 1e-6
    assert error(MODEL) < 1e-14
    assert jax.config.jax_enable_x64
