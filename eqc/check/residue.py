"""Clearing what rounding leaves of an exact zero or tie, before a steep function can magnify it.

`acos(1 - 1e-16)` is 1e-8, and `sign(1e-17)` is 1. A tolerance that allowed for them would hide real faults.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from eqc.interpret.integers import Whole
from eqc.interpret.tensor import Array, Tensor, combine
from eqc.ir import expressions as ex
from eqc.ir.functions import FUNCTIONS
from eqc.ir.nodes import Node
from eqc.ir.program import Program
from eqc.ir.statements import For
from eqc.limits import LONG_ROUNDING

_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_ARCS = ("acos", "asin", "arccos", "arcsin")
STEPS = ("floor", "ceil", "round", "sign", *_COMPARISONS)


def magnifies_rounding(program: Program) -> bool:
    """Whether a real number goes into a function with a jump, a pole or an infinite slope, or is sorted."""
    nodes = program.nodes()
    return any(argument.type.kind == "real" for node in nodes for argument in _magnified(node))


def _magnified(node: Node) -> Sequence[ex.Expr]:
    if isinstance(node, ex.Call) and (node.function in STEPS or FUNCTIONS[node.function].partial):
        return node.arguments
    return node.keys if isinstance(node, For) else ()


def cleared(function: str, arguments: Sequence[Tensor], value: Tensor) -> Tensor:
    """For `Scope.settle`. The argument of a `sum` is the sum of its terms' sizes."""
    reals = any(argument.data.dtype.kind == "f" and not isinstance(argument, Whole) for argument in arguments)
    if function not in _RULES or isinstance(value, Whole) or not reals:
        return value
    rule = partial(_RULES[function], partial(FUNCTIONS.get(function, FUNCTIONS["add"]).evaluate, np))
    if function in FUNCTIONS and FUNCTIONS[function].signature:
        return combine(lambda _, *arrays: rule(*arrays), value, *arguments, rank=0)
    settled = combine(lambda _, *arrays: rule(*arrays), value, *arguments)
    return _whole_vectors(settled, arguments) if function in ("add", "subtract", "sum") else settled


def _zeroed(value: Array, size: Array) -> Array:
    return np.where(np.abs(value) < LONG_ROUNDING * size, 0.0, value)


def _length(vectors: Array) -> Array:
    return np.linalg.norm(vectors, axis=-1, keepdims=True)


def _whole_vectors(value: Tensor, terms: Sequence[Tensor]) -> Tensor:
    """A rotation spreads the rounding of a vector's large components over its small ones."""
    if not value.shape:
        return value
    return combine(lambda _, v, t: np.where(_length(v) < LONG_ROUNDING * _length(t), 0.0, v), value, terms[0])


def _snapped(value: Array, to: Array) -> Array:
    return np.where(np.abs(value - to) < LONG_ROUNDING * np.abs(to), to, value)


_RULES: Mapping[str, Callable[..., Array]] = {
    **dict.fromkeys(
        ("add", "subtract", "sum", "sin", "cos", "tan"), lambda _, v, a, *b: _zeroed(v, np.abs(a))
    ),
    **dict.fromkeys(("dot", "inner"), lambda _, v, a, b: _zeroed(v, (_length(a) * _length(b))[..., 0])),
    **dict.fromkeys(("matvec", "vecmat", "matmul"), lambda f, v, a, b: _zeroed(v, f(np.abs(a), np.abs(b)))),
    "cross": lambda _, v, a, b: _zeroed(v, _length(a) * _length(b)),
    **dict.fromkeys(("log", "log2", "log10"), lambda _, v, a: _zeroed(v, 1.0)),
    **dict.fromkeys(_ARCS, lambda f, _, a: f(_snapped(a, np.sign(a)))),
    # Adding 0 turns -0 into 0, which is on the other side of the cut.
    **dict.fromkeys(("atan2", "arctan2"), lambda f, _, y, x: f(y + 0.0, x + 0.0)),
    **dict.fromkeys(_COMPARISONS, lambda f, _, a, b: f(_snapped(a, b), b)),
    **dict.fromkeys(("floor", "ceil", "round"), lambda f, _, a: f(_snapped(a, np.round(2 * a) / 2))),
    "key": lambda _, keys, __: _tied(keys),
    "floor_divide": lambda _, v, a, b: np.where(_divides(a, b), np.round(a / b), v),
    "remainder": lambda _, v, a, b: np.where(_divides(a, b), 0.0, v),
}
"""Each takes the function itself, its value and its arguments."""


def _tied(keys: Array) -> Array:
    """Keys of a loop that differ only by rounding take the least of their values."""
    distinct, position = np.unique(keys, return_inverse=True)
    first = np.append(True, _snapped(distinct[1:], distinct[:-1]) != distinct[:-1])[: len(distinct)]
    return distinct[first][np.cumsum(first) - 1][position].reshape(keys.shape)


def _divides(a: Array, b: Array) -> Array:
    return _snapped(a / b, np.round(a / b)) % 1 == 0
