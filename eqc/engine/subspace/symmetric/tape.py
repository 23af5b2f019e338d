"""The tables of the native kernel. Its circuit is phases and Hadamard transforms in turn."""

from typing import NamedTuple

PANEL = 6
"""A matrix is stored in panels of this many columns."""


class TapeStep(NamedTuple):
    """exp(-i Σ angle · diagonal) over a range of terms, and then H on one register unless `length` is 0."""

    first_term: int
    stop_term: int
    length: int
    stride: int
    matrix: int
    """Where the register's folded matrices begin."""
