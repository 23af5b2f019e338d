"""What the kernels need of the machine and Numba does not offer: pointers, bit counts, atomics."""

import sys
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic as numba_intrinsic

Compilable = TypeVar("Compilable", bound=Callable[..., Any])
Pointer: TypeAlias = Any

ALIGNMENT = 64
_OF_MASK = types.int64(types.int64)

# Kernels allocate nothing and only other kernels call them. Saying so halves the time to compile.
_OPTIONS = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Compilable, inline: bool = False) -> Compilable:
    """Compile a function for other kernels to call."""
    dispatcher = numba.njit(function, error_model="numpy", forceinline=inline, **_OPTIONS)
    template = dispatcher.get_call_template
    # Numba would compile another copy for each constant that some caller passes.
    dispatcher.get_call_template = lambda args, kws: template(tuple(map(types.unliteral, args)), kws)
    return cast(Compilable, dispatcher)


def inlined(function: Compilable) -> Compilable:
    """Compile a function that must be inlined into the loops that call it."""
    return kernel(function, inline=True)


def pasted(function: Compilable) -> Compilable:
    """Inline a function into its one caller before LLVM sees it, which saves compiling it twice."""
    return cast(Compilable, numba.njit(function, inline="always"))


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation by a function from argument types to a signature and its LLVM code."""
    return cast(Callable[..., Any], numba_intrinsic(typer))


def _view(context: Any, builder: Any, kind: Any, array: Any, result: Any, alignment: int = 1) -> Any:
    word = cgutils.intp_t
    address = builder.ptrtoint(context.make_array(kind)(context, builder, array).data, word)
    address = builder.and_(builder.add(address, word(alignment - 1)), word(-alignment))
    return builder.inttoptr(address, context.get_value_type(result))


@intrinsic
def pointer(_: Any, array: Any, example: Any) -> Any:
    """View an array's memory as values of the example's type."""
    result = types.CPointer(types.unliteral(example))
    return result(array, example), lambda context, b, _, args: _view(context, b, array, args[0], result)


def _views(arrays: Any, example: Any, alignment: int) -> Any:
    result = types.UniTuple(types.CPointer(types.unliteral(example)), len(arrays))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        each = cgutils.unpack_tuple(builder, args[0])
        views = [_view(context, builder, arrays.dtype, array, result.dtype, alignment) for array in each]
        return context.make_tuple(builder, result, views)

    return result(arrays, example), emit


@intrinsic
def pointers(_: Any, arrays: Any, example: Any) -> Any:
    """The same for a tuple of arrays."""
    return _views(arrays, example, 1)


@intrinsic
def aligned_pointers(_: Any, arrays: Any, example: Any) -> Any:
    """The same from each array's first aligned address on, for which it must have room to spare."""
    return _views(arrays, example, ALIGNMENT)


def _instruction(signature: Any, build: Callable[..., Any]) -> Any:
    """An intrinsic whose code is `build(builder, *arguments)`."""
    return signature, lambda _, builder, __, arguments: build(builder, *arguments)


@intrinsic
def shifted(_: Any, start: Any, count: Any) -> Any:
    """The pointer `count` values further on."""
    return _instruction(start(start, types.intp), lambda builder, at, steps: builder.gep(at, [steps]))


@intrinsic
def as_doubles(_: Any, start: Any) -> Any:
    """The same memory as plain numbers."""
    signature = types.CPointer(types.float64)(start)
    return _instruction(signature, lambda builder, at: builder.bitcast(at, ir.DoubleType().as_pointer()))


@intrinsic
def recast(_: Any, start: Any, example: Any) -> Any:
    """The same memory as values of the example's type."""
    result = types.CPointer(types.unliteral(example))
    return result(start, example), lambda context, b, _, at: b.bitcast(at[0], context.get_value_type(result))


@intrinsic
def bit_count(_: Any, mask: Any) -> Any:
    """How many bits are set."""
    return _instruction(_OF_MASK, lambda builder, bits: builder.ctpop(bits))


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The position of the lowest bit that is set."""
    return _instruction(_OF_MASK, lambda builder, bits: builder.cttz(bits, cgutils.false_bit))


@intrinsic
def highest_bit(_: Any, mask: Any) -> Any:
    """The position of the highest bit that is set."""
    return _instruction(_OF_MASK, lambda b, bits: b.sub(bits.type(63), b.ctlz(bits, cgutils.false_bit)))


@intrinsic
def fetch_add(_: Any, counter: Any, amount: Any) -> Any:
    """Add to a counter that threads share, and give what it held before."""
    signature = types.int64(counter, types.int64)
    return _instruction(signature, lambda builder, at, step: builder.atomic_rmw("add", at, step, "seq_cst"))


@intrinsic
def give_way(_: Any) -> Any:
    """Offer the core to another thread."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
        signature = ir.FunctionType(cgutils.int32_t, [])
        builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [])
        return context.get_dummy_value()

    return types.none(), emit
