"""A probability as the expectation of a projector, which every method can read."""

from dataclasses import replace
from itertools import product

import numpy as np

from eqc.interpret.operators import Operator
from eqc.interpret.scope import Request
from eqc.interpret.tensor import Namespace, Tensor, combine
from eqc.portable.arrays import Array
from eqc.portable.precision import eigenvalue_tolerance

MOST_TERMS = 6
"""Each doubles the projector's Pauli strings."""


def as_expectation(request: Request) -> Request:
    """The same request without an outcome, if its operator has few terms that are sure to commute.

    The terms P have joint eigenvalues s = ±1, with projectors Π (1 + sP) / 2. Those at which the operator has
    the outcome are added up, and multiplied out into a string for each subset of the terms.
    """
    if not request.outcome:
        return request
    operator = request.terms()
    terms, width = operator.letters.shape
    if not 0 < terms <= MOST_TERMS or (terms > 1 and len(request.operator.alphabet) > 1):
        return request
    subsets = np.array(list(product((0, 1), repeat=terms)))

    def weights(xp: Namespace, coefficients: Array, outcome: Array) -> Array:
        values = 1.0 * coefficients.real
        tolerance = eigenvalue_tolerance(values, values.dtype)[..., None]
        matches = abs(values @ (1 - 2 * subsets).T - outcome) <= tolerance
        return matches @ ((-1.0) ** (subsets @ subsets.T) / len(subsets))

    def products(tensor: Tensor, kept: Array) -> Tensor:
        rows = combine(lambda _, strings: strings * kept[..., None], tensor.reshape(1, terms, width))
        return rows.reshape(len(subsets), terms * width)

    wires, letters = products(operator.wires, np.ones_like(subsets)), products(operator.letters, subsets)
    projector = Operator(combine(weights, operator.coefficients, request.outcome), wires, letters)
    return replace(request, operator=projector, outcome=None)
