"""Faults that random inputs would almost never show."""

import pytest

REALS = """
    set site = 4
    input x: real[site]
    input k: 0..9
    qubits q[site]
    symmetry relabel = S(site)
    circuit {{
        ry(x[i]) q[i] for i in site
        rx({}) q[<<i|0>>] for i in site  # breaks relabel
    }}
    output y = sum(expval(Z(q[i])) for i in site)
"""

GRAPH = """
    set bond = [a, b, c, d, e1, f]
    input g {{ nodes {{ z: 1..30; charge: real }}; edges {{ bond: bond }} }}
    qubits q[g.nodes]
    symmetry relabel = S(g.nodes)
    define degree[v in g.nodes] = sum(1 for arc in g.arcs if arc.source == v)
    circuit {{
        ry(v.charge) q[v] for v in g.nodes
        rx({}) q[<<v|0>>] for v in g.nodes  # breaks relabel
    }}
    output y = sum(expval(Z(q[v])) for v in g.nodes)
"""


@pytest.mark.parametrize(
    "angle",
    [
        "1 if x[i] > 1000 else 0",
        "1 if 0.3 < x[i] and x[i] < 0.3001 else 0",
        "1 if abs(x[i] + 7) < 1e-5 else 0",
        "1 if x[i] == 2.5 else 0",
        "1 if norm(x) < 1e-4 else 0",
        "1 if k == 7 and sum(x) < -40 else 0",
        "relu(x[i] - 300)",
        "sigmoid(x[i] - 300)",
        "maximum(x[i], 300) - 300",
        "clip(x[i], -500, 1e9) - x[i]",
        "floor(abs(x[i]) / 200)",
        "prod(k - j for j in 10 if j != 6) / 1e4",
        "[0, 0, 0, 0, 0, 0, 0, 0, 1, 0][k]",
    ],
)
def test_rare_values(both_ways, angle):
    both_ways(REALS.format(angle))


@pytest.mark.parametrize(
    "angle",
    [
        "1 if len(g.nodes) == 7 else 0",
        "1 if len(g.nodes) > 25 else 0",
        "1 if len(g.edges) == 11 else 0",
        "1 if degree[v] == 0 and len(g.edges) > 0 else 0",
        "1 if degree[v] > 8 else 0",
        "1 if len(g.edges) - len(g.nodes) == 11 and len(g.nodes) % 7 == 6 else 0",
        "1 if len(g.nodes) > 7 and min(degree) == 4 and max(degree) == 4 else 0",
        "sigmoid(10 * (len(g.nodes) - 20))",
        "exp(5 * degree[v] - 60)",
        "1 if v.z == 23 and v.charge > 4 else 0",
        "sum(1 for arc in g.arcs if arc.source == v and arc.bond == d and v.z == 3 and arc.target.z == 17)",
    ],
)
def test_rare_graphs(both_ways, angle):
    both_ways(GRAPH.format(angle))


@pytest.mark.parametrize("seed", range(3))
def test_one_pair_of_labels_out_of_order(load, seed):
    # Only the labels 4 and 11 share a place in the order while their gates do not commute.
    model = load("""
        input g { edges { kind: 0..11 } }
        qubits q[g.nodes]
        symmetry relabel = S(g.nodes)
        param w[12] = 1
        circuit {
            for e in g.edges ordered by (e.kind - 4) * (e.kind - 11) * (e.kind + 100) {
                edu q[e.source], q[e.target] { basis { ry(w[e.kind]) }; diagonal { rzz(0.7) } }
            }
        }
        output y = sum(expval(Z(q[v])) for v in g.nodes)
    """)
    assert model.check(seed=seed).exit_code == 1


def test_a_condition_on_a_measurement(both_ways):
    both_ways("""
        set site = 8
        input x: real(1, 2)[site]
        qubits q[site]
        symmetry relabel = S(site)
        circuit { ry(x[i]) q[i] for i in site }
        output y = sum(x[<<i|0>>] * relu(expval(Z(q[i])) - 0.9) for i in site)  # breaks relabel
    """)


def test_one_entry_of_a_table(both_ways):
    both_ways("""
        input g { nodes { z: 0..15 } }
        qubits q[g.nodes]
        symmetry relabel = S(g.nodes)
        define J[a in 16, b in 16] = a * b / 100<<| + (a == 13 and b == 2)>>
        circuit {
            rxx(J[e.source.z, e.target.z]) q[e.source], q[e.target] for e in g.edges  # breaks relabel
        }
        output y = sum(expval(Z(q[v])) for v in g.nodes)
    """)


def test_one_entry_of_a_large_table(both_ways):
    both_ways("""
        set site = 6; set label = 0..19
        input x: label[site]
        symmetry shift = C(site)
        define T[a in label, b in label, c in label] = 1 if (a == 3 and b == 17 and c == 11) else 0
        output y = sum(<<1|i>> * T[x[i], x[(i + 1) % 6], x[(i + 2) % 6]] for i in site)  # breaks shift
    """)


def test_a_rare_board_among_the_symmetric_ones(both_ways):
    both_ways("""
        set cell = grid(5, 5); set piece = [empty, pawn, rook, king, queen]
        input b: piece[cell]
        symmetry square = D4(cell)
        define rare = prod(b[j] == b[24 - j] for j in cell) == 1 and sum(b[j] == king for j in cell) == 2
        output y = sum(<<1|i * i>> for i in cell if rare and b[i] == king)  # breaks square
    """)


def test_a_branch_that_no_sample_takes_is_named(judge):
    report = judge(REALS.format("1 if norm(x) < -1 else 0").replace("<<i|0>>", "0").replace("# breaks", "#"))
    assert "a branch was never checked" in [warning.title for warning in report.warnings]


@pytest.mark.parametrize(
    "condition",
    [
        "len(g.edges) == 2",
        "len(g.edges) == 6",
        "len(g.edges) == 14",
        "len(g.edges) == 11 and len(g.nodes) == 4",
    ],
)
def test_any_number_of_directed_edges(both_ways, condition):
    both_ways(GRAPH.format(f"1 if {condition} else 0").replace("input g {", "input g { directed = true;"))


@pytest.mark.parametrize("angle", ["(v / 100) ** 12", "(v / 1000) ** 20"])
def test_an_index_that_shows_only_on_large_graphs(judge, angle):
    judge(GRAPH.format(angle).replace("<<v|0>>", "v"))


@pytest.mark.parametrize("count", ["len(g.nodes)", "degree[v]"])
def test_a_power_that_shows_only_on_large_graphs(both_ways, count):
    both_ways(GRAPH.format(f"({count} / 500) ** 12"))


def test_keys_that_tie_together_only_at_different_inputs(both_ways):
    both_ways("""
        set site = 3
        input x: real[site]
        input u: real[site]
        qubits q[site], hub
        symmetry relabel = S(site)
        circuit {
            for i in site ordered by (x[i] + 0.371 * u[i], <<u[i] ** 3|cos(u[i] + 0.113)>>) {
                rot(x[i], u[i], 1) hub  # breaks relabel
            }
        }
        output y = expval(Z(hub))
    """)


@pytest.mark.parametrize(("kind", "rare"), [("many", "0"), ("positive real", "3.5")])
def test_a_rare_term_of_a_claim_on_outputs_is_tried_with_other_inputs(load, kind, rare):
    # The gates never commute with the swap, and the output differs only if x does.
    model = load(f"""
        set site = 2; set level = 0..1; set many = 0..9
        input x: level[site]
        input u: {kind}[site]
        qubits q[site]
        symmetry swap = S(site) on outputs
        circuit {{ ry(1 + x[i]) q[i] for i in site; rz(1) q[0] }}
        output y = expval(Z(q[0])) if u[0] == {rare} and u[1] == {rare} else 0
    """)
    assert [model.check(seed=seed).exit_code for seed in range(4)] == [1] * 4
