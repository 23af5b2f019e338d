"""Warnings that must not be given. Those that must are among the golden diagnostics."""

import pytest


@pytest.mark.parametrize("faint", ["prod(expval(Z(q[i])) ** 3 / 50 for i in site)", "(m / 20) ** 25"])
def test_a_faint_readout_still_depends_on_its_input(load, faint):
    report = load(f"""
        set site = 10
        input x: real[site]
        qubits q[site]
        symmetry shift = C(site)
        circuit {{ ry(x[i]) q[i] for i in site }}
        define m = mean(expval(Z(q[i])) for i in site)
        output y = 1 + {faint}
    """).check()
    assert not report.warnings
