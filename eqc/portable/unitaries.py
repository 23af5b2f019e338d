"""Exact circuits for small unitaries, up to a phase: 3 CX on two wires, 22 on three and 110 on four.

Two wires take the Cartan (KAK) decomposition. More are split into four unitaries on one wire fewer, by the
block-ZXZ decomposition (Krol and Al-Ars, arXiv:2403.13692). The gates depend only on the wires, so one
transpiled circuit serves every matrix. Matrices may have leading axes, which the angles then have too.

A unitary has many such circuits, which differ under noise. Wherever a factor is free, as the eigenvectors of
a repeated eigenvalue are, a fixed matrix settles it, so that close unitaries get close circuits.
"""

from collections.abc import Sequence

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.decompositions import multiplexed_rotation
from eqc.portable.synthesis import euler_angles, pair_circuit
from eqc.portable.tape import Instruction

WIDEST_SYNTHESIS = 4
# In this basis, products of one-qubit gates are real, and XX, YY and ZZ are diagonal with these signs.
MAGIC_BASIS = np.array([[1, 1j, 0, 0], [0, 0, 1j, 1], [0, 0, 1j, -1], [1, -1j, 0, 0]]) / np.sqrt(2)
MAGIC_SIGNS = np.array([[1, -1, 1, -1], [-1, 1, 1, -1], [1, 1, -1, -1]])
COINCIDENT = 1e-11
"""Eigenvalues and singular values that are closer than this count as equal."""


def adjoint(matrix: Array) -> Array:
    return matrix.conj().swapaxes(-1, -2)


def unitary_circuit(unitary: Array, wires: Sequence[int]) -> list[Instruction]:
    """The first wire is the most significant."""
    if len(wires) > 2:
        return block_zxz_circuit(unitary, wires)
    if len(wires) == 2:
        return cartan_circuit(unitary, wires)
    special = unitary / np.sqrt(np.linalg.det(unitary) + 0j)[..., None, None]
    top, bottom = special[..., 0, 0], special[..., 1, 0]
    return [Instruction("rot", tuple(wires), euler_angles((top.real, -bottom.imag, bottom.real, -top.imag)))]


def generic_matrix(size: int) -> Array:
    """A symmetric one, of norm below 1, that shares no structure with any gate."""
    numbers = np.arange(2, size + 2)
    return np.exp(1j * np.outer(numbers, numbers) ** 1.3) / size


def eigenbasis(unitary: Array, is_symmetric: bool = False) -> tuple[Array, Array]:
    """The phases of the eigenvalues, and orthonormal eigenvectors, which are real if it is symmetric.

    `eig` loses orthogonality where eigenvalues repeat, as symmetries make them. So turn the widest gap in the
    spectrum to -1, and diagonalise the Cayley transform, which is Hermitian and has the same eigenvectors.
    """
    phases = np.sort(np.angle(np.linalg.eigvals(unitary)))
    gaps = np.diff(phases, append=phases[..., :1] + 2 * np.pi)
    middle = np.take_along_axis(phases + gaps / 2, gaps.argmax(axis=-1)[..., None], axis=-1)
    turned, identity = -np.exp(-1j * middle)[..., None] * unitary, np.eye(unitary.shape[-1])
    cayley = 1j * np.linalg.solve(identity + turned, identity - turned)
    tangents, vectors = np.linalg.eigh(cayley.real if is_symmetric else cayley)
    # They count from -e, since -π or a round number may well be one of them.
    phases = (middle - np.pi + 2 * np.arctan(tangents) + np.e) % (2 * np.pi) - np.e
    order = phases.argsort()
    phases, vectors = (
        np.take_along_axis(phases, order, -1),
        np.take_along_axis(vectors, order[..., None, :], -1),
    )
    return phases, settled(phases, vectors)


def settled(values: Array, vectors: Array) -> Array:
    """For rising eigenvalues, the eigenvectors that also diagonalise a fixed matrix, with fixed phases."""
    fixed = generic_matrix(values.shape[-1])
    space = np.cumsum(np.diff(values, prepend=values[..., :1]) > COINCIDENT, axis=-1)[..., None]
    within = (space == space.swapaxes(-1, -2)) * (adjoint(vectors) @ fixed.real @ vectors)
    vectors = vectors @ np.linalg.eigh(within + 3 * space * np.eye(len(fixed)))[1]
    overlaps = (fixed if np.iscomplexobj(vectors) else fixed.real)[:1] @ vectors
    overlaps += overlaps == 0
    return vectors * np.abs(overlaps) / overlaps


def cartan_circuit(unitary: Array, wires: Sequence[int]) -> list[Instruction]:
    """One-qubit gates on either side of a rotation about XX, YY and ZZ."""
    magic = adjoint(MAGIC_BASIS) @ unitary @ MAGIC_BASIS
    phases, right = eigenbasis(magic.swapaxes(-1, -2) @ magic, is_symmetric=True)
    halves = phases / 2
    # Only rotations, not reflections, are products of one-qubit gates.
    right[..., 0] *= np.sign(np.linalg.det(right))[..., None]
    halves[..., 0] += np.pi * (np.linalg.det(magic @ right * np.exp(-1j * halves)[..., None, :]).real < 0)
    left = magic @ right * np.exp(-1j * halves)[..., None, :]
    core = Instruction("XX+YY+ZZ", tuple(wires), tuple(-halves @ signs / 2 for signs in MAGIC_SIGNS))
    return [*local_gates(adjoint(right), wires), *pair_circuit(core), *local_gates(left, wires)]


def local_gates(rotation: Array, wires: Sequence[int]) -> list[Instruction]:
    """The two one-qubit gates whose product is this rotation in the magic basis."""
    leading = rotation.shape[:-2]
    product = (MAGIC_BASIS @ rotation @ adjoint(MAGIC_BASIS)).reshape(*leading, 2, 2, 2, 2)
    first, _, second = np.linalg.svd(product.swapaxes(-2, -3).reshape(*leading, 4, 4))
    factors = first[..., 0].reshape(*leading, 2, 2), second[..., 0, :].reshape(*leading, 2, 2)
    return [gate for f, wire in zip(factors, wires, strict=True) for gate in unitary_circuit(f, [wire])]


def polar(matrix: Array) -> tuple[Array, Array]:
    """A positive matrix and a unitary, whose product it is."""
    left, sizes, right = np.linalg.svd(matrix)
    # Between the null spaces any unitary will do, so take the nearest to a fixed matrix.
    is_null = (sizes < COINCIDENT)[..., None]
    fixed = adjoint(left) @ generic_matrix(sizes.shape[-1]) @ adjoint(right)
    after, _, before = np.linalg.svd(np.where(is_null & adjoint(is_null), fixed, np.eye(sizes.shape[-1])))
    return left * sizes[..., None, :] @ adjoint(left), left @ after @ before @ right


def demultiplexed(if_zero: Array, if_one: Array) -> tuple[Array, Array, Array]:
    """A unitary that a wire selects, as: a unitary, Z rotations of that wire by these angles, a unitary."""
    phases, after = eigenbasis(if_zero @ adjoint(if_one))
    return np.exp(0.5j * phases)[..., None] * adjoint(after) @ if_one, -phases, after


def block_zxz_circuit(unitary: Array, wires: Sequence[int]) -> list[Instruction]:
    """U = diag(A0, A1) H diag(1, B) H diag(1, C), where H and the selecting wire are the first wire."""
    (top, *rest), half = wires, unitary.shape[-1] // 2
    x, y, identity = unitary[..., :half, :half], unitary[..., :half, half:], np.eye(half)
    (size_x, phase_x), (size_y, phase_y) = polar(x), polar(y)
    c = -1j * adjoint(phase_x) @ phase_y
    a0 = (size_x + 1j * size_y) @ phase_x
    a1 = unitary[..., half:, :half] + unitary[..., half:, half:] @ adjoint(c)
    b = 2 * adjoint(a0) @ x - identity
    before_c, angles_c, after_c = demultiplexed(identity, c)
    before_a, angles_a, after_a = demultiplexed(a0, a1)
    # The CX next to each H is a CZ on its other side, and so joins the middle factor.
    signs = np.repeat([1, -1], half // 2)
    middle = before_a @ after_c, signs[:, None] * (before_a @ b @ after_c) * signs
    before_b, angles_b, after_b = demultiplexed(*middle)

    def rotations(angles: Array) -> list[Instruction]:
        return multiplexed_rotation("Z", np.moveaxis(angles, -1, 0), rest, top)

    return [
        *unitary_circuit(before_c, rest),
        *rotations(angles_c)[:-1],
        Instruction("h", (top,)),
        *unitary_circuit(before_b, rest),
        *rotations(angles_b),
        *unitary_circuit(after_b, rest),
        Instruction("h", (top,)),
        *reversed(rotations(angles_a)[:-1]),
        *unitary_circuit(after_a, rest),
    ]
