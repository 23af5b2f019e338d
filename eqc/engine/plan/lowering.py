"""From the interpreter's steps to a plan's stages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from eqc.engine.plan.gates import gate_stages
from eqc.engine.plan.grouping import has_uniform_basis
from eqc.engine.plan.hamiltonians import evolution_stages
from eqc.engine.plan.stages import GateSite, LoopStage, Stage, inverse, is_diagonal
from eqc.interpret.integers import sort_keys
from eqc.interpret.tensor import Axis, Tensor, combine, take
from eqc.interpret.unfold import EduStep, EvolveStep, GateStep, GroupStep, LoopStep, Step


@dataclass(frozen=True)
class Lowering:
    qubits: int
    safe_on_padding: frozenset[GateStep]
    orders: tuple[tuple[Axis, Tensor], ...] = ()
    """For each sorted loop around the steps, outermost first, the element that runs at each position."""

    def stages(self, steps: Sequence[Step]) -> tuple[Stage, ...]:
        """Prepared amplitudes are left out: they are the plan's initial state."""
        return tuple(stage for step in _ungrouped(steps) for stage in self._lowered(step))

    def _lowered(self, step: Step) -> Sequence[Stage]:
        match step:
            case GateStep():
                site = GateSite(self._ordered(step.wires), self._active(step), step in self.safe_on_padding)
                return gate_stages(step.gate, site, self._ordered(step.angles))
            case EvolveStep():
                return evolution_stages(step.statement, step.operator.map(self._ordered), self._active(step))
            case EduStep():
                basis = self.stages(step.basis)
                return (*basis, *self.stages(step.diagonal), *inverse(basis))
            case LoopStep() if step.axis.size:
                return self._with_shared_basis(step) or self._loop(step)
        return ()

    def _active(self, step: GateStep | EvolveStep) -> Tensor | None:
        return step.active and self._ordered(step.active)

    def _ordered(self, tensor: Tensor) -> Tensor:
        """The tensor in the running order of the loops around it."""
        for axis, order in self.orders:
            if axis in tensor.axes:
                tensor = take(tensor.pack([axis]), [order])
        return tensor

    def _loop(self, loop: LoopStep) -> tuple[Stage, ...]:
        body = self.stages(loop.body)
        if loop.keys and not is_diagonal(body):
            parts = [part for key in loop.keys for part in sort_keys(key)]
            keys = [self._ordered(key).pack([loop.axis]) for key in reversed(parts)]
            order = combine(lambda xp, *keys: xp.lexsort(xp.broadcast_arrays(*keys)), *keys)
            inside = replace(self, orders=(*self.orders, (loop.axis, order.unpack(loop.axis))))
            body = inside.stages(loop.body)
        return (LoopStage(loop.axis, body),) if body else ()

    def _with_shared_basis(self, loop: LoopStep) -> tuple[Stage, ...]:
        """EDUs with one basis V are V on every wire, all the diagonals, and V† on every wire.

        That is because V†V cancels between any two of them, and on the wires that none touches.
        """
        body = list(_ungrouped(loop.body))
        edu = body[0] if len(body) == 1 else None
        if not isinstance(edu, EduStep) or not has_uniform_basis(edu.statement):
            return ()
        gates = [gate for gate in edu.basis[: len(edu.basis) // 2] if isinstance(gate, GateStep)]
        if any(loop.axis in gate.angles.axes for gate in gates):
            return ()
        wire = Axis("wire", self.qubits)
        every_wire = Tensor(np.arange(self.qubits)[:, None], (wire,))
        basis = (
            LoopStage(wire, self.stages([replace(gate, wires=every_wire, active=None) for gate in gates])),
        )
        diagonals = self._loop(replace(loop, body=edu.diagonal))
        return (*basis, *diagonals, *inverse(basis)) if basis[0].body else diagonals


def _ungrouped(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield from _ungrouped(step.body) if isinstance(step, GroupStep) else (step,)
