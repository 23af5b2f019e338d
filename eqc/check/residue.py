"""Clearing what rounding leaves of an exact zero or tie, before a steep function can magnify it.

`acos(1 - 1e-16)` is 1e-8, and `sign(1e-17)` is 1. A tolerance that allowed for them would hide real faults.
So a trial that fails is repeated with an observer that sets a sum to zero if it is within rounding of its
terms' sizes, and that moves the argument of a step onto the step if it is within rounding of it.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from eqc.check.observers import Adjuster, Evaluated
from eqc.interpret.integers import Whole
from eqc.interpret.scope import Observer
from eqc.interpret.tensor import Tensor, combine
from eqc.ir import expressions as ex
from eqc.ir.functions import FUNCTIONS
from eqc.ir.nodes import Node
from eqc.ir.program import Program
from eqc.ir.statements import For
from eqc.limits import LONG_ROUNDING
from eqc.portable.arrays import Array

_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
PIECEWISE_CONSTANT = ("floor", "ceil", "round", "sign", *_COMPARISONS)


def residue_clearer() -> Observer:
    return Adjuster(_cleared)


def magnifies_rounding(program: Program) -> bool:
    """Whether a real number goes into a function with a jump, a pole or an infinite slope, or is sorted."""
    return any(argument.type.kind == "real" for node in program.nodes() for argument in _magnified(node))


def _magnified(node: Node) -> Sequence[ex.Expr]:
    if isinstance(node, ex.Call) and (
        node.function in PIECEWISE_CONSTANT or FUNCTIONS[node.function].partial
    ):
        return node.arguments
    return node.keys if isinstance(node, For) else ()


def _cleared(evaluated: Evaluated) -> Tensor:
    expr, value, operands = evaluated.expr, evaluated.value, evaluated.operands
    if any(map(_is_rounded, operands)) and not isinstance(value, Whole):
        if isinstance(expr, ex.Call) and expr.function in ("add", "subtract"):
            value = _cleared_sum(value, operands[0])
        elif isinstance(expr, ex.Call) and expr.function in _RULES:
            value = _cleared_call(expr.function, value, operands)
        elif isinstance(expr, ex.Reduce) and expr.reduction in ("sum", "mean"):
            value = _cleared_sum(value, evaluated.total(combine(lambda _, t: np.abs(t), operands[0])))
    return combine(lambda _, keys: _tied(keys), value) if evaluated.is_key and _is_rounded(value) else value


def _is_rounded(value: Tensor) -> bool:
    return value.data.dtype.kind == "f" and not isinstance(value, Whole)


def _cleared_call(name: str, value: Tensor, arguments: Sequence[Tensor]) -> Tensor:
    rule = partial(_RULES[name], partial(FUNCTIONS[name].evaluate, np))
    rank = 0 if FUNCTIONS[name].signature else None
    return combine(lambda _, *arrays: rule(*arrays), value, *arguments, rank=rank)


def _cleared_sum(value: Tensor, size: Tensor) -> Tensor:
    def cleared(_: object, sums: Array, sizes: Array) -> Array:
        sums = _zeroed(sums, np.abs(sizes))
        # A rotation spreads the rounding of a vector's large components over its small ones.
        return np.where(_length(sums) < LONG_ROUNDING * _length(sizes), 0.0, sums) if value.shape else sums

    return combine(cleared, value, size)


def _zeroed(value: Array, size: Array) -> Array:
    return np.where(np.abs(value) < LONG_ROUNDING * size, 0.0, value)


def _snapped(value: Array, to: Array) -> Array:
    return np.where(np.abs(value - to) < LONG_ROUNDING * np.abs(to), to, value)


def _length(vectors: Array) -> Array:
    return np.linalg.norm(vectors, axis=-1, keepdims=True)


def _divides(a: Array, b: Array) -> Array:
    return _snapped(a / b, np.round(a / b)) % 1 == 0


def _tied(keys: Array) -> Array:
    """The sort keys of a loop, with those that differ only by rounding set to their least value."""
    distinct, position = np.unique(keys, return_inverse=True)
    first = np.append(True, _snapped(distinct[1:], distinct[:-1]) != distinct[:-1])[: len(distinct)]
    return distinct[first][np.cumsum(first) - 1][position].reshape(keys.shape)


_RULES_BY_GROUP: Mapping[tuple[str, ...], Callable[..., Array]] = {
    ("sin", "cos", "tan"): lambda _, v, a: _zeroed(v, np.abs(a)),
    ("dot", "inner"): lambda _, v, a, b: _zeroed(v, (_length(a) * _length(b))[..., 0]),
    ("matvec", "vecmat", "matmul"): lambda f, v, a, b: _zeroed(v, f(np.abs(a), np.abs(b))),
    ("cross",): lambda _, v, a, b: _zeroed(v, _length(a) * _length(b)),
    ("log", "log2", "log10"): lambda _, v, a: _zeroed(v, 1.0),
    ("acos", "asin", "arccos", "arcsin"): lambda f, _, a: f(_snapped(a, np.sign(a))),
    # Adding 0 makes -0 into 0, which is on the other side of the branch cut.
    ("atan2", "arctan2"): lambda f, _, y, x: f(y + 0.0, x + 0.0),
    _COMPARISONS: lambda f, _, a, b: f(_snapped(a, b), b),
    ("floor", "ceil", "round"): lambda f, _, a: f(_snapped(a, np.round(2 * a) / 2)),
    ("floor_divide",): lambda _, v, a, b: np.where(_divides(a, b), np.round(a / b), v),
    ("remainder",): lambda _, v, a, b: np.where(_divides(a, b), 0.0, v),
}
"""Each rule is called as rule(function, value, *arguments), and returns the value without residue."""
_RULES = {name: rule for names, rule in _RULES_BY_GROUP.items() for name in names}
