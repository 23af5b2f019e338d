"""exp(-iH) for terms that do not commute, by the Chebyshev series of eqc.engine.statevector.series.

The recurrence also runs backward, as φₖ₋₁ = φₖ₊₁ - 2Kφₖ, so the gradient stores no intermediate states.
"""

import math

import numpy as np

from eqc.engine.statevector.native.lanes import WIDTH, fma
from eqc.engine.statevector.native.machine import Pointer, as_doubles, inlined, kernel, pasted, shifted
from eqc.engine.statevector.native.records import KernelOp, Workspace
from eqc.engine.statevector.native.sums import add_overlaps, add_sum
from eqc.engine.statevector.native.vectors import zero_like
from eqc.engine.statevector.series import chebyshev
from eqc.portable.precision import LARGEST_NORM

SPARE_STATES = 4

_RADII = (0.5, 1.0, 2.0, 4.0, 6.0, 8.0, 12.0, 16.0, 24.0, 32.0)
_STARTS = tuple(np.cumsum([0, *(len(chebyshev(radius)) for radius in _RADII)]).tolist())
_SERIES = np.concatenate([chebyshev(radius) for radius in _RADII])


@kernel
def _blend(target: Pointer, keep: bool, factor: float, source: Pointer, rows: int) -> None:
    """Add a multiple of the source to the target, or replace the target with it."""
    for row in range(rows):
        target[row] = fma(source[row], factor, target[row] if keep else zero_like(source[row]))


@kernel
def _add_product(
    work: Workspace, op: KernelOp, factor: float, source: Pointer, target: Pointer, tile: int
) -> None:
    for start in range(op.rows // tile):
        add_sum(work, op, 1, factor, source, target, start * tile, (start + 1) * tile)


@kernel
def _recur(
    work: Workspace, op: KernelOp, series: int, scale: float, advance: bool, tile: int
) -> tuple[Pointer, Pointer]:
    """Run the recurrence from the state and give its last two vectors, summing them if `advance`."""
    first, newer, older = _STARTS[series], work.spare, shifted(work.spare, op.rows)
    _blend(newer, False, 1.0, work.state, op.rows)
    _blend(older, False, 0.0, work.state, op.rows)
    if advance:
        _blend(work.state, False, _SERIES[first], newer, op.rows)
    for k in range(first + 1, _STARTS[series + 1]):
        _add_product(work, op, scale if k == first + 1 else 2 * scale, newer, older, tile)
        newer, older = older, newer
        if advance:
            _blend(work.state, True, _SERIES[k], newer, op.rows)
    return newer, older


@pasted
def _pull_back(work: Workspace, op: KernelOp, series: int, scale: float, totals: Pointer, tile: int) -> None:
    """Take the adjoint state back through one step, given the state before that step."""
    first, last = _STARTS[series], _STARTS[series + 1] - 1
    later, earlier = _recur(work, op, series, scale, False, tile)
    newer, older = shifted(work.spare, 2 * op.rows), shifted(work.spare, 3 * op.rows)
    _blend(newer, False, _SERIES[last], work.adjoint, op.rows)
    _blend(older, False, 0.0, work.adjoint, op.rows)
    for k in range(last - 1, first - 1, -1):
        factor = scale if k == first else 2 * scale
        for start in range(op.rows // tile):
            add_overlaps(work, op, 1, factor, newer, earlier, totals, start * tile, (start + 1) * tile)
        _add_product(work, op, -factor, newer, older, tile)
        _blend(older, True, _SERIES[k], work.adjoint, op.rows)
        _add_product(work, op, -factor, earlier, later, tile)
        newer, older, later, earlier = older, newer, earlier, later
    _blend(work.adjoint, False, 1.0, newer, op.rows)


@inlined
def _largest_norm(work: Workspace, op: KernelOp) -> float:
    """A bound on H over the lanes. A lane whose own bound is too large gets NaN, and does not count."""
    largest = 0.0
    for lane in range(WIDTH):
        norm = 0.0
        for position in range(op.first, op.stop):
            norm += abs(as_doubles(shifted(work.angles, work.items[position].slot))[lane])
        if norm <= LARGEST_NORM:
            largest = max(largest, norm)
        else:
            as_doubles(shifted(work.angles, work.items[op.first].slot))[lane] = math.nan
    return largest


@kernel
def evolve(work: Workspace, op: KernelOp, backward: bool, totals: Pointer, tile: int) -> None:
    """Evolve the whole state, in as many equal steps as the norm of H calls for."""
    norm, series = _largest_norm(work, op), 0
    steps = int(norm / _RADII[-1]) + 1
    while series + 1 < len(_RADII) and _RADII[series] * steps < norm:
        series += 1
    scale = 1 / (_RADII[series] * steps)
    for _ in range(steps):
        _recur(work, op, series, -scale if backward else scale, True, min(tile, op.rows))
        if backward:
            _pull_back(work, op, series, scale, totals, min(tile, op.rows))
