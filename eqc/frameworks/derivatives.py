"""A JAX function with its derivatives, each compiled once, for another library's autograd to call.

The derivatives of a `Differentiable` are of the same kind, so there are derivatives of every order. They
compute the function's values again. A gradient's value can be had for less, from what `linearised` has kept.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp

from eqc.portable.arrays import Array

Function = Callable[[Any, Sequence[Array]], Sequence[Array]]
"""From a tree of constants and a list of arrays to a list of arrays."""
Places = tuple[int, ...]


class Differentiable:
    def __init__(self, function: Function) -> None:
        self.compiled = jax.jit(function)
        self.linearised = cache(lambda wanted: jax.jit(partial(_linearised, function, wanted)))
        """For the places of some arguments, the function with a second result for `transposed` to take."""
        self._derived = cache(lambda rule, *places: Differentiable(partial(rule, function, *places)))

    def pullback(self, wanted: Places, used: Places) -> "Differentiable":
        """From the arguments and a cotangent for each `used` result to gradients by the `wanted` ones."""
        return self._derived(_pulled_back, wanted, used)

    def pushforward(self, varied: Places) -> "Differentiable":
        """From the arguments and a tangent for each `varied` one to the tangents of the results."""
        return self._derived(_pushed_forward, varied)


def _linearised(function: Function, wanted: Places, constants: Any, arguments: Sequence[Array]) -> Any:
    def of_wanted(values: Sequence[Array]) -> list[Array]:
        return list(function(constants, _replaced(arguments, wanted, values)))

    return jax.vjp(of_wanted, [arguments[k] for k in wanted])


@jax.jit
def transposed(back: Any, cotangents: Sequence[Array]) -> list[Array]:
    """The gradients, from what `linearised` has kept and a cotangent for every result."""
    # Torch's gradient by a complex number is the conjugate of JAX's.
    return [jnp.conj(gradient) for gradient in back([jnp.conj(seed) for seed in cotangents])[0]]


def _pulled_back(
    function: Function, wanted: Places, used: Places, constants: Any, arrays: Sequence[Array]
) -> list[Array]:
    def chosen(constants: Any, arguments: Sequence[Array]) -> list[Array]:
        results = function(constants, arguments)
        return [results[k] for k in used]

    _, back = _linearised(chosen, wanted, constants, arrays[: -len(used)])
    return list(transposed(back, arrays[-len(used) :]))


def _pushed_forward(function: Function, varied: Places, constants: Any, arrays: Sequence[Array]) -> Any:
    arguments, tangents = arrays[: -len(varied)], arrays[-len(varied) :]

    def along(*values: Array) -> Sequence[Array]:
        return function(constants, _replaced(arguments, varied, values))

    return jax.jvp(along, [arguments[k] for k in varied], list(tangents))[1]


def _replaced(arguments: Sequence[Array], places: Places, values: Sequence[Array]) -> list[Array]:
    new = dict(zip(places, values, strict=True))
    return [new.get(k, argument) for k, argument in enumerate(arguments)]
