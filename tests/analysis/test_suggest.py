"""`eqc suggest`: dimensions against theory, and text that pastes into the spec and passes the check."""

import json
from math import comb

import numpy as np
import pytest
from click.testing import CliRunner

import eqc
from eqc.analysis.instance import random_instance
from eqc.check.checker import check
from eqc.cli.main import main
from eqc.interpret.evaluate import evaluate_operator
from eqc.interpret.operators import written_terms
from eqc.portable.paulis import dense_matrix


def ring(claim, n):
    return f"eqc: 1\nsets: {{site: {n}}}\nqubits: spins[site]\nsymmetry:\n  g: {claim}\n"


def holds(text):
    return check(eqc.loads(text).program, explain=False).ok


SU2, COUNT = "SU(2) as spin(spins)", "U(1) as sum(N(spins[i]) for i in site)"
FLIP = "{generators: [{qubits: 'x spins[i] for i in site'}]}"


@pytest.mark.parametrize(
    ("claim", "n", "dimension"),
    [
        *((SU2, n, catalan) for n, catalan in ((2, 2), (3, 5), (4, 14), (5, 42))),
        *(("S(site)", n, comb(n + 3, 3)) for n in (2, 3, 4, 5)),
        *((COUNT, n, comb(2 * n, n)) for n in (2, 3)),
        (FLIP, 3, 4**3 // 2),
        ("C(site)", 3, (4**3 + 2 * 4) // 3),
        # One for each total spin, by Schur-Weyl duality.
        ("SU(2) * S(site) as spin(spins)", 4, 3),
    ],
)
def test_the_whole_commutant_has_the_dimension_that_theory_gives(claim, n, dimension):
    found = eqc.loads(ring(claim, n)).suggest(n)
    program = eqc.loads(ring(claim, n) + str(found)).program
    scope = random_instance(program).scope
    terms = [written_terms(evaluate_operator(value, scope)) for value in program.defines.values()]
    matrices = np.array([dense_matrix(each, range(n)).ravel() for each in terms])
    assert found.dimension == len(matrices) == np.linalg.matrix_rank(matrices, tol=1e-8) == dimension


def test_few_qubits_of_many():
    found = eqc.loads(ring("S(site)", 20)).suggest(2)
    assert found.dimension == comb(2 + 3, 3)
    assert "sum(Z(spins[i]) * Z(spins[j]) for (i, j) in pairs(site))" in found.operators.values()


def test_an_operator_whose_images_are_wider_is_left_out():
    found = eqc.loads(ring("{generators: [{qubits: 'cx spins[0], spins[1]'}]}", 2)).suggest(1)
    assert set(found.operators.values()) == {"I", "Z(spins[0])", "X(spins[1])"}


GRAPH = "eqc: 1\ninputs:\n  net: {directed: %s}\nqubits: %s\nsymmetry:\n  g: %s\n"
SPECS = {
    "spins": (ring(SU2, 4), 3),
    "spin ring": (ring("SU(2) * C(site) as spin(spins)", 4), 3),
    "count": (ring(COUNT, 3) + "  h: D(site)\n", 2),
    "third of a turn": (ring("{generators: [{qubits: 'ry(2 * pi / 3) spins[i] for i in site'}]}", 2), 2),
    "clashing names": (
        'eqc: 1\nconstants: {I: 1, j: 2, allowed_1: 3}\nsets: {i: [up, "N+"]}\nqubits: ["q[i, 1..2]", k]\n'
        "symmetry:\n  g: SO(3) * S(i) as spin(q)\n",
        2,
    ),
    "dimer": ("eqc: 1\nsets: {H: 2, m: 2}\nqubits: q[m, H]\nsymmetry:\n  g: S(H) wr S(m)\n", 2),
    "pairs": ("eqc: 1\nsets: {v: 3}\nqubits: q[pairs(v)]\nsymmetry:\n  g: S(v)\n", 2),
    "graph": (GRAPH % ("false", "q[net.nodes]", "S(net.nodes)"), 2),
    "digraph of spins": (GRAPH % ("true", "q[net.nodes, 2]", "SU(2) * S(net.nodes) as spin(q)"), 2),
}


@pytest.mark.parametrize("name", SPECS)
def test_suggestions_paste_into_the_spec_and_pass_the_check(name):
    text, qubits = SPECS[name]
    found = eqc.loads(text).suggest(qubits)
    names = [*found.operators, *found.over_edges]
    total = " + ".join(f"w[{k}] * {each}" for k, each in enumerate(names))
    used = f"params:\n  w[{len(names)}]: 1\ncircuit:\n  - evolve(({total}) / 1000)\n"
    assert found.states
    assert holds(f"{text}{found}\n{used}outputs:\n  y: expval({total})")
    for state in found.states[1:]:
        assert holds(f"{text}state: {json.dumps(state)}\n")


def test_the_check_of_pasted_text_can_fail():
    assert not holds(ring(SU2, 4) + "state: h spins[i] for i in site")


def test_an_odd_number_of_spins_has_no_invariant_state():
    assert eqc.loads(ring(SU2, 3)).suggest(1).states == []


def test_graphs_get_sums_over_nodes_and_edges():
    found = eqc.loads(SPECS["graph"][0]).suggest(3)
    assert found.dimension == comb(3 + 3, 3)
    assert "sum(Z(q[e.source]) * Z(q[e.target]) for e in net.edges)" in found.over_edges.values()


def test_the_command_answers_in_the_spelling_of_the_spec(tmp_path):
    path = tmp_path / "pair.eqc"
    path.write_text("eqc 1\nqubits q[2]\nsymmetry g = SU(2) as spin(q)\nsymmetry h = U(1) as Z(q[0])\n")
    result = CliRunner().invoke(main, ["suggest", str(path), "--symmetry", "g"])
    assert "define allowed_1 = SS(q[0], q[1])\n" in result.stdout
    assert len(eqc.loads(path.read_text() + result.stdout, "pair.eqc").program.main.state) == 1
    assert json.loads(CliRunner().invoke(main, ["suggest", str(path), "--json"]).stdout)["dimension"] == 1


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (ring("S(site)", 40), (4,), "the limit is 100,000"),
        (ring("S(site)", 4), (2, ["h"]), "no symmetry 'h'"),
        ("eqc: 1", (2,), "1 to 256 qubits"),
    ],
)
def test_refusals(text, arguments, message):
    with pytest.raises(eqc.EqcError, match=message):
        eqc.loads(text).suggest(*arguments)
