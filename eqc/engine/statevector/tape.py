"""A plan unrolled into the tables that a kernel reads.

The tape is data, not code, so neither JAX nor Numba compiles more for a deeper circuit. Its rows are
the same for every sample, and point into the sample's own rows of angles and of words.
"""

from functools import cache
from math import prod

import numpy as np

from eqc.engine.plan.stages import AxisAngleStage, CircuitPlan, EvolutionStage, LeafStage, leaves
from eqc.engine.plan.unrolled import SampleTable, running_rows
from eqc.engine.statevector import tape_rows
from eqc.engine.statevector.layout import letters_of, read_masks, word_masks
from eqc.engine.statevector.tape_rows import TapeRow
from eqc.interpret.tensor import Axis, Tensor, constant, flat, sizes
from eqc.portable.arrays import Array


class Tape:
    """The TapeRows, each slot's role, and the tables of each sample's angles and words."""

    def __init__(self, plan: CircuitPlan) -> None:
        self.angles, self.words = SampleTable(plan.sample), SampleTable(plan.sample)
        self._masks = cache(word_masks)  # so that a stage and its inverse share their words
        self._roles: list[tuple[Tensor, int]] = []
        for angles in sorted((leaf.angles for leaf in leaves(plan.stages)), key=self.angles.origin):
            self.angles.places(angles)
        parts = [running_rows(plan.stages, self._leaf, np.zeros((0, len(TapeRow._fields)), np.int64))]
        next_slot = self.angles.width
        for x, z in read_masks(plan):
            slots = constant(next_slot + np.arange(x.shape[0]))
            parts.append(self._rows(tape_rows.READ, x, z, slots, False, ()))
            next_slot += x.shape[0]
        self.rows = np.concatenate(parts)
        self.roles = np.full(self.angles.width, tape_rows.PLAIN_SLOT, np.int64)
        for slots, role in self._roles:
            self.roles[slots.data] = role
        self.kept_slots = self._drop_idle()
        """Which columns of `angles` the slots are, or None for all."""

    def _drop_idle(self) -> Array | None:
        """Leave out the gates that are off in every sample, and their angles if those are the most."""
        kind, x, z, own, _, _ = self.rows.T
        self.rows = self.rows[(x != 0) | (z != 0) | (own >= 0) | (kind >= tape_rows.EVOLVE)]
        kind, _, _, _, slot, _ = self.rows.T
        vectors = slot[kind == tape_rows.AXIS_ANGLE, None] + np.arange(3)
        kept = np.union1d(slot[kind < tape_rows.EVOLVE], vectors)
        if not 0 < 2 * len(kept) < len(self.roles):
            return None
        slot[:] = np.where(
            kind == tape_rows.READ, slot - len(self.roles) + len(kept), kept.searchsorted(slot)
        )
        self.roles = self.roles[kept]
        return kept

    def _leaf(self, stage: LeafStage, loops: tuple[Axis, ...]) -> Array:
        slots, (x, z) = self.angles.places(stage.angles), self._masks(stage.site, letters_of(stage))
        if isinstance(stage, EvolutionStage):
            terms = self._rows(tape_rows.TERM, x, z, slots, stage.negated, loops)
            end = TapeRow(tape_rows.EVOLVE, 0, 0, -1, 0, 0)
            return np.concatenate([terms, np.broadcast_to(end, (*sizes(loops), 1, len(end)))], axis=-2)
        if isinstance(stage, AxisAngleStage):
            kind, role, column = tape_rows.AXIS_ANGLE, tape_rows.AXIS_ANGLE_SLOT, 0
        else:
            kind, role, column = tape_rows.ROTATION, tape_rows.ROTATION_SLOT, stage.column
        slot = Tensor(slots.data[..., column], slots.axes)
        self._roles.append((slot, role))
        return self._rows(kind, x, z, slot, stage.negated, loops)

    def _rows(
        self, kind: int, x: Tensor, z: Tensor, slots: Tensor, negated: bool, loops: tuple[Axis, ...]
    ) -> Array:
        own = constant(-1)
        if not (x.is_static and z.is_static):
            x, z, own = constant(0), constant(0), self.words.places(x, z)
        shape = (*sizes(loops), prod(slots.shape))
        columns = constant(kind), x, z, own, slots, constant(int(negated))
        return np.stack([np.broadcast_to(flat([c]).over(loops), shape) for c in columns], axis=-1)
