"""What the array executor leaves out, and what it shares among samples."""

import jax

from eqc.engine.plan.host import on_host_plans
from eqc.engine.plan.stages import unrolled_count
from eqc.engine.statevector.pruning import pruned

BRICKS = """
eqc: 1
inputs: {x: real}
qubits: q[12]
params: {"w[2, 12]": 0}
circuit:
  - ry(x * i) q[i] for i in 12
  - for l in 2:
    - rxx(w[l, i]) q[2 * i + l], q[(2 * i + l + 1) % 12] for i in 6
  - rx(x) q[0]
outputs: {y: "expval(Z(q[5]))"}
"""


def test_gates_and_wires_outside_the_light_cone_are_dropped(case):
    given = case(BRICKS, method="statevector")
    given.verify("arrays")
    [plan] = on_host_plans(given.model.program, jax.device_get(given.batch), lambda _, p: pruned(p)).values()
    assert (plan.qubits, unrolled_count(plan.stages)) == (4, 8)


def test_a_large_batch_shares_its_matrices(case, jit, assert_same):
    given = case("water", sizes=(1,) * 32, depth=2)
    assert_same(*(jit(jax.value_and_grad(given.loss(name)))(given.params) for name in ("arrays", "native")))
