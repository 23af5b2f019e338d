"""The format of a tape, for any kernel that reads one.

A Pauli word is the masks (x, z) of eqc.portable.paulis. The empty word stands for a gate that is switched
off. A slot is a position in a sample's row of angles. The reads have the slots after the last angle.
"""

from typing import NamedTuple

# The kinds of row.
ROTATION = 0  # exp(-i θ P)
AXIS_ANGLE = 1  # exp(-i v·σ) on the word's one wire, with v in three slots
TERM = 2  # one term of a Hamiltonian
EVOLVE = 3  # exp(-i H) for the terms just before it
READ = 4  # one word whose expectation is wanted

# The roles of a slot, which say what a kernel derives from its angle.
PLAIN_SLOT, ROTATION_SLOT, AXIS_ANGLE_SLOT = range(3)


class TapeRow(NamedTuple):
    """Unless `own` is -1, each sample has its own word, at that position in its row of words."""

    kind: int
    x: int
    z: int
    own: int
    slot: int
    negations: int
