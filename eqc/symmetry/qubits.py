"""U(g): what each move does to the qubits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from eqc.circuit import reference
from eqc.circuit.operations import EvolveOperation, GateOperation, Operation, operations
from eqc.diagnostics import EqcError
from eqc.interpret.evaluate import evaluate, evaluate_operator
from eqc.interpret.operators import written_terms
from eqc.interpret.scope import Scope
from eqc.ir import claims
from eqc.ir import statements as st
from eqc.ir.expressions import Expr
from eqc.ir.gates import GATES
from eqc.ir.nodes import Node
from eqc.ir.program import Register
from eqc.limits import NEGLIGIBLE
from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliTerm, collected
from eqc.symmetry.axes import moved_array
from eqc.symmetry.elements import Follow, Invert, Move, Relabel, Rotate, Substitute


@dataclass(frozen=True, eq=False)
class Rewire:
    """What was on wire w is then on wire `images[w]`."""

    images: tuple[int, ...]


QubitStep = Rewire | Operation
N = TypeVar("N", bound=Node)


def qubit_steps(move: Move, scope: Scope) -> list[QubitStep]:
    """A move's unitary as steps, in the order they apply."""
    match move:
        case Relabel():
            images = _wire_images(move, scope)
            return [] if images == tuple(range(len(images))) else [Rewire(images)]
        case Rotate(vector, spin, span):
            written = st.Apply(GATES["rv"], (), (), span=span)
            return [GateOperation(written, (), (w,), written.gate, vector) for w in spin_wires(spin, scope)]
        case Invert(gates):
            return list(operations(on_circuit(gates, scope), scope))
        case Substitute(generator):
            return list(operations(on_circuit(generator.qubits, scope), scope))
        case Follow(flow, time) if flow.qubits and on_circuit([flow.qubits], scope):
            terms = tuple((time * weight, string) for weight, string in charge(flow, scope))
            return [EvolveOperation(st.Evolve(flow.qubits, span=flow.span), (), terms)]
    return []


def on_circuit(parts: Sequence[N], scope: Scope) -> tuple[N, ...]:
    """The wires, operators or statements of a claim, without those on other circuits than the scope's."""
    program = scope.program
    if not program.called:
        return tuple(parts)
    dependencies = program.dependencies
    return tuple(
        part
        for part in parts
        if all(program.owners[name] == scope.circuit for name in dependencies(part).registers)
    )


def spin_wires(spin: Sequence[Expr], scope: Scope) -> list[int]:
    wires = [int(wire) for given in on_circuit(spin, scope) for wire in evaluate(given, scope).data.flat]
    if len(set(wires)) < len(wires):
        raise EqcError("spin(...) names a wire twice", spin[-1].span)
    return wires


def charge(flow: claims.Flow, scope: Scope) -> list[PauliTerm]:
    """The H of a flow's exp(-i t H)."""
    if flow.qubits is None or not on_circuit([flow.qubits], scope):
        return []
    weights = collected(written_terms(evaluate_operator(flow.qubits, scope)))
    if any(abs(w.imag) > NEGLIGIBLE * max(map(abs, weights.values())) for w in weights.values()):
        raise EqcError("this operator is not Hermitian, so its flow is not unitary", flow.qubits.span)
    return [(weight.real, string) for string, weight in weights.items() if weight.real]


def apply_steps(state: Array, steps: Iterable[QubitStep]) -> Array:
    """U times a state, laid out as in `eqc.circuit.reference`."""
    for step in steps:
        if isinstance(step, Rewire):
            state = np.moveaxis(state, range(len(step.images)), step.images)
        else:
            state = reference.run(state, [step])
    return state


def on_register(steps: Iterable[QubitStep], register: Register, scope: Scope) -> Iterator[QubitStep]:
    """The part of U on one register, with its wires numbered from 0."""
    local = {int(wire): k for k, wire in enumerate(scope.registers()[register.name].flat)}
    for step in steps:
        if isinstance(step, Rewire):
            yield Rewire(tuple(local[step.images[wire]] for wire in local))
            continue
        if isinstance(step, EvolveOperation):
            own = tuple(term for term in step.terms if any(wire in local for wire, _ in term[1]))
            step = EvolveOperation(step.statement, step.trail, own)
        if all(wire in local for wire in step.wires):
            yield step.moved(local)
        elif any(wire in local for wire in step.wires):
            title = f"this couples '{register.name}' to other wires, so a state over it cannot transform"
            raise EqcError(title, step.statement.span)


def _wire_images(move: Relabel, scope: Scope) -> tuple[int, ...]:
    images = np.arange(scope.qubits)
    for register in scope.program.registers_of(scope.circuit):
        wires = scope.wires(register.name)
        images[moved_array(wires, register.dims, move, register.span)] = wires
    return tuple(images.tolist())
