"""The mistakes that only numbers show: a dry run on one sample, without a state vector."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from math import prod

import numpy as np

from eqc import limits
from eqc.circuit import reference
from eqc.circuit.operations import GateOperation, Operation, at, flatten, refuse_too_many_gates
from eqc.diagnostics import EqcError, Span
from eqc.frontend.deferral import check_deferral
from eqc.interpret.evaluate import evaluate, value_of
from eqc.interpret.operators import Operator, written_terms
from eqc.interpret.runs import Runs
from eqc.interpret.scope import Request, Scope
from eqc.interpret.tensor import Tensor, combine
from eqc.interpret.unfold import EduStep, EvolveStep, GateStep, GroupStep, LoopStep, Step, unfold
from eqc.ir import statements as st
from eqc.ir.expressions import MAIN, CircuitCall, Name
from eqc.ir.nodes import Node, children
from eqc.ir.program import Circuit, Program
from eqc.limits import NEGLIGIBLE
from eqc.portable.paulis import collected
from eqc.samples.draw import random_sample, random_weights
from eqc.samples.dry_run import dry_run, stand_in
from eqc.samples.weights import per_entry

_NODES = 8
_WIDEST_DIAGONAL = 10
_FRAMES_PER_LEVEL = 12


def check_numerically(program: Program) -> None:
    _refuse_too_deep(program)
    _check_weights(program)
    rng = np.random.default_rng(0)
    weights, sample = random_weights(program, rng), random_sample(program, rng, _NODES)
    scope = Scope(program, weights, sample, measurement=_checked_stand_in, calls=_checked_call)
    for name in (MAIN, *program.called):
        if replace(scope, circuit=name).qubits > limits.QUBITS:
            raise EqcError(f"the limit is {limits.QUBITS:,} qubits", program.registers_of(name)[-1].span)
    state, body, _ = dry_run(scope)
    evaluate_defines(scope)
    _check_circuit(program.main, state, body)
    check_deferral(program)


def _checked_call(call: CircuitCall, inside: Scope) -> Tensor:
    """A dry run that checks the first run of the call."""
    runs = Runs.of(inside)
    parts = runs.flattened((unfold(call.circuit.state, inside), unfold(call.circuit.body, inside)))
    for number in runs.numbers()[:1]:
        _check_circuit(call.circuit, *runs.one(parts, number))
    return evaluate(call.value, replace(inside, measurement=_checked_stand_in))


def _check_circuit(circuit: Circuit, state: tuple[Step, ...], body: tuple[Step, ...]) -> None:
    refuse_too_many_gates(state + body, limits.LOOPED_GATES)
    if any(map(st.prepares, st.statements_in(circuit.state))):
        refuse_too_many_gates(state)
        _check_untouched(flatten(state, {}))
    steps = list(_all_steps(state + body))
    for step in steps:
        if isinstance(step, EvolveStep):
            check_hermitian(step.operator.masked(step.active), step.statement.operator.span)
    diagonals = [part for step in steps if isinstance(step, EduStep) for part in _all_steps(step.diagonal)]
    if not all(map(_is_diagonal, diagonals)):
        refuse_too_many_gates(state + body)
        _check_diagonals(flatten(state + body, {}))


def evaluate_defines(scope: Scope) -> None:
    """Evaluate every define, also those that nothing uses, so that their mistakes show."""
    for name, value in scope.program.defines.items():
        value_of(Name(name, "define", type=value.type, span=value.span), scope)


def _refuse_too_deep(program: Program) -> None:
    """Refuse deep nesting, and raise Python's recursion limit to what later stages need for the rest."""
    depths: dict[str, int] = {}

    def depth(root: Node) -> int:
        deepest, pending = 0, [(root, 1)]
        while pending:
            node, level = pending.pop()
            level += depths[node.name] if isinstance(node, Name) and node.role == "define" else 0
            if level > limits.NESTING_THROUGH_DEFINES:
                title = f"this nests deeper than {limits.NESTING_THROUGH_DEFINES} levels"
                raise EqcError(title, node.span or root.span)
            deepest = max(deepest, level)
            pending += [(child, level + 1) for child in children(node)]
        return deepest

    for name, value in program.defines.items():
        depths[name] = depth(value)
    declarations = (*program.outputs.values(), *program.symmetries.values(), *program.params.values())
    deepest = max([0, *depths.values(), *map(depth, (*program.main.statements, *declarations))])
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_PER_LEVEL * deepest))


def _check_weights(program: Program) -> None:
    total = 0
    for param in program.params.values():
        total += prod(param.shape)
        if total > limits.WEIGHTS:
            raise EqcError(f"the limit is {limits.WEIGHTS:,} weights", param.span)
        values = [per_entry(program, param, argument) for argument in param.arguments]
        if not np.all(np.abs(values) < 1e300):
            raise EqcError("the initial value is not a finite number", param.arguments[0].span)
        if param.distribution == "normal" and np.any(values[1] < 0):
            raise EqcError("a deviation cannot be negative", param.arguments[1].span)
        if param.distribution == "uniform" and np.any(values[1] < values[0]):
            raise EqcError("the upper bound is below the lower", param.arguments[1].span)
        if param.frozen:
            per_entry(program, param, param.frozen)


def _all_steps(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, EduStep):
            yield from _all_steps(step.basis + step.diagonal)
        elif isinstance(step, LoopStep | GroupStep):
            yield from _all_steps(step.body)


def _is_diagonal(step: Step) -> bool:
    if isinstance(step, EvolveStep):
        return bool(np.isin(step.operator.letters.data, (0, 3)).all())
    return not isinstance(step, GateStep) or step.gate.is_diagonal


def _check_untouched(circuit: Iterable[Operation]) -> None:
    touched: dict[int, Operation] = {}
    for operation in circuit:
        prepares, span = st.prepares(operation.statement), operation.statement.span
        for wire in operation.wires:
            earlier = touched.setdefault(wire, operation).statement.span
            if prepares and touched[wire] is not operation:
                label = f"wire {wire} is already used on line {earlier and earlier.line}"
                raise EqcError("a state can only be prepared on untouched wires", span, label)


def _checked_stand_in(request: Request) -> Tensor:
    check_hermitian(request.operator.masked(request.mask), request.node.operator.span)
    return stand_in(request)


def check_hermitian(operator: Operator, span: Span | None) -> None:
    """The anti-Hermitian terms, which are those that the normal form drops, must cancel."""
    kept = operator.normal_form().coefficients
    dropped = combine(lambda _, given, left: (given != 0) & (left == 0), operator.coefficients, kept)
    for index in np.argwhere(dropped.spread(operator.axes).any(axis=-1)):
        point = dict(zip(operator.axes, index, strict=True))
        terms = written_terms(operator.map(lambda t: Tensor(at(t, point)[at(dropped, point)])))  # noqa: B023
        scale = np.abs(at(operator.coefficients, point)).max()
        if any(abs(weight.imag) > NEGLIGIBLE * scale for weight in collected(terms).values()):
            help = "add its conjugate, as in A * B + B * A or T + dagger(T), or write 1j * (T - dagger(T))"
            raise EqcError("this operator is not Hermitian", span, help=help)


def _check_diagonals(circuit: Iterable[Operation]) -> None:
    """Check each EDU's diagonal by its matrix, since other gates may multiply to a diagonal one."""
    for place, group in groupby(circuit, _enclosing_diagonal):
        inside = list(group)
        wires = sorted({wire for operation in inside for wire in operation.wires})
        suspects = [op for op in inside if not (isinstance(op, GateOperation) and op.gate.is_diagonal)]
        if not (place and wires and suspects):
            continue
        span = suspects[0].statement.span
        if len(wires) > _WIDEST_DIAGONAL:
            title = f"on more than {_WIDEST_DIAGONAL} wires, each gate of a diagonal must be diagonal"
            raise EqcError(title, span)
        matrix = reference.unitary(inside, wires)
        if np.abs(matrix - np.diag(np.diag(matrix))).max() > NEGLIGIBLE:
            help = "use gates such as rz, rzz, cz and cp, and put the change of basis under 'basis'"
            raise EqcError("the 'diagonal' of this EDU is not diagonal", span, help=help)


def _enclosing_diagonal(operation: Operation) -> tuple[tuple[int, int], ...]:
    """Tells which EDU's diagonal, in which iteration, an operation stands in. Empty for none."""
    ends = [k for k, (around, part) in enumerate(operation.trail) if isinstance(around, st.Edu) and part == 1]
    return tuple((id(around), part) for around, part in operation.trail[: ends[0] + 1]) if ends else ()
