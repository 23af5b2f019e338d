"""One-qubit gates as unit quaternions (w, x, y, z), which stand for w - i (x X + y Y + z Z)."""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine import plan
from eqc.ir.gates import half_turn
from eqc.ir.tensor import Array, Axis, Namespace, Tensor, combine, constant, namespace, where

IDENTITY = constant([1.0, 0.0, 0.0, 0.0])


def multiply(after: Array, before: Array, axis: int = -1) -> Array:
    xp = namespace(after, before)
    (a, b, c, d), (w, x, y, z) = (xp.unstack(q, axis=axis) for q in (after, before))
    parts = (
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    )
    return xp.stack(parts, axis=axis)


def then(before: Tensor, after: Tensor) -> Tensor:
    return combine(lambda _, b, a: multiply(a, b), before, after)


def support(leaf: plan.Leaf) -> Tensor:
    return leaf.x if isinstance(leaf, plan.Spin) else combine(lambda _, x, z: x | z, leaf.x, leaf.z)


def signed_angles(leaf: plan.Leaf) -> Tensor:
    """The leaf's own angles as a vector. Where it is switched off they may be anything, so they become 0."""
    angles, on = leaf.angles, combine(lambda _, mask: mask != 0, support(leaf))
    if isinstance(leaf, plan.Turn):
        angles = Tensor(angles.data[..., leaf.column : leaf.column + 1], angles.axes)
    if leaf.negated:
        angles = Tensor(-angles.data, angles.axes)
    return angles if on.is_static and on.data.all() else where(on, angles, constant(0.0))


def on_each_wire(stages: tuple[plan.Stage, ...], wires: int) -> Tensor:
    """The product of one-qubit stages, as a value of shape (wires, 4)."""
    factors = [
        _product(stage, wires) if isinstance(stage, plan.Loop) else _leaf(stage, wires) for stage in stages
    ]
    return reduce(then, factors)


def _leaf(leaf: plan.Leaf, wires: int) -> Tensor:
    def spin(xp: Namespace, v: Array) -> Array:
        cosine, sine = half_turn(4 * xp.sum(v * v, axis=-1, keepdims=True))
        return xp.concatenate([cosine, 2 * sine * v], axis=-1)

    def turn(xp: Namespace, angle: Array, x: Array, z: Array) -> Array:
        axis = (x != 0) * (1 + (z != 0)) + 3 * (x == 0)
        return xp.cos(angle) * IDENTITY.data + xp.sin(angle) * (axis == np.arange(4))

    angles = signed_angles(leaf)
    gate = combine(spin, angles) if isinstance(leaf, plan.Spin) else combine(turn, angles, leaf.x, leaf.z)
    here = combine(
        lambda _, mask, wire: mask >> wire & 1 == 1, support(leaf), constant(np.arange(wires)[:, None])
    )
    return where(here, gate, IDENTITY)


def _product(loop: plan.Loop, wires: int) -> Tensor:
    factors = on_each_wire(loop.body, wires).pack([loop.axis])
    if _visits_each_wire_once(loop):
        return combine(lambda xp, q: xp.sum(q - IDENTITY.data, axis=-3) + IDENTITY.data, factors)
    data = jnp.moveaxis(factors.data, -3, 0)
    start = jnp.broadcast_to(IDENTITY.data, data.shape[1:])
    total, _ = jax.lax.scan(lambda done, q: (multiply(q, done), None), start, data, reverse=loop.backward)
    return Tensor(total, factors.axes)


def _visits_each_wire_once(loop: plan.Loop) -> bool:
    mask = wires_by_iteration(loop.body, loop.axis)
    if mask is None:
        return False
    return bool(np.bitwise_count(mask).sum() == np.bitwise_count(np.bitwise_or.reduce(mask)))


def wires_by_iteration(stages: tuple[plan.Stage, ...], axis: Axis) -> Array | None:
    """A mask of the wires that each iteration along the axis may touch, unless the batch decides that."""
    masks = [support(leaf) for leaf in plan.leaves(stages)]
    if not all(mask.is_static for mask in masks):
        return None
    rows = [mask.pack([axis]).data.reshape(-1, axis.size) for mask in masks]
    return np.bitwise_or.reduce(np.concatenate(rows))
