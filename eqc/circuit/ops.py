"""A circuit as the checker sees it: small matrices and Pauli exponentials that remember their source."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby

import numpy as np

from eqc.circuit.operations import EvolveOperation, GateOperation, Operation, PrepareOperation, Trail
from eqc.circuit.reference import apply_matrix, product_formula
from eqc.interpret.tensor import Array
from eqc.ir import statements as st
from eqc.ir.gates import GATES
from eqc.portable.paulis import PauliString, collected, letters_matrix, moved_terms

WIDEST_MATRIX = 4
"""Wires that one matrix may span."""

Coefficients = dict[PauliString, float]
Direction = tuple[float, ...]
"""The n for which a piece commutes with n·σ on one wire."""


@dataclass(eq=False, slots=True)
class DenseGate:
    """`wires` ascend, and the first is most significant. A fused piece keeps its first operation."""

    wires: tuple[int, ...]
    matrix: Array
    source: Operation
    directions: Sequence[Direction | None] = field(default=(), init=False)
    """One for each wire, kept once they are found: every round of a certificate asks again."""


@dataclass(eq=False, slots=True)
class PauliEvolution:
    """exp(-i Σ weight · string), on more wires than a matrix may span."""

    wires: tuple[int, ...]
    weights: Coefficients
    source: Operation


@dataclass(eq=False, slots=True)
class StatePrep:
    """A state put on wires that nothing has touched."""

    wires: tuple[int, ...]
    amplitudes: Array
    source: Operation


Op = DenseGate | PauliEvolution | StatePrep


def ops_of(circuit: Sequence[Operation], as_run: bool = False) -> list[Op]:
    """One piece per gate. Evolutions are exact, unless `as_run` asks for their product formulas."""
    matrices = _gate_matrices(circuit)
    pieces: list[Op] = []
    for operation in circuit:
        if isinstance(operation, PrepareOperation):
            pieces.append(StatePrep(operation.wires, operation.amplitudes, operation))
        elif isinstance(operation, EvolveOperation):
            pieces += _evolution(operation, as_run)
        elif operation.gate.prepares:
            pieces.append(StatePrep(operation.wires, next(matrices[operation.gate.name])[:, 0], operation))
        else:
            matrix = next(matrices[operation.gate.name])
            pieces.append(
                unitary(operation.wires, matrix.conj().T if operation.inverted else matrix, operation)
            )
    return pieces


def _gate_matrices(circuit: Sequence[Operation]) -> dict[str, Iterator[Array]]:
    angles: dict[str, list[Array]] = defaultdict(list)
    for operation in circuit:
        if isinstance(operation, GateOperation):
            angles[operation.gate.name].append(operation.angles)
    with np.errstate(all="ignore"):
        stacks = {name: GATES[name].matrix(np.array(rows)) for name, rows in angles.items()}
    return {name: iter(np.broadcast_to(m, (len(angles[name]), *m.shape[-2:]))) for name, m in stacks.items()}


def unitary(wires: Sequence[int], matrix: Array, source: Operation) -> DenseGate:
    """A piece from a matrix on wires in any order."""
    ascending = tuple(sorted(wires))
    if ascending != wires:
        order = _basis_order(tuple(map(wires.index, ascending)))
        matrix = matrix.take(order).reshape(matrix.shape)
    return DenseGate(ascending, matrix, source)


@lru_cache(maxsize=1024)
def _basis_order(axes: tuple[int, ...]) -> Array:
    entries = np.arange(4 ** len(axes)).reshape((2,) * (2 * len(axes)))
    return entries.transpose(*axes, *(len(axes) + axis for axis in axes)).ravel()


def rewired(piece: Op, images: Sequence[int] | dict[int, int]) -> Op:
    wires = tuple(images[wire] for wire in piece.wires)
    if isinstance(piece, DenseGate):
        return unitary(wires, piece.matrix, piece.source)
    if isinstance(piece, StatePrep):
        return StatePrep(wires, piece.amplitudes, piece.source)
    terms = moved_terms(
        ((w, s) for s, w in piece.weights.items()), dict(zip(piece.wires, wires, strict=True))
    )
    return PauliEvolution(
        tuple(sorted(wires)), {string: weight.real for weight, string in terms}, piece.source
    )


def inverted(pieces: Sequence[Op]) -> list[Op]:
    """The inverse of a circuit without loads."""
    return [
        PauliEvolution(
            piece.wires, {string: -weight for string, weight in piece.weights.items()}, piece.source
        )
        if isinstance(piece, PauliEvolution)
        else DenseGate(piece.wires, piece.matrix.conj().T, piece.source)
        for piece in reversed(pieces)
        if not isinstance(piece, StatePrep)
    ]


def _evolution(operation: EvolveOperation, as_run: bool) -> Iterator[Op]:
    steps, order = operation.statement.steps, operation.statement.order
    if as_run and steps:
        turns = product_formula(operation.terms, steps, order)
        yield from (exponential({string: weight.real}, operation) for weight, string in turns if string)
        return
    weights = {string: weight.real for string, weight in collected(operation.terms).items() if string}
    yield from exponentials(weights, operation)


def exponentials(weights: Coefficients, source: Operation) -> Iterator[Op]:
    """exp(-i H) as commuting factors: terms stay together only where they differ on a shared wire."""
    letters: dict[int, set[str]] = defaultdict(set)
    for string in weights:
        for wire, letter in string:
            letters[wire].add(letter)
    strings = list(weights)
    for members in components([[wire for wire, _ in string if len(letters[wire]) > 1] for string in strings]):
        yield exponential({strings[k]: weights[strings[k]] for k in members}, source)


def exponential(weights: Coefficients, source: Operation) -> Op:
    wires = tuple(sorted({wire for string in weights for wire, _ in string}))
    if len(wires) > WIDEST_MATRIX or not np.isfinite(sum(weights.values())):
        return PauliEvolution(wires, weights, source)
    words = [letters_matrix("".join(dict(string).get(wire, "I") for wire in wires)) for string in weights]
    if len(words) == 1:
        (angle,) = weights.values()
        return DenseGate(
            wires, np.cos(angle) * letters_matrix("I" * len(wires)) - 1j * np.sin(angle) * words[0], source
        )
    energies, basis = np.linalg.eigh(np.tensordot(list(weights.values()), words, 1))
    return DenseGate(wires, (basis * np.exp(-1j * energies)) @ basis.conj().T, source)


def components(supports: Sequence[Iterable[int]]) -> list[list[int]]:
    """The positions of the supports, grouped by the wires that connect them."""
    leader = list(range(len(supports)))

    def find(k: int) -> int:
        while leader[k] != k:
            leader[k] = k = leader[leader[k]]
        return k

    first_on: dict[int, int] = {}
    for k, wires in enumerate(supports):
        for wire in wires:
            leader[find(k)] = find(first_on.setdefault(wire, k))
    groups: dict[int, list[int]] = defaultdict(list)
    for k in range(len(supports)):
        groups[find(k)].append(k)
    return list(groups.values())


def wires_of(pieces: Iterable[Op]) -> tuple[int, ...]:
    return tuple(sorted({wire for piece in pieces for wire in piece.wires}))


def product(pieces: Sequence[DenseGate]) -> DenseGate:
    """The pieces, applied in turn, as one."""
    if len(pieces) == 1:
        return pieces[0]
    wires = wires_of(pieces)
    factors = tuple((tuple(map(wires.index, piece.wires)), piece.matrix.tobytes()) for piece in pieces)
    return DenseGate(wires, _multiplied(len(wires), factors), pieces[0].source)


@lru_cache(maxsize=4096)
def _multiplied(qubits: int, factors: tuple[tuple[tuple[int, ...], bytes], ...]) -> Array:
    # Most groups recur: on every edge with the same label, and on both sides of a comparison.
    total = np.eye(2**qubits, dtype=complex).reshape((2,) * qubits + (-1,))
    for wires, entries in factors:
        total = apply_matrix(total, np.frombuffer(entries, complex).reshape(2 ** len(wires), -1), wires)
    return total.reshape(2**qubits, -1)


def fused(pieces: Iterable[Op], group_of: Callable[[Trail], Hashable]) -> list[Op]:
    """Multiply out each small run of pieces that share a group other than None."""
    result: list[Op] = []
    for group, run in groupby(pieces, lambda piece: group_of(piece.source.trail)):
        members = list(run)
        matrices = [piece for piece in members if isinstance(piece, DenseGate)]
        small = (
            group is not None and len(matrices) == len(members) and len(wires_of(members)) <= WIDEST_MATRIX
        )
        result += [product(matrices)] if small else members
    return result


def place(trail: Trail) -> tuple[tuple[int, int], ...]:
    """A trail as a key. Statements compare by structure, so two copies of a line need their identity."""
    return tuple((id(statement), number) for statement, number in trail)


def same_edu(trail: Trail) -> Hashable:
    """Groups the gates of one EDU, which commute with other gates only as a whole."""
    for depth, (statement, _) in enumerate(trail):
        if isinstance(statement, st.Edu):
            return place(trail[:depth]), id(statement)
    return None
