"""The plain meaning of operations: gate by gate on a NumPy state vector, with nothing fused.

A state has one axis of length 2 per wire, wire 0 first, and then any further axes, which are carried along.
"""

from collections.abc import Iterable, Mapping, Sequence
from math import ceil

import numpy as np

from eqc.circuit.operations import EvolveOperation, GateOperation, Operation, at, operations
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.operators import written_terms
from eqc.interpret.scope import Measurement, Request, Scope
from eqc.interpret.tensor import Array, Tensor, constant, joint_axes, sizes
from eqc.ir.program import Program
from eqc.portable.paulis import PAULI_MATRICES, PauliString, PauliTerm, collected, moved_terms
from eqc.portable.precision import LARGEST_NORM, eigenvalue_tolerance


def zeros(qubits: int) -> Array:
    state = np.zeros((2,) * qubits, complex)
    state[(0,) * qubits] = 1
    return state


def apply_matrix(state: Array, matrix: Array, wires: Sequence[int]) -> Array:
    order = [*wires, *(axis for axis in range(state.ndim) if axis not in wires)]
    moved = state.transpose(order)
    return (matrix @ moved.reshape(len(matrix), -1)).reshape(moved.shape).transpose(np.argsort(order))


def apply_string(state: Array, string: PauliString) -> Array:
    for wire, letter in string:
        state = apply_matrix(state, PAULI_MATRICES[letter], [wire])
    return state


def apply_sum(state: Array, terms: Iterable[PauliTerm]) -> Array:
    return sum((weight * apply_string(state, string) for weight, string in terms), np.zeros_like(state))


def commute(first: PauliString, second: PauliString) -> bool:
    letters = dict(first)
    return sum(letters.get(wire, letter) != letter for wire, letter in second) % 2 == 0


def product_formula(terms: Sequence[PauliTerm], steps: int, order: int) -> list[PauliTerm]:
    """The terms whose exponentials, applied in turn, are the product formula."""
    one: list[PauliTerm] = [(weight.real / (steps * order), string) for weight, string in terms]
    return (one + one[::-1] if order == 2 else one) * steps


def evolve(state: Array, terms: Iterable[PauliTerm]) -> Array:
    """exp(-i H) on the state, exact to rounding."""
    merged = [(weight.real, string) for string, weight in collected(terms).items()]
    if all(commute(a, b) for k, (_, a) in enumerate(merged) for _, b in merged[:k]):
        return _turn_by_each(state, merged)
    reach = sum(abs(weight) for weight, _ in merged)
    if not reach <= LARGEST_NORM:
        return state * np.nan
    # A Taylor series on slices of norm at most 2, whose 26th term is below 1e-18.
    slices = max(1, ceil(reach / 2))
    for _ in range(slices):
        term = state
        for power in range(1, 26):
            term = apply_sum(term, merged) * (-1j / (slices * power))
            state = state + term
    return state


def _turn_by_each(state: Array, terms: Iterable[PauliTerm]) -> Array:
    for weight, string in terms:
        state = np.cos(weight) * state - 1j * np.sin(weight) * apply_string(state, string)
    return state


def run(state: Array, circuit: Iterable[Operation]) -> Array:
    for operation in circuit:
        if isinstance(operation, GateOperation):
            state = apply_matrix(state, operation.matrix(), operation.wires)
        elif isinstance(operation, EvolveOperation):
            steps, order = operation.statement.steps, operation.statement.order
            sliced = steps and product_formula(operation.terms, steps, order)
            state = _turn_by_each(state, sliced) if sliced else evolve(state, operation.terms)
        else:
            order_of_axes = [*operation.wires, *(a for a in range(state.ndim) if a not in operation.wires)]
            rest = state.transpose(order_of_axes)[(0,) * len(operation.wires)]
            loaded = np.multiply.outer(operation.amplitudes.reshape((2,) * len(operation.wires)), rest)
            state = loaded.astype(complex).transpose(np.argsort(order_of_axes))
    return state


def unitary(circuit: Iterable[Operation], wires: Sequence[int]) -> Array:
    """The matrix of operations that touch only the given wires, the first most significant."""
    local = {wire: k for k, wire in enumerate(wires)}
    return run(_basis(len(wires)), (operation.moved(local) for operation in circuit)).reshape(
        2 ** len(wires), -1
    )


def _basis(qubits: int) -> Array:
    return np.eye(2**qubits, dtype=complex).reshape((2,) * qubits + (-1,))


def dense(terms: Iterable[PauliTerm], wires: Sequence[int]) -> Array:
    """The matrix of a Pauli sum on the given wires, the first most significant."""
    moved = moved_terms(terms, {wire: k for k, wire in enumerate(wires)})
    return apply_sum(_basis(len(wires)), moved).reshape(2 ** len(wires), -1)


def probability(state: Array, terms: Sequence[PauliTerm], outcome: float) -> float:
    if all(letter == "Z" for _, string in terms for _, letter in string):
        eigenvalues, amplitudes = apply_sum(np.ones_like(state), terms).real, state
    else:
        wires = sorted({wire for _, string in terms for wire, _ in string})
        eigenvalues, vectors = np.linalg.eigh(dense(terms, wires))
        amplitudes = vectors.conj().T @ np.moveaxis(state, wires, range(len(wires))).reshape(len(vectors), -1)
    tolerance = eigenvalue_tolerance(np.array([weight for weight, _ in terms]))
    return float(np.sum(np.abs(amplitudes[np.abs(eigenvalues - outcome) <= tolerance]) ** 2))


def measure(state: Array) -> Measurement:
    """Answer an output's requests from one state."""

    def answer(request: Request) -> Tensor:
        operator, outcome = request.operator.masked(request.mask), request.outcome or constant(0.0)
        axes = joint_axes(operator.coefficients, operator.wires, operator.letters, outcome)
        values = np.zeros(sizes(axes))
        for index in np.ndindex(values.shape):
            point = dict(zip(axes, index, strict=True))
            terms = written_terms(operator.map(lambda tensor: Tensor(at(tensor, point))))  # noqa: B023
            if request.outcome:
                values[index] = probability(state, terms, at(outcome, point))
            else:
                values[index] = np.vdot(state, apply_sum(state, terms)).real
        return Tensor(values, axes)

    return answer


def simulate(program: Program, params: Mapping[str, Array], encoded: Mapping[str, Array]) -> dict[str, Array]:
    """The outputs for one encoded sample."""
    scope = Scope(program, params, encoded)
    state = run(zeros(scope.qubits), operations(program.main.statements, scope))
    outputs = evaluate_outputs(Scope(program, params, encoded, measurement=measure(state)))
    return {name: value.data for name, value in outputs.items()}
