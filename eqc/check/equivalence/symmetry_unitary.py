"""U(g) as a permutation of wires, then one-wire gates, then whatever entangles.

The first two factors take a small gate to a small gate, so a circuit can be conjugated by them at any width.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from eqc.check.findings import TooLargeError
from eqc.circuit import statevector
from eqc.circuit.ops import DenseGate, Op, PauliEvolution, exponentials, ops_of, rewired
from eqc.circuit.states import kron
from eqc.diagnostics import EqcError
from eqc.ir.gates import GATES
from eqc.limits import ROUNDING
from eqc.pauli.bloch import bloch_rotation
from eqc.pauli.propagation import conjugated_locally
from eqc.portable.arrays import Array
from eqc.portable.paulis import PAULI_MATRICES, string_of, word_of
from eqc.symmetry.qubits import QubitStep, Rewire

_IDENTITY, _SWAP = PAULI_MATRICES["I"], GATES["swap"].matrix(np.zeros(0))


@dataclass(frozen=True, eq=False)
class SymmetryUnitary:
    """Wire w goes to `images[w]`, then each wire gets its gate of `local`, then `entangling` applies."""

    images: tuple[int, ...]
    local: Mapping[int, DenseGate]
    entangling: tuple[Op, ...] = ()

    @property
    def qubits(self) -> int:
        return len(self.images)

    @cached_property
    def rewires(self) -> bool:
        return self.images != tuple(range(self.qubits))

    @property
    def gates(self) -> list[Op]:
        return [*self.local.values(), *self.entangling]

    @property
    def is_trivial(self) -> bool:
        return not self.rewires and not self.gates

    def apply(self, state: Array) -> Array:
        return statevector.run(np.moveaxis(state, range(self.qubits), self.images), self.gates)

    def apply_to_blochs(self, blochs: Array) -> Array:
        """U on product states, whose Bloch vectors have shape (wires, 3, states)."""
        if self.entangling:
            raise TooLargeError
        return self._rotations @ blochs[np.argsort(self.images)]

    @cached_property
    def _rotations(self) -> Array:
        rotations = np.tile(np.eye(3), (self.qubits, 1, 1))
        for wire, gate in self.local.items():
            rotations[wire] = bloch_rotation(gate.matrix)
        return rotations

    def then(self, gates: Iterable[DenseGate]) -> "SymmetryUnitary":
        """With more one-wire gates after those of `local`."""
        local = dict(self.local)
        for gate in gates:
            (wire,) = gate.wires
            matrix = gate.matrix @ local.pop(wire).matrix if wire in local else gate.matrix
            if statevector.distance(matrix, _IDENTITY) > ROUNDING:
                local[wire] = DenseGate(gate.wires, matrix, gate.source)
        return replace(self, local=local)

    def moved(self, ops: Sequence[Op]) -> list[Op]:
        """Each op conjugated by the permutation."""
        return [rewired(op, self.images) for op in ops] if self.rewires else list(ops)

    def conjugated(self, ops: Sequence[Op]) -> list[Op]:
        """Each op conjugated by the permutation and then by `local`. There must be no loads."""
        moved = self.moved(ops)
        return [image for op in moved for image in self._by_local(op)] if self.local else moved

    def _by_local(self, op: Op) -> Iterable[Op]:
        matrices = {wire: self.local[wire].matrix if wire in self.local else _IDENTITY for wire in op.wires}
        if isinstance(op, DenseGate):
            change = reduce(kron, matrices.values())
            return [DenseGate(op.wires, change @ op.matrix @ change.conj().T, op.source)]
        assert isinstance(op, PauliEvolution)
        try:
            image = conjugated_locally({word_of(s): c for s, c in op.hamiltonian.items()}, matrices)
        except EqcError as error:
            raise TooLargeError from error
        return exponentials({string_of(word): c for word, c in image.items()}, op.source)


def symmetry_unitary(steps: Iterable[QubitStep], qubits: int) -> SymmetryUnitary:
    """Bring a group element's steps into this form, by moving its rewirings and swaps to the front."""
    # `origin[w]` is the wire on which what is now on w started. Gates are kept on those wires for now.
    origin, gates = list(range(qubits)), []
    for step in steps:
        if isinstance(step, Rewire):
            origin = [origin[wire] for wire in np.argsort(step.images)]
            continue
        for op in ops_of([step]):
            if _is_swap(op):
                a, b = op.wires
                origin[a], origin[b] = origin[b], origin[a]
            else:
                gates.append(rewired(op, origin))
    images = tuple(np.argsort(origin).tolist())
    local, entangling, coupled = [], [], set[int]()
    for op in (rewired(gate, images) for gate in gates):
        if isinstance(op, DenseGate) and len(op.wires) == 1 and op.wires[0] not in coupled:
            local.append(op)
        else:
            entangling.append(op)
            coupled.update(op.wires)
    return SymmetryUnitary(images, {}, tuple(entangling)).then(local)


def _is_swap(op: Op) -> bool:
    return (
        isinstance(op, DenseGate) and len(op.wires) == 2 and statevector.distance(op.matrix, _SWAP) < ROUNDING
    )
