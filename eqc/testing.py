"""Symmetry checks for a test suite."""

from pathlib import Path
from typing import Any

from eqc.api.model import Model, load
from eqc.check.report import Report


def assert_equivariant(subject: Model | Report | str | Path, *symmetries: str, **options: Any) -> Report:
    """Fail, with the report as the message, unless the named symmetries hold; by default all of them.

    The subject is a model, a spec's path or name, or a report from `check_circuit`. The options are those of
    `Model.check`. An undecided symmetry fails, and so does a model that claims none.

    >>> assert_equivariant("lih").ok
    True
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    if isinstance(subject, Report):
        report = subject
    else:
        report = (subject if isinstance(subject, Model) else load(subject)).check(**options)
    if not report.symmetries or not set(symmetries) <= set(report.symmetries):
        wanted = ", ".join(sorted(set(symmetries) - set(report.symmetries)))
        raise AssertionError(f"{report.name} claims no symmetry {wanted}".rstrip())
    if not all(report.symmetries[name].holds for name in symmetries or report.symmetries):
        raise AssertionError(str(report))
    return report
