"""Samples that have one exact tie and are otherwise general, found by the secant method.

Round inputs tie many things at once, which can hide a fault, and never solve `x + 0.37 * u == 0.91`.
"""

import numpy as np

from eqc.check.inputs import sampling
from eqc.check.inputs.coverage import Coverage
from eqc.check.inputs.goals import gaps
from eqc.check.inputs.watchpoints import Tap
from eqc.interpret.scope import Request
from eqc.interpret.tensor import Axis, Tensor
from eqc.ir.program import Input
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, select

_STEPS = 12


def solved(coverage: Coverage, batch: Batch, rng: np.random.Generator) -> Batch | None:
    """Each sample moves along a line of its own, until a gap of its own closes. None if none gets there."""
    program, rows = coverage.program, np.arange(sampling.length(batch))

    def direction(declared: Input, array: Array) -> Array:
        if not sampling.is_real(declared):
            return np.zeros_like(array)
        return sampling.mirrored(declared, rng.normal(size=array.shape) * min(1, np.ptp(declared.bounds)))

    directions = sampling.arrays_of(program, sampling.each_input(program, batch, direction))

    def moved(distances: Array) -> Batch:
        remaining = iter(directions)

        def step(declared: Input, array: Array) -> Array:
            change = next(remaining) * distances.reshape(-1, *(1,) * (array.ndim - 1))
            inside = sampling.allowed(declared, array + change) if sampling.is_real(declared) else False
            return np.where(inside, array + change, array) if np.any(inside) else array

        return sampling.each_input(program, batch, step)

    before, now = np.zeros(len(rows)), np.full(len(rows), 1e-2)
    first, second = _gaps(coverage, moved(before)), _gaps(coverage, moved(now))
    if not first or list(map(np.shape, first)) != list(map(np.shape, second)):
        return None
    # Every tap that can be moved has the same chance, however many iterations it has.
    movable = [np.abs(a - b) > 1e-12 for a, b in zip(first, second, strict=True)]
    chances = np.hstack([can * rng.random(can.shape) ** can.sum(axis=1, keepdims=True) for can in movable])
    if not chances.any():
        return None
    chosen = rows, chances.argmax(axis=1)
    old, new = np.hstack(first)[chosen], np.hstack(second)[chosen]
    for _ in range(_STEPS):
        with np.errstate(all="ignore"):
            step = np.nan_to_num(new * (now - before) / (old - new), posinf=0, neginf=0)
        step = np.clip(step, -1e3, 1e3)
        if not step.any():
            break
        before, now, old = now, now + step, new
        again = _gaps(coverage, moved(now))
        if list(map(np.shape, again)) != list(map(np.shape, first)):
            return None
        new = np.hstack(again)[chosen]
    done = (new == 0) & chances.any(axis=1)
    return select(moved(now), done) if done.any() else None


def _gaps(coverage: Coverage, batch: Batch) -> list[Array]:
    found = []

    def note(tap: Tap, request: Request, value: Tensor, rows: Axis) -> None:
        if tap.watches in ("tie", "key") and (each := gaps(request, value, rows)).size:
            found.append(each)

    return found if coverage.watch(batch, note) else []
