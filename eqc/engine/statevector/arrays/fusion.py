"""Fuse a plan's stages into few array kernels: layers of one-qubit gates, and whole diagonals."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeGuard

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.plan.stages import (
    AxisAngleStage,
    CircuitPlan,
    EvolutionStage,
    LeafStage,
    LoopStage,
    RotationStage,
    Stage,
    is_diagonal,
    is_local,
    is_on,
    leaves,
    unrolled_count,
)
from eqc.engine.statevector.arrays.kernels import ArrayKernel, EvolutionKernel, PhaseKernel, RotationKernel
from eqc.engine.statevector.arrays.layers import (
    IDENTITY,
    LayerKernel,
    on_each_wire,
    own_angles,
    then,
    wires_by_iteration,
)
from eqc.engine.statevector.layout import word_masks
from eqc.interpret.tensor import (
    Axis,
    Namespace,
    Tensor,
    combine,
    concatenate,
    constant,
    joint_axes,
    take,
    where,
)
from eqc.portable.arrays import Array
from eqc.portable.precision import LARGE_ANGLE


@dataclass(frozen=True)
class KernelCall:
    kernel: ArrayKernel
    words: tuple[Tensor, ...]
    angles: Tensor


@dataclass(frozen=True)
class KernelLoop:
    axis: Axis
    body: "Fused"
    backward: bool


@dataclass(frozen=True)
class SharedRun:
    """Kernels that are the same for every sample."""

    body: "Fused"


Fused = tuple[KernelCall | KernelLoop | SharedRun, ...]

_MATRIX_AMPLITUDES_PER_PASS = 16
"""A product with a dense matrix costs as much as one pass for every so many amplitudes."""


def fuse(stages: tuple[Stage, ...], wires: int) -> Fused:
    fused: Fused = ()
    for (local, diagonal), group in groupby(stages, _kind):
        run = tuple(group)
        if local and (layer := _layer(run, wires)):
            parts: Fused = (layer,)
        elif diagonal and unrolled_count(run) > 1:
            z, angles = _diagonal_terms(run)
            parts = (KernelCall(PhaseKernel(), (z,), angles),)
        else:
            parts = tuple(part for stage in run for part in _alone(stage, wires))
        for part in parts:
            fused = (_is_layer(part) and _absorbed(fused, part)) or (*fused, part)
    return fused


def with_shared_runs(fused: Fused, plan: CircuitPlan) -> Fused:
    """In a batch with more samples than amplitudes, neighbours that all samples share become one matrix."""
    if plan.sample.size < 2 << plan.qubits:
        return fused
    result: Fused = ()
    for is_shared, group in groupby(fused, lambda part: _is_shared(part, plan.sample)):
        run = tuple(group)
        if is_shared and _passes(run) * _MATRIX_AMPLITUDES_PER_PASS > 1 << plan.qubits:
            result += (SharedRun(run),)
        else:
            result += tuple(
                replace(part, body=with_shared_runs(part.body, plan))
                if isinstance(part, KernelLoop)
                else part
                for part in run
            )
    return result


def _is_shared(part: KernelCall | KernelLoop | SharedRun, sample: Axis) -> bool:
    if isinstance(part, KernelCall):
        return sample not in joint_axes(part.angles, *part.words)
    return all(_is_shared(inner, sample) for inner in part.body)


def _passes(fused: Fused) -> int:
    return sum(part.axis.size * _passes(part.body) if isinstance(part, KernelLoop) else 1 for part in fused)


def _kind(stage: Stage) -> tuple[bool, bool]:
    local = is_local((stage,))
    return local, not local and is_diagonal((stage,))


def _is_layer(part: object) -> TypeGuard[KernelCall]:
    return isinstance(part, KernelCall) and isinstance(part.kernel, LayerKernel)


def _layer(run: tuple[Stage, ...], wires: int) -> KernelCall | None:
    """A layer pays for every wire that the run could touch, so a few gates on traced wires are left alone."""
    masks = wires_by_iteration(run, Axis("once", 1))
    touched = frozenset(wire for wire in range(wires) if masks is None or masks[0] >> wire & 1)
    if 2 * unrolled_count(run) < len(touched) and not any(isinstance(s, AxisAngleStage) for s in leaves(run)):
        return None
    return KernelCall(LayerKernel(touched), (), on_each_wire(run, wires))


def _diagonal_terms(stages: tuple[Stage, ...]) -> tuple[Tensor, Tensor]:
    masks, angles = [], []
    for stage in stages:
        if isinstance(stage, LoopStage):
            inner = _diagonal_terms(stage.body)
            z, angle = (t.pack([stage.axis]).reshape(stage.axis.size * t.shape[0]) for t in inner)
        else:
            assert isinstance(stage, RotationStage)
            z = word_masks(stage.site, stage.letters)[1].reshape(1)
            angle = combine(_reduced, _angles_or_zero(stage))
        masks.append(z)
        angles.append(angle)
    return concatenate(masks), concatenate(angles)


def _reduced(xp: Namespace, angle: Array) -> Array:
    """A large angle modulo 2π. Diagonal rotations are added up, and it would swamp the others."""
    fixed = angle if xp is np else jax.lax.stop_gradient(angle)
    reduced = xp.arctan2(xp.sin(fixed), xp.cos(fixed))
    return xp.where(abs(fixed) > LARGE_ANGLE, reduced, fixed) + (angle - fixed)


def _alone(stage: Stage, wires: int) -> Fused:
    if isinstance(stage, LoopStage):
        return _with_joined_ends(KernelLoop(stage.axis, fuse(stage.body, wires), stage.backward))
    assert not isinstance(stage, AxisAngleStage)
    words, angles = word_masks(stage.site, stage.letters), _angles_or_zero(stage)
    if isinstance(stage, EvolutionStage):
        return (KernelCall(EvolutionKernel(), words, angles),)
    cos_sin = combine(lambda xp, a: xp.concatenate([xp.cos(a), xp.sin(a)], axis=-1), angles)
    return (KernelCall(RotationKernel(), words, cos_sin),)


def _angles_or_zero(leaf: LeafStage) -> Tensor:
    """An empty word is a global phase, so its angle is cleared only where that costs no memory."""
    if isinstance(leaf, RotationStage) and not set(is_on(leaf).axes[:1]) <= set(leaf.angles.axes):
        return own_angles(leaf)
    return where(is_on(leaf), own_angles(leaf), constant(0.0))


def _absorbed(fused: Fused, layer: KernelCall) -> Fused:
    """Multiply a layer into the one that ends `fused`, even within a loop. Empty if there is none."""
    last = fused[-1] if fused else None
    if isinstance(last, KernelLoop) and not last.backward:
        final = Tensor(np.arange(last.axis.size) == last.axis.size - 1, (last.axis,))
        body = _absorbed(last.body, replace(layer, angles=where(final, layer.angles, IDENTITY)))
        return (*fused[:-1], replace(last, body=body)) if body else ()
    match last, layer:
        case KernelCall(LayerKernel(earlier), _, angles), KernelCall(LayerKernel(later)):
            return (*fused[:-1], KernelCall(LayerKernel(earlier | later), (), then(angles, layer.angles)))
    return ()


def _with_joined_ends(loop: KernelLoop) -> Fused:
    """If a body begins and ends with a layer, each first layer joins the last one before it."""
    first = loop.body[0]
    if loop.backward or not _is_layer(first):
        return (loop,)
    layers, position = first.angles.pack([loop.axis]), Tensor(np.arange(loop.axis.size), (loop.axis,))
    shifted = Tensor(jnp.roll(layers.data, -1, axis=len(layers.axes)), layers.axes).unpack(loop.axis)
    has_next = Tensor(position.data < loop.axis.size - 1, position.axes)
    body = _absorbed(loop.body[1:], replace(first, angles=where(has_next, shifted, IDENTITY)))
    return (replace(first, angles=take(layers, [constant(0)])), replace(loop, body=body)) if body else (loop,)
