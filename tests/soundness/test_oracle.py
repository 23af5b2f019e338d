"""The studies' oracle, on faults that are known by reasoning and on their repairs."""

from dataclasses import replace

import numpy as np
import pytest

import eqc
from benchmarks.soundness import inputs
from benchmarks.soundness.oracle import truth
from benchmarks.soundness.simulator import ProductStates, StateVectors, operations
from eqc.circuit.reference import simulate
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis

RING = """eqc 1
const n = {n}
set site = n
set bit = 0..1
set grey = 0..255
input x: {type}[site]
qubits q[site]
symmetry shift = C(site)
output y = mean(expval(Z(q[i])) for i in site)
"""
GRAPH = """eqc 1
input g {
    nodes { mass: positive real; h: 0..4 }
    edges { order: real }
}
qubits q[g.nodes]
symmetry relabel = S(g.nodes)
output y = mean(expval(X(q[v])) for v in g.nodes)
"""
FLIP = """eqc 1
input x: real
qubits q
symmetry flip { generator { qubits { x q }; inputs { x = -x } } }
state { h q }
output y = expval(X(q))
"""
CASES = {
    "tied real keys": (
        GRAPH + "circuit { for e in g.edges ordered by e.order { ?(1) q[e.source], q[e.target] } }",
        "xy",
        "rxx",
    ),
    "tied integer keys": (
        RING.format(n=4, type="grey")
        + "circuit { for i in site ordered by x[i] { ? q[i], q[(i + 1) % n] } }",
        "cx",
        "cz",
    ),
    "a tied comparison": (
        GRAPH + "circuit { for e in g.edges { if e.source.mass > e.target.mass { rz(1) q[e.source] }\n"
        "if e.target.mass ? e.source.mass { rz(1) q[e.target] } } }",
        ">=",
        ">",
    ),
    "one input of 64": (
        RING.format(n=6, type="bit") + "circuit { ry(prod(x) * ?) q[i] for i in site }",
        "i",
        "2",
    ),
    "a fixed point": (FLIP + "circuit { ry(?) q }", "1 if x >= 0 else -1", "sign(x)"),
    "a high index": (GRAPH + "circuit { ry(v.h) q[v] for v in g.nodes if ? }", "v < 8", "v >= 0"),
    "a size": (GRAPH + "circuit { ry(?) q[v] for v in g.nodes if len(g.nodes) == 17 }", "v", "v.h"),
    "a degree": (
        GRAPH + "circuit { ry(?) q[v] for v in g.nodes if sum(a.source == v for a in g.arcs) > 6 }",
        "v",
        "v.h",
    ),
    "a tiny readout": (
        RING.format(n=40, type="real") + "output p = 1 - prod(expval(N(q[i])) for i in ?)",
        "n - 1",
        "n",
    ),
    "a state that no output sees": (
        RING.format(n=3, type="real") + "state { h q[i] for i in site; s q[i] for i in ? }",
        "2",
        "3",
    ),
    "an observable that no state shows": (
        RING.format(n=3, type="real") + "output p = sum(expval(X(q[i])) for i in ?)",
        "2",
        "3",
    ),
    "an encoding that the circuit undoes": (
        RING.format(n=3, type="real") + "? load() { ry(1) q[0] }\ncircuit { load(); ry(-1) q[0] }",
        "encoding",
        "block",
    ),
}


@pytest.mark.parametrize(("text", "fault", "repair"), CASES.values(), ids=CASES)
def test_it_finds_a_known_fault_and_passes_its_repair(text, fault, repair):
    for filled, holds in ((fault, False), (repair, True)):
        assert list(truth(eqc.loads(text.replace("?", filled), "case.eqc").program, 0).values()) == [holds]


@pytest.mark.parametrize(
    ("simulator", "more"),
    [
        (ProductStates, ""),
        (StateVectors, "for i in site ordered by x[i] { cry(x[i]) q[i], q[(i + 1) % n] }"),
        (StateVectors, "evolve(x[0] * SS(q[0], q[1]) + Y(q[1]) * X(q[2])); evolve(Y(q[0]) * Z(q[2]))"),
    ],
)
def test_its_simulators_agree_with_the_reference(simulator, more):
    text = (
        RING.format(n=3, type="real") + "output c = expval(Y(q[0]) * X(q[1]) * Z(q[1]) * X(q[1]) * N(q[2]))\n"
    )
    text += "output p = probability(Y(q[0]) + X(q[2]), 0)\n" * (simulator is StateVectors)
    text += f"circuit {{ rot(i, x[i], 1) q[i] for i in site; rx(1) q[0] if x[1] > 0; {more} }}"
    program, simulator, axis = eqc.loads(text, "case.eqc").program, simulator(3), Axis("sample", 6)
    scope = Scope(program, {}, inputs.degenerate(program, [0], 6, None, np.random.default_rng(0)), axis)
    states = simulator.run(simulator.zeros(6), operations(program.main.body, scope))
    found = evaluate_outputs(replace(scope, measurement=simulator.measurement(states, axis)))
    for row, x in enumerate(scope.inputs["x"]):
        for name, expected in simulate(program, {}, {"x": x}).items():
            assert found[name].data[row] == pytest.approx(expected, abs=1e-12)
