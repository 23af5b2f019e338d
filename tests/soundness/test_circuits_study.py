"""A slice of the study of SDK circuits, and its oracle on scripts whose truth is known."""

import pytest

from benchmarks.soundness.circuits import examine
from benchmarks.soundness.script_oracle import truth
from benchmarks.soundness.scripts import RING, SITES, Script


@pytest.mark.parametrize(("seed", "outcome"), [(3, "caught"), (14, "caught"), (18, "caught"), (34, "passed")])
def test_the_checker_agrees_with_the_oracle(seed, outcome):
    assert examine(seed)[1:] == (outcome, outcome == "caught")


@pytest.mark.parametrize(
    ("line", "holds"),
    [
        (RING + "{rzz(w[0]; i, j)}", True),
        (RING + "{cx(; i, j)}", False),
        ("i = int(np.argmax(x)); {rx(w[0]; i)}", False),
        ("{rx(1e-6; 0)}", False),
    ],
)
def test_the_oracle_on_known_scripts(line, holds):
    assert truth(Script("ring", "qiskit", 3, "C", [SITES + "{ry(x[i]; i)}", line]), seed=0) is holds
