"""From the interpreter's steps to a plan's stages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from eqc.engine.plan.evolutions import evolution_stages
from eqc.engine.plan.rewrites import has_uniform_basis, register_of_ends
from eqc.engine.plan.stages import (
    AxisAngleStage,
    EvolutionStage,
    GateSite,
    LoopStage,
    RotationStage,
    Stage,
    inverse,
    is_diagonal,
)
from eqc.interpret.integers import sort_keys
from eqc.interpret.operators import LETTERS
from eqc.interpret.tensor import Axis, Tensor, combine, constant, joint_axes, stack, take
from eqc.interpret.unfold import EduStep, EvolveStep, GateStep, GroupStep, LoopStep, Step, leaf_steps, unfold
from eqc.ir.expressions import MAIN
from eqc.ir.gates import Gate, PauliRotation


@dataclass(frozen=True)
class Lowering:
    sample: Axis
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
                return _gate_stages(step.gate, site, self._ordered(step.angles))
            case EvolveStep():
                operator = step.operator.map(self._ordered)
                return evolution_stages(step.statement, operator, self._active(step), self.sample)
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
        """EDUs with one basis V are V on every possible end, all the diagonals, and then every V†.

        That is because V†V cancels between any two of them, and on the ends that none touches.
        """
        body = list(_ungrouped(loop.body))
        edu = body[0] if len(body) == 1 else None
        if not isinstance(edu, EduStep) or edu.is_controlled or not has_uniform_basis(edu.statement):
            return ()
        if edu.scope.circuit != MAIN:  # its scope has the axes of the call, and not that of the runs
            return ()
        statement, every_end = edu.statement, np.arange(self.qubits)
        if dims := len(statement.ends[0].type.dims):
            wires = edu.scope.wires(register_of_ends(statement) or "")
            every_end = wires.reshape(-1, *wires.shape[-dims:])
        end = Axis("end", len(every_end))
        steps = unfold(statement.basis, edu.scope.bind({statement.basis_name: Tensor(every_end, (end,))}))
        gates = [gate for gate in leaf_steps(steps) if isinstance(gate, GateStep)]
        if any(loop.axis in joint_axes(gate.angles, gate.wires) for gate in gates):
            return ()
        basis = LoopStage(end, self.stages([_always_active(step) for step in steps]))
        diagonals = self._loop(replace(loop, body=edu.diagonal))
        return (basis, *diagonals, *inverse((basis,))) if basis.body else diagonals


def _always_active(step: Step) -> Step:
    if isinstance(step, LoopStep):
        return replace(step, body=tuple(map(_always_active, step.body)))
    return replace(step, active=None) if isinstance(step, GateStep) else step


def _ungrouped(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield from _ungrouped(step.body) if isinstance(step, GroupStep) else (step,)


def _gate_stages(gate: Gate, site: GateSite, angles: Tensor) -> list[Stage]:
    """Stages with equal angles or letters get the same tensor, which an executor then stores only once."""

    @cache
    def halved(scale: float, fixed: bool) -> Tensor:
        return constant([scale / 2]) if fixed else combine(lambda _, a: scale / 2 * a, angles)

    return [
        _rotation_stage(rotation, site, halved(abs(rotation.scale), not rotation.slots))
        for rotation in gate.rotations
        if set("".join(rotation.words)) != {"I"}
    ]


def _rotation_stage(rotation: PauliRotation, site: GateSite, angles: Tensor) -> Stage:
    words, slots, negated = rotation.words, rotation.slots, rotation.scale < 0
    if len(words) == 1:
        is_diagonal = set(words[0]) <= set("IZ")
        return RotationStage(site, _letters(words[0]), is_diagonal, angles, slots[0] if slots else 0, negated)
    if slots != tuple(range(angles.shape[0])):
        angles = combine(lambda _, a: a[..., list(slots)], angles)
    if words == ("X", "Y", "Z"):
        return AxisAngleStage(site, angles, negated)
    return EvolutionStage(site, stack([_letters(word) for word in words]), angles, negated)


@cache
def _letters(word: str) -> Tensor:
    return constant([LETTERS.index(letter) for letter in word])
