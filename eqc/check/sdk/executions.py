"""What an SDK runs for one sample, what cannot be run, and how two such runs are compared."""

from collections.abc import Callable, Hashable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np

from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary
from eqc.check.rounding import largest, relative_differences
from eqc.circuit import statevector
from eqc.circuit.states import zeros
from eqc.diagnostics import EqcError
from eqc.limits import LONG_ROUNDING, TOLERANCE
from eqc.portable.arrays import Array

RunFrom = Callable[[Array | None, Set[Hashable]], Array]
"""From a state, or None for zeros, and gates to leave out, to the final state.

That has an axis for each wire, or two if it is a density matrix.
"""

_GATE_COST, _CALL_COST = 1e5, 1e6
"""What an SDK spends on a gate and on a circuit however small, in the units of `statevector.cost`."""


@dataclass(frozen=True, eq=False)
class Execution:
    """One sample's circuit as the SDK would run it, behind functions that call the SDK's own simulator."""

    qubits: int
    gates: Sequence[Hashable]
    """Each by its name and wires."""
    circuits: Sequence[RunFrom]
    """More than one where a transform runs different gates and combines the results."""
    measure: Callable[[Array], Array] | None = None
    """The numbers that the measurements give on a state."""
    measurements: Hashable = None
    """Equal for two executions that measure alike. None if that cannot be told."""
    results: Callable[[Array | None], Array] | None = None
    """The same numbers end to end, from a state or from zeros."""
    bits: Sequence[int] = ()
    """The wires that are read out as bits, which leaves no trace of their phases."""

    def state(self, start: Array | None = None, without: Set[Hashable] = frozenset()) -> Array:
        return self._finals[0] if start is None and not without else self.circuits[0](start, without)

    def needs(self, gates: Set[Hashable]) -> bool:
        """Whether the final state would be another without these gates."""
        return state_distance(self.state(), self.state(without=gates)) > TOLERANCE

    @cached_property
    def _finals(self) -> list[Array]:
        return [evolve(None, frozenset()) for evolve in self.circuits]

    @cached_property
    def leaves_zeros(self) -> bool:
        return all(state_distance(zeros(self.qubits), final) <= TOLERANCE for final in self._finals)

    @cached_property
    def cost(self) -> float:
        return float(
            _CALL_COST * len(self.circuits) + (1 + len(self.gates)) * (_GATE_COST + 3 * self.state().size)
        )


def evolution(
    gates: Sequence[Any], key: Callable[[Any], Hashable], simulate: Callable[[list[Any], Array | None], Array]
) -> RunFrom:
    """`simulate` runs gates on a state, or on zeros for None. The result can leave gates out by their key."""
    return lambda start, without: simulate([gate for gate in gates if key(gate) not in without], start)


def probabilities(state: Array, wires: Sequence[int]) -> Array:
    return (np.abs(state) ** 2).sum(axis=tuple(set(range(state.ndim)) - set(wires))).ravel()


def require_room_for_noise(qubits: int, cause: str) -> None:
    if qubits > (most := statevector.MOST_QUBITS // 2):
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


def transformed(state: Array, unitary: SymmetryUnitary) -> Array:
    """U ψ, or U ρ U†."""
    if state.ndim == unitary.qubits:
        return unitary.apply(state)
    rows, columns = range(unitary.qubits), range(unitary.qubits, state.ndim)
    return unitary.apply(unitary.apply(state).conj().transpose(*columns, *rows))


def state_distance(first: Array, second: Array, bits: Sequence[int] = ()) -> float:
    """The distance of two states, pure or mixed. Pure ones get a phase for each outcome of `bits`."""
    if first.ndim != second.ndim:
        pure, second = sorted((first, second), key=np.ndim)
        first = np.multiply.outer(pure, pure.conj())
    elif bits:
        first, second = (
            np.moveaxis(s, bits, range(len(bits))).reshape(2 ** len(bits), -1) for s in (first, second)
        )
        phases = np.exp(1j * np.angle((first.conj() * second).sum(axis=1, keepdims=True)))
        return float(np.linalg.norm(phases * first - second))
    return statevector.distance(first, second)


@lru_cache(maxsize=2)
def random_states(qubits: int) -> tuple[Array, Array]:
    """A random state, and a random product state, on which products of expectations are not tiny."""
    rng = np.random.default_rng(qubits)
    product = reduce(np.multiply.outer, [statevector.random_state(1, rng) for _ in range(qubits)])
    return statevector.generic_state(qubits), product


def results_distance(
    given: Array, results: Callable[[SymmetryUnitary], Array], unitary: SymmetryUnitary
) -> float:
    """How far measured numbers are from transforming as their wires do.

    `given` has a row of them for each of some states, and `results` gives the rows at g·x on those states
    moved by U. Permuting the wires must permute the numbers. Rotating the spins may also rotate them, as
    the components of a vector; so a single number must be invariant.
    """
    actual = results(unitary)
    if actual.shape != given.shape:
        return 1.0
    permuted = numbers_distance(np.sort(given), np.sort(actual))
    if permuted <= TOLERANCE or given.shape[1] == 1 or (unitary.rewires and not unitary.gates):
        return permuted
    # A rotation of the numbers keeps the inner products of the rows.
    size = largest(np.linalg.norm(given, axis=1)) or 1.0
    rotated = numbers_distance(given @ given.T / size, actual @ actual.T / size)
    if unitary.rewires and not unitary.entangling:
        rotated = max(
            rotated, numbers_distance(np.sort(given), np.sort(results(SymmetryUnitary(unitary.images, {}))))
        )
    return min(permuted, rotated)


def numbers_distance(first: Array, second: Array) -> float:
    if first.shape != second.shape:
        return 1.0
    noise = np.full(first.shape, LONG_ROUNDING * max(1.0, largest(first)))
    return relative_differences({"": first}, {"": second}, lambda: {"": noise})[""]
