"""The tables of the native kernel. Its circuit is phases and Hadamard transforms in turn."""

from typing import NamedTuple

PANEL = 6
"""A matrix is stored in panels of this many columns."""


class TapeStep(NamedTuple):
    """exp(-i Σ angle · diagonal) over a range of terms, and then one gate on each wire of a register.

    The gate is the product of the terms from `first_turn` to `stop`, or H if there are none. A term is a
    column of the angles, and the place in the table of numbers where its diagonal or its axis begins.
    """

    first_term: int
    first_turn: int
    stop: int
    length: int
    """The register's n + 1, or 0 for no gate."""
    stride: int
    matrix: int
    """Where the register's folded matrices begin."""
