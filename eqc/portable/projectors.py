"""Sets of basis states, which say where a controlled gate acts. A state is a string of bits, as in "01"."""

from collections.abc import Collection
from itertools import product

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.decompositions import walsh


def basis_states(wires: int) -> list[str]:
    return ["".join(bits) for bits in product("01", repeat=wires)]


def all_but(states: Collection[str]) -> tuple[str, ...]:
    """The other basis states of the same wires.

    >>> all_but(["11"])
    ('00', '01', '10')
    """
    given = set(states)
    return tuple(state for state in basis_states(len(min(given))) if state not in given)


def indicator(states: Collection[str]) -> Array:
    """The diagonal of the projector onto the states, the first wire most significant."""
    diagonal = np.zeros(2 ** len(min(states)))
    diagonal[[int(state, 2) for state in states]] = 1
    return diagonal


def z_words(diagonal: Array) -> dict[str, float]:
    """A real diagonal matrix as a sum of words of I and Z.

    >>> z_words(np.array([0, 0, 1, 1]))
    {'II': 0.5, 'ZI': -0.5}
    """
    words = map("".join, product("IZ", repeat=len(diagonal).bit_length() - 1))
    weights = walsh(diagonal) / len(diagonal)
    return {word: float(w) for word, w in zip(words, weights, strict=True) if abs(w) > 1e-14}
