"""A proof that U · A = B · U for circuits of millions of gates, which does not unroll their loops.

A loop whose iterations commute is a *layer*: each exponential of its body, over all iterations, is one
exp(-iH). Any other loop is compared iteration by iteration. The claim holds if U takes each H of A to the one
in its place in B, which a random mixture of product states shows. Nothing is ever refuted here.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from eqc.check.findings import UNDECIDED, Finding, TooLargeError, measured
from eqc.check.measuring import Mixture
from eqc.check.sides import Sides
from eqc.interpret.operators import LETTERS, Operator
from eqc.interpret.tensor import Axis, Tensor, combine, concatenate, constant, sizes
from eqc.interpret.unfold import (
    EduStep,
    EvolveStep,
    GateStep,
    LoopStep,
    PrepareStep,
    Step,
    inverse_steps,
)
from eqc.ir import statements as st
from eqc.limits import QUBITS
from eqc.portable.arrays import Array
from eqc.portable.paulis import anticommute, word_of

_WORK = 100
"""The cost of one Pauli string, in the units of `eqc.limits`."""


@dataclass(frozen=True)
class _Exponent:
    """H is the sum of the operator along the loops of a layer. The `outer` loops run in turn."""

    operator: Operator
    outer: tuple[LoopStep, ...]
    layer: tuple[Axis, ...] = ()

    def expectations(self, state: Mixture) -> Array:
        """⟨H⟩ for each iteration of the outer loops."""
        terms = combine(lambda _, c, v: c.real * v, self.operator.coefficients, state.strings(self.operator))
        values = terms.spread([*(loop.axis for loop in self.outer), *self.layer])
        return values.sum(axis=tuple(range(len(self.outer), values.ndim)))

    def runs_like(self, other: "_Exponent") -> bool:
        first, second = (each._schedule() for each in (self, other))
        return len(first) == len(second) and all(map(np.array_equal, first, second))

    def _schedule(self) -> list[Array]:
        axes = [loop.axis for loop in self.outer]
        return [sizes(axes), *(key.over(axes) for loop in self.outer for key in loop.keys)]


def certify_layers(sides: Sides) -> Finding:
    """A pass or undecided, for the statements after `state`."""
    state, residual = Mixture.random(sides.unitary.qubits, np.random.default_rng(sides.number)), 0.0
    try:
        image = state.transformed(sides.unitary)
        before, after = (
            list(_exponents(each.steps[1], sides.symmetry.name)) for each in (sides.before, sides.after)
        )
    except TooLargeError:
        return UNDECIDED
    if len(before) != len(after) or not _have_same_loops(before, after):
        return UNDECIDED
    for first, second in zip(before, after, strict=True):
        sides.work += 2 * _WORK * first.operator.wires.data.size
        apart = abs(first.expectations(state) - second.expectations(image))
        residual = np.max([residual, apart.max(initial=0)])
        if not residual <= sides.tolerance:
            return UNDECIDED
    return measured(residual, "certificate", sides.tolerance)


def _have_same_loops(before: Sequence[_Exponent], after: Sequence[_Exponent]) -> bool:
    """Whether the exponentials are applied in the same order on both sides."""
    twins: dict[LoopStep, LoopStep] = {}
    for first, second in zip(before, after, strict=True):
        if not first.runs_like(second):
            return False
        for a, b in zip(first.outer, second.outer, strict=True):
            if twins.setdefault(a, b) is not b or twins.setdefault(b, a) is not a:
                return False
    return True


def _exponents(steps: Sequence[Step], symmetry: str, outer: tuple[LoopStep, ...] = ()) -> Iterator[_Exponent]:
    """The exponentials in circuit order, without those that break the symmetry on purpose."""
    for step in steps:
        match step:
            case GateStep() | EvolveStep():
                yield from (_Exponent(each.masked(step.active), outer) for each in _operators(step))
            case PrepareStep():
                raise TooLargeError
            case EduStep():
                yield from _exponents(step.basis + step.diagonal + inverse_steps(step.basis), symmetry, outer)
            case LoopStep():
                body = list(_exponents(step.body, symmetry, (*outer, step)))
                is_flat = all(each.outer[-1] is step for each in body)
                if is_flat and _iterations_commute([each.operator for each in body], step.axis):
                    body = [replace(each, outer=outer, layer=(step.axis, *each.layer)) for each in body]
                yield from body
            case _ if not (isinstance(step.statement, st.Breaks) and symmetry in step.statement.symmetries):
                yield from _exponents(step.body, symmetry, outer)


def _operators(step: GateStep | EvolveStep) -> Iterator[Operator]:
    """The H of each exp(-iH). Commuting rotations are merged, as only their sum may have the symmetry."""
    if isinstance(step, EvolveStep):
        yield step.operator.normal_form()
        return
    rotations = step.gate.rotations
    words = [word_of(enumerate(word)) for rotation in rotations for word in rotation.words]
    commute = not any(anticommute(a, b) for a, b in combinations(words, 2))
    angles = concatenate([step.angles, constant([1.0])])
    for group in [rotations] if commute else ([rotation] for rotation in rotations):
        slots = [slot for rotation in group for slot in rotation.slots or [-1]]
        halves = [rotation.scale / 2 for rotation in group for _ in rotation.words]
        letters = [list(map(LETTERS.index, word)) for rotation in group for word in rotation.words]
        wires = Tensor(step.wires.data[..., None, :].repeat(len(slots), axis=-2), step.wires.axes)
        yield Operator(Tensor(angles.data[..., slots] * halves, angles.axes), wires, constant(letters))


def _iterations_commute(operators: Sequence[Operator], axis: Axis) -> bool:
    """A sufficient test: each wire has only one Pauli letter, or belongs to only one iteration."""
    if _wires_have_one(lambda operator: operator.letters, operators):
        return True
    iteration = Tensor(np.arange(axis.size), (axis,))
    is_repeated = any(axis not in operator.wires.axes for operator in operators)
    return not is_repeated and _wires_have_one(lambda _: iteration, operators)


def _wires_have_one(label: Callable[[Operator], Tensor], operators: Sequence[Operator]) -> bool:
    """Whether all factors on a wire have the same label."""

    def factors(_: object, wires: Array, letters: Array, labels: Array) -> Array:
        return np.where(letters > 0, wires + QUBITS * labels, -1)

    codes = (combine(factors, each.wires, each.letters, label(each)).data.ravel() for each in operators)
    distinct = np.unique(np.concatenate([[-1], *codes]))
    return bool(np.bincount(distinct[distinct >= 0] % QUBITS).max(initial=0) <= 1)
