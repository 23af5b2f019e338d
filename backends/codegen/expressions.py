"""The one printer of expressions: Python for one sample, over NumPy and the backends' run-time helpers."""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from itertools import groupby
from math import inf, pi
from typing import NamedTuple

from eqc.backends.codegen.magnitudes import GROWING
from eqc.backends.codegen.rewrites import as_real, joined, onehot_element, unfiltered, whole_array
from eqc.backends.codegen.scope import PrintScope, quoted, tuple_of
from eqc.interpret.integers import DIVISIONS, EXACT_IN_FLOAT
from eqc.ir import expressions as ex
from eqc.ir import sets
from eqc.ir.functions import FUNCTIONS

Level = IntEnum("Level", "CONDITIONAL OR AND NOT COMPARISON SUM PRODUCT SIGN POWER ATOM")
_LEVELS = {"or": Level.OR, "and": Level.AND, "not": Level.NOT, "+": Level.SUM, "-": Level.SUM}
_LEVELS |= dict.fromkeys(("*", "/", "//", "%", "@"), Level.PRODUCT)
_REDUCERS = {"max": "largest", "min": "smallest"}
_IDENTITY = 'paulis({"": 1})'


class Printed(NamedTuple):
    text: str
    level: int = Level.ATOM


def python(expr: ex.Expr, scope: PrintScope, level: int = Level.CONDITIONAL) -> str:
    """The expression, in brackets if it binds less tightly than `level`."""
    code = _code(expr, scope)
    return code.text if code.level >= level else f"({code.text})"


def listed(exprs: Sequence[ex.Expr], scope: PrintScope) -> str:
    return ", ".join(python(expr, scope) for expr in exprs)


def _code(expr: ex.Expr, scope: PrintScope) -> Printed:
    match expr:
        case ex.Number():
            return _number(expr, scope)
        case ex.Name(role="constant") if scope.may_overflow(expr):
            return Printed(f"float({_name(expr, scope)})")
        case ex.Name():
            return Printed(
                f"np.array({_name(expr, scope)})" if scope.form(expr) == "tuple" else _name(expr, scope)
            )
        case ex.Position():
            return _position(expr, scope)
        case ex.Index():
            return Printed(_index(expr, scope))
        case ex.Elements(items):
            return Printed(f"np.array({elements(items, scope)})")
        case ex.Size(items):
            return Printed(size(items, scope))
        case ex.Feature(items, name, item):
            owner = python(item, scope, Level.ATOM)
            owner = owner if scope.form(item) == "item" else f"{elements(items, scope)}[{owner}]"
            return Printed(f"{owner}.{scope.attribute(name)}")
        case ex.Call():
            return _call(expr, scope)
        case ex.Conditional():
            return _conditional(expr, scope)
        case ex.ArrayOf(items):
            return Printed(f"{_array(expr, scope)}([{listed(items, scope)}])")
        case ex.Table():
            same = whole_array(expr.binders, expr.body, scope)
            return _code(same, scope) if same else _table(expr, scope)
        case ex.Reduce():
            return _reduce(expr, scope)
        case ex.NamedOperator(name, wires):
            return Printed(f"{name}({listed(wires, scope)})")
        case ex.OperatorLiteral():
            return Printed(_pauli_sum(expr))
        case ex.Projection(operator, _, basis):
            return Printed(f"project({python(operator, scope)}, [{listed(basis or (), scope)}])")
        case ex.Measure(operator, None):
            return Printed(f"final.expval({python(operator, scope)})")
        case ex.Measure(operator, ex.Expr() as outcome):
            return Printed(f"probability(final, {listed([operator, outcome], scope)})")
    raise TypeError(f"cannot print {expr!r}")


def _number(expr: ex.Number, scope: PrintScope) -> Printed:
    labels = expr.type.member_of
    if isinstance(labels, sets.Labels) and labels.name:
        return Printed(f"{scope.mention(labels.name, 'set')}.index({quoted(labels.labels[int(expr.value)])})")
    text = {pi: "np.pi", inf: "np.inf", -inf: "-np.inf"}.get(expr.value, repr(expr.value))
    return Printed(text, Level.SIGN if text.startswith("-") else Level.ATOM)


def _name(expr: ex.Name, scope: PrintScope) -> str:
    if expr.role == "param":
        scope.used[expr.name] = "param"
        return f"params[{quoted(expr.name)}]"
    return scope.mention(expr.name, expr.role)


def _array(expr: ex.Expr, scope: PrintScope) -> str:
    return "array" if scope.is_traced(expr) else "np.array"


def _pauli_sum(expr: ex.OperatorLiteral) -> str:
    parts = []
    for wires, terms in groupby(expr.terms, lambda term: term[2]):
        weights = ", ".join(f"{quoted(word)}: {float(weight)!r}" for weight, word, _ in terms)
        parts.append(f"paulis({', '.join([f'{{{weights}}}', *map(str, wires)])})")
    return parts[0] if len(parts) == 1 else f"PauliSum.of([{', '.join(parts)}])"


# Sets


def elements(items: sets.Set, scope: PrintScope) -> str:
    """A sequence of the set's elements, where a label is its position."""
    if isinstance(items, sets.Labels):
        return f"range({size(items, scope)})"
    return written(items, scope)


def iterable(items: sets.Set, scope: PrintScope) -> str:
    """The same for one pass, which needs no tuple."""
    if isinstance(items, sets.Pairs) and not (items.name and items.size is not None):
        return f"combinations({elements(items.base, scope)}, 2)"
    return elements(items, scope)


def written(items: sets.Set, scope: PrintScope) -> str:
    """A sequence of the set's elements as the spec writes them, by its name if it has one."""
    if items.name and items.size is not None:
        return scope.mention(items.name, "set")
    return spelt_out(items, scope)


def spelt_out(items: sets.Set, scope: PrintScope) -> str:
    match items:
        case sets.Range(start, stop, fixed):
            values = (None, None) if fixed is None else (fixed.start, fixed.stop)
            bounds = [_bound(bound, value, scope) for bound, value in zip((start, stop), values, strict=True)]
            return f"range({', '.join(bounds[bounds[0] == '0' :])})"
        case sets.Labels(labels):
            return tuple_of([quoted(label) for label in labels])
        case sets.Pairs(base):
            return f"tuple(combinations({elements(base, scope)}, 2))"
        case sets.GraphSet(graph, part):
            return f"{scope.mention(graph, 'input')}.{part}"
        case sets.SetArgument(parameter):
            return scope.mention(parameter, "variable")
    return repr(items.elements)


def _bound(bound: ex.Expr, value: int | None, scope: PrintScope) -> str:
    if value is not None and not (bound.type.kind == "int" and scope.is_plain(bound)):
        return str(value)
    is_int = bound.type.kind == "int" and not scope.may_overflow(bound)
    return python(bound, scope) if is_int else f"int({python(bound, scope)})"


def size(items: sets.Set, scope: PrintScope) -> str:
    if isinstance(items, sets.Range) and not items.name and items.fixed and not items.fixed.start:
        return _bound(items.stop, items.fixed.stop, scope)
    return f"len({written(items, scope)})" if items.name or items.size is None else str(items.size)


def shape(dims: Sequence[sets.Set], scope: PrintScope) -> str:
    return tuple_of([size(dim, scope) for dim in dims])


def target(binder: ex.Binder, scope: PrintScope) -> str:
    return ", ".join(scope.mention(name, "variable") for name in binder.names)


def _clauses(binders: Sequence[ex.Binder], scope: PrintScope) -> tuple[list[str], PrintScope]:
    clauses = []
    for binder in binders:
        clauses.append(f"for {target(binder, scope)} in {iterable(binder.set, scope)}")
        scope = scope.entering(binder)
    return clauses, scope


# Look-ups


def _index(expr: ex.Index, scope: PrintScope) -> str:
    table, places = expr.table, [python(position, scope) for position in expr.positions]
    if isinstance(table, ex.Elements):
        entry = elements(table.set, scope) + "".join(f"[{place}]" for place in places)
        return f"np.array({entry})" if expr.type.dims else entry
    return f"{_sequence(table, scope)}[{', '.join(places)}]"


def _sequence(expr: ex.Expr, scope: PrintScope) -> str:
    """An array, where a tuple will do."""
    return _name(expr, scope) if isinstance(expr, ex.Name) else python(expr, scope, Level.ATOM)


def _position(expr: ex.Position, scope: PrintScope) -> Printed:
    items, parts = expr.set, expr.element
    whole_tuple = len(parts) < items.arity
    if isinstance(items, sets.Pairs):
        ends = f"*{_sequence(parts[0], scope)}" if whole_tuple else listed(parts, scope)
        return Printed(f"pair_position({elements(items.base, scope)}, {ends})")
    if items.arity > 1:
        element = f"tuple({_sequence(parts[0], scope)})" if whole_tuple else f"({listed(parts, scope)})"
        return Printed(f"position({elements(items, scope)}, {element})")
    if isinstance(items, sets.Listed) or not scope.is_in_range(expr):
        among = f"range({size(items, scope)})" if items.size is None else elements(items, scope)
        return Printed(f"position({among}, {python(parts[0], scope)})")
    start = items.fixed.start if isinstance(items, sets.Range) and items.fixed else 0
    if start:
        return Printed(
            f"{python(parts[0], scope, Level.SUM)} {'-' if start > 0 else '+'} {abs(start)}", Level.SUM
        )
    return _code(parts[0], scope)


# Functions and conditions


def _call(expr: ex.Call, scope: PrintScope) -> Printed:
    function, arguments, library = FUNCTIONS[expr.function], expr.arguments, scope.library(expr)
    first, last = arguments[0], arguments[-1]
    if expr.type.kind == "operator" and first.type.kind != "operator" and scope.is_traced(first):
        # Autograd would take the operator for an array, so the operator goes first.
        if function.name == "subtract":
            return _call(replace(expr, function="add", arguments=(_negated(last), first)), scope)
        return _call(replace(expr, arguments=(last, first)), scope)
    if function.name.startswith("logical") and scope.is_traced(first):
        if not scope.is_traced(last):
            return _call(replace(expr, arguments=(last, first)), scope)
        return Printed(f"xp.{function.name}({listed(arguments, scope)})")
    if function.name == "concat":
        return Printed(f"{library}.concatenate([{listed(joined(expr), scope)}])")
    if function.name in GROWING and scope.may_overflow(expr):
        return _call(replace(expr, arguments=(as_real(first), last)), scope)
    if function.name in DIVISIONS and scope.magnitude(first) >= EXACT_IN_FLOAT:
        divisor = python(last, scope, Level.SIGN)
        return Printed(function.python.format(f"exactly({python(first, scope)})", divisor), Level.PRODUCT)
    if function.name == "power":
        return _power(expr, scope)
    if function.name == "divide" and expr.type.kind != "operator" and scope.may_be_python_zero(last):
        # An entry of a table that nothing reads may be infinite, where Python would raise.
        return Printed(f"{library}.divide({listed(arguments, scope)})")
    if not function.symbol:
        return Printed(function.python.format(*(python(a, scope) for a in arguments), np=library))
    level = Level.SIGN if function.name == "negative" else _LEVELS.get(function.symbol, Level.COMPARISON)
    # Python chains comparisons, and all else here groups to the left.
    left = python(first, scope, level + (level == Level.COMPARISON or function.arity == 1))
    return Printed(function.python.format(left, *(python(a, scope, level + 1) for a in arguments[1:])), level)


def _negated(expr: ex.Expr) -> ex.Expr:
    return ex.Call("negative", (expr,), type=expr.type)


def _power(expr: ex.Call, scope: PrintScope) -> Printed:
    base, exponent = expr.arguments
    if isinstance(exponent, ex.Number) and exponent.type.kind == "int":
        return Printed(f"{python(base, scope, Level.ATOM)} ** {exponent.value}", Level.POWER)
    if isinstance(base, ex.Number) and base.value > 0:
        base = replace(base, value=float(base.value))
        return Printed(f"{python(base, scope)} ** {python(exponent, scope, Level.SIGN)}", Level.POWER)
    # Python's own operator gives complex roots, and NumPy refuses an integer's negative powers.
    return Printed(
        f"{scope.library(expr)}.power(1.0 * {python(base, scope, Level.SIGN)}, {python(exponent, scope)})"
    )


def _conditional(expr: ex.Conditional, scope: PrintScope) -> Printed:
    condition, inner = python(expr.condition, scope, Level.OR), scope.under(expr.condition)
    then, otherwise = (_as_type(branch, expr.type, inner) for branch in (expr.then, expr.otherwise))
    if "measurement" in scope.sources(expr.condition):
        # What to measure is settled before any result is known, so both branches run.
        return Printed(f"either({condition}, {then.text}, {otherwise.text})")
    if scope.is_traced(expr.condition):
        return Printed(f"choose({condition}, lambda: {then.text}, lambda: {otherwise.text})")
    first = then.text if then.level > Level.CONDITIONAL else f"({then.text})"
    return Printed(f"{first} if {condition} else {otherwise.text}", Level.CONDITIONAL)


def _as_type(expr: ex.Expr, kind: ex.Type, scope: PrintScope) -> Printed:
    if kind.kind == "operator" != expr.type.kind:
        return Printed(f'paulis({{"": {python(expr, scope)}}})')
    if len(expr.type.dims) < len(kind.dims):
        return Printed(
            f"{python(expr, scope, Level.SUM)} + np.zeros({shape(kind.dims, scope)}, int)", Level.SUM
        )
    return _code(expr, scope)


# Tables and reductions


def _table(expr: ex.Table, scope: PrintScope) -> Printed:
    if element := onehot_element(expr, scope):
        return Printed(f"onehot({python(element, scope)}, {elements(expr.binders[0].set, scope)})")
    clauses, inner = _clauses(expr.binders, scope)
    text = python(expr.body, inner)
    for clause in reversed(clauses):
        text = f"[{text} {clause}]"
    text = f"{_array(expr, scope)}({text})"
    # A graph may have no edges, and an empty list does not know the shape of its entries.
    may_be_empty = any(
        d.size == 0 or (isinstance(d, sets.GraphSet) and d.part == "edges") for d in expr.type.dims[:-1]
    )
    return Printed(f"{text}.reshape({shape(expr.type.dims, scope)})" if may_be_empty else text)


def _reduce(expr: ex.Reduce, scope: PrintScope) -> Printed:
    if scope.may_overflow(replace(expr, reduction="sum") if expr.reduction == "mean" else expr):
        expr = replace(expr, body=as_real(expr.body))
    clauses, inner = _clauses(expr.binders, scope)
    whole = expr.condition is None and expr.type == replace(expr.type, dims=()) != ex.OPERATOR
    same = whole_array(expr.binders, expr.body, scope) if whole else None
    if same and all(dim.size for dim in same.type.dims):
        return Printed(f"{scope.library(expr)}.{expr.reduction}({python(same, scope)})")
    if expr.condition:
        if inner.is_traced(expr.condition) or "measurement" in inner.sources(expr.condition):
            return _code(unfiltered(expr), scope)
        clauses.append(f"if {python(expr.condition, inner, Level.OR)}")
        inner = inner.under(expr.condition)
    terms, reducer = (
        " ".join([python(expr.body, inner), *clauses]),
        _REDUCERS.get(expr.reduction, expr.reduction),
    )
    if expr.type.kind == "operator":
        empty = {"mean": "PauliSum()", "prod": _IDENTITY}.get(reducer)
        reducer = reducer if empty else "PauliSum.of"
    else:
        filled = "np.ones" if reducer == "prod" else "np.zeros"
        empty = f"{filled}({shape(expr.type.dims, scope)}, int)" if expr.type.dims else None
    return Printed(f"{reducer}(({terms}), {empty})" if empty else f"{reducer}({terms})")
