"""Fuse a plan's stages into few array kernels: layers of one-qubit gates, and whole diagonals."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeGuard

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.plan import stages as plan
from eqc.engine.statevector.arrays.evolution import Evolution
from eqc.engine.statevector.arrays.kernels import Kernel, Phase, Rotation
from eqc.engine.statevector.arrays.layers import Layer
from eqc.engine.statevector.arrays.quaternions import (
    IDENTITY,
    on_each_wire,
    own_angles,
    then,
    wires_by_iteration,
)
from eqc.interpret.tensor import Axis, Namespace, Tensor, combine, concatenate, constant, take, where
from eqc.portable.arrays import Array
from eqc.portable.precision import LARGE_ANGLE


@dataclass(frozen=True)
class Call:
    kernel: Kernel
    words: tuple[Tensor, ...]
    angles: Tensor


@dataclass(frozen=True)
class Repeat:
    axis: Axis
    body: tuple["Call | Repeat", ...]
    backward: bool


Fused = tuple[Call | Repeat, ...]


def fuse(stages: tuple[plan.Stage, ...], wires: int) -> Fused:
    fused: Fused = ()
    for (local, diagonal), group in groupby(stages, _kind):
        run = tuple(group)
        if local and (layer := _layer(run, wires)):
            parts: Fused = (layer,)
        elif diagonal and _gate_count(run) > 1:
            z, angles = _diagonal_terms(run)
            parts = (Call(Phase(), (z,), angles),)
        else:
            parts = tuple(part for stage in run for part in _alone(stage, wires))
        for part in parts:
            fused = (_is_layer(part) and _absorbed(fused, part)) or (*fused, part)
    return fused


def _kind(stage: plan.Stage) -> tuple[bool, bool]:
    local = plan.is_local((stage,))
    return local, not local and plan.is_diagonal((stage,))


def _is_layer(part: Call | Repeat) -> TypeGuard[Call]:
    return isinstance(part, Call) and isinstance(part.kernel, Layer)


def _gate_count(stages: tuple[plan.Stage, ...]) -> int:
    return sum(s.axis.size * _gate_count(s.body) if isinstance(s, plan.Loop) else 1 for s in stages)


def _layer(run: tuple[plan.Stage, ...], wires: int) -> Call | None:
    """A layer pays for every wire that the run could touch, so a few wandering gates are left alone."""
    masks = wires_by_iteration(run, Axis("once", 1))
    touched = frozenset(wire for wire in range(wires) if masks is None or masks[0] >> wire & 1)
    if 2 * _gate_count(run) < len(touched) and not any(isinstance(s, plan.Spin) for s in plan.leaves(run)):
        return None
    return Call(Layer(touched), (), on_each_wire(run, wires))


def _diagonal_terms(stages: tuple[plan.Stage, ...]) -> tuple[Tensor, Tensor]:
    masks, angles = [], []
    for stage in stages:
        if isinstance(stage, plan.Loop):
            inner = _diagonal_terms(stage.body)
            z, angle = (t.pack([stage.axis]).reshape(stage.axis.size * t.shape[0]) for t in inner)
        else:
            assert isinstance(stage, plan.Turn)
            z, angle = stage.z.reshape(1), combine(_within_a_turn, _angles_or_zero(stage))
        masks.append(z)
        angles.append(angle)
    return concatenate(masks), concatenate(angles)


def _within_a_turn(xp: Namespace, angle: Array) -> Array:
    """Diagonal turns are added up, and a large angle would swamp the others."""
    fixed = angle if xp is np else jax.lax.stop_gradient(angle)
    reduced = xp.arctan2(xp.sin(fixed), xp.cos(fixed))
    return xp.where(abs(fixed) > LARGE_ANGLE, reduced, fixed) + (angle - fixed)


def _alone(stage: plan.Stage, wires: int) -> Fused:
    if isinstance(stage, plan.Loop):
        return _rotated(Repeat(stage.axis, fuse(stage.body, wires), stage.backward))
    assert not isinstance(stage, plan.Spin)
    words, angles = (stage.x, stage.z), _angles_or_zero(stage)
    if isinstance(stage, plan.Evolve):
        return (Call(Evolution(), words, angles),)
    cos_sin = combine(lambda xp, a: xp.concatenate([xp.cos(a), xp.sin(a)], axis=-1), angles)
    return (Call(Rotation(), words, cos_sin),)


def _angles_or_zero(leaf: plan.Leaf) -> Tensor:
    """An empty word only turns the global phase, so its angle is cleared only where that costs no memory."""
    if isinstance(leaf, plan.Turn) and not set(plan.is_on(leaf).axes[:1]) <= set(leaf.angles.axes):
        return own_angles(leaf)
    return where(plan.is_on(leaf), own_angles(leaf), constant(0.0))


def _absorbed(fused: Fused, layer: Call) -> Fused:
    """Multiply a layer into the one that ends `fused`, even within a loop. Empty if there is none."""
    last = fused[-1] if fused else None
    if isinstance(last, Repeat) and not last.backward:
        final = Tensor(np.arange(last.axis.size) == last.axis.size - 1, (last.axis,))
        body = _absorbed(last.body, replace(layer, angles=where(final, layer.angles, IDENTITY)))
        return (*fused[:-1], replace(last, body=body)) if body else ()
    if isinstance(last, Call) and isinstance(last.kernel, Layer) and isinstance(layer.kernel, Layer):
        both = Layer(last.kernel.wires | layer.kernel.wires)
        return (*fused[:-1], Call(both, (), then(last.angles, layer.angles)))
    return ()


def _rotated(loop: Repeat) -> Fused:
    """If a body begins and ends with a layer, each iteration's first joins the previous one's last."""
    first = loop.body[0]
    if loop.backward or not _is_layer(first):
        return (loop,)
    layers, position = first.angles.pack([loop.axis]), Tensor(np.arange(loop.axis.size), (loop.axis,))
    shifted = Tensor(jnp.roll(layers.data, -1, axis=len(layers.axes)), layers.axes).unpack(loop.axis)
    has_next = Tensor(position.data < loop.axis.size - 1, position.axes)
    body = _absorbed(loop.body[1:], replace(first, angles=where(has_next, shifted, IDENTITY)))
    return (replace(first, angles=take(layers, [constant(0)])), replace(loop, body=body)) if body else (loop,)
