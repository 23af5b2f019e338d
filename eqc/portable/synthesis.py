"""Writing Pauli rotations with few CX gates.

A rotation about a word on n wires takes 2(n - 1) CX. Two commuting rotations on a pair of wires take 2
together, and three take 3 (Vatan and Williams, arXiv:quant-ph/0308006), whatever their angles are.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.paulis import string_product
from eqc.portable.tape import HALF_PI, Fixed, Instruction, inverse_circuit

# The axes of the π/2 rotations that take the first Pauli to ±X and the second to ±Z.
ONTO_XZ = {"XZ": "", "XY": "X", "YZ": "Z", "ZX": "Y", "ZY": "YX", "YX": "ZX"}


def rotation(axis: str, wire: int, angle: Array) -> Instruction:
    return Instruction(axis, (wire,), (angle,))


def onto_z(letters: Iterable[tuple[int, str]]) -> list[Instruction]:
    """Gates after which Z on each wire stands for the given Pauli."""
    return [
        rotation("Y", wire, -HALF_PI) if letter == "X" else rotation("X", wire, HALF_PI)
        for wire, letter in letters
        if letter != "Z"
    ]


def synthesised(gates: Iterable[Instruction]) -> Iterator[Instruction]:
    """Leave no rotation on several wires but XX, YY and ZZ."""
    for gate in gates:
        if "+" in gate.name:
            yield from pair_circuit(gate)
        elif (
            not gate.is_rotation
            or len(gate.wires) == 1
            or (gate.name in ("XX", "YY", "ZZ") and not is_clifford(gate.angles[0]))
        ):
            yield gate
        else:
            yield from word_circuit(gate)


def is_clifford(angle: Array) -> bool:
    """Whether the angle is fixed at ±π/2, where a ZZ rotation needs only one CZ."""
    return isinstance(angle, Fixed) and abs(angle) == np.pi / 2


def word_circuit(gate: Instruction) -> list[Instruction]:
    """A tree of CX gathers the word's parity on two wires."""
    gather, wires = onto_z(zip(gate.wires, gate.name, strict=True)), list(gate.wires)
    while len(wires) > 2:
        gather.append(Instruction("cx", (wires[0], wires[1])))
        wires = [*wires[2:], wires[1]]
    core = [Instruction("ZZ", tuple(wires), gate.angles)]
    if is_clifford(gate.angles[0]):
        core = [Instruction("cz", tuple(wires)), *(rotation("Z", wire, gate.angles[0]) for wire in wires)]
    return gather + core + inverse_circuit(gather)


def pair_circuit(gate: Instruction) -> list[Instruction]:
    """Two or three commuting rotations on two wires, in as many CX."""
    (a, b), words = gate.wires, gate.name.split("+")
    changes = [ONTO_XZ[words[0][k] + words[1][k]] for k in (0, 1)]
    if sorted(words) == ["XX", "YY", "ZZ"]:
        changes = ["", ""]
    angles = {}
    for word, angle in zip(words, gate.angles, strict=True):
        (sign_a, letter), (sign_b, _) = map(conjugated_letter, word, changes)
        angles[letter] = angle if sign_a == sign_b else -angle
    if len(angles) == 2:
        core = [
            Instruction("cx", (a, b)),
            rotation("X", a, angles["X"]),
            rotation("Z", b, angles["Z"]),
            Instruction("cx", (a, b)),
        ]
    else:
        core = [
            rotation("Z", b, -HALF_PI),
            Instruction("cx", (b, a)),
            rotation("Z", a, -HALF_PI + angles["Z"]),
            rotation("Y", b, HALF_PI + -angles["X"]),
            Instruction("cx", (a, b)),
            rotation("Y", b, -HALF_PI + angles["Y"]),
            Instruction("cx", (b, a)),
            rotation("Z", a, HALF_PI),
        ]
    change = [rotation(axis, w, HALF_PI) for w, axes in zip((a, b), changes, strict=True) for axis in axes]
    return change + core + inverse_circuit(change)


def conjugated_letter(letter: str, axes: str) -> tuple[int, str]:
    """The signed Pauli that π/2 rotations about these axes make of a Pauli."""
    sign = 1
    for axis in axes:
        if axis != letter:
            power, ((_, letter),) = string_product([(0, axis), (0, letter)])
            sign *= 1 if power == 1 else -1
    return sign, letter
