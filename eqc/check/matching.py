"""Cancelling two circuits against each other, gate by gate, without a state vector."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import sqrt

from eqc.check import states
from eqc.check.commuting import Lanes, local_distance, merged, with_front_split
from eqc.check.frames import Frame
from eqc.check.pieces import Exponential, Piece, Unitary, components, fused, place, wires_of
from eqc.check.segments import Segment
from eqc.ir.operations import Trail

_CANDIDATES = 8
_ROUNDS, _BUNDLED = 40, 2_000
_SMALL_COMPONENT = 8


@dataclass(frozen=True)
class Pair:
    """Two circuits that should be equal up to a phase, and the largest error in what has been cancelled."""

    first: Sequence[Piece] = ()
    second: Sequence[Piece] = ()
    error: float = 0.0

    def __len__(self) -> int:
        return len(self.first) + len(self.second)

    def __add__(self, other: "Pair") -> "Pair":
        return Pair([*self.first, *other.first], [*self.second, *other.second], max(self.error, other.error))

    @property
    def pieces(self) -> list[Piece]:
        return [*self.first, *self.second]

    @property
    def cost(self) -> float:
        return states.cost(self.pieces, len(wires_of(self.pieces)))

    def within(self, wires: set[int]) -> "Pair":
        """The pieces that touch no other wires."""
        first, second = ([p for p in side if wires.issuperset(p.wires)] for side in (self.first, self.second))
        return Pair(first, second)

    def reversed(self) -> "Pair":
        return Pair(self.first[::-1], self.second[::-1], self.error)

    def parts(self) -> Iterator["Pair"]:
        """The same question on each set of wires that the two circuits connect."""
        pieces = self.pieces
        for members in components([piece.wires for piece in pieces]):
            first = [pieces[k] for k in members if k < len(self.first)]
            yield Pair(first, [pieces[k] for k in members[len(first) :]])


def compared(frame: Frame, segments: Sequence[Segment]) -> Pair:
    """U · (the segments at x) and (the segments at g·x) · U, without the frame's local part."""
    before = frame.conjugated([piece for segment in segments for piece in segment.before])
    return Pair([*before, *frame.rest], [*frame.rest, *(piece for s in segments for piece in s.after)])


def difference(first: Piece, second: Piece) -> float:
    """How far apart two pieces on the same wires are."""
    if isinstance(first, Unitary) and isinstance(second, Unitary):
        if first.matrix.tobytes() == second.matrix.tobytes():
            return 0.0
        return states.distance(first.matrix, second.matrix) / sqrt(len(first.matrix))
    if isinstance(first, Exponential) and isinstance(second, Exponential):
        strings = first.weights.keys() | second.weights.keys()
        return max(abs(first.weights.get(s, 0) - second.weights.get(s, 0)) for s in strings)
    return float("inf")


def cancelled(pair: Pair, tolerance: float) -> Pair:
    """Without the equal pieces that can move to the front of both circuits."""
    error, same = pair.error, 0
    for a, b in zip(pair.first, pair.second, strict=False):
        if a.wires != b.wires or not (apart := difference(a, b)) <= tolerance:
            break
        error, same = max(error, apart), same + 1
    if same in (len(pair.first), len(pair.second)):
        return Pair(pair.first[same:], pair.second[same:], error)
    first, second = Lanes(pair.first[same:]), Lanes(pair.second[same:])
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
    return Pair(list(first.depths), list(second.depths), error)


def is_small(pair: Pair) -> bool:
    return len(wires_of(pair.pieces)) <= _SMALL_COMPONENT and pair.cost < 1e8


def without_equal_parts(pair: Pair, tolerance: float) -> Pair:
    left, error = [], pair.error
    for part in pair.parts():
        if is_small(part) and (apart := local_distance(part.first, part.second)) <= tolerance:
            error = max(error, apart)
        else:
            left += part.pieces
    kept = set(left)
    return Pair([a for a in pair.first if a in kept], [b for b in pair.second if b in kept], error)


def reduced(pair: Pair, tolerance: float) -> Pair:
    """What is left after every step that keeps `second · first†` the same."""
    pair = cancelled(pair, tolerance)
    pair = pair and without_equal_parts(pair, tolerance)
    for rounds in range(_ROUNDS):
        if not pair:
            break
        size = len(pair)
        first, second = (merged(with_front_split(side)) for side in (pair.first, pair.second))
        pair = cancelled(replace(pair, first=first, second=second), tolerance)
        if rounds and len(pair) >= size:
            return without_equal_parts(pair, tolerance)
    return pair


def trimmed(pair: Pair, tolerance: float) -> Pair:
    """Without the equal pieces that can move to the end of both circuits."""
    return cancelled(pair.reversed(), tolerance).reversed()


def in_bundles(pair: Pair) -> Iterator[Pair]:
    """The pair with each iteration or call as one piece, at each depth where that changes anything."""
    size, trails = len(pair), (piece.source.trail for piece in pair.pieces)
    lone = len({id(piece.source.statement) for piece in pair.pieces}) == 1 and len(pair) > _BUNDLED
    for depth in range(0 if lone else max(map(len, trails), default=0), 0, -1):
        first, second = (fused(side, partial(_prefix, depth)) for side in (pair.first, pair.second))
        if len(first) + len(second) != size:
            size = len(first) + len(second)
            yield Pair(first, second)


def _prefix(depth: int, trail: Trail) -> object:
    return place(trail[:depth]) if len(trail) >= depth else None


def matched(pair: Pair, tolerance: float) -> Pair:
    """Like `cancelled`, for pieces fresh from their source: gates may commute only as whole iterations."""
    left = cancelled(pair, tolerance)
    for bundled in in_bundles(pair) if left else ():
        if not (closed := cancelled(bundled, tolerance)):
            return closed
    return left


def settled(pair: Pair, tolerance: float) -> Pair:
    left = matched(pair, tolerance)
    return left and reduced(left, tolerance)
