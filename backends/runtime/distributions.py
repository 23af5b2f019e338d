"""Outcome distributions"""

from functools import lru_cache

import numpy as np

from eqc.backends.runtime.arrays import Array
from eqc.backends.runtime.evolution import WIDEST_MATRIX
from eqc.backends.runtime.observables import WIDEST_STATE, FinalState, Observable
from eqc.backends.runtime.operators import PauliSum, Term, dense, support
from eqc.backends.runtime.preparation import walsh


def probability(final: FinalState, operator: PauliSum, outcome: float) -> Array:
    """The chance that measuring the operator gives that eigenvalue."""
    terms = tuple((float(weight), string) for weight, string in operator.collected() if weight != 0)
    measurement, eigenvalues = spectrum(terms)
    accepted = np.abs(eigenvalues - outcome) < 1e-8
    if not accepted.any():
        return np.float64(0)
    event = measurement._replace(accepts=accepted.tobytes())
    if event.basis and len(event.string) <= 4:
        # A small projector has few Pauli terms, which any device can measure.
        return final.expval(PauliSum((weight, 0, string) for weight, string in event.terms()))
    return final.value(event)


@lru_cache(maxsize=64)
def spectrum(terms: tuple[Term, ...]) -> tuple[Observable, Array]:
    """How to measure a sum, and the eigenvalue that each outcome stands for."""
    factors, wires = tuple(sorted({factor for _, string in terms for factor in string})), support(terms)
    limit = WIDEST_STATE if len(factors) == len(wires) else WIDEST_MATRIX
    if len(wires) > limit:
        raise ValueError(f"this 'probability' is on {len(wires)} wires; the limit is {limit}")
    if len(factors) > len(wires):
        eigenvalues, states = np.linalg.eigh(dense(terms, wires))
        return Observable(tuple((wire, "*") for wire in wires), basis=states.tobytes()), eigenvalues
    # Each wire has one letter, so the bits measured in that basis decide the eigenvalue.
    weights = np.zeros(2 ** len(wires))
    for weight, string in terms:
        weights[sum(1 << wires[::-1].index(wire) for wire, _ in string)] = weight
    return Observable(factors), walsh(weights)
