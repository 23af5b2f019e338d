"""Standard errors of outputs and of forces, for a group of samples that has been evaluated with shots.

Errors follow the delta method: an output f of means with covariance C has the variance ∇fᵀ C ∇f. A force
also rests on the means of the shifted circuits. Where one circuit's results set another's angles, the error
that the first adds to the second's slopes is left out: it would need second derivatives of the circuit.
"""

from collections.abc import Sequence

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.rounds import Evaluation
from eqc.portable.shifts import Linearised
from eqc.portable.sweeps import Spreads
from eqc.portable.tracing import Traced, derivatives_of, is_differentiated, pulled_back

_STEP = 1e-5
"""For central differences of forces by the means, which are classical and smooth."""


def _variance(spreads: Spreads, weights: Array) -> Array:
    """Of weights @ means, for weights with any leading axes."""
    parts = (np.sum((weights[..., served] @ spread.T) ** 2, axis=-1) for served, spread in spreads)
    return sum(parts, np.zeros(weights.shape[:-1]))


def _variances(circuit: Linearised, weights: Array, variant: int = 0) -> Array:
    """The same for each sample, in the circuit itself or in one of its shifted variants."""
    spreads = circuit.measured.means.spreads[variant * len(weights) :][: len(weights)]
    return np.array(list(map(_variance, spreads, weights)))


def _circuits(group: Evaluation) -> list[Linearised]:
    return [circuit for _, circuit in group.circuits.values()]


def output_errors(group: Evaluation, output: str) -> Array:
    """For each sample. They are to first order, which is exact for linear readouts."""
    circuits, value, size = _circuits(group), group.known[output], len(group.samples)
    slopes = derivatives_of(value, [circuit.origin for circuit in circuits], size)
    return np.sqrt(sum(map(_variances, circuits, slopes), np.zeros((size, *value.shape))))


def force_errors(group: Evaluation, energy: str, positions: Sequence[Traced]) -> list[Array]:
    """For each of the positions, the errors of the energy's derivatives by it, for each sample."""
    circuits, value, size = _circuits(group), group.known[energy], len(group.samples)
    variances = [np.zeros((size, *position.shape)) for position in positions]
    if not is_differentiated(value):
        return variances

    def slopes(circuit: Linearised, nudge: Array) -> list[Array]:
        found = pulled_back(value, np.ones((1, size)), positions, [(circuit.origin, nudge)])
        return [slope[0] for slope in found]

    readouts = derivatives_of(value, [circuit.origin for circuit in circuits], size)
    for circuit, readout in zip(circuits, readouts, strict=True):
        ends = [(slopes(circuit, h), slopes(circuit, -h)) for h in _STEP * np.eye(readout.shape[-1])]
        for k, variance in enumerate(variances):
            rates = np.stack([(after[k] - before[k]) / (2 * _STEP) for after, before in ends], axis=-1)
            variance += _variances(circuit, rates)
        if circuit.steps is not None and (directions := len(circuit.steps)):
            shifted = np.array([_variances(circuit, readout / 2, 1 + k) for k in range(2 * directions)])
            seeds = np.sqrt(shifted[::2] + shifted[1::2])[:, :, None] * np.eye(directions)[:, None]
            for variance, shares in zip(variances, pulled_back(circuit.steps, seeds, positions), strict=True):
                variance += (shares**2).sum(axis=0)
    return list(map(np.sqrt, variances))
