"""Equal forms of expressions that print better."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from eqc.backends.codegen.scope import PrintScope
from eqc.ir import expressions as ex


def whole_array(binders: Sequence[ex.Binder], body: ex.Expr, scope: PrintScope) -> ex.Expr | None:
    """The array whose entries `body` merely lists, in order, as the binders run."""
    if not isinstance(body, ex.Index) or len(body.positions) != len(binders):
        return None
    for binder, position in zip(binders, body.positions, strict=True):
        names = tuple(part.name if isinstance(part, ex.Name) else "" for part in position.element)
        if (names, position.set) != (binder.names, binder.set):
            return None
    bound = {name for binder in binders for name in binder.names}
    return None if bound & scope.free_variables(body.table) else body.table


def as_real(expr: ex.Expr) -> ex.Expr:
    """The same value in floating point, which is rounded where NumPy's integers would wrap."""
    if isinstance(expr, ex.Number):
        return ex.Number(float(expr.value), type=ex.REAL)
    return ex.Call("multiply", (ex.Number(1.0, type=ex.REAL), expr), type=ex.Type("real", expr.type.dims))


def joined(expr: ex.Expr) -> list[ex.Expr]:
    """The vectors that nested calls of `concat` join."""
    if isinstance(expr, ex.Call) and expr.function == "concat":
        return [part for argument in expr.arguments for part in joined(argument)]
    return [expr]


def onehot_element(table: ex.Table, scope: PrintScope) -> ex.Expr | None:
    """The x of a table `[k == x for k in S]`, where x is known to be in S."""
    match table:
        case ex.Table(
            (ex.Binder((k,), items),), ex.Call("number", (ex.Call("equal", (ex.Name(name, "variable"), x)),))
        ) if name == k and x.type == ex.Type("int", (), items) and not scope.is_traced(x):
            return None if k in scope.free_variables(x) else x
    return None


def unfiltered(expr: ex.Reduce) -> ex.Expr:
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
