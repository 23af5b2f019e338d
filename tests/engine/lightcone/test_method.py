"""Light cones against the gate-by-gate simulator, the answers of wide specs, and theory."""

import json

import jax
import numpy as np
import pytest

import eqc
from eqc.engine.dispatch import choose
from eqc.engine.method import DoesNotFit, Workload
from eqc.engine.plan.host import on_host_plans

GATES = (
    "h {0}", "rx(w[{k}] * x[0]) {0}", "ry(w[{k}]) {0}", "rz(x[1]) {0}", "rv(w[{k}] * v) {0}", "cz {0}, {1}",
    "cx {0}, {1}", "rzz(w[{k}]) {0}, {1}", "rzz(x[0]) {1}, {0}", "xy(w[{k}]) {0}, {1}",
    "evolve(w[{k}] * X({0}) * Z({1}) + x[1] * Z({0}) + 0.3 * Y({2}))",
    "evolve(w[{k}] * Z({0}) * X({1}) * Z({2}))",
)  # fmt: skip


def random_spec(seed, n=12):
    """Few gates for its width, so that the cones differ, and some are independent."""
    rng = np.random.default_rng(seed)

    def gate():
        first = rng.integers(n)
        line = rng.choice(GATES).format(*(f"q[{(first + k) % n}]" for k in range(3)), k=rng.integers(4))
        return {"if x[0] > 0": [line]} if rng.random() < 0.15 else line

    def string():
        wires = rng.choice(n, rng.integers(1, 4), replace=False)
        return " * ".join(f"{rng.choice(list('XYZ'))}(q[{wire}])" for wire in wires)

    outputs = {f"y{k}": f"expval({string()})" for k in range(5)} | {"z[i in n]": "expval(Z(q[i]))"}
    outputs["p[k in 4]"] = "probability(N(q[0]) + N(q[1]) + N(q[5]), k)"
    outputs["odd"] = f"probability(2 * {string()}, -2)"
    if seed % 2:
        outputs = {"y": f"expval(2 + sum(Z(q[i]) for i in n) + {string()})"}
    spec = {
        "eqc": 1,
        "constants": {"n": n},
        "inputs": {"x": "real[2]", "v": "vector"},
        "qubits": "q[n]",
        "params": {"w[4]": 1},
        "state": ["prepare([1, x[0], w[0], i]) q[5 * i], q[5 * i + 2] for i in 2"],
        "circuit": ["ry(w[1] + i) q[i] for i in n", *(gate() for _ in range(14))],
        "outputs": outputs,
    }
    return json.dumps(spec, indent=1)


def cost_of(model, sample):
    def cost(name, plan):
        workload = Workload(model.program, model.program.circuits[name], plan.qubits)
        return choose(workload, plan, {}, model.settings.method, 10**10).cost

    return on_host_plans(model.program, model.batch([sample]), cost).popitem()[1]


@pytest.mark.parametrize("seed", range(2))
def test_random_circuits(seed, case):
    case(random_spec(seed), seed=seed).verify_method("lightcone")


@pytest.mark.parametrize("name", ["ring", "torus"])
def test_wide_answers(name, assert_wide_answers):
    assert_wide_answers(name)


GRAPH = """
eqc: 1
inputs: {g: {nodes: {x: real}, edges: {kind: [a, b]}}}
qubits: q[g.nodes]
params: {"w[3]": 1}
circuit:
  - ry(w[0] * v.x) q[v] for v in g.nodes
  - rzz(w[1]) q[e.source], q[e.target] for e in g.edges if e.kind == a
  - rx(w[2]) q[v] for v in g.nodes
outputs:
  z[v in g.nodes]: expval(Z(q[v]))
  y: sum(expval(X(q[e.source]) * Z(q[e.target])) for e in g.edges)
"""


def test_graphs_as_inputs_with_a_force_loss(case):
    case(GRAPH, sizes=(5, 1, 7)).verify_method("lightcone", forces=True)


CLUSTER = """
eqc: 1
constants: {n: 300}
qubits: q[n]
params: {w: 0.3}
circuit:
  - evolve(w * Z(q[i]) * X(q[(i + 1) % n]) * Z(q[(i + 2) % n])) for i in n
outputs:
  y: expval(Z(q[0]) * Z(q[100]))
"""


def test_cones_see_through_gates_that_commute_only_as_wholes():
    model = eqc.loads(CLUSTER)
    assert cost_of(model, {}).reason == "the outputs see only 2 light cones, of at most 3 qubits"
    assert model.apply(model.init(), model.batch([{}]))["y"][0] == pytest.approx(np.cos(0.6) ** 2, abs=1e-12)


PAIRS = """
eqc: 1
qubits: q[100, 2]
params: {"w[100]": "normal(0, 0.1)"}
circuit:
  - ry(w[i]) q[i, 0] for i in 100
  - cx q[i, 0], q[i, 1] for i in 100
outputs:
  parity: expval(prod(Z(q[i, 1]) for i in 100))
"""


def test_a_string_across_independent_parts_is_a_product():
    model = eqc.loads(PAIRS).using(method="lightcone")
    params, batch = model.init(), model.batch([{}])
    value, gradient = jax.jit(jax.value_and_grad(lambda p: model.apply(p, batch)["parity"][0]))(params)
    assert value == pytest.approx(np.cos(params["w"]).prod(), abs=1e-12)
    np.testing.assert_allclose(gradient["w"], -value * np.tan(params["w"]), rtol=0, atol=1e-12)


def test_a_refusal_has_the_need_of_a_cone():
    text = GRAPH.replace("{g: {nodes: {x: real}, edges: {kind: [a, b]}}}", "{g: {nodes: {x: real}}}")
    model = eqc.loads(text.replace(" if e.kind == a", "")).using(method="lightcone")
    star = {"nodes": [{"x": 1}] * 50, "edges": [{"source": 0, "target": k} for k in range(1, 40)]}
    with pytest.raises(DoesNotFit, match=r"sample 0 has 50 qubits.*one light cone has 40 qubits"):
        model.batch([{"g": star}])


def test_a_kind_of_gate_that_only_the_sample_with_fewer_steps_has(jit):
    model = eqc.loads("""
eqc: 1
inputs: {k: 0..1}
qubits: q[4]
circuit:
  - rv([0.3, 0.5, 0.7]) q[0] if k == 0
  - rxx(0.4 + d) q[i], q[i + 1] for d in 2, i in [0, 2] if k == 1
outputs: {y: "expval(Z(q[0]) + Z(q[2]))"}
""").using(method="lightcone")
    found = jit(model.apply)({}, model.batch([{"k": 0}, {"k": 1}]))["y"]
    turned = 1 - (1 - np.cos(np.sqrt(0.83))) * 0.34 / 0.83
    np.testing.assert_allclose(found, [turned + 1, 2 * np.cos(1.8)], 0, 1e-12)
