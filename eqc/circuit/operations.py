"""The upper level of the flat circuit: the gates of one sample as written, with every loop unrolled.

Each operation keeps its statement, and the trail of loops and calls that led to it.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from eqc import limits
from eqc.diagnostics import EqcError
from eqc.interpret.operators import Operator, written_terms
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis, Tensor
from eqc.interpret.unfold import (
    EduStep,
    EvolveStep,
    GateStep,
    GroupStep,
    LoopStep,
    MeasureStep,
    PrepareStep,
    Step,
    unfold,
)
from eqc.ir import statements as st
from eqc.ir.derived_gates import DenseRecord
from eqc.ir.gates import Gate
from eqc.pauli.sentences import PauliSentence, commutator, sentence_of
from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliTerm, moved_terms, support, trotter_terms, word_of

_WIDEST_MATRIX = 7

Trail = tuple[tuple[st.Statement, int], ...]
"""The statements around an operation, outermost first, each with a number: for a loop, the position of the
element in its set; for an EDU, 0, 1 or 2 for its basis, diagonal or inverse basis; otherwise 0."""
Point = Mapping[Axis, int]
"""One iteration of some loops."""


@dataclass(frozen=True, eq=False)
class GateOperation:
    statement: st.Apply
    trail: Trail
    wires: tuple[int, ...]
    gate: Gate
    angles: Array
    inverted: bool = False
    measured: tuple[int, ...] = ()
    """Those of its controls that have been measured. Nothing later changes their value."""

    def matrix(self) -> Array:
        matrix = self.gate.matrix(self.angles)
        return matrix.conj().T if self.inverted else matrix

    def moved(self, images: Mapping[int, int]) -> "GateOperation":
        wires, measured = (tuple(images[wire] for wire in some) for some in (self.wires, self.measured))
        return replace(self, wires=wires, measured=measured)

    def inverse(self) -> "GateOperation":
        return replace(self, inverted=not self.inverted)


@dataclass(frozen=True, eq=False)
class EvolveOperation:
    statement: st.Evolve
    trail: Trail
    terms: tuple[PauliTerm, ...]
    """As written, neither merged nor reordered."""
    measured: tuple[int, ...] = ()

    @property
    def wires(self) -> tuple[int, ...]:
        return support(self.terms)

    def moved(self, images: Mapping[int, int]) -> "EvolveOperation":
        measured = tuple(images[wire] for wire in self.measured if wire in images)
        return replace(self, terms=tuple(moved_terms(self.terms, images)), measured=measured)

    def inverse(self) -> "EvolveOperation":
        # The product formula of order 2 reads the same in both directions.
        terms = self.terms if self.statement.order == 2 else self.terms[::-1]
        return replace(self, terms=tuple((-c, string) for c, string in terms))


@dataclass(frozen=True, eq=False)
class PrepareOperation:
    statement: st.Prepare
    trail: Trail
    wires: tuple[int, ...]
    amplitudes: Array
    measured: tuple[int, ...] = ()

    def moved(self, images: Mapping[int, int]) -> "PrepareOperation":
        return replace(self, wires=tuple(images[wire] for wire in self.wires))

    def inverse(self) -> "PrepareOperation":
        raise EqcError("'prepare' cannot be undone, so it cannot stand here", self.statement.span)


Operation = GateOperation | EvolveOperation | PrepareOperation


def exponents(operation: Operation) -> list[PauliSentence]:
    """Operators H whose exp(-i H), applied in order, make up the operation."""
    if isinstance(operation, GateOperation):
        sign, found = -1 if operation.inverted else 1, []
        for rotation in operation.gate.rotations[::sign]:
            words = [word_of(zip(operation.wires, word, strict=True)) for word in rotation.words]
            angles = [float(operation.angles[slot]) for slot in rotation.slots] or [1.0] * len(words)
            found.append({w: sign * rotation.scale / 2 * a for w, a in zip(words, angles, strict=True)})
        return found
    assert isinstance(operation, EvolveOperation)
    steps, order = operation.statement.steps, operation.statement.order
    if steps:
        return [sentence_of([term]) for term in trotter_terms(operation.terms, steps, order)]
    whole = sentence_of(operation.terms)
    parts = [{word: coefficient} for word, coefficient in whole.items()]
    return [whole] if any(commutator(part, whole) for part in parts) else parts


def is_wide(operation: Operation) -> bool:
    """Whether it is a gate with so many controls that its `exponents` are cheaper than its matrix."""
    if not isinstance(operation, GateOperation) or len(operation.wires) <= _WIDEST_MATRIX:
        return False
    return not isinstance(operation.gate, DenseRecord)


def operations(body: st.Body, scope: Scope) -> list[Operation]:
    """Unroll statements in a scope of NumPy weights and one encoded sample."""
    steps = unfold(body, scope)
    refuse_too_many_gates(steps)
    return list(flatten(steps, {}))


def refuse_too_many_gates(steps: Iterable[Step], most: int | None = None) -> None:
    total, most = 0, most or limits.GATES
    for step in steps:
        total += unrolled_length(step)
        if total > most:
            raise EqcError(f"the circuit unrolls to more than {most:,} gates", step.statement.span)


def unrolled_length(step: Step) -> int:
    """An upper bound, which counts iterations that a condition skips."""
    match step:
        case LoopStep():
            return step.axis.size * max(1, sum(map(unrolled_length, step.body)))
        case GroupStep():
            return sum(map(unrolled_length, step.body))
        case EduStep():
            return 2 * sum(map(unrolled_length, step.basis)) + sum(map(unrolled_length, step.diagonal))
        case EvolveStep(statement=st.Evolve(steps=slices, order=order)):
            return prod((step.operator.letters.shape[0], slices or 1, order))
        case GateStep():
            return step.gate.length
    return 1


def at(tensor: Tensor, point: Point) -> Array:
    """A tensor's value in one iteration."""
    return tensor.data[tuple(map(point.__getitem__, tensor.axes))]


def terms_at(operator: Operator, point: Point) -> list[PauliTerm]:
    """An operator's terms in one iteration."""
    return written_terms(operator.map(lambda tensor: Tensor(at(tensor, point))))


def loop_order(loop: LoopStep, point: Point) -> list[int]:
    """The positions of a loop's elements, in the order they run."""
    if not loop.keys:
        return list(range(loop.axis.size))
    columns = [at(key.pack([loop.axis]), point) for key in reversed(loop.keys)]
    return [int(position) for position in np.lexsort(columns)]


def flatten(steps: Iterable[Step], point: Point, trail: Trail = ()) -> Iterator[Operation]:
    """The operations of the steps, in the iteration `point` of the loops (and sample) around them."""
    for step in steps:
        match step:
            case LoopStep(statement, axis):
                for k in loop_order(step, point):
                    yield from flatten(step.body, {**point, axis: k}, (*trail, (statement, k)))
            case MeasureStep(statement, body):
                measured = tuple(at(step.wires, point).tolist())
                for operation in flatten(body, point, (*trail, (statement, 0))):
                    yield replace(operation, measured=measured + operation.measured)
            case GroupStep(statement, body):
                yield from flatten(body, point, (*trail, (statement, 0)))
            case EduStep(statement, basis, diagonal):
                yield from flatten(basis, point, (*trail, (statement, 0)))
                yield from flatten(diagonal, point, (*trail, (statement, 1)))
                undone = list(flatten(basis, point, (*trail, (statement, 2))))
                yield from (operation.inverse() for operation in reversed(undone))
            case _ if step.active is None or at(step.active, point):
                yield _operation(step, point, trail)


def _operation(step: GateStep | EvolveStep | PrepareStep, point: Point, trail: Trail) -> Operation:
    if isinstance(step, EvolveStep):
        return EvolveOperation(step.statement, trail, tuple(terms_at(step.operator, point)))
    wires = tuple(at(step.wires, point).tolist())
    if isinstance(step, PrepareStep):
        return PrepareOperation(step.statement, trail, wires, at(step.amplitudes, point))
    return GateOperation(step.statement, trail, wires, step.gate, at(step.angles, point))
