"""Witnesses: a difference measured on a few wires, for a circuit that is too wide to refute as a whole.

A witness never makes a claim pass. It only changes "undecided" into "violated", so its one risk is a false
alarm, where other gates make up for the difference. Five conditions guard against that.

1. It is sought in the earliest stretch that stays open (see `segments`), after everything that can commute
   up to that stretch has been cancelled against it.
2. If a later segment undoes the stretch, as in V · M · V†, then M must be equivariant by itself. Otherwise
   only the whole need be so, and there is no witness.
3. A window of wires counts only if each gate that crosses its edge has an angle that depends on a weight or
   an input. The mismatch is analytic in those angles, and the window shows its value where they are zero. A
   function that is not zero there is not zero for almost all angles.
4. Some window must still differ when all the later gates inside it are included.
5. A rotation about one Pauli string that is too wide for any window does not count, if later gates may spell
   out its inverse: some entangle its wires, and some are not equivariant by themselves.

This is weaker than the certificate's proof. It treats the crossing angles as independent of those inside the
window, and does not rule out later gates that make up for the stretch in some way that the others do not see.
That is why the report names this kind of evidence.
"""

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
from eqc.check.equivalence.remainders import decide_remainder
from eqc.check.equivalence.segments import Segment
from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary
from eqc.check.findings import UNDECIDED, Finding, measured
from eqc.circuit.commutation import merged
from eqc.circuit.ops import DenseGate, Op, PauliEvolution, wires_of
from eqc.circuit.statevector import local_distance
from eqc.ir.expressions import Feature, Name
from eqc.ir.nodes import walk
from eqc.ir.statements import Evolve, Prepare

_WINDOWS = (1, 2, 3, 4, 6, 8)
"""The numbers of wires to which a window grows."""
_NEIGHBOURHOOD = 4
_SEEDS = 6
"""How many of a stretch's first ops get a window of wires grown around them."""


def witness(
    left: CircuitPair, segments: Sequence[Segment], unitary: SymmetryUnitary, tolerance: float
) -> Finding:
    """A violation if the first open stretch differs on its own wires, and no later gate undoes that."""
    stretch = _first_stretch(left, segments, unitary, tolerance)
    if _may_be_spelled_out(stretch, segments, unitary, tolerance):
        return UNDECIDED
    finding = _in_windows(stretch, stretch.ops, tolerance)
    if finding.holds is not False:
        finding = decide_remainder(stretch, tolerance)
    return (
        finding
        if finding.holds is False and _lasts(stretch, compared(unitary, segments), tolerance)
        else UNDECIDED
    )


def _may_be_spelled_out(
    stretch: CircuitPair, segments: Sequence[Segment], unitary: SymmetryUnitary, tolerance: float
) -> bool:
    """Whether the stretch has a wide Pauli string, which a later ladder of small gates may undo."""
    strings = [op for op in _seeds(stretch) if isinstance(op, PauliEvolution) and len(op.hamiltonian) == 1]
    wires = set(wires_of(strings))
    later = [
        segment
        for segment in (segments if strings else ())
        if not wires.isdisjoint(wires_of(segment.after))
        and all(op.source.statement is not strings[0].source.statement for op in segment.after)
    ]
    entangles = any(isinstance(op, DenseGate) and len(op.wires) > 1 for s in later for op in s.after)
    return entangles and any(cancel_and_simplify(compared(unitary, [s]), tolerance) for s in later)


def _lasts(stretch: CircuitPair, whole: CircuitPair, tolerance: float) -> bool:
    """Whether the difference is still there at the end of the circuit, in some window around the stretch."""
    windows = (_grown(set(seed.wires), stretch.ops, size) for size in _WINDOWS for seed in _seeds(stretch))
    return any(len(w) > _WINDOWS[-1] or _distance_within(w, whole) > tolerance for w in windows)


def _seeds(stretch: CircuitPair) -> list[Op]:
    return [*stretch.first[: _SEEDS // 2], *stretch.second[: _SEEDS // 2]]


def nearby_witness(
    left: CircuitPair, segments: Sequence[Segment], unitary: SymmetryUnitary, tolerance: float
) -> Finding:
    """`witness` from the gates on a few wires alone, which is far quicker for all-to-all circuits.

    Leaving the other gates out only lets more of these commute up and cancel.
    """
    seeds = [*left.first[:1], *left.second[:1]]
    near = _grown(set(seeds[0].wires), [*seeds, *left.ops], _NEIGHBOURHOOD)
    sources = {wire for wire, image in enumerate(unitary.images) if image in near}
    segments = [
        replace(
            segment,
            before=[op for op in segment.before if not sources.isdisjoint(op.wires)],
            after=[op for op in segment.after if not near.isdisjoint(op.wires)],
        )
        for segment in segments
    ]
    whole = compared(unitary, segments)
    if len(near) > _WINDOWS[-1] or _distance_within(near, whole) <= tolerance:
        return UNDECIDED
    left = simplify(whole, tolerance)
    stretch = _first_stretch(left.within(near), segments, unitary, tolerance)
    return _in_windows(stretch, left.ops, tolerance)


def _in_windows(stretch: CircuitPair, around: Sequence[Op], tolerance: float) -> Finding:
    apart = next((apart for apart in _windows(stretch, around) if apart > tolerance), None)
    return UNDECIDED if apart is None else measured(apart, "witness", tolerance)


def _first_stretch(
    left: CircuitPair, segments: Sequence[Segment], unitary: SymmetryUnitary, tolerance: float
) -> CircuitPair:
    """What is left of the earliest segment, or nothing if later gates may yet make up for it."""
    position = {id(p.source): k for k, segment in enumerate(segments) for p in segment.before + segment.after}
    earliest = min((position[id(op.source)] for op in left.ops), default=0)
    first, second = (
        [p for p in side if position[id(p.source)] == earliest] for side in (left.first, left.second)
    )
    stretch = cancel_suffix(CircuitPair(first, second), tolerance)
    wires = set(wires_of(stretch.ops))
    opening = [op for op in segments[earliest].after if not wires.isdisjoint(op.wires)][:_SEEDS]
    later = range(earliest + 1, len(segments))
    undone = next((k for k in later if _undoes(segments[k].after, opening)), earliest)
    middle = segments[earliest + 1 : undone]
    if any(cancel_and_simplify(compared(unitary, [segment]), tolerance) for segment in middle):
        return CircuitPair()
    return stretch


def _undoes(later: Sequence[Op], earlier: Sequence[Op]) -> bool:
    return any(not merged([a, b]) for b in later for a in earlier if a.wires == b.wires)


def _windows(stretch: CircuitPair, around: Sequence[Op]) -> Iterator[float]:
    """The difference between the two sides in each window that counts."""
    for seed in _seeds(stretch):
        if isinstance(seed, PauliEvolution):
            others = stretch.second if seed in stretch.first else stretch.first
            nothing = PauliEvolution(seed.wires, {}, seed.source)
            yield abs(np.sin(min(difference(seed, other) for other in (nothing, *others))))
            continue
        for size in _WINDOWS:
            window = _grown(set(seed.wires), stretch.ops, size)
            crossing = (
                p for p in around if not window.isdisjoint(p.wires) and not window.issuperset(p.wires)
            )
            if all(map(_has_free_angle, {id(p.source.statement): p for p in crossing}.values())):
                yield _distance_within(window, stretch)


def _distance_within(window: set[int], pair: CircuitPair) -> float:
    inside = pair.within(window)
    return local_distance(inside.first, inside.second)


def _grown(window: set[int], ops: Sequence[Op], size: int) -> set[int]:
    for op in ops:
        if not window.isdisjoint(op.wires) and len(window.union(op.wires)) <= size:
            window.update(op.wires)
    return window


def _has_free_angle(op: Op) -> bool:
    written = op.source.statement
    if isinstance(written, Prepare):
        return False
    parts = walk(written.operator) if isinstance(written, Evolve) else walk(*written.arguments)
    free = ("param", "input", "define", "variable")
    return any(
        isinstance(part, Feature)
        or (isinstance(part, Name) and part.role in free and part.type.kind != "int")
        for part in parts
    )
