"""Expressions and sets as Python for one sample, over NumPy and `eqc.portable`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from math import inf, pi

from eqc.backends.codegen.magnitudes import GROWING
from eqc.backends.codegen.scope import TRACEABLE, PrintScope
from eqc.backends.codegen.syntax import Level, Printed, dict_of, quoted, tuple_of
from eqc.interpret.integers import DIVISIONS, EXACT_IN_FLOAT
from eqc.ir import expressions as ex
from eqc.ir import sets
from eqc.ir.functions import FUNCTIONS
from eqc.ir.program import VECTOR
from eqc.portable.inputs import attribute
from eqc.portable.scaling import SCALED_OUTPUTS

_LEVELS = {"or": Level.OR, "and": Level.AND, "not": Level.NOT, "+": Level.SUM, "-": Level.SUM}
_LEVELS |= dict.fromkeys(("*", "/", "//", "%", "@"), Level.PRODUCT)
_REDUCERS = {"max": "largest", "min": "smallest"}


def python(expr: ex.Expr, scope: PrintScope, level: int = Level.CONDITIONAL) -> str:
    """The expression, in brackets if it binds less tightly than `level`."""
    return printed(expr, scope).at(level)


def listed(exprs: Sequence[ex.Expr], scope: PrintScope) -> str:
    return ", ".join(python(expr, scope) for expr in exprs)


def printed(expr: ex.Expr, scope: PrintScope) -> Printed:
    match expr:
        case ex.Number():
            return _number(expr, scope)
        case ex.Imaginary(value):
            return Printed(repr(1j * value))
        case ex.Name(role="constant") if scope.may_overflow(expr):
            return Printed(f"float({_name(expr, scope)})")
        case ex.Name() if scope.form(expr) == "tuple":
            return Printed(f"np.array({_name(expr, scope)})")
        case ex.Name():
            return Printed(_name(expr, scope))
        case ex.Position():
            return _position(expr, scope)
        case ex.Index():
            return Printed(_index(expr, scope))
        case ex.Elements(items):
            return Printed(f"np.array({elements(items, scope)})")
        case ex.Size(items):
            return Printed(size(items, scope))
        case ex.Feature(items, name, item) if name == VECTOR and items.found_by:
            arc, at = _graph_item(items, item, scope), attribute(items.found_by)
            return Printed(f"{arc}.target.{at} - {arc}.source.{at} + {arc}.offset", Level.SUM)
        case ex.Feature(items, name, item):
            return Printed(f"{_graph_item(items, item, scope)}.{attribute(name)}")
        case ex.Call():
            return _call(expr, scope)
        case ex.Conditional():
            return _conditional(expr, scope)
        case ex.ArrayOf(items):
            return Printed(f"{_array(expr, scope)}([{listed(items, scope)}])")
        case ex.Table():
            return _table(expr, scope)
        case ex.Reduce():
            return _reduction(expr, scope)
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
        case ex.CircuitCall() if scope.print_call:
            return Printed(scope.print_call(expr, scope))
    raise TypeError(f"cannot print {expr!r}")


def _graph_item(items: sets.GraphSet, item: ex.Expr, scope: PrintScope) -> str:
    """A node or an arc with its features, where it may be only a number."""
    text = python(item, scope, Level.ATOM)
    return text if scope.form(item) == "item" else f"{elements(items, scope)}[{text}]"


def _array(expr: ex.Expr, scope: PrintScope) -> str:
    return "array" if scope.origins(expr) & TRACEABLE else "np.array"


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
    """An array to index or unpack. A tuple variable then needs no conversion."""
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
        shift = f"- {start}" if start > 0 else f"+ {-start}"
        return Printed(f"{python(parts[0], scope, Level.SUM)} {shift}", Level.SUM)
    return printed(parts[0], scope)


def _call(expr: ex.Call, scope: PrintScope) -> Printed:
    function, arguments, library = FUNCTIONS[expr.function], expr.arguments, scope.library(expr)
    first, last = arguments[0], arguments[-1]
    if expr.type.kind == "operator" and first.type.kind != "operator" and scope.is_traced(first):
        # Autograd would take the operator for an array, so the operator goes first.
        if function.name == "subtract":
            negated = ex.Call("negative", (last,), type=last.type)
            return _call(replace(expr, function="add", arguments=(negated, first)), scope)
        return _call(replace(expr, arguments=(last, first)), scope)
    if expr.type.kind == "operator" and function.name == "dagger":
        return Printed(f"{python(first, scope, Level.ATOM)}.dagger()")
    if function.name.startswith("logical") and scope.is_traced(first):
        if not scope.is_traced(last):
            return _call(replace(expr, arguments=(last, first)), scope)
        return Printed(f"xp.{function.name}({listed(arguments, scope)})")
    if function.name == "concat":
        return Printed(f"{library}.concatenate([{listed(ex.operands(expr, 'concat'), scope)}])")
    if function.name in GROWING and scope.may_overflow(expr):
        return _call(replace(expr, arguments=(_as_real(first), last)), scope)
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
    left = python(first, scope, level + 1 if level == Level.COMPARISON or function.arity == 1 else level)
    return Printed(function.python.format(left, *(python(a, scope, level + 1) for a in arguments[1:])), level)


def _power(expr: ex.Call, scope: PrintScope) -> Printed:
    base, exponent = expr.arguments
    if isinstance(exponent, ex.Number) and exponent.type.kind == "int":
        return Printed(f"{python(base, scope, Level.ATOM)} ** {exponent.value}", Level.POWER)
    if isinstance(base, ex.Number) and base.value > 0:
        base = replace(base, value=float(base.value))
        return Printed(f"{python(base, scope)} ** {python(exponent, scope, Level.SIGN)}", Level.POWER)
    # Python's own operator gives complex roots, and NumPy refuses an integer's negative powers.
    arguments = f"1.0 * {python(base, scope, Level.SIGN)}, {python(exponent, scope)}"
    return Printed(f"{scope.library(expr)}.power({arguments})")


def _conditional(expr: ex.Conditional, scope: PrintScope) -> Printed:
    condition, inner = python(expr.condition, scope, Level.OR), scope.under(expr.condition)
    then, otherwise = (_as_type(branch, expr.type, inner) for branch in (expr.then, expr.otherwise))
    if "measurement" in scope.origins(expr.condition):
        # What to measure is settled before any result is known, so both branches run.
        return Printed(f"either({condition}, {then.text}, {otherwise.text})")
    if scope.is_traced(expr.condition):
        return Printed(f"choose({condition}, lambda: {then.text}, lambda: {otherwise.text})")
    return Printed(f"{then.at(Level.OR)} if {condition} else {otherwise.text}", Level.CONDITIONAL)


def _as_type(expr: ex.Expr, kind: ex.Type, scope: PrintScope) -> Printed:
    if kind.kind == "operator" and expr.type.kind != "operator":
        return Printed(f'paulis({{"": {python(expr, scope)}}})')
    if len(expr.type.dims) < len(kind.dims):
        zeros = f"np.zeros({shape(kind.dims, scope)}, int)"
        return Printed(f"{python(expr, scope, Level.SUM)} + {zeros}", Level.SUM)
    return printed(expr, scope)


def _as_real(expr: ex.Expr) -> ex.Expr:
    """The same value in floating point, which is rounded where NumPy's integers would wrap."""
    if isinstance(expr, ex.Number):
        return ex.Number(float(expr.value), type=ex.REAL)
    return ex.Call("multiply", (ex.Number(1.0, type=ex.REAL), expr), type=ex.Type("real", expr.type.dims))


def _table(expr: ex.Table, scope: PrintScope) -> Printed:
    if same := _whole_array(expr.binders, expr.body, scope):
        return printed(same, scope)
    if element := _onehot_element(expr, scope):
        return Printed(f"onehot({python(element, scope)}, {elements(expr.binders[0].set, scope)})")
    clauses, inner = _clauses(expr.binders, scope)
    text = python(expr.body, inner)
    for clause in reversed(clauses):
        text = f"[{text} {clause}]"
    text = f"{_array(expr, scope)}({text})"
    # A graph may have no edges, and an empty list does not know the shape of its entries.
    may_be_empty = any(
        d.size == 0 or (isinstance(d, sets.GraphSet) and d.part != "nodes") for d in expr.type.dims[:-1]
    )
    return Printed(f"{text}.reshape({shape(expr.type.dims, scope)})" if may_be_empty else text)


def _reduction(expr: ex.Reduce, scope: PrintScope) -> Printed:
    if scope.may_overflow(replace(expr, reduction="sum") if expr.reduction == "mean" else expr):
        expr = replace(expr, body=_as_real(expr.body))
    clauses, inner = _clauses(expr.binders, scope)
    of_numbers = not expr.type.dims and expr.type.kind != "operator"
    same = _whole_array(expr.binders, expr.body, scope) if of_numbers and not expr.condition else None
    if same and all(dim.size for dim in same.type.dims):
        return Printed(f"{scope.library(expr)}.{expr.reduction}({python(same, scope)})")
    if expr.condition:
        if inner.is_traced(expr.condition) or "measurement" in inner.origins(expr.condition):
            return printed(_unfiltered(expr), scope)
        clauses.append(f"if {python(expr.condition, inner, Level.OR)}")
        inner = inner.under(expr.condition)
    terms = " ".join([python(expr.body, inner), *clauses])
    reducer = _REDUCERS.get(expr.reduction, expr.reduction)
    if expr.type.kind == "operator":
        empty = {"mean": "PauliSum()", "prod": 'paulis({"": 1})'}.get(reducer)
        reducer = reducer if empty else "PauliSum.of"
    else:
        filled = "np.ones" if reducer == "prod" else "np.zeros"
        empty = f"{filled}({shape(expr.type.dims, scope)}, int)" if expr.type.dims else None
    return Printed(f"{reducer}(({terms}), {empty})" if empty else f"{reducer}({terms})")


def _clauses(binders: Sequence[ex.Binder], scope: PrintScope) -> tuple[list[str], PrintScope]:
    clauses = []
    for binder in binders:
        clauses.append(f"for {loop_target(binder, scope)} in {iterable(binder.set, scope)}")
        scope = scope.entering(binder)
    return clauses, scope


def _whole_array(binders: Sequence[ex.Binder], body: ex.Expr, scope: PrintScope) -> ex.Expr | None:
    """The array whose entries `body` merely lists, in order, as the binders run."""
    if not isinstance(body, ex.Index) or len(body.positions) != len(binders):
        return None
    for binder, position in zip(binders, body.positions, strict=True):
        names = tuple(part.name if isinstance(part, ex.Name) else "" for part in position.element)
        if (names, position.set) != (binder.names, binder.set):
            return None
    bound = {name for binder in binders for name in binder.names}
    return None if bound & scope.free_variables(body.table) else body.table


def _onehot_element(table: ex.Table, scope: PrintScope) -> ex.Expr | None:
    """The x of a table `[k == x for k in S]`, where x is known to be in S."""
    match table:
        case ex.Table(
            (ex.Binder((k,), items),), ex.Call("number", (ex.Call("equal", (ex.Name(name, "variable"), x)),))
        ) if name == k and x.type == ex.Type("int", (), items) and not scope.is_traced(x):
            return None if k in scope.free_variables(x) else x
    return None


def _unfiltered(expr: ex.Reduce) -> ex.Expr:
    """A reduction with its filter inside the terms, for a filter whose value is not yet known."""
    assert expr.condition
    keep, zero = expr.condition, ex.integer(0)
    neutral = {"prod": 1, "max": -inf, "min": inf}.get(expr.reduction, 0)
    term = ex.Conditional(keep, expr.body, ex.Number(neutral, type=ex.REAL), type=expr.body.type)
    total = replace(expr, condition=None, body=term)
    count = ex.Reduce("sum", expr.binders, None, ex.Call("number", (keep,), type=ex.INT), type=ex.INT)
    if expr.reduction == "mean":
        divisor = ex.Call("maximum", (count, ex.integer(1)), type=ex.INT)
        return ex.Call("divide", (replace(total, reduction="sum"), divisor), type=expr.type)
    if expr.reduction in ("max", "min"):
        return ex.Conditional(ex.Call("greater", (count, zero), type=ex.BOOL), total, zero, type=expr.type)
    return total


def elements(items: sets.Set, scope: PrintScope) -> str:
    """A sequence of the set's elements, where a label is its position."""
    return f"range({size(items, scope)})" if isinstance(items, sets.Labels) else written(items, scope)


def iterable(items: sets.Set, scope: PrintScope) -> str:
    """The elements for a loop, which need not be stored first."""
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
            first, last = _bound(start, values[0], scope), _bound(stop, values[1], scope)
            return f"range({last})" if first == "0" else f"range({first}, {last})"
        case sets.Labels(labels):
            return tuple_of([quoted(label) for label in labels])
        case sets.Pairs(base):
            return f"tuple(combinations({elements(base, scope)}, 2))"
        case sets.GraphSet(graph, part):
            return f"{scope.mention(graph, 'input')}.{part}"
        case sets.OutArcs(among, node):
            return f"{_graph_item(sets.GraphSet(among.graph, 'nodes'), node, scope)}.arcs"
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


def loop_target(binder: ex.Binder, scope: PrintScope) -> str:
    return ", ".join(scope.mention(name, "variable") for name in binder.names)
