"""A cheap stand-in for a circuit, which runs thousands of samples at once.

Each gate is replaced by its mean field: what it does to each of its wires while the others are held in a
fixed product state. That costs one spinor per wire. It keeps the order of the gates, and it is equivariant
wherever the real circuit is so gate by gate.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np

from eqc.check.equivalence.segments import Cutter
from eqc.check.readouts.product_states import Mixture
from eqc.circuit.operations import at
from eqc.interpret.tensor import Axis, Tensor, combine
from eqc.interpret.unfold import EduStep, EvolveStep, GateStep, GroupStep, LoopStep, Step
from eqc.ir.gates import GATES
from eqc.pauli.bloch import SIGMA
from eqc.portable.arrays import Array

WHOLE = 0

Points = dict[Axis, Array]
"""For each sample, its number and the iteration that it is in."""


@dataclass(eq=False)
class MeanField:
    """The spinors of a batch, for the whole circuit and for each statement alone, which are its places."""

    reference: Mixture
    rows: Axis
    symmetry: str
    cut: Cutter
    spinors: dict[int, Array] = field(default_factory=dict)
    """By the id of the statement, or WHOLE."""
    _fields: dict[int, Tensor] = field(default_factory=dict)

    @cached_property
    def _held(self) -> Array:
        """Of shape (3, wires, 2): the state that the gates see, the one they act on, and the one read."""
        return np.linalg.eigh(np.einsum("wak,aij->kwij", self.reference.blochs, SIGMA))[1][..., 1]

    @cached_property
    def fingerprints(self) -> dict[Hashable, Array]:
        """For each place, a number for each sample and wire that no phase or length of the spinor changes."""
        return {
            place: np.abs((own * self._held[2].conj()).sum(axis=-1)) ** 2 / (np.abs(own) ** 2).sum(axis=-1)
            for place, own in self.spinors.items()
        }

    def run(self, steps: Sequence[Step], points: Points, place: int = WHOLE, undo: bool = False) -> None:
        for step in reversed(steps) if undo else steps:
            is_unit = isinstance(step, GateStep | EvolveStep) or id(step.statement) in self.cut.whole
            here = id(step.statement) if place == WHOLE and is_unit else place
            match step:
                case LoopStep(axis=axis):
                    for positions in self._order(step, points)[:: -1 if undo else 1]:
                        self.run(step.body, {**points, axis: positions}, here, undo)
                case GroupStep() if self.symmetry not in getattr(step.statement, "symmetries", ()):
                    self.run(step.body, points, here, undo)
                case EduStep():
                    self.run(step.basis, points, here)
                    self.run(step.diagonal, points, here, undo)
                    self.run(step.basis, points, here, undo=True)
                case GateStep() | EvolveStep():
                    self._apply(step, points, here, undo)

    def _order(self, loop: LoopStep, points: Points) -> Array:
        if not loop.keys:
            return np.arange(loop.axis.size)
        shape = self.rows.size, loop.axis.size
        keys = [np.broadcast_to(at(key.pack([loop.axis]), points), shape) for key in reversed(loop.keys)]
        return np.lexsort(keys).T

    def _apply(self, step: GateStep | EvolveStep, points: Points, place: int, undo: bool) -> None:
        if step.active and not at(step.active, points).any():
            return
        rows = points[self.rows][:, None]
        if isinstance(step, EvolveStep):
            value, where = self._evolution(step, points), (rows, np.arange(len(self._held[0])))
        else:
            if id(step) not in self._fields:
                self._fields[id(step)] = self._field(step)
            value, where = at(self._fields[id(step)], points), (rows, at(step.wires, points))
        matrices = value.conj().swapaxes(-1, -2) if undo else value
        for key in (place, WHOLE):
            if key not in self.spinors:
                self.spinors[key] = np.repeat(self._held[1][None], self.rows.size, axis=0)
            own = self.spinors[key][where]
            self.spinors[key][where] = matrices[..., 0] * own[..., :1] + matrices[..., 1] * own[..., 1:]

    def _evolution(self, step: EvolveStep, points: Points) -> Array:
        """Each wire rotates about the field that the other factors of its terms make."""
        operator, blochs = step.operator.masked(step.active), self.reference.blochs[..., 0]
        wires, letters = np.broadcast_arrays(at(operator.wires, points), at(operator.letters, points))
        wires = np.clip(wires, 0, len(blochs) - 1)
        factors = np.concatenate([np.ones((len(blochs), 1)), blochs], axis=1)[wires, letters]
        terms = at(operator.coefficients, points).real * factors.prod(axis=-1)
        fields = np.zeros((self.rows.size, len(blochs), 4))
        np.add.at(fields, (points[self.rows][:, None, None], wires, letters), terms[..., None] / factors)
        return GATES["rv"].matrix(2 * fields[..., 1:])

    def _field(self, step: GateStep) -> Tensor:
        """For each wire of the gate U, the 2 by 2 matrix ⟨others| U |others⟩."""
        count = step.gate.wires

        def one_wire_matrices(_: object, angles: Array, wires: Array) -> Array:
            matrix, held = step.gate.matrix(angles), self._held[0][np.clip(wires, 0, len(self._held[0]) - 1)]
            found = []
            for k in range(count):
                factors = (np.eye(2) if j == k else held[..., j, :, None] for j in range(count))
                basis = reduce(_kron, factors)
                found.append(basis.conj().swapaxes(-1, -2) @ matrix @ basis if count > 1 else matrix)
            return np.stack(np.broadcast_arrays(*found), axis=-3) * np.ones((*wires.shape, 1, 1))

        matrices = combine(one_wire_matrices, step.angles, step.wires)
        if step.active is None:
            return matrices
        return combine(lambda _, active, m: np.where(active, m, np.eye(2)), step.active, matrices)


def _kron(first: Array, second: Array) -> Array:
    joint = first[..., :, None, :, None] * second[..., None, :, None, :]
    return joint.reshape(*joint.shape[:-4], joint.shape[-4] * joint.shape[-3], -1)
