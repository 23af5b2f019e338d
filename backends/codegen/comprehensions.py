"""Tables and reductions as Python comprehensions."""

from collections.abc import Sequence
from dataclasses import replace

from eqc.backends.codegen.rewrites import as_real, onehot_element, unfiltered, whole_array
from eqc.backends.codegen.scope import PrintScope, python
from eqc.backends.codegen.sets import elements, iterable, loop_target, shape
from eqc.backends.codegen.syntax import Level, Printed
from eqc.ir import expressions as ex
from eqc.ir import sets

_REDUCERS = {"max": "largest", "min": "smallest"}
_IDENTITY = 'paulis({"": 1})'


def print_table(expr: ex.Table, scope: PrintScope) -> Printed:
    if same := whole_array(expr.binders, expr.body, scope):
        return scope.printer(same, scope)
    if element := onehot_element(expr, scope):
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
    same = whole_array(expr.binders, expr.body, scope) if of_numbers and not expr.condition else None
    if same and all(dim.size for dim in same.type.dims):
        return Printed(f"{scope.library(expr)}.{expr.reduction}({python(same, scope)})")
    if expr.condition:
        if inner.is_traced(expr.condition) or "measurement" in inner.origins(expr.condition):
            return scope.printer(unfiltered(expr), scope)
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
