"""From the IR's steps to a plan's stages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from operator import or_

import jax.numpy as jnp
import numpy as np

from eqc.engine.grouping import has_uniform_basis
from eqc.engine.plan import Evolve, Local, Loop, Spin, Stage, Turn, inverse, is_diagonal
from eqc.ir.gates import Turn as GateTurn
from eqc.ir.operators import LETTERS, Operator
from eqc.ir.samples import PRESENT
from eqc.ir.scope import Scope
from eqc.ir.sets import GraphSet
from eqc.ir.tensor import Axis, Tensor, combine, constant, stack, take, where
from eqc.ir.unfold import EduStep, EvolveStep, GateStep, GroupStep, LoopStep, Step

_MOST_TERMS_COMPARED = 2048


@dataclass(frozen=True)
class Lowering:
    scope: Scope
    orders: tuple[tuple[Axis, Tensor], ...] = ()
    """For each sorted loop around the steps, outermost first, the element that runs at each position."""

    def stages(self, steps: Sequence[Step]) -> tuple[Stage, ...]:
        """Prepared amplitudes are left out: they are the plan's initial state."""
        return tuple(stage for step in _ungrouped(steps) for stage in self._lowered(step))

    def _lowered(self, step: Step) -> Sequence[Stage]:
        match step:
            case GateStep():
                return self._gate(step)
            case EvolveStep():
                return self._evolution(step)
            case EduStep():
                basis = self.stages(step.basis)
                return (*basis, *self.stages(step.diagonal), *inverse(basis))
            case LoopStep() if step.axis.size:
                return self._with_shared_basis(step) or self._loop(step)
        return ()

    def _ordered(self, tensor: Tensor) -> Tensor:
        for axis, order in self.orders:
            if axis in tensor.axes:
                tensor = take(tensor.pack([axis]), [order])
        return tensor

    def _loop(self, loop: LoopStep) -> tuple[Stage, ...]:
        body = self.stages(loop.body)
        if loop.keys and not is_diagonal(body):
            keys = [self._ordered(key).pack([loop.axis]) for key in reversed(loop.keys)]
            order = combine(lambda xp, *keys: xp.lexsort(xp.broadcast_arrays(*keys)), *keys)
            body = replace(self, orders=(*self.orders, (loop.axis, order.unpack(loop.axis)))).stages(
                loop.body
            )
        return (Loop(loop.axis, body),) if body else ()

    def _with_shared_basis(self, loop: LoopStep) -> tuple[Stage, ...]:
        """EDUs with one basis V are V on every wire, all the diagonals, and V† on every wire.

        That is because V†V cancels between any two of them, and on the wires that none touches.
        """
        edu, *others = [*_ungrouped(loop.body)] or [loop]
        if others or not isinstance(edu, EduStep) or not has_uniform_basis(edu.statement):
            return ()
        gates = [gate for gate in edu.basis[: len(edu.basis) // 2] if isinstance(gate, GateStep)]
        if any(loop.axis in gate.angles.axes for gate in gates):
            return ()
        wire = Axis("wire", self.scope.qubits)
        every_wire = Tensor(np.arange(self.scope.qubits)[:, None], (wire,))
        basis = (Loop(wire, self.stages([replace(gate, wires=every_wire, active=None) for gate in gates])),)
        diagonals = self._loop(replace(loop, body=edu.diagonal))
        return (*basis, *diagonals, *inverse(basis)) if basis[0].body else diagonals

    def _gate(self, step: GateStep) -> list[Stage]:
        bits = combine(lambda _, wires: 1 << wires, step.wires)
        bits = self._ordered(where(step.active, bits, constant(0)) if step.active else bits)
        angles = self._ordered(step.angles)
        # Angles that come from padding itself need not be finite.
        harmless = self.scope.sample not in angles.axes and self._is_off_only_on_padding(step)

        @cache
        def mask(chosen: tuple[int, ...]) -> Tensor:
            return (
                combine(lambda _, b: reduce(or_, (b[..., k] for k in chosen)), bits)
                if chosen
                else constant(0)
            )

        @cache
        def wire(place: int) -> Tensor:
            return self._ordered(take(step.wires, [constant(place)]))

        def local_to(place: int, letter: int) -> Local:
            return Local(wire(place), constant(letter), harmless)

        @cache
        def halved(scale: float, fixed: bool) -> Tensor:
            return constant([scale / 2]) if fixed else combine(lambda _, a: scale / 2 * a, angles)

        def lowered(turn: GateTurn) -> Stage:
            sizes, negated = halved(abs(turn.scale), not turn.slots), turn.scale < 0
            x, z = ([mask(_places(word, letters)) for word in turn.words] for letters in ("XY", "ZY"))
            if len(turn.words) == 1:
                word, column = turn.words[0], (*turn.slots, 0)[0]
                place, *others = _places(word, "XYZ")
                local = None if others else local_to(place, LETTERS.index(word[place]))
                return Turn(x[0], z[0], not _places(word, "XY"), local, sizes, column, negated)
            if turn.slots != tuple(range(sizes.shape[0])):
                sizes = combine(lambda _, a: a[..., list(turn.slots)], sizes)
            if turn.words == ("X", "Y", "Z"):
                return Spin(x[0], local_to(0, 0), sizes, negated)
            return Evolve(stack(x), stack(z), sizes, negated)

        return [lowered(turn) for turn in step.gate.turns if set("".join(turn.words)) != {"I"}]

    def _is_off_only_on_padding(self, step: GateStep) -> bool:
        """Whether the gate's only condition is that a node or edge exists, and it is on that one's wires."""
        if not step.active or not step.wires.is_static or step.wires.axes[-1:] != step.active.axes[1:]:
            return False
        for name, numbers in self.scope.registers().items():
            for k, dim in enumerate(self.scope.program.registers[name].dims):
                if (
                    isinstance(dim, GraphSet)
                    and step.active.data is self.scope.graph_entry(dim, PRESENT).data
                ):
                    owners = np.full(self.scope.qubits, -1)
                    owners[numbers] = np.indices(numbers.shape)[k]
                    if (owners[step.wires.data] == np.arange(step.active.axes[1].size)[:, None]).all():
                        return True
        return False

    def _evolution(self, step: EvolveStep) -> tuple[Stage, ...]:
        operator, slices = step.operator, step.statement.steps
        weights, x, z = operator.bit_strings()
        if step.active:
            x, z = (where(step.active, mask, constant(0)) for mask in (x, z))
        weights, x, z = (self._ordered(t) for t in (combine(lambda _, w: w.real, weights), x, z))
        if not weights.shape[0]:
            return ()
        if _commutes(operator):
            return (self._term_by_term(operator, weights, x, z),)
        if not slices:
            return (Evolve(*_merged(x, z, weights)),)
        order = step.statement.order
        there = self._term_by_term(operator, combine(lambda _, w: w / (slices * order), weights), x, z)
        return (Loop(Axis("slice", slices), (there, replace(there, backward=True))[:order]),)

    def _term_by_term(self, operator: Operator, weights: Tensor, x: Tensor, z: Tensor) -> Loop:
        term, letters, local = Axis("term", weights.shape[0]), operator.letters, None
        if letters.is_static and ((letters.data != 0).sum(axis=-1) <= 1).all():
            wire = combine(lambda _, w, k: (w * (k != 0)).sum(axis=-1), operator.wires, letters)
            letter = combine(lambda _, k: k.sum(axis=-1), letters)
            local = Local(self._ordered(wire).unpack(term), self._ordered(letter).unpack(term))
        angles, diagonal = weights.reshape(term.size, 1).unpack(term), letters_in(operator) <= {3}
        return Loop(term, (Turn(x.unpack(term), z.unpack(term), diagonal, local, angles, 0),))


def _ungrouped(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield from _ungrouped(step.body) if isinstance(step, GroupStep) else (step,)


def _places(word: str, letters: str) -> tuple[int, ...]:
    return tuple(k for k, letter in enumerate(word) if letter in letters)


def letters_in(operator: Operator) -> set[int]:
    """Which of X (1), Y (2) and Z (3) the operator may contain."""
    return set(np.unique(operator.letters.data).tolist()) - {0} if operator.letters.is_static else {1, 2, 3}


def _merged(x: Tensor, z: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Fixed words each once, and sorted, which brings together those that move amplitudes alike."""
    if x.axes or not x.is_static:
        return x, z, weights
    words, places = np.unique(np.stack([x.data, z.data], axis=-1), axis=0, return_inverse=True)
    sums = jnp.zeros((*weights.data.shape[:-1], len(words))).at[..., places.ravel()].add(weights.data)
    return constant(words[:, 0]), constant(words[:, 1]), Tensor(sums, weights.axes)


def _commutes(operator: Operator) -> bool:
    """Whether the terms are sure to commute, in every sample and iteration."""
    if len(letters_in(operator)) <= 1 or operator.letters.shape[0] == 1:
        return True
    _, x, z = (
        operator.bit_strings() if operator.wires.is_static and operator.letters.is_static else (None,) * 3
    )
    if x is None or z is None or x.data.size > _MOST_TERMS_COMPARED:
        return False
    clashes = np.bitwise_count(x.data[..., None] & z.data[..., None, :])
    return not ((clashes + clashes.swapaxes(-1, -2)) & 1).any()
