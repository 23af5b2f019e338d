"""Twirls against averages of dense matrices over whole groups."""

from functools import reduce
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm, null_space

import eqc
from eqc.circuit import reference
from eqc.circuit.operations import operations
from eqc.interpret.scope import Scope
from eqc.ir.expressions import OperatorLiteral
from eqc.portable.paulis import PAULI_MATRICES, dense_matrix, letters_matrix
from eqc.samples.draw import random_sample, random_weights

HEAD = """
eqc: 1
constants: {n: 3}
sets: {site: n}
inputs:
  x: real[site]
  at: site
qubits: q[site]
symmetry:
  all: S(site)
  shift: C(site)
  spin: SU(2) as spin(q)
  both: SO(3) * S(site) as spin(q)
  mirror: O(3) as spin(q) with inversion swap q[0], q[1]
  count: U(1) as sum(N(q[i]) for i in site)
  uneven: U(1) as sum((i + 1) * Z(q[i]) for i in site) * 1e-7
  move: T(3)
  flip:
    generators:
      - qubits: x q[i] for i in site
  fifth:
    generators:
      - qubits: ry(2 * pi / 5) q[i] for i in site
  chain:
    generators:
      - qubits: ["cx q[0], q[1]", "h q[2]"]
      - sets:
          site[i]: (i + 1) % n
        qubits: s q[0]
  tilted:
    generators:
      - qubits: evolve(0.7 * (X(q[0]) + Z(q[0]) * Z(q[1])))
      - qubits: rv([0.3, 0.4, 1]) q[2]
params:
  w[site]: 1
"""


def on(**letters):
    """on(X=0, Z=2) as a matrix on three qubits."""
    return reduce(
        np.kron,
        (
            next((PAULI_MATRICES[k] for k, w in letters.items() if w == q), PAULI_MATRICES["I"])
            for q in range(3)
        ),
    )


def moving(images):
    return np.moveaxis(np.eye(8).reshape(2, 2, 2, 8), range(3), images).reshape(8, 8)


def summed(letter):
    return sum(on(**{letter: q}) for q in range(3))


ALL = [moving(images) for images in permutations(range(3))]
SPIN = [expm(-1j * summed(letter)) for letter in "XYZ"]
CX = np.eye(4)[[0, 1, 3, 2]]
UNITARIES = {
    "all": ALL,
    "shift": [moving((1, 2, 0))],
    "spin": SPIN,
    "both": ALL + SPIN,
    "mirror": [*SPIN, moving((1, 0, 2))],
    "count": [expm(-1j * summed("Z"))],
    "uneven": [expm(-1j * (on(Z=0) + 2 * on(Z=1) + 3 * on(Z=2)))],
    "move": [np.eye(8)],
    "flip": [letters_matrix("XXX")],
    "fifth": [expm(-1j * np.pi / 5 * summed("Y"))],
    "chain": [
        np.kron(CX, (PAULI_MATRICES["X"] + PAULI_MATRICES["Z"]) / 2**0.5),
        np.kron(np.diag([1, 1j]), np.eye(4)) @ moving((1, 2, 0)),
    ],
    "tilted": [
        expm(-0.7j * (on(X=0) + letters_matrix("ZZI"))),
        expm(-0.5j * (0.3 * on(X=2) + 0.4 * on(Y=2) + on(Z=2))),
    ],
}


def expected(matrix, *groups):
    """The orthogonal projection onto the matrices that commute with every unitary."""
    moves = [np.kron(u, u.conj()) - np.eye(64) for group in groups for u in UNITARIES[group]]
    basis = null_space(np.concatenate(moves), rcond=1e-10) if np.any(moves) else np.eye(64)
    return (basis @ basis.conj().T @ matrix.ravel()).reshape(8, 8)


def evolved(text, **overrides):
    """The Hamiltonian of each `evolve`, with the weights and inputs that it saw."""
    program, rng = eqc.loads(HEAD + text, **overrides).program, np.random.default_rng(1)
    scope = Scope(program, random_weights(program, rng), random_sample(program, rng))
    found = [dense_matrix(op.terms, range(3)) for op in operations(program.main.body, scope)]
    return found, scope.params["w"], scope.inputs["x"]


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-11)


WORDS = ["".join(letters) for letters in product("IXYZ", repeat=3)]


def written(terms):
    def word(letters):
        return " * ".join("I" if c == "I" else f"{c}(q[{k}])" for k, c in enumerate(letters))

    return " + ".join(f"{weight} * {word(letters)}" for letters, weight in terms.items())


@pytest.mark.parametrize("group", UNITARIES)
def test_each_group_projects_a_full_operator(group):
    terms = dict(zip(WORDS, np.random.default_rng(0).normal(size=64).tolist(), strict=True))
    (found,), _, _ = evolved(f"circuit:\n  - evolve(twirl({group}, {written(terms)}))")
    close(found, expected(sum(c * letters_matrix(word) for word, c in terms.items()), group))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(list(UNITARIES)), min_size=1, max_size=3, unique=True),
    st.dictionaries(st.sampled_from(WORDS), st.integers(-3, 3), min_size=1, max_size=4),
)
def test_several_groups_at_once(groups, terms):
    (found,), _, _ = evolved(
        f"circuit:\n  - evolve(w[0] * twirl({', '.join(groups)}, x[1] * ({written(terms)})))"
    )
    _, w, x = evolved("")
    close(found, w[0] * x[1] * expected(sum(c * letters_matrix(word) for word, c in terms.items()), *groups))


def test_wires_follow_loops_and_blocks():
    found, w, x = evolved("""
blocks:
  layer(a, k):
    - evolve(twirl(shift, flip, w[k] * Y(a) * Z(q[j]) + x[j] * X(q[j]))) for j in k + 1..n - 1
  given(h):
    - evolve(twirl(flip, h))
circuit:
  - layer(q[i], i) for i in site
  - given(twirl(count, w[i] * X(q[i]) * X(q[i + 1]) + Z(q[i]))) for i in site if i + 1 < n
""")
    loops = [
        expected(w[i] * on(Y=i, Z=j) + x[j] * on(X=j), "shift", "flip") for i, j in ((0, 1), (0, 2), (1, 2))
    ]
    nested = [expected(expected(w[i] * on(X=i) @ on(X=i + 1) + on(Z=i), "count"), "flip") for i in (0, 1)]
    close(found, loops + nested)


def test_defines_products_and_both_branches():
    found, w, _ = evolved("""
define:
  term[i in site]: w[i] * Z(q[i])
  twirled[i in site]: twirl(shift, term[i] * X(q[(i + 1) % n]))
circuit:
  - evolve(twirled[2])
  - evolve(twirl(all, prod(1 + term[i] for i in site)))
  - if w[0] > 0:
      - evolve(twirl(all, w[1] * X(q[0])))
  - else:
      - evolve(twirl(all, w[1] * X(q[1])))
""")
    whole = reduce(np.matmul, (np.eye(8) + w[i] * on(Z=i) for i in range(3)))
    close(found, [expected(w[2] * on(Z=2, X=0), "shift"), expected(whole, "all"), w[1] * summed("X") / 3])


def test_a_branch_that_the_dry_run_does_not_take_has_its_basis():
    program = eqc.loads(HEAD + "circuit:\n  - evolve(twirl(all, w[1] * X(q[0]))) if w[0] > 50").program
    scope = Scope(program, {"w": np.array([60.0, 3.0, 0.0])}, {})
    (operation,) = operations(program.main.body, scope)
    close(dense_matrix(operation.terms, range(3)), summed("X"))


def test_a_large_symmetric_group_is_not_listed():
    text = (
        "eqc: 1\nsets: {s: 60}\nqubits: q[s]\nsymmetry: {g: S(s)}\ndefine:\n  h: twirl(g, Z(q[0]) * X(q[1]))"
    )
    result = eqc.loads(text).program.defines["h"]
    assert isinstance(result, OperatorLiteral)
    assert len(result.terms) == 60 * 59
    close([c for c, _, _ in result.terms], 1 / (60 * 59))


def test_the_engine_runs_and_differentiates_a_twirl():
    import jax

    model = eqc.loads(
        HEAD
        + """
circuit:
  - ry(x[i]) q[i] for i in site
  - evolve(twirl(shift, w[i] * Y(q[0]) * Z(q[i]) + x[i] * X(q[i]))) for i in 1..2
outputs:
  y: sum(expval(twirl(shift, w[i] * Z(q[i]))) for i in site)
"""
    )
    w, sample = np.array([0.3, -0.8, 0.5]), {"x": [0.1, 0.7, -0.4], "at": 0}

    def plain(w):
        return reference.simulate(model.program, {"w": w}, {"x": np.array(sample["x"])})["y"]

    batch = model.batch([sample])
    value, gradient = jax.jit(jax.value_and_grad(lambda w: model.apply({"w": w}, batch)["y"][0]))(w)
    close(value, plain(w))
    slopes = [(plain(w + step) - plain(w - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    np.testing.assert_allclose(gradient, slopes, rtol=0, atol=1e-8)


def test_emitted_code_has_the_same_terms_in_the_same_order():
    from tests.emitted import emitted_module

    text = """
eqc: 1
qubits: q[4]
symmetry:
  spin: SU(2) as spin(q)
params: {"w[2]": 1}
circuit:
  - ry(i + 1) q[i] for i in 4
  - for i in 2:
      - evolve(twirl(spin, w[i] * prod(Z(q[k]) for k in 4) + mixed[i] + Z(q[i]) * Z(q[2])), steps=1)
define:
  mixed[i in 2]: X(q[0]) * X(q[i + 1]) * Y(q[3]) * Y(q[2 - i])
outputs:
  y: expval(Z(q[0]) * X(q[1]))
"""
    program, params = eqc.loads(text).program, {"w": np.array([0.9, -1.7])}
    emitted = emitted_module(program, "cirq").predict(params)
    close(emitted["y"], reference.simulate(program, params, {})["y"])


@pytest.mark.parametrize(
    ("statement", "n", "message"),
    [
        ("evolve(twirl(X(q[0])))", 3, r"expected twirl\(GROUP"),
        ("evolve(twirl(S(site), X(q[0])))", 3, "entries of 'symmetry'"),
        ("evolve(twirl(shfit, X(q[0])))", 3, "did you mean 'shift'"),
        ("evolve(twirl(all, 3))", 3, "expected an operator"),
        ("evolve(twirl(all, X(q[0]) * Y(q[0])))", 3, "not Hermitian"),
        ("evolve(twirl(all, X(q[i + 1]))) for i in site", 3, "index out of range"),
        ("evolve(twirl(all, X(q[at])))", 3, "cannot depend on an input"),
        ("evolve(twirl(all, prod(X(q[i]) for i in site if w[i] > 0)))", 3, "cannot depend on a weight"),
        ("evolve(twirl(all, prod(X(q[i]) for i in 12)))", 40, "more than 100,000 Pauli words"),
    ],
)
def test_refusals(statement, n, message):
    with pytest.raises(eqc.EqcError, match=message):
        eqc.loads(f"{HEAD}circuit:\n  - {statement}", n=n)


def test_a_graph_is_refused_with_the_way_to_write_it():
    text = (
        "eqc: 1\ninputs: {g: {}}\nqubits: q[g.nodes]\nsymmetry:\n  s: S(g.nodes)\ndefine:\n  h: twirl(s, I)"
    )
    with pytest.raises(eqc.EqcError, match=r"(?s)varies in size.*mean\("):
        eqc.loads(text)
