"""The tensor-network method against the gate-by-gate simulator and the state vector."""

import os

import numpy as np
import pytest

from eqc.ir.gates import GATES

SEEDS = range(int(os.environ.get("EQC_FUZZ", 0)) or 2)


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
        if kind < 0.17:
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


@pytest.mark.parametrize("name", ["edges", "edus", "wide_nodes"])
def test_others(case, name):
    case(name).verify_method("network")


def test_drugs(assert_wide_answers):
    assert_wide_answers("drugs")
