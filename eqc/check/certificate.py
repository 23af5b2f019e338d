"""Deciding a circuit of any width from its gates. A proof or a witness decides; nothing else does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_

import numpy as np

from eqc.check.commuting import local_distance, merged
from eqc.check.findings import UNDECIDED, Finding, measured
from eqc.check.frames import Frame
from eqc.check.matching import Pair, difference, is_small, reduced, settled, trimmed
from eqc.check.pieces import Exponential, Load, Piece, Unitary, inverted, wires_of
from eqc.check.probes import probed
from eqc.check.segments import Segment
from eqc.ir.expressions import Feature, Name
from eqc.ir.nodes import walk

AFFORDABLE = 3e8
"""The cost of the largest simulation that settles what the gates leave open."""

_EAGER_SEGMENTS = 8
_WINDOWS = (1, 2, 3, 4, 6, 8)
_SEEDS = 6


@dataclass(frozen=True)
class Certificate:
    finding: Finding
    opens: int = 0
    """The first segment of the run that does not close."""


def certify(segments: Sequence[Segment], frame: Frame, tolerance: float) -> Certificate:
    """Whether U · (the circuit at x) = (the circuit at g·x) · U, up to a phase."""
    if frame.rest:
        return _certify_coupled(segments, frame, tolerance)
    left, opens = _open_runs(segments, frame, tolerance)
    finding = exactly(trimmed(left, tolerance), tolerance)
    if finding.holds is None:
        finding = _in_a_local_basis(left, segments[opens:], frame, tolerance)
    if finding.holds is None:
        finding = _witness(left, segments[opens:], frame, tolerance)
    return Certificate(finding, min(opens, len(segments) - 1))


def _open_runs(segments: Sequence[Segment], frame: Frame, tolerance: float) -> tuple[Pair, int]:
    """What is left once every run that closes is gone, and the segment where that starts."""
    left, opens, tried = Pair(), 0, 0
    for k, segment in enumerate(segments):
        fresh = _around(frame, [segment])
        if not left:
            left = Pair(error=left.error) + settled(fresh, tolerance)
        elif k - opens < _EAGER_SEGMENTS or len(left) > 2 * tried or k + 1 == len(segments):
            left = reduced(left + fresh, tolerance)
        else:
            left += fresh
            continue
        opens, tried = opens if left else k + 1, len(left)
    return left, opens


def _in_a_local_basis(left: Pair, segments: Sequence[Segment], frame: Frame, tolerance: float) -> Finding:
    """A mismatch on single wires may be a change of basis, undone later: carry it along in the frame."""
    carried, error = frame, left.error
    for segment in segments:
        left = settled(_around(carried, [segment]), tolerance)
        turns = [
            p for p in (*inverted(left.first), *left.second) if isinstance(p, Unitary) and len(p.wires) == 1
        ]
        if len(turns) < len(left):
            return UNDECIDED
        carried, error = carried.then(turns), max(error, left.error)
    return exactly(replace(_between(carried, frame), error=error), tolerance)


def _between(carried: Frame, frame: Frame) -> Pair:
    """What turns the one frame into the other."""
    ours, theirs = carried.turns, frame.turns
    undone = [turn for wire, turn in ours.items() if turn is not theirs.get(wire)]
    return Pair([*inverted(undone), *(turn for wire, turn in theirs.items() if turn is not ours.get(wire))])


def _certify_coupled(segments: Sequence[Segment], frame: Frame, tolerance: float) -> Certificate:
    """U couples wires, so its gates join the comparison."""
    error = 0.0
    for k, segment in enumerate(segments):
        if left := reduced(_around(frame, [segment]), tolerance):
            return Certificate(
                exactly(trimmed(reduced(_around(frame, segments[k:]), tolerance), tolerance), tolerance), k
            )
        error = max(error, left.error)
    return Certificate(measured(error, "certificate", tolerance))


def _around(frame: Frame, segments: Sequence[Segment]) -> Pair:
    before = frame.conjugated([piece for segment in segments for piece in segment.before])
    return Pair([*before, *frame.rest], [*frame.rest, *(piece for s in segments for piece in s.after)])


def certify_state(segments: Sequence[Segment], frame: Frame, tolerance: float) -> Finding:
    """Whether U · (the state at x) = (the state at g·x), up to a phase."""
    head, error = list(segments), 0.0
    while head and not any(isinstance(piece, Load) for piece in head[-1].before + head[-1].after):
        if left := settled(_around(frame, head[-1:]), tolerance):
            break
        head, error = head[:-1], max(error, left.error)
    before = [piece for segment in head for piece in segment.before]
    loads, gates = ([p for p in before if isinstance(p, Load) == wanted] for wanted in (True, False))
    first = [*frame.moved(loads), *frame.turns.values(), *frame.conjugated(gates), *frame.rest]
    pair = Pair(first, [piece for segment in head for piece in segment.after], error)
    return exactly(trimmed(pair, tolerance), tolerance, from_zeros=True)


def exactly(pair: Pair, tolerance: float, from_zeros: bool = False) -> Finding:
    """Settle each connected part, cheapest first, by simulating its wires or by following Paulis."""
    finding, spent = measured(pair.error, "certificate", tolerance), 0.0
    for cost, part in sorted(((part.cost, part) for part in pair.parts()), key=lambda costed: costed[0]):
        if spent + cost <= AFFORDABLE or is_small(part):
            spent += cost
            apart = local_distance(part.first, part.second, from_zeros)
            finding &= measured(apart, "certificate" if apart <= tolerance else "witness", tolerance)
        else:
            finding &= probed(part, tolerance, from_zeros)
        if finding.holds is False:
            break
    return finding


def _witness(left: Pair, segments: Sequence[Segment], frame: Frame, tolerance: float) -> Finding:
    """A difference on the own wires of the first open run, after all that commutes up to it has cancelled."""
    position = {id(p.source): k for k, segment in enumerate(segments) for p in segment.before + segment.after}
    earliest = min(position[id(piece.source)] for piece in left.pieces)
    first, second = (
        [p for p in side if position[id(p.source)] == earliest] for side in (left.first, left.second)
    )
    run = trimmed(Pair(first, second), tolerance)
    # In V · M · V†, only the whole need be equivariant, unless M is so by itself.
    wires = set(wires_of(run.pieces))
    opening = [piece for piece in segments[earliest].after if not wires.isdisjoint(piece.wires)][:_SEEDS]
    later = range(earliest + 1, len(segments))
    undone = next((k for k in later if _undoes(segments[k].after, opening)), earliest)
    if any(settled(_around(frame, [segment]), tolerance) for segment in segments[earliest + 1 : undone]):
        return UNDECIDED
    finding = reduce(
        and_, (measured(apart, "witness", tolerance) for apart in _windows(run, tolerance)), UNDECIDED
    )
    finding = finding if finding.holds is False else exactly(run, tolerance)
    return finding if finding.holds is False else UNDECIDED


def _undoes(later: Sequence[Piece], earlier: Sequence[Piece]) -> bool:
    same_wires = ([a, b] for b in later for a in earlier if a.wires == b.wires)
    return any(not merged(both) for both in same_wires)


def _windows(run: Pair, tolerance: float) -> Iterator[float]:
    """Differences between the gates on a few wires.

    Gates that reach outside cannot make up for one if their angles are free: the difference is then a term of
    lowest order in those angles.
    """
    for seed in (*run.first[: _SEEDS // 2], *run.second[: _SEEDS // 2]):
        if isinstance(seed, Exponential):
            others = run.second if seed in run.first else run.first
            nothing = Exponential(seed.wires, {}, seed.source)
            yield abs(np.sin(min(difference(seed, other) for other in (nothing, *others))))
            continue
        for size in _WINDOWS:
            window = _grown(set(seed.wires), run.pieces, size)
            touching = [piece for piece in run.pieces if not window.isdisjoint(piece.wires)]
            if all(window.issuperset(piece.wires) or _has_free_angle(piece) for piece in touching):
                a, b = ([p for p in side if window.issuperset(p.wires)] for side in (run.first, run.second))
                yield (apart := local_distance(a, b))
                if apart > tolerance:
                    return


def _grown(window: set[int], pieces: Sequence[Piece], size: int) -> set[int]:
    for piece in pieces:
        if not window.isdisjoint(piece.wires) and len(window.union(piece.wires)) <= size:
            window.update(piece.wires)
    return window


def _has_free_angle(piece: Piece) -> bool:
    written = piece.source.statement
    parts = walk(*getattr(written, "arguments", ()), *filter(None, [getattr(written, "operator", None)]))
    free = ("param", "input", "define", "variable")
    return any(
        isinstance(part, Feature)
        or (isinstance(part, Name) and part.role in free and part.type.kind != "int")
        for part in parts
    )
