"""From the interpreter's steps to a plan's stages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import jax.numpy as jnp
import numpy as np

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
from eqc.engine.plan.unrolled import is_shared
from eqc.interpret.integers import sort_keys
from eqc.interpret.operators import LETTERS, Operator, pauli_strings
from eqc.interpret.tensor import Axis, Tensor, combine, constant, joint_axes, sizes, stack, take
from eqc.interpret.unfold import EduStep, EvolveStep, GateStep, GroupStep, LoopStep, Step, leaf_steps, unfold
from eqc.ir import statements as st
from eqc.ir.gates import Gate, PauliRotation
from eqc.portable.arrays import Array
from eqc.portable.paulis import anticommute, word_of

_MOST_TERMS_COMPARED = 2048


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
                return _evolution_stages(step.statement, operator, self._active(step), self.sample)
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


def _evolution_stages(
    statement: st.Evolve, written: Operator, active: Tensor | None, sample: Axis
) -> tuple[Stage, ...]:
    """One rotation for each term if they commute or a product formula is asked for, or else one stage."""
    operator, count = written.normal_form(), written.letters.shape[0]
    if not count:
        return ()
    exact = len(written.alphabet) <= 1 or _terms_commute(operator, sample)
    slices, order = (1, 1) if exact or not statement.steps else (statement.steps, statement.order)
    angles = combine(lambda _, c: c.real / (slices * order), operator.coefficients)
    if not exact and not statement.steps:
        wires, letters, angles = _merged(operator.wires, operator.letters, angles)
        return (EvolutionStage(GateSite(wires, active), letters, angles),)
    term = Axis("term", count)
    site, letters = GateSite(operator.wires.unpack(term), active), operator.letters.unpack(term)
    angle = angles.reshape(count, 1).unpack(term)
    forth = LoopStage(term, (RotationStage(site, letters, written.alphabet <= {"Z"}, angle, 0),))
    if exact:
        return (forth,)
    body = (forth,) if order == 1 else (forth, replace(forth, backward=True))
    return (LoopStage(Axis("slice", slices), body),)


def _terms_commute(operator: Operator, sample: Axis) -> bool:
    """Whether they are sure to, in every sample and iteration."""
    wires, letters, count = operator.wires, operator.letters, operator.letters.shape[0]
    total = count * np.prod(sizes(joint_axes(wires, letters)))
    if not is_shared(sample, wires, letters) or total > _MOST_TERMS_COMPARED:
        return count == 1
    words = [word_of(string) for string in pauli_strings(wires, letters)]
    iterations = (set(words[first : first + count]) for first in range(0, len(words), count))
    return not any(anticommute(a, b) for terms in iterations for a, b in combinations(terms, 2))


def _merged(wires: Tensor, letters: Tensor, angles: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Fixed strings each once, sorted so that those which flip the same wires stand together."""
    if joint_axes(wires, letters) or not (wires.is_static and letters.is_static):
        return wires, letters, angles
    words = [word_of(string) for string in pauli_strings(wires, letters)]
    row_of = {word: row for row, word in enumerate(words)}
    place_of = {word: place for place, word in enumerate(sorted(row_of))}
    rows, places = [row_of[word] for word in place_of], np.array([place_of[word] for word in words])
    if angles.is_static:
        sums: Array = np.zeros((*sizes(angles.axes), len(rows)))
        np.add.at(sums.T, places, angles.data.T)
    else:
        sums = jnp.zeros((*sizes(angles.axes), len(rows))).at[..., places].add(angles.data)
    return constant(wires.data[rows]), constant(letters.data[rows]), Tensor(sums, angles.axes)
