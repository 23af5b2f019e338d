"""Deciding a circuit of any width from its gates. A proof or a witness decides; nothing else does."""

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
from eqc.check.equivalence.remainders import exactly
from eqc.check.equivalence.segments import Segment
from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary
from eqc.check.equivalence.witnesses import nearby_witness, witness
from eqc.check.findings import UNDECIDED, Finding, measured
from eqc.circuit.ops import DenseGate, StatePrep, inverted

_EAGER_SEGMENTS = 8
_DENSE = 16
"""Pieces per wire in a segment, past which a witness is sought before the segment is taken apart."""


def certify(segments: Sequence[Segment], frame: SymmetryUnitary, tolerance: float) -> Finding:
    """Whether U · (the circuit at x) = (the circuit at g·x) · U, up to a phase."""
    if frame.rest:
        return _certify_coupled(segments, frame, tolerance)
    left, opens, tried, sought = CircuitPair(), 0, 0, -1
    for k, segment in enumerate(segments):
        fresh = compared(frame, [segment])
        dense = len(fresh) > _DENSE * frame.qubits
        fresh = fresh if left else cancel_iterations(fresh, tolerance)
        if dense and (left or fresh) and sought < opens:
            sought, finding = opens, nearby_witness(left or fresh, segments[opens:], frame, tolerance)
            if finding.holds is False:
                return replace(finding, opens=segments[opens].key)
        left += fresh
        if left and (k - opens < _EAGER_SEGMENTS or len(left) > 2 * tried or k + 1 == len(segments)):
            tried = len(left := simplify(left, tolerance))
        opens = opens if left else k + 1
    finding = exactly(cancel_suffix(left, tolerance), tolerance)
    if finding.holds is None:
        finding = _in_a_local_basis(left, segments[opens:], frame, tolerance)
    if finding.holds is None:
        finding = witness(left, segments[opens:], frame, tolerance)
    return replace(finding, opens=segments[opens].key) if left else finding


def _in_a_local_basis(
    left: CircuitPair, segments: Sequence[Segment], frame: SymmetryUnitary, tolerance: float
) -> Finding:
    """A mismatch on single wires may be a change of basis, undone later: carry it along in the frame."""
    carried, error = frame, left.error
    for segment in segments:
        left = cancel_and_simplify(compared(carried, [segment]), tolerance)
        turns = [
            p for p in (*inverted(left.first), *left.second) if isinstance(p, DenseGate) and len(p.wires) == 1
        ]
        if len(turns) < len(left):
            return UNDECIDED
        carried, error = carried.then(turns), max(error, left.error)
    return exactly(replace(_between(carried, frame), error=error), tolerance)


def _between(carried: SymmetryUnitary, frame: SymmetryUnitary) -> CircuitPair:
    """What turns the one frame into the other."""
    ours, theirs = carried.turns, frame.turns
    undone = [turn for wire, turn in ours.items() if turn is not theirs.get(wire)]
    return CircuitPair(
        [*inverted(undone), *(turn for wire, turn in theirs.items() if turn is not ours.get(wire))]
    )


def _certify_coupled(segments: Sequence[Segment], frame: SymmetryUnitary, tolerance: float) -> Finding:
    """U couples wires, so its gates join the comparison."""
    error = 0.0
    for k, segment in enumerate(segments):
        if left := simplify(compared(frame, [segment]), tolerance):
            left = cancel_suffix(simplify(compared(frame, segments[k:]), tolerance), tolerance)
            return replace(exactly(left, tolerance), opens=segment.key)
        error = max(error, left.error)
    return measured(error, "certificate", tolerance)


def certify_state(segments: Sequence[Segment], frame: SymmetryUnitary, tolerance: float) -> Finding:
    """Whether U · (the state at x) = (the state at g·x), up to a phase."""
    head, error = list(segments), 0.0
    while head and not any(isinstance(piece, StatePrep) for piece in head[-1].before + head[-1].after):
        if left := cancel_and_simplify(compared(frame, head[-1:]), tolerance):
            break
        head, error = head[:-1], max(error, left.error)
    before = [piece for segment in head for piece in segment.before]
    loads, gates = ([p for p in before if isinstance(p, StatePrep) == wanted] for wanted in (True, False))
    first = [*frame.moved(loads), *frame.turns.values(), *frame.conjugated(gates), *frame.rest]
    pair = CircuitPair(first, [piece for segment in head for piece in segment.after], error)
    return exactly(cancel_suffix(pair, tolerance), tolerance, from_zeros=True)
