"""Second derivatives through a length of exactly zero, which are NaN where `squares` has not removed it.

`norm` is given the slope 0 at zero. Where its kink cancels later, as in ⟨Z⟩ after `ry(norm(w))`, the chain
rule would then give a second derivative of 0, which is wrong. So the engine wraps the vector in `watched`,
an identity whose second derivative is NaN along any direction that moves a zero vector. A vector that stays
zero, as from an atom to itself, does no harm. That rule is not linear in the tangent, so it needs primitives
of its own for JAX to transpose it.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from eqc.portable.arrays import Array

_slope = Primitive("eqc_slope")
"""_slope(v, t) = t, the JVP of `watched`. Its derivative by v along dv is _undefined(v, dv)."""
_undefined = Primitive("eqc_undefined")
"""_undefined(v, dv) is NaN where v = 0 and dv ≠ 0, and 0 elsewhere."""


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def watched(vector: Array, in_reverse: bool) -> Array:
    """The identity. Unless `in_reverse`, only forward mode gives the NaN, and `grad` of `grad` does not."""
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
