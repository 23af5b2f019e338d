"""Forms that someone who knows Python or NumPy will try."""

import numpy as np
import pytest

import eqc
from eqc.circuit.reference import simulate
from eqc.samples.encode import encode

HEAD = """eqc 1
set purine = [A, G]
set base = [A, C, G, T]
input b: base
input x: real
input g: graph
define partner[base] = [T, G, C, A]
"""
PATH = {"nodes": [{}] * 3, "edges": [{"source": 0, "target": 1}, {"source": 2, "target": 1}]}


def value(text):
    program = eqc.loads(HEAD + text, "spec.eqc").program
    return simulate(program, {}, encode(program, {"b": "A", "x": 0.7, "g": PATH}))["y"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("output y[4] = onehot(partner[b])", [0, 0, 0, 1]),
        ("output y[4] = onehot(C if b == A else A)", [0, 1, 0, 0]),
        ("output y = partner[b] > partner[T]", 1),
        ("output y[v in g.nodes] = sum(1 for e in g.edges if v in (e.source, e.target))", [1, 2, 1]),
        ("output y[v in g.nodes] = sum(1 for e in g.edges if v in [e.target])", [0, 2, 0]),
        ("output y[2] = [b in (C, A), b in (C, T)]", [1, 0]),
        ("output y = sum(i * j for i, j in pairs(3), k in 2)", 4),
        ("output y[3] = [clip(x, 0, 0.5), round(x), arctan2(x, 1)]", [0.5, 1, np.arctan(0.7)]),
        ("output y[3] = [2 ** log2(x), 10 ** log10(x), expm1(log1p(x))]", [0.7] * 3),
    ],
)
def test_value(text, expected):
    np.testing.assert_allclose(value(text), expected, atol=1e-12)


def test_the_end_of_an_edu_may_list_its_wires():
    # The basis flips q[0], so the cz acts as z on r[1], and between two h that is a flip.
    text = """qubits q[2], r[2]
    circuit {
        h r[1]
        edu [q[0], r[0]], [q[1], r[1]] { basis(a) { x a[0] }; diagonal(a, c) { cz a[0], c[1] } }
        h r[1]
    }
    output y = expval(Z(r[1]))"""
    assert value(text) == pytest.approx(-1)


@pytest.mark.parametrize(
    ("text", "help"),
    [
        ("output y[i] = i", "'i in S'"),
        ("output y = onehot(b)", "'y[base]'"),
        ("output y = sum(i for i in range(3))", "0 to n - 1"),
        ("output y = dot([1], [[1]])", "as @"),
        ("output y = [[1]].T", "transpose"),
        ("define h[k in 2] = h[0]", "each layer"),
    ],
)
def test_a_form_that_does_not_exist_gets_the_one_that_does(text, help):
    with pytest.raises(eqc.EqcError) as caught:
        value(text)
    assert help in str(caught.value)
