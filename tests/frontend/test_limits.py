"""Specs far past a limit are refused, in a process that cannot get more than 2 GB."""

import json
import math
import subprocess
import sys

import pytest

import eqc

QUBITS = "eqc: 1\nqubits: q[30]\n"


def chain(count, line):
    return "".join(line.format(k=k, j=k - 1) for k in range(1, count))


HOSTILE = {
    "bytes": "eqc: 1\n" + "#" * 2_000_000,
    "aliases": "eqc: 1\na0: &a0 [x, x]\n" + chain(60, "a{k}: &a{k} [*a{j}, *a{j}]\n"),
    "alias loop": "eqc: 1\ncircuit: &a [*a]",
    "yaml depth": "eqc: 1\ncircuit: " + "[" * 100_000,
    "expression depth": "eqc: 1\nconstants:\n  a: " + "-" * 50_000 + "1",
    "long product": "eqc: 1\noutputs:\n  a: " + "1 * " * 5000 + "1",
    "define chain": "eqc: 1\ndefine:\n  a0: 1\n" + chain(2000, "  a{k}: a{j} + 1\n"),
    "constant chain": "eqc: 1\nconstants:\n" + chain(2000, "  a{j}: a{k} + 1\n") + "  a1999: 1",
    "function doubling": "eqc: 1\ndefine:\n  f(x): x + x\noutputs:\n  y: " + "f(" * 60 + "1" + ")" * 60,
    "block doubling": QUBITS
    + "circuit: [b60]\nblocks:\n  b0: h q[0]\n"
    + chain(61, "  b{k}: [b{j}, b{j}]\n"),
    "array doubling": "eqc: 1\ndefine:\n  a0: [1]\n" + chain(60, "  a{k}: concat(a{j}, a{j})\n"),
    "list doubling": "eqc: 1\ndefine:\n  a0: 1\n" + chain(45, "  a{k}: [a{j}, a{j}]\n"),
    "operator doubling": QUBITS + "define:\n  a0: X(q[0])\n" + chain(45, "  a{k}: a{j} + a{j}\n"),
    "operator product": QUBITS + "outputs:\n  y: expval(prod(X(q[i]) + Z(q[i]) for i in 30))",
    "operator table": QUBITS
    + "outputs:\n  y[i in 900000]: expval(sum(i * Z(q[(i + j) % 30]) for j in 10) ** 4)",
    "power tower": "eqc: 1\nconstants:\n  a: 9 ** 9 ** 9 ** 9",
    "set": "eqc: 1\nsets: {s: 1e15}",
    "pairs": "eqc: 1\nsets:\n  s: pairs(900000)",
    "orbit": "eqc: 1\nsets:\n  s: 500\n  o: orbit(g, 0, 1, 2, 3)\nsymmetry:\n  g: S(s)",
    "rank": "eqc: 1\nqubits: q[" + "1, " * 70 + "1]",
    "loop depth": QUBITS + "circuit:\n  - h q[0] for i in 1" + ", i in 1" * 70,
    "qubits": "eqc: 1\nqubits: q[100000]",
    "weights": "eqc: 1\nparams:\n  w[100000, 100000]: 0",
    "state": "eqc: 1\nqubits: q[4000]\ninputs:\n  psi: state[q]",
    "graph features": "eqc: 1\ninputs:\n  g:\n    nodes:\n" + chain(50, "      f{k}: real[3000, 3000]\n"),
    "many large defines": "eqc: 1\ndefine:\n" + chain(200, "  a{k}[i in 3000, j in 3000]: i * j\n"),
    "gates": QUBITS + "circuit:\n  - evolve(X(q[0]), steps=1000) for i in 3000, j in 3000",
    "loops": QUBITS + "circuit:\n  - h q[0] for i in 900000, j in 900000",
    "varying loops": QUBITS + "circuit:\n  - h q[0] for i in 3, j in i * 1e12",
    "product formula": QUBITS + "circuit:\n  - evolve(X(q[0]), steps=1e12)",
}
SCRIPT = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))
import eqc
for name, text in json.load(sys.stdin).items():
    try:
        eqc.loads(text)
        print(name, "-> loaded")
    except eqc.EqcError as error:
        print(name, "->", error.diagnostic.title)
"""


def test_every_hostile_spec_is_refused_with_its_limit():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], input=json.dumps(HOSTILE), text=True, capture_output=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    verdicts = dict(line.split(" -> ") for line in done.stdout.splitlines())
    assert verdicts.keys() == HOSTILE.keys()
    signs = ("limit", "deeper", "more than", "too large", "at most", "not a finite", "terms of")
    assert {name: title for name, title in verdicts.items() if not any(s in title for s in signs)} == {}


def test_a_stack_of_layers_may_nest_deeper_than_one_expression():
    layers = chain(50, "  h{k}: flatten(outer([sin(h{j}[0] + 0.1)], [1, 2]))\n")
    model = eqc.loads(f"eqc: 1\ninputs: {{x: real}}\ndefine:\n  h0: '[x]'\n{layers}outputs:\n  y: h49[1]")
    expected = 0.3
    for _ in range(49):
        expected = math.sin(expected + 0.1)
    assert model.apply({}, model.batch([{"x": 0.3}]))["y"] == pytest.approx([2 * expected])
