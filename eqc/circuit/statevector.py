"""The checker's simulator: ops on a state vector, what that costs, and how far apart two results are."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from math import inf

import numpy as np

from eqc.circuit import states
from eqc.circuit.ops import DenseGate, Op, PauliEvolution, StatePrep, measured_wires, rewired, wires_of
from eqc.portable.arrays import Array

MOST_QUBITS = 20


def run(state: Array, ops: Iterable[Op]) -> Array:
    for op in ops:
        if isinstance(op, DenseGate):
            state = states.apply_matrix(state, op.matrix, op.wires)
        elif isinstance(op, StatePrep):
            state = states.load(state, op.amplitudes, op.wires)
        else:
            state = states.evolve(state, op.hamiltonian)
    return state


def cost(ops: Iterable[Op], qubits: int) -> float:
    """Roughly how many amplitudes `run` touches."""
    if qubits > MOST_QUBITS:
        return inf
    return sum(
        states.evolution_cost(op.hamiltonian, len(op.wires), 2**qubits)
        if isinstance(op, PauliEvolution)
        else states.CALL_COST + 2**qubits
        for op in ops
    )


def random_state(qubits: int, rng: np.random.Generator) -> Array:
    state = rng.normal(size=(2**qubits, 2)).view(complex).reshape((2,) * qubits)
    return state / np.linalg.norm(state)


@lru_cache(maxsize=MOST_QUBITS)
def generic_state(qubits: int) -> Array:
    """One fixed random state of each size.

    Unitaries U and V agree on it up to a phase only if it is an eigenvector of V†U. Unless they are equal up
    to a phase, that has probability zero.
    """
    return random_state(qubits, np.random.default_rng(qubits))


def distance(first: Array, second: Array, measured: Collection[int] = ()) -> float:
    """The norm of the difference at the best phase. Unlike an infidelity, it is linear in a small fault.

    Each outcome on the `measured` wires has a phase of its own, since nothing later can show it.

    >>> distance(states.zeros(1), 1j * states.zeros(1))
    0.0
    """
    if measured:
        others = tuple(wire for wire in range(first.ndim) if wire not in measured)
        phases = np.angle((first.conj() * second).sum(axis=others, keepdims=True))
        return float(np.linalg.norm(np.exp(1j * phases) * first - second))
    overlap = complex(np.vdot(first, second))
    return float(np.linalg.norm((overlap / abs(overlap) if overlap else 1) * first - second))


def local_distance(first: Sequence[Op], second: Sequence[Op], from_zeros: bool = False) -> float:
    """How far apart two circuits send a random state, or zeros, on the wires they touch."""
    local = {wire: k for k, wire in enumerate(wires_of([*first, *second]))}
    start = states.zeros(len(local)) if from_zeros else generic_state(len(local))
    one, other = (run(start, (rewired(op, local) for op in side)) for side in (first, second))
    return distance(one, other, [local[wire] for wire in measured_wires(second)])
