"""Arrays with named leading axes, so that a loop is evaluated once for all its iterations.

Data is NumPy while it depends on nothing traced, and a value lacks the axes it does not vary along.
That is how later stages learn what is static, shared by a batch, or the same in every iteration.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from math import prod
from operator import attrgetter
from typing import Any

import numpy as np

from eqc.diagnostics import EqcError
from eqc.limits import COMPUTED_ENTRIES
from eqc.portable.arrays import Array, namespace

Namespace = Any
"""`numpy` or `jax.numpy`."""

_STATIC = (np.ndarray, np.generic, int, float, complex)
_AGE = attrgetter("age")
_serial_numbers = count()
_spent: ContextVar[int | None] = ContextVar("spent", default=None)
"""The array entries made so far, inside `metered`."""


@dataclass(frozen=True, eq=False)
class Axis:
    """The iterations of one loop, or the samples of a batch. Axes compare by identity."""

    name: str
    size: int
    age: int = field(default_factory=lambda: next(_serial_numbers), repr=False)
    """Orders axes: an outer loop's is made before those inside it."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """`data` has one leading dimension per axis, oldest (outermost) first, and then the value's own shape."""

    data: Array
    axes: tuple[Axis, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        shape: tuple[int, ...] = self.data.shape[len(self.axes) :]
        return shape

    @property
    def is_static(self) -> bool:
        return is_static(self.data)

    def reshape(self, *shape: int) -> "Tensor":
        return Tensor(self.data.reshape(sizes(self.axes) + shape), self.axes)

    def over(self, axes: Sequence[Axis]) -> Array:
        """The data laid out along `axes`, which include its own, with length 1 along those it lacks."""
        if axes == self.axes:
            return self.data
        order = [self.axes.index(axis) for axis in axes if axis in self.axes]
        data = self.data
        if order != sorted(order):
            data = data.transpose(*order, *range(len(order), data.ndim))
        shape = tuple([axis.size if axis in self.axes else 1 for axis in axes]) + self.shape
        return data if data.shape == shape else data.reshape(shape)

    def spread(self, axes: Sequence[Axis]) -> Array:
        """Like `over`, but repeated to full length along the axes it lacks."""
        data, shape = self.over(axes), sizes(axes) + self.shape
        spend(shape)
        return data if data.shape == shape else namespace(data).broadcast_to(data, shape)

    def pack(self, axes: Sequence[Axis]) -> "Tensor":
        """Turn named axes into the first dimensions of the value."""
        outer = tuple(axis for axis in self.axes if axis not in axes)
        return Tensor(self.spread((*outer, *axes)), outer)

    def unpack(self, *axes: Axis) -> "Tensor":
        """Name the first dimensions of the value."""
        unsorted = Tensor(self.data, (*self.axes, *axes))
        ordered = joint_axes(unsorted)
        return Tensor(unsorted.over(ordered), ordered)


def constant(value: Any) -> Tensor:
    return Tensor(np.asarray(value))


def sizes(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple([axis.size for axis in axes])


def is_static(array: Array) -> bool:
    return isinstance(array, _STATIC)


def exceeds_32_bits(array: Array) -> bool:
    """Whether these are known integers that JAX would wrap, without a word, in its 32-bit mode."""
    return bool(is_static(array) and array.dtype.kind == "i" and abs(array).max(initial=0) >= 2**31)


def _fitted(xp: Namespace, arrays: list[Array]) -> list[Array]:
    """The arrays, with reals in place of integers that are too large for the namespace."""
    if xp is np or xp.result_type(int) == np.int64:
        return arrays
    return [array.astype(float) if exceeds_32_bits(array) else array for array in arrays]


def joint_axes(*tensors: Tensor) -> tuple[Axis, ...]:
    """All their axes, outermost first."""
    return tuple(sorted({axis for tensor in tensors for axis in tensor.axes}, key=_AGE))


def combine(function: Callable[..., Array], *tensors: Tensor, rank: int | None = None) -> Tensor:
    """`function(xp, *arrays)` on aligned data. Values broadcast against each other, or up to `rank`.

    >>> i, j = Axis("i", 2), Axis("j", 3)
    >>> combine(lambda xp, a, b: 10 * a + b, Tensor(np.arange(2), (i,)), Tensor(np.arange(3), (j,))).data
    array([[ 0,  1,  2],
           [10, 11, 12]])
    """
    axes = joint_axes(*tensors)
    rank = max([tensor.data.ndim - len(tensor.axes) for tensor in tensors]) if rank is None else rank
    arrays = [(_with_rank(tensor, rank) if rank else tensor).over(axes) for tensor in tensors]
    xp = namespace(*arrays)
    if _spent.get() is not None:
        spend(sizes(axes) + max((tensor.shape for tensor in tensors), key=prod))
    with np.errstate(all="ignore"):
        return Tensor(xp.asarray(function(xp, *_fitted(xp, arrays))), axes)


def _with_rank(tensor: Tensor, rank: int) -> Tensor:
    missing = rank + len(tensor.axes) - tensor.data.ndim
    return tensor.reshape(*(1,) * missing, *tensor.shape) if missing > 0 else tensor


def where(condition: Tensor, then: Tensor, otherwise: Tensor) -> Tensor:
    return combine(lambda xp, *arrays: xp.where(*arrays), condition, then, otherwise)


def both(first: Tensor | None, second: Tensor | None) -> Tensor | None:
    """The conjunction of two masks, where None means everywhere."""
    if first is None or second is None:
        return second if first is None else first
    return combine(lambda xp, a, b: xp.logical_and(a, b), first, second)


def anywhere(mask: Tensor, keep: Sequence[Axis]) -> Tensor:
    """Whether the mask is set anywhere along the axes not in `keep`."""
    dropped = tuple(k for k, axis in enumerate(mask.axes) if axis not in keep)
    return Tensor(mask.data.any(axis=dropped), tuple(axis for axis in mask.axes if axis in keep))


def concatenate(tensors: Sequence[Tensor], dimension: int = 0) -> Tensor:
    axes = joint_axes(*tensors)
    arrays = [tensor.spread(axes) for tensor in tensors]
    if len(arrays) == 1:
        return Tensor(arrays[0], axes)
    xp = namespace(*arrays)
    return Tensor(xp.concatenate(_fitted(xp, arrays), axis=len(axes) + dimension), axes)


def stack(tensors: Sequence[Tensor]) -> Tensor:
    return concatenate([tensor.reshape(1, *tensor.shape) for tensor in tensors])


def flat(tensors: Sequence[Tensor]) -> Tensor:
    """All entries of the values, in order, as one vector."""
    if not tensors:
        return constant(np.zeros(0))
    return concatenate([tensor.reshape(prod(tensor.shape)) for tensor in tensors])


def take(table: Tensor, positions: Sequence[Tensor]) -> Tensor:
    """Index the first dimensions of a value by scalar positions, which must be in range."""
    if len(positions) > 1 and sum(len(p.axes) for p in positions) > len(joint_axes(*positions)):
        # Positions that share an axis would make a large intermediate if taken one at a time.
        lengths, rest = table.shape[: len(positions)], table.shape[len(positions) :]
        strides = [prod(lengths[k + 1 :]) for k in range(len(lengths))]
        linear = combine(lambda _, *at: sum(p * s for p, s in zip(at, strides, strict=True)), *positions)
        return _take_one(table.reshape(prod(lengths), *rest), linear)
    for position in positions:
        table = _take_one(table, position)
    return table


def _take_one(table: Tensor, position: Tensor) -> Tensor:
    depth, xp = len(table.axes), namespace(table.data, position.data)
    if _spent.get() is not None:
        spend(sizes(joint_axes(table, position)) + table.shape[1:])
    if table.shape[0] == 0:
        # Only a masked look-up can reach an empty table.
        return constant(np.zeros(table.shape[1:], table.data.dtype))
    if position.is_static and not position.axes:
        return Tensor(table.data[(slice(None),) * depth + (int(position.data), ...)], table.axes)
    table = Tensor(_fitted(xp, [table.data])[0], table.axes)
    if set(table.axes) & set(position.axes):
        axes = joint_axes(table, position)
        at = position.reshape(*(1,) * len(table.shape)).over(axes)
        # By default JAX would test each entry that it takes, and fill in NaN.
        taken = xp.take_along_axis(table.over(axes), at, len(axes), **({} if xp is np else {"mode": "clip"}))
        return Tensor(taken.squeeze(len(axes)), axes)
    if position.is_static and (repeats := _repeats_in_order(position.data, table.shape[0])):
        # Unlike a gather, this costs nothing, and its derivative is no scatter.
        leading, (length, *rest) = sizes(table.axes), table.shape
        if repeats > 1:
            repeated = table.reshape(length, 1, *rest).data
            table = Tensor(xp.broadcast_to(repeated, (*leading, length, repeats, *rest)), table.axes)
        return table.reshape(*sizes(position.axes), *rest).unpack(*position.axes)
    if xp is not np and position.is_static and position.data.ndim == 1:
        run = np.arange(table.shape[0])[position.data.min(initial=table.shape[0]) :][: position.data.size]
        if run.size and np.array_equal(position.data, run):
            sliced = table.data[(slice(None),) * depth + (slice(run[0], run[-1] + 1),)]
            return Tensor(sliced, table.axes).unpack(*position.axes)
    taken = xp.take(xp.asarray(table.data), position.data, axis=depth, mode="clip")
    return Tensor(taken, table.axes).unpack(*position.axes)


def _repeats_in_order(positions: Array, length: int) -> int:
    """r if the positions are 0 to length - 1, each r times in a row, and else 0."""
    repeats, extra = divmod(positions.size, length)
    return 0 if extra or (np.arange(length) != positions.reshape(length, repeats).T).any() else int(repeats)


@contextmanager
def metered() -> Iterator[None]:
    """Hold all evaluation inside to COMPUTED_ENTRIES, which bounds its time and memory whatever the spec."""
    token = _spent.set(0)
    try:
        yield
    finally:
        _spent.reset(token)


def spend(shape: tuple[int, ...]) -> None:
    """Account for an array that is about to be made."""
    if (spent := _spent.get()) is not None:
        _spent.set(spent + prod(shape))
        if spent + prod(shape) > COMPUTED_ENTRIES:
            raise EqcError(f"the spec computes more than {COMPUTED_ENTRIES:,} values for one sample")
