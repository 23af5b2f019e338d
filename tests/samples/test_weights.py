import numpy as np

import eqc
from eqc.samples.weights import frozen_entries, initial_weights


def test_initial_values_and_frozen_entries():
    program = eqc.loads(
        """eqc 1
        param a[i in 1..3, 2] = [i, -i] frozen if i == 2
        param b[4000] = normal(3, 0.5) frozen
        param c[4000] = uniform(-2, -1)""",
        "spec.eqc",
    ).program
    weights, frozen = initial_weights(program, seed=4), frozen_entries(program)
    assert weights["a"].tolist() == [[1, -1], [2, -2], [3, -3]]
    np.testing.assert_allclose(
        [weights["b"].mean(), weights["b"].std(), weights["c"].mean()], [3, 0.5, -1.5], atol=0.03
    )
    assert frozen["a"].tolist() == [[False] * 2, [True] * 2, [False] * 2]
    assert frozen["b"].all() and not frozen["c"].any()
    assert not np.array_equal(weights["b"], initial_weights(program, seed=5)["b"])
