"""Pauli words as bit masks: (Pψ)[i] = word_phase(x, z) · (-1) ** parities(z, i) · ψ[i ^ x]."""

import numpy as np

from eqc.portable.arrays import Array, namespace


def parities(mask: Array, index: Array) -> Array:
    """1 where the two share an odd number of bits, and 0 elsewhere."""
    return (namespace(mask, index).bitwise_count(mask & index) & 1).astype(np.int32)


def word_phase(x: Array, z: Array) -> Array:
    """-i for each Y."""
    count = namespace(x, z).bitwise_count(x & z).astype(np.int32)
    return (1 - (count & 2)) * (1 - (count & 1) * (1 + 1j))
