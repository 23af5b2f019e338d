"""One record per built-in function, arithmetic included: its typing, its value and its Python spelling."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any, Literal

import numpy as np

from eqc.portable.arrays import Array, namespace, norm, sigmoid, silu, softmax

Result = Literal["real", "int", "bool", "same"]
"""`same` is an integer if every argument is."""

_MOST_EXPONENTS = 16


@dataclass(frozen=True)
class Function:
    name: str
    evaluate: Callable[..., Array]
    """Takes the array namespace, then arguments that may have any leading axes."""
    python: str
    """The same for one sample in emitted code: a format string over the arguments and `np`.

    Without a `symbol` it is one call, of NumPy or of a helper in `eqc/portable/arrays.py`.
    """
    arity: int = 1
    signature: str | None = None
    """Core dimensions, as for a NumPy gufunc; `+` and `*` are the sum and the product of the others.

    Without one it acts entry by entry, with broadcasting.
    """
    result: Result = "real"
    partial: tuple[int, ...] = ()
    """Arguments for which some values are undefined. Where they are masked out, a safe value stands in."""
    symbol: str | None = None
    """The operator that spells it, for functions that have no name in the language."""
    degree: int | None = None
    """If it keeps whole numbers exact, how many it multiplies together: 1 for a sum, 0 if it only selects."""


def _plain(name: str, library_name: str = "", *, arity: int = 1, partial: bool = False) -> Function:
    target = library_name or name
    python = f"{{np}}.{target}({', '.join(f'{{{k}}}' for k in range(arity))})"
    undefined = tuple(range(arity)) if partial else ()
    return Function(name, lambda xp, *x: getattr(xp, target)(*x), python, arity, partial=undefined)


def _infix(
    name: str, symbol: str, result: Result, partial: tuple[int, ...] = (), degree: int | None = None
) -> Function:
    def evaluate(xp: Any, a: Array, b: Array) -> Array:
        return getattr(xp, name)(a, b)

    return Function(name, evaluate, f"{{0}} {symbol} {{1}}", 2, None, result, partial, symbol, degree)


def _product(
    name: str, evaluate: Callable[..., Array], signature: str, symbol: str | None = None
) -> Function:
    python = f"{{0}} {symbol} {{1}}" if symbol else f"{{np}}.{name}({{0}}, {{1}})"
    return Function(name, evaluate, python, 2, signature, symbol=symbol, degree=2)


def _power(xp: Any, base: Array, exponent: Array) -> Array:
    # JAX's higher derivatives at zero are NaN, unless the exponent is a plain integer.
    base = base * 1.0
    known = np.unique(exponent).tolist() if xp is not np and namespace(exponent) is np else []
    if not 0 < len(known) <= _MOST_EXPONENTS or not all(k % 1 == 0 and 0 <= k < 2**31 for k in known):
        return xp.power(base, exponent)
    if exponent.size == 1:
        return base ** int(known[0])
    return prod(xp.where(exponent == k, base, 1.0) ** int(k) for k in known)


def _inner(xp: Any, a: Array, b: Array) -> Array:
    # Where each vector varies along a loop that the other lacks, their products are a matrix product.
    if xp is not np and prod(np.broadcast_shapes(a.shape, b.shape)) > 2 * max(a.size, b.size):
        return xp.einsum("...n,...n->...", a, b)
    return xp.sum(a * b, axis=-1)


def _watched(name: str, in_reverse: bool) -> Function:
    """The identity that the engine puts inside each `norm`: see `kinks`. A spec cannot call it."""

    def evaluate(xp: Any, vector: Array) -> Array:
        if xp is np:
            return vector
        from eqc.ir.kinks import watched  # It loads JAX.

        return watched(1.0 * vector, in_reverse)

    return Function(name, evaluate, "{0}", signature="n->n", partial=(0,), symbol=name)


def _concat(xp: Any, a: Array, b: Array) -> Array:
    leading = xp.broadcast_shapes(a.shape[:-1], b.shape[:-1])
    return xp.concatenate([xp.broadcast_to(x, (*leading, x.shape[-1])) for x in (a, b)], axis=-1)


def _flatten(xp: Any, matrix: Array) -> Array:
    return xp.reshape(matrix, (*matrix.shape[:-2], prod(matrix.shape[-2:])))


_RECORDS = (
    _infix("add", "+", "same", degree=1),
    _infix("subtract", "-", "same", degree=1),
    _infix("multiply", "*", "same", degree=2),
    _infix("divide", "/", "real", (1,)),
    _infix("floor_divide", "//", "same", (1,)),
    _infix("remainder", "%", "same", (1,)),
    _infix("equal", "==", "bool"),
    _infix("not_equal", "!=", "bool"),
    _infix("less", "<", "bool"),
    _infix("less_equal", "<=", "bool"),
    _infix("greater", ">", "bool"),
    _infix("greater_equal", ">=", "bool"),
    _infix("logical_and", "and", "bool"),
    _infix("logical_or", "or", "bool"),
    Function("power", _power, "{0} ** {1}", 2, partial=(0,), symbol="**"),
    Function("negative", lambda xp, x: -x, "-{0}", result="same", symbol="-", degree=0),
    Function("logical_not", lambda xp, x: xp.logical_not(x), "not {0}", result="bool", symbol="not"),
    # Truth values become 0 and 1 before any arithmetic, because NumPy's True + True is True.
    Function("number", lambda xp, x: 1 * x, "1 * {0}", result="int", symbol="*"),
    _product("inner", _inner, "n,n->", "@"),
    _product("matvec", lambda xp, m, v: xp.einsum("...mn,...n->...m", m, v), "mn,n->m", "@"),
    _product("vecmat", lambda xp, v, m: xp.einsum("...m,...mn->...n", v, m), "m,mn->n", "@"),
    _product("matmul", lambda xp, a, b: xp.matmul(a, b), "mn,nk->mk", "@"),
    _product("dot", _inner, "n,n->"),
    _product("cross", lambda xp, a, b: xp.cross(a, b), "3,3->3"),
    _product("outer", lambda xp, a, b: a[..., :, None] * b[..., None, :], "m,n->mn"),
    *(_plain(name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "sign", "arctan")),
    *(_plain(name, partial=True) for name in ("sqrt", "log", "arcsin", "arccos")),
    _plain("atan", "arctan"),
    _plain("asin", "arcsin", partial=True),
    _plain("acos", "arccos", partial=True),
    _plain("atan2", "arctan2", arity=2, partial=True),
    _plain("arctan2", arity=2, partial=True),
    *(_plain(name, partial=True) for name in ("log2", "log10", "log1p")),
    *(_plain(name) for name in ("expm1", "floor", "ceil", "round")),
    # PennyLane's own clip has no derivative by its bounds.
    Function(
        "clip",
        lambda xp, x, low, high: xp.minimum(xp.maximum(x, low), high),
        "{np}.minimum({np}.maximum({0}, {1}), {2})",
        3,
        result="same",
        degree=0,
    ),
    Function("abs", lambda xp, x: xp.abs(x), "{np}.abs({0})", result="same", degree=0),
    Function(
        "minimum", lambda xp, a, b: xp.minimum(a, b), "{np}.minimum({0}, {1})", 2, result="same", degree=0
    ),
    Function(
        "maximum", lambda xp, a, b: xp.maximum(a, b), "{np}.maximum({0}, {1})", 2, result="same", degree=0
    ),
    Function("relu", lambda xp, x: xp.maximum(x, 0.0), "{np}.maximum({0}, 0.0)"),
    Function("sigmoid", lambda xp, x: sigmoid(x), "sigmoid({0})"),
    Function("silu", lambda xp, x: silu(x), "silu({0})"),
    Function("softplus", lambda xp, x: xp.logaddexp(x, 0.0), "{np}.logaddexp({0}, 0.0)"),
    Function("softmax", lambda xp, v: softmax(v), "softmax({0})", signature="n->n"),
    Function("norm", lambda xp, v: norm(v), "norm({0})", signature="n->"),
    _watched("watched", in_reverse=True),
    _watched("watched_forward", in_reverse=False),
    Function("transpose", lambda xp, m: xp.swapaxes(m, -1, -2), "{np}.transpose({0})", 1, "mn->nm", degree=0),
    *(_plain(name) for name in ("real", "imag", "conj")),
    Function(
        "dagger", lambda xp, m: xp.conj(xp.swapaxes(m, -1, -2)), "{np}.conj({np}.transpose({0}))", 1, "mn->nm"
    ),
    Function("concat", _concat, "{np}.concatenate([{0}, {1}])", 2, "m,n->+", degree=0),
    Function("flatten", _flatten, "{np}.reshape({0}, (-1,))", 1, "mn->*", degree=0),
)
FUNCTIONS = {function.name: function for function in _RECORDS}
OF_COMPLEX = {
    **dict.fromkeys(("add", "subtract", "negative", "multiply", "divide", "power", "exp", "sqrt"), True),
    **dict.fromkeys(("matmul", "matvec", "outer", "transpose", "concat", "conj", "dagger"), True),
    **dict.fromkeys(("real", "imag"), False),
}
"""The functions that take complex numbers, and whether the result is then complex."""
