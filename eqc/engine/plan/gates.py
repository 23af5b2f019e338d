"""A gate as a plan's stages, from the turns in its record."""

from collections.abc import Callable
from functools import cache, reduce
from operator import or_

import numpy as np

from eqc.engine.plan.stages import Evolve, Local, Spin, Stage, Turn
from eqc.interpret.operators import LETTERS
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Tensor, combine, constant, stack, take, where
from eqc.interpret.unfold import GateStep
from eqc.ir.gates import PauliRotation as GateTurn
from eqc.ir.program import PRESENT
from eqc.ir.sets import GraphSet


def gate_stages(step: GateStep, scope: Scope, ordered: Callable[[Tensor], Tensor]) -> list[Stage]:
    """`ordered` puts a tensor in the running order of the loops around the gate."""
    gate = _Gate(step, scope, ordered)
    return [gate.stage(turn) for turn in step.gate.rotations if set("".join(turn.words)) != {"I"}]


class _Gate:
    """Its turns share their tensors where they can, and so their memory and work."""

    def __init__(self, step: GateStep, scope: Scope, ordered: Callable[[Tensor], Tensor]) -> None:
        bits = combine(lambda _, wires: 1 << wires, step.wires)
        self._bits = ordered(where(step.active, bits, constant(0)) if step.active else bits)
        self._angles = ordered(step.angles)
        # Angles that come from padding itself need not be finite.
        self._harmless = scope.sample not in self._angles.axes and _is_off_only_on_padding(step, scope)
        self._wire = cache(lambda place: ordered(take(step.wires, [constant(place)])))
        self._mask, self._halved = cache(self._new_mask), cache(self._new_halved)

    def stage(self, turn: GateTurn) -> Stage:
        angles, negated = self._halved(abs(turn.scale), not turn.slots), turn.scale < 0
        x, z = ([self._mask(_places(word, letters)) for word in turn.words] for letters in ("XY", "ZY"))
        if len(turn.words) == 1:
            word, column = turn.words[0], (*turn.slots, 0)[0]
            place, *others = _places(word, "XYZ")
            local = None if others else self._local(place, word[place])
            return Turn(x[0], z[0], not _places(word, "XY"), local, angles, column, negated)
        if turn.slots != tuple(range(angles.shape[0])):
            angles = combine(lambda _, a: a[..., list(turn.slots)], angles)
        if turn.words == ("X", "Y", "Z"):
            return Spin(x[0], self._local(0, "I"), angles, negated)
        return Evolve(stack(x), stack(z), angles, negated)

    def _local(self, place: int, letter: str) -> Local:
        return Local(self._wire(place), constant(LETTERS.index(letter)), self._harmless)

    def _new_mask(self, places: tuple[int, ...]) -> Tensor:
        if not places:
            return constant(0)
        return combine(lambda _, bits: reduce(or_, (bits[..., k] for k in places)), self._bits)

    def _new_halved(self, scale: float, fixed: bool) -> Tensor:
        return constant([scale / 2]) if fixed else combine(lambda _, a: scale / 2 * a, self._angles)


def _places(word: str, letters: str) -> tuple[int, ...]:
    return tuple(k for k, letter in enumerate(word) if letter in letters)


def _is_off_only_on_padding(step: GateStep, scope: Scope) -> bool:
    """Whether the gate's only condition is that a node or edge exists, and it is on that one's wires."""
    if not step.active or not step.wires.is_static or step.wires.axes[-1:] != step.active.axes[1:]:
        return False
    for name, numbers in scope.registers().items():
        for k, dim in enumerate(scope.program.registers[name].dims):
            if isinstance(dim, GraphSet) and step.active.data is scope.graph_entry(dim, PRESENT).data:
                owners = np.full(scope.qubits, -1)
                owners[numbers] = np.indices(numbers.shape)[k]
                if (owners[step.wires.data] == np.arange(step.active.axes[1].size)[:, None]).all():
                    return True
    return False
