"""The lower level of the flat circuit: small matrices, Pauli exponentials and state loads.

An op has forgotten its gate's name and angles, so that ops can be multiplied, conjugated and compared
whatever they were written as. It keeps the operation that it came from, to blame a line of the spec.
Ops hash by identity, because equal gates in different places are different nodes of a circuit.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby

import numpy as np

from eqc.circuit.operations import (
    EvolveOperation,
    GateOperation,
    Operation,
    PrepareOperation,
    Trail,
    exponents,
    is_wide,
)
from eqc.circuit.states import Coefficients, apply_matrix, as_terms, coefficients_of
from eqc.ir import statements as st
from eqc.pauli.sentences import terms_of
from eqc.portable.arrays import Array
from eqc.portable.decompositions import evolution_matrix
from eqc.portable.paulis import letters_matrix, moved_terms, support, trotter_terms

WIDEST_GATE = 4
"""Wires that a product of gates, or an evolution, may span as one matrix."""

Direction = tuple[float, ...]
"""The unit vector n for which an op commutes with n·σ on one wire."""


@dataclass(eq=False, slots=True)
class DenseGate:
    """`wires` ascend, and the first is most significant. A product keeps the source of its first factor."""

    wires: tuple[int, ...]
    matrix: Array
    source: Operation
    directions: Sequence[Direction | None] = field(default=(), init=False)
    """One for each wire, kept once they are found: every round of a certificate asks again."""


@dataclass(eq=False, slots=True)
class PauliEvolution:
    """exp(-i H), on more wires than a matrix may span."""

    wires: tuple[int, ...]
    hamiltonian: Coefficients
    source: Operation


@dataclass(eq=False, slots=True)
class StatePrep:
    """A state loaded on wires that nothing has touched."""

    wires: tuple[int, ...]
    amplitudes: Array
    source: Operation


Op = DenseGate | PauliEvolution | StatePrep


def ops_of(circuit: Sequence[Operation], as_run: bool = False) -> list[Op]:
    """One op per gate. Evolutions are exact, unless `as_run` asks for their product formulas."""
    matrices = _gate_matrices(circuit)
    ops: list[Op] = []
    for operation in circuit:
        if isinstance(operation, PrepareOperation):
            ops.append(StatePrep(operation.wires, operation.amplitudes, operation))
        elif isinstance(operation, EvolveOperation):
            ops += _evolution(operation, as_run)
        elif is_wide(operation):
            terms = (coefficients_of(terms_of(exponent)) for exponent in exponents(operation))
            ops += (exponential(some, operation) for some in terms if any(some))
        else:
            wires, matrix = operation.wires, next(matrices[id(operation.gate)])
            if operation.gate.prepares:
                ops.append(StatePrep(wires, matrix[:, 0], operation))
            else:
                ops.append(dense_gate(wires, matrix.conj().T if operation.inverted else matrix, operation))
    return ops


def _gate_matrices(circuit: Sequence[Operation]) -> dict[int, Iterator[Array]]:
    """By the id of each record, its matrices in the circuit's order, computed in one call."""
    uses: dict[int, list[GateOperation]] = defaultdict(list)
    for operation in circuit:
        if isinstance(operation, GateOperation) and not is_wide(operation):
            uses[id(operation.gate)].append(operation)
    with np.errstate(all="ignore"):
        stacks = {key: own[0].gate.matrix(np.array([o.angles for o in own])) for key, own in uses.items()}
    return {key: iter(np.broadcast_to(m, (len(uses[key]), *m.shape[-2:]))) for key, m in stacks.items()}


def dense_gate(wires: Sequence[int], matrix: Array, source: Operation) -> DenseGate:
    """From a matrix on wires in any order."""
    ascending = tuple(sorted(wires))
    if ascending != wires:
        order = _entry_order(tuple(map(wires.index, ascending)))
        matrix = matrix.take(order).reshape(matrix.shape)
    return DenseGate(ascending, matrix, source)


@lru_cache(maxsize=1024)
def _entry_order(axes: tuple[int, ...]) -> Array:
    entries = np.arange(4 ** len(axes)).reshape((2,) * (2 * len(axes)))
    return entries.transpose(*axes, *(len(axes) + axis for axis in axes)).ravel()


def _evolution(operation: EvolveOperation, as_run: bool) -> Iterator[Op]:
    terms = [term for term in operation.terms if term[1]]  # The identity only adds a phase.
    if as_run and operation.statement.steps:
        rotations = trotter_terms(terms, operation.statement.steps, operation.statement.order)
        return (exponential({string: angle.real}, operation) for angle, string in rotations)
    return exponentials(coefficients_of(terms), operation)


def exponentials(hamiltonian: Coefficients, source: Operation) -> Iterator[Op]:
    """exp(-i H) as commuting factors: terms stay together only through wires that have several letters."""
    letters, strings = letters_by_wire(hamiltonian), list(hamiltonian)
    for members in components([[wire for wire, _ in string if len(letters[wire]) > 1] for string in strings]):
        yield exponential({strings[k]: hamiltonian[strings[k]] for k in members}, source)


def letters_by_wire(operator: Coefficients) -> dict[int, set[str]]:
    letters: dict[int, set[str]] = defaultdict(set)
    for string in operator:
        for wire, letter in string:
            letters[wire].add(letter)
    return letters


def exponential(hamiltonian: Coefficients, source: Operation) -> Op:
    """exp(-i H) as one op."""
    wires = support(as_terms(hamiltonian))
    if len(wires) > WIDEST_GATE or not np.isfinite(sum(hamiltonian.values())):
        return PauliEvolution(wires, hamiltonian, source)
    # These matrices are cached, which makes this several times faster than `dense_matrix`.
    words = [letters_matrix("".join(dict(string).get(wire, "I") for wire in wires)) for string in hamiltonian]
    if len(words) == 1:
        (angle,), identity = hamiltonian.values(), letters_matrix("I" * len(wires))
        return DenseGate(wires, np.cos(angle) * identity - 1j * np.sin(angle) * words[0], source)
    return DenseGate(wires, evolution_matrix(np.tensordot(list(hamiltonian.values()), words, 1)), source)


def rewired(op: Op, images: Sequence[int] | Mapping[int, int]) -> Op:
    """The op with each wire replaced by its image."""
    wires = tuple(images[wire] for wire in op.wires)
    if isinstance(op, DenseGate):
        return dense_gate(wires, op.matrix, op.source)
    if isinstance(op, StatePrep):
        return StatePrep(wires, op.amplitudes, op.source)
    moved = coefficients_of(moved_terms(as_terms(op.hamiltonian), images))
    return PauliEvolution(tuple(sorted(wires)), moved, op.source)


def inverted(gates: Sequence[DenseGate]) -> list[DenseGate]:
    return [replace(gate, matrix=gate.matrix.conj().T) for gate in reversed(gates)]


def wires_of(ops: Iterable[Op]) -> tuple[int, ...]:
    return tuple(sorted({wire for op in ops for wire in op.wires}))


def measured_wires(ops: Iterable[Op]) -> set[int]:
    """The wires that are measured by the end of these ops."""
    return {wire for op in ops for wire in op.source.measured if wire in op.wires}


def components(supports: Sequence[Iterable[Hashable]]) -> list[list[int]]:
    """Connected components, by union-find: the positions of the supports, joined where they share an element.

    >>> components([(0, 1), (5,), (2, 3), (1, 2)])
    [[0, 2, 3], [1]]
    """
    parent = list(range(len(supports)))

    def root(k: int) -> int:
        while parent[k] != k:
            parent[k] = parent[parent[k]]
            k = parent[k]
        return k

    first_with: dict[Hashable, int] = {}
    for k, elements in enumerate(supports):
        for element in elements:
            parent[root(k)] = root(first_with.setdefault(element, k))
    groups: dict[int, list[int]] = defaultdict(list)
    for k in range(len(supports)):
        groups[root(k)].append(k)
    return list(groups.values())


def product(gates: Sequence[DenseGate]) -> DenseGate:
    """The gates, applied in order, as one."""
    if len(gates) == 1:
        return gates[0]
    wires = wires_of(gates)
    factors = tuple((tuple(map(wires.index, gate.wires)), gate.matrix.tobytes()) for gate in gates)
    return DenseGate(wires, _multiplied(len(wires), factors), gates[0].source)


@lru_cache(maxsize=4096)
def _multiplied(qubits: int, factors: tuple[tuple[tuple[int, ...], bytes], ...]) -> Array:
    # Most groups recur: on every edge with the same label, and on both sides of a comparison.
    total = np.eye(2**qubits, dtype=complex).reshape((2,) * qubits + (-1,))
    for wires, entries in factors:
        total = apply_matrix(total, np.frombuffer(entries, complex).reshape(2 ** len(wires), -1), wires)
    return total.reshape(2**qubits, -1)


def fused(ops: Iterable[Op], group_of: Callable[[Trail], Hashable]) -> list[Op]:
    """Multiply out each narrow run of consecutive gates that share a group other than None."""
    result: list[Op] = []
    for group, run in groupby(ops, lambda op: group_of(op.source.trail)):
        members = list(run)
        gates = [op for op in members if isinstance(op, DenseGate)]
        if group is not None and len(gates) == len(members) and len(wires_of(gates)) <= WIDEST_GATE:
            result.append(product(gates))
        else:
            result += members
    return result


def trail_key(trail: Trail) -> tuple[tuple[int, int], ...]:
    """Statements compare by structure, so two copies of a line are told apart by their identity."""
    return tuple((id(statement), number) for statement, number in trail)


def same_edu(trail: Trail) -> Hashable:
    """For `fused`: groups the gates of one EDU, which commute with other gates only as a whole."""
    for depth, (statement, _) in enumerate(trail):
        if isinstance(statement, st.Edu):
            return trail_key(trail[:depth]), id(statement)
    return None
