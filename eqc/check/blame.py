"""Which statement a violation comes from."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from eqc.check import states
from eqc.check.certificate import certify
from eqc.check.findings import ENCODING
from eqc.check.frames import TooLargeError
from eqc.check.matching import Pair, difference, in_bundles
from eqc.check.pieces import Load, Piece, fused, same_edu, wires_of
from eqc.check.segments import Segment
from eqc.check.trial import QUICK, Trial, encodings_in, inside, outside
from eqc.ir import statements as st
from eqc.ir.nodes import walk
from eqc.ir.sets import GraphSet

_SUSPECTS = 12
_SMALL = 3_000
"""Gates up to which a circuit is tried again without each suspect."""


@dataclass(frozen=True)
class Culprit:
    statement: st.Statement
    segment: int
    out_of_order: bool = False
    """The gates are the same at g·x, but come in another order and do not commute."""
    calls: tuple[st.CallBlock, ...] = ()


@dataclass(eq=False)
class Scene:
    """The state, one encoding or the circuit in a trial that it fails, cut into unfused segments."""

    trial: Trial
    part: str

    @cached_property
    def from_zeros(self) -> bool:
        return self.part == "state"

    @cached_property
    def segments(self) -> list[Segment]:
        trial = self.trial
        sides = [
            i.pieces(trial.symmetry.name)[0 if self.from_zeros else 1] for i in (trial.before, trial.after)
        ]
        if self.part.startswith(ENCODING):
            sides = [inside(side, self.part.removeprefix(ENCODING)) for side in sides]
        elif self.part == "circuit":
            broken = {name for name in encodings_in(*trial.circuits) if trial.encoding(name).holds is False}
            sides = [outside(side, broken) for side in sides]
        return trial.cut(*sides)

    @property
    def is_small(self) -> bool:
        return self.trial.before.size <= _SMALL and self.trial.work < 20 * QUICK

    def closes(self, segments: Sequence[Segment], keep: Callable[[Piece], bool] = lambda _: True) -> bool:
        sides = ([p for s in segments for p in s.before], [p for s in segments for p in s.after])
        before, after = (fused(filter(keep, side), same_edu) for side in sides)
        trial = self.trial
        if self.from_zeros and not trial.frame.rest:
            # Wires that are still untouched may be prepared later.
            touched = wires_of(after)
            trial = replace(trial)
            trial.after, trial.frame = (
                self.trial.after,
                replace(
                    self.trial.frame,
                    turns={w: turn for w, turn in self.trial.frame.turns.items() if w in touched},
                ),
            )
        return bool(trial.compare(before, after, self.from_zeros).holds)

    def closes_at(self, k: int) -> bool:
        """Segment k by itself; in a state, everything up to it."""
        return self.closes(self.segments[0 if self.from_zeros else k : k + 1])

    def culprit(self) -> Culprit | None:
        """None if the statements are right, and the wires that they leave in |0⟩ are not."""
        opens = self._opens()
        if opens == len(self.segments):
            return None
        first = self._within(opens)
        if not self.is_small or self._closes_without(first):
            return first
        # A fault may stand inside a run that would close without it.
        seen = {first.statement.span}
        for k in range(opens + 1, len(self.segments)):
            if len(seen) > _SUSPECTS or self.segments[k].statement.span in seen:
                continue
            seen.add(self.segments[k].statement.span)
            if not self.closes_at(k) and self._closes_without(suspect := self._within(k)):
                return suspect
        return first

    def _closes_without(self, suspect: Culprit) -> bool:
        span = suspect.statement.span
        return self.closes(self.segments, lambda piece: span not in _spans_around(piece))

    def _opens(self) -> int:
        """The first segment after the last place where all that came before is equivariant."""
        segments, frame = self.segments, self.trial.frame
        if self.from_zeros:
            return next((k for k in range(len(segments), 0, -1) if self.closes(segments[:k])), 0)
        whole = [
            replace(s, before=fused(s.before, same_edu), after=fused(s.after, same_edu)) for s in segments
        ]
        if (
            self.trial.cost([p for s in whole for p in s.before], [p for s in whole for p in s.after])
            > 10 * QUICK
        ):
            try:
                return certify(whole, frame, self.trial.tolerance).opens
            except TooLargeError:
                return 0
        opens, before = 0, states.generic_state(frame.qubits)
        after = frame.apply(before)
        for k, segment in enumerate(whole):
            before, after = states.run(before, segment.before), states.run(after, segment.after)
            if states.distance(frame.apply(before), after) <= self.trial.tolerance:
                opens = k + 1
        if opens == len(segments):
            # An encoding's calls may fail one by one and cancel in all.
            return next((k for k in range(len(segments)) if not self.closes_at(k)), opens)
        return opens

    def _within(self, k: int) -> Culprit:
        segment = self.segments[k]
        leaves = {piece.source.statement.span: piece for piece in segment.before + segment.after}
        loop = segment.statement
        if isinstance(loop, st.For) and self._same_gates(segment.before, segment.after):
            over_graph = any(isinstance(node, GraphSet) for node in walk(loop.binder))
            piece = next(iter(leaves.values()))
            blamed = loop if over_graph or len(leaves) > 1 else piece.source.statement
            return Culprit(blamed, k, True, _calls(piece, blamed))
        unequal = [
            piece
            for span, piece in leaves.items()
            if len(leaves) == 1
            or not self._same_gates(
                *(
                    [p for p in side if p.source.statement.span == span]
                    for side in (segment.before, segment.after)
                )
            )
        ] or list(leaves.values())
        so_far = self.segments[0 if self.from_zeros else k : k + 1]
        fixing = (
            piece
            for piece in unequal[:_SUSPECTS]
            if len(unequal) > 1
            and self.closes(so_far, lambda p: p.source.statement.span != piece.source.statement.span)  # noqa: B023
        )
        piece = next(fixing, unequal[0])
        return Culprit(piece.source.statement, k, False, _calls(piece, piece.source.statement))

    def _same_gates(self, before: Sequence[Piece], after: Sequence[Piece]) -> bool:
        """Whether g maps the gates, or whole iterations, onto each other in some order."""
        if self.trial.frame.rest or any(isinstance(piece, Load) for piece in (*before, *after)):
            return False
        try:
            pair = Pair(self.trial.frame.conjugated(before), after)
        except TooLargeError:
            return False
        edus = Pair(fused(pair.first, same_edu), fused(pair.second, same_edu))
        iterations = (b for b in in_bundles(pair) if len(b.first) > 1)
        return any(_same_multiset(p, self.trial.tolerance) for p in (pair, edus)) or any(
            _same_multiset(p, self.trial.tolerance) for p in iterations
        )


def _same_multiset(pair: Pair, tolerance: float) -> bool:
    waiting = defaultdict(list)
    for piece in pair.first:
        waiting[piece.wires].append(piece)
    for piece in pair.second:
        match = next((other for other in waiting[piece.wires] if difference(other, piece) <= tolerance), None)
        if match is None:
            return False
        waiting[piece.wires].remove(match)
    return not any(waiting.values())


def _spans_around(piece: Piece) -> list[object]:
    return [piece.source.statement.span, *(statement.span for statement, _ in piece.source.trail)]


def _calls(piece: Piece, statement: st.Statement) -> tuple[st.CallBlock, ...]:
    around = [outer for outer, _ in piece.source.trail]
    depth = next((k for k, outer in enumerate(around) if outer is statement), len(around))
    return tuple(outer for outer in around[:depth] if isinstance(outer, st.CallBlock))
