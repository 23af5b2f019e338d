"""Runs of gates on one wire as matrices on its Bloch vector, all in a few array operations."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from eqc.portable.arrays import Array, namespace, tracer_in
from eqc.portable.synthesis import composed, quaternion, rotation
from eqc.portable.tape import Instruction

_NO_GATE = rotation("Z", 0, 0.0)


@dataclass
class Run:
    gates: list[Instruction] = field(default_factory=list)
    kept: float = 1.0
    """The share of the Bloch vector that their noise leaves."""


def _quaternions(gates: Sequence[Instruction]) -> Array:
    """A row for each. Gates of one name go together, so that what samples share is worked out once."""
    places: dict[str, list[int]] = {}
    for k, gate in enumerate(gates):
        places.setdefault("" if tracer_in(gate.angles) is None else gate.name, []).append(k)
    library, tables = namespace([gate.angles for gate in gates]), []
    for name, own in places.items():
        if name:
            angles = library.stack([gates[k].angles[0] for k in own])
            parts = quaternion(Instruction(name, (0,), (angles,)))
            tables.append(library.stack([part + np.zeros(len(own)) for part in parts], axis=1))
        else:
            tables.append(np.array([quaternion(gates[k]) for k in own]))
    return library.concatenate(tables)[np.argsort(np.concatenate(list(places.values())))]


def bloch_matrices(runs: Sequence[Run]) -> Array:
    """Their entries, one matrix after another. The longest runs must come first."""
    gates = [run.gates or [_NO_GATE] for run in runs]
    # So the runs' k-th gates are a slice, and so are the runs that have one.
    levels = [[run[k] for run in gates if k < len(run)] for k in range(len(gates[0]))]
    table, ends = _quaternions([gate for level in levels for gate in level]), np.cumsum([*map(len, levels)])
    library = namespace(table)
    unit: Any = [table[: ends[0], k] for k in range(4)]
    for start, stop in pairwise(ends):
        later: Any = [table[start:stop, k] for k in range(4)]
        product = composed([tuple(part[: stop - start] for part in unit), later])
        unit = [library.concatenate([a, b[stop - start :]]) for a, b in zip(product, unit, strict=True)]
    w, x, y, z = unit
    halves = [
        *(0.5 - y * y - z * z, x * y - w * z, x * z + w * y),
        *(x * y + w * z, 0.5 - x * x - z * z, y * z - w * x),
        *(x * z - w * y, y * z + w * x, 0.5 - x * x - y * y),
    ]
    return (library.stack(halves, axis=1) * np.array([[2 * run.kept] for run in runs])).reshape(-1)
