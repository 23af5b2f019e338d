"""Few CX gates"""

from collections.abc import Iterable, Iterator

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.paulis import string_product
from eqc.portable.tape import QUARTER, Fixed, Instruction, undone

# The axes of the quarter turns that take the first Pauli to ±X and the second to ±Z.
FRAMES = {"XZ": "", "XY": "X", "YZ": "Z", "ZX": "Y", "ZY": "YX", "YX": "ZX"}


def rotation(axis: str, wire: int, angle: Array) -> Instruction:
    return Instruction(axis, (wire,), (angle,))


def onto_z(letters: Iterable[tuple[int, str]]) -> list[Instruction]:
    """Gates after which Z on each wire stands for the given Pauli."""
    turns = {"X": ("Y", -QUARTER), "Y": ("X", QUARTER)}
    return [rotation(turns[p][0], wire, turns[p][1]) for wire, p in letters if p != "Z"]


def synthesised(gates: Iterable[Instruction]) -> Iterator[Instruction]:
    """Leave no turn on several wires but XX, YY and ZZ."""
    for gate in gates:
        if "+" in gate.name:
            yield from pair_circuit(gate)
        elif (
            not gate.is_turn
            or len(gate.wires) == 1
            or (gate.name in ("XX", "YY", "ZZ") and not is_quarter(gate.angles[0]))
        ):
            yield gate
        else:
            yield from word_circuit(gate)


def is_quarter(angle: Array) -> bool:
    return isinstance(angle, Fixed) and abs(angle) == np.pi / 2


def word_circuit(gate: Instruction) -> list[Instruction]:
    """A tree of CX gathers the word's parity on two wires."""
    gather, wires = onto_z(zip(gate.wires, gate.name, strict=True)), list(gate.wires)
    while len(wires) > 2:
        gather.append(Instruction("cx", (wires[0], wires[1])))
        wires = [*wires[2:], wires[1]]
    core = [Instruction("ZZ", tuple(wires), gate.angles)]
    if is_quarter(gate.angles[0]):
        core = [Instruction("cz", tuple(wires)), *(rotation("Z", wire, gate.angles[0]) for wire in wires)]
    return gather + core + undone(gather)


def pair_circuit(gate: Instruction) -> list[Instruction]:
    """Two or three commuting turns on two wires, in as many CX."""
    (a, b), words = gate.wires, gate.name.split("+")
    frames = [FRAMES[words[0][k] + words[1][k]] for k in (0, 1)]
    if sorted(words) == ["XX", "YY", "ZZ"]:
        frames = ["", ""]
    turns = {}
    for word, angle in zip(words, gate.angles, strict=True):
        (sign_a, letter), (sign_b, _) = map(in_frame, word, frames)
        turns[letter] = angle if sign_a == sign_b else -angle
    if len(turns) == 2:
        core = [
            Instruction("cx", (a, b)),
            rotation("X", a, turns["X"]),
            rotation("Z", b, turns["Z"]),
            Instruction("cx", (a, b)),
        ]
    else:
        core = [
            rotation("Z", b, -QUARTER),
            Instruction("cx", (b, a)),
            rotation("Z", a, -QUARTER + turns["Z"]),
            rotation("Y", b, QUARTER + -turns["X"]),
            Instruction("cx", (a, b)),
            rotation("Y", b, -QUARTER + turns["Y"]),
            Instruction("cx", (b, a)),
            rotation("Z", a, QUARTER),
        ]
    change = [rotation(axis, w, QUARTER) for w, axes in zip((a, b), frames, strict=True) for axis in axes]
    return change + core + undone(change)


def in_frame(letter: str, axes: str) -> tuple[int, str]:
    """The signed Pauli that quarter turns about these axes make of a Pauli."""
    sign = 1
    for axis in axes:
        if axis != letter:
            power, ((_, letter),) = string_product([(0, axis), (0, letter)])
            sign *= 1 if power == 1 else -1
    return sign, letter
