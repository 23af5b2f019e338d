"""Derivatives of expectation values from shifted circuits.

For a Pauli rotation by t, an expectation f has f'(t) = (f(t + π/2) - f(t - π/2)) / 2. A controlled rotation
has two frequencies, and needs four shifts. How fast each angle moves with an input is classical, and comes
from central differences between the circuits a STEP either side of it.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from eqc.ir.gates import GATES
from eqc.portable.arrays import Array
from eqc.portable.euler import composed, euler_angles, quaternion
from eqc.portable.model import BoundModel
from eqc.portable.tape import Instruction

STEP = 1e-5
"""For central differences of the classical parts, which are exact and smooth. The error is near 1e-10."""

# Each term is a weight and a shift.
_TWO_TERMS = ((0.5, np.pi / 2), (-0.5, -np.pi / 2))
_FOUR_TERMS = tuple(
    (side * (1 + sign * 2**0.5) / 32**0.5, side * (2 - sign) * np.pi / 2)
    for side in (1, -1)
    for sign in (1, -1)
)


def shifted_circuits(
    gates: Sequence[Instruction], neighbours: Sequence[tuple[BoundModel, BoundModel]]
) -> Iterator[tuple[Array, list[Instruction]]]:
    """Circuits with one gate shifted, each with its weight in the derivative by each input."""
    for k, gate in enumerate(gates):
        around = [(before.gates[k], after.gates[k]) for before, after in neighbours]
        if all(np.array_equal(before.angles, after.angles) for before, after in around):
            continue
        for rates, shifted in _shifted_gates(gate, around):
            yield rates, [*gates[:k], shifted, *gates[k + 1 :]]


def _shifted_gates(
    gate: Instruction, around: Sequence[tuple[Instruction, Instruction]]
) -> Iterator[tuple[Array, Instruction]]:
    if gate.name == "unitary":
        raise ValueError(
            "parameter shift needs a product formula for this 'evolve', as in evolve(H, steps=4)"
        )
    if gate.name != "rot":
        change = np.array([after.angles[0] - before.angles[0] for before, after in around])
        rates = ((change + np.pi) % (2 * np.pi) - np.pi) / (2 * STEP)
        is_controlled = not gate.is_rotation and GATES[gate.name].controls
        for weight, shift in _FOUR_TERMS if is_controlled else _TWO_TERMS:
            yield weight * rates, gate._replace(angles=(gate.angles[0] + shift,))
        return
    # Euler angles have no derivative when a bond lies on the z axis, but the rotation itself has one.
    # So shift the rotation about each axis, and give the same gate the Euler angles of the result.
    for axis, rates in zip("XYZ", np.array([_angular_velocity(*pair) for pair in around]).T, strict=True):
        if np.abs(rates).max() <= 1e-10:
            continue
        for weight, shift in _TWO_TERMS:
            shifted = composed([quaternion(gate), quaternion(Instruction(axis, gate.wires, (shift,)))])
            yield weight * rates, gate._replace(angles=euler_angles(shifted))


def _angular_velocity(before: Instruction, after: Instruction) -> Array:
    """The angular velocity that carries one rotation to the other over two steps."""
    w, x, y, z = quaternion(before)
    real, *vector = composed([(w, -x, -y, -z), quaternion(after)])
    return np.sign(real) * np.array(vector) / STEP
