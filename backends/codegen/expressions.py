"""Expressions as Python for one sample, over NumPy and `eqc.portable`."""

from itertools import groupby
from math import inf, pi

from eqc.backends.codegen.calls import print_call, print_conditional
from eqc.backends.codegen.comprehensions import print_reduction, print_table
from eqc.backends.codegen.scope import PrintScope, listed, python
from eqc.backends.codegen.sets import elements, size
from eqc.backends.codegen.syntax import Level, Printed, dict_of, quoted
from eqc.ir import expressions as ex
from eqc.ir import sets
from eqc.portable.inputs import attribute
from eqc.portable.scaling import SCALED_OUTPUTS


def print_expression(expr: ex.Expr, scope: PrintScope) -> Printed:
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
            return Printed(f"{owner}.{attribute(name)}")
        case ex.Call():
            return print_call(expr, scope)
        case ex.Conditional():
            return print_conditional(expr, scope)
        case ex.ArrayOf(items):
            return Printed(f"{scope.array(expr)}([{listed(items, scope)}])")
        case ex.Table():
            return print_table(expr, scope)
        case ex.Reduce():
            return print_reduction(expr, scope)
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
    if expr.role == "output":
        return f"params[{quoted(SCALED_OUTPUTS)}][{quoted(expr.name)}]"
    return scope.mention(expr.name, expr.role)


def _pauli_sum(expr: ex.OperatorLiteral) -> str:
    parts = []
    for wires, terms in groupby(expr.terms, lambda term: term[2]):
        weights = dict_of({word: float(weight) for weight, word, _ in terms})
        parts.append(f"paulis({', '.join([weights, *map(str, wires)])})")
    return parts[0] if len(parts) == 1 else f"PauliSum.of([{', '.join(parts)}])"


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
    return print_expression(parts[0], scope)
