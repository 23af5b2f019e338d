"""The method `symmetric`."""

import numpy as np
import pytest

import eqc
from eqc.engine.method import Inapplicable
from eqc.engine.subspace.symmetric import spin

A, B = "i in 3", "j in 3..5"
LAYERS = [
    [f"ry({{t}}) q[i] for {A}"],
    [f"rot({{t}}, 0.3, x[0]) q[j] for {B}"],
    [f"rx({{t}}) q[{k}]" for k in (2, 0, 1)],
    [f"rv([{{t}}, x[1], w[20]]) q[j] for {B}"],
    ["h q[i] for i in n"],
    ["ryy({t}) q[i], q[j] for (i, j) in pairs(3)"],
    [f"crx({{t}}) q[i], q[j] for {A}, {B}"],
    [f"cz q[j], q[i] for {B}, {A}"],
    ["evolve({t} * sum(X(q[i]) for i in n) ** 2)"],
    [f"evolve({{t}} * sum(SS(q[i], q[j]) for {A}, {B}))"],
    [f"evolve({{t}} * sum(Z(q[i]) for {A}) ** 2 + x[2] * sum(Y(q[i]) for {A}))"],
]
STATES = [
    [],
    [f"prepare([x[0], w[1]]) q[i] for {A}"],
    ["prepare([1, x[0], x[0], 0, x[0], 0, 0, w[2]]) q[3], q[4], q[5]", f"x q[i] for {A}"],
]
READS = [
    "Y(q[1])",
    "X(q[0]) * Y(q[3]) * Z(q[4]) + 2",
    "w[0] * SS(q[0], q[1])",
    "CHI(q[0], q[1], q[5]) + X(q[4])",
]
TWIST = ["ry(w[0]) q[i] for i in n", "rzz(w[1]) q[i], q[j] for (i, j) in pairs(n)"]


def random_circuit(seed, length=5):
    rng, circuit = np.random.default_rng(seed), []
    for k in np.roll(np.arange(len(LAYERS)), seed * length)[rng.permutation(length)]:
        angle = rng.choice([f"w[{k} + d]", f"sin(w[{k}] * x[{k % 6}])", "0.7"])
        circuit += [line.format(t=angle) for line in LAYERS[k]]
    return [{"for d in 2": circuit}]


@pytest.mark.parametrize("seed", range(3))
def test_random_circuits(seed, spec, assert_values):
    assert_values("symmetric", spec(STATES[seed % 3], random_circuit(seed), READS))


def test_gradients_and_force_loss_gradients(case, spec):
    circuit = ["rv([x[0], w[2], w[3]]) q[i] for i in n", TWIST[1], "ry(w[4] * x[1]) q[1]"]
    circuit += ["rxx(w[5]) q[0], q[2]", *(f"r{p}(w[6] + x[2]) q[i] for i in n" for p in "yzx")]
    case(spec([], circuit, ["X(q[0]) * Z(q[1])"], 3), [0]).verify_method("symmetric", forces=True)


@pytest.mark.parametrize("angle", [0, 1e-9, np.pi])
def test_merged_turns_have_gradients_where_euler_angles_are_singular(angle, case, spec):
    turns = ["rx(w[2]) q[i] for i in n", "ry(w[3]) q[i] for i in n"]
    made = case(spec([], [*TWIST, *turns, TWIST[1]], ["X(q[0]) + Y(q[1]) * Z(q[2])"], 3), [0])
    made.params["w"][2:4] = angle, 0
    made.verify_method("symmetric")


def test_probabilities_of_collective_operators(spec, assert_values):
    reads = [
        "sum(k * probability(sum(N(q[i]) for i in n), k) for k in n + 1)",
        f"probability(sum(Y(q[i]) for {A}) ** 2 - 2 * sum(X(q[j]) for {B}), 3)",
        "X(q[0])",
    ]
    assert_values("symmetric", spec([], [*TWIST, f"rx(x[0]) q[i] for {A}"], reads))


@pytest.mark.parametrize(
    "operator", ["sum(i * Z(q[i]) for i in n)", "Z(q[0]) + Z(q[1])", "sum(X(q[i]) + Z(q[i]) for i in n)"]
)
def test_other_probabilities_are_declined(operator, cost):
    with pytest.raises(Inapplicable, match="probability"):
        cost("symmetric", [], TWIST, [f"probability({operator}, 0)"])


def test_answers_on_100_qubits(assert_wide_answers):
    assert_wide_answers("dicke")


@pytest.mark.parametrize(
    ("n", "executor"), [(200, "native"), (201, "native"), (201, "arrays"), (202, "arrays")]
)
def test_one_axis_twisting_agrees_with_its_closed_form(n, executor, spec, jit):
    model = eqc.loads(spec([], [*TWIST, "h q[i] for i in n"], ["Z(q[7])"], n)).using(executor=executor)
    found = jit(model.apply)({"w": np.array([np.pi / 2, 0.05, *[0] * 22])}, model.batch([{"x": np.zeros(n)}]))
    assert found["y0"][0] == pytest.approx(np.cos(0.05) ** (n - 1), abs=1e-12)


def test_operators_on_1000_wires_keep_their_algebra():
    hadamard, total = spin.hadamard(1000), 1000 * spin.matrix(1000, (1, 0, 0)).real
    np.testing.assert_allclose(hadamard, hadamard.T, rtol=0, atol=1e-12)
    np.testing.assert_allclose(total @ hadamard, hadamard * spin.eigenvalues(1000, 1), rtol=0, atol=1e-10)


def test_a_wire_that_differs_is_a_register_of_its_own(cost):
    assert (
        "2 registers alike, which leaves 60 " in cost("symmetric", [], [*TWIST, "rx(x[0]) q[4]"], n=30).reason
    )


@pytest.mark.parametrize(
    "gate",
    [
        "rx(w[i]) q[i] for i in n",
        "rx(w[2] * x[i]) q[i] for i in n",
        "rx(w[2] * (1 + 1e-11 * i)) q[i] for i in n",
        "rx(w[2] + i * exp(-x[0] * 1000)) q[i] for i in n",
        "rx(dot([1, 1e-15], [w[2], x[i]])) q[i] for i in n",
        "evolve(sum(w[2] * X(q[i]) + 1e-15 * (x[i] * X(q[i])) for i in n))",
        "rx(w[2]) q[i] for i in n if x[i] < 99",
        "rzz(w[2]) q[i], q[(i + 1) % n] for i in n",
        "heisenberg(w[2]) q[i], q[j] for (i, j) in pairs(n)",
        "rx(1e12 if k else 0.001 * i) q[i] for k in 2, i in n",
    ],
)
def test_near_misses_are_declined(gate, cost):
    with pytest.raises(Inapplicable, match="alike"):
        cost("symmetric", [], [*TWIST, gate])
