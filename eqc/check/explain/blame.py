"""Which statement a violation comes from."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from eqc.check.equivalence.matching import CircuitPair, difference, in_bundles
from eqc.check.equivalence.segments import Key, Segment
from eqc.check.findings import ENCODING, TooLargeError
from eqc.check.trial import Trial, encodings_in, inside, outside
from eqc.circuit import statevector
from eqc.circuit.ops import Op, StatePrep, fused, measured_wires, same_edu
from eqc.diagnostics import Span
from eqc.ir import statements as st
from eqc.ir.nodes import walk
from eqc.ir.sets import GraphSet
from eqc.limits import QUICK_SIMULATION

_SUSPECTS, _CANDIDATES, _PREFIXES = 12, 64, 60
_SMALL = 3_000
"""A circuit of up to this many gates is checked again without each suspect statement."""


@dataclass(frozen=True)
class Fault:
    statement: st.Statement
    segment: Key
    out_of_order: bool = False
    """The gates are the same at g·x, but come in another order and do not commute."""
    around: tuple[st.Statement, ...] = ()
    """The enclosing calls, loops and conditions that may be at fault instead."""
    partners: tuple[Span | None, ...] = ()
    """Other statements that are not equivariant alone, and so may be meant to pair with it."""


@dataclass(eq=False)
class FaultLocaliser:
    """Finds the faulty statement in the part that a trial fails: the state, an encoding or the circuit."""

    trial: Trial
    part: str
    from_zeros: bool
    """Whether the gates act on |0...0⟩, as in `state`, and not on any state."""
    opens: Key | None = None
    """If a certificate failed, the key of the first segment that did not cancel."""

    @cached_property
    def segments(self) -> list[Segment]:
        trial = self.trial
        sides = [i.ops(trial.symmetry.name)[0 if self.from_zeros else 1] for i in (trial.before, trial.after)]
        if self.part.startswith(ENCODING):
            own = [inside(side, self.part.removeprefix(ENCODING)) for side in sides]
            ends = [side.index(used[-1]) + 1 if used else 0 for side, used in zip(sides, own, strict=True)]
            sides = [side[:end] for side, end in zip(sides, ends, strict=True)] if self.from_zeros else own
        elif self.part == "circuit":
            broken = {name for name in encodings_in(*trial.circuits) if trial.encoding(name).holds is False}
            sides = [outside(side, broken) for side in sides]
        return trial.cut(*sides)

    @property
    def is_small(self) -> bool:
        # A certificate that fails takes about ten times as long as a simulation of as many gates.
        simulated = self.trial.circuits[0].cost <= QUICK_SIMULATION
        return self.trial.before.size <= (_SMALL if simulated else _SMALL / 10)

    def closes(self, segments: Sequence[Segment], keep: Callable[[Op], bool] = lambda _: True) -> bool:
        """Whether these segments together are equivariant, with only the ops to `keep`."""
        sides = ([p for s in segments for p in s.before], [p for s in segments for p in s.after])
        before, after = (fused(filter(keep, side), same_edu) for side in sides)
        compare = self.trial.compare_unfinished if self.from_zeros else self.trial.compare
        return bool(compare(before, after).holds)

    def up_to(self, key: Key) -> list[Segment]:
        """That segment by itself; in a state, with everything before it."""
        return [s for s in self.segments if s.key == key or (self.from_zeros and s.key < key)]

    def closes_at(self, key: Key) -> bool:
        return self.closes(self.up_to(key))

    def fault(self) -> Fault | None:
        """None if the statements are right, and the wires that they leave in |0⟩ are not."""
        opens = self._opens()
        if opens == len(self.segments):
            return None
        first = self._within(opens)
        if not self.is_small or self._closes_without(first.statement, self.segments):
            return first
        # The fault may be a later statement, inside a stretch that would be equivariant without it.
        seen, partners = {first.statement.span}, list(first.partners)
        for k, segment in enumerate(self.segments[opens + 1 :], opens + 1):
            if len(seen) > _SUSPECTS or segment.statement.span in seen:
                continue
            seen.add(segment.statement.span)
            if not self.closes_at(segment.key):
                suspect = self._within(k)
                if self._closes_without(suspect.statement, self.segments):
                    return suspect
                partners.append(suspect.statement.span)
        return replace(first, partners=tuple(partners))

    def _closes_without(self, suspect: st.Statement, segments: Sequence[Segment]) -> bool:
        return self.closes(segments, lambda op: all(s.span != suspect.span for s in _statements(op)))

    def _opens(self) -> int:
        """The first segment after the last place where all that came before is equivariant."""
        segments, unitary = self.segments, self.trial.unitary
        if self.from_zeros:
            ends = range(len(segments), 0, -max(1, len(segments) // _PREFIXES))
            return next((k for k in ends if self.closes(segments[:k])), 0)
        whole = [(fused(s.before, same_edu), fused(s.after, same_edu)) for s in segments]
        sides = ([op for pair in whole for op in pair[side]] for side in (0, 1))
        if self.trial.cost(*sides) > 10 * QUICK_SIMULATION:
            return next((k for k, segment in enumerate(segments) if segment.key == self.opens), 0)
        before, apart = statevector.generic_state(unitary.qubits), []
        after, measured = unitary.apply(before), set[int]()
        for ops, moved_ops in whole:
            before, after = statevector.run(before, ops), statevector.run(after, moved_ops)
            measured |= measured_wires(moved_ops)
            apart.append(statevector.distance(unitary.apply(before), after, measured))
        opens = max((k + 1 for k, size in enumerate(apart) if size <= self.trial.tolerance), default=0)
        if opens == len(segments):
            # An encoding's calls may fail one by one and cancel in all.
            return next((k for k, segment in enumerate(segments) if not self.closes_at(segment.key)), opens)
        return opens

    def _within(self, k: int) -> Fault:
        """The faulty statement inside segment k, which may be a whole loop."""
        segment = self.segments[k]
        by_leaf: dict[Span | None, Segment] = defaultdict(lambda: replace(segment, before=[], after=[]))
        for op in segment.before:
            by_leaf[op.source.statement.span].before.append(op)
        for op in segment.after:
            by_leaf[op.source.statement.span].after.append(op)
        leaves, whole = list(by_leaf.values()), segment.statement
        so_far = self.up_to(segment.key)
        if isinstance(whole, st.For) and self._same_gates(segment):
            return self._out_of_order(whole, segment, leaves)
        if len(leaves) > 1 and not any(map(self._same_wires, leaves)):
            # If every gate is on the wrong wires, then what gives them their wires is at fault.
            shared = [s for s in _path(leaves[0]) if all(s.span in _spans(leaf) for leaf in leaves)]
            return _fault_at(leaves[0], shared[-1], wide=True)
        unequal = [leaf for leaf in leaves if len(leaves) > 1 and not self._same_gates(leaf)] or leaves
        fixing = (leaf for leaf in unequal[:_SUSPECTS] if self._closes_without(_path(leaf)[-1], so_far))
        leaf = next(fixing, unequal[0]) if len(unequal) > 1 else unequal[0]
        others = tuple(_spans(other)[-1] for other in unequal if other is not leaf)
        return replace(_fault_at(leaf, _path(leaf)[-1], wide=not self._same_wires(leaf)), partners=others)

    def _out_of_order(self, loop: st.For, segment: Segment, leaves: Sequence[Segment]) -> Fault:
        # A gate that stays on its wires while the loop moves on is likelier at fault than the loop.
        for leaf in leaves if len(leaves) > 1 else ():
            stays = len({op.wires for op in leaf.after}) == 1
            if stays and self._closes_without(_path(leaf)[-1], self.up_to(segment.key)):
                return _fault_at(leaf, _path(leaf)[-1], wide=True)
        over_graph = any(isinstance(node, GraphSet) for node in walk(loop.binder))
        blamed = loop if over_graph or len(leaves) > 1 else _path(segment)[-1]
        return _fault_at(segment, blamed, wide=True, out_of_order=True)

    def _same_wires(self, segment: Segment) -> bool:
        sides = self.trial.unitary.moved(segment.before), segment.after
        return sorted(op.wires for op in sides[0]) == sorted(op.wires for op in sides[1])

    def _same_gates(self, segment: Segment) -> bool:
        """Whether g maps the gates, or whole iterations, onto each other in some order."""
        before, after = segment.before, segment.after
        if self.trial.unitary.entangling or any(isinstance(op, StatePrep) for op in (*before, *after)):
            return False
        try:
            pair = CircuitPair(self.trial.unitary.conjugated(before), after)
        except TooLargeError:
            return False
        edus = CircuitPair(fused(pair.first, same_edu), fused(pair.second, same_edu))
        iterations = (b for b in in_bundles(pair) if len(b.first) > 1)
        return any(_same_multiset(p, self.trial.tolerance) for p in chain((pair, edus), iterations))


def _same_multiset(pair: CircuitPair, tolerance: float) -> bool:
    waiting = defaultdict(list)
    for op in pair.first:
        waiting[op.wires].append(op)
    for op in pair.second:
        candidates = waiting[op.wires][:_CANDIDATES]
        match = next((other for other in candidates if difference(other, op) <= tolerance), None)
        if match is None:
            return False
        waiting[op.wires].remove(match)
    return not any(waiting.values())


def _statements(op: Op) -> list[st.Statement]:
    return [*(statement for statement, _ in op.source.trail), op.source.statement]


def _path(segment: Segment) -> list[st.Statement]:
    """The nested statements around the segment's first op, outermost first."""
    return _statements((segment.before or segment.after)[0])


def _spans(segment: Segment) -> list[Span | None]:
    return [statement.span for statement in _path(segment)]


def _fault_at(segment: Segment, blamed: st.Statement, wide: bool, out_of_order: bool = False) -> Fault:
    """With `wide`, the enclosing loops and conditions are named as suspects, as well as the calls."""
    path, spans = _path(segment), _spans(segment)
    outside = {statement.span: statement for statement in reversed(path[: spans.index(blamed.span)])}
    loops = spans[spans.index(segment.statement.span) :] if wide else []
    around = [s for s in reversed(outside.values()) if isinstance(s, st.CallBlock) or s.span in loops]
    return Fault(blamed, segment.key, out_of_order, tuple(s for s in around if not isinstance(s, st.Breaks)))
