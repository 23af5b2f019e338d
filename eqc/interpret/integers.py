"""Whole numbers that never wrap: exact while they fit 64 bits, and rounded like reals beyond.

Traced code cannot test for overflow and then branch. So a result that might overflow is computed both in
int64 and in floating point, and the floating-point one says, entry by entry, whether the other holds.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from math import log2

import numpy as np

from eqc.diagnostics import EqcError
from eqc.interpret.tensor import Namespace, Tensor, both, combine, constant, exceeds_32_bits
from eqc.ir.functions import Function
from eqc.portable.arrays import Array, namespace

EXACT_IN_FLOAT = 2**53
DIVISIONS = ("remainder", "floor_divide")

_LARGEST = 2.0**63 * (1 - 1e-9)  # a little less, because it is compared with rounded values
_SAFE_BITS = 35  # leaves room for a sum of as many terms as a spec may compute


@dataclass(frozen=True, eq=False)
class Whole(Tensor):
    """Whole numbers that may have outgrown 64 bits. Code that expects a `Tensor` sees the reals in `data`.

    Traced code cannot look at values, so there every sum and product of integers is one of these.
    """

    wrapped: Tensor = field(kw_only=True)
    """The values in int64, where they may have wrapped around."""
    checked: Tensor = field(kw_only=True)
    """The values as doubles, but NaN where `wrapped` does not hold them."""


def number(value: int | float) -> Tensor:
    """A named constant, or a whole number as written. One that is too large counts as rounded."""
    if abs(value) < (_LARGEST if isinstance(value, int) else EXACT_IN_FLOAT):
        return constant(value)
    return Whole(np.asarray(float(value)), wrapped=constant(0), checked=constant(np.nan))


def carried(function: Callable[..., Tensor], *operands: Tensor, degree: int = 0) -> Tensor:
    """`function(*operands)`, safe from overflow if they are whole numbers.

    `degree` is how many entries it multiplies together: 1 for a sum, and 0 if it only selects entries.
    """
    plain = function(*operands)
    if not all(map(is_whole, operands)):
        return plain
    if not any(isinstance(operand, Whole) for operand in operands):
        if plain.is_static:
            fits = not degree or degree * max(map(_bits, operands)) < _SAFE_BITS
        else:
            fits = not degree and not any(exceeds_32_bits(operand.data) for operand in operands)
        if fits:
            return plain
    with _in_64_bits(plain):
        parts = [function(*part) for part in zip(*map(_parts, operands), strict=True)]
    return _joined(*parts)


def call(function: Function, arguments: Sequence[Tensor], mask: Tensor | None) -> Tensor:
    """The value of a built-in function. `mask` says where it counts."""

    def apply(*given: Tensor) -> Tensor:
        return combine(function.evaluate, *given, rank=0 if function.signature else None)

    if not all(map(is_whole, arguments)):
        return apply(*arguments)
    if function.name == "power":
        return _power(apply, *arguments)
    if function.degree is not None:
        return carried(apply, *arguments, degree=function.degree)
    if function.result == "real":
        return apply(*map(_real, arguments))
    plain = apply(*arguments)
    if not any(isinstance(a, Whole) or (not plain.is_static and exceeds_32_bits(a.data)) for a in arguments):
        return plain
    with _in_64_bits(plain):
        rounded, wrapped, checked = zip(*map(_parts, arguments), strict=True)
        if function.result == "bool":
            known = combine(lambda xp, a, b: ~xp.isnan(a + b), *checked)
            return combine(lambda xp, *x: xp.where(*x), known, apply(*wrapped), apply(*rounded))
        lost = combine(lambda xp, r, c: xp.isnan(c) & (abs(r) >= EXACT_IN_FLOAT), rounded[0], checked[0])
        _refuse_inexact(function, lost, mask)
        result = combine(lambda xp, no, r: xp.where(no, np.nan, r), lost, apply(*rounded))
        parts = result, apply(*wrapped), apply(*checked)
    return _joined(*parts)


def sort_keys(value: Tensor) -> list[Tensor]:
    """Keys that sort as the value does: itself, and then its bits, in three groups that a float32 holds."""
    if not isinstance(value, Whole):
        return [value]

    with _in_64_bits(value):
        bits = combine(lambda xp, w, c: xp.where(xp.isnan(c), 0, w), value.wrapped, value.checked)
        groups = [bits.data >> 42, bits.data >> 21 & (2**21 - 1), bits.data & (2**21 - 1)]
    return [value, *(_real(Tensor(group, bits.axes)) for group in groups)]


def _refuse_inexact(function: Function, lost: Tensor, mask: Tensor | None) -> None:
    counted = both(lost, mask)
    if counted and counted.is_static and counted.data.any():
        raise EqcError(
            f"'{function.symbol}' needs every digit of a whole number, but this one does not fit 64 bits",
            help="take remainders or divide before multiplying, or use '/'",
        )


def _power(real_power: Callable[..., Tensor], base: Tensor, exponent: Tensor) -> Tensor:
    def whole_power(xp: Namespace, a: Array, b: Array) -> Array:
        return xp.power(a, xp.clip(b, 0, 63))

    def checked_power(xp: Namespace, a: Array, b: Array) -> Array:
        return xp.where((b >= 0) & (b <= 63), xp.power(a, b), np.nan)

    with _in_64_bits(base, exponent):
        rounded, wrapped, checked = zip(_parts(base), _parts(exponent), strict=True)
        parts = real_power(*rounded), combine(whole_power, *wrapped), combine(checked_power, *checked)
    return _joined(*parts)


def is_whole(value: Tensor) -> bool:
    return isinstance(value, Whole) or value.data.dtype.kind == "i"


def _bits(value: Tensor) -> float:
    return log2(abs(value.data).max(initial=1))


def _real(value: Tensor) -> Tensor:
    return Tensor(value.data.astype(float), value.axes)


def _parts(value: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The rounded, wrapped and checked values."""
    if isinstance(value, Whole):
        return _real(value), value.wrapped, value.checked
    return _real(value), Tensor(value.data.astype(np.int64), value.axes), _real(value)


def _joined(rounded: Tensor, wrapped: Tensor, checked: Tensor) -> Tensor:
    with _in_64_bits(rounded):
        fits = combine(lambda _, c: abs(c) < _LARGEST, checked)
        if fits.is_static and fits.data.all():
            return wrapped
        best = combine(lambda xp, *x: xp.where(*x), fits, _real(wrapped), rounded)
        checked = combine(lambda xp, ok, value: xp.where(ok, value, np.nan), fits, best)
    return Whole(_real(best).data, best.axes, wrapped=wrapped, checked=checked)


def _in_64_bits(*values: Tensor) -> AbstractContextManager[object]:
    """Integers keep their range in a float32 model, for which JAX may be in 32-bit mode."""
    if namespace(*(value.data for value in values)) is np:
        return nullcontext()
    import jax

    context: AbstractContextManager[object] = jax.enable_x64(True)
    return context
