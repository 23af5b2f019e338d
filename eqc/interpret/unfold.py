"""Statements with their expressions evaluated: a tree of steps that is no larger than the spec."""

from dataclasses import dataclass, replace

from eqc.diagnostics import EqcError
from eqc.interpret.evaluate import arguments_of, enter, evaluate, evaluate_operator, value_of
from eqc.interpret.operators import Operator
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis, Tensor, anywhere, both, combine, constant, flat, where
from eqc.ir import statements as st
from eqc.ir.gates import Gate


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
    """Normalised."""
    wires: Tensor
    active: Tensor | None


@dataclass(frozen=True, eq=False)
class EduStep:
    statement: st.Edu
    basis: tuple["Step", ...]
    """The basis on the first end, then on the second. It is undone in reverse after the diagonal."""
    diagonal: tuple["Step", ...]


@dataclass(frozen=True, eq=False)
class LoopStep:
    statement: st.For
    axis: Axis
    keys: tuple[Tensor, ...]
    body: tuple["Step", ...]


@dataclass(frozen=True, eq=False)
class GroupStep:
    statement: st.CallBlock | st.Breaks | st.If
    body: tuple["Step", ...]


Step = GateStep | EvolveStep | PrepareStep | EduStep | LoopStep | GroupStep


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
    raise TypeError(f"cannot unfold {statement!r}")


def _branch(body: st.Body, condition: Tensor, scope: Scope) -> tuple[Step, ...]:
    if condition.is_static and not condition.axes:
        return unfold(body, scope) if condition.data else ()
    return unfold(body, scope.within(condition))


def _edu(statement: st.Edu, scope: Scope) -> EduStep:
    ends = [value_of(end, scope) for end in statement.ends]
    first, second = (unfold(statement.basis, scope.bind({statement.basis_name: end})) for end in ends)
    inside = scope.bind(dict(zip(statement.diagonal_names, ends, strict=True)))
    return EduStep(statement, first + second, unfold(statement.diagonal, inside))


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
