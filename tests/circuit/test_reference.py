"""Statements and operators against their definitions, with SciPy's exponential."""

import json
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import expm

import eqc
from eqc.circuit.operations import operations
from eqc.circuit.reference import simulate, unitary
from eqc.interpret.scope import Scope
from eqc.ir.expressions import Measure
from eqc.ir.gates import GATES
from eqc.ir.nodes import rewrite
from eqc.samples.encode import encode

ANSWERS = Path(__file__).parents[1] / "answers"
PAULIS = dict(
    zip("IXYZ", np.array([np.eye(2), [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]]), strict=True)
)


def word(letters):
    return reduce(np.kron, [PAULIS[letter] for letter in letters])


def turn(letters, angle):
    return expm(-0.5j * angle * word(letters))


def unitary_of(statements, declarations=""):
    program = eqc.loads(
        f"eqc 1\nqubits q[3]\n{declarations}\ncircuit {{\n{statements}\n}}", "spec.eqc"
    ).program
    return unitary(operations(program.main.body, Scope(program, {}, {})), [0, 1, 2])


@pytest.mark.parametrize(
    "spec", sorted([*ANSWERS.glob("*.yaml"), *ANSWERS.glob("*.eqc")]), ids=lambda p: p.name
)
def test_reference_answers(spec):
    program, answers = eqc.load(spec).program, json.loads(spec.with_suffix(".answers.json").read_text())
    params = {name: np.array(value) for name, value in answers["params"].items()}
    for sample, expected in zip(answers["inputs"], answers["outputs"], strict=True):
        outputs = simulate(program, params, encode(program, sample))
        assert outputs.keys() == expected.keys()
        for name in expected:
            np.testing.assert_allclose(outputs[name], expected[name], rtol=0, atol=1e-10)


@pytest.mark.parametrize("length", [0, 1e-9, 0.0316, 0.0317, 2.5])
def test_rv_on_both_sides_of_its_series(length):
    v = length * np.array([2, -1, 2]) / 3
    expected = expm(-0.5j * sum(part * PAULIS[axis] for part, axis in zip(v, "XYZ", strict=True)))
    np.testing.assert_allclose(GATES["rv"].matrix(v), expected, rtol=0, atol=1e-15)


SLICE = turn("IZZ", 0.6) @ turn("IXI", 1) @ turn("YIX", 0.4)
HALF = turn("YIX", 0.2) @ turn("IXI", 0.5) @ turn("IZZ", 0.6) @ turn("IXI", 0.5) @ turn("YIX", 0.2)
H = "0.4 * Y(q[0]) * X(q[2]) + X(q[1]) + 0.6 * Z(q[1]) * Z(q[2])"
BASIS = turn("YII", 0.3) @ turn("IIY", 0.3) @ turn("ZII", 0.2) @ turn("IIZ", 0.2)


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        (f"evolve(9 * ({H}))", expm(-9j * (0.4 * word("YIX") + word("IXI") + 0.6 * word("IZZ")))),
        (f"evolve({H}, steps=2)", SLICE @ SLICE),
        (f"evolve({H}, steps=2, order=2)", HALF @ HALF),
        (
            "evolve(prod(X(q[i]) + Z(q[i]) for i in 3 if i != 1))",
            expm(-1j * sum(map(word, ["XIX", "XIZ", "ZIX", "ZIZ"]))),
        ),
        ("evolve((X(q[0]) + Y(q[0])) ** 2 - 2 + N(q[2]) / 2)", expm(-0.25j * (word("III") - word("IIZ")))),
        ("evolve(sum(Z(q[i]) if i else 2 * X(q[i]) for i in 2))", turn("XII", 4) @ turn("IZI", 2)),
        (
            "edu q[2], q[0] { basis { rz(0.2); ry(0.3) }; diagonal { rzz(0.5) } }",
            BASIS.conj().T @ turn("ZIZ", 0.5) @ BASIS,
        ),
        ("edu q[0], q[1] { diagonal(a, b) { cx a, b; rz(1) b; cx a, b } }", turn("ZZI", 1)),
        (
            "for i in 3 ordered by (i % 2, -i) {\n"
            "if i == 0 { rx(1) q[0] } else { ry(i) q[0]; rz(1) q[0] if i == 2 } }",
            turn("YII", 1) @ turn("XII", 1) @ turn("ZII", 1) @ turn("YII", 2),
        ),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_statement(statements, expected):
    np.testing.assert_allclose(unitary_of(statements), expected, rtol=0, atol=1e-12)


def test_blocks_take_sets_wires_and_operators():
    blocks = """set ends = [0, 2]
    define term[i in 2] = X(q[i]) * Z(q[i + 1])
    block inner(S, H) { evolve(H); ry(j) q[i] for (i, j) in pairs(S) }
    block outer(S, last, wire) { inner(S, term[1]); rz(k) wire for k in 1..last }"""
    found = unitary_of("outer(0..0, 0, q[0]); outer(ends, 2, q[2])", blocks)
    np.testing.assert_allclose(found, turn("IIZ", 3) @ turn("YII", 2) @ turn("IXZ", 4), rtol=0, atol=1e-12)


def test_prepare_and_probability():
    program = eqc.loads(
        """eqc 1
        input a: amplitude[2, 2]
        qubits q[3]
        state { prepare(a) q[2], q[0] }
        output ones[k in 0..2] = probability(sum(N(q[i]) for i in 3), k)
        output last = expval(N(q[2]))
        output plus = probability(X(q[0]), 1)""",
        "spec.eqc",
    ).program
    outputs = simulate(program, {}, encode(program, {"a": [[1, 2], [3, 4]]}))
    np.testing.assert_allclose(
        [*outputs["ones"], outputs["last"], outputs["plus"]], np.array([1, 13, 16, 25, 29]) / 30
    )


def test_each_measurement_reads_the_circuit_that_it_names():
    def program(q, angle):
        text = f"eqc 1; qubits {q}[2]; circuit {{ ry({angle}) {q}[1] }}; output y = expval(Z({q}[1]))"
        return eqc.loads(text, "spec.eqc").program

    first, second = program("q", 0.3), program("r", 1.1)
    read = rewrite(
        second.outputs["y"], lambda n: replace(n, circuit="other") if isinstance(n, Measure) else n
    )
    both = replace(
        first,
        circuits={**first.circuits, "other": replace(second.main, name="other")},
        outputs={**first.outputs, "z": replace(read, name="z")},
    )
    assert simulate(both, {}, {}) == pytest.approx({"y": np.cos(0.3), "z": np.cos(1.1)})
