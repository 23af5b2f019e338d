"""Tables and reductions as Python comprehensions."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from eqc.backends.codegen.calls import as_real
from eqc.backends.codegen.scope import PrintScope, python
from eqc.backends.codegen.sets import elements, iterable, loop_target, shape
from eqc.backends.codegen.syntax import Level, Printed
from eqc.ir import expressions as ex
from eqc.ir import sets

_REDUCERS = {"max": "largest", "min": "smallest"}
_IDENTITY = 'paulis({"": 1})'


def print_table(expr: ex.Table, scope: PrintScope) -> Printed:
    if same := _whole_array(expr.binders, expr.body, scope):
        return scope.printer(same, scope)
    if element := _onehot_element(expr, scope):
        return Printed(f"onehot({python(element, scope)}, {elements(expr.binders[0].set, scope)})")
    clauses, inner = _clauses(expr.binders, scope)
    text = python(expr.body, inner)
    for clause in reversed(clauses):
        text = f"[{text} {clause}]"
    text = f"{scope.array(expr)}({text})"
    # A graph may have no edges, and an empty list does not know the shape of its entries.
    may_be_empty = any(
        d.size == 0 or (isinstance(d, sets.GraphSet) and d.part == "edges") for d in expr.type.dims[:-1]
    )
    return Printed(f"{text}.reshape({shape(expr.type.dims, scope)})" if may_be_empty else text)


def print_reduction(expr: ex.Reduce, scope: PrintScope) -> Printed:
    if scope.may_overflow(replace(expr, reduction="sum") if expr.reduction == "mean" else expr):
        expr = replace(expr, body=as_real(expr.body))
    clauses, inner = _clauses(expr.binders, scope)
    of_numbers = not expr.type.dims and expr.type.kind != "operator"
    same = _whole_array(expr.binders, expr.body, scope) if of_numbers and not expr.condition else None
    if same and all(dim.size for dim in same.type.dims):
        return Printed(f"{scope.library(expr)}.{expr.reduction}({python(same, scope)})")
    if expr.condition:
        if inner.is_traced(expr.condition) or "measurement" in inner.origins(expr.condition):
            return scope.printer(_unfiltered(expr), scope)
        clauses.append(f"if {python(expr.condition, inner, Level.OR)}")
        inner = inner.under(expr.condition)
    terms = " ".join([python(expr.body, inner), *clauses])
    reducer = _REDUCERS.get(expr.reduction, expr.reduction)
    if expr.type.kind == "operator":
        empty = {"mean": "PauliSum()", "prod": _IDENTITY}.get(reducer)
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
