"""Conditions under jax.jit"""

from collections.abc import Iterator

import numpy as np

from eqc.portable.arrays import Array, xp
from eqc.portable.tape import Instruction, Recorder

# The gates that have no angle, as turns in multiples of pi.
AS_TURNS: dict[str, dict[str, float]] = {
    "h": {"Z": 1, "Y": 0.5},
    "x": {"X": 1},
    "y": {"Y": 1},
    "z": {"Z": 1},
    "cx": {"ZI": 0.5, "IX": 0.5, "ZX": -0.5},
    "cz": {"ZI": 0.5, "IZ": 0.5, "ZZ": -0.5},
    "swap": {"XX": 0.5, "YY": 0.5, "ZZ": 0.5},
}


def when(qc: Recorder, condition: Array) -> Iterator[None]:
    """Run a body if the condition holds. If that is not yet known, its gates turn by zero where it fails."""
    try:
        holds = bool(condition)
    except TypeError:
        start = len(qc.gates)
        yield
        body, qc.gates[start:] = qc.gates[start:], []
        for gate in body:
            add_masked(qc, gate, condition)
    else:
        yield from [None] * holds


def add_masked(qc: Recorder, gate: Instruction, keep: Array) -> None:
    size = 2 ** len(gate.wires)
    if gate.name in ("unitary", "state"):
        idle = np.eye(size) if gate.name == "unitary" else np.eye(1, size)[0]
        qc.add(gate.name, gate.wires, xp.where(keep, gate.angles[0], idle))
    elif gate.angles:
        qc.add(gate.name, gate.wires, xp.where(keep, gate.angles[0], 0.0))
    for word, multiple in AS_TURNS.get(gate.name, {}).items():
        wires = [wire for wire, letter in zip(gate.wires, word, strict=True) if letter != "I"]
        qc.turn(word.replace("I", ""), wires, xp.where(keep, multiple * np.pi, 0.0))
