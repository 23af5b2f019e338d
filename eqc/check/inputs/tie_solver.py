"""Samples that have one exact tie and are otherwise general, found by the secant method.

Round inputs tie many things at once, which can hide a fault, and never solve `x + 0.37 * u == 0.91`.
"""

import numpy as np

from eqc.check.inputs.coverage import Coverage
from eqc.ir.program import Input
from eqc.limits import NEGLIGIBLE
from eqc.portable.arrays import Array
from eqc.samples.batches import input_arrays, length, map_inputs, per_sample
from eqc.samples.domains import allowed, is_real, symmetrised
from eqc.samples.encode import Batch, select

_STEPS = 12


def with_one_tie(coverage: Coverage, batch: Batch, rng: np.random.Generator) -> Batch | None:
    """Each sample moves along a line of its own, until a gap of its own closes. None if none gets there."""
    program, rows = coverage.program, np.arange(length(batch))
    directions = {
        id(declared): symmetrised(declared, rng.normal(size=array.shape) * min(1, np.ptp(declared.bounds)))
        for declared, array in input_arrays(program, batch)
        if is_real(declared)
    }

    def moved(distances: Array) -> Batch:
        def step(declared: Input, array: Array) -> Array:
            if not is_real(declared):
                return array
            target = array + directions[id(declared)] * per_sample(distances, array)
            return np.where(allowed(declared, target), target, array)

        return map_inputs(program, batch, step)

    before, now = np.zeros(len(rows)), np.full(len(rows), 1e-2)
    first, second = _gaps(coverage, moved(before)), _gaps(coverage, moved(now))
    shapes = list(map(np.shape, first))
    if not first or shapes != list(map(np.shape, second)):
        return None
    # Every watchpoint that can be moved has the same chance, however many iterations it has.
    movable = [np.abs(a - b) > NEGLIGIBLE for a, b in zip(first, second, strict=True)]
    chances = np.hstack([can * rng.random(can.shape) ** can.sum(axis=1, keepdims=True) for can in movable])
    if not chances.any():
        return None
    chosen = rows, chances.argmax(axis=1)
    old, new = np.hstack(first)[chosen], np.hstack(second)[chosen]
    for _ in range(_STEPS):
        with np.errstate(all="ignore"):
            step = np.nan_to_num(new * (now - before) / (old - new), posinf=0, neginf=0).clip(-1e3, 1e3)
        if not step.any():
            break
        before, now, old = now, now + step, new
        again = _gaps(coverage, moved(now))
        if list(map(np.shape, again)) != shapes:
            return None
        new = np.hstack(again)[chosen]
    done = (new == 0) & chances.any(axis=1)
    return select(moved(now), done) if done.any() else None


def _gaps(coverage: Coverage, batch: Batch) -> list[Array]:
    found: list[Array] = []
    accepted = coverage.watch(
        batch, lambda reading: found.append(reading.gaps()), lambda point: point.kind in ("jump", "key")
    )
    return [gaps for gaps in found if gaps.size] if accepted else []
