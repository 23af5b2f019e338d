"""The result of a comparison: whether it holds, how far apart the two sides are, and how that is known."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeVar, get_args

from eqc.limits import TOLERANCE

T = TypeVar("T")

ENCODING = "encoding "
"""The prefix of an encoding's name among the parts of a model."""
CALLED = "circuit "
"""The prefix of a called circuit's name."""
_PARTS = ("action", "state", ENCODING, "circuit", "observables", "outputs")

Evidence = Literal["simulation", "certificate", "witness", "none"]
_WEAKEST_LAST = get_args(Evidence)
WORST_FIRST = (False, None, True)
"""The values of `Finding.holds`: violated, undecided, holds."""


class TooLargeError(Exception):
    """The work would exceed a budget, so the finding that needed it is undecided."""


@dataclass(frozen=True)
class Finding:
    """`holds` is None if undecided, and `residual` is None where nothing could be measured."""

    holds: bool | None
    residual: float | None = None
    evidence: Evidence = "none"
    tolerance: float = TOLERANCE
    opens: tuple[tuple[int, int], ...] | None = None
    """If a certificate failed, the key of the first segment that did not cancel."""

    def __and__(self, other: "Finding") -> "Finding":
        """The conjunction: violated if either is, else undecided if either is, and else a pass.

        >>> (EXACT & UNDECIDED).holds, (UNDECIDED & measured(0.5, "witness")).holds
        (None, False)
        """
        first, second = sorted((self, other), key=lambda f: (WORST_FIRST.index(f.holds), -(f.residual or 0)))
        if first.holds != second.holds:
            return first
        weakest = max(first.evidence, second.evidence, key=_WEAKEST_LAST.index)
        residual = second.residual if first.residual is None else first.residual
        return replace(first, residual=residual, evidence=weakest if first.holds else first.evidence)


UNDECIDED = Finding(None)
EXACT = Finding(True, 0.0, "simulation")
IMPLIED = Finding(True, None, "certificate")
"""A pass by argument, with nothing measured."""


def measured(residual: float, evidence: Evidence, tolerance: float = TOLERANCE) -> Finding:
    """The finding for a residual. A NaN does not pass."""
    return Finding(bool(residual <= tolerance), float(residual), evidence, tolerance)


def in_order(by_part: Mapping[str, T]) -> dict[str, T]:
    """In the order that the parts have in a model."""
    return dict(sorted(by_part.items(), key=lambda item: [item[0].startswith(p) for p in _PARTS].index(True)))


def short(tolerance: float) -> str:
    """A tolerance as the reports print it, such as 1e-9."""
    return f"{tolerance:.0e}".replace("e-0", "e-")
