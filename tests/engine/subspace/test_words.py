"""The method `pauli`."""

import numpy as np
import pytest

from eqc.engine.method import Inapplicable

GATES = [
    "rz({t}) {a}",
    "rxx({t}) {a}, {b}",
    "givens({t}) {a}, {b}",
    "ry({t}) {a}",
    "h {a}",
    "cx {a}, {b}",
    "s {a}",
    "swap {a}, {c}",
    "rv([{t}, x[0], 0.4]) {a}",
    "evolve({t} * X({a}) * Y({b}) * Z({c}))",
    "evolve({t} * (Z({a}) * Z({b}) + X({a})) + x[3] * X({b}))",
]
STATES = [
    ["h q[i] for i in n"],
    ["rot(x[i], w[i], 0.2) q[i] for i in n"],
    ["singlet q[4], q[1]", "ry(x[0]) q[1]", "prepare([1, x[0], w[1], 2]) q[5], q[2]"],
]
READS = ["Z(q[1])", "X(q[0]) * Y(q[3]) + 2", "w[0] * SS(q[2], q[4])"]
MATCHGATES = [
    {"for d in 40": ["rz(w[0] * x[i]) q[i] for i in n", "rxx(w[d % 24]) q[i], q[i + 1] for i in n - 1"]}
]


def random_circuit(seed):
    rng, circuit = np.random.default_rng(seed), []
    for k in rng.permutation(2 * len(GATES)) // 2:
        a, b, c = (f"q[{wire}]" for wire in rng.permutation(6)[:3])
        circuit.append(
            GATES[k].format(a=a, b=b, c=c, t=rng.choice([f"w[{k}]", f"x[{k % 6}]", "0.7", "pi / 2"]))
        )
    return circuit


@pytest.mark.parametrize("seed", range(3))
def test_random_circuits(seed, spec, assert_values):
    assert_values("pauli", spec(STATES[seed % 3], random_circuit(seed), READS), samples=1 + 8 * (seed % 2))


def test_gradients_and_force_loss_gradients(case, spec):
    circuit = ["rxx(w[i] * x[i]) q[i], q[i + 1] for i in n - 1", "cz q[0], q[1]", "rz(w[5]) q[1]"]
    text = spec(["ry(x[i]) q[i] for i in n"], circuit, ["sum(Z(q[i]) + X(q[i]) for i in n)"], 3)
    case(text, [0] * 3).verify_method("pauli", forces=True)


def test_answers_on_100_qubits(assert_wide_answers):
    assert_wide_answers("fermions", tolerance=1e-9)


def test_one_sample_has_gradients_by_its_initial_state(case, spec):
    text = spec(["ry(w[i + 8]) q[i] for i in n"], ["rxx(w[i]) q[i], q[i + 1] for i in n - 1"], ["Z(q[1])"], 3)
    case(text, [0]).verify_method("pauli")


def test_a_ring_whose_words_meet_around_the_back(case, spec):
    layer = ["rzz(w[d]) q[i], q[(i + 1) % n] for i in n", "rx(w[d + 8] * x[i]) q[i] for i in n"]
    case(spec(["h q[i] for i in n"], [{"for d in 6": layer}], ["X(q[0])"], 12), [0]).verify_method("pauli")


def test_conserved_parities_make_words_equal(case, spec, cost):
    """A ring of five has the parity -XXXXX, and the other two wires have -YZ."""
    state = ["x q[i] for i in [1, 6]", "h q[i] for i in 6", "s q[5]"]
    layer = ["rzz(w[d]) q[i], q[(i + 1) % 5] for i in 5", "rx(w[d + 8] * x[i]) q[i] for i in 5"]
    circuit = [{"for d in 4": [*layer, "rxx(w[d + 4]) q[5], q[6]", "rz(x[6]) q[6]"]}]
    reads = ["X(q[4]) + Y(q[0]) * Z(q[4])", "Z(q[6]) + Z(q[5]) * Y(q[6]) + Y(q[5]) * Z(q[6])"]
    case(spec(state, circuit, reads, 7), [0]).verify_method("pauli")
    assert f"{5 * 9} Pauli words" in cost("pauli", state, circuit, reads[:1], 7).reason


def test_free_fermions_have_quadratically_many_words(cost):
    found = cost("pauli", ["ry(x[i]) q[i] for i in n"], [*MATCHGATES, "h q[i] for i in n"], ["X(q[9])"], 20)
    assert f"{20 * 39} Pauli words" in found.reason
    assert found.polynomial


def test_one_interaction_is_declined(cost):
    with pytest.raises(Inapplicable, match=r"more than .* Pauli words"):
        cost("pauli", [], [*MATCHGATES, "rzz(w[0]) q[3], q[4]", *MATCHGATES], n=20)
