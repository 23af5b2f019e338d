"""A plan unrolled into rows that point into each sample's tables of codes and of complex numbers.

Nothing is spread over loops that it does not vary along, so a weight that gates share keeps one slot.
"""

import hashlib
from functools import cache
from math import sqrt

import numpy as np

from eqc.engine.network import gate_numbers
from eqc.engine.network.tape_rows import MATRIX, READ, ROTATION, STATE, TapeRow, Z
from eqc.engine.plan.stages import (
    AxisAngleStage,
    CircuitPlan,
    EvolutionStage,
    GateSite,
    LeafStage,
    RotationStage,
)
from eqc.engine.plan.unrolled import SampleTable, running_rows
from eqc.interpret.tensor import Axis, Tensor, combine, constant, joint_axes, sizes, where
from eqc.portable.arrays import Array, namespace

_Z = constant([Z])


class Tape:
    """`dense_wires` is the most wires of any `evolve` whose terms do not commute.

    A tape that is only to be costed can `assume_active` the gates whose conditions are traced.
    """

    def __init__(self, plan: CircuitPlan, dense_wires: int, assume_active: bool = False) -> None:
        self.samples, self.wires, self.reads = plan.sample.size, plan.qubits, plan.read_count
        self._sample, self._dense_wires, self._assume_active = plan.sample, dense_wires, assume_active
        self._codes, self._numbers = SampleTable(plan.sample), SampleTable(plan.sample)
        self._numbers.places(constant([1, sqrt(0.5)]), constant([0, sqrt(0.5)]))
        self._code_places, self._slots = cache(self._new_codes), cache(self._new_slots)
        self._turns, self._axis_angle = cache(gate_numbers.turns), cache(gate_numbers.axis_angle)
        states = [self._state(*factor) for factor in plan.initial]
        gates = running_rows(plan.stages, self._leaf, np.zeros((0, len(TapeRow._fields)), np.int32))
        self.rows = np.concatenate([*states, gates, *self._reads(plan)])
        self.slots = self._numbers.width
        self.digest = hashlib.sha256(self.rows.tobytes() + f"{self.wires} {self.slots}".encode()).digest()

    @property
    def has_known_codes(self) -> bool:
        return all(column.is_static for column in self._codes.columns)

    def codes(self) -> Array:
        """A row for each sample, or one for them all."""
        columns = self._codes.columns
        rows = self.samples if self._sample in joint_axes(*columns) else 1
        xp = namespace(*(column.data for column in columns))
        parts = [xp.broadcast_to(column.data, (rows, *column.shape)) for column in columns]
        return xp.concatenate([np.zeros((rows, 0), np.int32), *parts], axis=1)

    def numbers(self, real: type) -> Array:
        """A row for each sample, with real and imaginary parts in turn."""
        return self._numbers.joined(real)

    def _new_codes(self, site: GateSite, letters: Tensor) -> Tensor:
        codes = combine(lambda _, wires, letters: (4 * wires + letters).astype(np.int32), site.wires, letters)
        if site.active and (site.active.is_static or not self._assume_active):
            codes = where(site.active, codes, constant(np.int32(0)))
        return self._codes.places(codes)

    def _new_slots(self, numbers: Tensor) -> Tensor:
        return self._numbers.places(
            *(Tensor(x, numbers.axes) for x in (numbers.data.real, numbers.data.imag))
        )

    def _state(self, site: GateSite, amplitudes: Tensor) -> Array:
        codes, slots = self._code_places(site, _Z), self._slots(amplitudes)
        rows = _rows(STATE, slots, 0, False, codes, joint_axes(codes, slots))
        return rows.reshape(-1, rows.shape[-1])

    def _reads(self, plan: CircuitPlan) -> list[Array]:
        """A read's slot is its position among the results."""
        groups, first = [], 0
        for wires, letters in plan.reads:
            read = Axis("read", letters.shape[0])
            codes = self._code_places(GateSite(wires, None), letters).unpack(read)
            positions = Tensor(first + np.arange(read.size)[:, None], (read,))
            groups.append(_rows(READ, positions, 0, False, codes, (read,))[:, 0])
            first += read.size
        return groups

    def _leaf(self, stage: LeafStage, loops: tuple[Axis, ...]) -> Array:
        match stage:
            case RotationStage():
                slots = self._slots(self._turns(stage.angles))
                codes = self._code_places(stage.site, stage.letters)
                return _rows(ROTATION, slots, stage.column, stage.negated, codes, loops)
            case AxisAngleStage():
                site, matrices = stage.site, self._axis_angle(stage.angles)
            case EvolutionStage():
                site, matrices = gate_numbers.evolution(stage, self._dense_wires, idle=self.wires)
        return _rows(MATRIX, self._slots(matrices), 0, stage.negated, self._code_places(site, _Z), loops)


def _rows(
    kind: int, slots: Tensor, column: int, inverted: bool, codes: Tensor, loops: tuple[Axis, ...]
) -> Array:
    rows = np.empty((*sizes(loops), 1, len(TapeRow._fields)), np.int32)
    first_code = codes.over(loops)[..., :1] if codes.shape[0] else 0
    for k, values in enumerate(
        (kind, slots.over(loops)[..., column, None], inverted, first_code, codes.shape[0])
    ):
        rows[..., k] = values
    return rows
