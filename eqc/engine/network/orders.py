"""The order in which to sum out a light cone's variables: the best of a few greedy searches.

Libraries of contraction orders take milliseconds for one network, and a data set has a hundred thousand.
A set of variables is a row of 64-bit words. `coherent` is the set of those that have two bits, not one.
"""

import numpy as np

from eqc.engine.host_kernels import allocating
from eqc.engine.statevector.native.machine import bit_count, kernel, lowest_bit
from eqc.portable.arrays import Array

MOST_BITS = 30
"""The legs of a step are the bits of a 32-bit integer."""

_DONE, _NUMBER_BITS = 1 << 62, 24
_ENTRIES_FOR_A_TRIAL = 12
"""For each variable. Searches gain ever less, so their number grows as the root of a cone's entries."""
_MOST_TRIALS = 64
_MOST_GAIN = 4096
"""No further search is expected to find an order that is this much cheaper."""
_HOPELESS_BITS = 44


@allocating
def best_order(neighbours: Array, coherent: Array, most_entries: float) -> tuple[Array, float]:
    """With the entries that it computes. The search is seeded, and longer for a costlier cone.

    Each variable counts among its own neighbours.
    """
    count, seed = len(neighbours), 1
    noise = np.zeros(count, np.int64)
    best, least = noise, np.inf
    for trial in range(_MOST_TRIALS):
        order, entries = _greedy(neighbours.copy(), coherent, noise, trial > 0, least)
        if entries < least:
            best, least = order, entries
        effort = (trial + 1) ** 2
        if least < _ENTRIES_FOR_A_TRIAL * count * effort or least > most_entries * _MOST_GAIN / effort:
            break
        for variable in range(count if trial else 0):
            seed = seed * 48271 % 2147483647
            noise[variable] = seed % 384
    return best, least


@allocating
def _greedy(
    neighbours: Array, coherent: Array, noise: Array, by_fill: bool, bound: float
) -> tuple[Array, float]:
    """Take the variable with the fewest neighbours, or whose neighbours lack the fewest links among them.

    It stops early, with a lower bound on the entries, once it cannot beat `bound` or fit any memory.
    """
    count, words = neighbours.shape
    order, scores, stale = np.empty(count, np.int64), np.empty(count, np.int64), np.zeros(words, np.int64)
    for variable in range(count):
        scores[variable] = _score(neighbours, coherent, noise, by_fill, variable)
    entries = 0.0
    for position in range(count):
        lowest = _DONE
        for variable in range(count):
            lowest = min(lowest, scores[variable])
        chosen = order[position] = lowest & ((1 << _NUMBER_BITS) - 1)
        scores[chosen] = _DONE
        bits = bits_of_union(neighbours, chosen, chosen, coherent)
        entries += 2.0 ** min(bits, 1000)
        if entries >= bound or bits > _HOPELESS_BITS:
            break
        neighbours[chosen, chosen >> 6] ^= 1 << (chosen & 63)
        for word in range(words):
            rest = neighbours[chosen, word]
            stale[word] |= rest
            while rest:
                other, rest = 64 * word + lowest_bit(rest), rest & (rest - 1)
                neighbours[other, chosen >> 6] ^= 1 << (chosen & 63)
                for k in range(words):
                    neighbours[other, k] |= neighbours[chosen, k]
                    stale[k] |= neighbours[other, k] if by_fill else 0
        for word in range(words):
            rest, stale[word] = stale[word], 0
            while rest:
                other, rest = 64 * word + lowest_bit(rest), rest & (rest - 1)
                scores[other] = _score(neighbours, coherent, noise, by_fill, other)
    return order, entries


@kernel
def _score(neighbours: Array, coherent: Array, noise: Array, by_fill: bool, variable: int) -> int:
    """Lower is better, and the variable's number is in its lowest bits."""
    bits, fill = bits_of_union(neighbours, variable, variable, coherent), 1
    if not by_fill or bits > _HOPELESS_BITS:
        return (bits << 20 + _NUMBER_BITS) + variable  # above any fill
    for word in range(len(coherent)):
        rest = neighbours[variable, word]
        while rest:
            bit, rest = lowest_bit(rest), rest & (rest - 1)
            other = 64 * word + bit
            lacking = bits_of_union(neighbours, variable, other, coherent)
            lacking -= bits_of_union(neighbours, other, other, coherent)
            fill += lacking << (coherent[word] >> bit & 1)
    return (fill * (512 + int(noise[variable])) << _NUMBER_BITS) + variable


@kernel
def bits_of_union(sets: Array, first: int, second: int, coherent: Array) -> int:
    bits = 0
    for word in range(len(coherent)):
        union = sets[first, word] | sets[second, word]
        bits += bit_count(union) + bit_count(union & coherent[word])
    return bits
