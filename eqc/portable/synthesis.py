"""Writing Pauli rotations with few CX gates, and each run of one-qubit gates as one gate.

A rotation about a word on n wires takes 2(n - 1) CX. Two commuting rotations on a pair of wires take 2
together, and three take 3 (Vatan and Williams, arXiv:quant-ph/0308006), whatever their angles are.

A run is multiplied out as unit quaternions, and written as Euler angles: rz, ry, rz. All of it is arithmetic
that JAX and Autograd can trace.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import numpy as np

from eqc.portable.arrays import Array, namespace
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


def cz_circuit(gate: Instruction) -> list[Instruction]:
    """A standard gate, or a rotation about XX, YY or ZZ, with no gate on two wires but CZ."""
    if len(gate.wires) == 1 or gate.name == "cz":
        return [gate]
    a, b = gate.wires
    cx = Instruction("cx", (a, b))
    if gate.name == "cx":
        return [Instruction("h", (b,)), Instruction("cz", (a, b)), Instruction("h", (b,))]
    if gate.name == "swap":
        gates = [cx, Instruction("cx", (b, a)), cx]
    elif gate.is_rotation:
        change = onto_z(zip(gate.wires, gate.name, strict=True))
        gates = [*change, cx, rotation("Z", b, gate.angles[0]), cx, *inverse_circuit(change)]
    else:
        change, half = onto_z([(b, gate.axes[1])]), rotation("Z", b, gate.angles[0] / 2)
        gates = [*change, half, cx, half.inverse(), cx, *inverse_circuit(change)]
    return [part for gate in gates for part in cz_circuit(gate)]


def conjugated_letter(letter: str, axes: str) -> tuple[int, str]:
    """The signed Pauli that π/2 rotations about these axes make of a Pauli."""
    sign = 1
    for axis in axes:
        if axis != letter:
            power, ((_, letter),) = string_product([(0, axis), (0, letter)])
            sign *= 1 if power == 1 else -1
    return sign, letter


Quaternion = tuple[Array, Array, Array, Array]
"""(w, x, y, z) stands for the unitary w - i(xX + yY + zZ)."""


def euler_rotations(rot: Instruction) -> list[Instruction]:
    return [rotation(axis, rot.wires[0], angle) for axis, angle in zip("ZYZ", rot.angles, strict=True)]


def quaternion(gate: Instruction) -> Quaternion:
    library = namespace(gate.angles)
    if gate.name == "h":
        return 0.0, 0.5**0.5, 0.0, 0.5**0.5
    if gate.name == "rot":
        return composed(map(quaternion, euler_rotations(gate)))
    if gate.name == "rv":
        (vector,) = gate.angles
        square = library.sum(vector * vector, axis=-1)
        # A series near zero keeps every derivative finite there.
        small = 1.0 * (square < 1e-4)
        half, s = library.sqrt(square + small) / 2, small * square / 4
        cosine = small * (1 - s / 2 * (1 - s / 12 * (1 - s / 30))) + (1 - small) * library.cos(half)
        sinc = small * (1 - s / 6 * (1 - s / 20 * (1 - s / 42))) + (1 - small) * library.sin(half) / half
        return cosine, vector[..., 0] * sinc / 2, vector[..., 1] * sinc / 2, vector[..., 2] * sinc / 2
    half = (gate.angles[0] if gate.angles else np.pi) / 2
    x, y, z = (library.sin(half) if axis == gate.axes else 0.0 for axis in "XYZ")
    return library.cos(half), x, y, z


def composed(rotations: Iterable[Quaternion]) -> Quaternion:
    """The product, with the first rotation applied first."""

    def then(first: Quaternion, second: Quaternion) -> Quaternion:
        (a, b, c, d), (w, x, y, z) = first, second
        return (
            w * a - x * b - y * c - z * d,
            w * b + x * a + y * d - z * c,
            w * c - x * d + y * a + z * b,
            w * d + x * c - y * b + z * a,
        )

    return reduce(then, rotations)


def euler_angles(unit: Quaternion) -> tuple[Array, Array, Array]:
    """The angles of rz, ry and rz. Their derivatives are infinite at gimbal lock, where ry is by 0 or π."""
    library, (w, x, y, z) = namespace(unit), unit
    total, difference = library.arctan2(z, w), library.arctan2(x, y)
    tilt = 2 * library.arctan2(library.sqrt(x * x + y * y), library.sqrt(w * w + z * z))
    return total + difference, tilt, total - difference


def smooth_gates(unit: Quaternion, wires: tuple[int, ...]) -> list[Instruction]:
    """The rotation with finite derivatives everywhere: near gimbal lock, ry(π/2) comes first."""
    library, (w, x, y, z) = namespace(unit), unit
    detour = np.pi / 2 * (library.abs(w * w + z * z - x * x - y * y) > 0.7)
    rest = composed([quaternion(Instruction("Y", wires, (-detour,))), unit])
    return [Instruction("Y", wires, (detour,)), Instruction("rot", wires, euler_angles(rest))]


def split_symbolic_rot(gates: Iterable[Instruction]) -> Iterator[Instruction]:
    """Spell each `rot` with named angles as three rotations.

    As a U gate it would leave a symbolic global phase in a device's basis, and Qiskit takes cubic time to
    bind the sum of those.
    """
    for gate in gates:
        yield from euler_rotations(gate) if gate.name == "rot" and isinstance(gate.angles[0], str) else [gate]


def fused_run(run: Sequence[Instruction], smooth: bool) -> list[Instruction]:
    """A run of gates on one wire, as one gate. If it must be `smooth` in the angles, as two."""
    if len(run) < 2 and not any(gate.name == "rv" for gate in run):
        return list(run)
    wires, angles = run[0].wires, [angle for gate in run for angle in gate.angles]
    if all(gate.is_rotation and gate.name == run[0].name for gate in run):
        return [Instruction(run[0].name, wires, (sum(angles[1:], angles[0]),))]
    unit = composed(map(quaternion, run))
    if all(isinstance(angle, Fixed) for angle in angles):
        is_identity = max(map(abs, unit[1:])) < 1e-15
        return [] if is_identity else [Instruction("rot", wires, tuple(map(Fixed, euler_angles(unit))))]
    return smooth_gates(unit, wires) if smooth else [Instruction("rot", wires, euler_angles(unit))]
