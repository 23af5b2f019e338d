"""What the readers of the three SDKs share."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from eqc.check.sdk.executions import Evolve
from eqc.circuit.statevector import MOST_QUBITS
from eqc.diagnostics import EqcError
from eqc.portable.arrays import Array


def evolution(
    gates: Sequence[Any], key: Callable[[Any], Hashable], simulate: Callable[[list[Any], Array | None], Array]
) -> Evolve:
    """`simulate` runs gates on a state, or on zeros for None. The result can leave gates out by their key."""
    return lambda start, without: simulate([gate for gate in gates if key(gate) not in without], start)


def probabilities(state: Array, wires: Sequence[int]) -> Array:
    return (np.abs(state) ** 2).sum(axis=tuple(set(range(state.ndim)) - set(wires))).ravel()


def require_room_for_noise(qubits: int, cause: str) -> None:
    if qubits > (most := MOST_QUBITS // 2):
        raise EqcError(f"{cause} needs a density matrix, whose limit is {most} qubits, not {qubits}")


def require_wires(used: Sequence[object], order: Sequence[object], count: int) -> None:
    if len(order) != count or not set(used) <= set(order):
        title = f"the circuit's wires {list(used)} are not the {count} that 'qubits' declares"
        raise EqcError(title, help="list them, in the order of 'qubits', as wires=[...]")


def mid_circuit(name: str) -> EqcError:
    return EqcError(
        f"the circuit measures or resets a qubit before its end, or branches on a result ({name})",
        help="that cannot be checked; defer the measurement, with controlled gates in place of the branches",
    )
