"""Simulating circuits with channels or ancillas, whose declared qubits may end in a mixed state.

A density matrix has an axis for each wire's row, and then one for each wire's column.
"""

from collections.abc import Collection, Sequence
from math import inf

import numpy as np

from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary
from eqc.check.findings import TooLargeError
from eqc.circuit import states, statevector
from eqc.circuit.ops import DenseGate, Op, StatePrep
from eqc.limits import NEGLIGIBLE
from eqc.portable.arrays import Array


def superoperator(kraus: Array, wires: Sequence[int]) -> Array:
    """Σ K ⊗ K*, with the wires in ascending order. It is the matrix of a channel's op."""
    order, count = np.argsort(wires), len(wires)
    kraus = kraus.reshape(-1, *(2,) * 2 * count).transpose(0, *(1 + order), *(1 + count + order))
    return sum(np.kron(each, each.conj()) for each in kraus.reshape(-1, 2**count, 2**count))


def is_channel(op: Op) -> bool:
    return isinstance(op, DenseGate) and len(op.matrix) > 2 ** len(op.wires)


def cost(ops: Sequence[Op], width: int) -> float:
    if any(map(is_channel, ops)):
        return 2 * statevector.cost(ops, 2 * width) + 8.0**width / 3
    return statevector.cost(ops, width) if width <= statevector.MOST_QUBITS else inf


def run(start: Array, ops: Sequence[Op], width: int) -> Array:
    """From a state of the declared qubits to one of all wires, which is a density matrix after a channel."""
    state = np.multiply.outer(start, states.zeros(width - start.ndim))
    first = next((k for k, op in enumerate(ops) if is_channel(op)), len(ops))
    # A load acts on untouched wires, so it can come early.
    state = statevector.run(state, [*ops[:first], *(op for op in ops[first:] if isinstance(op, StatePrep))])
    if first == len(ops):
        return state
    density = np.multiply.outer(state, state.conj())
    for op in ops[first:]:
        if isinstance(op, DenseGate) and is_channel(op):
            density = states.apply_matrix(density, op.matrix, [*op.wires, *(width + w for w in op.wires)])
        elif not isinstance(op, StatePrep):
            density = statevector.run(_adjoint(statevector.run(density, [op])), [op])
    return density


def _adjoint(density: Array) -> Array:
    half = density.ndim // 2
    return density.conj().transpose(*range(half, 2 * half), *range(half))


def purified(state: Array, width: int) -> Array:
    """A pure state, on more wires if need be, that gives the same measurements."""
    if state.ndim == width:
        return state
    shares, vectors = np.linalg.eigh(state.reshape(2**width, -1))
    return (vectors * np.sqrt(shares.clip(0))).reshape(state.shape)


def reduced(state: Array, width: int, qubits: int) -> Array:
    """The state of the first wires: pure if the others have returned to zeros, and else a density matrix."""
    if state.ndim > width:
        blocks = state.reshape((2**qubits, 2 ** (width - qubits)) * 2)
        return np.einsum("iaja->ij", blocks).reshape((2,) * 2 * qubits)
    columns = state.reshape(2**qubits, -1)
    if not np.linalg.norm(columns[:, 1:]) > NEGLIGIBLE:
        return columns[:, 0].reshape((2,) * qubits)
    if 2 * qubits > statevector.MOST_QUBITS:
        raise TooLargeError
    return (columns @ columns.conj().T).reshape((2,) * 2 * qubits)


def distance(unitary: SymmetryUnitary, before: Array, after: Array, measured: Collection[int] = ()) -> float:
    """From U ρ U† to ρ', for two reduced states. Coherence between outcomes on `measured` does not count."""
    qubits = unitary.qubits
    if before.ndim == after.ndim == qubits:
        return statevector.distance(unitary.apply(before), after, measured)
    before, after = (s if s.ndim > qubits else np.multiply.outer(s, s.conj()) for s in (before, after))
    apart = unitary.apply(_adjoint(unitary.apply(before))) - after
    for wire in measured:
        apart = apart * np.eye(2).reshape([2 if k % qubits == wire else 1 for k in range(2 * qubits)])
    return float(np.linalg.norm(apart))
