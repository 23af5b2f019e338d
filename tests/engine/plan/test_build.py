"""What a plan tells a method, beyond the numbers that it leads to."""

from itertools import groupby

import pytest

from eqc.engine.plan.build import make_plans
from eqc.engine.plan.stages import leaves
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis
from eqc.ir.expressions import MAIN

SPEC = """
eqc: 1
constants: {n: 1}
inputs: {g: {nodes: {size: real}}}
qubits: ["q[g.nodes, 2]", "r[100]"]
params: {w: 1}
blocks:
  each(items): ["ry(w) q[v, 0] for v in items"]
outputs: {y: "expval(Z(r[0]))"}
circuit:
"""


@pytest.fixture
def plan_of(case):
    def build(*statements):
        given = case(SPEC + "".join(f"  - {statement}\n" for statement in statements))
        scope = Scope(given.model.program, given.params, given.batch, Axis("sample", len(given.samples)))
        return make_plans(scope)[MAIN][0]

    return build


def test_the_stages_of_one_gate_share_its_site(plan_of):
    plan = plan_of("heisenberg(w) r[99], r[0]", "heisenberg(w) r[99], r[0]", "ry(w) r[70]")
    gates = [
        ((site.wires.data - 8).tolist(), [stage.letters.data.tolist() for stage in stages])
        for site, stages in groupby(plan.stages, lambda stage: stage.site)
    ]
    assert gates == [([99, 0], [[1, 1], [2, 2], [3, 3]])] * 2 + [([70], [[2]])]


@pytest.mark.parametrize(
    ("terms", "commute"),
    [("X(r[0]) * X(r[90]) + Z(r[0]) * Z(r[90])", True), ("X(r[0]) * X(r[90]) + Z(r[0]) * Z(r[26])", False)],
)
def test_commuting_terms_are_found_at_any_width(terms, commute, plan_of):
    assert plan_of(f"evolve({terms})").has_evolution != commute


@pytest.mark.parametrize(
    ("statement", "safe"),
    [
        ("ry(w) q[v, 1] for v in g.nodes", True),
        ("ry(w) q[v, k] for v in g.nodes, k in 2", True),
        ("each(g.nodes)", True),
        ("ry(w) q[v, 0] for v in g.nodes if n > 0", True),
        ("ry(w) q[v, 0] for v in g.nodes if v.size > 0", False),
        ("ry(w) q[v, k] for v in g.nodes, k in 2 if k > 0", False),
        ("ry(1 / v.size) q[v, 0] for v in g.nodes", False),
        ("ry(w) r[0] for v in g.nodes", False),
        ("rxx(w) q[v, 0], r[0] for v in g.nodes", False),
        ("ry(w) q[v, 0] for v in g.nodes, u in g.nodes", False),
    ],
)
def test_which_gates_may_run_on_padding(statement, safe, plan_of):
    (leaf,) = leaves(plan_of(statement).stages)
    assert leaf.site.safe_on_padding == safe
