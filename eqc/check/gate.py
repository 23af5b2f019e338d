"""The requirement for compiling or training: every claim holds, unless the user goes on unchecked."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from eqc.check.findings import WORST_FIRST, Finding
from eqc.check.report import Report, Verdict
from eqc.diagnostics import Diagnostic, EqcError
from eqc.ir.program import Program

Check = Callable[[], Report]


class UnprovenError(EqcError):
    """A claim is violated or undecided. `report` says which."""

    def __init__(self, report: Report, done: str) -> None:
        super().__init__(
            f"nothing was {done}, because {unproven_text(verdicts_of(report))}", help=_go_on(done)
        )
        self.report, self.exit_code = report, report.exit_code

    def __str__(self) -> str:
        return f"{self.report}\n{self.diagnostic}"


def require_claims(program: Program, checks: Iterable[Check], done: str, unchecked: bool) -> Report:
    """The report of `eqc check`, if that would exit with 0. Otherwise, an error with the same exit code.

    With `unchecked` there is no error, and a spec that is undefined leaves its claims undecided.
    """
    try:
        report = combined(checks)
    except EqcError as error:
        if not unchecked:
            error.add(f"nothing was {done}; {_go_on(done)}")
            raise
        verdicts = {name: unmeasured(name, None, error.diagnostic) for name in program.symmetries}
        return Report(program.name, 0, verdicts)
    if not (report.ok or unchecked):
        raise UnprovenError(report, done)
    return report


def combined(checks: Iterable[Check]) -> Report:
    """The worst verdict on each symmetry. As within one check, a violation outweighs an undefined value."""
    reports, errors = [], []
    for check in checks:
        try:
            reports.append(check())
        except EqcError as error:
            errors.append(error)
    if errors and not any(False in verdicts_of(report).values() for report in reports):
        raise errors[0]
    worst = {
        name: min((r.symmetries[name] for r in reports), key=lambda v: WORST_FIRST.index(v.holds))
        for name in reports[0].symmetries
    }
    warnings = {(w.title, w.span): w for report in reports for w in report.warnings}
    conditions = dict.fromkeys(condition for report in reports for condition in report.conditions)
    return replace(reports[0], symmetries=worst, warnings=(*warnings.values(),), conditions=(*conditions,))


def verdicts_of(report: Report) -> dict[str, bool | None]:
    return {name: verdict.holds for name, verdict in report.symmetries.items()}


def unproven_text(verdicts: Mapping[str, bool | None]) -> str:
    words = {False: "violated", None: "undecided"}
    return " and ".join(
        f"symmetry '{name}' is {words[holds]}" for name, holds in verdicts.items() if not holds
    )


def unmeasured(name: str, holds: bool | None, cause: Diagnostic) -> Verdict:
    return Verdict(name, Finding(holds), {}, 0, 0, (cause,))


def _go_on(done: str) -> str:
    return f"with --unchecked (in Python, unchecked=True) it is {done} all the same"
