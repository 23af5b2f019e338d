"""The rows of a network's tape, which both JAX's side and the kernels read."""

from typing import NamedTuple

ROTATION, MATRIX, STATE, READ = range(4)
"""exp(-iθP), a dense unitary, a factor of the initial state, and a Pauli string to read."""

X, Y, Z = 1, 2, 3

ONE, EIGHTH_TURN = range(2)
"""Each sample's table of complex numbers begins with 1 and exp(iπ/4)."""
CONSTANTS = 2


class TapeRow(NamedTuple):
    kind: int
    slot: int
    """Where its complex numbers begin: exp(iθ), a matrix by rows, or amplitudes. The first wire is the most
    significant."""
    inverted: int
    first_code: int
    codes: int
    """Where its codes begin, and how many there are. A code is 4 * wire + letter, and one with the letter I
    stands for nothing. Dense tensors have Z on their wires. The wire after the last is a new, idle one
    each time."""
