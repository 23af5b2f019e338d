"""Joining neighbouring gates into blocks, and writing each block as a device's gates.

A block on one wire becomes one gate. A block on several forms around a gate that needs synthesis, whose cost
in CX is the same whatever else it takes in. Angles may have a leading axis of samples.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, reduce
from typing import NamedTuple

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.decompositions import evolution_matrix, hamiltonian_of
from eqc.portable.paulis import letters_matrix
from eqc.portable.synthesis import euler_rotations, fused_run, synthesised
from eqc.portable.tape import Fixed, Instruction
from eqc.portable.unitaries import WIDEST_SYNTHESIS, unitary_circuit

FIXED_MATRICES = {
    "h": np.array([[1, 1], [1, -1]]) / np.sqrt(2),
    "x": letters_matrix("X"),
    "y": letters_matrix("Y"),
    "z": letters_matrix("Z"),
    "cx": np.eye(4)[[0, 1, 3, 2]],
    "cz": np.diag([1, 1, 1, -1]),
    "swap": np.eye(4)[[0, 2, 1, 3]],
}


class Block(NamedTuple):
    """Gates in a row on these wires."""

    wires: tuple[int, ...]
    parts: list[Instruction]
    is_open: bool
    """Whether it takes in its neighbours. If not, it is one gate that stays as it is."""


def joined(gates: Iterable[Instruction | Block], opens: Callable[[Instruction], bool]) -> list[Block]:
    """Each gate that `opens` a block takes in the gates before and after it that keep to its wires."""
    blocks: dict[int, Block] = {}
    on_wire: dict[int, list[int]] = defaultdict(lambda: [-1])

    def last_within(wires: Sequence[int]) -> int | None:
        for k in (on_wire[wire][-1] for wire in wires):
            is_gate = k >= 0 and blocks[k].parts[0].name != "state"
            if is_gate and all(wire in wires and on_wire[wire][-1] == k for wire in blocks[k].wires):
                return k
        return None

    for number, gate in enumerate(gates):
        block = gate if isinstance(gate, Block) else Block(gate.wires, [gate], opens(gate))
        last, *others = {on_wire[wire][-1] for wire in block.wires}
        if last >= 0 and not others and blocks[last].is_open:
            blocks[last].parts.extend(block.parts)
            continue
        while block.is_open and (k := last_within(block.wires)) is not None:
            block.parts[:0] = blocks[k].parts
            for wire in blocks.pop(k).wires:
                on_wire[wire].pop()
        blocks[number] = block
        for wire in block.wires:
            on_wire[wire].append(number)
    return list(blocks.values())


def needs_synthesis(gate: Instruction) -> bool:
    return gate.name in ("evolve", "unitary") and len(gate.wires) <= WIDEST_SYNTHESIS


def is_on_one_wire(gate: Instruction) -> bool:
    return len(gate.wires) == 1 and gate.name not in ("state", "unitary")


def device_blocks(gates: Sequence[Instruction], synthesises: bool = True) -> list[Block]:
    """Blocks that `lowered` writes one by one. Unless it `synthesises`, matrices stay as they are."""
    if not (synthesises and any(map(needs_synthesis, gates))):
        return joined(synthesised(gates), is_on_one_wire)
    spelt: list[Instruction | Block] = []
    for block in joined(gates, needs_synthesis):
        spelt += [block] if block.is_open else synthesised(block.parts)
    return joined(spelt, is_on_one_wire)


def lowered(block: Block, smooth: bool = False) -> list[Instruction]:
    """The block as a device's gates. Which they are does not depend on the values of its angles."""
    if not block.is_open:
        return block.parts
    if all(map(is_on_one_wire, block.parts)) and len(block.wires) == 1:
        return fused_run(block.parts, smooth)
    runs = joined(unitary_circuit(product_of(block.parts, block.wires), block.wires), is_on_one_wire)
    gates = [gate for run in runs for gate in lowered(run)]
    if all(part.name == "unitary" or all(isinstance(a, Fixed) for a in part.angles) for part in block.parts):
        return [gate._replace(angles=tuple(map(Fixed, gate.angles))) for gate in gates]
    return gates


def exponent_of(gate: Instruction) -> tuple[Array, Array]:
    """Angles t, on a last axis, and matrices G, such that the gate is exp(-i Σ t G / 2)."""
    angles = np.stack(np.broadcast_arrays(*gate.angles), axis=-1)
    if gate.name == "rv":
        return angles[..., 0], np.array([letters_matrix(letter) for letter in "XYZ"])
    if gate.name in ("crx", "cry", "crz"):
        return angles, np.kron(np.diag([0, 1]), letters_matrix(gate.axes[1]))[None]
    return angles, np.array([letters_matrix(word) for word in gate.words or gate.name.split("+")])


def matrix_of(gate: Instruction) -> Array:
    if gate.name in (*FIXED_MATRICES, "unitary"):
        return gate.angles[0] if gate.angles else FIXED_MATRICES[gate.name]
    if gate.name == "rot":
        return product_of(euler_rotations(gate), gate.wires)
    if gate.is_rotation:
        half, word = np.asarray(gate.angles[0])[..., None, None] / 2, letters_matrix(gate.name)
        return np.cos(half) * np.eye(len(word)) - 1j * np.sin(half) * word
    if len(gate.wires) > WIDEST_SYNTHESIS:
        angles = np.stack(np.broadcast_arrays(*gate.angles), axis=-1)
        return np.apply_along_axis(lambda row: wide_evolution(gate.words, tuple(row)), -1, angles)
    return evolution_matrix(np.tensordot(*exponent_of(gate), 1) / 2)


@lru_cache(maxsize=16)
def wide_evolution(words: tuple[str, ...], angles: tuple[float, ...]) -> Array:
    """The rows of a sweep often share one, and it takes long."""
    wires = tuple(range(len(words[0])))
    return evolution_matrix(hamiltonian_of(Instruction("evolve", wires, angles, words=words)))


@cache
def embedding(own: tuple[int, ...], wires: tuple[int, ...]) -> tuple[Array, Array]:
    """For basis states of `wires`: that of `own` within each, and which pairs agree on the other wires."""
    bits = {wire: np.arange(2 ** len(wires)) >> k & 1 for k, wire in enumerate(reversed(wires))}
    inner = sum(bits[wire] << k for k, wire in enumerate(reversed(own)))
    outer = sum(bits[wire] << k for k, wire in enumerate(wires) if wire not in own)
    return inner, np.equal.outer(outer, outer)


def embedded(matrix: Array, own: tuple[int, ...], wires: tuple[int, ...]) -> Array:
    """A matrix on the wires `own` as one on `wires`, which include them."""
    if own == wires:
        return matrix
    inner, agree = embedding(own, wires)
    return matrix[..., inner[:, None], inner] * agree


def product_of(gates: Sequence[Instruction], wires: tuple[int, ...]) -> Array:
    """The matrix of gates in a row, with the first of the wires most significant."""
    return reduce(lambda done, step: step @ done, (embedded(matrix_of(g), g.wires, wires) for g in gates))
