"""The derivatives of NumPy's elementwise functions, by name. At a kink they are those that JAX gives."""

from collections.abc import Callable

import numpy as np

from eqc.portable.arrays import Array

PIECEWISE_CONSTANT = {
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "isfinite"),
    *("logical_and", "logical_or", "logical_not", "bitwise_and", "bitwise_or", "invert"),
    *("sign", "floor", "ceil", "round", "floor_divide"),
}
# For each argument, a function of the result y and the arguments.
PARTIAL_DERIVATIVES: dict[str, tuple[Callable[..., Array], ...]] = {
    "add": (lambda y, a, b: 1.0, lambda y, a, b: 1.0),
    "subtract": (lambda y, a, b: 1.0, lambda y, a, b: -1.0),
    "multiply": (lambda y, a, b: b, lambda y, a, b: a),
    "divide": (lambda y, a, b: 1 / b, lambda y, a, b: -y / b),
    "remainder": (lambda y, a, b: 1.0, lambda y, a, b: -(a // b)),
    "power": (
        lambda y, a, b: np.where(b == 0, 0.0, b * a ** (b - 1.0)),
        lambda y, a, b: np.where(a == 0, 0.0, y * np.log(a)),
    ),
    "maximum": (lambda y, a, b: np.heaviside(a - b, 0.5), lambda y, a, b: np.heaviside(b - a, 0.5)),
    "minimum": (lambda y, a, b: np.heaviside(b - a, 0.5), lambda y, a, b: np.heaviside(a - b, 0.5)),
    "arctan2": (lambda y, a, b: b / (a * a + b * b), lambda y, a, b: -a / (a * a + b * b)),
    "hypot": (lambda y, a, b: a / y, lambda y, a, b: b / y),
    "logaddexp": (lambda y, a, b: np.exp(a - y), lambda y, a, b: np.exp(b - y)),
    "where": (lambda y, c, a, b: 0.0, lambda y, c, a, b: c != 0, lambda y, c, a, b: c == 0),
    "real": (lambda y, x: 1.0,),
    "conjugate": (lambda y, x: 1.0,),
    "negative": (lambda y, x: -1.0,),
    "absolute": (lambda y, x: np.where(x == 0, 1.0, np.conj(x) / y),),
    "angle": (lambda y, x: -1j / x,),
    "sqrt": (lambda y, x: 0.5 / y,),
    "exp": (lambda y, x: y,),
    "expm1": (lambda y, x: y + 1,),
    "log": (lambda y, x: 1 / x,),
    "log2": (lambda y, x: 1 / (x * np.log(2)),),
    "log10": (lambda y, x: 1 / (x * np.log(10)),),
    "log1p": (lambda y, x: 1 / (1 + x),),
    "sin": (lambda y, x: np.cos(x),),
    "cos": (lambda y, x: -np.sin(x),),
    "tan": (lambda y, x: 1 + y * y,),
    "sinh": (lambda y, x: np.cosh(x),),
    "cosh": (lambda y, x: np.sinh(x),),
    "tanh": (lambda y, x: 1 - y * y,),
    "arcsin": (lambda y, x: 1 / np.sqrt(1 - x * x),),
    "arccos": (lambda y, x: -1 / np.sqrt(1 - x * x),),
    "arctan": (lambda y, x: 1 / (1 + x * x),),
}
