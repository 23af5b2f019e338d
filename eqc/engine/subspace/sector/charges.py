"""The charges Σ q[wire] N[wire] that some transitions conserve."""

from collections.abc import Iterable

import numpy as np

from eqc.engine.method import Inapplicable
from eqc.engine.subspace.sector.transitions import Transition, change
from eqc.portable.arrays import Array

_LARGEST = 1 << 24


def conserved_charges(transitions: Iterable[Transition], qubits: int) -> Array:
    """A basis of them in whole numbers, shaped (wires, charges), by fraction-free elimination.

    >>> hop, pair = Transition((0, 1), (0, 1), (), False), Transition((2, 3), (0, 0), (), False)
    >>> conserved_charges([hop, pair], 4).T.tolist()
    [[1, 1, 0, 0], [0, 0, 1, -1]]
    """
    charges = np.eye(qubits, dtype=np.int64, order="F")
    for transition in transitions:
        steps = change(transition, charges)
        broken = np.flatnonzero(steps)
        if len(broken):
            pivot = broken[np.argmin(abs(steps[broken]))]
            for other in broken[broken != pivot]:
                column = charges[:, other] * steps[pivot] - charges[:, pivot] * steps[other]
                charges[:, other] = column // np.gcd.reduce(column) * np.sign(column[column != 0][0])
                if abs(charges[:, other]).max() > _LARGEST:
                    raise Inapplicable("its conserved charges are too uneven to count")
            charges[:, pivot] = 0
    return charges[:, charges.any(axis=0)]
