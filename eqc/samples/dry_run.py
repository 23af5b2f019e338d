"""A dry run: evaluating all that a model computes, with a stand-in for each measurement and no simulation."""

from dataclasses import replace
from typing import NamedTuple

from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.scope import Request, Scope
from eqc.interpret.tensor import Tensor, constant
from eqc.interpret.unfold import Step, unfold


class DryRun(NamedTuple):
    state: tuple[Step, ...]
    body: tuple[Step, ...]
    outputs: dict[str, Tensor]


def stand_in(request: Request) -> Tensor:
    """A result that could be an expectation or a probability, and at which every function is defined."""
    return constant(0.5)


def dry_run(scope: Scope) -> DryRun:
    """The steps of the scope's circuit, and the outputs. `stand_in` is the default measurement.

    To watch the values on the way, give the scope an observer.
    """
    scope = replace(scope, measurement=scope.measurement or stand_in)
    circuit = scope.program.circuits[scope.circuit]
    return DryRun(unfold(circuit.state, scope), unfold(circuit.body, scope), evaluate_outputs(scope))
