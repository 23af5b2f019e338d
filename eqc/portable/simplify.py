"""Cancelling, merging and dropping gates.

Two gates commute if, on each wire that they share, both commute with the same Pauli (`Instruction.axes`).
No pass looks at the value of an angle, so a circuit has the same gates throughout training.
"""

from collections.abc import Iterable, Mapping, Sequence

from eqc.portable.commuting import CommutingRuns
from eqc.portable.tape import STANDARD_GATES, Instruction


def simplified(gates: Iterable[Instruction]) -> list[Instruction]:
    # Cancelling comes first, because a merged gate no longer knows its origin.
    return combined(combined(gates, merge=False), merge=True)


def combined(gates: Iterable[Instruction], merge: bool) -> list[Instruction]:
    """Move each gate back past those it commutes with, to cancel or merge with one of its own kind."""
    kept: dict[int, Instruction] = {}
    runs = CommutingRuns[int]()
    for number, gate in enumerate(gates):
        first, *others = (runs.on_wire[wire][-1].gates if runs.on_wire[wire] else {} for wire in gate.wires)
        k = next((k for k in reversed(first) if kept[k][:2] == gate[:2]), None)
        if k is not None and all(k in run for run in others):
            if is_inverse(gate, kept[k]):
                runs.remove(k, kept.pop(k).wires)
                continue
            if merge and (gate.is_rotation or gate.name in STANDARD_GATES):
                kept[k] = Instruction(gate.name, gate.wires, (kept[k].angles[0] + gate.angles[0],))
                continue
        kept[number] = gate
        runs.add(number, gate.wires, gate.axes)
    return list(kept.values())


def is_inverse(gate: Instruction, earlier: Instruction) -> bool:
    if gate.angles and gate.origin and earlier.origin:
        return gate.origin == (earlier.origin[0], -earlier.origin[1])
    return not gate.angles


def light_cone(gates: Sequence[Instruction], measured: Mapping[int, str]) -> list[Instruction]:
    """Drop each gate that commutes with all that follows it. `measured` has the axis on each wire read."""
    later, kept = dict(measured), []
    for gate in reversed(gates):
        axes = dict(zip(gate.wires, gate.axes, strict=True))
        if any(wire in later and (axis == "*" or later[wire] != axis) for wire, axis in axes.items()):
            kept.append(gate)
            later |= {wire: axis if later.get(wire, axis) == axis else "*" for wire, axis in axes.items()}
    return kept[::-1]


def paired(gates: Iterable[Instruction]) -> list[Instruction]:
    """Join commuting rotations in a row on the same two wires into one gate, such as XX+YY+ZZ."""
    kept: list[Instruction] = []
    last: dict[int, int] = {}
    for gate in gates:
        k = last.get(gate.wires[0], -1)
        if gate.is_rotation and len(gate.wires) == 2 and last.get(gate.wires[1]) == k:
            before = kept[k]
            if before.name.isupper() and before.wires == gate.wires:
                angles = dict(zip(before.name.split("+"), before.angles, strict=True))
                if all((word[0] == gate.name[0]) == (word[1] == gate.name[1]) for word in angles):
                    (angle,) = gate.angles
                    angles[gate.name] = angles[gate.name] + angle if gate.name in angles else angle
                    kept[k] = Instruction("+".join(angles), gate.wires, tuple(angles.values()))
                    continue
        last |= dict.fromkeys(gate.wires, len(kept))
        kept.append(gate)
    return kept
