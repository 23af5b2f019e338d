"""Recording gates"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from eqc.portable.arrays import Array, namespace, xp
from eqc.portable.precision import within_reach, within_two_turns

# The gates that every target has, by the Pauli that each commutes with on each wire (* for none).
# Each is undone by negating its angle. All other gates are recorded as turns, even cp, of which a few
# dozen with symbolic angles stall Qiskit's transpiler.
STANDARD_GATES = {
    "h": "*",
    "x": "X",
    "y": "Y",
    "z": "Z",
    "cx": "ZX",
    "cz": "ZZ",
    "swap": "**",
    "crx": "ZX",
    "cry": "ZY",
    "crz": "ZZ",
}


class Fixed(float):
    """An angle that no weight or input can change. The optimiser looks at the value of no other."""

    def __neg__(self) -> "Fixed":
        return Fixed(-float(self))

    def __add__(self, other: Any) -> Any:
        return Fixed(float(self) + float(other)) if isinstance(other, Fixed) else float(self) + other


QUARTER = Fixed(np.pi / 2)


class Instruction(NamedTuple):
    """A name in capitals is a Pauli word P, for the turn exp(-i angle P / 2).

    Besides those and the standard gates, there are `rv` (a rotation vector), `rot` (rz, ry, rz),
    `unitary` (a matrix) and `state` (amplitudes).
    """

    name: str
    wires: tuple[int, ...]
    angles: tuple[Array, ...] = ()
    origin: tuple[Hashable, int] | None = None
    """Gates with the same origin but for its sign undo each other, whatever the weights are."""

    @property
    def is_turn(self) -> bool:
        return self.name.isupper() and len(self.angles) == 1

    @property
    def axes(self) -> str:
        return self.name if self.is_turn else STANDARD_GATES.get(self.name, "*" * len(self.wires))

    def inverse(self) -> "Instruction":
        angles = tuple(xp.conj(a).T if self.name == "unitary" else -a for a in self.angles)
        return Instruction(self.name, self.wires, angles, self.origin and (self.origin[0], -self.origin[1]))


def undone(gates: Sequence[Instruction]) -> list[Instruction]:
    return [gate.inverse() for gate in reversed(gates)]


class Recorder:
    """The gates of one sample, as written."""

    def __init__(self, loads_states: bool = False) -> None:
        self.gates: list[Instruction] = []
        self.loads_states = loads_states
        """Whether the target takes amplitudes as they are."""

    def add(self, name: str, wires: Sequence[int], *angles: Array) -> None:
        if len(set(wires)) < len(wires):
            raise ValueError(f"a gate is given the same wire twice: {[int(wire) for wire in wires]}")
        if namespace(angles) is np and not all(np.isfinite(angle).all() for angle in angles):
            raise ValueError(f"an angle on the wires {[int(wire) for wire in wires]} is not finite")
        if name == "rv":
            angles = (within_reach(angles[0], xp.sum(angles[0] * angles[0]) ** 0.5 / 2),)
        elif name not in ("unitary", "state"):
            angles = tuple(map(within_two_turns, angles))
        self.gates.append(Instruction(name, tuple(map(int, wires)), angles))

    def turn(self, word: str, wires: Sequence[int], angle: Array) -> None:
        """exp(-i angle word / 2)"""
        ordered = sorted(zip(wires, word, strict=True))
        self.add("".join(letter for _, letter in ordered), [wire for wire, _ in ordered], angle)


class Same:
    """Compares whole numbers by value, and anything else by identity: equal weights may part in training."""

    def __init__(self, value: Any) -> None:
        whole = isinstance(value, int | np.integer | np.ndarray) and np.asarray(value).dtype.kind == "i"
        self.value, self.key = value, tuple(np.ravel(value).tolist()) if whole else id(value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


def edu(
    qc: Recorder,
    ends: tuple[Any, Any],
    basis: Callable[[Any], None],
    diagonal: Callable[[Any, Any], None],
    basis_depends_on: Sequence[Any] = (),
) -> None:
    """`basis` on each end, `diagonal`, and the inverse of `basis`, which the next EDU's basis may cancel."""
    first = len(qc.gates)
    for end in ends:
        start, origin = len(qc.gates), (basis.__code__, *map(Same, (end, *basis_depends_on)))
        basis(end)
        qc.gates[start:] = [gate._replace(origin=((origin, k), 1)) for k, gate in enumerate(qc.gates[start:])]
    inverse = undone(qc.gates[first:])
    diagonal(*ends)
    qc.gates += inverse
