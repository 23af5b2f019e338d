"""The options of `check`."""

import pytest

import eqc
from eqc.check.checker import check

UNTIED = """
    set site = 3
    input x: real[site]
    qubits q[site]
    symmetry relabel = S(site)
    symmetry count = U(1) as sum(Z(q[i]) for i in site)
    circuit { rz(i * x[i]) q[i] for i in site }
    output y = expval(sum(Z(q[i]) for i in site))
"""


def test_without_explanations_the_verdicts_are_the_same_and_come_sooner(load):
    program = load(UNTIED).program
    full, bare = check(program), check(program, explain=False)
    for report in (full, bare):
        assert {name: v.holds for name, v in report.symmetries.items()} == {"relabel": False, "count": True}
    assert full.diagnostics
    assert not bare.diagnostics
    assert bare.symmetries["relabel"].trials == 1 < full.symmetries["relabel"].trials


@pytest.mark.parametrize("count", [0, -1])
def test_a_check_of_no_samples_is_refused_and_does_not_pass(load, count):
    with pytest.raises(eqc.EqcError, match="at least one sample"):
        check(load(UNTIED).program, samples=[{"x": [0.1, 0.2, 0.3]}], limit=count)
