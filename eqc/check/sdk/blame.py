"""The gate that a violation comes from, in a circuit that has no statements to go by."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from eqc.check.equivalence.certificate import certify
from eqc.check.equivalence.matching import difference
from eqc.check.equivalence.segments import Segment
from eqc.check.explain.blame import FaultLocaliser
from eqc.check.findings import TooLargeError
from eqc.check.sdk.mixed import is_channel
from eqc.check.sdk.pairing import partners
from eqc.check.trial import Trial
from eqc.circuit.ops import DenseGate, Op, StatePrep
from eqc.limits import QUICK_SIMULATION

_SUSPECTS, _ODD_OPS = 12, 2_000
_AHEAD, _AHEAD_IF_WIDE = 24, 3
"""How many segments ahead to look for an equivariant state, after gates that are not equivariant."""

Pair = tuple[Op | None, Op | None]
"""An op at x and its partner at g·x."""


@dataclass(frozen=True)
class FaultyGate:
    op: Op
    out_of_order: bool = False
    others: tuple[Op, ...] = ()
    """Ops from other lines that are not equivariant alone either."""


def odd_pairs(trial: Trial, before: Sequence[Op], after: Sequence[Op]) -> Iterator[Pair]:
    """The ops that U does not take to their partners, and those that have none."""
    paired = partners(before, after, trial.unitary.images, equal_first=True)
    for k, op in enumerate(before):
        if k not in paired or not _becomes(trial, op, after[paired[k]]):
            yield op, after[paired[k]] if k in paired else None
    taken = set(paired.values())
    yield from ((None, op) for k, op in enumerate(after) if k not in taken)


def _becomes(trial: Trial, op: Op, other: Op) -> bool:
    unitary = trial.unitary
    if isinstance(op, StatePrep) or isinstance(other, StatePrep):
        return bool(trial.compare_unfinished([op], [other]).holds)
    if unitary.entangling or is_channel(op) or is_channel(other):
        return bool(trial.compare([op], [other]).holds)
    if op.wires[-1] >= unitary.qubits:
        theirs = iter(wire for wire in other.wires if wire >= unitary.qubits)
        ancillas = (next(theirs, w) if w in op.wires else w for w in range(unitary.qubits, op.wires[-1] + 1))
        unitary = replace(unitary, images=(*unitary.images, *ancillas))
    try:
        image, *more = unitary.conjugated([op])
    except TooLargeError:
        return False
    return not more and image.wires == other.wires and difference(image, other) <= trial.tolerance


def _odd_one_out(suspects: Sequence[Op]) -> Op:
    """The first suspect, unless one gate on its wires differs in angle from the rest, as in XX, YY and ZZ."""
    gates = [op for op in suspects if isinstance(op, DenseGate) and op.wires == suspects[0].wires]
    traces = [round(abs(gate.matrix.trace()), 12) for gate in gates]
    alone = [gate for gate, trace in zip(gates, traces, strict=True) if traces.count(trace) == 1]
    return alone[0] if len(alone) == 1 else suspects[0]


def sides(segments: Sequence[Segment]) -> tuple[list[Op], list[Op]]:
    return [op for s in segments for op in s.before], [op for s in segments for op in s.after]


@dataclass(eq=False)
class GateLocaliser(FaultLocaliser):
    pure: bool = True

    def skip_preparation(self) -> bool:
        """Drop the first segments, as far as they leave an equivariant state. False if there is none."""
        trial, segments = self.trial, self.segments
        states = [circuit.state for circuit in trial.circuits]
        ahead = _AHEAD if self._is_narrow else _AHEAD_IF_WIDE

        def prepared(ends: range) -> int | None:
            for end in ends[:ahead]:
                before, after = sides(segments[:end])
                holds = trial.compare(states[0] + before, states[1] + after, from_zeros=True).holds
                if holds is not False:
                    return end if holds else None
            return None

        start = prepared(range(len(segments) + 1))
        if start is None:
            return False
        while start is not None:
            self.segments = segments[start:]
            opens = start + self._opens()
            self.segments, start = segments[opens:], prepared(range(opens + 1, len(segments) + 1))
        return True

    def faulty_gate(self) -> FaultyGate | None:
        """None if the gates are right, and the wires that they leave in |0⟩ are not."""
        tail = self.segments[self._opens() :]
        if not tail:
            return None
        if not any(odd_pairs(self.trial, tail[0].before, tail[0].after)) and not self.closes(tail[:1]):
            return FaultyGate(max(tail[0].before, key=lambda op: len(op.wires)), out_of_order=True)
        by_line: dict[object, Op] = {}
        for pair in islice((p for s in tail for p in odd_pairs(self.trial, s.before, s.after)), _ODD_OPS):
            for op in filter(None, pair):
                by_line.setdefault(op.source.statement.span, op)
        suspects = list(by_line.values())[:_SUSPECTS] or [[*tail[0].before, *tail[0].after][0]]
        for op in suspects if suspects[1:] and self.is_small else ():
            if self._closes_without(op.source.statement, self.segments):
                return FaultyGate(op)
        blamed = _odd_one_out(suspects)
        return FaultyGate(blamed, others=tuple(op for op in suspects[:4] if op is not blamed))

    @property
    def _is_narrow(self) -> bool:
        return self.trial.cost(*sides(self.segments)) <= 10 * QUICK_SIMULATION

    def _opens(self) -> int:
        segments = self.segments
        if not self.pure and not self.from_zeros:
            return next((k for k in range(len(segments), 0, -1) if self.closes(segments[:k])), 0)
        if not self.from_zeros and not self._is_narrow:
            finding = certify(segments, self.trial.unitary, self.trial.tolerance)
            if finding.holds:
                return len(segments)
            self.opens = finding.opens
        return super()._opens()
