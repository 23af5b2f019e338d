"""Both executors against the reference answers, the plain simulator and each other."""

import json
from pathlib import Path

import numpy as np
import pytest

from eqc.ir.gates import GATES

HERE = Path(__file__).parent
ANSWERS = sorted((HERE.parent / "answers").glob("*.answers.json"))


@pytest.mark.parametrize("path", ANSWERS, ids=lambda path: path.name.split(".")[0])
def test_reference_answers(path, executor, case, jit, assert_same):
    answers, model = json.loads(path.read_text()), case(path.name.split(".")[0]).model
    params = {name: np.array(value) for name, value in answers["params"].items()}
    outputs = jit(model.using(executor=executor).apply)(params, model.batch(answers["inputs"]))
    assert_same(
        outputs, {name: np.array([row[name] for row in answers["outputs"]]) for name in outputs}, 1e-10
    )


@pytest.mark.parametrize("name", sorted(path.stem for path in (HERE / "specs").glob("*.yaml")))
def test_values_and_gradients(name, case, assert_same):
    given = case(name)
    assert_same(given.verify("native"), given.verify("arrays"))


@pytest.mark.parametrize("name", ["ising", "qm9_edu", "tictactoe", "tsp", "water"])
def test_gradients_of_the_examples(name, case):
    case(name, sizes=(7, 2)).verify("native")


def random_spec(seed, wires, gates):
    rng = np.random.default_rng(seed)

    def on(count):
        return [f"q[{wire}]" for wire in rng.permutation(wires)[:count]]

    def angle():
        return f"w[{rng.integers(6)}]" + rng.choice(["", f" * x[{rng.integers(3)}]"])

    def word():
        return " * ".join(f"{rng.choice(list('XYZZ'))}({wire})" for wire in on(rng.integers(1, 4)))

    def statement(name):
        if name == "evolve":
            return f"evolve({' + '.join(f'{angle()} * {word()}' for _ in range(rng.integers(1, 4)))})"
        if name == "couple":
            return f"rzz({angle()} * (i + j)) q[i], q[j] for (i, j) in pairs({wires})"
        arguments = [f"{angle()} * x" if p == "v" else angle() for p in GATES[name].parameters]
        call = f"{name}({', '.join(arguments)})" if arguments else name
        return f"{call} {', '.join(on(GATES[name].wires))}" + rng.choice(["", " if x[0] > 0"], p=[0.95, 0.05])

    names = [
        "evolve",
        "couple",
        *(n for n, gate in GATES.items() if not gate.prepares and gate.wires <= wires),
    ]
    return json.dumps(
        {
            "eqc": 1,
            "inputs": {"x": "vector"},
            "qubits": f"q[{wires}]",
            "params": {"w[6]": 0},
            "state": [f"ry(w[0] + i) q[i] for i in {wires} if i != 1"],
            "circuit": [statement(name) for name in rng.permutation(names)[:gates]],
            "outputs": {f"y{k}": f"expval({word()} + {word()})" for k in range(2)},
        },
        indent=1,
    )


@pytest.mark.parametrize(("seed", "wires"), list(enumerate([1, 2, 3, 4, 5, 6, 7, 9])))
def test_random_circuits_on_the_native_executor(seed, wires, case):
    case(random_spec(seed, wires, gates=14), seed=seed).verify("native")


@pytest.mark.parametrize(("wires", "samples"), [(4, 3), (7, 1)])
def test_commuting_rotations_that_share_a_pass(wires, samples, case):
    rng, circuit = np.random.default_rng(wires), [f"rot(i, w[0] + i, 1) q[i] for i in {wires}"]
    for _ in range(8):
        on, (x, z, d) = rng.permutation(wires)[:3], rng.integers(2, size=(3, 3))
        x[0] = d[1] = 1
        for flips, signs in ((x, z), (x, z ^ d), (0 * x, d))[: rng.integers(2, 4)]:
            word = [
                f"{'IXZY'[a + 2 * b]}(q[{wire}])"
                for a, b, wire in zip(flips, signs, on, strict=True)
                if a or b
            ]
            circuit.append(f"evolve(w[{rng.integers(9)}] * t * {' * '.join(word)})")
    outputs = {"y": f"expval(mean(X(q[i]) + i * Y(q[i]) * Z(q[(i + 1) % {wires}]) for i in {wires}))"}
    spec = {"eqc": 1, "inputs": {"t": "real"}, "qubits": f"q[{wires}]", "params": {"w[9]": 0}}
    case(json.dumps(spec | {"circuit": circuit, "outputs": outputs}, indent=1), (1,) * samples).verify(
        "native"
    )


def test_every_gate(executor, case, jit):
    given = case(random_spec(0, wires=4, gates=len(GATES) + 2))
    given.assert_outputs(jit(given.model.using(executor=executor).apply)(given.params, given.batch))


@pytest.mark.parametrize("output", ["w * w", "w * expval(2 * I)"])
def test_a_model_without_qubits_or_inputs(output, executor, case):
    given = case(f"eqc: 1\nparams: {{w: 1}}\noutputs:\n  y: {output}\n")
    given.assert_outputs(given.model.using(executor=executor).apply(given.params, given.batch))


def test_padding_and_neighbours_change_no_result(case, assert_same):
    given = case("edus", sizes=(3, 8))
    alone = given.model.apply(given.params, given.model.batch(given.samples[:1]))
    assert_same(given.model.apply(given.params, given.batch)["y"][:1], alone["y"], 1e-15)


def test_huge_angles_keep_their_digits(case):
    given = case("tsp")
    given.params["beta"] *= 1e5
    given.assert_outputs(given.model.apply(given.params, given.batch), 1e-9)


@pytest.mark.parametrize("bad", [np.nan, 1e30])
def test_a_hopeless_hamiltonian_gives_nan_for_its_sample_alone(bad, executor, case, jit):
    text = "eqc: 1\ninputs: {t: real}\nqubits: q\noutputs: {y: expval(Z(q))}\n"
    given = case(text + "circuit: ['evolve(t * X(q) + Z(q))']", sizes=(1, 1))
    outputs = jit(given.model.using(executor=executor).apply)({}, {**given.batch, "t": np.array([0.0, bad])})
    np.testing.assert_allclose(outputs["y"], [1, np.nan], rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    "output",
    [
        "tanh(sum(expval(X(q[v])) for v in g.nodes if v.size > 0))",
        "mean(expval(SS(q[e.source], q[e.target])) for e in g.edges)",
        "expval(sum(w * v.size * Z(q[v]) for v in g.nodes))",
        "sum(mean(expval(N(q[v])) for v in g.nodes if v <= u) ** 2 for u in g.nodes)",
    ],
)
def test_outputs_with_a_single_measurement(output, case):
    spec = {
        "eqc": 1,
        "inputs": {"g": {"nodes": {"size": "real"}}},
        "qubits": "q[g.nodes]",
        "params": {"w": 0},
        "circuit": ["ry(w + v.size) q[v] for v in g.nodes", "cx q[e.source], q[e.target] for e in g.edges"],
        "outputs": {"y": output},
    }
    case(json.dumps(spec, indent=1)).verify("native")
