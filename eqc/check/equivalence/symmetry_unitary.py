"""U(g) in the form that a gate-by-gate comparison needs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product
from math import prod

import numpy as np

from eqc import limits
from eqc.circuit import statevector
from eqc.circuit.ops import Coefficients, DenseGate, Op, PauliEvolution, exponentials, ops_of, rewired
from eqc.interpret.tensor import Array
from eqc.ir.gates import GATES
from eqc.limits import ROUNDING
from eqc.portable.paulis import PAULI_MATRICES, PauliString
from eqc.symmetry.qubits import QubitStep, Rewire

SIGMA = np.array([PAULI_MATRICES[letter] for letter in "XYZ"])

_SWAP = GATES["swap"].matrix(np.zeros(0))


class TooLargeError(Exception):
    """Work past a limit. What needed it is undecided."""


@dataclass(frozen=True, eq=False)
class SymmetryUnitary:
    """Wire w goes to `images[w]`, then each wire gets its piece of `turns`, then `rest` applies."""

    images: tuple[int, ...]
    turns: Mapping[int, DenseGate]
    rest: tuple[Op, ...] = ()

    @property
    def qubits(self) -> int:
        return len(self.images)

    @cached_property
    def rewires(self) -> bool:
        return self.images != tuple(range(self.qubits))

    @property
    def gates(self) -> list[Op]:
        return [*self.turns.values(), *self.rest]

    @property
    def is_trivial(self) -> bool:
        return not self.rewires and not self.gates

    def apply(self, state: Array) -> Array:
        return statevector.run(np.moveaxis(state, range(self.qubits), self.images), self.gates)

    def then(self, turns: Iterable[DenseGate]) -> "SymmetryUnitary":
        """With more one-wire pieces after its own."""
        merged = dict(self.turns)
        for piece in turns:
            (wire,) = piece.wires
            matrix = piece.matrix @ merged.pop(wire).matrix if wire in merged else piece.matrix
            if statevector.distance(matrix, PAULI_MATRICES["I"]) > ROUNDING:
                merged[wire] = DenseGate(piece.wires, matrix, piece.source)
        return replace(self, turns=merged)

    def moved(self, pieces: Sequence[Op]) -> list[Op]:
        return [rewired(piece, self.images) for piece in pieces] if self.rewires else list(pieces)

    def conjugated(self, pieces: Sequence[Op]) -> list[Op]:
        """Each piece as seen after `images` and `turns`."""
        moved = self.moved(pieces)
        return [seen for piece in moved for seen in self._turned(piece)] if self.turns else moved

    def _turned(self, piece: Op) -> Iterable[Op]:
        if isinstance(piece, PauliEvolution):
            return exponentials(self._turned_weights(piece.weights), piece.source)
        assert isinstance(piece, DenseGate)
        change = reduce(
            _kron, (self.turns[w].matrix if w in self.turns else PAULI_MATRICES["I"] for w in piece.wires)
        )
        return [DenseGate(piece.wires, change @ piece.matrix @ change.conj().T, piece.source)]

    @cached_property
    def rotations(self) -> Array:
        """For each wire, the matrix that `turns` applies to its Bloch vector."""
        rotations = np.tile(np.eye(3), (self.qubits, 1, 1))
        for wire, turn in self.turns.items():
            turned = turn.matrix @ SIGMA @ turn.matrix.conj().T
            rotations[wire] = np.einsum("aij,bji->ab", SIGMA, turned).real / 2
        return rotations

    @cached_property
    def _letters(self) -> dict[tuple[int, str], list[tuple[tuple[int, str], float]]]:
        return {
            (wire, old): [
                ((wire, new), float(c)) for new, c in zip("XYZ", column, strict=True) if abs(c) > ROUNDING
            ]
            for wire, rotation in enumerate(self.rotations)
            for old, column in zip("XYZ", rotation.T, strict=True)
        }

    def _turned_weights(self, weights: Coefficients) -> Coefficients:
        choices = {string: [self._letters[factor] for factor in string] for string in weights}
        if sum(prod(map(len, factors)) for factors in choices.values()) > 3 * limits.OPERATOR_TERMS:
            raise TooLargeError
        turned: dict[PauliString, float] = defaultdict(float)
        for string, weight in weights.items():
            for chosen in product(*choices[string]):
                turned[tuple(factor for factor, _ in chosen)] += weight * prod(c for _, c in chosen)
        least = ROUNDING * max(map(abs, weights.values()))
        return {string: weight for string, weight in turned.items() if abs(weight) > least}


def _kron(first: Array, second: Array) -> Array:
    return (first[:, None, :, None] * second[None, :, None, :]).reshape(len(first) * len(second), -1)


def symmetry_unitary(steps: Iterable[QubitStep], qubits: int) -> SymmetryUnitary:
    """Gather the rewirings, and swaps, in front. `holder[w]` is the first wire of what is now on w."""
    holder, gates = list(range(qubits)), []
    for step in steps:
        if isinstance(step, Rewire):
            holder = [holder[wire] for wire in np.argsort(step.images)]
            continue
        for piece in ops_of([step]):
            if (
                isinstance(piece, DenseGate)
                and len(piece.wires) == 2
                and statevector.distance(piece.matrix, _SWAP) < ROUNDING
            ):
                a, b = piece.wires
                holder[a], holder[b] = holder[b], holder[a]
            else:
                gates.append(rewired(piece, holder))
    images = tuple(np.argsort(holder).tolist())
    turns, rest, coupled = [], [], set[int]()
    for piece in (rewired(gate, images) for gate in gates):
        if isinstance(piece, DenseGate) and len(piece.wires) == 1 and piece.wires[0] not in coupled:
            turns.append(piece)
        else:
            rest.append(piece)
            coupled.update(piece.wires)
    return SymmetryUnitary(images, {}, tuple(rest)).then(turns)
