"""The small tensors of a circuit's gates, as instructions that build them from a sample's numbers.

A tensor is known by its first register in the kernel's memory. Bit k of an entry's index is its leg k.
Equal tensors are built once, so a layer whose weights the wires share costs as much as one wire.
"""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from eqc.engine.network.tape_rows import EIGHTH_TURN, MATRIX, ONE, ROTATION, X, Y, Z
from eqc.engine.statevector.native.lanes import WIDTH
from eqc.portable.arrays import Array

OneWireGate = tuple[int, int, int, int]
"""Its kind, slot, whether it is inverted, and its letter."""
_Load = tuple[int, int, int]
"""Where a real number goes, where it comes from, and its sign. Both places count real and imaginary parts."""

TO_Z: dict[int, tuple[OneWireGate, ...]] = {
    X: ((ROTATION, EIGHTH_TURN, 1, Y),),
    Y: ((ROTATION, EIGHTH_TURN, 0, X),),
    Z: (),
}
"""By letter, what turns its eigenvectors into |0⟩ and |1⟩."""
FROM_Z = {
    letter: tuple((kind, slot, 1 - inverted, about) for kind, slot, inverted, about in gates)
    for letter, gates in TO_Z.items()
}

# The entries of -iP, as (index, is imaginary, sign).
_MINUS_I_TIMES = {X: ((1, 1, -1), (2, 1, -1)), Y: ((1, 0, -1), (2, 0, 1)), Z: ((0, 1, -1), (3, 1, 1))}
# The legs of the result, the matrix and the operand of a product, among the legs of all three.
_MATRIX_TIMES_VECTOR, _MATRIX_TIMES_MATRIX = (0b10, 0b11, 0b01), (0b101, 0b110, 0b011)


class Kets:
    """`loads` fill tensors with numbers, and then `steps` multiply them, as those of a contraction do."""

    def __init__(self) -> None:
        self.registers = 0
        self.loads: list[int] = []
        self.steps: list[int] = []
        self._products: dict[tuple[int, OneWireGate], int] = {}
        self._gate, self.phases = cache(self._new_gate), cache(self._new_phases)
        self.zero = self._constant(1, 0)
        self.signs = self._constant(1, -1)
        self._identity = self._constant(1, 0, 0, 1)
        self.parity = self._constant(1, 1, 1, -1)

    def state_after(self, gates: Iterable[OneWireGate]) -> int:
        return self._product(self.zero, gates, _MATRIX_TIMES_VECTOR)

    def matrix_of(self, gates: Sequence[OneWireGate]) -> int:
        """Leg 0 is its input."""
        if not gates:
            return self._identity
        return self._product(self._gate(gates[0]), gates[1:], _MATRIX_TIMES_MATRIX)

    def terms(self, slot: int, inverted: int) -> int:
        """cos θ and -i sin θ: the weights of 1 and of P in exp(-iθP)."""
        return self._loaded(2, [(0, 2 * slot, 1), (3, 2 * slot + 1, 2 * inverted - 1)])

    def dense(self, slots: Array, conjugated: int) -> int:
        """From the slot of each entry, with an axis for each leg, the last leg first."""
        signs = 1, 1 - 2 * conjugated
        entries = enumerate(slots.ravel().tolist())
        loads = [(2 * k + part, 2 * slot + part, signs[part]) for k, slot in entries for part in (0, 1)]
        return self._loaded(slots.size, loads)

    def _new_phases(self, slot: int, inverted: int) -> int:
        """The diagonal of exp(-iθ ZZ)."""
        sign = 2 * inverted - 1
        sines = [(2 * k + 1, 2 * slot + 1, sign * parity) for k, parity in enumerate((1, -1, -1, 1))]
        return self._loaded(4, [*((2 * k, 2 * slot, 1) for k in range(4)), *sines])

    def _new_gate(self, gate: OneWireGate) -> int:
        kind, slot, inverted, letter = gate
        if kind == MATRIX:
            slots = slot + np.arange(4).reshape(2, 2)
            return self.dense(slots.T if inverted else slots, inverted)
        turn = 1 - 2 * inverted
        sines = [(2 * k + part, 2 * slot + 1, sign * turn) for k, part, sign in _MINUS_I_TIMES[letter]]
        return self._loaded(4, [(0, 2 * slot, 1), (6, 2 * slot, 1), *sines])

    def _product(self, tensor: int, gates: Iterable[OneWireGate], legs: tuple[int, int, int]) -> int:
        for gate in gates:
            result = self._products.get((tensor, gate))
            if result is None:
                matrix = self._gate(gate)
                result = self._products[tensor, gate] = self._reserved(4)
                self.steps += (result, matrix, tensor, *legs)
            tensor = result
        return tensor

    def _constant(self, *entries: int) -> int:
        return self._loaded(len(entries), [(2 * k, 2 * ONE, x) for k, x in enumerate(entries) if x])

    def _loaded(self, entries: int, loads: list[_Load]) -> int:
        tensor = self._reserved(entries)
        for place, source, sign in loads:
            self.loads += (2 * WIDTH * tensor + place, source, sign)
        return tensor

    def _reserved(self, entries: int) -> int:
        first = self.registers
        self.registers += -(-entries // WIDTH)
        return first
