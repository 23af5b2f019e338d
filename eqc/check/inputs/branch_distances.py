"""How far a sample is from taking a branch, from the values that the evaluator has already computed.

This is the branch distance of search-based software testing, with a sign: it is positive once the branch
is taken, and grows as the sample comes nearer. For `a > b` it is a - b.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import numpy as np

from eqc.check.observers import Trace
from eqc.interpret.tensor import Tensor, combine, constant, where
from eqc.ir import expressions as ex
from eqc.ir.program import Program
from eqc.portable.arrays import Array

Formula = Callable[..., Array]
"""A NumPy function of a call's arguments."""

COMPARISONS: Mapping[str, Formula] = {
    "greater": lambda a, b: a - b,
    "greater_equal": lambda a, b: a - b,
    "less": lambda a, b: b - a,
    "less_equal": lambda a, b: b - a,
    "not_equal": lambda a, b: abs(a - b),
    "equal": lambda a, b: -abs(a - b),
}

KINKS: Mapping[str, Sequence[Formula]] = {
    "relu": (lambda x: x,),
    "abs": (lambda x: x,),
    "sign": (lambda x: x,),
    "floor": (lambda x: abs(x) - 1,),
    "ceil": (lambda x: abs(x) - 1,),
    "round": (lambda x: abs(x) - 1,),
    "minimum": (lambda a, b: a - b,),
    "maximum": (lambda a, b: a - b,),
    "clip": (lambda x, low, _: x - low, lambda x, _, high: x - high),
    "floor_divide": (lambda a, b: abs(a) - abs(b),),
    "remainder": (lambda a, b: abs(a) - abs(b), lambda a, b: abs(a % b) - 0.5),
}
"""Piecewise functions, each with the numbers whose signs say which piece applies."""
SATURATING: Mapping[str, Formula] = {
    **dict.fromkeys(("sigmoid", "tanh", "softplus", "silu"), lambda x: x),
    "exp": lambda x: 5 - abs(x),
}
"""Smooth functions that are flat far to one side of zero. On its other side, `exp` soon grows too large."""

STEPS: Mapping[str, Formula] = {
    "floor": lambda x: x - np.round(x),
    "ceil": lambda x: x - np.round(x),
    "floor_divide": lambda a, b: a / b - np.round(a / b),
    "remainder": lambda a, b: a / b - np.round(a / b),
    "round": lambda x: x + 0.5 - np.round(x + 0.5),
}
_SIDES_APART: Mapping[str, Formula] = dict.fromkeys(COMPARISONS, np.subtract)
JUMPS: Mapping[str, Formula] = {**_SIDES_APART, **STEPS, "sign": np.positive}
"""Discontinuous functions, each with a number that is zero exactly where it jumps."""


def to_true(condition: ex.Expr, trace: Trace) -> Tensor:
    """The branch distance of a condition: positive where it holds."""
    match condition:
        case ex.Name(name, "define"):
            return to_true(trace.scope(condition).program.defines[name], trace)
        case ex.Call("logical_not", (inner,)):
            return _negated(to_true(inner, trace))
        case ex.Call("logical_and"):
            return _to_all([to_true(part, trace) for part in ex.operands(condition, "logical_and")])
        case ex.Call("logical_or"):
            to_false = [_negated(to_true(part, trace)) for part in ex.operands(condition, "logical_or")]
            return _negated(_to_all(to_false))
        case ex.Call(function, sides) if function in COMPARISONS:
            # Between whole numbers the boundary lies halfway, so that the distance is never zero.
            half = 0.5 if function in ("equal", "less_equal", "greater_equal") else -0.5
            offset = 0.0 if any(side.type.kind == "real" for side in sides) else half
            distance = trace.apply(lambda a, b: COMPARISONS[function](a, b) + offset, *sides)
            if not _is_product(sides[0], trace.scope(condition).program):
                return distance
            # A product stays zero until its last factor is on, so the factors must give the slope.
            factors = _factor_to_nonzero(sides[0], trace)
            return combine(lambda _, own, more: own + (own < 0) * np.minimum(more, 0), distance, factors)
    return trace.apply(lambda holds: holds - 0.5, condition)


def _is_product(expr: ex.Expr, program: Program) -> bool:
    if isinstance(expr, ex.Name) and expr.role == "define":
        return _is_product(program.defines[expr.name], program)
    return isinstance(expr, ex.Reduce) and expr.reduction == "prod"


def to_nonzero(factors: Sequence[ex.Expr], trace: Trace) -> Tensor:
    """Positive once none of the factors is zero."""
    return _to_all([_factor_to_nonzero(factor, trace) for factor in factors])


def to_any_nonzero(terms: ex.Reduce, part: ex.Expr, trace: Trace) -> Tensor:
    """Positive once the `part` of a reduction, its body or its filter, is nonzero in some iteration."""
    nonzero = trace.apply(lambda term: abs(np.sign(term)), part)
    return _reduced(lambda each, axes: each.sum(axes) - 0.5, nonzero, 0.0, terms, trace)


def to_rarest_entry(look_up: ex.Index, trace: Trace) -> Tensor:
    """Positive at the first entry that has the table's rarest value."""
    table = trace.value(look_up.table)
    if table.axes:
        return constant(0.0)
    _, firsts, counts = np.unique(table.data, return_index=True, return_counts=True)
    rarest = np.unravel_index(firsts[counts.argmin()], table.shape)
    target = np.hstack([at.set.elements[k] for at, k in zip(look_up.positions, rarest, strict=True)])
    indices = (index for at in look_up.positions for index in at.element)
    return trace.apply(lambda *own: 0.5 - sum(map(abs, map(np.subtract, own, target))), *indices)


def _factor_to_nonzero(factor: ex.Expr, trace: Trace) -> Tensor:
    match factor:
        case ex.Name(name, "define"):
            return _factor_to_nonzero(trace.scope(factor).program.defines[name], trace)
        case ex.Call("multiply" | "minimum" as function):
            return to_nonzero(ex.operands(factor, function), trace)
        case ex.Call("number", (inner,)):
            return _factor_to_nonzero(inner, trace)
        case ex.Call("relu", (inner,)):
            return trace.value(inner)
        case ex.Reduce("prod" | "min"):
            return _reduced(_conjunction_along, _factor_to_nonzero(factor.body, trace), np.inf, factor, trace)
    if factor.type.kind == "bool":
        # Reals that are equal are at a distance of zero, although their condition holds.
        return combine(lambda _, near, holds: near + holds, to_true(factor, trace), trace.value(factor))
    return trace.apply(lambda value: abs(np.sign(value)) - 0.5, factor)


def _negated(distance: Tensor) -> Tensor:
    return Tensor(-distance.data, distance.axes)


def _to_all(distances: Sequence[Tensor]) -> Tensor:
    """The distance of a conjunction. The shortfalls are summed, so that each gives the search a slope."""

    def conjunction(_: object, *each: Array) -> Array:
        return sum(np.minimum(part, 0) for part in each) + np.maximum(reduce(np.minimum, each), 0)

    return combine(conjunction, *distances)


def _conjunction_along(each: Array, axes: tuple[int, ...]) -> Array:
    least = each.min(axes, initial=np.inf)
    return np.minimum(each, 0).sum(axes) + np.where(least < np.inf, np.maximum(least, 0), 0)


def _reduced(along: Formula, each: Tensor, neutral: float, loops: ex.Reduce, trace: Trace) -> Tensor:
    """`along(array, axes)` over the iterations of a reduction, with `neutral` for those that it skips."""
    inner = trace.scope(loops.body)
    axes = inner.loops[-len(loops.binders) :]
    packed = (where(inner.mask, each, constant(neutral)) if inner.mask else each).pack(axes)
    first = len(packed.axes)
    return Tensor(np.asarray(along(packed.data, tuple(range(first, first + len(axes))))), packed.axes)
