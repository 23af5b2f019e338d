"""Rotations about Pauli words on any wires.

Each mixes the rows in pairs, and `low` to `high` counts two rows for each pair. Going backward, it
notes its gradients from the state and the adjoint state and then undoes itself on both.
"""

from eqc.engine.statevector.native.lanes import Lanes, fma
from eqc.engine.statevector.native.machine import Pointer, bit_count, highest_bit, inlined, kernel
from eqc.engine.statevector.native.records import Op, Work
from eqc.engine.statevector.native.sums import Word, times_minus_i, word_of
from eqc.engine.statevector.native.vectors import conj, permuted, real, signed, zero_like

# Where a word moves amplitudes: nowhere, between rows only, or between lanes as well.
NOWHERE, ROWS, LANES = range(3)


@inlined
def first_of(pair: int, pivot: int) -> int:
    """The row of a pair whose pivot bit is clear."""
    return 2 * pair - (pair & (pivot - 1))


@inlined
def partners(state: Pointer, i: int, j: int, word: Word, reach: int, imaginary: bool) -> tuple[Lanes, Lanes]:
    """Rows i and j of the word applied to the state, but for their signs."""
    a, b = state[i], state[j]
    if reach == ROWS:
        a, b = b, a
    elif reach == LANES:
        a, b = permuted(state[i ^ word.x_row], word.x_lane), permuted(state[j ^ word.x_row], word.x_lane)
    return (times_minus_i(a), times_minus_i(b)) if imaginary else (a, b)


@inlined
def _turn_pairs(
    work: Work, word: Word, cosine: Lanes, low: int, high: int, reach: int, imaginary: bool, backward: bool
) -> Lanes:
    state, adjoint, sines = work.state, work.adjoint, work.field
    partner = max(word.x_row, 1)
    pivot, differs = 1 << highest_bit(partner), bit_count(partner & word.z_row) & 1
    upper = lower = zero_like(cosine)
    for pair in range(low >> 1, high >> 1):
        i = first_of(pair, pivot)
        j, odd = i ^ partner, bit_count(i & word.z_row) & 1
        s, t = sines[odd], sines[odd ^ differs]
        a, b = partners(state, i, j, word, reach, imaginary)
        state[i], state[j] = fma(s, a, cosine * state[i]), fma(t, b, cosine * state[j])
        if backward:
            c, d = adjoint[i], adjoint[j]
            upper, lower = (
                upper + signed(real(conj(c) * a), 0, odd),
                lower + signed(real(conj(d) * b), 0, odd),
            )
            a, b = partners(adjoint, i, j, word, reach, imaginary)
            adjoint[i], adjoint[j] = fma(s, a, cosine * c), fma(t, b, cosine * d)
    return upper + signed(lower, 0, differs)


@inlined
def _turn_by_case(work: Work, word: Word, cosine: Lanes, low: int, high: int, backward: bool) -> Lanes:
    """Each call gets a loop of its own, free of the other cases' branches."""
    if word.x_lane and word.quarters & 1:
        return _turn_pairs(work, word, cosine, low, high, LANES, True, backward)
    if word.x_lane:
        return _turn_pairs(work, word, cosine, low, high, LANES, False, backward)
    if not word.x_row:
        return _turn_pairs(work, word, cosine, low, high, NOWHERE, True, backward)
    if word.quarters & 1:
        return _turn_pairs(work, word, cosine, low, high, ROWS, True, backward)
    return _turn_pairs(work, word, cosine, low, high, ROWS, False, backward)


@kernel
def turn(work: Work, op: Op, backward: bool, totals: Pointer, low: int, high: int) -> None:
    """exp(-i θ P)."""
    item = work.items[op.first]
    word, cosine = word_of(item, work.lane_bits, 1), work.cosines[item.slot]
    sine = signed(work.sines[item.slot], word.z_lane, (word.quarters >> 1) + backward)
    work.field[0], work.field[1] = sine, -sine
    if backward:
        gradient = _turn_by_case(work, word, cosine, low, high, True)
        totals[item.slot] += signed(gradient, word.z_lane, word.quarters >> 1)
    else:
        _turn_by_case(work, word, cosine, low, high, False)
