"""Running code that is written for one sample on many at once, and differentiating it in reverse.

A `Traced` array behaves as one sample's NumPy array, and holds that of every sample of a group. Where the
code branches on a value that the samples do not share, `DivergenceError` says how to split the group.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from eqc.portable.arrays import Array
from eqc.portable.partials import PARTIAL_DERIVATIVES, PIECEWISE_CONSTANT

CREATION_ORDER = count()


class DivergenceError(Exception):
    """Samples need different paths through the code. Those with equal `labels` share one."""

    def __init__(self, labels: Array) -> None:
        self.labels = labels


class PendingError(Exception):
    """The code needs a value that rests on a circuit which has not run yet."""


class Recipe(NamedTuple):
    """How a value was computed. `backward(k, cotangent, total, result, *values)` adds to k's total."""

    forward: Callable[..., Array]
    backward: Callable[..., None]
    arguments: Sequence[Any]


class Traced(NDArrayOperatorsMixin):
    """`rows` has a leading axis of samples, of length 1 if they all have the same value."""

    def __init__(self, rows: Array, is_differentiated: bool = False, is_pending: bool = False) -> None:
        self.rows, self.is_differentiated, self.is_pending = rows, is_differentiated, is_pending
        self.shape, self.ndim, self.dtype = rows.shape[1:], rows.ndim - 1, rows.dtype
        self.size, self.number = rows[0].size, next(CREATION_ORDER)
        self.recipe: Recipe | None = None

    def __array_namespace__(self) -> Any:
        return np

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> Any:
        return matrix_product(*arguments) if ufunc is np.matmul else elementwise(ufunc, *arguments)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function.__name__ in ARRAY_FUNCTIONS:
            return ARRAY_FUNCTIONS[function.__name__](*arguments, **options)
        return function(*map(np.asarray, arguments), **options)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.is_differentiated:
            raise TypeError("this use of an array would lose its derivative")
        return np.asarray(self.common(), dtype)

    def common(self) -> Array:
        """The value that every sample has."""
        if self.is_pending:
            raise PendingError
        if not (self.rows == self.rows[0]).all() and len(self.rows) > 1:
            labels = np.unique(self.rows, axis=0, return_inverse=True, equal_nan=False)[1]
            raise DivergenceError(labels.ravel())
        return self.rows[0]

    def __bool__(self) -> bool:
        return bool(self.common())

    def __int__(self) -> int:
        return int(self.common())

    def __index__(self) -> int:
        return int(self.common().__index__())

    def __float__(self) -> float:
        return float(self.common())

    def __repr__(self) -> str:
        return str(self.rows[0])

    def __len__(self) -> int:
        return len(self.rows[0])

    def __iter__(self) -> Iterator["Traced"]:
        return (self[k] for k in range(len(self)))

    def __getitem__(self, index: Any) -> "Traced":
        return rearranged(lambda places: places[index], self)

    def reshape(self, *shape: Any) -> "Traced":
        return rearranged(lambda places: places.reshape(*shape), self)

    def sum(self, axis: int | None = None) -> "Traced":
        return reduced(np.sum, self, axis)

    def all(self) -> "Traced":
        return reduced(np.all, self)


def rows_of(value: Any) -> Array:
    """The value with a leading axis of samples, whether it is traced or not."""
    return value.rows if isinstance(value, Traced) else np.asarray(value)[None]


def is_differentiated(value: Any) -> bool:
    return isinstance(value, Traced) and value.is_differentiated


def computed(forward: Callable[..., Array], backward: Callable[..., None] | None, *arguments: Any) -> Traced:
    result = Traced(forward(*map(rows_of, arguments)))
    result.is_pending = any(isinstance(argument, Traced) and argument.is_pending for argument in arguments)
    if backward and any(map(is_differentiated, arguments)):
        result.is_differentiated, result.recipe = True, Recipe(forward, backward, arguments)
    return result


def aligned(values: Sequence[Array]) -> list[Array]:
    """With axes added after that of the samples, so that they broadcast as one sample's values would."""
    rank = max(value.ndim for value in values)
    return [value[(slice(None), *[None] * (rank - value.ndim))] for value in values]


def elementwise(function: Any, *arguments: Any) -> Traced:
    def backward(k: int, cotangent: Array, total: Array, result: Array, *values: Array) -> None:
        result, *given = aligned([result, *values])
        slope = PARTIAL_DERIVATIVES[function.__name__][k](result, *given)
        cotangent = cotangent.conj() if function is np.conjugate else cotangent
        # A branch that is not taken may be undefined, and must not spread its NaN.
        share = np.where((cotangent == 0) | (slope == 0), 0.0, cotangent * slope)
        spread = tuple(axis + 2 for axis, size in enumerate(given[k].shape[1:]) if size == 1)
        total += share.sum(axis=spread).reshape(total.shape)

    is_flat = function.__name__ in PIECEWISE_CONSTANT
    return computed(lambda *values: function(*aligned(values)), None if is_flat else backward, *arguments)


def rearranged(function: Callable[[Array], Array], value: Traced) -> Traced:
    """What a function that only selects and moves entries makes of the value."""
    places = function(np.arange(value.size).reshape(value.shape))

    def backward(k: int, cotangent: Array, total: Array, *values: Array) -> None:
        index: Any = ..., places
        np.add.at(total.reshape(*total.shape[:2], value.size), index, cotangent)

    return computed(lambda rows: rows.reshape(len(rows), value.size)[:, places], backward, value)


def joined_arrays(function: Any, parts: Sequence[Any], axis: int = 0) -> Traced:
    """np.stack or np.concatenate."""
    shapes = [rows_of(part).shape[1:] for part in parts]
    edges = np.cumsum([0, *(rows_of(part)[0].size for part in parts)])

    def forward(*values: Array) -> Array:
        flat = np.empty((max(map(len, values)), edges[-1]), np.result_type(*{v.dtype for v in values}))
        for k, value in enumerate(values):
            flat[:, edges[k] : edges[k + 1]] = value.reshape(len(value), edges[k + 1] - edges[k])
        return flat

    def backward(k: int, cotangent: Array, total: Array, *values: Array) -> None:
        total += cotangent[..., edges[k] : edges[k + 1]].reshape(total.shape)

    def arranged(places: Array) -> Array:
        return function([places[edges[k] : edges[k + 1]].reshape(s) for k, s in enumerate(shapes)], axis)

    return rearranged(arranged, computed(forward, backward, *parts))


def reduced(function: Any, value: Traced, axis: int | None = None, keepdims: bool = False) -> Traced:
    """np.sum, max, min, all or any. Entries that tie for an extreme share its derivative."""
    axes = tuple(k - value.ndim for k in range(value.ndim) if axis is None or k == axis % value.ndim)

    def backward(k: int, cotangent: Array, total: Array, result: Array, rows: Array) -> None:
        cotangent = cotangent if keepdims else np.expand_dims(cotangent, axes)
        if function is not np.sum:
            is_extreme = rows == function(rows, axes, keepdims=True)
            cotangent = cotangent * is_extreme / is_extreme.sum(axes, keepdims=True)
        total += cotangent

    forward = partial(function, axis=axes, keepdims=keepdims)
    return computed(forward, None if function in (np.all, np.any) else backward, value)


def matrix_product(left: Array, right: Array) -> Array:
    if right.ndim == 1:
        return (left * right).sum(axis=-1)
    return (left[..., None] * right).sum(axis=-2)


def cross_product(a: Array, b: Array) -> Array:
    return a[[1, 2, 0]] * b[[2, 0, 1]] - a[[2, 0, 1]] * b[[1, 2, 0]]


ARRAY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f.__name__: partial(reduced, f) for f in (np.sum, np.max, np.min, np.all, np.any)},
    **{f.__name__: partial(elementwise, f) for f in (np.where, np.real, np.angle, np.round)},
    **{f.__name__: partial(rearranged, f) for f in (np.ravel, np.transpose)},
    **{f.__name__: partial(joined_arrays, f) for f in (np.stack, np.concatenate)},
    "reshape": lambda value, shape: value.reshape(shape),
    "mean": lambda value: value.sum() / value.size,
    "prod": lambda value: reduce(np.multiply, np.ravel(value)),
    "dot": matrix_product,
    "cross": cross_product,
    "outer": lambda a, b: a[:, None] * b,
    "imag": lambda value: np.real(-1j * value),
    "iscomplexobj": lambda value: value.dtype.kind == "c",
}


def ancestors(values: Iterable[Traced]) -> list[Traced]:
    """The values and the differentiated ones that they were computed from, the earliest first."""
    found, pending = dict[int, Traced](), list(values)
    while pending:
        if (value := pending.pop()).number not in found:
            found[value.number] = value
            pending += filter(is_differentiated, value.recipe.arguments if value.recipe else ())
    return [found[number] for number in sorted(found)]


def pulled_back(
    value: Traced, cotangent: Array, leaves: Sequence[Traced], nudges: Sequence[tuple[Traced, Array]] = ()
) -> list[Array]:
    """The vector-Jacobian product at each leaf. A cotangent's axes are: vector, sample, the value's own.

    With `nudges`, it is taken where those leaves have moved by that much, along the same path.
    """
    order, moved = ancestors([value]), {leaf.number: leaf.rows + nudge for leaf, nudge in nudges}

    def rows(argument: Any) -> Array:
        return moved.get(argument.number, argument.rows) if is_differentiated(argument) else rows_of(argument)

    def total(node: Traced) -> Array:
        if node.number not in totals:
            totals[node.number] = np.zeros(
                (*cotangent.shape[:2], *node.shape), np.result_type(node.dtype, float)
            )
        return totals[node.number]

    totals = {value.number: cotangent}
    with np.errstate(all="ignore"):
        for node in order if nudges else ():
            if node.recipe:
                moved[node.number] = node.recipe.forward(*map(rows, node.recipe.arguments))
        for node in reversed(order):
            if node.recipe:
                own, values = totals.pop(node.number), list(map(rows, node.recipe.arguments))
                for k, argument in enumerate(node.recipe.arguments):
                    if not is_differentiated(argument):
                        continue
                    if np.iscomplexobj(own) and not np.iscomplexobj(argument):
                        # The cotangent c of a complex z stands for Re(c dz).
                        share = np.zeros(total(argument).shape, complex)
                        node.recipe.backward(k, own, share, rows(node), *values)
                        total(argument)[...] += share.real
                    else:
                        node.recipe.backward(k, own, total(argument), rows(node), *values)
    return list(map(total, leaves))


def derivatives_of(value: Any, leaves: Sequence[Traced], samples: int) -> list[Array]:
    """By each leaf, with the axes: sample, the value's own, the leaf's own."""
    value = value if isinstance(value, Traced) else Traced(rows_of(value))
    seeds = np.eye(value.size).reshape(value.size, 1, *value.shape).repeat(samples, axis=1)
    return [
        found.swapaxes(0, 1).reshape(samples, *value.shape, *leaf.shape)
        for leaf, found in zip(leaves, pulled_back(value, seeds, leaves), strict=True)
    ]
