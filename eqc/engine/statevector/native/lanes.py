"""The kernels' number: one SIMD register of doubles, real or complex, with derivatives attached.

A value of order k has 2**k components, one for each subset of k directions: component s is the
mixed derivative along the directions in s. So the same kernel source gives values at order 0 and
their directional derivatives above it. Writing the vectors out, instead of hoping that LLVM finds
them in a loop, is what makes the speed the same on every Numba release.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features
from numba.core.datamodel import models
from numba.extending import lower_builtin, register_model, type_callable

from eqc.engine.statevector.native.machine import intrinsic

Lanes: TypeAlias = Any
Parts: TypeAlias = list[list[Any]]  # LLVM registers by [real, imaginary][component]


# Those that Numba compiles for, which its settings may restrict.
FEATURES = str(get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
LANE_BITS = 3 if "+avx512f" in FEATURES else 2
WIDTH = 1 << LANE_BITS
DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)


class LanesType(types.Type):  # type: ignore[misc]
    """Numba's type for a value of `parts` parts (2 if complex), each of `components` registers."""

    def __init__(self, parts: int, components: int) -> None:
        self.parts, self.components = parts, components
        super().__init__(f"Lanes({parts}, {components})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.ArrayType(DOUBLES, kind.parts * kind.components))


def constant(kind: Any, values: Any) -> Any:
    return ir.Constant(kind, [kind.element(value) for value in values])


def splat(builder: Any, scalar: Any, count: int = WIDTH) -> Any:
    """An LLVM vector with the scalar in every lane."""
    empty = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
    first = builder.insert_element(empty, scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(cgutils.int32_t, count), None))


def call(builder: Any, name: str, *args: Any) -> Any:
    """Call an LLVM intrinsic whose result has the type of its first argument."""
    signature = ir.FunctionType(args[0].type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _unpack(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Float):
        return [[splat(builder, value)]]
    if not isinstance(kind, LanesType):
        return context.cast(builder, value, kind, types.int64)
    registers = cgutils.unpack_tuple(builder, value)
    return [registers[start:][: kind.components] for start in range(0, len(registers), kind.components)]


def operation(result: LanesType, kinds: tuple[Any, ...], build: Callable[..., Parts]) -> Any:
    """Signature and code of an intrinsic. `build` gets numbers as Parts and integers as they are."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        parts = build(builder, *(_unpack(context, builder, *arg) for arg in zip(kinds, args, strict=True)))
        registers = [_at(parts, p, c) for p in range(result.parts) for c in range(result.components)]
        zero = constant(DOUBLES, [0.0] * WIDTH)
        return cgutils.pack_array(builder, [zero if r is None else r for r in registers])

    return result(*kinds), emit


def widest(*kinds: Any) -> LanesType:
    """The type that holds any of the given ones."""
    lanes = [kind for kind in kinds if isinstance(kind, LanesType)]
    return LanesType(max(k.parts for k in lanes), max(k.components for k in lanes))


def _at(parts: Parts, part: int, component: int) -> Any:
    """One register, or None where the value is known to be zero."""
    return parts[part][component] if part < len(parts) and component < len(parts[part]) else None


def each(parts: Parts, change: Callable[[Any], Any]) -> Parts:
    """Apply a linear map to every register."""
    return [[change(register) for register in part] for part in parts]


def _fill(operands: tuple[Parts, ...], register: Callable[[int, int], Any]) -> Parts:
    components = max(len(part) for operand in operands for part in operand)
    return [[register(p, c) for c in range(components)] for p in range(max(map(len, operands)))]


def _add(builder: Any, a: Parts, b: Parts) -> Parts:
    def register(part: int, component: int) -> Any:
        x, y = _at(a, part, component), _at(b, part, component)
        return y if x is None else x if y is None else builder.fadd(x, y, flags=["contract"])

    return _fill((a, b), register)


def _negate(builder: Any, a: Parts) -> Parts:
    return each(a, builder.fneg)


def multiply_add(builder: Any, a: Parts, b: Parts, addend: Parts) -> Parts:
    """a * b + addend as chains of fused multiply-adds: the complex product and Leibniz's rule."""

    def register(part: int, component: int) -> Any:
        total = _at(addend, part, component)
        subsets = [s for s in range(component + 1) if s & component == s]
        for left, subset in ((left, s) for left in range(2) for s in subsets):
            x, y = _at(a, left, subset), _at(b, left ^ part, component ^ subset)
            if x is None or y is None:
                continue
            x = builder.fneg(x) if left > part else x
            if total is None:
                total = builder.fmul(x, y, flags=["contract"])
            else:
                total = call(builder, f"llvm.fmuladd.v{WIDTH}f64", x, y, total)
        return total

    return _fill((a, b, addend), register)


@intrinsic
def fma(_: Any, a: Any, b: Any, addend: Any) -> Any:
    """a * b + addend."""
    return operation(widest(a, b, addend), (a, b, addend), multiply_add)


def _define(symbol: Callable[..., Any], build: Callable[..., Parts], *patterns: Any) -> None:
    """Give an operator its meaning. Lowering it directly compiles far faster than `overload`."""

    def typer(*kinds: Any) -> LanesType | None:
        return widest(*kinds) if LanesType in map(type, kinds) else None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return operation(signature.return_type, signature.args, build)[1](context, builder, None, args)

    unary = len(patterns[0]) == 1
    type_callable(symbol)(lambda _: (lambda a: typer(a)) if unary else (lambda a, b: typer(a, b)))
    for pattern in patterns:
        lower_builtin(symbol, *pattern)(emit)


_PAIRS = (LanesType, LanesType), (LanesType, types.Float), (types.Float, LanesType)
_define(operator.neg, _negate, (LanesType,))
_define(operator.add, _add, *_PAIRS)
_define(operator.iadd, _add, *_PAIRS)
_define(operator.sub, lambda builder, a, b: _add(builder, a, _negate(builder, b)), *_PAIRS)
_define(operator.mul, lambda builder, a, b: multiply_add(builder, a, b, []), *_PAIRS)
