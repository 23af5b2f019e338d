"""State preparation from amplitudes.

After Möttönen et al. (arXiv:quant-ph/0407010): each wire gets a Y and, for complex amplitudes, a Z rotation,
by angles that the wires before it select.
"""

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
    # From the last wire to the first, each pair of amplitudes gives its angles and merges into one.
    sizes, phases = (np.abs(state), np.angle(state)) if np.iscomplexobj(state) else (state, None)
    levels = []
    for _ in wires:
        tilts, sizes = 2 * np.arctan2(sizes[1::2], sizes[::2]), np.hypot(sizes[::2], sizes[1::2])
        levels.append({"Y": tilts})
        if phases is not None:
            levels[-1]["Z"], phases = phases[1::2] - phases[::2], (phases[::2] + phases[1::2]) / 2
    for k, level in enumerate(reversed(levels)):
        for axis, angles in level.items():
            multiplexed_rotation(qc, axis, angles, wires[:k], wires[k])


def multiplexed_rotation(
    qc: Recorder, axis: str, angles: Array, controls: Sequence[int], target: int
) -> None:
    """Rotate the target by angles[k] where the controls are |k⟩, with one CX per angle, in Gray code."""
    shares = walsh(angles) / len(angles)
    gray = [k ^ k >> 1 for k in range(len(angles))]
    for code, following in zip(gray, gray[1:] + gray[:1], strict=True):
        qc.rotate(axis, [target], shares[code])
        if controls:
            qc.add("cx", [controls[-(code ^ following).bit_length()], target])
