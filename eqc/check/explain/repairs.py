"""How a candidate repair is tested: on the trials that failed, and then by a whole check."""

from collections.abc import Callable, Sequence

from eqc.check.instance import CheckedInstance
from eqc.check.symmetry_check import Failure
from eqc.diagnostics import EqcError
from eqc.ir.program import Program
from eqc.samples.weights import Weights

Verify = Callable[[Program, Callable[[Weights], Weights]], bool]
"""Whether the symmetry holds for a program, with its random weights passed through a function."""


def passes(failures: Sequence[Failure], change: Callable[[CheckedInstance], CheckedInstance]) -> bool:
    """Whether the trials that failed now pass: a quick test before the full one."""
    for trial in dict.fromkeys(failure.trial for failure in failures):
        try:
            if not all(finding.holds for finding in trial.on(change(trial.before)).findings().values()):
                return False
        except EqcError:
            return False
    return True
