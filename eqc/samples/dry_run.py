"""A dry run: evaluating all that a model computes, with a stand-in for each measurement and no simulation.

It also finds the faults that depend on a sample, which traced code could not report.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from eqc.diagnostics import EqcError
from eqc.interpret.evaluate import evaluate, evaluate_outputs
from eqc.interpret.integers import DIVISIONS
from eqc.interpret.scope import Request, Scope
from eqc.interpret.tensor import Axis, Tensor, constant
from eqc.interpret.unfold import Step, unfold
from eqc.ir.expressions import Call, CircuitCall, Position
from eqc.ir.program import Graph, Program
from eqc.samples.encode import SAMPLES, SampleError, select

_ROWS_AT_ONCE = 512


class DryRun(NamedTuple):
    state: tuple[Step, ...]
    body: tuple[Step, ...]
    outputs: dict[str, Tensor]


def stand_in(request: Request) -> Tensor:
    """A result that could be an expectation or a probability, and at which every function is defined."""
    return constant(0.5)


def dry_call(call: CircuitCall, inside: Scope) -> Tensor:
    """Evaluate the statements of a called circuit, and then its value with `stand_in`."""
    unfold(call.circuit.statements, inside)
    return evaluate(call.value, replace(inside, measurement=stand_in))


def dry_run(scope: Scope) -> DryRun:
    """The steps of the scope's circuit, and the outputs. `stand_in` and `dry_call` are the defaults.

    To watch the values on the way, give the scope an observer.
    """
    scope = replace(scope, measurement=scope.measurement or stand_in, calls=scope.calls or dry_call)
    circuit = scope.program.circuits[scope.circuit]
    return DryRun(unfold(circuit.state, scope), unfold(circuit.body, scope), evaluate_outputs(scope))


def has_data_lookups(program: Program) -> bool:
    """Whether a sample could send an index out of range, or a division of whole numbers astray."""
    nodes = program.nodes()
    is_discrete = any(isinstance(given, Graph) or given.values for given in program.inputs.values())
    # An atom may neighbour its own image, and a gate on that arc would be given one wire twice.
    joins_images = program.main.registers and any(graph.cutoff for graph in program.graphs.values())
    return bool(joins_images) or any(
        (isinstance(node, Position) and node.from_data)
        or (is_discrete and isinstance(node, Call) and node.function in DIVISIONS)
        for node in nodes
    )


def check_lookups(program: Program, batch: Mapping[str, Any]) -> None:
    """Raise SampleError for the first sample that has such a fault."""
    rows = np.arange(len(batch[SAMPLES]))
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        chunk = rows[start : start + _ROWS_AT_ONCE]
        if _fault(program, select(batch, chunk)):
            for row in chunk:
                if error := _fault(program, select(batch, [row])):
                    found = error.diagnostic
                    raise SampleError(int(row), f"{found.title} at {found.span}: {found.label}".rstrip(": "))


def _fault(program: Program, batch: Mapping[str, Any]) -> EqcError | None:
    weights = {name: np.ones(param.shape) for name, param in program.params.items()}
    try:
        dry_run(Scope(program, weights, batch, Axis("sample", len(batch[SAMPLES]))))
    except EqcError as error:
        return error
    return None
