"""A distance is positive exactly where its branch is taken, which the evaluator decides on its own."""

import numpy as np
import pytest

from eqc.check.inputs.watchpoints import watchpoints
from eqc.check.observers import Trace
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis
from eqc.samples.dry_run import dry_run


def distances_and_values(program, kind):
    """For the outermost watchpoint of this kind, at 400 random samples."""
    rng, rows, trace = np.random.default_rng(0), Axis("sample", 400), Trace()
    batch = {"k": rng.integers(3, size=(400, 4)), "x": rng.normal(size=(400, 4))}
    dry_run(Scope(program, {}, batch, rows, observer=trace))
    point = next(point for point in watchpoints(program) if point.kind == kind)
    return point.read(trace).spread([rows]), trace.value(point.expr).spread([rows])


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("condition", "k[0] <= k[1]"),
        ("condition", "k[0] != 1 and x[0] > x[1] and not k[2] == k[3]"),
        ("condition", "x[0] < -1 or (k[0] >= 2 and k[1] < 2) or not (k[2] > 0 or x[3] >= 0)"),
        ("product", "k[0] * relu(x[1]) * (k[2] == 1)"),
        ("product", "prod(k[i] for i in 4 if x[i] > 0 or i == 0)"),
        ("product", "min(k[i] * (x[j] > -1) for i in 2, j in 3)"),
    ],
)
def test_the_sign_says_whether_the_branch_is_taken(load, kind, value):
    model = load(f"set level = 0..2\ninput k: level[4]\ninput x: real[4]\noutput y = {value}")
    distances, values = distances_and_values(model.program, kind)
    assert 0 < np.count_nonzero(values) < len(values)
    np.testing.assert_array_equal(distances > 0, values != 0)
