"""Conditions on traced values.

Under jax.jit, a condition is not known while gates are recorded. So the gates of both branches are recorded,
each with angles that are zero unless its branch is taken.
"""

from collections.abc import Iterator

import numpy as np

from eqc.portable.arrays import Array, xp
from eqc.portable.tape import Instruction, Recorder


def when(qc: Recorder, condition: Array) -> Iterator[None]:
    """Run a body if the condition holds. If that is not yet known, its angles are zero where it fails."""
    try:
        holds = bool(condition)
    except TypeError:
        start = len(qc.gates)
        yield
        body, qc.gates[start:] = qc.gates[start:], []
        for gate in body:
            add_masked(qc, gate, condition)
    else:
        if holds:
            yield


def add_masked(qc: Recorder, gate: Instruction, keep: Array) -> None:
    size = 2 ** len(gate.wires)
    if gate.name in ("unitary", "state"):
        idle = np.eye(size) if gate.name == "unitary" else np.eye(1, size)[0]
        qc.add(gate.name, gate.wires, xp.where(keep, gate.angles[0], idle))
    elif gate.angles:
        qc.add(gate.name, gate.wires, xp.where(keep, gate.angles[0], 0.0))
    else:
        for word, multiple in qc.as_rotations[gate.name].items():
            qc.rotate(word, gate.wires, xp.where(keep, multiple * np.pi, 0.0))
