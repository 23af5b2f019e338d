"""Second derivatives through a length of exactly zero, which are NaN where `squares` has not removed it.

`norm` has the slope 0 there, so the chain rule would drop the curvature that a kink keeps when it cancels
later, as in a measurement after `ry(norm(w))`. Only directions that move the vector become NaN, so that the
distance from an atom to itself does no harm. JAX's own operations cannot say that, because it is not linear.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from eqc.portable.arrays import Array

_slope = Primitive("eqc_slope")
"""Of a vector and its tangent: the tangent, whose derivative by the vector is `_undefined`."""
_undefined = Primitive("eqc_undefined")
"""Of a vector and its tangent: NaN where a zero vector moves, and else 0."""


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def watched(vector: Array, in_reverse: bool) -> Array:
    """The vector. Without `in_reverse`, a gradient of a gradient keeps the finite value of the chain rule."""
    return vector


@watched.defjvp
def _watched_jvp(in_reverse: bool, vectors: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    return watched(*vectors, in_reverse), _slope.bind(*vectors, *tangents, in_reverse=in_reverse)


def _nan_where_moved(vector: Array, tangent: Array, in_reverse: bool) -> Array:
    is_moved = (vector == 0).all(axis=-1, keepdims=True) & (tangent != 0)
    return jnp.where(is_moved, jnp.nan, jnp.zeros_like(tangent))


def _batched(primitive: Primitive, arrays: Any, axes: Any, in_reverse: bool) -> tuple[Array, int]:
    size = next(array.shape[axis] for array, axis in zip(arrays, axes, strict=True) if axis is not None)
    leading = (batching.bdim_at_front(array, axis, size) for array, axis in zip(arrays, axes, strict=True))
    return primitive.bind(*leading, in_reverse=in_reverse), 0


def _transposed(primitive: Primitive, cotangent: Any, vector: Array, _: Any, in_reverse: bool) -> list[Any]:
    if isinstance(cotangent, ad.Zero) or (primitive is _undefined and not in_reverse):
        return [None, None]
    return [None, primitive.bind(vector, cotangent, in_reverse=in_reverse)]


def _along(primitive: Primitive, change: Array, vector: Array, _: Array, in_reverse: bool) -> Array:
    return primitive.bind(vector, change, in_reverse=in_reverse)


for _primitive, _function in (_slope, lambda _, tangent, in_reverse: tangent), (_undefined, _nan_where_moved):
    _primitive.def_impl(_function)
    _primitive.def_abstract_eval(lambda _, tangent, in_reverse: tangent)
    mlir.register_lowering(_primitive, mlir.lower_fun(_function, multiple_results=False))
    ad.defjvp(_primitive, partial(_along, _undefined), partial(_along, _primitive))
    ad.primitive_transposes[_primitive] = partial(_transposed, _primitive)
    batching.primitive_batchers[_primitive] = partial(_batched, _primitive)
