"""The oracle for every faster path: operations one by one on a state vector, with none fused or left out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np

from eqc.circuit import states
from eqc.circuit.operations import (
    EvolveOperation,
    GateOperation,
    Operation,
    at,
    exponents,
    flatten,
    is_wide,
    operations,
    terms_at,
)
from eqc.circuit.states import zeros
from eqc.interpret.evaluate import evaluate, evaluate_outputs
from eqc.interpret.runs import Runs
from eqc.interpret.scope import Measurement, Request, Scope
from eqc.interpret.tensor import Tensor, constant, joint_axes, sizes
from eqc.interpret.unfold import unfold
from eqc.ir.expressions import CircuitCall
from eqc.ir.program import Program
from eqc.pauli.sentences import terms_of
from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliTerm, anticommute, trotter_terms, word_of
from eqc.portable.precision import LARGEST_NORM, eigenvalue_tolerance


def simulate(program: Program, params: Mapping[str, Array], encoded: Mapping[str, Array]) -> dict[str, Array]:
    """The outputs for one encoded sample. Each circuit runs once, when a measurement first names it.

    >>> import eqc
    >>> text = "eqc 1; qubits q[1]; circuit { x q[0] }; output y = expval(Z(q[0]))"
    >>> program = eqc.loads(text, "spec.eqc").program
    >>> float(simulate(program, {}, {})["y"])
    -1.0
    """

    @cache
    def final(name: str) -> Measurement:
        scope = Scope(program, params, encoded, measurement=answer, circuit=name, calls=run_call)
        return measure(run(zeros(scope.qubits), operations(program.circuits[name].statements, scope)))

    def answer(request: Request) -> Tensor:
        return final(request.circuit)(request)

    outputs = evaluate_outputs(Scope(program, params, encoded, measurement=answer, calls=run_call))
    return {name: value.data for name, value in outputs.items()}


def run_call(call: CircuitCall, inside: Scope) -> Tensor:
    """The value of a called circuit, simulated one run after another."""
    runs = Runs.of(inside)
    steps = runs.flattened(unfold(call.circuit.statements, inside))
    finals = {k: run(zeros(inside.qubits), flatten(steps, {runs.axis: k})) for k in runs.numbers()}

    def answer(request: Request) -> Tensor:
        asked = runs.flattened(request)
        return runs.gathered({k: measure(state)(runs.one(asked, k)) for k, state in finals.items()})

    return evaluate(call.value, replace(inside, measurement=answer))


def run(state: Array, circuit: Iterable[Operation]) -> Array:
    for operation in circuit:
        if is_wide(operation):
            for exponent in exponents(operation):
                state = states.evolve(state, states.coefficients_of(terms_of(exponent)))
        elif isinstance(operation, GateOperation):
            state = states.apply_matrix(state, operation.matrix(), operation.wires)
        elif isinstance(operation, EvolveOperation):
            state = _evolved(state, operation)
        else:
            state = states.load(state, operation.amplitudes, operation.wires)
    return state


def _evolved(state: Array, operation: EvolveOperation) -> Array:
    if steps := operation.statement.steps:
        return states.rotate(state, trotter_terms(operation.terms, steps, operation.statement.order))
    hamiltonian = states.coefficients_of(operation.terms)
    if not any(anticommute(*pair) for pair in combinations(map(word_of, hamiltonian), 2)):
        return states.rotate(state, states.as_terms(hamiltonian))
    if sum(map(abs, hamiltonian.values())) <= LARGEST_NORM:
        return states.evolve(state, hamiltonian)
    return state * np.nan


def unitary(circuit: Iterable[Operation], wires: Sequence[int]) -> Array:
    """The matrix of operations that touch only the given wires, the first most significant."""
    local, size = {wire: k for k, wire in enumerate(wires)}, 2 ** len(wires)
    columns = np.eye(size, dtype=complex).reshape((2,) * len(wires) + (size,))
    return run(columns, (operation.moved(local) for operation in circuit)).reshape(size, size)


def measure(state: Array) -> Measurement:
    """Answer an output's requests from one state, one loop iteration at a time."""

    def answer(request: Request) -> Tensor:
        operator, outcome = request.operator.masked(request.mask), request.outcome or constant(0.0)
        axes = joint_axes(operator.coefficients, operator.wires, operator.letters, outcome)
        values = np.zeros(sizes(axes))
        for index in np.ndindex(values.shape):
            point = dict(zip(axes, index, strict=True))
            terms = terms_at(operator, point)
            if request.outcome:
                values[index] = probability(state, terms, at(outcome, point))
            else:
                values[index] = np.vdot(state, states.apply_sum(state, terms)).real
        return Tensor(values, axes)

    return answer


def probability(state: Array, terms: Sequence[PauliTerm], outcome: float) -> float:
    """The chance that measuring the sum of the terms gives that eigenvalue."""
    eigenvalues, shares = states.distribution(state, states.coefficients_of(terms))
    tolerance = eigenvalue_tolerance(np.array([coefficient for coefficient, _ in terms]))
    return float(shares[np.abs(eigenvalues - outcome) <= tolerance].sum())
