"""Resolving `inverse`, `control`, and conditions on `measure`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from math import prod

import numpy as np

from eqc import limits
from eqc.diagnostics import EqcError, Span
from eqc.frontend import typecheck as tc
from eqc.frontend.expressions import expression
from eqc.frontend.names import Context
from eqc.frontend.syntax import Syntax
from eqc.interpret.evaluate import evaluate
from eqc.interpret.tensor import Axis, Tensor
from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.nodes import Node, rewrite, walk
from eqc.portable.projectors import basis_states

MODIFIERS = ("inverse", "control")


def modified(syntax: Syntax, body: st.Body, context: Context) -> st.Statement:
    """`inverse:` or `control(bits) wires:` with its body."""
    name, span = syntax[0].text, syntax.span
    require_unitary(body, f"under '{name}'")
    if name == "inverse":
        if syntax.parts[1] or syntax.parts[2]:
            help = "put the statements or the call under it, as in 'inverse: layer(x)'"
            raise EqcError("'inverse' takes nothing but a body", span, help=help)
        return st.Inverse(body, span=span)
    written = syntax[2].parts if syntax.parts[2] else ()
    wires = tuple(tc.wire(expression(part, context), several=True) for part in written)
    count = sum(prod(size or 0 for size in tc.sizes(wire.type)) for wire in wires)
    if not count or any(None in tc.sizes(wire.type) for wire in wires):
        raise EqcError("'control' needs a fixed number of wires, as in 'control q[0], q[1]:'", span)
    _refuse_too_many(count, span)
    state = _bits(syntax[1], count, context) if syntax.parts[1] else "1" * count
    return st.Control(wires, (state,), body, span=span)


def _bits(arguments: Syntax, count: int, context: Context) -> str:
    if not any(part.kind == "option" for part in arguments.parts):
        values = (tc.numeric(expression(part, context)) for part in arguments.parts)
        bits = [bit for value in values for bit in context.fixed(value, "a control's value").flat]
        if len(bits) == count and set(bits) <= {0, 1}:
            return "".join(str(int(bit)) for bit in bits)
    raise EqcError(f"expected a 0 or a 1 for each of the {count} control wires", arguments.span)


def _refuse_too_many(wires: int, span: Span | None) -> None:
    if wires > limits.CONTROLS:
        help = "gather some of them on a spare wire with a controlled x"
        raise EqcError(f"this has {wires} controls, and the limit is {limits.CONTROLS}", span, help=help)


def require_unitary(body: st.Body, where: str) -> None:
    refuse_measurement(body, where)
    _refuse_preparing(body, where)


def _refuse_preparing(body: st.Body, where: str) -> None:
    for statement in st.statements_in(body):
        if st.prepares(statement):
            raise EqcError(f"a state cannot be prepared {where}", statement.span, help="write it as gates")


def refuse_measurement(body: Iterable[Node], where: str) -> None:
    for statement in st.statements_in(body):
        if isinstance(statement, st.Control) and statement.measured:
            help = "'control' has the same effect without a measurement"
            raise EqcError(f"'measure' cannot stand {where}", statement.wires[0].span, help=help)


def refuse_outcomes(*nodes: Node) -> None:
    for outcome in _outcomes_in(*nodes):
        raise EqcError("a measurement cannot choose a loop's set or its order", outcome.span)


def _outcomes_in(*nodes: Node) -> list[ex.Outcome]:
    return [part for part in walk(*nodes) if isinstance(part, ex.Outcome)]


def conditional(condition: ex.Expr, body: st.Body, span: Span, context: Context) -> st.Statement:
    """The body under a condition. Tests of measurements become a `Control`, inside an `If` for the rest."""
    parts = ex.operands(condition, "logical_and")
    quantum, classical = [p for p in parts if _outcomes_in(p)], [p for p in parts if not _outcomes_in(p)]
    if not quantum:
        return st.If(condition, body, span=span)
    _refuse_preparing(body, "after a measurement")
    wires, states = _truth_table(tc.conjunction(quantum, condition.span), context)
    control = st.Control(wires, states, body, measured=True, span=span)
    return st.If(tc.conjunction(classical, condition.span), (control,), span=span) if classical else control


def _truth_table(condition: ex.Expr, context: Context) -> tuple[tuple[ex.Expr, ...], tuple[str, ...]]:
    """The wires that a condition measures, and the outcomes for which it holds."""
    wires = tuple(dict.fromkeys(outcome.wire for outcome in _outcomes_in(condition)))
    _refuse_too_many(len(wires), condition.span)
    for wire in wires:
        if not context.declared.dependencies(wire).variables <= set(context.variables):
            help = "write each one out, as in (measure(q[0]) + measure(q[1])) % 2 == 1"
            raise EqcError("'measure' cannot run over a set inside a condition", wire.span, help=help)
    # No name in a spec starts with an underscore.
    bits = {wire: ex.Name(f"_{k}", "variable", type=ex.INT) for k, wire in enumerate(wires)}
    test = rewrite(condition, lambda node: bits[node.wire] if isinstance(node, ex.Outcome) else node)
    if not context.is_fixed(test):
        help = "join anything else to it with 'and', or test it in an 'if' of its own"
        raise EqcError(
            "a measurement can be compared only with constants and measurements", condition.span, help=help
        )
    states, axis = basis_states(len(wires)), Axis("outcome", 2 ** len(wires))
    columns = np.array([list(map(int, state)) for state in states]).T
    values = {bit.name: Tensor(column, (axis,)) for bit, column in zip(bits.values(), columns, strict=True)}
    holds = evaluate(test, context.declared.static_scope().bind(values)).spread([axis])
    if holds.all() or not holds.any():
        title = f"{'every' if holds.all() else 'no'} outcome meets this condition"
        raise EqcError(title, condition.span, help="'measure' gives 0 or 1")
    return wires, tuple(state for state, kept in zip(states, holds, strict=True) if kept)


def with_else(last: st.Statement | None, otherwise: Callable[[], st.Body], span: Span) -> st.Statement:
    """The statement before an `else`, with that branch attached."""
    if not isinstance(last, st.If | st.Control) or last.otherwise:
        raise EqcError("this 'else' follows no 'if'", span)
    match last:
        case st.Control(measured=measured):
            check = _refuse_preparing if measured else require_unitary
            check(body := otherwise(), "after a measurement" if measured else "under 'control'")
            return replace(last, otherwise=body)
        case st.If(body=(st.Control(measured=True) as control,)) if control.span is last.span:
            # The `If` and the `Control` are halves of one condition, and the `else` runs if either fails.
            return replace(last, body=(with_else(control, otherwise, span),), otherwise=otherwise())
    return replace(last, otherwise=otherwise())
