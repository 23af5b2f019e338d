"""A sample to try, with what the checker should know about it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from eqc.samples.encode import Batch
from eqc.samples.weights import Weights
from eqc.symmetry.elements import GroupElement

Place = Callable[[int], str]
"""Names one of the user's samples by its position."""
Elements = tuple[tuple[str, GroupElement], ...]
"""Group elements, each with the name of its symmetry."""


@dataclass(frozen=True, eq=False)
class Case:
    sample: Batch
    """Encoded, with no sample axis and no padding."""
    extreme: bool = False
    """Its numbers may be so large or small that they overflow, through no fault of the spec."""
    searched: bool = False
    """The search found it, at the first draw of the weights. It may be of no interest at others."""
    place: str | None = None
    """Where it comes from, if it is one of the user's samples."""
    special: bool = False
    """It is an extra, to be tried if the budget allows."""
    degenerate: bool = False
    """Its reals are tied on purpose, so the model may be undefined there, as where two atoms meet."""
    weights: Weights = field(default_factory=dict)
    """Those that are not drawn at random."""
    elements: Elements = ()
    """Those to try first."""
