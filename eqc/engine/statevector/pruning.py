"""Dropping the gates that cannot reach a measurement, and the wires that only those use.

The native executor prunes each sample's ops inside its kernel. The array executor has one program for the
whole batch, so it prunes the plan, where that has the same wires for every sample.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from eqc.engine.plan.stages import (
    AxisAngleStage,
    CircuitPlan,
    GateSite,
    LoopStage,
    ReadGroup,
    Stage,
    StateFactor,
    string_tensors,
)
from eqc.engine.plan.unrolled import UnrolledPlan, is_shared
from eqc.engine.statevector.light_cone import mark_light_cone
from eqc.interpret.tensor import Axis, Tensor, anywhere, both, sizes, take
from eqc.portable.arrays import Array


def pruned(plan: CircuitPlan) -> CircuitPlan:
    rows, (read, *traced) = UnrolledPlan(plan), plan.reads
    prepared = [factor.site.wires for factor in plan.initial]
    is_fixed = is_shared(plan.sample, *string_tensors(plan.stages), *prepared)
    if plan.probabilities or traced or not (len(rows) and is_fixed):
        return plan
    masks = _masks(rows.wires[0], rows.letters[0]) * rows.may_act.any(axis=0)
    steps = np.bitwise_or.reduceat(masks, np.flatnonzero(np.diff(rows.exponents, prepend=-1))).tolist()
    cone = mark_light_cone(steps, len(steps), int(np.bitwise_or.reduce(_masks(*(t.data for t in read)))))
    kept = {wire for wire in range(plan.qubits) if cone >> wire & 1}
    kept = kept.union(*(wires.data.ravel().tolist() for wires in prepared)) or {0}
    numbers = np.maximum(np.isin(np.arange(plan.qubits), list(kept)).cumsum() - 1, 0)

    def renumbered(wires: Tensor) -> Tensor:
        return Tensor(numbers[wires.data], wires.axes)

    matters, sites = np.array(steps)[rows.exponents] != 0, dict[GateSite, GateSite]()
    matters = matters[np.lexsort((rows.places, rows.leaf_numbers))]
    alive = np.split(matters, np.bincount(rows.leaf_numbers).cumsum()[:-1])
    leaves = iter(zip(alive, (loops for _, loops in rows.leaves), strict=True))

    def cut(stages: tuple[Stage, ...]) -> Iterator[tuple[Stage, list[Tensor]]]:
        """Each stage that is left, with the iterations in which each of its leaves matters."""
        for stage in stages:
            if isinstance(stage, LoopStage):
                if left := list(cut(stage.body)):
                    ons = [on for _, each in left for on in each]
                    used = np.any([anywhere(on, [stage.axis]).data for on in ons], axis=0)
                    yield _shortened(replace(stage, body=tuple(part for part, _ in left)), used), ons
                continue
            flags, loops = next(leaves)
            on = Tensor(flags.reshape(*sizes(loops), -1).any(axis=-1)).unpack(*loops)
            if not on.data.any():
                continue
            site = sites.setdefault(stage.site, replace(stage.site, wires=renumbered(stage.site.wires)))
            if len(kept) < plan.qubits and not on.data.all():
                site = GateSite(site.wires, on if site.safe_on_padding else both(site.active, on))
            yield replace(stage, site=site), [on]

    return replace(
        plan,
        qubits=len(kept),
        initial=tuple(StateFactor(replace(s, wires=renumbered(s.wires)), given) for s, given in plan.initial),
        stages=tuple(stage for stage, _ in cut(plan.stages)),
        reads=(ReadGroup(renumbered(read.wires), read.letters),),
    )


def _masks(wires: Array, letters: Array) -> Array:
    return np.bitwise_or.reduce((letters != 0).astype(np.int64) << wires, axis=-1)


def _shortened(loop: LoopStage, used: Array) -> LoopStage:
    """With only those iterations."""
    if used.all():
        return loop
    axis = Axis(loop.axis.name, int(used.sum()), loop.axis.age)

    @cache
    def tensor(old: Tensor) -> Tensor:
        return (
            take(old.pack([loop.axis]), [Tensor(np.flatnonzero(used), (axis,))])
            if loop.axis in old.axes
            else old
        )

    @cache
    def site(old: GateSite) -> GateSite:
        return replace(old, wires=tensor(old.wires), active=old.active and tensor(old.active))

    def stage(old: Stage) -> Stage:
        if isinstance(old, LoopStage):
            return replace(old, body=tuple(map(stage, old.body)))
        old = replace(old, site=site(old.site), angles=tensor(old.angles))
        return old if isinstance(old, AxisAngleStage) else replace(old, letters=tensor(old.letters))

    return LoopStage(axis, tuple(map(stage, loop.body)), loop.backward)
