"""Even functions of a length, rewritten as functions of its square.

`norm`, `sqrt` and `abs` have a kink at zero, so the chain rule loses the curvature of `norm(w) ** 2` there.
`dot(w, w)` has the same value, and every derivative.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice
from typing import TypeVar

from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.functions import FUNCTIONS
from eqc.ir.nodes import Node, rewrite, walk
from eqc.ir.program import Program, rewritten
from eqc.ir.sets import Set

T = TypeVar("T")

_EVEN = {"cos": (-1 / 2, 1 / 24), "cosh": (1 / 2, 1 / 24)}
"""The coefficients a and b of f(x) = 1 + a x² + b x⁴ + ..."""
_ODD = {
    "sin": (-1 / 6, 1 / 120),
    "sinh": (1 / 6, 1 / 120),
    "tan": (1 / 3, 2 / 15),
    "tanh": (-1 / 3, 2 / 15),
    **dict.fromkeys(("asin", "arcsin"), (1 / 6, 3 / 40)),
    **dict.fromkeys(("atan", "arctan"), (-1 / 3, 1 / 5)),
}
"""The same coefficients for f(x) / x, where f is odd."""
_NEAR_ZERO = 1e-8
_MOST_NODES = 2_000


def smoothed(program: Program) -> Program:
    """The same values, with right derivatives where a length that is squared is zero."""
    squares: dict[tuple[str, str], ex.Name] = {}
    smoother, defines = _Smoother(program.constants, squares), {}
    for name, value in program.defines.items():
        defines[name] = rewrite(value, smoother.change)
        if square := smoother.square(defines[name]):
            squares["define", name] = ex.Name(f"_{name}_squared", "define", type=square.type)
            defines[f"_{name}_squared"] = square
    return replace(rewritten(replace(program, defines={}), smoother.change), defines=defines)


@dataclass(frozen=True)
class _Smoother:
    constants: Mapping[str, int | float]
    squares: Mapping[tuple[str, str], ex.Name]
    """For the role and name of each define and block's argument that has a kink, the name of its square."""

    def change(self, node: Node) -> Node:
        match node:
            case st.CallBlock(block):
                body, added = self._with_squares(block.parameters, node.arguments, block.body)
                block = replace(block, parameters=(*block.parameters, *added), body=body)
                return (
                    replace(node, block=block, arguments=(*node.arguments, *added.values()))
                    if added
                    else node
                )
            case ex.CircuitCall(circuit, arguments, value):
                (circuit, value), added = self._with_squares(circuit.parameters, arguments, (circuit, value))
                circuit = replace(circuit, parameters=(*circuit.parameters, *added))
                arguments = (*arguments, *added.values())
                return replace(node, circuit=circuit, arguments=arguments, value=value) if added else node
            case ex.Call(type=ex.Type("real")):
                return self._even_function(node) or node
        return node

    def square(self, expr: ex.Expr) -> ex.Expr | None:
        """The square of each entry, without the kink. None if there is no kink that squaring removes."""
        if expr.type.kind != "real":
            return None
        match expr:
            case ex.Name(name, role):
                return self.squares.get((role, name))
            case ex.Call("norm", (vector,)):
                return self._sum_of_squares(vector) or _call("dot", vector, vector)
            case ex.Call("abs", (inner,)):
                return self._any_square(inner)
            case ex.Call("sqrt", (inner,)) | ex.Call("power", (inner, ex.Number(0.5))):
                # A negative number still has no root: this divides 0 by 0.
                defined = _call("number", _call("greater_equal", inner, ex.integer(0)))
                return _call("multiply", inner, _call("divide", defined, defined))
            case ex.Call("negative", (inner,)):
                return self.square(inner)
            case ex.Call(function, (inner,)) if function in _ODD and (square := self._small_square(inner)):
                return _call("multiply", square, _raised(_of_root(function, square), 2))
            case ex.Call("power", (base, ex.Number(int()) as exponent)) if square := self.square(base):
                return replace(expr, arguments=(square, exponent))
            case ex.Call("multiply" | "divide", parts) if squares := self._squares(parts):
                return replace(expr, arguments=squares)
            case ex.ArrayOf(parts) if squares := self._squares(parts):
                return replace(expr, items=squares)
            case ex.Conditional(_, then, otherwise) if squares := self._squares((then, otherwise)):
                return replace(expr, then=squares[0], otherwise=squares[1])
            case ex.Index(table) if square := self.square(table):
                return replace(expr, table=square)
            case ex.Table(body=body) if square := self.square(body):
                return replace(expr, body=square)
        return None

    def _any_square(self, expr: ex.Expr) -> ex.Expr:
        return self.square(expr) or _raised(expr, 2)

    def _squares(self, parts: tuple[ex.Expr, ...]) -> tuple[ex.Expr, ...]:
        """The square of each, if any has a kink."""
        found = [self.square(part) for part in parts]
        return tuple(s or _raised(p, 2) for s, p in zip(found, parts, strict=True)) if any(found) else ()

    def _sum_of_squares(self, vector: ex.Expr) -> ex.Expr | None:
        (dim,), square = vector.type.dims, self.square(vector)
        ones = ex.Table((ex.Binder(("_entry",), dim),), _real(1), type=ex.Type("real", (dim,)))
        return square and _call("dot", square, ones)

    def _small_square(self, expr: ex.Expr) -> ex.Expr | None:
        """`_of_root` repeats its argument, so nested calls would grow exponentially without a bound."""
        square = self.square(expr)
        return None if square is None or any(islice(walk(square), _MOST_NODES, None)) else square

    def _even_function(self, call: ex.Call) -> ex.Expr | None:
        match call.function, call.arguments:
            case "power", (base, exponent):
                if (half := self._half(exponent)) and (square := self.square(base)):
                    return square if half == ex.integer(1) else replace(call, arguments=(square, half))
            case "dot" | "inner", (first, second) if first == second:
                return self._sum_of_squares(first)
            case function, (angle,) if function in _EVEN and (square := self._small_square(angle)):
                return _of_root(function, square)
            case "multiply", (first, second):
                return self._paired(first, second)
        return None

    def _factors(self, expr: ex.Expr) -> list[ex.Expr]:
        """An odd function f(x) of a kink counts as the two factors x and f(x) / x, of which one is smooth."""
        match expr:
            case ex.Call("multiply", (first, second)):
                return [*self._factors(first), *self._factors(second)]
            case ex.Call("divide", (first, second)):
                return [*self._factors(first), _call("divide", _real(1), second)]
            case ex.Call("negative", (inner,)):
                return [*self._factors(inner), _real(-1)]
            case ex.Call(function, (inner,)) if function in _ODD and (square := self._small_square(inner)):
                return [*self._factors(inner), _of_root(function, square)]
        return [expr]

    def _half(self, exponent: ex.Expr) -> ex.Expr | None:
        """Half of an exponent that is sure to be even."""
        match exponent:
            case ex.Number(value) if value % 2 == 0 and 0 < value < 2**31:
                return ex.integer(int(value) // 2)
            case ex.Name(name, "constant"):
                return self._half(_real(self.constants[name]))
            case ex.Call("multiply", parts, type=ex.Type("int")) if any(map(self._half, parts)):
                return replace(exponent, function="floor_divide", arguments=(exponent, ex.integer(2)))
        return None

    def _paired(self, first: ex.Expr, second: ex.Expr) -> ex.Expr | None:
        """The product, if both sides have the same kink among their factors."""
        left, right = self._factors(first), self._factors(second)
        for factor in right:
            if factor in left and (square := self.square(factor)):
                left.remove(factor)
                right.remove(factor)
                return reduce(lambda a, b: _call("multiply", a, b), [*left, *right], square)
        return None

    def _with_squares(
        self, parameters: tuple[str, ...], arguments: tuple[ex.Expr | Set, ...], inside: T
    ) -> tuple[T, dict[str, ex.Expr]]:
        """The inside of a block or a circuit, and the squares that it must now be given as well."""
        squares, added = dict(self.squares), {}
        for name, argument in zip(parameters, arguments, strict=True):
            own, found = f"_{name}_squared", self.square(argument) if isinstance(argument, ex.Expr) else None
            if found and own not in parameters:
                squares["variable", name], added[own] = ex.Name(own, "variable", type=found.type), found
        # A block or a circuit sees none of its caller's variables.
        visible = {key: s for key, s in squares.items() if key[0] == "define" or s.name in added}
        changed = rewrite(inside, replace(self, squares=visible).change) if added else inside
        return changed, {} if changed is inside else added


def _of_root(function: str, square: ex.Expr) -> ex.Expr:
    """f(√s) for an even f, or f(√s) / √s for an odd one. Near zero, where √s has a kink, it is the series."""
    first, second = (_EVEN | _ODD)[function]
    is_near = _call("number", _call("less", square, _real(_NEAR_ZERO)))
    # Both forms are computed everywhere, so each gets a harmless argument where the other one counts.
    root = _call("sqrt", _call("add", square, _call("divide", is_near, _real(4))))
    far = _call(function, root) if function in _EVEN else _call("divide", _call(function, root), root)
    near = _call("multiply", is_near, square)
    slope = _call("add", _real(first), _call("multiply", near, _real(second)))
    series = _call("add", is_near, _call("multiply", near, slope))
    return _call("add", series, _call("multiply", _call("subtract", _real(1), is_near), far))


def _raised(base: ex.Expr, exponent: int) -> ex.Expr:
    return _call("power", base, ex.integer(exponent))


def _real(value: float) -> ex.Number:
    return ex.Number(float(value), type=ex.REAL)


def _call(name: str, *arguments: ex.Expr) -> ex.Call:
    function = FUNCTIONS[name]
    dims = () if function.signature else max((argument.type.dims for argument in arguments), key=len)
    kind = "real" if function.result == "same" else function.result
    return ex.Call(name, arguments, type=ex.Type(kind, dims), span=arguments[0].span)
