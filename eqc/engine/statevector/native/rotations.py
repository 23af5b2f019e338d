"""Pauli rotations on any wires: exp(-iθP) ψ = cos θ ψ + sin θ (-iP) ψ.

P exchanges row i with row i ^ x, so both are updated together. A call handles the pairs of rows numbered
`low / 2` to `high / 2`. Going backward, it adds Re⟨λ|-iP|ψ⟩ to the angle's total, and undoes the rotation
on the state ψ and the adjoint state λ.
"""

from eqc.engine.statevector.native.lanes import Lanes, fma
from eqc.engine.statevector.native.machine import Pointer, bit_count, highest_bit, inlined, kernel
from eqc.engine.statevector.native.records import KernelOp, Workspace
from eqc.engine.statevector.native.sums import SplitWord, split_word, times_minus_i
from eqc.engine.statevector.native.vectors import conj, permuted, real, signed, zero_like

# Where a word moves amplitudes: nowhere, between rows only, or between lanes as well.
NOWHERE, ROWS, LANES = range(3)


@inlined
def first_of(pair: int, pivot: int) -> int:
    """The row of a pair whose pivot bit is clear."""
    return 2 * pair - (pair & (pivot - 1))


@inlined
def partners(
    state: Pointer, i: int, j: int, word: SplitWord, reach: int, imaginary: bool
) -> tuple[Lanes, Lanes]:
    """Rows i and j of the word applied to the state, but for their signs."""
    a, b = state[i], state[j]
    if reach == ROWS:
        a, b = b, a
    elif reach == LANES:
        a, b = permuted(state[i ^ word.x_row], word.x_lane), permuted(state[j ^ word.x_row], word.x_lane)
    return (times_minus_i(a), times_minus_i(b)) if imaginary else (a, b)


@inlined
def _rotate_pairs(
    work: Workspace,
    word: SplitWord,
    cosine: Lanes,
    low: int,
    high: int,
    reach: int,
    imaginary: bool,
    backward: bool,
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
            upper += signed(real(conj(c) * a), 0, odd)
            lower += signed(real(conj(d) * b), 0, odd)
            a, b = partners(adjoint, i, j, word, reach, imaginary)
            adjoint[i], adjoint[j] = fma(s, a, cosine * c), fma(t, b, cosine * d)
    return upper + signed(lower, 0, differs)


@inlined
def _rotate_by_case(
    work: Workspace, word: SplitWord, cosine: Lanes, low: int, high: int, backward: bool
) -> Lanes:
    """Each call gets a loop of its own, free of the other cases' branches."""
    if word.x_lane and word.phase_power & 1:
        return _rotate_pairs(work, word, cosine, low, high, LANES, True, backward)
    if word.x_lane:
        return _rotate_pairs(work, word, cosine, low, high, LANES, False, backward)
    if not word.x_row:
        return _rotate_pairs(work, word, cosine, low, high, NOWHERE, True, backward)
    if word.phase_power & 1:
        return _rotate_pairs(work, word, cosine, low, high, ROWS, True, backward)
    return _rotate_pairs(work, word, cosine, low, high, ROWS, False, backward)


@kernel
def rotate(work: Workspace, op: KernelOp, backward: bool, totals: Pointer, low: int, high: int) -> None:
    """exp(-i θ P)."""
    item = work.items[op.first]
    word, cosine = split_word(item, work.lane_bits, 1), work.cosines[item.slot]
    sine = signed(work.sines[item.slot], word.z_lane, (word.phase_power >> 1) + backward)
    work.field[0], work.field[1] = sine, -sine
    if backward:
        gradient = _rotate_by_case(work, word, cosine, low, high, True)
        totals[item.slot] += signed(gradient, word.z_lane, word.phase_power >> 1)
    else:
        _rotate_by_case(work, word, cosine, low, high, False)
