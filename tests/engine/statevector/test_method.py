"""The choice of an executor."""

import jax
import numba
import numpy as np
import pytest

import eqc

SPEC = """
eqc: 1
inputs: {x: real}
qubits: q[2]
params: {w: 0.4}
circuit: ["ry(x) q[0]", "cry(w) q[0], q[1]"]
outputs: {y: "expval(Z(q[1]))"}
"""


def test_without_numbas_compiler_the_array_executor_stands_in(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    model = eqc.loads(SPEC)
    params, batch = model.init(), model.batch([{"x": np.pi}])
    assert "callback" not in jax.jit(model.apply).lower(params, batch).as_text()
    assert model.apply(params, batch)["y"] == pytest.approx(np.cos(0.4))
    with pytest.raises(eqc.EqcError, match="NUMBA_DISABLE_JIT"):
        model.using(executor="native").apply(params, batch)
