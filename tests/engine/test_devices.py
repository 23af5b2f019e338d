"""Batches on several devices. JAX fixes their number as it starts, so this takes a process of its own."""

import os
import subprocess
import sys

SHARDED = """
import jax, numpy as np, eqc
from eqc.engine.devices import shard
model = eqc.loads('''
eqc: 1
inputs: {x: real}
qubits: q[2]
params: {w: 0.4}
circuit: ["ry(x) q[0]", "cry(w) q[0], q[1]"]
outputs: {y: "expval(Z(q[1]))"}
''').using(executor="arrays")
params, x = model.init(), np.arange(8.0)
batch = shard(model.batch([{"x": value} for value in x]))

def loss(params, batch):
    y = model.apply(params, batch)["y"]
    return y.sum(), y

step = jax.jit(jax.grad(loss, has_aux=True)).lower(params, batch).compile()
gradient, y = step(params, batch)
assert [part.data.shape for part in y.addressable_shards] == [(2,)] * 4
assert "all-gather" not in step.as_text()
np.testing.assert_allclose(gradient["w"], -np.sin(0.4) * np.sum(np.sin(x / 2) ** 2), rtol=1e-12)

explicit = jax.NamedSharding(jax.make_mesh((4,), ("data",)), jax.P("data"))
again = model.apply(params, jax.device_put(batch, explicit))["y"]
assert again.sharding.is_equivalent_to(explicit, 1)
np.testing.assert_allclose(again, y, rtol=1e-12)
"""


MAPPED = """
import jax, numpy as np, pytest, eqc
from jax import P
model = eqc.loads('''
eqc: 1
inputs: {x: real, k: 0..1}
qubits: q[2]
params: {w: 0.4}
circuit:
  - for d in 2: ["ry(x) q[0]", "rx(w * d) q[0]"]
  - cry(w) q[k], q[1 - k]
  - evolve(x * X(q[0]) + w * Z(q[0]) * Z(q[1]))
outputs: {y: "expval(Z(q[1])) * expval(X(q[0]))"}
''')
params, batch = model.init(), model.batch([{"x": x / 8, "k": x % 2} for x in range(8)])
mesh = jax.make_mesh((2,), ("data",))
spread = jax.device_put(batch, jax.NamedSharding(mesh, P("data")))
mapped = lambda function: jax.shard_map(function, mesh=mesh, in_specs=(P(), P("data")), out_specs=P())
quick_jit = lambda function: jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})
expected = None
for executor in ("native", "arrays"):
    part = lambda params, batch: model.using(executor=executor).apply(params, batch)["y"].sum()
    whole = lambda params, batch: jax.lax.psum(part(params, batch), "data")
    expected = expected or quick_jit(jax.value_and_grad(part))(params, batch)
    with jax.set_mesh(mesh):
        for step in (jax.value_and_grad(mapped(whole)), mapped(jax.value_and_grad(whole))):
            found = quick_jit(step)(params, spread)
            np.testing.assert_allclose(jax.tree.leaves(found), jax.tree.leaves(expected), rtol=1e-12)
        with pytest.raises(ValueError, match="require replication"):
            jax.eval_shape(mapped(part), params, spread)
"""


def test_a_sharded_batch_and_shard_map():
    script, environment = SHARDED + MAPPED, os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
