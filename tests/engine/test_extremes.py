"""Numbers at the edge of their range: the executors, the plain simulator and emitted code against theory."""

import math
from fractions import Fraction

import jax
import numpy as np
import pytest
from scipy.linalg import hadamard

import eqc
from eqc.circuit.reference import simulate
from eqc.engine.dense_evolution import evolved
from eqc.samples.encode import encode
from tests.emitted import emitted_module

SDKS = ("cirq", "qiskit", "pennylane")


def spec(inputs, outputs, circuit=(), rest=""):
    lines = ["eqc: 1", f"inputs: {inputs}", rest, "outputs:", *(f"  {k}: {v}" for k, v in outputs.items())]
    lines += ["qubits: q[2]", "circuit:", *(f"  - {line}" for line in circuit)] if circuit else []
    return eqc.loads("\n".join(lines))


def outputs_on(way, model, sample):
    if way == "plain":
        return simulate(model.program, {}, encode(model.program, sample))
    if way in SDKS:
        return emitted_module(model.program, way).predict({}, **sample)
    batch = model.batch([sample])
    if way == "32 bits":
        with jax.enable_x64(False):
            apply = model.using(executor="arrays", dtype="float32").apply
            found = jax.vmap(apply, (None, 0))({}, jax.tree.map(lambda array: array[None], batch))
            return {name: np.asarray(value)[0, 0] for name, value in found.items()}
    return {name: value[0] for name, value in model.using(executor=way).apply({}, batch).items()}


BIG = 1_999_999_999
WHOLE = {
    "prod(k for k in 1..30 if k <= n)": math.factorial(25),
    "prod(k for k in 1..25)": math.factorial(25),
    "factorial": math.factorial(25),
    "prod(v)": BIG**3,
    "v[0] * v[1] * v[2]": BIG**3,
    "sum(v[0] * v[1] for k in 5)": 5 * BIG**2,
    "mean(v[0] * v[1] for k in 5)": BIG**2,
    "dot(v, v)": 3 * BIG**2,
    "norm(v)": 3**0.5 * BIG,
    "v[0] ** 3": BIG**3,
    "sqrt(n ** 20)": 25**10,
    "floor(v[0]) * floor(v[1]) * v[2]": BIG**3,
    "prod(n if n > 3 else 0.5 for k in 20)": 25**20,
    "max(cubes) - min(-cubes[k] for k in 3 if k < n)": 2 * BIG**3,
    "v[0] * v[1] * v[2] > 0": 1,
    "10000000000 * (n / 5)": 5 * 10**10,
    '"[10000000000, 1][n % 25 > 0]"': 10**10,
    # These need digits that a double has lost.
    "v[0] * v[1] % 1009": BIG**2 % 1009,
    "(squares[1] + 1) % 1009": (BIG**2 + 1) % 1009,
    "v[0] * v[1] - (v[0] + 1) * (v[1] - 1)": 1,
    "v[0] * v[1] == v[0] * v[1] + 1": 0,
    "3 ** 39 % 7": 3**39 % 7,
    "2 ** (n - 26)": 0.5,
}
DEFINES = """constants: {factorial: prod(k for k in 1..25)}
define:
  squares[k in 3]: v[k] * v[k]
  cubes[k in 3]: squares[k] * v[k]"""


@pytest.mark.parametrize("way", ["plain", "arrays", "32 bits", "cirq", "pennylane"])
def test_whole_numbers_do_not_wrap(way):
    names = {f"y{k}": text for k, text in enumerate(WHOLE)}
    model = spec('{n: 25..30, v: "big[3]"}', names, rest=f"sets: {{big: [1, {BIG}]}}\n{DEFINES}")
    found = outputs_on(way, model, {"n": 25, "v": [BIG] * 3})
    for name, text in names.items():
        assert found[name] == pytest.approx(float(WHOLE[text]), rel=1e-5 if way == "32 bits" else 1e-14), text


@pytest.mark.parametrize("way", ["plain", "arrays", "cirq"])
def test_random_polynomials_agree_with_pythons_integers(way):
    rng = np.random.default_rng(0)

    def term(depth):
        if not depth:
            return rng.choice(["a", "b", str(rng.integers(1, 10**6))])
        return rng.choice(["({} + {})", "({} * {})", "({} * {})", "max({}, {})"]).format(
            term(depth - 1), term(depth - 1)
        )

    texts, sample = {f"y{k}": term(3) for k in range(12)}, {"a": 999_983, "b": 77_777}
    found = outputs_on(way, spec("{a: 1..999999, b: 1..999999}", texts), sample)
    expected = {name: eval(text, dict(sample)) for name, text in texts.items()}
    assert min(expected.values()) < 2**63 < max(expected.values())
    assert {name: float(value) for name, value in found.items()} == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("way", ["plain", "arrays", "cirq"])
@pytest.mark.parametrize(
    "text", ["prod(k for k in 1..25 if n == 999) % 7 == 0", "3 ** (50 * (n == 999)) // 2"]
)
def test_a_division_that_needs_lost_digits_is_refused(text, way):
    model = spec("{n: 1..999}", {"y": text})
    assert outputs_on(way, model, {"n": 1})["y"] == 0
    with pytest.raises((eqc.EqcError, ValueError), match="every digit"):
        outputs_on(way, model, {"n": 999})


@pytest.mark.parametrize("way", ["plain", "32 bits", "qiskit"])
def test_large_whole_numbers_in_statements(way):
    circuit = [
        "turn(v[0] * v[1], k) for k in 2 ordered by v[0] * v[1] - k",
        "ry(0.7) q[minimum(v[0] * v[1] * v[2], 1)]",
    ]
    blocks = "blocks:\n  turn(a, k): ['rx(a * a / 1e37) q[0] if k == 0', 'h q[0] if k == 1']"
    outputs = {"x": "expval(X(q[0]))", "y": "expval(Y(q[0]))", "z": "expval((v[0] * Z(q[1])) ** 3) / 1e28"}
    model = spec('{v: "big[3]"}', outputs, circuit, f"sets: {{big: [1, {BIG}]}}\n{blocks}")
    expected = {"x": 1, "y": 0, "z": math.cos(0.7) * BIG**3 / 1e28}
    found = outputs_on(way, model, {"v": [BIG] * 3})
    assert {name: float(value) for name, value in found.items()} == pytest.approx(expected, abs=1e-5)


def test_an_input_past_32_bits_is_refused_in_that_mode():
    with pytest.raises(eqc.EqcError, match="32-bit"):
        outputs_on("32 bits", spec("{n: 5000000000..5000000001}", {"y": "n"}), {"n": 5 * 10**9})


@pytest.mark.parametrize("way", ["plain", "native", "arrays", *SDKS])
def test_huge_angles(way):
    circuit = ["rxx(t) q[0], q[1]", "h q[1]", "rz(t) q[1]", "rz(0.3) q[1]", "evolve(t * Z(q[1]))"]
    model = spec("{t: real}", {"z": "expval(Z(q[0]))", "x": "expval(X(q[1]))"}, circuit)
    for t in (300.0, -1e9, 1e17, 1e19, 1e300):
        found, phase = outputs_on(way, model, {"t": t}), complex(math.cos(t), math.sin(t))
        assert found["z"] == pytest.approx(phase.real, abs=1e-12)
        assert found["x"] == pytest.approx(phase.real * (phase**3 * np.exp(0.3j)).real, abs=1e-12)


@pytest.mark.parametrize("method", ["symmetric", "sector"])
def test_huge_angles_in_a_subspace(method):
    circuit = ["h q[i] for i in 2", *(f"rzz({angle}) q[0], q[1]" for angle in ("t", 0.3, 1e17))]
    circuit = circuit if method == "symmetric" else ["h q[0]", *circuit[1:]]
    model = spec("{t: real}", {"x": "expval(X(q[0]))"}, circuit).using(method=method)
    angles = np.array([300.0, -1e9, 1e19])
    found = model.apply({}, model.batch([{"t": t} for t in angles]))["x"]
    np.testing.assert_allclose(found, (np.exp(1j * angles) * np.exp(0.3j) * np.exp(1e17j)).real, 0, 1e-12)


def test_the_derivative_by_a_huge_angle(executor):
    model = spec("{t: real}", {"y": "expval(X(q[0]))"}, ["h q[0]", "rzz(t) q[0], q[1]"]).using(
        executor=executor
    )
    batch = model.batch([{"t": 1e18}, {"t": 0.5}])
    slopes = jax.grad(lambda t: model.apply({}, batch | {"t": t})["y"].sum())(batch["t"])
    np.testing.assert_allclose(slopes, [-math.sin(1e18), -math.sin(0.5)], atol=1e-12)


@pytest.mark.parametrize("gate", ["rv([t, t, 0]) q[0]", "evolve(t * X(q[0]) + t * Z(q[0]) * Z(q[1]))"])
def test_phases_that_rounding_has_taken_give_no_number(gate):
    model = spec("{t: real}", {"y": "expval(Z(q[0]))"}, [gate])
    assert np.isnan(outputs_on("plain", model, {"t": 1e17})["y"])
    for way in ("native", "arrays"):
        with pytest.raises(eqc.EqcError, match="not finite for sample 0"):
            outputs_on(way, model, {"t": 1e17})
    with pytest.raises(ValueError, match="phases are lost"):
        outputs_on("qiskit", model, {"t": 1e17})


@pytest.mark.parametrize("method", ["symmetric", "network"])
def test_a_strong_dense_evolution_keeps_its_digits(method):
    gate = "evolve(t * Z(q[0]) * Z(q[1]) + 0.05 * (X(q[0]) + X(q[1]) + Z(q[0]) + Z(q[1])))"
    model = spec("{t: real}", {"y": "expval(X(q[0]))"}, ["h q[i] for i in 2", gate]).using(method=method)
    samples = [{"t": t} for t in (0.0, 10.5, 42.0)]
    expected = [outputs_on("plain", model, sample)["y"] for sample in samples]
    np.testing.assert_allclose(model.apply({}, model.batch(samples))["y"], expected, 0, 1e-12)


def test_a_dense_evolution_whose_column_sums_far_exceed_its_norm():
    """By a factor of 8, as for a product of ΣX over six registers of two qubits."""
    reflection, t = hadamard(64) / 8, 6.4
    expected = np.cos(t) * np.eye(64) - 1j * np.sin(t) * reflection
    with jax.enable_x64(True):
        np.testing.assert_allclose(evolved(t * reflection, np.array(t)), expected, 0, 1e-13)


def test_a_collective_evolution_past_the_largest_norm_gives_no_number():
    gate = "evolve(t * (X(q[0]) + X(q[1]) + Z(q[0]) * Z(q[1])))"
    model = spec("{t: real}", {"y": "expval(Z(q[0]))"}, [gate]).using(method="symmetric")
    with pytest.raises(eqc.EqcError, match="not finite for sample 1"):
        model.apply({}, model.batch([{"t": 1.0}, {"t": 1e17}]))


@pytest.mark.parametrize("way", ["plain", "native", "32 bits", *SDKS])
def test_outcomes_at_any_scale(way):
    chances = {
        "s * Z(q[0]), s": Fraction(1, 2),
        "s * Z(q[0]), 0": 0,
        "s * (0.1 * Z(q[0]) + 0.2 * Z(q[1])), 0.3 * s": Fraction(1, 4),
        "s * (3 * Z(q[0]) + 4 * Y(q[0])), 5 * s": Fraction(1, 2),
    }
    if way != "32 bits":
        chances["Z(q[0]) + 1e-10 * Z(q[1]), 1 + 1e-10"] = Fraction(1, 4)
        chances["Z(q[0]) + Y(q[0]), 1.41421356"] = Fraction(1, 2)
    outputs = {f"p{k}": f"probability({text})" for k, text in enumerate(chances)}
    model = spec("{s: real}", outputs, ["h q[0]", "h q[1]"])
    for scale in (1e-12, 1.0, 3.3e13):
        found = outputs_on(way, model, {"s": scale})
        expected = np.array(list(chances.values()), float)
        np.testing.assert_allclose([found[name] for name in outputs], expected, atol=1e-6)


@pytest.mark.parametrize("way", ["plain", "arrays", "cirq"])
def test_amplitudes_at_any_scale(way):
    text = "eqc: 1\ninputs: {s: real}\nqubits: q[1]\nstate:\n  - prepare([3 * s, 4 * s]) q[0]\n"
    model = eqc.loads(text + "outputs: {y: 'expval(X(q[0]))'}")
    for scale in (1e-200, 1e200):
        assert outputs_on(way, model, {"s": scale})["y"] == pytest.approx(24 / 25)


# Each is this multiple of w·w to second order.
SQUARES = {
    "x * norm(w) ** 2": 1,
    "norm(w) * norm(w)": 1,
    "3 * norm(w) * x / 2 * -norm(w)": -1.5,
    "r ** 2": 1,
    "r * r": 1,
    "r ** two": 1,
    "sum(r ** (2 * k) for k in 1..2)": 1,
    "exp(-(r / 2) ** 2.0)": -0.25,
    "sqrt(dot(w, w)) ** 2": 1,
    "sqrt(sum(w ** 2)) ** 2": 1,
    "sum(abs(w) ** 2)": 1,
    "sum(lengths[k] ** 2 for k in 2)": 5,
    "norm(lengths) ** 2": 5,
    "lengths @ lengths": 5,
    "(r if x > 0 else 1) ** 2": 1,
    "cos(2 * r)": -2,
    "r ** 4": 0,
    "expval(Y(q[0]))": -4,
}
KINKS = """constants: {two: 2}
params: {"w[3]": 0}
define:
  r: norm(w)
  lengths[k in 2]: norm((k + 1) * w)
blocks:
  inner(b): ["rx(b ** 2) q[0]"]
  outer(a): ["inner(2 * a)"]"""


@pytest.mark.parametrize("way", ["arrays", pytest.param("pennylane", marks=pytest.mark.jitted_qnode)])
def test_a_squared_length_has_its_curvature_at_zero(way):
    names = {f"y{k}": text for k, text in enumerate(SQUARES)}
    model = spec("{x: real}", names, ["outer(r)"], KINKS)
    batch, module = model.batch([{"x": 1.0}]), emitted_module(model.program, "pennylane")

    def outputs(w):
        if way == "pennylane":
            return module.predict({"w": w}, x=1.0)
        return jax.tree.map(lambda y: y[0], model.using(executor=way).apply({"w": w}, batch))

    w = np.array([0.3, -0.2, 0.6])
    plain = simulate(model.program, {"w": w}, encode(model.program, {"x": 1.0}))
    values, hessians = jax.jit(lambda w, zero: (outputs(w), jax.hessian(outputs)(zero)))(w, np.zeros(3))
    for name, text in names.items():
        assert values[name] == pytest.approx(plain[name], abs=1e-13), text
        np.testing.assert_allclose(hessians[name], 2 * SQUARES[text] * np.eye(3), atol=1e-12, err_msg=text)


def test_the_fourth_power_of_a_length_and_the_root_of_a_negative_number():
    model = spec("{x: real}", {"y": "norm([x, 0]) ** 4", "root": "sqrt(x) ** 2"})
    batch = model.batch([{"x": -1.0}])
    assert np.isnan(jax.jit(model.apply)({}, batch)["root"][0])
    derivative = lambda x: model.apply({}, batch | {"x": x[None]})["y"][0]  # noqa: E731
    for _ in range(4):
        derivative = jax.jacfwd(derivative)
    assert jax.jit(derivative)(np.zeros(())) == 24
