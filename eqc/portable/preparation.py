"""State preparation"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from eqc.portable.arrays import Array, namespace, xp
from eqc.portable.tape import Recorder


def walsh(values: Array) -> Array:
    """The unnormalised Walsh-Hadamard transform of 2^n numbers."""
    for _ in range(len(values).bit_length() - 1):
        even, odd = values[::2], values[1::2]
        values = np.concatenate([even + odd, even - odd])
    return values


def prepare(qc: Recorder, amplitudes: Array, *registers: Any) -> None:
    """Load normalised amplitudes onto untouched wires, the first most significant."""
    wires = [wire for register in registers for wire in np.ravel(register)]
    flat = xp.ravel(amplitudes)
    flat = flat / xp.max(xp.abs(flat))  # or the squares may overflow
    state = flat / xp.sqrt(xp.sum(xp.real(flat * xp.conj(flat))))
    if qc.loads_states or namespace(state) is not np or not np.isfinite(state).all():
        qc.add("state", wires, state)
        return
    # After Möttönen et al.: each wire is turned by angles that the wires before it select.
    sizes, phases = (np.abs(state), np.angle(state)) if np.iscomplexobj(state) else (state, None)
    levels = []
    for _ in wires:
        tilts, sizes = 2 * np.arctan2(sizes[1::2], sizes[::2]), np.hypot(sizes[::2], sizes[1::2])
        levels.append({"Y": tilts})
        if phases is not None:
            levels[-1]["Z"], phases = phases[1::2] - phases[::2], (phases[::2] + phases[1::2]) / 2
    for k, level in enumerate(reversed(levels)):
        for axis, angles in level.items():
            selected_turn(qc, axis, angles, wires[:k], wires[k])


def selected_turn(qc: Recorder, axis: str, angles: Array, controls: Sequence[int], target: int) -> None:
    """Turn the target by angles[k] where the controls spell k, with one CX per angle."""
    shares = walsh(angles) / len(angles)
    gray = [k ^ k >> 1 for k in range(len(angles))]
    for code, following in zip(gray, gray[1:] + gray[:1], strict=True):
        qc.turn(axis, [target], shares[code])
        if controls:
            qc.add("cx", [controls[-(code ^ following).bit_length()], target])
