"""Which amplitudes a sum of Pauli words mixes.

Its words flip sets of wires, and their products flip the sets in the span of those. So its matrix on its own
wires is block diagonal, with a block for each coset of the span. A sum that commutes with SU(2) on three
wires has two blocks of size 4.
"""

from typing import NamedTuple

from eqc.engine.statevector.native.machine import Pointer, highest_bit, inlined, kernel

MAX_BLOCK = 16
MAX_ENTRIES = MAX_BLOCK**2
"""Of all the blocks together."""
SPAN_INTEGERS = 3 * MAX_BLOCK


class FlipSpan(NamedTuple):
    """The bits of an index at the `pivots` are its position p in its block, and `flips[p]` clears them."""

    wires: int
    pivots: int
    size: int
    flips: Pointer


@kernel
def compress(mask: int, chosen: int) -> int:
    """The mask's bits at the chosen places, side by side."""
    result = 0
    while chosen:
        top = highest_bit(chosen)
        result, chosen = 2 * result + (mask >> top & 1), chosen ^ 1 << top
    return result


@inlined
def next_subset(subset: int, whole: int) -> int:
    """In ascending order, and 0 after the last."""
    return (subset - whole) & whole


@kernel
def flip_span(items: Pointer, first: int, stop: int, flips: Pointer) -> FlipSpan:
    """`flips` has room for SPAN_INTEGERS. The span stops growing once it is larger than MAX_BLOCK."""
    wires = pivots = flips[0] = 0
    size = 1
    for position in range(first, stop):
        item = items[position]
        wires |= item.x | item.z
        new = item.x ^ flips[compress(item.x, pivots)]
        if new and size <= MAX_BLOCK:
            pivots |= 1 << highest_bit(new)
            for k in range(size):
                flips[2 * MAX_BLOCK + k] = flips[k]
            for k in range(2 * size):
                flip = flips[2 * MAX_BLOCK + (k >> 1)] ^ (k & 1) * new
                flips[compress(flip, pivots)] = flip
            size *= 2
    return FlipSpan(wires, pivots, size, flips)
