"""The certificate: a proof from the gates alone that U · A = B · U up to a phase, at any width.

A is the circuit at x, B the circuit at g·x, and U the symmetry's unitary. Where U only permutes wires and
acts on single wires, U A U† is again a circuit of small gates, and the claim is that it equals B. The two are
cancelled against each other one segment at a time, and what does not cancel is carried into the next.

Why a pass is sound. Each step keeps the truth of the claim:

- an op moves only past ops that it has been shown to commute with;
- an op is removed only together with an equal op, when both stand at the same end of their circuits;
- gates are multiplied out or split into factors, and identities dropped, which changes only the phase;
- a set of wires that no gate connects to the others is removed only if the two sides are equal on it.

The claim holds if nothing is left, or if `decide_remainder` proves the rest equal. A search that gives up
only leaves more behind, so no budget can gate a fault into a pass. "Equal" means within the tolerance for
each step, and the residual is the largest such error, not their sum.

If something is left, the claim fails only if `decide_remainder` refutes it or `witnesses` finds a witness.
Otherwise it is undecided.
"""

from collections.abc import Sequence
from dataclasses import replace

from eqc.check.equivalence.matching import (
    CircuitPair,
    cancel_and_simplify,
    cancel_iterations,
    cancel_suffix,
    compared,
    simplify,
)
from eqc.check.equivalence.remainders import decide_remainder
from eqc.check.equivalence.segments import Segment
from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary
from eqc.check.equivalence.witnesses import nearby_witness, witness
from eqc.check.findings import UNDECIDED, Finding, measured
from eqc.circuit.ops import DenseGate, StatePrep, inverted

_EAGER_SEGMENTS = 8
"""An open stretch is simplified after each of its first segments, and then only when it has doubled."""
_DENSE = 16
"""In a segment with more ops per wire than this, a quick witness is sought before simplifying."""


def certify(segments: Sequence[Segment], unitary: SymmetryUnitary, tolerance: float) -> Finding:
    """Whether U · (the circuit at x) = (the circuit at g·x) · U, up to a phase."""
    if unitary.entangling:
        return _certify_entangling(segments, unitary, tolerance)
    # `left` has what has not cancelled, of the stretch that starts at segment `opens`.
    left, opens, simplified_size, sought = CircuitPair(), 0, 0, -1
    for k, segment in enumerate(segments):
        fresh = compared(unitary, [segment])
        dense = len(fresh) > _DENSE * unitary.qubits
        fresh = fresh if left else cancel_iterations(fresh, tolerance)
        if dense and (left or fresh) and sought < opens:
            sought, finding = opens, nearby_witness(left or fresh, segments[opens:], unitary, tolerance)
            if finding.holds is False:
                return replace(finding, opens=segments[opens].key)
        left += fresh
        if left and (
            k - opens < _EAGER_SEGMENTS or len(left) > 2 * simplified_size or k + 1 == len(segments)
        ):
            left = simplify(left, tolerance)
            simplified_size = len(left)
        opens = opens if left else k + 1
    finding = decide_remainder(cancel_suffix(left, tolerance), tolerance)
    if finding.holds is None:
        finding = _in_a_local_basis(left.error, segments[opens:], unitary, tolerance)
    if finding.holds is None:
        finding = witness(left, segments[opens:], unitary, tolerance)
    return replace(finding, opens=segments[opens].key) if left else finding


def _in_a_local_basis(
    error: float, segments: Sequence[Segment], unitary: SymmetryUnitary, tolerance: float
) -> Finding:
    """A mismatch on single wires may be a change of basis, undone later.

    It is absorbed into U. That gives a U' with U' · A = B · U, so the claim holds exactly when U' = U.
    """
    carried = unitary
    for segment in segments:
        left = cancel_and_simplify(compared(carried, [segment]), tolerance)
        first, second = (
            [op for op in side if isinstance(op, DenseGate) and len(op.wires) == 1]
            for side in (left.first, left.second)
        )
        if len(first) + len(second) < len(left):
            return UNDECIDED
        carried, error = carried.then([*inverted(first), *second]), max(error, left.error)
    pair = CircuitPair(list(carried.local.values()), list(unitary.local.values()), error)
    return decide_remainder(cancel_suffix(pair, tolerance), tolerance)


def _certify_entangling(segments: Sequence[Segment], unitary: SymmetryUnitary, tolerance: float) -> Finding:
    """U entangles wires, so its gates join the comparison."""
    error = 0.0
    for k, segment in enumerate(segments):
        if left := simplify(compared(unitary, [segment]), tolerance):
            left = cancel_suffix(simplify(compared(unitary, segments[k:]), tolerance), tolerance)
            return replace(decide_remainder(left, tolerance), opens=segment.key)
        error = max(error, left.error)
    return measured(error, "certificate", tolerance)


def certify_state(segments: Sequence[Segment], unitary: SymmetryUnitary, tolerance: float) -> Finding:
    """Whether U · (the state at x) = (the state at g·x), up to a phase.

    Equivariant segments at the end are dropped. In the rest, loads come first, as their wires were untouched.
    """
    head, error = list(segments), 0.0
    while head and not any(isinstance(op, StatePrep) for op in head[-1].before + head[-1].after):
        if left := cancel_and_simplify(compared(unitary, head[-1:]), tolerance):
            break
        head, error = head[:-1], max(error, left.error)
    before = [op for segment in head for op in segment.before]
    loads, gates = ([p for p in before if isinstance(p, StatePrep) == wanted] for wanted in (True, False))
    first = [*unitary.moved(loads), *unitary.local.values(), *unitary.conjugated(gates), *unitary.entangling]
    pair = CircuitPair(first, [op for segment in head for op in segment.after], error)
    return decide_remainder(cancel_suffix(pair, tolerance), tolerance, from_zeros=True)
