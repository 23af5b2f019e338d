"""Recording a circuit as a list of instructions.

A model's `gates` function calls a `Recorder`, to which the code generator adds a method for each gate used.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from eqc.portable.arrays import Array, namespace, xp
from eqc.portable.precision import checked_by_norm, reduced_angle

# The gates that every target has, with the Pauli that each commutes with on each wire (* for none).
# Negating its angle, if any, inverts each. All other gates are recorded as Pauli rotations: even cp, of
# which a few dozen with symbolic angles stall Qiskit's transpiler.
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


HALF_PI = Fixed(np.pi / 2)


class Instruction(NamedTuple):
    """A standard gate, `rv` (a rotation vector), `rot` (rz, ry, rz), `unitary` (a matrix), `state`
    (amplitudes), a Pauli word P in capitals, for the rotation exp(-i angle P / 2), or `evolve`, for
    exp(-i Σ angle word / 2).
    """

    name: str
    wires: tuple[int, ...]
    angles: tuple[Array, ...] = ()
    origin: tuple[Hashable, int] | None = None
    """A key and a sign. Gates with one key and opposite signs are inverses, whatever the weights are."""
    words: tuple[str, ...] = ()
    """Those of an `evolve`, each with a letter for every wire."""

    @property
    def is_rotation(self) -> bool:
        return self.name.isupper() and len(self.angles) == 1

    @property
    def axes(self) -> str:
        """The Pauli that it commutes with on each wire, or * for none."""
        return self.name if self.is_rotation else STANDARD_GATES.get(self.name, "*" * len(self.wires))

    def inverse(self) -> "Instruction":
        angles = tuple(xp.transpose(xp.conj(a)) if self.name == "unitary" else -a for a in self.angles)
        return self._replace(angles=angles, origin=self.origin and (self.origin[0], -self.origin[1]))


def inverse_circuit(gates: Sequence[Instruction]) -> list[Instruction]:
    return [gate.inverse() for gate in reversed(gates)]


class Recorder:
    """The gates of one sample, as written."""

    as_rotations: ClassVar[dict[str, dict[str, float]]] = {}
    """The standard gates without an angle, as rotations in multiples of π, for a model that uses `when`."""
    controls: tuple[Any, ...] = ()
    """The wires and states that the next gate is controlled by."""

    def __init__(self, loads_states: bool = False, call: Any = None) -> None:
        self.gates: list[Instruction] = []
        self.loads_states = loads_states
        """Whether the target takes amplitudes as they are."""
        self.call = call
        """Gives the value of another circuit, as `FinalState.call` does."""

    def add(self, name: str, wires: Sequence[int], *angles: Array, words: tuple[str, ...] = ()) -> None:
        if len(set(wires)) < len(wires):
            raise ValueError(f"a gate is given the same wire twice: {[int(wire) for wire in wires]}")
        if namespace(angles) is np and not all(np.isfinite(angle).all() for angle in angles):
            raise ValueError(f"an angle on the wires {[int(wire) for wire in wires]} is not finite")
        if name == "rv":
            angles = (checked_by_norm(angles[0], xp.sum(angles[0] * angles[0]) ** 0.5 / 2),)
        elif name not in ("unitary", "state", "evolve"):
            angles = tuple(map(reduced_angle, angles))
        self.gates.append(Instruction(name, tuple(map(int, wires)), angles, words=words))

    def rotate(self, word: str, wires: Sequence[int], angle: Array) -> None:
        """exp(-i angle word / 2). A word of identities is a global phase, which is dropped."""
        if factors := sorted(factor for factor in zip(wires, word, strict=True) if factor[1] != "I"):
            self.add("".join(letter for _, letter in factors), [wire for wire, _ in factors], angle)


class IdentityKey:
    """Compares whole numbers by value, and anything else by identity: equal weights may differ later."""

    def __init__(self, value: Any) -> None:
        whole = isinstance(value, int | np.integer | np.ndarray) and np.asarray(value).dtype.kind == "i"
        self.value, self.key = value, tuple(np.ravel(value).tolist()) if whole else id(value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IdentityKey) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


def edu(
    qc: Recorder,
    ends: tuple[Any, Any],
    basis: Callable[[Any], None],
    diagonal: Callable[[Any, Any], None],
    basis_depends_on: Sequence[Any] = (),
) -> None:
    """`basis` on each end, `diagonal`, and the inverse of `basis`, which the next EDU's basis may cancel.

    An EDU is an equivariantly diagonalisable unitary. Two uses of a basis have the same origin if they run
    the same code on the same end, with the same values in `basis_depends_on`.
    """
    first = len(qc.gates)
    controls, qc.controls = qc.controls, ()  # Where a control is off, the basis and its inverse cancel.
    for end in ends:
        start, origin = len(qc.gates), (basis.__code__, *map(IdentityKey, (end, *basis_depends_on)))
        basis(end)
        qc.gates[start:] = [gate._replace(origin=((origin, k), 1)) for k, gate in enumerate(qc.gates[start:])]
    inverse, qc.controls = inverse_circuit(qc.gates[first:]), controls
    diagonal(*ends)
    qc.gates += inverse


def when(qc: Recorder, condition: Array) -> Iterator[None]:
    """Run a body if the condition holds. Under jax.jit, record it with angles that are zero if it fails."""
    try:
        holds = bool(condition)
    except TypeError:
        start = len(qc.gates)
        yield
        body, qc.gates[start:] = qc.gates[start:], []
        controls, qc.controls = qc.controls, ()  # The gates have their controls already.
        for gate in body:
            add_masked(qc, gate, condition)
        qc.controls = controls
    else:
        if holds:
            yield


def add_masked(qc: Recorder, gate: Instruction, keep: Array) -> None:
    size = 2 ** len(gate.wires)
    if gate.name in ("unitary", "state"):
        idle = np.eye(size) if gate.name == "unitary" else np.eye(1, size)[0]
        qc.add(gate.name, gate.wires, xp.where(keep, gate.angles[0], idle))
    elif gate.angles:
        qc.add(gate.name, gate.wires, *(xp.where(keep, a, 0.0) for a in gate.angles), words=gate.words)
    else:
        for word, multiple in qc.as_rotations[gate.name].items():
            qc.rotate(word, gate.wires, xp.where(keep, multiple * np.pi, 0.0))
