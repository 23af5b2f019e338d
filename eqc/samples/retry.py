"""Random weights at which a model is defined. A root or an arccosine needs a weight in its domain."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np

from eqc.diagnostics import EqcError
from eqc.ir.expressions import CircuitCall
from eqc.ir.program import Program
from eqc.samples.weights import Weights, checked_weights, initial_weights

T = TypeVar("T")

Draw = Callable[[Program, np.random.Generator, int], Weights]
"""Gives random weights. The integer counts the draws, so that their kind may alternate."""


class UndefinedError(EqcError):
    """The model has no finite value at some sample and weights."""

    overflow = True
    """Smaller inputs might give one."""
    involves_weights = True
    """Other weights might."""
    involves_state = True
    """Another quantum state might."""


def any_weights(program: Program, rng: np.random.Generator, number: int) -> Weights:
    # Every other draw is scaled as a network's weights are, or a wide layer would saturate and hide a fault.
    # Those that feed a call always are, or stacked layers would give angles that are all rounding.
    calls = [node for node in program.nodes() if isinstance(node, CircuitCall)] if program.called else []
    feeding = program.dependencies(*(argument for call in calls for argument in call.arguments)).names
    scaled = program.params if number % 2 else feeding
    return {
        name: rng.normal(size=param.shape) / (max([1, *param.shape[-2:]]) ** 0.5 if name in scaled else 1)
        for name, param in program.params.items()
    }


def _small_positive_weights(program: Program, rng: np.random.Generator, number: int) -> Weights:
    return {name: rng.uniform(0.05, 0.95, param.shape) for name, param in program.params.items()}


def _weights_near_start(program: Program, rng: np.random.Generator, number: int) -> Weights:
    start = initial_weights(program, int(rng.integers(2**31)))
    return {n: w + rng.uniform(0, 0.05, w.shape) * np.maximum(np.abs(w), 0.1) for n, w in start.items()}


DRAWS: dict[str, Draw] = {
    "": any_weights,
    "between 0 and 1": _small_positive_weights,
    "near their initial values": _weights_near_start,
}
"""From the widest kind of weights to the safest, by the words that describe them in a report."""


def given_weights(program: Program, params: Weights) -> Draw:
    """A draw that always gives these weights, which must be valid."""
    weights = checked_weights(program, params)
    return lambda *_: weights


def until_defined(attempt: Callable[[str, Draw], T], draws: Mapping[str, Draw] = DRAWS) -> T:
    """The result of `attempt(kind, draw)` for the first kind of weights that raises no UndefinedError.

    If there is none, the first error is raised, or the one that no weights could avoid.
    """
    errors = []
    for kind, draw in draws.items():
        try:
            return attempt(kind, draw)
        except UndefinedError as error:
            if not error.involves_weights:
                raise
            errors.append(error)
    raise errors[0]
