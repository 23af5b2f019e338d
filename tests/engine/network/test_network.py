"""The tensor-network method against the gate-by-gate simulator and the state vector."""

import os
from itertools import combinations, pairwise

import jax
import numpy as np
import pytest

import eqc
from eqc.engine.method import DoesNotFit
from eqc.engine.network import contractions
from eqc.engine.network.method import NetworkMethod
from eqc.engine.survey import Survey
from eqc.ir.gates import GATES
from eqc.samples.encode import stack

SEEDS = range(int(os.environ.get("EQC_FUZZ", 0)) or 1)


def random_spec(seed, qubits=7, gates=22):
    """Gates of every kind between near wires, after a state with amplitudes, and strings of any length."""
    rng = np.random.default_rng(seed)

    def wires(count):
        return [f"q[{k % qubits}]" for k in rng.integers(qubits) + rng.permutation(count + 1)[:count]]

    def angle():
        return rng.choice([f"w[{rng.integers(8)}]", f"w[{rng.integers(8)}] * x[{rng.integers(3)}]"])

    def string(on):
        return " * ".join(f"{rng.choice(list('XYZ'))}({wire})" for wire in on)

    def statement():
        kind = rng.random()
        if kind < 0.1:
            return f"evolve({angle()} * {string(wires(rng.integers(3, 6)))})"
        if kind < 0.17 and seed % 2:  # a dense gate, which is slow to compile
            on = wires(rng.integers(2, 4))
            return f"evolve({angle()} * {string(on)} + {angle()} * {string(on[1:])} + 0.4 * {string(on[:1])})"
        gate = rng.choice([gate for gate in GATES.values() if not gate.prepares])
        arguments = [f"{angle()} * x" if name in gate.vectors else angle() for name in gate.parameters]
        return (
            gate.name
            + (f"({', '.join(arguments)})" if arguments else "")
            + " "
            + ", ".join(wires(gate.wires))
        )

    outputs = [f"y{k}: expval({string(wires(k))})" for k in (1, 2, 3, 6)]
    outputs += [f"each[k in {qubits}]: expval(Z(q[k]))"]
    lines = [
        "eqc: 1",
        "inputs:",
        "  x: vector",
        "  a: amplitude[8]",
        f"qubits: q[{qubits}]",
        "params:",
        "  w[8]: 1",
    ]
    lines += ["state:", f"  - prepare(a) {', '.join(wires(3))}", "circuit:"]
    lines += [f"  - {statement()}" for _ in range(gates)]
    return "\n".join([*lines, "outputs:", *(f"  {output}" for output in outputs)])


@pytest.mark.parametrize("seed", SEEDS)
def test_random_circuits(case, seed):
    case(random_spec(seed), sizes=(1, 1), seed=seed).verify_method("network")


GRAPH = """
eqc: 1
sets: {kind: [a, b]}
inputs:
  g:
    nodes: {x: real}
    edges: {kind: kind, length: real}
qubits: q[g.nodes]
params:
  w[3]: 1
  frame[kind]: 1
circuit:
  - ry(w[0] * v.x) q[v] for v in g.nodes
  - for e in g.edges ordered by e.kind:
      - edu q[e.source], q[e.target]:
          basis: [ "rx(frame[e.kind])" ]
          diagonal: [ "rzz(w[1] * e.length)" ]
  - for e in g.edges:
      - if e.length > 0.5:
          - cry(w[2]) q[e.source], q[e.target]
outputs:
  y: OUTPUT
"""


@pytest.mark.parametrize(
    "output",
    [
        "mean(expval(Z(q[v])) for v in g.nodes)",
        "sum(e.length * expval(X(q[e.source]) * Z(q[e.target])) for e in g.edges)",
    ],
)
def test_graphs_with_force_losses(case, output):
    """One weighted sum of the reads has its own path, which saves its gradient."""
    case(GRAPH.replace("OUTPUT", output), sizes=(4, 1, 5)).verify_method("network", forces=True)


@pytest.mark.parametrize("name", ["edges", "wide_nodes"])
def test_orders_conditions_and_amplitudes_from_the_data(case, name):
    case(name).verify_method("network")


def test_dense_gates_on_the_edges_of_a_graph(case):
    evolve = "evolve(w[2] * X(q[e.source]) * Y(q[e.target]) + log(e.length**2) * Z(q[e.target]))"
    spec = GRAPH.replace("cry(w[2]) q[e.source], q[e.target]", evolve)
    case(spec.replace("OUTPUT", "sum(expval(X(q[v])) for v in g.nodes)")).verify_method("network")


def test_drugs(assert_wide_answers):
    assert_wide_answers("drugs")


def molecule(atoms, bonds):
    nodes = [{"outer_electrons": 4, "hydrogens": 2}] * atoms
    return {
        "mol": {"nodes": nodes, "edges": [{"source": a, "target": b, "bond": "single"} for a, b in bonds]}
    }


def chain(atoms):
    return molecule(atoms, pairwise(range(atoms)))


def test_a_long_chain_adds_up_from_short_ones(case, jit, assert_same):
    """Past the light cones of its ends, each atom adds the same. The cones take several parts of memory."""
    drugs = case("wide/drugs", sizes=(2,))

    def total(method, sizes, counts):
        model = drugs.model.using(method=method)
        batch, weights = model.batch(map(chain, sizes)), np.multiply(sizes, counts) / 500
        return jit(jax.value_and_grad(lambda p: weights @ model.apply(p, batch)["gap"]))(drugs.params)

    assert_same(total("network", [500], [1]), total("statevector", [8, 9], [-491, 492]), 1e-10)


def test_a_batch_needs_no_plan_of_its_own(case, monkeypatch):
    """It is made for the state vector, and the memory holds only the latest contraction."""
    monkeypatch.setattr(contractions, "usable_bytes", lambda: 1)
    drugs = case("wide/drugs", sizes=(5, 2, 6, 1), depth=2)
    drugs.assert_outputs(drugs.model.using(method="network").apply(drugs.params, drugs.batch))
    assert len(contractions._contractions._known) == 1


def test_edus_on_rows_of_a_register_commute():
    """If each had a basis of its own, an atom's light cone would be the whole chain."""
    model = eqc.load("qm9_two_qubits", depth=2)
    batch = stack(model.program, [chain(12), chain(24)])
    short, long = Survey(model.program, batch, {"network": NetworkMethod()}, 10**9).choices
    assert long.cost.polynomial
    assert long.cost.seconds < 3 * short.cost.seconds


def test_a_dense_graph_is_refused_with_its_need():
    model, dense = eqc.load("qm9_edu").using(method="network"), molecule(40, combinations(range(40), 2))
    with pytest.raises(DoesNotFit, match=r"sample 1 has 40 qubits and needs .* GB .* stops at 2\^30 entries"):
        model.batch([chain(3), dense])
    assert model.info(dense).rows()["method"].endswith("is a tensor network")


def test_a_dense_graph_that_skipped_the_host_step_is_refused_when_it_runs(jit):
    model = eqc.load("qm9_edu", depth=2)
    batch = stack(model.program, [molecule(32, combinations(range(32), 2))])
    with pytest.raises(DoesNotFit, match="sample 0 has 32 qubits"):
        model.apply(model.init(), batch)
    with pytest.raises(jax.errors.JaxRuntimeError, match="has 32 qubits and needs"):
        jax.block_until_ready(jit(model.apply)(model.init(), batch))


def test_an_evolve_of_a_whole_graph_is_not_local():
    with pytest.raises(eqc.EqcError, match="do not commute on more than 4 qubits"):
        eqc.load("qm9_hamiltonian").using(method="network").batch([chain(5)])
