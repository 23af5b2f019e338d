"""Statements with their expressions evaluated: a tree of steps that is no larger than the spec.

`inverse`, `control` and `measure` end here: they become steps of the same kinds as any other statement's,
so the checker and the simulation methods run them without knowing of them.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eqc import limits
from eqc.diagnostics import EqcError
from eqc.interpret.evaluate import arguments_of, enter, evaluate, evaluate_operator, value_of
from eqc.interpret.integers import sort_keys
from eqc.interpret.operators import Operator, on_wires
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis, Tensor, anywhere, both, combine, concatenate, constant, flat, where
from eqc.ir import statements as st
from eqc.ir.derived_gates import controlled_gate, inverse_gate
from eqc.ir.gates import Gate
from eqc.portable.projectors import all_but, indicator, z_words


@dataclass(frozen=True, eq=False)
class GateStep:
    statement: st.Apply
    gate: Gate
    angles: Tensor
    wires: Tensor
    active: Tensor | None
    """Where the step applies, given all the conditions and padding around it; None means everywhere."""


@dataclass(frozen=True, eq=False)
class EvolveStep:
    statement: st.Evolve
    operator: Operator
    active: Tensor | None


@dataclass(frozen=True, eq=False)
class PrepareStep:
    statement: st.Prepare
    amplitudes: Tensor
    """The amplitudes, already normalised."""
    wires: Tensor
    active: Tensor | None


@dataclass(frozen=True, eq=False)
class EduStep:
    statement: st.Edu
    basis: tuple["Step", ...]
    """The basis on the first end, then on the second. It is undone in reverse after the diagonal."""
    diagonal: tuple["Step", ...]
    scope: Scope
    is_controlled: bool = False
    """Whether the diagonal has controls that the statement does not show."""


@dataclass(frozen=True, eq=False)
class LoopStep:
    statement: st.For
    axis: Axis
    keys: tuple[Tensor, ...]
    body: tuple["Step", ...]


@dataclass(frozen=True, eq=False)
class GroupStep:
    statement: st.CallBlock | st.Breaks | st.If | st.Inverse | st.Control
    body: tuple["Step", ...]


@dataclass(frozen=True, eq=False)
class MeasureStep(GroupStep):
    """Steps that are controlled by measured wires."""

    wires: Tensor
    active: Tensor | None


LeafStep = GateStep | EvolveStep | PrepareStep
Step = LeafStep | EduStep | LoopStep | GroupStep


def leaf_steps(steps: Iterable[Step]) -> Iterator[LeafStep]:
    for step in steps:
        if isinstance(step, EduStep):
            yield from leaf_steps(step.basis + step.diagonal)
        else:
            yield from leaf_steps(step.body) if isinstance(step, LoopStep | GroupStep) else (step,)


def unfold(body: st.Body, scope: Scope) -> tuple[Step, ...]:
    return tuple(_step(statement, scope) for statement in body)


def _step(statement: st.Statement, scope: Scope) -> Step:
    match statement:
        case st.Apply(gate, arguments, wires):
            angles = flat([evaluate(argument, scope) for argument in arguments])
            on = flat([evaluate(wire, scope) for wire in wires])
            _refuse_repeated_wires(statement, on, scope)
            return GateStep(statement, gate, combine(lambda _, a: 1.0 * a, angles), on, scope.active)
        case st.Evolve(operator):
            return EvolveStep(statement, evaluate_operator(operator, scope), scope.active)
        case st.Prepare(amplitudes, wires):
            on = flat([evaluate(wire, scope) for wire in wires])
            _refuse_repeated_wires(statement, on, scope)
            given = flat([evaluate(amplitudes, scope)])
            if scope.mask:
                # Where they do not count, the amplitudes may all be zero.
                given = where(anywhere(scope.mask, given.axes), given, constant(1.0))
            return PrepareStep(statement, _normalised(given), on, scope.active)
        case st.Edu():
            return _edu(statement, scope)
        case st.For(binder, keys, body):
            inner, (axis,), _ = enter([binder], scope)
            return LoopStep(statement, axis, tuple(evaluate(key, inner) for key in keys), unfold(body, inner))
        case st.If(condition, body, otherwise):
            holds = evaluate(condition, scope)
            fails = combine(lambda _, c: ~c, holds)
            return GroupStep(statement, _branch(body, holds, scope) + _branch(otherwise, fails, scope))
        case st.CallBlock(block, arguments):
            values = arguments_of(arguments, scope)
            inner = replace(scope, variables=dict(zip(block.parameters, values, strict=True)))
            return GroupStep(statement, unfold(block.body, inner))
        case st.Breaks(body=body):
            return GroupStep(statement, unfold(body, scope))
        case st.Inverse(body):
            return GroupStep(statement, inverse_steps(unfold(body, scope)))
        case st.Control():
            return _control(statement, scope)
    raise TypeError(f"cannot unfold {statement!r}")


def _branch(body: st.Body, condition: Tensor, scope: Scope) -> tuple[Step, ...]:
    if condition.is_static and not condition.axes:
        return unfold(body, scope) if condition.data else ()
    return unfold(body, scope.within(condition))


def _edu(statement: st.Edu, scope: Scope) -> EduStep:
    ends = [value_of(end, scope) for end in statement.ends]
    first, second = (unfold(statement.basis, scope.bind({statement.basis_name: end})) for end in ends)
    inside = scope.bind(dict(zip(statement.diagonal_names, ends, strict=True)))
    return EduStep(statement, first + second, unfold(statement.diagonal, inside), scope)


def _control(statement: st.Control, scope: Scope) -> GroupStep:
    wires = flat([evaluate(wire, scope) for wire in statement.wires])
    _refuse_repeated_wires(statement, wires, scope)
    body = controlled_steps(unfold(statement.body, scope), wires, statement.states)
    body += controlled_steps(unfold(statement.otherwise, scope), wires, all_but(statement.states))
    return (
        MeasureStep(statement, body, wires, scope.active)
        if statement.measured
        else GroupStep(statement, body)
    )


def _normalised(amplitudes: Tensor) -> Tensor:
    # The squares of huge or tiny amplitudes would overflow or vanish.
    scaled = combine(lambda xp, a: a / xp.max(abs(a), axis=-1, keepdims=True), amplitudes)
    return combine(lambda xp, a: a / xp.sqrt(xp.sum((a * xp.conj(a)).real, axis=-1, keepdims=True)), scaled)


def _refuse_repeated_wires(statement: st.Statement, wires: Tensor, scope: Scope) -> None:
    if wires.shape[0] < 2 or not wires.is_static:
        return
    repeated = both(combine(lambda xp, w: (xp.diff(xp.sort(w)) == 0).any(axis=-1), wires), scope.mask)
    if repeated and repeated.is_static and repeated.data.any():
        raise EqcError("this statement is given the same wire twice", statement.span)


def inverse_steps(steps: Sequence[Step]) -> tuple[Step, ...]:
    """The steps that undo these. A loop is sorted backwards."""
    return tuple(map(_inverse, reversed(steps)))


def _inverse(step: Step) -> Step:
    match step:
        case GateStep():
            return replace(step, gate=inverse_gate(step.gate))
        case EvolveStep(statement=st.Evolve(order=2), operator=operator):
            # This product formula reads the same in both directions.
            return replace(step, operator=operator.scaled(constant(-1.0)))
        case EvolveStep(operator=operator):
            # That of order 1 takes the terms in order, so its inverse needs them in reverse.
            weights = combine(lambda _, c: -c[..., ::-1], operator.coefficients)
            rows = (combine(lambda _, t: t[..., ::-1, :], t) for t in (operator.wires, operator.letters))
            return replace(step, operator=Operator(weights, *rows))
        case EduStep():
            return replace(step, diagonal=inverse_steps(step.diagonal))
        case LoopStep(axis=axis):
            position = Tensor(np.arange(axis.size), (axis,))
            keys = (*(part for key in step.keys for part in sort_keys(key)), position)
            return replace(
                step, keys=tuple(combine(lambda _, k: -1 * k, k) for k in keys), body=inverse_steps(step.body)
            )
    assert isinstance(step, GroupStep)
    return replace(step, body=inverse_steps(step.body))


def controlled_steps(steps: Sequence[Step], wires: Tensor, states: tuple[str, ...]) -> tuple[Step, ...]:
    """The steps, acting only where the wires are in one of these basis states."""
    return tuple(_controlled(step, wires, states) for step in steps)


def _controlled(step: Step, wires: Tensor, states: tuple[str, ...]) -> Step:
    match step:
        case GateStep(gate=gate):
            _refuse_acting_on(wires, step)
            _refuse_too_large(step, wires.shape[0])
            return replace(step, gate=controlled_gate(gate, states), wires=concatenate([wires, step.wires]))
        case EvolveStep(operator=operator):
            _refuse_acting_on(wires, step)
            return replace(step, operator=operator * on_wires(z_words(indicator(states)), wires))
        case EduStep():
            # Where the control is off, the basis and its inverse cancel by themselves.
            for part in leaf_steps(step.basis):
                _refuse_acting_on(wires, part)
            return replace(step, diagonal=controlled_steps(step.diagonal, wires, states), is_controlled=True)
    assert isinstance(step, LoopStep | GroupStep)
    return replace(step, body=controlled_steps(step.body, wires, states))


def _refuse_acting_on(controls: Tensor, step: LeafStep) -> None:
    if not isinstance(step, EvolveStep):
        touched = step.wires
    elif all(t.is_static for t in (step.operator.coefficients, step.operator.wires, step.operator.letters)):
        touched = step.operator.wires_with("XYZ")
    else:
        return
    if controls.is_static and touched.is_static:
        shared = combine(
            lambda _, a, b: (a[..., None] == b[..., None, :]).any(axis=(-1, -2)), controls, touched
        )
        if (counted := both(shared, step.active)) and counted.is_static and counted.data.any():
            help = "to change a wire by its own value, copy that to a spare wire with cx, and test the copy"
            raise EqcError("this acts on a wire that decides whether it runs", step.statement.span, help=help)


def _refuse_too_large(step: GateStep, added: int) -> None:
    controls, rotations = step.gate.controls + added, len(step.gate.rotations) * 2**added
    if controls > limits.CONTROLS or rotations > limits.CONTROLLED_ROTATIONS:
        raise EqcError(
            f"under {controls} controls, this gate comes to {rotations:,} Pauli rotations",
            step.statement.span,
            f"the limits are {limits.CONTROLS} controls and {limits.CONTROLLED_ROTATIONS:,} rotations",
            "gather some of the controls on a spare wire with a controlled x, and undo that afterwards",
        )
