"""Calls of built-in functions, arithmetic and conditional expressions as Python."""

from dataclasses import replace

from eqc.backends.codegen.magnitudes import GROWING
from eqc.backends.codegen.scope import PrintScope, listed, python
from eqc.backends.codegen.sets import shape
from eqc.backends.codegen.syntax import Level, Printed
from eqc.interpret.integers import DIVISIONS, EXACT_IN_FLOAT
from eqc.ir import expressions as ex
from eqc.ir.functions import FUNCTIONS

_LEVELS = {"or": Level.OR, "and": Level.AND, "not": Level.NOT, "+": Level.SUM, "-": Level.SUM}
_LEVELS |= dict.fromkeys(("*", "/", "//", "%", "@"), Level.PRODUCT)


def print_call(expr: ex.Call, scope: PrintScope) -> Printed:
    function, arguments, library = FUNCTIONS[expr.function], expr.arguments, scope.library(expr)
    first, last = arguments[0], arguments[-1]
    if expr.type.kind == "operator" and first.type.kind != "operator" and scope.is_traced(first):
        # Autograd would take the operator for an array, so the operator goes first.
        if function.name == "subtract":
            return print_call(replace(expr, function="add", arguments=(_negated(last), first)), scope)
        return print_call(replace(expr, arguments=(last, first)), scope)
    if function.name.startswith("logical") and scope.is_traced(first):
        if not scope.is_traced(last):
            return print_call(replace(expr, arguments=(last, first)), scope)
        return Printed(f"xp.{function.name}({listed(arguments, scope)})")
    if function.name == "concat":
        return Printed(f"{library}.concatenate([{listed(_concatenated(expr), scope)}])")
    if function.name in GROWING and scope.may_overflow(expr):
        return print_call(replace(expr, arguments=(as_real(first), last)), scope)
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


def print_conditional(expr: ex.Conditional, scope: PrintScope) -> Printed:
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
        return Printed(
            f"{python(expr, scope, Level.SUM)} + np.zeros({shape(kind.dims, scope)}, int)", Level.SUM
        )
    return scope.printer(expr, scope)


def as_real(expr: ex.Expr) -> ex.Expr:
    """The same value in floating point, which is rounded where NumPy's integers would wrap."""
    if isinstance(expr, ex.Number):
        return ex.Number(float(expr.value), type=ex.REAL)
    return ex.Call("multiply", (ex.Number(1.0, type=ex.REAL), expr), type=ex.Type("real", expr.type.dims))


def _concatenated(expr: ex.Expr) -> list[ex.Expr]:
    """The vectors that nested calls of `concat` join."""
    if isinstance(expr, ex.Call) and expr.function == "concat":
        return [part for argument in expr.arguments for part in _concatenated(argument)]
    return [expr]
