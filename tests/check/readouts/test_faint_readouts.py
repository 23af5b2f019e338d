"""Readouts that a random state makes tiny, flat or huge, so that a fault in them does not show there."""

import numpy as np
import pytest

from eqc.check.measuring import ProductStates, of_state
from eqc.interpret.operators import from_words
from eqc.interpret.scope import Request
from eqc.interpret.tensor import Axis, constant

RING = """
    const n = 8
    set site = n
    qubits q[site]
    symmetry shift = C(site)
    param w = 1
    define z = [expval(Z(q[i])) for i in site]
    circuit {{ ry(w) q[i] for i in site }}
    output y = {}  # breaks shift
"""
SOME = "for i in <<n|n - 1>>"
READOUTS = [
    f"w + prod(z[i] {SOME})",
    f"1 - prod(expval(N(q[i])) {SOME})",
    f"sum(z[i] for i in site) + prod(1 - expval(Y(q[i])) ** 2 {SOME})",
    f"w + prod(expval(1 - X(q[i]) * X(q[(i + 1) % n])) / 2 {SOME})",
    f"w + expval(prod(Y(q[i]) {SOME})) ** 9",
    f"w + probability(sum(N(q[i]) {SOME}), 0)",
    f"w + probability(prod(X(q[i]) {SOME}), 1) ** 60",
    f"w + mean(z[i] {SOME}) ** 40",
    f"w + sum(z[i] ** 150 {SOME})",
    f"w + exp(-50 * sum(1 - z[i] {SOME}))",
    f"w + sigmoid(200 * (mean(z[i] {SOME}) - 0.9))",
    f"w + relu(mean(z[i] {SOME}) - 0.9)",
    f"max(z[i] {SOME})",
    f"min(z[i] {SOME})",
    f"1 if mean(z[i] {SOME}) > 0.8 else 0",
    "w + prod(z[i] for i in site) * (1<<| + 1e-6 * z[0]>>)",
    "w + prod(z[i] for i in n - 1) * z[n - <<1|2>>]",
    # This is 1 on every pure product state.
    f"w + prod(expval(X(q[i])) ** 2 + expval(Y(q[i])) ** 2 + z[i] ** 2 {SOME})",
    # Only one pattern of the wires, which is neither uniform nor alternating, makes this large.
    "w + sum(prod(expval(1 + (1 if i * i % 7 < 2 else -1) * Z(q[(i + k) % n])) / 2 for i in site)"
    " for k in <<n|1>>)",
    f"w + atan2(1e-12, 0.9 - mean(z[i] {SOME}))",
    f"w + atan(1e12 * (0.9 - mean(z[i] {SOME})))",
]


@pytest.mark.parametrize(("readout", "n"), [(r, (8, 22, 60, 100)[k % 4]) for k, r in enumerate(READOUTS)])
def test_a_fault_shows_and_its_repair_holds(both_ways, readout, n):
    both_ways(RING.format(readout), n=n)


def test_a_product_too_small_to_show_on_any_state_is_undecided_unless_it_is_right(load):
    right, wrong = (RING.format(f"w + prod(z[i] / 2 for i in {wires})") for wires in ("n", "n - 1"))
    assert (load(right, n=60).check().exit_code, load(wrong, n=60).check().exit_code) == (0, 3)


def test_correlations_that_no_product_state_has_are_undecided(load):
    readout = "w + prod(expval(Z(q[i]) * Z(q[(i + 1) % n])) - z[i] * z[(i + 1) % n] for i in {})"
    assert [load(RING.format(readout.format(wires)), n=40).check().exit_code for wires in ("n", "n - 1")] == [
        0,
        3,
    ]


@pytest.mark.parametrize(
    "step", ["relu({} - 1.2)", "(1 if {} > 1 else 0)", "maximum({}, 1.2)", "sigmoid(200 * ({} - 1.2))"]
)
def test_a_threshold_that_only_entangled_states_cross_is_undecided_unless_it_is_right(load, step):
    term = step.format("expval(X(q[i]) * X(q[(i + 1) % n]) + Z(q[i]) * Z(q[(i + 1) % n]))")
    right, wrong = (RING.format(f"w + sum({term} for i in {wires})") for wires in ("n", "n - 1"))
    assert (load(right, n=13).check().exit_code, load(wrong, n=13).check().exit_code) == (0, 3)


def test_bounds_that_no_state_reaches_keep_an_odd_output_odd(load):
    model = load("""
        qubits q[2]
        symmetry flip { generator { qubits { x q[0]; x q[1] }; outputs { y = -y } } }
        state { h q[0]; h q[1] }
        define z = expval(Z(q[0]))
        output y = clip(z, -1, 1) + minimum(maximum(z, -2), 2)
    """)
    assert model.check().ok


def test_a_product_that_the_circuit_keeps_tiny_is_no_evidence_end_to_end(load):
    text = """
        set site = 8
        input x: real[site]
        qubits q[site]
        symmetry shift = C(site) on outputs
        circuit {{ ry(1.55 + sin(x[i]) / 100) q[i] for i in site }}
        output y = 1 + prod(expval(Z(q[i])) for i in {})
    """
    assert [load(text.format(wires)).check().exit_code for wires in (8, 7)] == [0, 3]


def test_squares_that_an_input_keeps_small_leave_no_doubt(load):
    model = load("""
        input x: real
        qubits q[2]
        symmetry rotation = SO(3) as spin(q)
        state { singlet q[0], q[1] }
        output y = 1 + (x * expval(X(q[0]))) ** 2 + (x * expval(Y(q[0]))) ** 2 + (x * expval(Z(q[0]))) ** 2
    """)
    assert model.check(data=[{"x": 1e-5}]).ok


def test_an_action_that_entangles(both_ways):
    both_ways("""
        qubits q[8]
        symmetry add { generator { qubits { cx q[0], q[1] } } }
        circuit { rz(1) q[0] }
        output y = 1 + (expval(Z(q[<<0|1>>])) * prod(expval(X(q[i])) for i in 2..7)) ** 3  # breaks add
    """)


@pytest.mark.parametrize("outcome", [None, 0.5, -1.5])
def test_product_states_answer_as_their_state_vectors_do(outcome):
    blochs = np.random.default_rng(0).normal(size=(5, 3, 4))
    products = ProductStates(blochs / np.linalg.norm(blochs, axis=1, keepdims=True), Axis("state", 4))
    operator = from_words([(1.0, "XYZ", (0, 1, 2)), (0.25, "XX", (3, 4)), (0.25, "YY", (3, 4))])
    request = Request(None, operator, outcome and constant(outcome), None)
    expected = [of_state(products.vector(k))(request).data for k in range(4)]
    assert np.abs(expected).min() > 1e-3
    assert np.allclose(products(request).data, expected)
