"""One record per gate. Its matrix, the engine's kernels and each backend's fallback all derive from it."""

from dataclasses import dataclass
from functools import reduce
from math import pi

import numpy as np

from eqc.portable.arrays import Array, namespace
from eqc.portable.paulis import letters_matrix
from eqc.portable.precision import LARGEST_NORM
from eqc.portable.projectors import indicator


def half_angle(square: Array) -> tuple[Array, Array]:
    """cos(r/2) and sin(r/2)/r for r² = `square`, with every derivative finite at zero. NaN if r is huge."""
    xp = namespace(square)
    small = square < 1e-3
    length = xp.sqrt(xp.where(small, 1.0, xp.where(square > 4 * LARGEST_NORM**2, np.nan, square)))
    s = xp.where(small, square, 0.0) / 4
    cosine = 1 - s / 2 * (1 - s / 12 * (1 - s / 30 * (1 - s / 56)))
    sine = (1 - s / 6 * (1 - s / 20 * (1 - s / 42 * (1 - s / 72)))) / 2
    return xp.where(small, cosine, xp.cos(length / 2)), xp.where(small, sine, xp.sin(length / 2) / length)


@dataclass(frozen=True)
class PauliRotation:
    """exp(-i/2 · scale · Σ angles[slots[k]] · words[k]), or by the fixed angle `scale` if it has no slots.

    Several words must anticommute. A word of identities is a global phase.
    """

    words: tuple[str, ...]
    scale: float
    slots: tuple[int, ...] = ()

    def matrix(self, angles: Array) -> Array:
        xp, identity = namespace(angles), np.eye(2 ** len(self.words[0]))
        if len(self.words) == 1:
            half = self.scale / 2 * (angles[..., self.slots[0], None, None] if self.slots else 1.0)
            return xp.cos(half) * identity - 1j * xp.sin(half) * letters_matrix(self.words[0])
        parts = [self.scale * angles[..., slot, None, None] for slot in self.slots]
        cosine, sine = half_angle(sum(part * part for part in parts))
        axis = sum(part * letters_matrix(word) for part, word in zip(parts, self.words, strict=True))
        return cosine * identity - 1j * sine * axis


@dataclass(frozen=True)
class Gate:
    """A product of Pauli rotations, whose angles are linear in the gate's parameters."""

    name: str
    parameters: tuple[str, ...]
    rotations: tuple[PauliRotation, ...]
    """In the order they are applied."""
    help: str
    prepares: bool = False
    """Whether it prepares a state from zeros, and so is allowed only in `state`, on untouched wires."""
    controls: int = 0
    """How many of its first wires must be 1 for it to act on the others."""
    vectors: tuple[str, ...] = ()
    """The parameters that take three angles as a vector. The others take one."""
    target: "Gate | None" = None
    """For a gate that `derived_gates` has put under control, that gate."""
    states: tuple[str, ...] = ()
    """For such a gate, the basis states of its control wires in which `target` acts."""

    @property
    def wires(self) -> int:
        return len(self.rotations[0].words[0])

    @property
    def angle_names(self) -> list[str]:
        """One for each slot, as in `t` or `v[0]`."""
        names = []
        for parameter in self.parameters:
            names += [f"{parameter}[{k}]" for k in range(3)] if parameter in self.vectors else [parameter]
        return names

    @property
    def angles(self) -> int:
        return len(self.angle_names)

    @property
    def length(self) -> int:
        """How many gates it counts as against a limit: one for every four rotations."""
        return -(-len(self.rotations) // 4)

    @property
    def is_diagonal(self) -> bool:
        return all(set(word) <= set("IZ") for rotation in self.rotations for word in rotation.words)

    def matrix(self, angles: Array) -> Array:
        """The unitary for angles of shape (..., self.angles), its first wire most significant.

        >>> GATES["ry"].matrix(np.array([pi])).real.round(9)
        array([[ 0., -1.],
               [ 1.,  0.]])
        """
        if self.target:
            acts, inner = np.diag(indicator(self.states)), self.target.matrix(angles)
            return namespace(inner).kron(acts, inner) + np.kron(
                np.eye(len(acts)) - acts, np.eye(inner.shape[-1])
            )
        steps = (rotation.matrix(angles) for rotation in self.rotations)
        return reduce(lambda done, step: step @ done, steps)


def _by(slot: int = 0, **scales: float) -> tuple[PauliRotation, ...]:
    """A rotation about each Pauli word, by that multiple of the angle in `slot`."""
    return tuple(PauliRotation((word,), scale, (slot,)) for word, scale in scales.items())


def _fixed(**multiples_of_pi: float) -> tuple[PauliRotation, ...]:
    return tuple(PauliRotation((word,), multiple * pi) for word, multiple in multiples_of_pi.items())


_T = ("t",)
_ABOUT_A_VECTOR = (PauliRotation(("X", "Y", "Z"), 1, (0, 1, 2)),)
_CONTROLLED_X = _fixed(ZI=0.5, IX=0.5, ZX=-0.5, II=-0.5)
_RECORDS = (
    Gate("rx", _T, _by(X=1), "exp(-i t X / 2)"),
    Gate("ry", _T, _by(Y=1), "exp(-i t Y / 2)"),
    Gate("rz", _T, _by(Z=1), "exp(-i t Z / 2)"),
    Gate("rot", ("a", "b", "c"), _by(0, Z=1) + _by(1, Y=1) + _by(2, Z=1), "rz(a), then ry(b), then rz(c)"),
    Gate("rv", ("v",), _ABOUT_A_VECTOR, "exp(-i v·σ / 2), smooth at v = 0", vectors=("v",)),
    Gate("p", _T, _by(Z=1, I=-1), "The phase exp(i t) on |1⟩"),
    Gate("h", (), _fixed(Z=1, Y=0.5, I=-1), "Hadamard"),
    Gate("x", (), _fixed(X=1, I=-1), "Pauli X"),
    Gate("y", (), _fixed(Y=1, I=-1), "Pauli Y"),
    Gate("z", (), _fixed(Z=1, I=-1), "Pauli Z"),
    Gate("s", (), _fixed(Z=0.5, I=-0.5), "The phase i on |1⟩"),
    Gate("sdg", (), _fixed(Z=-0.5, I=0.5), "The inverse of s"),
    Gate("rxx", _T, _by(XX=1), "exp(-i t XX / 2)"),
    Gate("ryy", _T, _by(YY=1), "exp(-i t YY / 2)"),
    Gate("rzz", _T, _by(ZZ=1), "exp(-i t ZZ / 2)"),
    Gate("crx", _T, _by(IX=0.5, ZX=-0.5), "rx(t) on the second wire if the first is 1", controls=1),
    Gate("cry", _T, _by(IY=0.5, ZY=-0.5), "ry(t) on the second wire if the first is 1", controls=1),
    Gate("crz", _T, _by(IZ=0.5, ZZ=-0.5), "rz(t) on the second wire if the first is 1", controls=1),
    Gate("cp", _T, _by(ZI=0.5, IZ=0.5, ZZ=-0.5, II=-0.5), "The phase exp(i t) on |11⟩", controls=1),
    Gate("cx", (), _CONTROLLED_X, "X on the second wire if the first is 1", controls=1),
    Gate("cz", (), _fixed(ZI=0.5, IZ=0.5, ZZ=-0.5, II=-0.5), "The phase -1 on |11⟩", controls=1),
    Gate("swap", (), _fixed(XX=0.5, YY=0.5, ZZ=0.5, II=-0.5), "Exchanges two wires"),
    Gate("heisenberg", _T, _by(XX=2, YY=2, ZZ=2), "exp(-i t (XX + YY + ZZ))"),
    Gate("xy", _T, _by(XX=0.5, YY=0.5), "exp(-i t (XX + YY) / 4), which keeps the Hamming weight"),
    Gate("givens", _T, _by(YX=0.5, XY=-0.5), "Turns |01⟩ towards |10⟩ by t / 2, in the real plane"),
    Gate("singlet", (), _fixed(IY=1, YX=-0.5), "Prepares (|01⟩ - |10⟩) / √2", prepares=True),
)
GATES = {gate.name: gate for gate in _RECORDS}
