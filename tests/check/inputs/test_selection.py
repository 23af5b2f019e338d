"""Faults that show only at ties, at few discrete inputs or on large graphs, each beside its right twin."""

import itertools

import numpy as np
import pytest

from eqc.check.checker import check

SITES = """
    set site = {n}; set bit = 0..1; set digit = 0..9; set grey = 0..255
    input x: {kind}[site]
    input u: real[site]
    qubits q[site], a
    symmetry relabel = {group}(site)
    circuit {{
        ry(u[i]) q[i] for i in site
        {statement}
    }}
    output y = expval(Z(a)) + sum(expval(X(q[i])) for i in site)
"""

GRAPH = """
    input g {{ nodes {{ z: 1..9; mass: positive real; r: position }}; edges {{ kind: 0..3; length: real }} }}
    qubits q[g.nodes]
    symmetry relabel = S(g.nodes)
    define degree[v in g.nodes] = sum(1 for arc in g.arcs if arc.source == v)
    circuit {{
        ry(v.z + v.mass + norm(v.r)) q[v] for v in g.nodes
        {statement}
    }}
    output y = sum(expval(X(q[v])) for v in g.nodes)
"""


def sides(text):
    """The right and the wrong spelling of text with `<<right|wrong>>` choices."""
    head, *rest = text.split("<<")
    parts = [part.split(">>") for part in rest]
    return [head + "".join(choice.split("|")[side] + tail for choice, tail in parts) for side in (0, 1)]


@pytest.fixture
def twins(load):
    def run(text, seed=0):
        right, wrong = map(load, sides(text))
        right, wrong = right.check(seed=seed), check(wrong.program, seed=seed, explain=False)
        assert right.exit_code == 0, right
        assert wrong.exit_code == 1, wrong
        assert not [w for w in right.warnings if "no effect" not in w.title], right

    return run


@pytest.mark.parametrize(
    ("kind", "key"),
    [
        ("real", "x[i]"),
        ("real", "x[i] + 0.37 * u[i]"),
        ("grey", "x[i]"),
        ("vector", "norm(x[i])"),
    ],
)
def test_equal_keys(twins, kind, key):
    # With u as a second key, the iterations that still tie apply the same gates.
    loop = f"for i in site ordered by <<({key}, u[i])|{key}>> {{ rx(u[i]) a; ry(1) a }}"
    twins(SITES.format(n=4, kind=kind, group="S", statement=loop))


@pytest.mark.parametrize(
    "statement",
    [
        "for i in site ordered by (abs(x[i]), <<x[i]|x[i] * x[i]>>) { rx(x[i]) a; ry(1) a }",
        "for (i, j) in pairs(site) { crz(x[i] > x[j]) q[i], q[j]; crz(x[i] <<< |<= >>x[j]) q[j], q[i] }",
        "rz(sum(1 for j in site if x[j] > x[i]<<| or (x[j] == x[i] and j < i)>>)) q[i] for i in site",
        "rz(1) q[i] for i in site if <<x[i] == max(x)|i == min(j for j in site if x[j] == max(x))>>",
        "rz(<<1|i>> * (1 - abs(sign(x[i] - 0.3)))) q[i] for i in site",
        "rz(ceil(x[i]) - floor(x[i]) if i == 0 else <<ceil(x[i]) - floor(x[i])|1>>) q[i] for i in site",
        "rz(x[i] + 0.37 * u[i] < 0.91 if i > 0 else x[i] + 0.37 * u[i] <<< |<= >>0.91) q[i] for i in site",
        "rz(<<1|i>>) q[i] for i in site if max(x) == min(x)",
        "evolve(u[i] * Z(a) + X(a)) for i in site ordered by <<(x[i] - u[i] / 3, u[i])|x[i] - u[i] / 3>>",
        "rz(<<1|i>> * exp(-1e6 * (max(x) - min(x)))) q[i] for i in site",
    ],
)
def test_equal_sides(twins, statement):
    twins(SITES.format(n=4, kind="real", group="S", statement=statement))


def test_an_input_that_the_group_leaves_fixed(twins):
    # Reading from the heavier end is right, except for a palindrome.
    twins("""
        set site = 6
        input x: real[site]
        input u: real[site]
        symmetry mirror { generator { sets { site[i] = 5 - i } } }
        define lean = sum((x[i] - x[5 - i]) * 10 ** i for i in 3)
        output y = u[0] if lean > 0 else <<u[5] if lean < 0 else 0|u[5]>>
    """)


@pytest.mark.parametrize(
    ("n", "kind", "term"),
    [
        (6, "bit", "x[i] * x[(i + 1) % 6] * x[(i + 2) % 6]"),
        (26, "bit", "prod(x[(i + k) % 26] if k % 3 == 0 else 1 - x[(i + k) % 26] for k in 24)"),
        (5, "digit", "prod(onehot(x[(i + k) % 5])[3 * k] for k in 4)"),
        (8, "digit", "x[i] == 7 and x[(i + 1) % 8] == 2 and x[(i + 2) % 8] == 9 and x[(i + 3) % 8] == 4"),
        (15, "bit", "min(x[(i + k) % 15] if k % 3 == 0 else 1 - x[(i + k) % 15] for k in 14)"),
        (4, "grey", "prod(x[k] == 128 for k in site) == 1"),
        (4, "real", "(x[i] == 2.5) * (u[i] == -7) * (x[(i + 1) % 4] > 4)"),
        (8, "real", "prod(relu(x[(i + k) % 8] - 2) for k in 6)"),
    ],
)
def test_a_term_that_is_seldom_on(twins, n, kind, term):
    loop = f"rz({term}) q[i] for i in site<<| if i != 2>>"
    twins(SITES.format(n=n, kind=kind, group="C", statement=loop))


@pytest.mark.parametrize("seed", range(2))
def test_one_wrong_entry_of_a_truth_table(load, seed):
    # Nothing in the spec names the one orbit of the 1,024 inputs at which it is wrong.
    wrong = np.random.default_rng(seed).permutation([1] * 4 + [0] * 6)
    distance = " + ".join(f"x[{k}]" if bit == 0 else f"(1 - x[{k}])" for k, bit in enumerate(wrong))
    statement = f"rz(exp(-40 * ({distance}))) q[0]"
    model = load(SITES.format(n=10, kind="bit", group="C", statement=statement))
    assert model.check(seed=seed).exit_code == 1


@pytest.mark.parametrize("seed", range(4))
def test_random_polynomials_of_bits_against_all_inputs(load, seed):
    rng, n = np.random.default_rng(seed), 8
    literals = [(int(k), int(rng.integers(2))) for k in rng.permutation(n)[: rng.integers(3, n + 1)]]
    shifts = np.delete(np.arange(n), rng.integers(n)) if seed % 2 else np.arange(n)
    terms = [" * ".join(f"({'1 - ' * on}x[{(k + s) % n}])" for k, on in literals) for s in shifts]
    bits = np.array(list(itertools.product([0, 1], repeat=n)))

    def value(x):
        return sum(np.prod([x[:, (k + s) % n] ^ on for k, on in literals], axis=0) for s in shifts)

    report = load(f"""
        set site = {n}
        set bit = 0..1
        input x: bit[site]
        symmetry shift = C(site)
        output y = {" + ".join(terms)}
    """).check(seed=seed)
    assert report.ok == np.array_equal(value(bits), value(np.roll(bits, 1, axis=1)))
    assert not report.warnings


def test_keys_that_are_weights_with_equal_initial_values(twins):
    twins("""
        input g { edges { kind: 0..2 } }
        qubits q[g.nodes]
        symmetry relabel = S(g.nodes)
        param rank[k in 3] = <<k|k // 2>>
        circuit {
            for e in g.edges ordered by rank[e.kind] {
                edu q[e.source], q[e.target] { basis { ry(e.kind) }; diagonal { rzz(0.7) } }
            }
        }
        output y = sum(expval(Z(q[v])) for v in g.nodes)
    """)


def test_one_entry_of_a_table_by_three_inputs(twins):
    twins("""
        set site = 8
        set kind = 0..15
        input x: kind[site]
        symmetry mirror = D(site)
        define t[a in kind, b in kind, c in kind] = sin(a * c + b)<<| + (a == 3 and b == 9 and c == 14)>>
        output y = sum(t[x[i], x[(i + 1) % 8], x[(i + 2) % 8]] for i in site)
    """)


def test_a_rare_term_in_a_loaded_state(twins):
    twins("""
        set site = 6
        set digit = 0..9
        input x: digit[site]
        qubits q[site]
        symmetry shift = C(site)
        define on[i in site] = prod(x[(i + k) % 6] == 2 * k + 1 for k in 5)
        state { prepare([1, on[i]<<| * (i != 2)>>]) q[i] for i in site }
        output y = sum(expval(Z(q[i])) for i in site)
    """)


EDGE = "q[e.source], q[e.target] for e in g.edges"


@pytest.mark.parametrize(
    "statement",
    [
        f"<<rzz|xy>>(1) {EDGE} ordered by (e.kind, e.length)",
        f"<<rzz|xy>>(1) {EDGE} ordered by norm(e.source.r - e.target.r)",
        f"rzz(<<1|e.source.z>>) {EDGE} if e.source.mass == e.target.mass",
        "rz(1) q[v] for v in g.nodes<<| if v < 8>>",
        "rz(v % <<1|10>> - <<0|v>>) q[v] for v in g.nodes",
        "rz(<<1|v>>) q[v] for v in g.nodes if degree[v] > 5 and v.z == 8",
        f"<<rzz|xy>>(1) {EDGE} if len(g.edges) > 20",
        f"rzz(<<1|e>>) {EDGE} if e.kind == 2 and e.source.z * e.target.z == 56",
    ],
)
def test_graphs(twins, statement):
    twins(GRAPH.format(statement=statement))


def test_a_key_that_can_tie_is_proposed_only_if_its_ties_are_harmless(load):
    text = """
        input g {{ nodes {{ a: real; b: real }}; edges {{ length: real }} }}
        qubits q[g.nodes]
        symmetry relabel = S(g.nodes)
        circuit {{ for e in g.edges {{ {} }} }}
        output y = sum(expval(Z(q[v])) for v in g.nodes)
    """
    edu = "edu q[e.source], q[e.target] { basis { ry(e.length) }; diagonal { rzz(1) } }"
    assert load(text.format(edu)).check().symmetries["relabel"].repair.json["ordered_by"] == "e.length"
    assert (
        load(text.format("xy(e.length) q[e.source], q[e.target]")).check().symmetries["relabel"].repair
        is None
    )


def test_a_filter_that_is_empty_unless_the_one_marked_node_comes_early(twins):
    twins("""
        input g { nodes { marked: 0..1 } }
        symmetry relabel = S(g.nodes)
        output y = mean(2 + v.marked for v in g.nodes if <<|v < 14 and >>v.marked == 1)
    """)


@pytest.mark.parametrize(
    "statement",
    [
        "for i in site ordered by norm(r[i]) { rx(u[i]) a; ry(1) a }",
        "rz(norm(r[i] - r[j]) <= 1) q[i] for i in site, j in site",
        "rz(sign(dot(r[0] - r[1], r[2] - r[1]))) a",
        "rz(norm(r[i] - r[j]) ** -1) q[i] for i in site, j in site if i != j",
        "rz(acos(clip(dot(r[0], r[1]) / norm(r[0]) / norm(r[1]), -1, 1))) a",
        "rz(sum(sin(norm(r[j])) for j in site) / 3 >= sin(norm(r[i]))) q[i] for i in site",
    ],
)
def test_a_tie_that_only_rounding_breaks_is_no_fault(load, statement):
    text = SITES.format(n=3, kind="vector", group="S", statement=statement)
    report = load(text.replace("input x", "input r").replace("S(site)", "SO(3)")).check()
    assert report.exit_code == 0, report


@pytest.mark.parametrize(
    ("statement", "rare"),
    [
        ("for i in site ordered by x[i] { rx(u[i]) a; ry(1) a }", [0.25, 3.0, 0.25, -1.0]),
        ("rz(i) q[i] for i in site if sum(x) > 30", [9.0, 8.0, 7.0, 10.0]),
    ],
)
def test_the_one_sample_of_the_data_that_shows_a_fault(load, statement, rare):
    model = load(SITES.format(n=4, kind="real", group="S", statement=statement))
    samples = [{"x": x, "u": u} for x, u in np.random.default_rng(0).normal(size=(5000, 2, 4))]
    assert model.check(data=samples, samples=5).ok
    samples[3456]["x"] = rare
    report = model.check(data=samples, samples=5)
    assert report.exit_code == 1
    assert "sample 3456" in str(report)
