"""What a GPU would be given to run: lowered for one, and run here with this CPU taken for one."""

import re

import jax
import numpy as np
import pytest

import eqc
from eqc.engine import derivatives

# The gates conserve the weight and are matchgates, so every method with kernels on the host applies.
HOPPING = """
eqc: 1
inputs: {x: "real[2]"}
qubits: q[3]
params: {"w[2, 2]": "normal(0, 1)"}
circuit:
  - x q[0]
  - evolve((w @ x)[k] * (X(q[k]) * X(q[k + 1]) + Y(q[k]) * Y(q[k + 1]))) for k in 2
outputs: {y: "expval(Z(q[2]))"}
"""
X = np.array([[0.3, -0.8], [1.1, 0.4]])


def lowered_for_a_gpu(model):
    step = jax.jit(jax.grad(lambda params, batch: model.apply(params, batch)["y"].sum()))
    return step.trace(model.init(), model.batch({"x": X})).lower(lowering_platforms=("cuda",)).as_text()


@pytest.mark.parametrize("method", ["statevector", "sector", "pauli", "network"])
def test_kernels_move_their_work_to_the_host(method, monkeypatch):
    model = eqc.loads(HOPPING).using(executor="native", method=method)

    def exact(w):
        """The one excitation hops twice, each time with the chance sin²(2 angle)."""
        return (1 - 2 * (jax.numpy.sin(2 * X @ w.T) ** 2).prod(axis=1)).sum()

    monkeypatch.setattr(derivatives, "_HOST", "elsewhere")
    w, batch = model.init()["w"], model.batch({"x": X})
    step = jax.jit(jax.value_and_grad(lambda w: model.apply({"w": w}, batch)["y"].sum())).lower(w)
    assert "callback" in step.as_text()
    assert "buffer_python" not in step.as_text()  # Such a callback would be given the device's memory.
    for ours, expected in zip(step.compile()(w), jax.value_and_grad(exact)(w), strict=True):
        np.testing.assert_allclose(ours, expected, 0, 1e-12)


def test_the_array_executor_stays_on_the_device_and_keeps_all_of_float32():
    text = lowered_for_a_gpu(eqc.loads(HOPPING).using(executor="arrays", dtype="float32"))
    products = re.findall(r"dot_general.*", text)
    assert "callback" not in text
    assert products
    assert all("HIGHEST" in product for product in products)
