"""The checker's verdicts against the oracle's, and tables of the outcomes."""

from eqc.check.checker import check

RIGHT, WRONG = ("passed", "caught"), ("missed", "false alarm")
OUTCOMES = (*RIGHT, *WRONG, "undecided")


def check_verdicts(model):
    """It ends at the first violation, with no diagnosis or warning. No verdict depends on those."""
    return check(model.program, explain=False)


def check_by_certificate(model):
    """The same, as a model too wide to simulate would get it."""
    return check(model.program, explain=False, simulate=False)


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
