"""Classical functions, for NumPy arrays and for the tracers of JAX and Autograd.

Emitted models call these for the language's built-in functions, look-ups and reductions.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

Array = Any
"""A number, a NumPy array, or an array of JAX or Autograd."""
UNTRACED = (np.ndarray, np.generic, int, float, complex)


def tracer_in(*values: Any) -> Any:
    """The first value, at any depth of lists, that an autodiff library is tracing. None if there is none."""
    for value in values:
        if isinstance(value, UNTRACED):
            continue
        if isinstance(value, list | tuple):
            if (found := tracer_in(*value)) is not None:
                return found
        elif hasattr(value, "__array_namespace__"):
            return value
    return None


def namespace(*values: Any) -> Any:
    """NumPy, or its counterpart in JAX or Autograd if they are tracing any of the values."""
    return np if (tracer := tracer_in(*values)) is None else tracer.__array_namespace__()


class AnyNumPy:
    """NumPy's functions, each taken from the library that its arguments need."""

    def __getattr__(self, name: str) -> Callable[..., Array]:
        return lambda *arguments: getattr(namespace(*arguments), name)(*arguments)


xp = AnyNumPy()


def array(items: Any) -> Array:
    """Nested lists of numbers, arrays or operators as one array."""
    if tracer_in(items) is None:
        return np.array(items)
    is_nested = isinstance(items, list | tuple)
    return namespace(items).stack([array(item) for item in items]) if is_nested else items


def position(among: Sequence[Any], element: Any) -> int:
    """Where an element stands in a set. NumPy would wrap a negative index, and JAX clamp a large one."""
    if isinstance(among, range) and element % 1 == 0:
        element = int(element)
    if element not in among:
        raise IndexError(f"index out of range: {element} is not in {among}")
    return among.index(element)


def onehot(element: int, among: Sequence[int]) -> Array:
    return 1 * (np.array(among) == element)


def pair_index(i: Array, j: Array, size: int) -> Array:
    """Where the pair i < j stands in `combinations(range(size), 2)`."""
    return i * (2 * size - i - 1) // 2 + j - i - 1


def pair_position(among: Sequence[Any], first: Any, second: Any) -> int:
    """Where two elements, in either order, stand among the pairs of a set."""
    i, j = sorted((position(among, first), position(among, second)))
    if i == j:
        raise IndexError(f"index out of range: ({first}, {second}) is not a pair")
    return int(pair_index(i, j, len(among)))


def mean(terms: Iterable[Any], empty: Any = 0.0) -> Any:
    listed = list(terms)
    return sum(listed[1:], listed[0]) / len(listed) if listed else empty


def prod(factors: Iterable[Any], empty: Any = 1) -> Any:
    return reduce(lambda a, b: a * b, factors, empty)


def largest(terms: Iterable[Array], empty: Array = 0) -> Array:
    listed = list(terms)
    return namespace(listed).max(array(listed), axis=0) if listed else empty


def smallest(terms: Iterable[Array], empty: Array = 0) -> Array:
    return -largest((-term for term in terms), empty)


def norm(vector: Array) -> Array:
    """The length along the last axis. Its derivative at zero is zero, where a plain square root's is NaN."""
    library = namespace(vector)
    square = library.sum(1.0 * vector * vector, axis=-1)
    return library.sqrt(square + (square == 0)) * (square != 0)


def sigmoid(x: Array) -> Array:
    return (1 + namespace(x).tanh(x / 2)) / 2


def silu(x: Array) -> Array:
    return x * sigmoid(x)


def softmax(vector: Array) -> Array:
    library = namespace(vector)
    weights = library.exp(vector - library.max(vector, axis=-1, keepdims=True))
    return weights / library.sum(weights, axis=-1, keepdims=True)


def either(condition: Array, then: Any, otherwise: Any) -> Any:
    """`then if condition else otherwise`, where both are always computed. They may be operators."""
    if hasattr(then, "masked"):
        return then.masked(condition) + otherwise.masked(xp.logical_not(condition))
    return xp.where(condition, then, otherwise)


def choose(condition: Array, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """`then() if condition else otherwise()`, also under jax.jit, where the condition is not yet known."""
    try:
        holds = bool(condition)
    except TypeError:
        if hasattr(first := then(), "masked"):
            return either(condition, first, otherwise())
        # Unlike `where`, this keeps a NaN in the branch not taken out of the gradient.
        jax = sys.modules["jax"]
        return jax.lax.cond(
            condition, lambda: jax.numpy.asarray(then(), float), lambda: jax.numpy.asarray(otherwise(), float)
        )
    return then() if holds else otherwise()


def unpacking(function: Callable[..., Any]) -> Callable[[Any], Any]:
    """A function of several arguments, as a function of one tuple."""
    return lambda items: function(*items)
