"""The evaluator against plain Python and NumPy."""

from dataclasses import replace
from itertools import combinations

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import eqc
from eqc.circuit.reference import simulate
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis
from eqc.samples.encode import SampleError, encode, stack

jax.config.update("jax_enable_x64", True)

RNG = np.random.default_rng(0)
x, m, w = RNG.normal(size=4), RNG.normal(size=(3, 4)), RNG.normal(size=6)
FIXED = """eqc 1
const n = 4
set site = n
set kind = [a, b, "c+"]
set some = [b, "c+"]
set link = pairs(site)
set odd = [3, 1]
set hop = [(0, 2), (3, 1)]
input x: real[site]
input m: real[3, site]
input k: kind
param w[link] = 0
define weight[kind] = [10, 20, 30]
define shifted[5..7] = [1, 2, 4]
define on_odd[odd] = [7, 9]
define on_hop[hop] = [5, 6]
define twice(v) = 2 * v
define total(S) = sum(x[i] for i in S)
define nested(v) = sum(v * x[i] for i in site)
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2 ** 2 + 7 // 2 - 7 % 3 * 2 ** -1", -4 + 3 - 0.5),
        ("8 / 4 / 2 - 1 - 1", -1),
        ("(x[0] > -9) + (x[1] > -9)", 2),
        ("1 < 2 < 2", 0),
        ("1 if not x[0] > 9 and (0 or n) else 2", 1),
        (
            "sum(x[j] * i for i in site, j in i + 1..n - 1)",
            sum(x[j] * i for i, j in combinations(range(4), 2)),
        ),
        ("sum(x[i - 1] for i in site if i > 0)", x[:3].sum()),
        ("sum(x[i + 1] if i < 3 else 0 for i in site)", x[1:].sum()),
        ("sum(w[j, i] * x[i] for (i, j) in link)", w @ [x[i] for i, _ in combinations(range(4), 2)]),
        ("sum(w[e] * e[1] for e in link)", w @ [j for _, j in combinations(range(4), 2)]),
        ("mean(x[i] for i in site if x[i] > 99) + max(x[9] for i in 0) + prod(x[i] for i in 0)", 1),
        ("max(x[i] for i in odd) - min(x) + max(1, 3, 2)", x[[3, 1]].max() - x.min() + 3),
        ("prod(x) + mean(m)", x.prod() + m.mean()),
        ("weight[k] + weight[a] + sum(weight[s] for s in some)", 30 + 10 + 50),
        ('(k == "c+") + 2 * (k > b) + 4 * (k in some) + 8 * ((3, 1) in hop) + 16 * (2 in odd)', 15),
        ("shifted[7] + on_odd[1] + on_hop[3, 1] + odd[0] + hop[1][0]", 4 + 9 + 6 + 3 + 3),
        ("dot(onehot(k), weight) + onehot(6, 5..7) @ shifted", 32),
        ("(m @ x) @ (m @ transpose(m))[1]", (m @ x) @ (m @ m.T)[1]),
        ("sum([1, 2, 3] @ m * x) + sum(m + x)", (np.array([1, 2, 3]) @ m * x).sum() + (m + x).sum()),
        ("norm(cross([x[i] for i in 3], m @ x))", np.linalg.norm(np.cross(x[:3], m @ x))),
        ("softmax(concat(x, [1]))[4]", np.e / np.exp([*x, 1]).sum()),
        ("sum(concat(x, [1], x) if n > 3 else x)", 2 * x.sum() + 1),
        ("outer(x, m @ x)[3, 1] + len(link) + len(x)", x[3] * (m @ x)[1] + 10),
        ("sigmoid(x[0]) + relu(-1) + softplus(x[1])", 1 / (1 + np.exp(-x[0])) + np.log1p(np.exp(x[1]))),
        ("twice(total(odd)) + sum(nested(i) for i in 3)", 2 * (x[3] + x[1]) + 3 * x.sum()),
        ("sum(sum(i for i in i + 1) for i in 3)", 4),
        (" - ".join(f"{k} * x[{k % 4}]" for k in range(400)), -sum(k * x[k % 4] for k in range(400))),
    ],
    ids=lambda value: str(value)[:40],
)
def test_expression(text, expected):
    program = eqc.loads(f"{FIXED}output y = {text}", "spec.eqc").program
    sample = encode(program, {"x": x, "m": m, "k": "c+"})
    assert abs(simulate(program, {"w": w}, sample)["y"] - expected) < 1e-10


GRAPHS = eqc.loads(
    """eqc 1
input g {
    nodes { charge: positive real; kind: 1..2 }
    edges { length: positive real }
}
param w[1..2] = 1
define h[v in g.nodes] = w[v.kind] * [v.charge, 1]
output degree[v in g.nodes] = sum(1 for e in g.arcs if e.target == v)
output message[v in g.nodes] = max(h[e.source][0] / e.length for e in g.arcs if e.target == v)
output spread = sum(1 / (h[u][0] - h[v][0]) ** 2 for u in g.nodes, v in g.nodes if u != v)
output pair = mean(u.charge * v.charge for (u, v) in pairs(g.nodes)) + len(g.edges)
""",
    "spec.eqc",
).program
WEIGHTS = {"w": np.array([0.7, -1.3])}


def random_graph(rng):
    size = rng.integers(1, 6)
    nodes = [{"charge": rng.uniform(1, 9), "kind": rng.integers(1, 3)} for _ in range(size)]
    ends = [rng.permutation(pair) for pair in combinations(range(size), 2) if rng.random() < 0.5]
    return {
        "nodes": nodes,
        "edges": [{"source": a, "target": b, "length": rng.uniform(1, 2)} for a, b in ends],
    }


def by_hand(graph):
    charge = [node["charge"] for node in graph["nodes"]]
    h = [WEIGHTS["w"][node["kind"] - 1] * node["charge"] for node in graph["nodes"]]
    arcs = [
        (e[a], e[b], e["length"])
        for e in graph["edges"]
        for a, b in [("source", "target"), ("target", "source")]
    ]
    incoming = [[h[a] / length for a, b, length in arcs if b == v] for v in range(len(h))]
    return {
        "degree": [len(messages) for messages in incoming],
        "message": [max(messages, default=0) for messages in incoming],
        "spread": sum(2 / (a - b) ** 2 for a, b in combinations(h, 2)),
        "pair": np.mean([a * b for a, b in combinations(charge, 2)] or [0]) + len(graph["edges"]),
    }


def batched(weights, batch):
    scope = Scope(GRAPHS, weights, batch, Axis("sample", 3))
    return {name: value.data for name, value in evaluate_outputs(scope).items()}


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 2**32))
def test_padding_changes_no_result(seed):
    rng = np.random.default_rng(seed)
    samples = [{"g": random_graph(rng)} for _ in range(3)]
    together = batched(WEIGHTS, stack(GRAPHS, samples))
    for row, sample in enumerate(samples):
        alone = simulate(GRAPHS, WEIGHTS, encode(GRAPHS, sample))
        for name, expected in by_hand(sample["g"]).items():
            np.testing.assert_allclose(alone[name], expected, rtol=1e-12)
            padded = np.atleast_1d(together[name][row])
            np.testing.assert_allclose(padded[: np.size(expected)], expected, rtol=1e-12)
            assert not padded[np.size(expected) :].any()


def test_a_masked_division_by_zero_leaves_the_gradient_right():
    rng = np.random.default_rng(1)
    batch = stack(GRAPHS, [{"g": random_graph(rng)} for _ in range(3)])

    def total(w, batch):
        return sum(value.sum() for value in batched({"w": w}, batch).values())

    w = WEIGHTS["w"]
    differences = [(total(w + step, batch) - total(w - step, batch)) / 2e-6 for step in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(jax.jit(jax.grad(total))(w, batch), differences, rtol=1e-6)


LOOKUP = "eqc 1\ninput k: 0..1000\nparam w[1000] = 1\noutput y = w[k]"


def test_a_sample_that_sends_an_index_out_of_range_is_named():
    with pytest.raises(SampleError, match=r"sample 1: index out of range at spec.eqc:4:14: 1000 is not in"):
        eqc.loads(LOOKUP, "spec.eqc").batch([{"k": 3}, {"k": 1000}])


def test_a_traced_index_out_of_range_gives_nan_not_a_clamped_entry():
    scope = Scope(eqc.loads(LOOKUP, "spec.eqc").program, {"w": np.ones(1000)}, {})
    value = jax.jit(lambda k: evaluate_outputs(replace(scope, inputs={"k": k}))["y"].data)
    assert value(999) == 1
    assert np.isnan(value(1000))
