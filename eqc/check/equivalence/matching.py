"""Cancelling two circuits against each other, gate by gate, without a state vector.

Every rewrite takes a pair to a shorter pair that is equal, up to a phase, exactly when the original was.
All but `cancel_suffix` also keep the mismatch `second · first†`, so that more gates can follow them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import sqrt

from eqc.check.equivalence.segments import Segment
from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary
from eqc.circuit import statevector
from eqc.circuit.commutation import CommutationDAG, merged, with_front_split
from eqc.circuit.operations import Trail
from eqc.circuit.ops import DenseGate, Op, PauliEvolution, components, fused, trail_key, wires_of

_CANDIDATES = 8
"""How many ops on the same wires are tried as a match."""
_ROUNDS = 40
_LONG_LOOP = 2_000
"""A loop of a single statement with more ops than this is not worth fusing by iteration."""
_FEW_WIRES, _SMALL_COST = 8, 1e8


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
    def ops(self) -> list[Op]:
        return [*self.first, *self.second]

    @property
    def cost(self) -> float:
        return statevector.cost(self.ops, len(wires_of(self.ops)))

    def within(self, wires: set[int]) -> "CircuitPair":
        """The ops that touch no other wires."""
        first, second = ([p for p in side if wires.issuperset(p.wires)] for side in (self.first, self.second))
        return CircuitPair(first, second)

    def reversed(self) -> "CircuitPair":
        return CircuitPair(self.first[::-1], self.second[::-1], self.error)

    def parts(self) -> Iterator["CircuitPair"]:
        """The pair split into its connected components of wires."""
        ops = self.ops
        for members in components([op.wires for op in ops]):
            first = [ops[k] for k in members if k < len(self.first)]
            yield CircuitPair(first, [ops[k] for k in members[len(first) :]])


def compared(unitary: SymmetryUnitary, segments: Sequence[Segment]) -> CircuitPair:
    """The pair that is equal if U · (the segments at x) = (the segments at g·x) · U.

    With U = E · L, where E has the entangling gates, that is E · (L A L†) against B · E.
    """
    before = unitary.conjugated([op for segment in segments for op in segment.before])
    return CircuitPair(
        [*before, *unitary.entangling], [*unitary.entangling, *(op for s in segments for op in s.after)]
    )


def difference(first: Op, second: Op) -> float:
    """How far apart two ops on the same wires are, up to a phase."""
    if isinstance(first, DenseGate) and isinstance(second, DenseGate):
        if first.matrix.tobytes() == second.matrix.tobytes():
            return 0.0
        return statevector.distance(first.matrix, second.matrix) / sqrt(len(first.matrix))
    if isinstance(first, PauliEvolution) and isinstance(second, PauliEvolution):
        strings = first.hamiltonian.keys() | second.hamiltonian.keys()
        return max(abs(first.hamiltonian.get(s, 0) - second.hamiltonian.get(s, 0)) for s in strings)
    return float("inf")


def cancel_prefix(pair: CircuitPair, tolerance: float) -> CircuitPair:
    """Remove the equal ops that commute to the front of both circuits."""
    error, same = pair.error, 0
    for a, b in zip(pair.first, pair.second, strict=False):
        if a.wires != b.wires or not (apart := difference(a, b)) <= tolerance:
            break
        error, same = max(error, apart), same + 1
    if same in (len(pair.first), len(pair.second)):
        return CircuitPair(pair.first[same:], pair.second[same:], error)
    first, second = CommutationDAG(pair.first[same:]), CommutationDAG(pair.second[same:])
    on_wires = defaultdict(list)
    for op in first.depths:
        on_wires[op.wires].append(op)
    for b in pair.second[same:]:
        candidates = on_wires[b.wires]
        for a in candidates[:_CANDIDATES]:
            if (apart := difference(a, b)) <= tolerance and first.is_free(a) and second.is_free(b):
                first.remove(a, a.wires)
                second.remove(b, b.wires)
                candidates.remove(a)
                error = max(error, apart)
                break
    return CircuitPair(list(first.depths), list(second.depths), error)


def is_small(pair: CircuitPair) -> bool:
    return len(wires_of(pair.ops)) <= _FEW_WIRES and pair.cost < _SMALL_COST


def cancel_equal_parts(pair: CircuitPair, tolerance: float) -> CircuitPair:
    """Remove each small connected component on which a simulation finds the two sides equal."""
    left, error = [], pair.error
    for part in pair.parts():
        if is_small(part) and (apart := statevector.local_distance(part.first, part.second)) <= tolerance:
            error = max(error, apart)
        else:
            left += part.ops
    kept = set(left)
    return CircuitPair([a for a in pair.first if a in kept], [b for b in pair.second if b in kept], error)


def simplify(pair: CircuitPair, tolerance: float) -> CircuitPair:
    """Cancel, merge and cancel again, for as long as the pair gets shorter."""
    pair = cancel_equal_parts(cancel_prefix(pair, tolerance), tolerance)
    for rounds in range(_ROUNDS):
        if not pair:
            break
        size = len(pair)
        first, second = (merged(with_front_split(side)) for side in (pair.first, pair.second))
        pair = cancel_prefix(replace(pair, first=first, second=second), tolerance)
        if rounds and len(pair) >= size:
            return cancel_equal_parts(pair, tolerance)
    return pair


def cancel_suffix(pair: CircuitPair, tolerance: float) -> CircuitPair:
    """Remove the equal ops that commute to the end of both circuits."""
    return cancel_prefix(pair.reversed(), tolerance).reversed()


def in_bundles(pair: CircuitPair) -> Iterator[CircuitPair]:
    """The pair with each iteration or block call fused into one op, for each depth of nesting in turn."""
    size, trails = len(pair), (op.source.trail for op in pair.ops)
    if size > _LONG_LOOP and len({id(op.source.statement) for op in pair.ops}) == 1:
        return
    for depth in range(max(map(len, trails), default=0), 0, -1):
        first, second = (fused(side, partial(_prefix, depth)) for side in (pair.first, pair.second))
        if len(first) + len(second) != size:
            size = len(first) + len(second)
            yield CircuitPair(first, second)


def _prefix(depth: int, trail: Trail) -> object:
    return trail_key(trail[:depth]) if len(trail) >= depth else None


def cancel_iterations(pair: CircuitPair, tolerance: float) -> CircuitPair:
    """`cancel_prefix`, also on whole iterations: they may commute where their single gates do not.

    The ops must be as they were unrolled.
    """
    left = cancel_prefix(pair, tolerance)
    for bundled in in_bundles(pair) if left else ():
        if not (closed := cancel_prefix(bundled, tolerance)):
            return closed
    return left


def cancel_and_simplify(pair: CircuitPair, tolerance: float) -> CircuitPair:
    return simplify(cancel_iterations(pair, tolerance), tolerance)
