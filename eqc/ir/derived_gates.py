"""Gate records that are made from others, or from a matrix: inverses, controlled gates and a spec's own.

Each is again a product of Pauli rotations, with its global phase, so every later stage can run it.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from itertools import combinations

import numpy as np

from eqc.ir.gates import GATES, Gate, PauliRotation
from eqc.limits import ROUNDING
from eqc.portable.arrays import Array
from eqc.portable.paulis import pauli_terms
from eqc.portable.projectors import indicator, z_words

DAGGER = "†"


@lru_cache(maxsize=256)
def inverse_gate(gate: Gate) -> Gate:
    """The gate that undoes this one, given the same angles.

    >>> inverse_gate(GATES["rx"]).name, inverse_gate(GATES["cx"]).name
    ('rx†', 'cx')
    """
    if gate.target:
        return controlled_gate(inverse_gate(gate.target), gate.states)
    if not gate.parameters and np.abs((fixed := gate.matrix(np.zeros(0))) - fixed.conj().T).max() < ROUNDING:
        return gate
    name = gate.name.removesuffix(DAGGER) if gate.name.endswith(DAGGER) else gate.name + DAGGER
    rotations = tuple(replace(rotation, scale=-rotation.scale) for rotation in reversed(gate.rotations))
    return replace(gate, name=name, rotations=rotations)


@lru_cache(maxsize=256)
def controlled_gate(gate: Gate, states: tuple[str, ...]) -> Gate:
    """The gate on the last wires, if the first are in one of these basis states.

    With Π the projector onto them, each exp(-iH) becomes exp(-i Π ⊗ H). Π is a sum of up to 2^k words of Z
    on the k controls, and each gives a rotation.

    >>> toffoli = controlled_gate(GATES["x"], ("11",))
    >>> toffoli.name, len(toffoli.rotations), toffoli.matrix(np.zeros(0)).real[6:, 6:].round().tolist()
    ('ccx', 8, [[0.0, 1.0], [1.0, 0.0]])
    """
    added = len(states[0])
    name = "c" * added + gate.name
    if states == ("1",) and name in GATES and GATES.get(gate.name) == gate:
        return GATES[name]
    weights = z_words(indicator(states))
    rotations = tuple(
        PauliRotation(tuple(on + word for word in rotation.words), weight * rotation.scale, rotation.slots)
        for rotation in gate.rotations
        for on, weight in weights.items()
    )
    controls = added + gate.controls
    return replace(gate, name=name, rotations=rotations, controls=controls, target=gate, states=states)


def matrix_gate(name: str, unitary: Array) -> Gate:
    """The gate with this matrix, whose first wire is the most significant.

    Givens rotations clear the entries below the diagonal. They mix only basis states that the matrix
    connects, so a simulation method still sees a charge that it conserves.

    >>> root = np.array([[1 + 1j, 1 - 1j], [1 - 1j, 1 + 1j]]) / 2
    >>> bool(np.abs(matrix_gate("sx", root).matrix(np.zeros(0)) - root).max() < 1e-14)
    True
    """
    rest, undoing = unitary, list[PauliRotation]()
    for column, row in combinations(range(len(unitary)), 2):
        if abs(rest[row, column]) > ROUNDING:
            for rotation in _clearing(rest, row, column):
                rest = rotation.matrix(np.zeros(0)) @ rest
                undoing.append(replace(rotation, scale=-rotation.scale))
    # A record learns its width from its words, so even the identity has a phase.
    phases = {"I" * (len(unitary).bit_length() - 1): 0.0} | z_words(-2 * np.angle(np.diag(rest)))
    diagonal = [PauliRotation((word,), angle) for word, angle in phases.items()]
    return Gate(name, (), (*diagonal, *reversed(undoing)), "A gate given by its matrix")


class DenseRecord(Gate):
    """Any matrix, for a circuit that is only checked. It has no rotations to run it by.

    Its angles are the real and imaginary parts of the entries.
    """

    def matrix(self, angles: Array) -> Array:
        if self.target:
            return super().matrix(angles)
        return angles.view(complex).reshape(*angles.shape[:-1], 2**self.wires, -1)


@cache
def dense_record(wires: int) -> Gate:
    return DenseRecord("matrix", (), (PauliRotation(("I" * wires,), 0.0),), "A gate given by its entries")


def _clearing(matrix: Array, row: int, column: int) -> Iterator[PauliRotation]:
    """Rotations that move an entry into the one on the diagonal above it."""
    wires, kept, cleared = range(len(matrix).bit_length() - 1), matrix[column, column], matrix[row, column]
    relative = np.angle(cleared / kept) if abs(kept) > ROUNDING else 0.0
    # The two must be real multiples of each other. Z on the first wire where their rows differ sees to that.
    if abs(twist := (relative + np.pi / 2) % np.pi - np.pi / 2) > ROUNDING:
        first = len(wires) - (row ^ column).bit_length()
        yield PauliRotation(("".join("Z" if wire == first else "I" for wire in wires),), -float(twist))
    angle = -2 * np.arctan2(abs(cleared) * np.cos(relative - twist), abs(kept))
    generator = np.zeros_like(matrix)
    generator[row, column], generator[column, row] = 1j, -1j
    for weight, string in pauli_terms(generator, wires):
        word = "".join(dict(string).get(wire, "I") for wire in wires)
        yield PauliRotation((word,), float(angle * weight.real))
