"""Cancelling two circuits against each other, gate by gate, without a state vector."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import sqrt

from eqc.check.equivalence.segments import Segment
from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary
from eqc.circuit import statevector
from eqc.circuit.commutation import CommutationDAG, local_distance, merged, with_front_split
from eqc.circuit.operations import Trail
from eqc.circuit.ops import DenseGate, Op, PauliEvolution, components, fused, place, wires_of

_CANDIDATES = 8
_ROUNDS, _BUNDLED = 40, 2_000
_SMALL_COMPONENT = 8


@dataclass(frozen=True)
class CircuitPair:
    """Two circuits that should be equal up to a phase, and the largest error in what has been cancelled."""

    first: Sequence[Op] = ()
    second: Sequence[Op] = ()
    error: float = 0.0

    def __len__(self) -> int:
        return len(self.first) + len(self.second)

    def __add__(self, other: "CircuitPair") -> "CircuitPair":
        return CircuitPair(
            [*self.first, *other.first], [*self.second, *other.second], max(self.error, other.error)
        )

    @property
    def pieces(self) -> list[Op]:
        return [*self.first, *self.second]

    @property
    def cost(self) -> float:
        return statevector.cost(self.pieces, len(wires_of(self.pieces)))

    def within(self, wires: set[int]) -> "CircuitPair":
        """The pieces that touch no other wires."""
        first, second = ([p for p in side if wires.issuperset(p.wires)] for side in (self.first, self.second))
        return CircuitPair(first, second)

    def reversed(self) -> "CircuitPair":
        return CircuitPair(self.first[::-1], self.second[::-1], self.error)

    def parts(self) -> Iterator["CircuitPair"]:
        """The same question on each set of wires that the two circuits connect."""
        pieces = self.pieces
        for members in components([piece.wires for piece in pieces]):
            first = [pieces[k] for k in members if k < len(self.first)]
            yield CircuitPair(first, [pieces[k] for k in members[len(first) :]])


def compared(frame: SymmetryUnitary, segments: Sequence[Segment]) -> CircuitPair:
    """U · (the segments at x) and (the segments at g·x) · U, without the frame's local part."""
    before = frame.conjugated([piece for segment in segments for piece in segment.before])
    return CircuitPair([*before, *frame.rest], [*frame.rest, *(piece for s in segments for piece in s.after)])


def difference(first: Op, second: Op) -> float:
    """How far apart two pieces on the same wires are."""
    if isinstance(first, DenseGate) and isinstance(second, DenseGate):
        if first.matrix.tobytes() == second.matrix.tobytes():
            return 0.0
        return statevector.distance(first.matrix, second.matrix) / sqrt(len(first.matrix))
    if isinstance(first, PauliEvolution) and isinstance(second, PauliEvolution):
        strings = first.weights.keys() | second.weights.keys()
        return max(abs(first.weights.get(s, 0) - second.weights.get(s, 0)) for s in strings)
    return float("inf")


def cancel_prefix(pair: CircuitPair, tolerance: float) -> CircuitPair:
    """Without the equal pieces that can move to the front of both circuits."""
    error, same = pair.error, 0
    for a, b in zip(pair.first, pair.second, strict=False):
        if a.wires != b.wires or not (apart := difference(a, b)) <= tolerance:
            break
        error, same = max(error, apart), same + 1
    if same in (len(pair.first), len(pair.second)):
        return CircuitPair(pair.first[same:], pair.second[same:], error)
    first, second = CommutationDAG(pair.first[same:]), CommutationDAG(pair.second[same:])
    on_wires = defaultdict(list)
    for piece in first.depths:
        on_wires[piece.wires].append(piece)
    for b in pair.second[same:]:
        candidates = on_wires[b.wires]
        for a in candidates[:_CANDIDATES]:
            if (apart := difference(a, b)) <= tolerance and first.is_free(a) and second.is_free(b):
                first.take(a)
                second.take(b)
                candidates.remove(a)
                error = max(error, apart)
                break
    return CircuitPair(list(first.depths), list(second.depths), error)


def is_small(pair: CircuitPair) -> bool:
    return len(wires_of(pair.pieces)) <= _SMALL_COMPONENT and pair.cost < 1e8


def without_equal_parts(pair: CircuitPair, tolerance: float) -> CircuitPair:
    left, error = [], pair.error
    for part in pair.parts():
        if is_small(part) and (apart := local_distance(part.first, part.second)) <= tolerance:
            error = max(error, apart)
        else:
            left += part.pieces
    kept = set(left)
    return CircuitPair([a for a in pair.first if a in kept], [b for b in pair.second if b in kept], error)


def simplify(pair: CircuitPair, tolerance: float) -> CircuitPair:
    """What is left after every step that keeps `second · first†` the same."""
    pair = cancel_prefix(pair, tolerance)
    pair = pair and without_equal_parts(pair, tolerance)
    for rounds in range(_ROUNDS):
        if not pair:
            break
        size = len(pair)
        first, second = (merged(with_front_split(side)) for side in (pair.first, pair.second))
        pair = cancel_prefix(replace(pair, first=first, second=second), tolerance)
        if rounds and len(pair) >= size:
            return without_equal_parts(pair, tolerance)
    return pair


def cancel_suffix(pair: CircuitPair, tolerance: float) -> CircuitPair:
    """Without the equal pieces that can move to the end of both circuits."""
    return cancel_prefix(pair.reversed(), tolerance).reversed()


def in_bundles(pair: CircuitPair) -> Iterator[CircuitPair]:
    """The pair with each iteration or call as one piece, at each depth where that changes anything."""
    size, trails = len(pair), (piece.source.trail for piece in pair.pieces)
    lone = len({id(piece.source.statement) for piece in pair.pieces}) == 1 and len(pair) > _BUNDLED
    for depth in range(0 if lone else max(map(len, trails), default=0), 0, -1):
        first, second = (fused(side, partial(_prefix, depth)) for side in (pair.first, pair.second))
        if len(first) + len(second) != size:
            size = len(first) + len(second)
            yield CircuitPair(first, second)


def _prefix(depth: int, trail: Trail) -> object:
    return place(trail[:depth]) if len(trail) >= depth else None


def cancel_iterations(pair: CircuitPair, tolerance: float) -> CircuitPair:
    """Like `cancelled`, for pieces fresh from their source: gates may commute only as whole iterations."""
    left = cancel_prefix(pair, tolerance)
    for bundled in in_bundles(pair) if left else ():
        if not (closed := cancel_prefix(bundled, tolerance)):
            return closed
    return left


def cancel_and_simplify(pair: CircuitPair, tolerance: float) -> CircuitPair:
    left = cancel_iterations(pair, tolerance)
    return left and simplify(left, tolerance)
