"""Evolutions as dense matrices and in parts, against the gate-by-gate simulator."""

import jax
import numpy as np
import pytest

import eqc
from eqc.engine.plan.host import on_host_plans
from eqc.engine.plan.stages import leaves

PARTS = """
eqc: 1
inputs: {x: real}
qubits: q[7]
params: {"w[3]": 0}
circuit:
  - ry(x + i) q[i] for i in 7
  - evolve(sum(w[0] * X(q[i]) + x * Z(q[i]) - X(q[i]) for i in 2) + w[1] * Z(q[6]) * Z(q[2]) + 3 * I
      + sum(w[2] * Y(q[i]) * Z(q[2]) + x * X(q[i]) * Z(q[6]) for i in 3..5))
outputs: {y: "expval(sum(X(q[i]) * Y(q[(i + 1) % 7]) for i in 7))"}
"""


def few_wires(qubits, seed):
    """Random sums on one to four wires, some of them on the same ones, and with norms up to about 50."""
    rng, lines = np.random.default_rng(seed), []
    for k, width in enumerate([2, 3, 4, 1, 3, 2]):
        wires = rng.choice(qubits, width, replace=False)
        for letters in ["XYZI", "XYZI", "XZ"][: 1 + k % 3]:
            words = ["*".join(f"{rng.choice(list(letters))}(q[{w}])" for w in wires) for _ in range(5)]
            words = [word.replace("I(", "N(") for word in words]
            terms = " + ".join(f"{k} * w[{t}] * {word}" for t, word in enumerate(words))
            lines.append(f"evolve({terms} + x * Y(q[{wires[0]}]))")
    lines += ["evolve(w[1] * SS(q[0], q[3]) + x * CHI(q[0], q[3], q[2]))"] * 2
    return f"""
eqc: 1
inputs: {{x: real}}
qubits: q[{qubits}]
params: {{"w[5]": 0}}
circuit: {[f"rv([x, i, 1]) q[i] for i in {qubits}", *lines]}
outputs: {{y: "expval(sum(X(q[i]) + Z(q[i]) for i in {qubits}))"}}
"""


@pytest.mark.parametrize("qubits", [6, 11], ids=["a sample to a lane", "amplitudes in the lanes"])
def test_on_a_few_wires(qubits, case):
    case(few_wires(qubits, qubits), sizes=(1, 1), method="statevector").verify("native")


@pytest.mark.parametrize("scale", [0.0, 1.0])
def test_second_derivatives_where_eigenvalues_repeat(scale, case, jit):
    spec = """
eqc: 1
qubits: q[9]
params: {"w[2]": 0}
circuit: ["rv([1, i, 1]) q[i] for i in 9", "evolve(w[0] * SS(q[1], q[8]) + w[1] * SS(q[8], q[5]))"]
outputs: {y: "expval(sum(i * X(q[i]) for i in 9))"}
"""
    given = case(spec, sizes=(1,), method="statevector")
    at, along, step = scale * given.params["w"], np.array([0.3, 1.0]), 1e-4
    slope = jax.grad(lambda w: given.loss("native")({"w": w}))
    both = jit(lambda w: jax.jvp(slope, (w,), (along,)))
    a, b, c, d = (both(at + k * step * along)[0] for k in (1, -1, 2, -2))
    np.testing.assert_allclose(both(at)[1], (8 * (a - b) - c + d) / (12 * step), 1e-7)


def test_parts_that_commute_evolve_apart(case):
    given = case(PARTS, sizes=(1,), method="statevector")
    given.verify("native")
    model = eqc.loads(PARTS)
    [kinds] = on_host_plans(
        model.program,
        model.batch([{"x": 1}]),
        lambda _, plan: [type(s).__name__ for s in leaves(plan.stages)],
    ).values()
    assert kinds == ["RotationStage", "RotationStage", "AxisAngleStage", "EvolutionStage"]
