"""The method `sector`."""

from math import comb

import numpy as np
import pytest

import eqc
from eqc.engine.method import Inapplicable

GATES = [
    "xy({t}) {a}, {b}",
    "givens({t}) {a}, {b}",
    "heisenberg({t}) {a}, {b}",
    "swap {a}, {b}",
    "cp({t}) {a}, {b}",
    "rz({t}) {a}",
    "rxx({t}) {a}, {b}; rz(x[0]) {c}; ryy({t}) {b}, {a}",
    "evolve({t} * Z({c}) * (X({a}) * Y({b}) - Y({a}) * X({b})))",
    "evolve({t} * N({c}) * SWAP({a}, {b}))",
    "evolve({t} * CHI({a}, {b}, {c}) + x[1] * Z({a}))",
    "evolve({t} * (SS({a}, {b}) + SS({b}, {c})))",
    "if x[2] > 0: [xy({t}) {a}, {b}]",
]
STATES = [
    ["x q[0]", "x q[3]"],
    ["singlet q[0], q[4]", "x q[1]", "rz(x[1]) q[1]"],
    ["ry(x[0]) q[2]", "rv([w[0], x[1], 0.3]) q[5]", "x q[1]"],
    ["prepare([0, x[0], w[1], 0]) q[4], q[1]", "h q[0]", "cx q[0], q[2]", "x q[2]"],
]
READS = ["N(q[1])", "Z(q[0]) * Z(q[5]) * Z(q[2])", "X(q[0]) * Y(q[3]) + X(q[2])", "CHI(q[1], q[2], q[4])"]
HOPS = "xy(w[i % 24]) q[i], q[i + 1] for i in n - 1"


def random_circuit(seed, length=9):
    rng, circuit = np.random.default_rng(seed), []
    for k in rng.permutation(len(GATES))[:length]:
        a, b, c = (f"q[{wire}]" for wire in rng.permutation(6)[:3])
        angle = rng.choice([f"w[{k}]", f"tanh(w[{k}] * x[{k % 6}])", "0.7"])
        written = GATES[k].format(a=a, b=b, c=c, t=angle)
        head, _, body = written.partition(": [")
        circuit += [{head: [body[:-1]]}] if body else written.split("; ")
    return circuit


@pytest.mark.parametrize("seed", range(4))
def test_random_circuits(seed, spec, assert_values):
    assert_values("sector", spec(STATES[seed % 4], random_circuit(seed), READS), samples=1 + 8 * (seed % 2))


def test_gradients_and_force_loss_gradients(case, spec):
    circuit = [HOPS, "rzz(x[1]) q[1], q[2]", "evolve(w[7] * SS(q[0], q[1]) + x[2] * CHI(q[1], q[2], q[3]))"]
    state = ["x q[0]", "prepare([x[0], w[9]]) q[2]"]
    case(spec(state, circuit, ["X(q[1]) + N(q[3])", "SS(q[0], q[2])"], 4), [0]).verify_method("sector", True)


def test_probabilities_of_diagonal_operators(case, spec):
    reads = [
        "sum(k * probability(sum(N(q[i]) for i in 4), k) for k in 4)",
        "sum(j * probability(sum(2 ** i * N(q[i]) for i in n if i > j), 8) for j in 4 if j != 1)",
        "probability(Z(q[0]) * Z(q[5]) + 0.5 * Z(q[1]), 1.5 if x[0] > 0 else -0.5)",
    ]
    made = case(spec(STATES[2], [HOPS, "rzz(x[1]) q[1], q[2]", HOPS], reads), [0] * 4)
    made.verify_method("sector")


@pytest.mark.parametrize("operator", ["X(q[0]) + X(q[1])", "x[0] * Z(q[0]) + Z(q[1])"])
def test_other_probabilities_are_declined(operator, cost):
    with pytest.raises(Inapplicable, match="probability"):
        cost("sector", ["x q[0]"], [HOPS], [f"probability({operator}, 0)"])


def test_answers_on_40_qubits(assert_wide_answers):
    assert_wide_answers("hamming")


def test_a_large_sector_is_counted_without_being_listed(cost):
    assert f"{comb(26, 13):,} basis" in cost("sector", ["x q[2 * i] for i in 13"], [HOPS], n=26).reason
    deep = ["x q[2 * i] for i in 13"], [{"for d in 30": [HOPS, "rz(x[i]) q[i] for i in n"]}]
    assert cost("sector", *deep, n=26).seconds < cost("statevector", *deep, n=26).seconds
    assert cost("sector", ["x q[i] for i in 50"], [HOPS], n=100).obstacle
    assert cost("sector", ["x q[i] for i in 2"], [HOPS], n=100).polynomial


@pytest.mark.parametrize(
    ("circuit", "states"),
    [
        (["xy(w[i]) q[i], q[i + 2] for i in 4", "rzz(w[0]) q[0], q[1]"], 3 * 3),
        (["evolve(w[i] * (X(q[i]) * X(q[i + 1]) - Y(q[i]) * Y(q[i + 1]))) for i in 5"], comb(6, 3)),
        ([HOPS.replace("n - 1", "4"), "crx(w[9]) q[4], q[5]"], comb(5, 2) * 2),
    ],
    ids=["two spins", "staggered", "free ancilla"],
)
def test_other_charges(circuit, states, cost, spec, assert_values):
    state = ["x q[0]", "x q[1]"]
    assert f" {states} basis" in cost("sector", state, circuit).reason
    assert_values("sector", spec(state, circuit, [*READS, "X(q[0]) * X(q[2])"]))


@pytest.mark.parametrize(
    "gates",
    [
        ["rx(w[9]) q[3]"],
        ["x q[3]"],
        ["rxx(w[9]) q[1], q[2]", "ryy(w[10]) q[1], q[2]"],
        ["rxx(w[9]) q[1], q[2]", "ryy(w[9] * (1 + 1e-11)) q[1], q[2]"],
        ["rxx(w[9]) q[1], q[2]", "rz(w[3]) q[1]", "ryy(w[9]) q[1], q[2]"],
        ["rxx(w[9]) q[1], q[2]", "ryy(clip(w[9], -50, 50)) q[1], q[2]"],
        ["rxx(w[9]) q[1], q[2]", "ryy(w[9] if x[0] < 99 else 0) q[1], q[2]"],
        ["rxx(w[9]) q[1], q[2]", "ryy(w[9] + 1e-18 * x[0]) q[1], q[2]"],
        ["xy(w[9]) q[1], q[2]", "rxx(1e-15 * x[0]) q[1], q[2]"],
        ["rxx(w[9]) q[1], q[2]", {"if x[0] < 99": ["ryy(w[9]) q[1], q[2]"]}],
        ["evolve(w[9] * (SS(q[0], q[1]) + SS(q[1], q[2])) + relu(x[0] - 99) * X(q[1]))"],
    ],
    ids=str,
)
def test_near_misses_are_declined(gates, cost):
    with pytest.raises(Inapplicable, match="conserve neither"):
        cost("sector", ["x q[0]"], [HOPS, *gates, HOPS])


def test_a_called_circuit_keeps_the_ties_between_its_angles(assert_values):
    text = """
    eqc: 1
    inputs: {x: "real[3]"}
    params: {w: 1}
    circuits:
      hop(t):
        qubits: q[3]
        state: ["x q[0]"]
        circuit: ["rxx(w * t) q[0], q[2]", "ryy(t * w) q[0], q[2]", "xy(t) q[1], q[2]"]
        value: expval(Z(q[1]))
    outputs: {y: "sum(hop(x[k]) for k in 3)"}
    """
    assert_values("sector", text)


def test_fermionic_excitations_conserve_each_spin(jit):
    model = eqc.load("uccsd")
    params = {name: 0.3 + value for name, value in model.init().items()}
    found, expected = (model.using(method=name) for name in ("sector", "statevector"))
    assert "2 charges" in found.info().simulations[0].reason
    energies = [jit(each.apply)(params, model.batch([{}]))["energy"] for each in (found, expected)]
    np.testing.assert_allclose(*energies, rtol=0, atol=1e-12)
