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


class Band(NamedTuple):
    """⟨k + shift| P |k⟩, for the part P of a read that is on one register. A read's bands stand together."""

    read: int
    factor: int
    """It counts the read's registers from 0."""
    length: int
    stride: int
    shift: int
    entries: int
    """Where they begin in the table of numbers, with real and imaginary parts in turn."""
