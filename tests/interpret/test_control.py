"""`inverse`, `control`, matrix gates and `measure`, against dense matrices and real collapse."""

import numpy as np
import pytest
from scipy.stats import unitary_group

import eqc
from eqc.circuit import reference, statevector
from eqc.circuit.instance import Instance
from eqc.circuit.ops import ops_of
from eqc.circuit.states import zeros
from eqc.ir.derived_gates import matrix_gate
from tests.random_blocks import RandomSpec


def load(text):
    return eqc.loads(text, "spec.eqc")


def unitary(text):
    instance = Instance(load(text).program, {}, {})
    return reference.unitary(instance.operations, range(instance.qubits))


@pytest.mark.parametrize("seed", range(16))
def test_random_blocks(seed):
    spec = RandomSpec(seed, measures=seed % 2)
    found = reference.simulate(load(spec.text).program, spec.weights, {})["y"]
    np.testing.assert_allclose(found, spec.expected, rtol=0, atol=1e-11)


def test_random_blocks_on_the_engine():
    spec = RandomSpec(1, measures=True)
    model = load(spec.text)
    np.testing.assert_allclose(
        model.apply(spec.weights, model.batch([{}]))["y"][0], spec.expected, atol=1e-11
    )


@pytest.mark.parametrize("wires", [1, 2, 3, 4])
def test_a_matrix_keeps_its_phase(wires):
    rng, size = np.random.default_rng(wires), 2**wires
    shuffled, phases = np.eye(size)[rng.permutation(size)], np.diag(np.exp(1j * rng.normal(size=size)))
    for matrix in (unitary_group.rvs(size, random_state=rng), shuffled, phases, -np.eye(size), np.eye(size)):
        np.testing.assert_allclose(matrix_gate("u", matrix + 0j).matrix(np.zeros(0)), matrix, atol=1e-12)


def test_the_fourier_transform_and_its_inverse():
    text = """eqc 1; qubits q[3]
    gate dft = [exp(2j * pi * a * b / 8) for a in 8, b in 8] / sqrt(8)
    block qft { for j in 3 { h q[j]; control q[k] for k in j + 1..2 { p(pi / 2 ** (k - j)) q[j] } }
                swap q[0], q[2] }
    circuit { %s }"""
    np.testing.assert_allclose(unitary(text % "qft"), np.fft.ifft(np.eye(8), norm="ortho"), atol=1e-12)
    np.testing.assert_allclose(unitary(text % "dft q[0], q[1], q[2]; inverse { qft }"), np.eye(8), atol=1e-12)


def test_an_ordered_loop_with_ties_is_undone():
    loop = "for i in 4 ordered by i % 2 { rx(i + 1) a; rzz(1) a, b; evolve(X(b) + Y(b), steps=2) }"
    found = unitary(f"eqc 1; qubits a, b; circuit {{ {loop}; inverse {{ {loop} }} }}")
    np.testing.assert_allclose(found, np.eye(4), atol=1e-12)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(
    "circuit",
    ["trotter(a); inverse { trotter(a) }", "edu a, b { basis(v) { trotter(v) }; diagonal { cz; cz } }"],
)
def test_a_product_formula_is_undone(circuit, order):
    block = f"block trotter(v) {{ evolve(X(v) + 2 * Y(v) + Z(v), steps=2, order={order}) }}"
    found = unitary(f"eqc 1; qubits a, b; {block}; circuit {{ {circuit} }}")
    np.testing.assert_allclose(found, np.eye(4), atol=1e-12)


def test_grovers_search_with_a_gate_too_wide_for_a_matrix():
    text = """eqc 1; qubits c[7], t
    block everywhere { h c[i] for i in 7; h t }
    circuit { everywhere; control(1, 0, 1, 1, 0, 0, 1) c { z t }; everywhere
              control([0 for i in 7]) c { x t; z t; x t }; everywhere }"""
    operations = Instance(load(text).program, {}, {}).operations
    for state in (reference.run(zeros(8), operations), statevector.run(zeros(8), ops_of(operations))):
        assert abs(state[1, 0, 1, 1, 0, 0, 1, 1]) == pytest.approx(np.sin(3 * np.arcsin(1 / 16)))


def test_a_shared_basis_stays_off_the_control():
    text = """eqc 1; qubits c, q[3]; param w = 0.7
    circuit { h c; control c { edu q[i], q[i + 1] for i in 2 { basis { ry(w) }; diagonal { rzz(1) } } } }
    output y = expval(X(c) + Y(c) * X(q[0]))"""
    model = load(text)
    expected = reference.simulate(model.program, model.init(0), {})["y"]
    assert model.apply(model.init(0), model.batch([{}]))["y"][0] == pytest.approx(expected, abs=1e-12)


def test_the_new_words_are_still_free_as_names():
    text = """eqc 1; qubits q[2]; const control = 2; define measure(a) = a > 0
    define create = 3; define real = 1
    block inverse { x q[0] }
    block control(t) { ry(t) q[1] }
    circuit { inverse; control(control) if measure(create); inverse { control(real) } }
    output y = expval(Z(q[0]) * Z(q[1]))"""
    assert reference.simulate(load(text).program, {}, {})["y"] == pytest.approx(-np.cos(1))


def test_a_copy_lets_a_measured_wire_be_reset_and_used_again():
    text = """eqc 1; qubits q, copy
    circuit { ry(1) q; cx q, copy; x q if measure(copy); ry(0.3) q }
    output y = expval(X(q))"""
    assert reference.simulate(load(text).program, {}, {})["y"] == pytest.approx(np.sin(0.3))


def test_a_matrix_that_keeps_the_hamming_weight_runs_in_its_sector():
    text = """eqc 1; qubits q[4]
    gate fsim = [[1, 0, 0, 0], [0, 0.6j, 0.8, 0], [0, 0.8j, -0.6, 0], [0, 0, 0, exp(0.3j)]]
    state { x q[0]; x q[1] }
    circuit { fsim q[i], q[(i + 2) % 4] for i in 4; control q[0] { fsim q[1], q[2] } }
    output y = expval(Z(q[2]) + X(q[0]) * Y(q[1]))"""
    model = load(text).using(method="sector")
    expected = reference.simulate(model.program, {}, {})["y"]
    assert model.apply({}, model.batch([{}]))["y"][0] == pytest.approx(expected, abs=1e-12)
