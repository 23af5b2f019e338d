"""Pauli rotations on any wires: exp(-iθP) ψ = cos θ ψ + sin θ (-iP) ψ.

P exchanges row i with row i ^ x, so both are updated together. A call handles the pairs of rows numbered
`low / 2` to `high / 2`. Going backward, it adds Re⟨λ|-iP|ψ⟩ to the angle's total, and undoes the rotation
on the state ψ and the adjoint state λ.
"""

from eqc.engine.statevector.native.lanes import Lanes, fma
from eqc.engine.statevector.native.machine import Pointer, bit_count, highest_bit, inlined, kernel
from eqc.engine.statevector.native.records import KernelOp, Workspace
from eqc.engine.statevector.native.sums import SplitWord, split_word, times_minus_i
from eqc.engine.statevector.native.vectors import conj, imag, join, permuted, real, signed, zero_like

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


@inlined
def _tabulate_exchange(
    work: Workspace, op: KernelOp, word: SplitWord, d_lane: int, negated: int, backward: bool
) -> None:
    """For each sign of D, the coefficients of a row itself, and of its partner with either sign."""
    first, second, last = work.items[op.first], work.items[op.first + 1], work.items[op.stop - 1]
    c1, s1 = work.cosines[first.slot], signed(work.sines[first.slot], 0, backward)
    for parity in range(2):
        c2, c3 = work.cosines[second.slot], work.cosines[last.slot]
        s2 = signed(work.sines[second.slot], d_lane, parity + negated + backward)
        phase = join(c3, signed(work.sines[last.slot], d_lane, parity + last.negations + 1 - backward))
        if last.x:
            phase = zero_like(phase) + 1.0
        keep = phase * (c1 * c2 - s1 * s2)
        take = signed(phase * (s1 * c2 + c1 * s2), word.z_lane, word.phase_power >> 1)
        take = times_minus_i(take) if word.phase_power & 1 else take
        for k, value in enumerate((keep, take, -take)):
            work.field[6 * parity + 2 * k], work.field[6 * parity + 2 * k + 1] = real(value), imag(value)


@inlined
def _entry(table: Pointer, index: int) -> Lanes:
    return join(table[2 * index], table[2 * index + 1])


@inlined
def _exchange_pairs(
    work: Workspace, word: SplitWord, d_row: int, low: int, high: int, reach: int, backward: bool
) -> tuple[Lanes, Lanes, Lanes]:
    """Going backward, the overlaps for P, PD and D, but for the factors that all rows share."""
    state, adjoint, partner = work.state, work.adjoint, max(word.x_row, 1)
    pivot = 1 << highest_bit(partner)
    by_p = by_pd = by_d = zero_like(state[0])
    for pair in range(low >> 1, high >> 1):
        i = first_of(pair, pivot)
        j = i ^ partner
        odd_i, odd_j = bit_count(i & word.z_row) & 1, bit_count(j & word.z_row) & 1
        d_i = bit_count(i & d_row) & 1
        d_j = d_i if reach == ROWS else bit_count(j & d_row) & 1
        keep_i, take_i = _entry(work.field, 3 * d_i), _entry(work.field, 3 * d_i + 1 + odd_i)
        keep_j, take_j = _entry(work.field, 3 * d_j), _entry(work.field, 3 * d_j + 1 + odd_j)
        a, b, (p, q) = state[i], state[j], partners(state, i, j, word, reach, False)
        state[i], state[j] = fma(take_i, p, keep_i * a), fma(take_j, q, keep_j * b)
        if backward:
            c, d = adjoint[i], adjoint[j]
            upper, lower = signed(conj(c) * p, 0, odd_i), signed(conj(d) * q, 0, odd_j)
            by_p += upper + lower
            by_pd += signed(upper, 0, d_i) + signed(lower, 0, d_j)
            by_d += signed(conj(c) * a, 0, d_i) + signed(conj(d) * b, 0, d_j)
            p, q = partners(adjoint, i, j, word, reach, False)
            adjoint[i], adjoint[j] = fma(take_i, p, keep_i * c), fma(take_j, q, keep_j * d)
    return by_p, by_pd, imag(by_d)


@inlined
def _real_overlap(overlap: Lanes, word: SplitWord) -> Lanes:
    """The real part of an overlap, times the phase and the lanes' signs that were left out of it."""
    part = imag(overlap) if word.phase_power & 1 else real(overlap)
    return signed(part, word.z_lane, word.phase_power >> 1)


@kernel
def exchange(work: Workspace, op: KernelOp, backward: bool, totals: Pointer, low: int, high: int) -> None:
    """Commuting rotations about P, PD and perhaps D, for a diagonal word D, such as XX, YY and ZZ.

    On amplitudes where D = ±1, exp(-i (aP + bPD + cD)) = exp(∓ic) exp(-i (a ± b) P). So one pass does all.
    """
    first, second, last = work.items[op.first], work.items[op.first + 1], work.items[op.stop - 1]
    word, other = split_word(first, work.lane_bits, 1), split_word(second, work.lane_bits, 1)
    d_row, d_lane = word.z_row ^ other.z_row, word.z_lane ^ other.z_lane
    negated = (other.phase_power >> 1) + (word.phase_power >> 1)
    _tabulate_exchange(work, op, word, d_lane, negated, backward)
    if not backward:
        if word.x_lane:
            _exchange_pairs(work, word, d_row, low, high, LANES, False)
        else:
            _exchange_pairs(work, word, d_row, low, high, ROWS, False)
        return
    if word.x_lane:
        by_p, by_pd, by_d = _exchange_pairs(work, word, d_row, low, high, LANES, True)
    else:
        by_p, by_pd, by_d = _exchange_pairs(work, word, d_row, low, high, ROWS, True)
    totals[first.slot] += _real_overlap(by_p, word)
    totals[second.slot] += _real_overlap(by_pd, other)
    if not last.x:
        totals[last.slot] += signed(by_d, d_lane, last.negations)
