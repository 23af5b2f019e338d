"""The checker's verdicts against the oracle's, and tables of the outcomes."""

from contextlib import contextmanager
from unittest.mock import patch

from eqc.check import checker, symmetry_check, trial
from eqc.check.explain import verdicts

RIGHT, WRONG = ("passed", "caught"), ("missed", "false alarm")
OUTCOMES = (*RIGHT, *WRONG, "undecided")


@contextmanager
def verdicts_only():
    """Checks end at the first violation, with no diagnosis or warning. No verdict depends on those."""
    wants_more = symmetry_check.SymmetryCheck.wants_more.fget
    with (
        patch.object(
            symmetry_check.SymmetryCheck, "wants_more", property(lambda e: not e.failures and wants_more(e))
        ),
        patch.object(verdicts, "_diagnosed", lambda verdict, *_: verdict),
        patch.object(checker._Checker, "_warnings", lambda *_: ()),
    ):
        yield


def check_by_certificate(model):
    """The check as a model too wide to simulate would get it."""
    with patch.multiple(trial, QUICK_SIMULATION=0, END_TO_END_BUDGET=0, SIMULATION_BUDGET=0):
        return model.check()


def score(truth, report):
    """A spec is right only if each of its symmetries is."""
    pairs = {(holds, report.symmetries[name].holds) for name, holds in truth.items()}
    if (False, True) in pairs or (True, False) in pairs:
        return "missed" if (False, True) in pairs else "false alarm"
    if any(verdict is None for _, verdict in pairs):
        return "undecided"
    return "caught" if (False, False) in pairs else "passed"


def table(corner, rows, columns, counts):
    """In Markdown, from `counts[row][column]`."""
    lines = [(corner, *columns), ["---"] * (1 + len(columns))]
    lines += [(row, *(str(counts[row][column]) for column in columns)) for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
