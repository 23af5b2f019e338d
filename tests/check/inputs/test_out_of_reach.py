"""Branches that only a graph of thousands of nodes would take."""

import pytest

SPEC = """
    input g {{ nodes {{ z: 1..9 }} }}
    symmetry relabel = S(g.nodes)
    define degree[v in g.nodes] = sum(1 for arc in g.arcs if arc.source == v)
    output y = sum(v.z * ({}) for v in g.nodes)
"""


@pytest.mark.parametrize(
    "factor",
    [
        "v < 3000",
        "v / 1000 < 3",
        "relu(v - 3000)",
        "v // 2000",
        "tanh(3000 - v)",
        "v if len(g.nodes) > 5000 else 1",
        "v if degree[v] == 2000 else 1",
    ],
)
def test_one_that_breaks_the_symmetry_is_no_pass(load, factor):
    report = load(SPEC.format(factor)).check()
    assert report.exit_code == 3
    assert report.symmetries["relabel"].diagnostics[0].span.text in factor


@pytest.mark.parametrize(
    "factor",
    [
        "(v < 3000) + (v > 2999)",
        "(v < 8) + (v >= 8 and v < 3000) + (v >= 3000)",
        "2 if len(g.nodes) > 5000 else 1",
        "v if degree[v] < 0 else 1",
        "v if v.z > 20 else 1",
        "v if v >= len(g.nodes) else 1",
    ],
)
def test_one_that_is_symmetric_or_dead_holds_with_a_warning(load, factor):
    report = load(SPEC.format(factor)).check()
    assert report.exit_code == 0
    assert "a branch was never checked" in [warning.title for warning in report.warnings]
