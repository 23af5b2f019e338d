"""The factors of a plan's initial state, one iteration of their loops at a time."""

from math import prod

import numpy as np

from eqc.engine.plan.stages import StateFactor
from eqc.interpret.tensor import Axis, Tensor, constant, joint_axes, sizes
from eqc.portable.arrays import Array


def factor_rows(factor: StateFactor, part: Tensor, sample: Axis) -> Array:
    """One of its tensors, or another in its place, shaped (samples or 1, iterations, ...)."""
    site, amplitudes = factor
    axes = joint_axes(site.wires, amplitudes, site.active or amplitudes)
    loops = tuple(axis for axis in axes if axis is not sample)
    return part.pack(loops).reshape(prod(sizes(loops)), *part.shape).over([sample])


def factor_wires(factor: StateFactor, sample: Axis, row: int = 0) -> dict[int, list[int]]:
    """For one sample whose wires are known: those of each iteration in which it may be loaded."""
    active = factor.site.active if factor.site.active and factor.site.active.is_static else constant(True)
    wires, acts = (factor_rows(factor, part, sample) for part in (factor.site.wires, active))
    points = np.flatnonzero(acts[row % len(acts)])
    return dict(zip(points.tolist(), wires[row % len(wires)][points].tolist(), strict=True))
