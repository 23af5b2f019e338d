"""How large a state vector is, and how many of them an executor needs."""

from typing import NamedTuple

MAX_WIRES = 30
"""A word's masks are 32-bit integers."""
AMPLITUDE_BYTES = 16


class Footprint(NamedTuple):
    """The state vectors that a value and its gradient take: a fixed number, and more for each sample."""

    fixed: int
    per_sample: int
