"""Deliberate breaks and product formulas: the rest holds, and the size is the real one."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import eqc
from eqc.cli.main import main

SPEC = """
    set site = 2
    input x: real[site]
    qubits q[site]
    symmetry exchange = S(site)
    param tilt = 0.01
    circuit {
        ry(x[i]<<| + 1e-6 * i>>) q[i] for i in site  # breaks exchange
        breaks exchange within 0.1 { ry(tilt) q[0] }
    }
    output y = sum(expval(Z(q[i])) for i in site)
"""
RIGHT = SPEC.replace("<<| + 1e-6 * i>>", "")


def change(x, tilt):
    return abs(np.cos(x[0] + tilt) + np.cos(x[1]) - np.cos(x[1] + tilt) - np.cos(x[0]))


def test_the_rest_must_still_hold(both_ways):
    right, _ = both_ways(SPEC)
    assert right.symmetries["exchange"].breaking.size > 0.1


@pytest.mark.parametrize(("tilt", "code"), [(0.01, 0), (0.5, 1)])
def test_the_size_at_given_weights_meets_its_bound_or_fails(load, tilt, code):
    report = load(RIGHT).check(params={"tilt": tilt, "_scale_y": 3.0}, data=[{"x": [0.3, 1.9]}])
    assert report.symmetries["exchange"].breaking.size == pytest.approx(3 * change([0.3, 1.9], tilt))
    assert report.exit_code == code


def test_a_break_excuses_only_the_symmetries_it_names(judge):
    judge("""
        set site = 2
        qubits q[site]
        symmetry exchange = S(site)
        symmetry number = U(1) as Z(q[0]) + Z(q[1])
        circuit {
            breaks exchange {
                rx(0.1) q[0]  # breaks number
            }
        }
        output y = expval(Z(q[0]) + Z(q[1]))
    """)


@pytest.mark.parametrize("order", [1, 2])
def test_a_product_formula_is_judged_exact_and_its_error_falls_with_its_order(judge, order):
    text = """
        const steps = 1
        set site = 4
        qubits q[site]
        symmetry shift = C(site)
        state {{ h q[i] for i in site }}
        circuit {{
            evolve(0.2 * sum(Z(q[i]) * Z(q[(i + 1) % 4]) + X(q[i]) for i in site), steps=steps, order={})
        }}
        output y = sum(expval(X(q[i])) for i in site)
    """.format(order)  # noqa: UP032
    coarse, fine = (judge(text, steps=steps).symmetries["shift"].breaking.size for steps in (8, 16))
    assert coarse / fine == pytest.approx(2**order, rel=0.05)


def test_a_run_is_checked_at_its_weights_on_its_data(load, tmp_path):
    x = np.random.default_rng(0).normal(size=(20, 2))
    rows = np.column_stack([x, np.cos(x[:, 0] + 0.5) + np.cos(x[:, 1])])
    np.savetxt(tmp_path / "data.csv", rows, delimiter=",", header="x_0,x_1,y", comments="")
    settings = "train { epochs = 30; learning_rate = 0.03; refine = 0; scaling = none }"
    run = load(RIGHT + settings).train(tmp_path / "data.csv", tmp_path / "run")
    result = CliRunner().invoke(main, ["check", str(tmp_path / "run"), "--json"], catch_exceptions=False)
    found = json.loads(result.stdout)["symmetries"]["exchange"]
    assert found["break"]["size"] == pytest.approx(change(x.T, float(run.params["tilt"])).max())
    assert (result.exit_code, found["holds"], found["parts"]["circuit"]["holds"]) == (1, False, True)


def test_weights_of_the_wrong_shape_are_refused(load):
    with pytest.raises(eqc.EqcError, match="'tilt'"):
        load(RIGHT).check(params={"tilt": np.zeros(2)})
