"""A model's outputs on a given state, and measurements of a state vector within the checker's budget."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from eqc.check.adjusting import Adjustment, adjusted
from eqc.check.findings import TooLargeError
from eqc.circuit import states
from eqc.circuit.instance import Instance
from eqc.circuit.operations import at, terms_at
from eqc.circuit.states import Coefficients
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.operators import Operator, letter_bits
from eqc.interpret.scope import Measurement, Request
from eqc.interpret.tensor import Axis, Tensor, combine, sizes
from eqc.limits import MEASUREMENT_BUDGET
from eqc.portable.arrays import Array
from eqc.portable.paulis import support
from eqc.portable.precision import eigenvalue_tolerance

Distribution = Callable[[Coefficients], tuple[Array, Array]]
"""From an operator to eigenvalues and their probabilities, which may have a further axis of states."""


def outputs_of(
    instance: Instance, measurement: Measurement, *adjustments: Adjustment, each: Sequence[Axis] = ()
) -> dict[str, Array]:
    """`each` has the axis of states, if the measurement answers for several."""
    scope = replace(
        instance.scope, measurement=measurement, observer=adjusted(instance.observer, *adjustments)
    )
    return {name: value.spread(each) for name, value in evaluate_outputs(scope).items()}


def of_state(state: Array) -> Measurement:
    """Measurements of a state vector. One that is past the budget raises TooLargeError."""
    known: dict[int, float] = {}  # The expectation of each word so far, with its two masks as one number.

    def of_strings(_: object, wires: Array, letters: Array) -> Array:
        x, z = ((bits << wires).sum(axis=-1) for bits in letter_bits(letters))
        distinct, position = np.unique(x * state.size + z, return_inverse=True)
        if len(distinct) * state.size > MEASUREMENT_BUDGET:
            raise TooLargeError
        if new := [word for word in distinct.tolist() if word not in known]:
            known.update(zip(new, states.expectations(state, np.divmod(new, state.size)), strict=True))
        return np.array([known[word] for word in distinct.tolist()])[position].reshape(x.shape)

    def answer(request: Request) -> Tensor:
        if request.outcome:
            return probabilities(request, partial(_distribution, state), state.size)
        return expectation(request, lambda operator: combine(of_strings, operator.wires, operator.letters))

    return answer


def expectation(request: Request, of_strings: Callable[[Operator], Tensor]) -> Tensor:
    """From the expectation of each string of an operator, in which no string repeats a wire."""
    operator = request.operator.masked(request.mask).normal_form()
    return combine(lambda _, c, v: (c.real * v).sum(axis=-1), operator.coefficients, of_strings(operator))


def _distribution(state: Array, operator: Coefficients) -> tuple[Array, Array]:
    if not states.is_diagonal(operator) and len(support(states.as_terms(operator))) > states.WIDEST_SPECTRUM:
        raise TooLargeError
    return states.distribution(state, operator)


def probabilities(request: Request, distribution: Distribution, cost: int, *each: Axis) -> Tensor:
    """From one distribution for each operator, however many outcomes are asked. `cost` is that of a term."""
    operator, outcome = request.operator.masked(request.mask), request.outcome
    assert outcome is not None
    if (
        prod(sizes(operator.axes)) * operator.letters.shape[0] * (states.CALL_COST + cost)
        > MEASUREMENT_BUDGET
    ):
        raise TooLargeError
    outcomes = [axis for axis in outcome.axes if axis not in operator.axes]
    asked = outcome.pack(outcomes)
    values = np.zeros(sizes((*operator.axes, *outcomes, *each)))
    for index in np.ndindex(sizes(operator.axes)):
        point = dict(zip(operator.axes, index, strict=True))
        coefficients = states.coefficients_of(terms_at(operator, point))
        eigenvalues, shares = distribution(coefficients)
        wanted, tolerance = np.asarray(at(asked, point)), outcome_tolerance(coefficients)
        found = [shares[np.abs(eigenvalues - value) <= tolerance].sum(axis=0) for value in wanted.flat]
        values[index] = np.reshape(found, wanted.shape + sizes(each))
    return Tensor(values).unpack(*operator.axes, *outcomes, *each)


def outcome_tolerance(operator: Coefficients) -> float:
    return float(eigenvalue_tolerance(np.array(list(operator.values()))))
