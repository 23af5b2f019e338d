"""Numerical witnesses for a run that does not close, in a circuit too large to settle exactly."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from eqc.check.equivalence.matching import (
    CircuitPair,
    cancel_and_simplify,
    cancel_suffix,
    compared,
    difference,
    simplify,
)
from eqc.check.equivalence.remainders import exactly
from eqc.check.equivalence.segments import Segment
from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary
from eqc.check.findings import UNDECIDED, Finding, measured
from eqc.circuit.commutation import local_distance, merged
from eqc.circuit.ops import Op, PauliEvolution, wires_of
from eqc.ir.expressions import Feature, Name
from eqc.ir.nodes import walk

_WINDOWS = (1, 2, 3, 4, 6, 8)
_NEIGHBOURHOOD = 4
_SEEDS = 6


def witness(
    left: CircuitPair, segments: Sequence[Segment], frame: SymmetryUnitary, tolerance: float
) -> Finding:
    """A difference on the own wires of the first open run, after all that commutes up to it has cancelled."""
    run = _first_run(left, segments, frame, tolerance)
    finding = _first_difference(_windows(run, run.pieces), tolerance)
    return (
        finding
        if finding.holds is False or (finding := exactly(run, tolerance)).holds is False
        else UNDECIDED
    )


def nearby_witness(
    left: CircuitPair, segments: Sequence[Segment], frame: SymmetryUnitary, tolerance: float
) -> Finding:
    """The same from the gates on a few wires alone, which is far quicker where every wire meets every other.

    Leaving the other gates out only lets more of these commute up and cancel.
    """
    seeds = [*left.first[:1], *left.second[:1]]
    near = _grown(set(seeds[0].wires), [*seeds, *left.pieces], _NEIGHBOURHOOD)
    sources = {wire for wire, image in enumerate(frame.images) if image in near}
    segments = [
        replace(
            segment,
            before=[piece for piece in segment.before if not sources.isdisjoint(piece.wires)],
            after=[piece for piece in segment.after if not near.isdisjoint(piece.wires)],
        )
        for segment in segments
    ]
    whole = compared(frame, segments)
    if len(near) > _WINDOWS[-1] or _distance_within(near, whole) <= tolerance:
        return UNDECIDED
    left = simplify(whole, tolerance)
    run = _first_run(left.within(near), segments, frame, tolerance)
    return _first_difference(_windows(run, left.pieces), tolerance)


def _first_difference(distances: Iterator[float], tolerance: float) -> Finding:
    return next(
        (measured(apart, "witness", tolerance) for apart in distances if apart > tolerance), UNDECIDED
    )


def _first_run(
    left: CircuitPair, segments: Sequence[Segment], frame: SymmetryUnitary, tolerance: float
) -> CircuitPair:
    """What is left of the earliest segment, or nothing if later gates may yet make up for it."""
    position = {id(p.source): k for k, segment in enumerate(segments) for p in segment.before + segment.after}
    earliest = min((position[id(piece.source)] for piece in left.pieces), default=0)
    first, second = (
        [p for p in side if position[id(p.source)] == earliest] for side in (left.first, left.second)
    )
    run = cancel_suffix(CircuitPair(first, second), tolerance)
    # In V · M · V†, only the whole need be equivariant, unless M is so by itself.
    wires = set(wires_of(run.pieces))
    opening = [piece for piece in segments[earliest].after if not wires.isdisjoint(piece.wires)][:_SEEDS]
    later = range(earliest + 1, len(segments))
    undone = next((k for k in later if _undoes(segments[k].after, opening)), earliest)
    middle = segments[earliest + 1 : undone]
    return (
        CircuitPair()
        if any(cancel_and_simplify(compared(frame, [segment]), tolerance) for segment in middle)
        else run
    )


def _undoes(later: Sequence[Op], earlier: Sequence[Op]) -> bool:
    return any(not merged([a, b]) for b in later for a in earlier if a.wires == b.wires)


def _windows(run: CircuitPair, around: Sequence[Op]) -> Iterator[float]:
    """Differences between the gates on a few wires.

    Gates that reach outside cannot make up for one if their angles are free: the difference is then a term of
    lowest order in those angles.
    """
    for seed in (*run.first[: _SEEDS // 2], *run.second[: _SEEDS // 2]):
        if isinstance(seed, PauliEvolution):
            others = run.second if seed in run.first else run.first
            nothing = PauliEvolution(seed.wires, {}, seed.source)
            yield abs(np.sin(min(difference(seed, other) for other in (nothing, *others))))
            continue
        for size in _WINDOWS:
            window = _grown(set(seed.wires), run.pieces, size)
            crossing = (
                p for p in around if not window.isdisjoint(p.wires) and not window.issuperset(p.wires)
            )
            if all(map(_has_free_angle, {id(p.source.statement): p for p in crossing}.values())):
                yield _distance_within(window, run)


def _distance_within(window: set[int], pair: CircuitPair) -> float:
    inside = pair.within(window)
    return local_distance(inside.first, inside.second)


def _grown(window: set[int], pieces: Sequence[Op], size: int) -> set[int]:
    for piece in pieces:
        if not window.isdisjoint(piece.wires) and len(window.union(piece.wires)) <= size:
            window.update(piece.wires)
    return window


def _has_free_angle(piece: Op) -> bool:
    written = piece.source.statement
    parts = walk(*getattr(written, "arguments", ()), *filter(None, [getattr(written, "operator", None)]))
    free = ("param", "input", "define", "variable")
    return any(
        isinstance(part, Feature)
        or (isinstance(part, Name) and part.role in free and part.type.kind != "int")
        for part in parts
    )
