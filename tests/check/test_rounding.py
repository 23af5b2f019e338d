"""Rounding is told apart from faults at any scale, and undefined values are errors."""

import numpy as np
import pytest

import eqc
from eqc.check.findings import measured

SPEC = """
    set site = 3
    input r: position[site]
    qubits q[site]
    symmetry all = T(3) * SO(3) * S(site)
    param w = 1
    define centre = mean(r[i] for i in site)
    define z = sum(expval(Z(q[i])) for i in site)
    circuit {{
        ry({angle} * norm(r[i] - centre)) q[i] for i in site
        rxx(w) q[i], q[j] for (i, j) in pairs(site)
    }}
    output y = {output}  # breaks all
"""


@pytest.mark.parametrize(
    "output",
    [
        "1e-15 * (z<<| + 1e-6 * expval(Z(q[0]))>>)",
        "1e15 * (z<<| + 1e-6 * expval(Z(q[0]))>>)",
        "-2079.4 + z<<| + 1e-6 * expval(Z(q[0]))>>",
        "1e7 + z<<| + 1e-6 * expval(Z(q[0]))>>",
        "1e6 * (z - expval(Z(q[2]) + Z(q[1]) + Z(q[0])))<<| + 1e-4 * r[0][0]>>",
        "dot(r[0] - r[1], cross(r[0] - r[1], r[2] - r[1]))<<| + 1e-6 * r[0][0]>>",
    ],
)
def test_outputs_of_any_size(both_ways, output):
    both_ways(SPEC.format(angle="w", output=output))


def test_one_large_entry_hides_no_fault_in_another(both_ways):
    both_ways("""
        set site = 3
        input x: real[site]
        symmetry relabel = S(site)
        output y[i in site, j in site] = x[i] - 1e9 if i == j else x[j]<<| + 1e-6 * x[0]>>  # breaks relabel
    """)


def test_exact_numbers_that_cancel_in_another_order(judge):
    judge("""
        set site = 6
        input k: [0, 1, 2][site]
        symmetry relabel = S(site)
        param w = 1
        output y = w * sum([0.1, 0.2, -0.3][k[i]] for i in site)
    """)


def test_large_angles_raise_the_tolerance_and_say_so(load):
    verdict = load(SPEC.format(angle="1e8", output="z")).check().symmetries["all"]
    assert verdict.holds
    assert verdict.finding.tolerance > verdict.residual > 1e-9


def test_angles_past_all_precision_are_undecided(load):
    assert load(SPEC.format(angle="1e14", output="z")).check().exit_code == 3


def test_residuals_are_linear_in_the_fault():
    text = eqc.load("tsp").spec.to_yaml()
    edited = (
        text.replace("beta[d] * free[i]", f"beta[d] * free[i] + {size} * i") for size in (1e-4, 1e-6, 1e-8)
    )
    residuals = [eqc.loads(spec).check().symmetries["relabel"].parts["circuit"].residual for spec in edited]
    assert np.allclose(np.divide(residuals[:-1], residuals[1:]), 100, rtol=1e-2)


def test_nan_never_passes():
    assert measured(float("nan"), "simulation").holds is False
    assert (measured(0.0, "simulation") & measured(float("nan"), "simulation")).holds is False


ONE_INPUT = """
    set site = 2
    input x: {}[site]
    qubits q[site]
    symmetry exchange = S(site)
    param w = 0.5
    circuit {{ ry({}) q[i] for i in site }}
    output y = {}
"""
MEAN = "expval(Z(q[0]) + Z(q[1]))"


@pytest.mark.parametrize(
    ("narrow", "angle", "output", "culprit"),
    [
        ("positive real", "log(x[i])", MEAN, "log(x[i])"),
        ("real(-1, 1)", "2 * acos(x[i])", MEAN, "acos(x[i])"),
        ("real(0, 1)", "1 if sqrt(x[i]) > 0.5 else 0", MEAN, "sqrt(x[i])"),
        ("positive real", "x[i]", "sqrt(x[0]) + sqrt(x[1])", "sqrt(x["),
    ],
)
def test_undefined_is_an_error_outside_the_domain_and_fine_inside(load, narrow, angle, output, culprit):
    assert load(ONE_INPUT.format(narrow, angle, output)).check().ok
    with pytest.raises(eqc.EqcError, match="undefined") as error:
        load(ONE_INPUT.format("real", angle, output)).check()
    assert error.value.diagnostic.span.text.startswith(culprit)


def test_weights_are_narrowed_until_the_spec_is_defined(load):
    report = load(ONE_INPUT.format("real", "sqrt(w) * sqrt(1 - w) * x[i]", MEAN)).check()
    assert report.ok
    assert "between 0 and 1" in report.warnings[0].title


def test_overflow_at_extreme_samples_is_not_the_specs_fault(load):
    assert load(ONE_INPUT.format("real", "1 / (1 + 1 / exp(-x[i] ** 4))", MEAN)).check().ok


def test_a_readout_that_only_the_reachable_states_allow(load):
    output = "log(expval(Z(q[0]))) + log(expval(Z(q[1])))"
    assert load(ONE_INPUT.format("real(-1, 1)", "x[i]", output)).check().ok


def test_the_seed_decides_everything():
    model = eqc.load("water_untied", depth=1)
    first, again, other = (model.check(seed=seed) for seed in (3, 3, 0))
    assert first.to_json() == again.to_json()
    assert first.symmetries["exchange"].residual != other.symmetries["exchange"].residual


STEEP = """
    set H = 3
    input b: vector[H]
    qubits q[H]
    symmetry rotation = SO(3)
    define steep(u, v) = {}
    circuit {{
        rx(sum(steep(b[h], b[k]) for k in H){}) q[h] for h in H  # breaks rotation
    }}
    output y = sum(expval(Z(q[h])) + steep(b[h], -0.7 * b[h]) for h in H)
"""


@pytest.mark.parametrize(
    ("seed", "steep"),
    list(
        enumerate(
            [
                "sqrt(abs(dot(u, u) * dot(v, v) - dot(u, v) ** 2))",
                "norm(cross(u, 0.3 * v)) ** 0.25",
                "acos(clip(dot(u, v) / norm(u) / norm(v), -1, 1))",
                "asin(clip(dot(u / norm(u), v / norm(v)), -1, 1))",
                "sign(dot(u, cross(u, v)))",
                "norm(cross(u, v / 3)) / (norm(cross(u, v / 3)) + 1e-12)",
                "1 if dot(u, v) < norm(u) * norm(v) else 0",
                "floor(2 * dot(u, v) / norm(u) / norm(v))",
                "atan2(dot(u, cross(u, v)), -1)",
            ]
        )
    ),
)
def test_a_steep_function_neither_magnifies_rounding_nor_hides_a_small_fault(load, seed, steep):
    data = [{"b": b} for b in np.random.default_rng(seed).normal(size=(2, 3, 3))]
    right, wrong = (
        load(STEEP.format(steep, fault)).check(data=data).symmetries["rotation"]
        for fault in ("", " + 1e-8 * b[h][0]")
    )
    assert (right.holds, right.finding.tolerance) == (True, 1e-9)
    assert (wrong.holds, wrong.parts["circuit"].tolerance, wrong.line) == (False, 1e-9, 8)


def test_keys_that_differ_only_by_rounding_are_tied(load):
    model = load("""
        set H = 3
        input b: vector[H]
        qubits q[1]
        symmetry rotation = SO(3)
        circuit { for h in H ordered by norm(b[h]) { rx(h + 1) q[0]; ry(1) q[0] } }
        output y = expval(Z(q[0]))
    """)
    assert model.check(data=[{"b": 0.7 * np.eye(3)}] * 3).ok


def test_a_tie_that_rounding_could_tip_excuses_no_fault(load):
    model = load("""
        set site = 4
        input x: real[site]
        input u: real[site]
        symmetry mirror { generator { sets { site[i] = 3 - i } } }
        define lean = sum(x[i] * (i - 1.5) for i in site)
        output y = u[0] if lean > 0 else u[3]
    """)
    assert model.check(data=[{"x": [0.1, 0.7, 0.2, 0.3], "u": [1, 2, 3, 4]}]).ok
    assert model.check(data=[{"x": [np.pi, np.e, np.e, np.pi], "u": [1, 2, 3, 4]}]).exit_code == 1


@pytest.mark.parametrize("sign", ["", "-"])
def test_rounding_that_a_maximum_keeps_on_one_side_only(judge, sign):
    # Each spin of a singlet has the expectation zero, so the output is nothing but rounding.
    judge(f"""
        input x: vector
        input axis: vector
        qubits a, b
        symmetry turn = SO(3) as spin(a, b)
        state {{ singlet a, b }}
        circuit {{ rv(axis) a }}
        output y = maximum(0, {sign}expval(x[0] * X(a) + x[1] * Y(a) + x[2] * Z(a)))
    """)
