"""The one evaluator of expressions. It serves NumPy and JAX, for one sample or a padded batch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from eqc import limits
from eqc.diagnostics import EqcError
from eqc.interpret import calls, integers, lookup, operators
from eqc.interpret.arcs import arcs_leaving
from eqc.interpret.contraction import contracted, is_contraction
from eqc.interpret.integers import carried
from eqc.interpret.operator_calls import as_operator, operator_call
from eqc.interpret.operators import Operator
from eqc.interpret.picks import picked
from eqc.interpret.projection import project
from eqc.interpret.reductions import reduced
from eqc.interpret.scope import Members, Request, Scope, Value
from eqc.interpret.tensor import (
    Axis,
    Tensor,
    anywhere,
    both,
    combine,
    constant,
    joint_axes,
    sizes,
    spend,
    stack,
    take,
    where,
)
from eqc.ir import expressions as ex
from eqc.ir import sets
from eqc.ir.functions import FUNCTIONS
from eqc.ir.program import PRESENT, shape_of

_IN_EVERY_DOMAIN = 0.5
"""Stands in for an argument in iterations that are masked out."""


def evaluate(expr: ex.Expr, scope: Scope) -> Tensor:
    """The value of a classical expression.

    >>> import eqc
    >>> program = eqc.loads("{eqc: 1, outputs: {y: sum(k * k for k in 4)}}").program
    >>> int(evaluate(program.outputs["y"].value, Scope(program, {}, {})).data)
    14
    """
    value = value_of(expr, scope)
    assert isinstance(value, Tensor)
    return value


def evaluate_operator(expr: ex.Expr, scope: Scope) -> Operator:
    """The value of an operator expression, where a number is that multiple of the identity."""
    return as_operator(value_of(expr, scope))


def evaluate_outputs(scope: Scope) -> dict[str, Tensor]:
    """Every output, with zeros where a graph is padded. The scope needs a measurement if they use one."""
    values = {name: evaluate(output.value, scope) for name, output in scope.program.outputs.items()}
    return {name: combine(lambda _, x: 1.0 * x, value) for name, value in values.items()}


def value_of(expr: ex.Expr, scope: Scope) -> Value:
    """The value of any expression. The scope's observer sees it, and an error gets its span."""
    try:
        if scope.observer is not None:
            return scope.observer(expr, _dispatch(expr, scope), scope)
        if id(expr) not in scope.program.repeated:
            return _dispatch(expr, scope)
        if id(expr) not in scope.shared:
            scope.shared[id(expr)] = _dispatch(expr, scope)
        return scope.shared[id(expr)]
    except EqcError as error:
        if error.diagnostic.span is None:
            error.diagnostic = replace(error.diagnostic, span=expr.span)
        raise


def _dispatch(expr: ex.Expr, scope: Scope) -> Value:
    match expr:
        case ex.Number(value):
            return integers.number(value) if expr.type.kind == "int" else constant(value)
        case ex.Imaginary(value):
            return constant(1j * value)
        case ex.Name():
            return _named(expr, scope)
        case ex.Position():
            return _position(expr, scope)[0]
        case ex.Index():
            return _index(expr, scope)
        case ex.Elements(items):
            return members(items, scope).elements
        case ex.Size(items):
            return combine(lambda _, p: p.sum(axis=-1), members(items, scope).mask)
        case ex.Feature(items, name, item):
            return take(lookup.feature_table(items, name, scope), [evaluate(item, scope)])
        case ex.Call() if expr.type.kind == "operator":
            return operator_call(expr, partial(value_of, scope=scope))
        case ex.Call():
            return _call(expr, scope)
        case ex.Conditional():
            return _conditional(expr, scope)
        case ex.ArrayOf(items):
            return carried(lambda *each: stack(each), *(evaluate(item, scope) for item in items))
        case ex.Pick():
            return picked(expr, scope, evaluate)
        case ex.Table():
            return _table(expr, scope.for_value_of(expr))
        case ex.Reduce():
            return _reduce(expr, scope.for_value_of(expr))
        case ex.NamedOperator(name, wires):
            return operators.named(name, [evaluate(wire, scope) for wire in wires])
        case ex.OperatorLiteral(terms):
            return operators.from_words(terms)
        case ex.Projection(operator, _, basis):
            if basis is None:
                raise EqcError("'twirl' cannot stand here", help="give it a name under 'define'")
            return project(evaluate_operator(operator, scope), basis)
        case ex.Measure(operator, outcome):
            assert scope.measurement is not None
            eigenvalue = evaluate(outcome, scope) if outcome else None
            request = Request(expr, evaluate_operator(operator, scope), eigenvalue, scope.active)
            return scope.measurement(request)
        case ex.CircuitCall():
            return _circuit_call(expr, scope)
    raise TypeError(f"cannot evaluate {expr!r}")


def members(items: sets.Set, scope: Scope) -> Members:
    """The elements of a set, padded to one length if that varies."""
    match items:
        case sets.SetArgument(parameter):
            given = scope.variables[parameter]
            assert isinstance(given, Members)
            return given
        case sets.GraphSet():
            present = lookup.feature_table(items, PRESENT, scope)
            unpadded = scope.sample is None and present.is_static and present.data.all()
            return Members(constant(np.arange(present.shape[0])), None if unpadded else present)
        case sets.OutArcs(node=node):
            return arcs_leaving(items, evaluate(node, scope), scope)
        case sets.Pairs(base):
            return lookup.pairs_of(members(base, scope), items.span)
        case sets.Range(fixed=None):
            return lookup.varying_range(evaluate(items.start, scope), evaluate(items.stop, scope), items.span)
        case sets.Range(fixed=range() as fixed):
            return Members(constant(np.arange(fixed.start, fixed.stop)))
    return Members(constant(items.elements))


def enter(binders: Sequence[ex.Binder], scope: Scope) -> tuple[Scope, tuple[Axis, ...], Tensor | None]:
    """The scope inside loops over the binders, their axes, and which iterations are not padding."""
    depth, present = len(scope.loops), None
    for binder in binders:
        items = members(binder.set, scope)
        axis = Axis("_".join(binder.names), items.size)
        lookup.refuse_too_large(prod(sizes(scope.loops)) * axis.size // scope.atoms, binder.span)
        if len(scope.loops) >= limits.RANK:
            raise EqcError(f"loops nest deeper than {limits.RANK} levels", binder.span)
        parts = _unpacked([items.elements.unpack(axis)], len(binder.names))
        # Nothing counts inside an empty loop, not even what does not depend on its variable.
        here = items.mask.unpack(axis) if items.present or not items.size else None
        scope = replace(scope, loops=(*scope.loops, axis)).bind(dict(zip(binder.names, parts, strict=False)))
        scope, present = scope.within(here), both(present, here)
    return scope, scope.loops[depth:], present


def _unpacked(element: list[Tensor], entries: int) -> list[Tensor]:
    """A tuple entry by entry, if it was given as one array."""
    return [take(element[0], [constant(k)]) for k in range(entries)] if len(element) < entries else element


def _named(expr: ex.Name, scope: Scope) -> Value:
    name = expr.name
    match expr.role:
        case "constant":
            return integers.number(scope.program.constants[name])
        case "param":
            return Tensor(scope.params[name])
        case "input":
            return scope.given(scope.inputs[name])
        case "register":
            return Tensor(scope.wires(name))
        case "output":
            return scope.outputs[name]
        case "define":
            if name not in scope.defined:
                scope.defined[name] = value_of(scope.program.defines[name], scope.outermost())
            return scope.defined[name]
    value = scope.variables[name]
    assert not isinstance(value, Members)
    return value


def _position(expr: ex.Position, scope: Scope) -> tuple[Tensor, Tensor | None]:
    """A position that is safe to take, and where it is out of range if only running will tell."""
    match expr:
        case ex.Position(sets.Range(fixed=range() as fixed), (ex.Number(int(number)),)) if number in fixed:
            return constant(number - fixed.start), None
    element = _unpacked([evaluate(part, scope) for part in expr.element], expr.set.arity)
    known = len(expr.element) == 1 and expr.element[0].type.member_of == expr.set
    position, found = lookup.locate(expr.set, element, lambda items: members(items, scope), known)
    return position, None if found is None else lookup.refuse_outside(expr, element, found, scope.mask)


def _index(expr: ex.Index, scope: Scope) -> Value:
    table = value_of(expr.table, scope)
    located = [_position(position, scope) for position in expr.positions]
    positions = [position for position, _ in located]
    if isinstance(table, Operator):
        return table.at(positions)
    entry = carried(partial(take, positions=positions), table)
    for _, outside in located:
        # Traced code cannot raise, and JAX would silently clamp the index.
        if outside and expr.type.kind == "real":
            entry = where(outside, constant(np.nan), entry)
    return entry


def _call(expr: ex.Call, scope: Scope) -> Tensor:
    function = FUNCTIONS[expr.function]
    arguments = [evaluate(argument, scope) for argument in expr.arguments]
    for k in function.partial:
        # A NaN in a masked iteration would vanish from the value but poison the gradient.
        if scope.mask and not arguments[k].is_static:
            safe = constant(1 if integers.is_whole(arguments[k]) else _IN_EVERY_DOMAIN)
            counted = anywhere(scope.mask, arguments[k].axes)
            arguments[k] = carried(partial(where, counted), arguments[k], safe)
    if function.name in integers.DIVISIONS and all(map(integers.is_whole, arguments)):
        _refuse_zero_divisor(arguments[-1], scope)
    if function.signature:
        spend(sizes(joint_axes(*arguments)) + shape_of(expr.type.dims))
    return integers.call(function, arguments, scope.mask)


def arguments_of(arguments: Sequence[ex.Expr | sets.Set], scope: Scope) -> list[Value | Members]:
    """The values of the arguments of a block or a circuit."""
    return [members(a, scope) if isinstance(a, sets.Set) else value_of(a, scope) for a in arguments]


def _circuit_call(call: ex.CircuitCall, scope: Scope) -> Value:
    # Inlining repeats a function's argument wherever it is used, but its circuit must run only once.
    key = calls.identity(call, scope)
    if key not in scope.defined:
        assert scope.calls is not None
        inside = calls.inside(call, arguments_of(call.arguments, scope), scope)
        scope.defined[key] = scope.calls(call, inside)
    return scope.defined[key]


def _refuse_zero_divisor(divisor: Tensor, scope: Scope) -> None:
    zero = both(combine(lambda _, d: d == 0, divisor), scope.mask) if divisor.is_static else None
    if zero and zero.is_static and zero.data.any():
        raise EqcError("division by zero")


def _conditional(expr: ex.Conditional, scope: Scope) -> Value:
    condition = evaluate(expr.condition, scope)
    if condition.is_static and not condition.axes:
        chosen = expr.then if condition.data else expr.otherwise
        if (chosen.type.kind, len(chosen.type.dims)) == (expr.type.kind, len(expr.type.dims)):
            return value_of(chosen, scope)
    opposite = combine(lambda _, c: ~c, condition)
    if expr.type.kind == "operator":
        then = evaluate_operator(expr.then, scope.within(condition)).masked(condition)
        return then + evaluate_operator(expr.otherwise, scope.within(opposite)).masked(opposite)
    first = evaluate(expr.then, scope.within(condition))
    return carried(partial(where, condition), first, evaluate(expr.otherwise, scope.within(opposite)))


def _table(expr: ex.Table, scope: Scope) -> Value:
    inner, axes, present = enter(expr.binders, scope)
    body = value_of(expr.body, inner)
    if isinstance(body, Operator):
        return body.map(lambda tensor: tensor.pack(axes))

    def packed(entries: Tensor) -> Tensor:
        zero = constant(np.zeros((), entries.data.dtype))
        return (where(present, entries, zero) if present else entries).pack(axes)

    return carried(packed, body)


def _reduce(expr: ex.Reduce, scope: Scope) -> Value:
    inner, axes, keep = enter(expr.binders, scope)
    if expr.condition:
        condition = evaluate(expr.condition, inner)
        inner, keep = inner.within(condition), both(keep, condition)
    if scope.observer is None and is_contraction(expr):  # an observer must see every product
        return contracted(expr.body, partial(evaluate, scope=inner), axes, keep)
    return reduced(expr.reduction, value_of(expr.body, inner), axes, keep)
