"""Fusing runs of one-qubit gates.

A run is multiplied out as unit quaternions, and written as Euler angles: rz, ry, rz. All of it is arithmetic
that JAX and Autograd can trace.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import numpy as np

from eqc.portable.arrays import Array, namespace
from eqc.portable.tape import Fixed, Instruction

Quaternion = tuple[Array, Array, Array, Array]
"""(w, x, y, z) stands for the unitary w - i(xX + yY + zZ)."""


def quaternion(gate: Instruction) -> Quaternion:
    library = namespace(gate.angles)
    if gate.name == "h":
        return 0.0, 0.5**0.5, 0.0, 0.5**0.5
    if gate.name == "rot":
        return composed(
            quaternion(Instruction(a, gate.wires, (t,))) for a, t in zip("ZYZ", gate.angles, strict=True)
        )
    if gate.name == "rv":
        (vector,) = gate.angles
        square = library.sum(vector * vector, axis=0)
        # A series near zero keeps every derivative finite there.
        small = 1.0 * (square < 1e-4)
        half, s = library.sqrt(square + small) / 2, small * square / 4
        cosine = small * (1 - s / 2 * (1 - s / 12 * (1 - s / 30))) + (1 - small) * library.cos(half)
        sinc = small * (1 - s / 6 * (1 - s / 20 * (1 - s / 42))) + (1 - small) * library.sin(half) / half
        scaled = vector * (sinc / 2)
        return cosine, scaled[0], scaled[1], scaled[2]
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


def euler_angles(rotation: Quaternion) -> tuple[Array, Array, Array]:
    """The angles of rz, ry and rz. Their derivatives are infinite at gimbal lock, where ry is by 0 or π."""
    library, (w, x, y, z) = namespace(rotation), rotation
    total, difference = library.arctan2(z, w), library.arctan2(x, y)
    tilt = 2 * library.arctan2(library.sqrt(x * x + y * y), library.sqrt(w * w + z * z))
    return total + difference, tilt, total - difference


def smooth_gates(rotation: Quaternion, wires: tuple[int, ...]) -> list[Instruction]:
    """The rotation with finite derivatives everywhere: near gimbal lock, ry(π/2) comes first."""
    library, (w, x, y, z) = namespace(rotation), rotation
    detour = np.pi / 2 * (library.abs(w * w + z * z - x * x - y * y) > 0.7)
    rest = composed([quaternion(Instruction("Y", wires, (-detour,))), rotation])
    return [Instruction("Y", wires, (detour,)), Instruction("rot", wires, euler_angles(rest))]


def split_symbolic_rot(gates: Iterable[Instruction]) -> Iterator[Instruction]:
    """Spell each `rot` with named angles as three rotations.

    As a U gate it would leave a symbolic global phase in a device's basis, and Qiskit takes cubic time to
    bind the sum of those.
    """
    for gate in gates:
        if gate.name == "rot" and isinstance(gate.angles[0], str):
            yield from (
                Instruction(axis, gate.wires, (name,)) for axis, name in zip("ZYZ", gate.angles, strict=True)
            )
        else:
            yield gate


def fused_run(run: Sequence[Instruction], smooth: bool) -> list[Instruction]:
    """A run of gates on one wire, as one gate. If it must be `smooth` in the angles, as two."""
    if len(run) < 2 and not any(gate.name == "rv" for gate in run):
        return list(run)
    wires, angles = run[0].wires, [angle for gate in run for angle in gate.angles]
    if all(gate.is_rotation and gate.name == run[0].name for gate in run):
        return [Instruction(run[0].name, wires, (sum(angles[1:], angles[0]),))]
    rotation = composed(map(quaternion, run))
    if all(isinstance(angle, Fixed) for angle in angles):
        is_identity = max(map(abs, rotation[1:])) < 1e-15
        return [] if is_identity else [Instruction("rot", wires, tuple(map(Fixed, euler_angles(rotation))))]
    return smooth_gates(rotation, wires) if smooth else [Instruction("rot", wires, euler_angles(rotation))]


def fused(gates: Iterable[Instruction], smooth: bool) -> Iterator[Instruction]:
    """The gates, with each run on one wire fused."""
    runs: dict[int, list[Instruction]] = defaultdict(list)
    for gate in gates:
        if len(gate.wires) == 1 and gate.name != "state":
            runs[gate.wires[0]].append(gate)
            continue
        for wire in gate.wires:
            yield from fused_run(runs.pop(wire, []), smooth)
        yield gate
    for wire in sorted(runs):
        yield from fused_run(runs[wire], smooth)
