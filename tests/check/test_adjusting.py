"""The observer that changes values, on expressions whose values are known."""

import numpy as np
import pytest

from eqc.check.observers import Adjuster
from eqc.check.residue import residue_clearer
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.scope import Scope
from eqc.ir.expressions import Call, Reduce

X = np.array([0.1, 0.2, -0.3, 5.0])


@pytest.fixture
def value(load):
    def evaluated(expression, observer):
        text = f"input x: real[4]\ndefine f(a) = a + sum(a * k for k in 3 if k)\noutput y = {expression}"
        return evaluate_outputs(Scope(load(text).program, {}, {"x": X}, observer=observer))["y"].data

    return evaluated


@pytest.mark.parametrize(
    "expression",
    [
        "sum(x[i] for i in 4 if x[i] > 0)",
        "mean(x[i] * x[j] for i in 4, j in 4 if i < j)",
        "sum(mean(x[j] for j in 0..i) if x[i] > 0 else 1 for i in 4)",
        "sum(mean(2.5 for j in 4 if j > i) for i in 4)",
        "sum(f(x[i] - 1) for i in 4)",
    ],
)
def test_a_value_can_be_computed_again_from_its_operands(value, expression):
    seen = []

    def again(evaluated):
        seen.append(evaluated.expr)
        if isinstance(evaluated.expr, Reduce):
            return evaluated.total(*evaluated.operands)
        assert isinstance(evaluated.expr, Call)
        return evaluated.called_with(*evaluated.operands)

    assert value(expression, Adjuster(again)) == pytest.approx(value(expression, None), abs=1e-15)
    assert any(isinstance(expr, Reduce) for expr in seen)


@pytest.mark.parametrize(
    "zero", ["x[0] + x[1] + x[2]", "sum(x[i] for i in 4 if i < 3)", "mean(x[i] for i in 3)"]
)
def test_residue_is_cleared_and_a_small_value_is_not(value, zero):
    assert value(f"sign({zero})", None) == 1
    assert value(f"sign({zero})", residue_clearer()) == 0
    assert value(f"sign({zero} - 1e-20)", residue_clearer()) == -1
