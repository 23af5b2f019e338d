"""Cones as the samples of a narrow plan, which the state-vector method runs."""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.method import Workload
from eqc.engine.plan.factors import factor_rows
from eqc.engine.plan.stages import (
    AxisAngleStage,
    CircuitPlan,
    EvolutionStage,
    GateSite,
    LoopStage,
    ReadGroup,
    RotationStage,
    Stage,
    StateFactor,
)
from eqc.engine.statevector.method import StateVectorMethod
from eqc.interpret.tensor import Axis, Tensor, constant
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch

_NO_READS = ReadGroup(*[constant(np.zeros((0, 1), int))] * 2)


@dataclass(frozen=True)
class ConeBatch:
    tables: Batch
    """Those of `tables`, with a leading axis that has the samples or, if they share their cones, length 1."""
    qubits: int
    alike: bool
    """Whether the cones have one shape. Kernels then schedule it once, and run small ones side by side."""

    @property
    def reads(self) -> tuple[int, int]:
        """The number of cones, and of reads in each."""
        return self.tables["reads"].shape[1], self.tables["reads"].shape[2]

    @property
    def steps(self) -> int:
        return max((part["slots"].shape[2] for part in self.tables["steps"].values()), default=0)

    def run(self, workload: Workload, plan: CircuitPlan, angles: Array, weights: Array | None) -> Array:
        """For each sample, all the cones' reads, or with `weights` for those, each cone's weighted sum."""
        samples, (cones, reads) = plan.sample.size, self.reads
        layout = _Layout(samples, cones, Axis("sample", samples * cones), self.alike)
        if weights is None and reads == 1:
            # A single sum gets its gradient from the same pass.
            weights = np.ones((samples, cones))
        codes = layout.structure(self.tables["reads"])
        group = ReadGroup(*_wires_and_letters(codes))
        narrow = CircuitPlan(
            layout.axis,
            self.qubits,
            tuple(_factor(plan, int(k), part, layout) for k, part in self.tables["prepared"].items()),
            self._stages(angles, layout),
            (group,) if self.alike else (_NO_READS, group),
            None if weights is None else layout.values(weights.reshape(samples, cones, reads)),
            (),
        )
        results = StateVectorMethod().run(replace(workload, qubits=self.qubits), narrow)
        return results.expectations.reshape(samples, -1)

    def _stages(self, angles: Array, layout: "_Layout") -> tuple[Stage, ...]:
        """One loop over the steps. Its body has a stage of each kind, and all but one of them are off."""
        step, body = Axis("step", self.steps), list[Stage]()
        for kind, part in self.tables["steps"].items():
            own = layout.values(_gathered(angles, part["slots"]) * part["signs"]).unpack(step)
            codes = part["codes"] if kind == "evolutions" else part["codes"][..., 0, :]
            wires, letters = _wires_and_letters(layout.structure(codes).unpack(step))
            if kind == "rotations":
                body.append(RotationStage(GateSite(wires, None), letters, False, own, 0))
            elif kind == "axis_angles":
                body.append(
                    AxisAngleStage(GateSite(wires, Tensor(letters.data[..., 0] > 0, letters.axes)), own)
                )
            else:
                body.append(EvolutionStage(GateSite(wires, None), letters, own))
        return (LoopStage(step, tuple(body)),) if body else ()


@dataclass(frozen=True)
class _Layout:
    """From tables that lead with samples and cones, to tensors along the one axis that has both."""

    samples: int
    cones: int
    axis: Axis
    alike: bool

    def values(self, table: Array) -> Tensor:
        spread = jnp.broadcast_to(table, (self.samples, self.cones, *table.shape[2:]))
        return Tensor(spread.reshape(self.axis.size, *table.shape[2:]), (self.axis,))

    def structure(self, table: Array) -> Tensor:
        if self.alike:
            return constant(table[0, 0].astype(np.int32))
        # XLA would take seconds to fold what follows into constants.
        return self.values(jax.lax.optimization_barrier(table).astype(np.int32))


def _wires_and_letters(codes: Tensor) -> tuple[Tensor, Tensor]:
    return Tensor(codes.data >> 2, codes.axes), Tensor(codes.data & 3, codes.axes)


def _gathered(table: Array, positions: Array) -> Array:
    """Entries of each sample's row, at positions that are its own or that all samples share."""
    if len(positions) == 1:
        return jnp.asarray(table).at[:, positions[0]].get(mode="promise_in_bounds")
    return jax.vmap(lambda row, own: row.at[own].get(mode="promise_in_bounds"))(table, positions)


def _factor(plan: CircuitPlan, number: int, part: Batch, layout: _Layout) -> StateFactor:
    site, amplitudes = factor = plan.initial[number]
    entry, points = Axis("entry", part["points"].shape[2]), part["points"]

    def at_points(tensor: Tensor) -> Array:
        table = factor_rows(factor, tensor, plan.sample)
        return _gathered(jnp.broadcast_to(table, (layout.samples, *table.shape[1:])), jnp.maximum(points, 0))

    active = layout.values(at_points(site.active or constant(True)) & (points >= 0))
    wires = layout.structure(part["wires"])
    own = GateSite(wires.unpack(entry), active.unpack(entry))
    return StateFactor(own, layout.values(at_points(amplitudes)).unpack(entry))
