"""Derivatives of a simulation to any order, as one JAX primitive.

An executor gives two maps for any number of directions v₁ … vₖ: the derivative D(θ; v…) of its outputs
along them, and the gradient G(θ; v…; w) of w·D by θ. These are closed under differentiation and
transposition, so JAX never looks inside a circuit, and no executor stores the states on its way.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from eqc.portable.arrays import Array

Arrays = Sequence[Array]
Shape: TypeAlias = jax.ShapeDtypeStruct

_HOST = "cpu"


@dataclass(frozen=True)
class Operands:
    """Every array leads with `levels` axes that `vmap` has added, all at full length."""

    constants: Arrays
    inputs: Arrays
    directions: Sequence[Arrays]
    weights: Arrays
    """The w of a gradient, shaped like the outputs. Empty where a derivative is wanted."""
    saved: Arrays
    """What an earlier run on the same inputs has saved for this one, such as its final states."""
    levels: int

    @property
    def restores_state(self) -> bool:
        """Whether saved final states are of use. Under `vmap`, a rerun costs less than copies."""
        return bool(self.saved) and not self.directions and not self.levels


class DerivativeMaps(Protocol):
    """D and G for one plan on one executor. Their inputs and outputs are real."""

    @property
    def needs_cpu(self) -> bool:
        """If so, a computation on another device sends the operands to the host, and waits."""

    @property
    def outputs(self) -> Sequence[Shape]: ...

    @property
    def saved(self) -> Sequence[Shape]:
        """What a forward pass can save to make the gradient cheaper."""

    def derivative(self, operands: Operands, save: bool) -> Arrays:
        """D, followed by the arrays of `saved` if `save` is set."""

    def gradient(self, operands: Operands) -> Arrays:
        """G, shaped like the inputs."""


@dataclass(frozen=True)
class _Application:
    """Which map an application of the primitive stands for, and how its flat operands are grouped."""

    simulation: DerivativeMaps
    counts: tuple[int, int, int, int, int]
    levels: int
    save: bool

    def operands(self, flat: Arrays) -> Operands:
        constants, inputs, order, weights, saved = self.counts
        items = iter(flat)
        groups = [
            [next(items) for _ in range(n)] for n in (constants, *[inputs] * (order + 1), weights, saved)
        ]
        return Operands(groups[0], groups[1], groups[2:-2], groups[-2], groups[-1], self.levels)


_primitive = Primitive("eqc_simulate")
_primitive.multiple_results = True


def simulate(simulation: DerivativeMaps, constants: Arrays, inputs: Arrays) -> Arrays:
    """The simulation's outputs, differentiable by its inputs."""
    return _bind(simulation, Operands(constants, inputs, [], [], [], 0))


def _bind(simulation: DerivativeMaps, given: Operands, save: bool = False) -> list[Array]:
    groups = (given.constants, given.inputs, given.directions, given.weights, given.saved)
    call = _Application(simulation, tuple(map(len, groups)), given.levels, save)  # type: ignore[arg-type]
    flat = [*given.constants, *given.inputs, *(v for group in given.directions for v in group)]
    return list(_primitive.bind(*_varying_alike([*flat, *given.weights, *given.saved]), call=call))


def _varying_alike(arrays: Arrays) -> Arrays:
    """Under `shard_map`, JAX sums gradients by the mesh axes along which each array is said to vary."""
    own = [jax.typeof(array).manual_axis_type.varying for array in arrays]
    joint = frozenset().union(*own)
    return [
        jax.lax.pcast(array, tuple(sorted(joint - axes, key=str)), to="varying")
        for array, axes in zip(arrays, own, strict=True)
    ]


def _run(*flat: Array, call: _Application) -> Arrays:
    given = call.operands(flat)
    if given.weights:
        return call.simulation.gradient(given)
    return call.simulation.derivative(given, call.save)


_compiled_run = jax.jit(_run, static_argnames="call")


def _run_on_host(*flat: Array, call: _Application) -> Arrays:
    """Arrays travel as bytes, because the callback's thread may be in 32-bit mode while this one is not."""
    types, wanted = [x.dtype for x in flat], _shapes(*map(jax.typeof, flat), call=call)
    is_x64 = jax.enable_x64.value
    jax.eval_shape(partial(_run, call=call), *flat)  # In the callback, XLA would wrap a refusal.

    def run(*given: Array) -> list[Array]:
        arrays = [np.asarray(x).view(kind)[..., 0] for x, kind in zip(given, types, strict=True)]
        with jax.enable_x64(is_x64), jax.default_device(jax.local_devices(backend="cpu")[0]):
            return [np.asarray(x)[..., None].view(np.uint8) for x in _compiled_run(*arrays, call=call)]

    sent = [jax.lax.bitcast_convert_type(x, np.uint8).reshape(*x.shape, x.dtype.itemsize) for x in flat]
    results = jax.pure_callback(run, [Shape((*x.shape, x.dtype.itemsize), np.uint8) for x in wanted], *sent)
    return [jax.lax.bitcast_convert_type(x, own.dtype) for x, own in zip(results, wanted, strict=True)]


def _shapes(*flat: Any, call: _Application) -> list[Any]:
    def like_operands(shape: tuple[int, ...], dtype: Any) -> Any:
        if not flat[0].manual_axis_type.varying:
            return jax.core.ShapedArray(shape, dtype)
        sharding = flat[0].sharding.update(spec=jax.P())
        return flat[0].update(shape=shape, dtype=dtype, weak_type=False, sharding=sharding)

    given = call.operands(flat)
    if given.weights:
        return [like_operands(array.shape, array.dtype) for array in given.inputs]
    shapes = [*call.simulation.outputs, *(call.simulation.saved if call.save else ())]
    return [like_operands(flat[0].shape[: call.levels] + s.shape, s.dtype) for s in shapes]


def _lower(context: Any, *flat: Any, call: _Application) -> Any:
    # Each device runs alone from here, so the executors need not say which arrays differ between devices.
    avals_in, avals_out = (
        [jax.core.ShapedArray(a.shape, a.dtype) if a.manual_axis_type.varying else a for a in avals]
        for avals in (context.avals_in, context.avals_out)
    )
    local = context.replace(avals_in=avals_in, avals_out=avals_out)
    is_away = call.simulation.needs_cpu and set(context.module_context.platforms) != {_HOST}
    return mlir.lower_fun(_run_on_host if is_away else _run, multiple_results=True)(local, *flat, call=call)


def _jvp(primals: Arrays, tangents: Arrays, *, call: _Application) -> tuple[Arrays, Arrays]:
    simulation, given, change = call.simulation, call.operands(primals), call.operands(tangents)
    plain = not given.directions and not given.weights
    results = _bind(simulation, given, save=plain)
    count = len(given.inputs if given.weights else simulation.outputs)
    if plain:
        given = replace(given, saved=[jax.lax.stop_gradient(array) for array in results[count:]])
    terms = []
    if step := _dense(change.inputs):
        terms.append(replace(given, directions=[*given.directions, step]))
    for k, group in enumerate(change.directions):
        if step := _dense(group):
            terms.append(replace(given, directions=_replaced(given.directions, k, step)))
    if step := _dense(change.weights):
        terms.append(replace(given, weights=step))
    results = results if call.save else results[:count]
    changes: list[Any] = [ad.Zero(jax.typeof(result).to_tangent_aval()) for result in results]
    for term in terms:
        changes[:count] = map(ad.add_tangents, changes[:count], _bind(simulation, term))
    return results, changes


def _transpose(cotangents: Arrays, *flat: Any, call: _Application) -> list[Any]:
    given, places = call.operands(flat), call.operands(range(len(flat)))
    seed = [ad.instantiate_zeros(cotangent) for cotangent in cotangents]
    linear = [k for k, group in enumerate(given.directions) if any(map(ad.is_undefined_primal, group))]
    if not linear:
        dual, targets = replace(given, directions=[*given.directions, seed], weights=[]), places.weights
    elif given.weights:
        dual = replace(given, directions=_replaced(given.directions, linear[0], seed))
        targets = places.directions[linear[0]]
    else:
        dual = replace(given, directions=_replaced(given.directions, linear[0]), weights=seed)
        targets = places.directions[linear[0]]
    pulled = dict(zip(targets, _bind(call.simulation, dual), strict=True))
    return [pulled[k] if ad.is_undefined_primal(array) else None for k, array in enumerate(flat)]


def _batch(flat: Arrays, axes: Sequence[int | None], *, call: _Application) -> tuple[Arrays, list[int]]:
    size = next(array.shape[axis] for array, axis in zip(flat, axes, strict=True) if axis is not None)
    leading = [
        jnp.broadcast_to(array, (size, *array.shape)) if axis is None else jnp.moveaxis(array, axis, 0)
        for array, axis in zip(flat, axes, strict=True)
    ]
    given = replace(call.operands(leading), levels=call.levels + 1)
    results = _bind(call.simulation, given, call.save)
    return results, [0] * len(results)


def _dense(tangents: Arrays) -> Arrays:
    """The tangents as arrays, or none at all if each is known to be zero."""
    zero = all(isinstance(tangent, ad.Zero) for tangent in tangents)
    return [] if zero else [ad.instantiate_zeros(tangent) for tangent in tangents]


def _replaced(groups: Sequence[Arrays], position: int, *new: Arrays) -> list[Arrays]:
    return [*groups[:position], *new, *groups[position + 1 :]]


@partial(jax.jit, static_argnames="call")
def _compiled_bind(*flat: Array, call: _Application) -> Any:
    return _primitive.bind(*flat, call=call)


def _eagerly(*flat: Array, call: _Application) -> Any:
    """Only lowering knows the device."""
    with jax.disable_jit(False):
        return _compiled_bind(*flat, call=call)


_primitive.def_impl(_eagerly)
_primitive.def_abstract_eval(_shapes)
mlir.register_lowering(_primitive, _lower)
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
batching.primitive_batchers[_primitive] = _batch
