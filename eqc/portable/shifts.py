"""Derivatives of a circuit by parameter shift.

For a rotation about a Pauli word, f'(t) = (f(t + π/2) - f(t - π/2)) / 2. A controlled rotation has two
frequencies, and needs two such pairs.

The angles that a block is lowered to have no derivative at some points, such as a rotation about the z axis
or an evolution with repeated eigenvalues. The block's unitary U always has one: dU = -i/2 Σ c_P P U, over
Pauli words P. So a rotation about each P that occurs is put into the block, which is lowered again. That
changes only angles, so the shifted circuits are more rows of the same sweep.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.blocks import Block, embedded, exponent_of, lowered, matrix_of
from eqc.portable.model import BoundCircuit
from eqc.portable.paulis import letters_matrix
from eqc.portable.sweeps import Means, Sweep, named_angles
from eqc.portable.tape import Fixed, Instruction
from eqc.portable.tracing import Traced, is_differentiated, rows_of
from eqc.portable.unitaries import adjoint

# Each pair of shifts ±s adds its weight times (f(t + s) - f(t - s)) / 2 to the derivative.
CONTROLLED_SHIFTS = {np.pi / 2: (2**0.5 + 1) / 8**0.5, 3 * np.pi / 2: (1 - 2**0.5) / 8**0.5}
# An `evolve` too wide to synthesise runs only in simulators. In each of its angles, f has no frequency above
# 1, so by Bernstein's inequality these central differences are within 2e-11 of f', relative to f's range.
WIDE_SHIFTS = {0.1: 16.0, 0.2: -4.0, 0.3: 16 / 21, 0.4: -1 / 14}
NEGLIGIBLE_RATE = 1e-13


class Measured(NamedTuple):
    """What running one circuit gave, for each sample of a group. A direction is one pair of shifts."""

    means: Means
    """The samples in the circuit itself, and then in each of the two circuits of each direction."""
    rates: list[Array]
    """For each of `moving_stretches`, by sample, how far each of its directions moves with each angle."""
    samples: int

    def of(self, samples: Array) -> "Measured":
        rows = np.arange(len(self.means.values)).reshape(-1, self.samples)[:, samples].ravel()
        return Measured(self.means.at(rows), [rates[samples] for rates in self.rates], len(samples))

    @property
    def slopes(self) -> Array:
        """By sample, observable and direction."""
        shifted = self.means.values[self.samples :].reshape(-1, 2, self.samples, self.means.values.shape[1])
        return (shifted[:, 0] - shifted[:, 1]).transpose(1, 2, 0) / 2


class Linearised(NamedTuple):
    """A circuit's observables as functions of its angles, with the measured values and slopes."""

    values: Array
    origin: Array
    """The measured means."""
    steps: Array
    """How far each direction is from where it was measured: zero, but with derivatives."""
    measured: Measured


def moving_stretches(block: Block) -> Iterator[tuple[int, int]]:
    """The start and end of each stretch of the block's gates on the same wires, if it is differentiated."""
    start = 0
    for _, group in groupby(block.parts, lambda part: set(part.wires)):
        parts = list(group)
        if any(map(is_moving, parts)):
            yield start, start + len(parts)
        start += len(parts)


def is_moving(gate: Instruction) -> bool:
    return any(map(is_differentiated, gate.angles))


@cache
def pauli_basis(width: int) -> tuple[list[str], Array]:
    words = ["".join(letters) for letters in product("IXYZ", repeat=width)][1:]
    return words, np.array([letters_matrix(word) for word in words])


def pauli_parts(hermitian: Array) -> Array:
    """The coefficient of each word of `pauli_basis`, on a last axis."""
    size = hermitian.shape[-1]
    return np.tensordot(hermitian, pauli_basis(size.bit_length() - 1)[1], ([-1, -2], [1, 2])).real / size


def generators_of(gate: Instruction) -> Array:
    """For each angle, the Ω in dU = -i/2 Ω U. In the exponent's eigenbasis, it has a closed form."""
    angles, terms = exponent_of(gate)
    energies, vectors = np.linalg.eigh(np.tensordot(angles, terms, 1)[..., None, :, :])
    gaps = (energies[..., :, None] - energies[..., None, :]) / 4
    averaged = adjoint(vectors) @ terms @ vectors * np.exp(-1j * gaps) * np.sinc(gaps / np.pi)
    return vectors @ averaged @ adjoint(vectors)


def shifted_gates(gate: Instruction) -> tuple[list[Instruction], Array]:
    """Two gates for each shift of each angle, and the rates of those directions."""
    shifts = {np.pi / 2: 1.0} if gate.is_rotation else WIDE_SHIFTS if gate.words else CONTROLLED_SHIFTS
    gates = [
        gate._replace(angles=(*gate.angles[:k], angle + side * shift, *gate.angles[k + 1 :]))
        for k, angle in enumerate(gate.angles)
        for shift in shifts
        for side in (1, -1)
    ]
    return gates, np.kron(np.eye(len(gate.angles)), np.array([*shifts.values()])[:, None])


def shifted_blocks(block: Block, start: int, stop: int, moving: Sequence[bool]) -> tuple[list[Block], Array]:
    """Two blocks for each direction in which a stretch can move, and the directions' rates."""
    stretch, wires = block.parts[start:stop], block.parts[start].wires
    if not block.is_open:
        gates, rates = shifted_gates(*stretch)
        return [block._replace(parts=[gate]) for gate in gates], rates
    words, later, columns = pauli_basis(len(wires))[0], np.eye(2 ** len(wires)), []
    for gate, moves in zip(stretch[::-1], moving[start:stop][::-1], strict=True):
        if moves:
            carry = later[..., None, :, :]
            generators = carry @ embedded(generators_of(gate), gate.wires, wires) @ adjoint(carry)
            columns.append(pauli_parts(generators))
        later = later @ embedded(matrix_of(gate), gate.wires, wires)
    leading = np.broadcast_shapes(*(column.shape[:-2] for column in columns))
    rates = np.concatenate([np.broadcast_to(c, leading + c.shape[-2:]) for c in columns[::-1]], axis=-2)
    used = np.flatnonzero(np.abs(rates).reshape(-1, len(words)).max(axis=0) > NEGLIGIBLE_RATE)
    turns = [Instruction(words[k], wires, (side * np.pi / 2,)) for k in used for side in (1, -1)]
    blocks = [block._replace(parts=[*block.parts[:stop], turn, *block.parts[stop:]]) for turn in turns]
    return blocks, rates[..., used].swapaxes(-1, -2)


def untraced(gate: Instruction) -> Instruction:
    """The gate with each traced angle as an array over the samples."""
    if not any(isinstance(angle, Traced) for angle in gate.angles):
        return gate
    return gate._replace(angles=tuple(a.rows if isinstance(a, Traced) else a for a in gate.angles))


def sweep_of(circuit: BoundCircuit, samples: int) -> tuple[Sweep, list[Array]]:
    """The sweep for a circuit and its derivatives by what is differentiated, and its `Measured.rates`."""
    gates: list[Instruction] = []
    variants, rates, column = [], [], 0
    for traced in circuit.blocks:
        block = traced._replace(parts=list(map(untraced, traced.parts)))
        for start, stop in moving_stretches(traced):
            blocks, found = shifted_blocks(block, start, stop, list(map(is_moving, traced.parts)))
            variants += [(column, free_angles(lowered(shifted))) for shifted in blocks]
            rates.append(np.broadcast_to(found, (samples, *found.shape[-2:])))
        gates += (own := lowered(block))
        column += len(free_angles(own))
    named, values = named_angles(gates)
    columns = [column_of(value, 1 + len(variants), samples) for value in values.values()]
    for row, (first, angles) in enumerate(variants, 1):
        for k, angle in enumerate(angles, first):
            columns[k][row] = angle
    table = {
        name: column.reshape(-1, *column.shape[2:]) for name, column in zip(values, columns, strict=True)
    }
    return Sweep(
        named, circuit.qubits, tuple(circuit.observables), table, samples * (1 + len(variants))
    ), rates


def column_of(angle: Array, circuits: int, samples: int) -> Array:
    """An angle for each circuit and sample. A matrix is the same for all."""
    if np.ndim(angle) == 2:
        return np.broadcast_to(angle, (circuits, samples, *angle.shape))
    return np.full((circuits, samples), angle, float)


def free_angles(gates: Sequence[Instruction]) -> list[Array]:
    return [angle for gate in gates for angle in gate.angles if not isinstance(angle, Fixed)]


def linearised(circuit: BoundCircuit, measured: Measured, by_means: bool) -> Linearised:
    """`by_means` makes the measured means differentiable too, as their errors need."""
    means = measured.means.values[: measured.samples]
    origin = Traced(means, by_means) if by_means or len(means) > 1 else means[0]
    stretches = [block.parts[a:b] for block in circuit.blocks for a, b in moving_stretches(block)]
    if not stretches:
        return Linearised(origin, origin, None, measured)
    steps = []
    for stretch, rates in zip(stretches, measured.rates, strict=True):
        angles = np.concatenate([np.ravel(a) for gate in filter(is_moving, stretch) for a in gate.angles])
        steps.append(Traced(rates) @ (angles - Traced(rows_of(angles))))
    moved = np.concatenate(steps)
    return Linearised(origin + Traced(measured.slopes) @ moved, origin, moved, measured)
