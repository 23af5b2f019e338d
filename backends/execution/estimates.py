"""Standard errors of outputs and of forces, for a group of samples that has been evaluated with shots.

Errors follow the delta method: an output f of means with covariance C has the variance ∇fᵀ C ∇f. A force
also rests on the means of the shifted circuits. Where one circuit's results set another's angles, they also
change its slopes. No shifted circuit measures that, so it comes from a simulation without shots.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.rounds import CallKey, Evaluation
from eqc.portable.shifts import Linearised
from eqc.portable.sweeps import Spreads
from eqc.portable.tracing import Traced, ancestors, derivatives_of, is_differentiated, pulled_back

STEP = 1e-5
"""The step of finite differences, which are taken only of exact, smooth results."""


def _variance(spreads: Spreads, weights: Array) -> Array:
    """The variance of weights @ means, for weights with any leading axes."""
    parts = (np.sum((weights[..., served] @ spread.T) ** 2, axis=-1) for served, spread in spreads)
    return sum(parts, np.zeros(weights.shape[:-1]))


def _variances(circuit: Linearised, weights: Array, variant: int = 0) -> Array:
    """`_variance` for each sample, in the circuit itself or in one of its shifted variants."""
    spreads = circuit.measured.means.spreads[variant * len(weights) :][: len(weights)]
    return np.array(list(map(_variance, spreads, weights)))


def _circuits(group: Evaluation) -> list[Linearised]:
    return [circuit for _, circuit in group.circuits.values()]


def output_errors(group: Evaluation, output: str) -> Array:
    """Each sample's standard error of an output, to first order, which is exact for linear readouts."""
    circuits, value, size = _circuits(group), group.known[output], len(group.samples)
    slopes = derivatives_of(value, [circuit.origin for circuit in circuits], size)
    return np.sqrt(sum(map(_variances, circuits, slopes), np.zeros((size, *value.shape))))


def has_several_rounds(group: Evaluation) -> bool:
    """Whether the angles of some circuit depend on the results of another."""
    circuits = _circuits(group)
    origins = {id(circuit.origin) for circuit in circuits}
    steps = (circuit.steps for circuit in circuits if circuit.steps is not None)
    return any(id(value) in origins for value in ancestors(steps))


def readouts_of(group: Evaluation, output: str) -> dict[CallKey, Array]:
    """For each circuit, the output's derivatives by its means."""
    origins = [circuit.origin for circuit in _circuits(group)]
    found = derivatives_of(group.known[output], origins, len(group.samples))
    return dict(zip(group.circuits, found, strict=True))


def force_errors(
    group: Evaluation, energy: str, positions: Sequence[Traced], rates: Mapping[CallKey, Array] | None = None
) -> list[Array]:
    """For each of the positions, the errors of the energy's derivatives by it, for each sample.

    Several rounds need each circuit's `rates`: second derivatives, by sample, coordinate and mean.
    """
    value, size = group.known[energy], len(group.samples)
    if not is_differentiated(value):
        return [np.zeros((size, *position.shape)) for position in positions]

    def in_rows(parts: Sequence[Array]) -> Array:
        return np.concatenate([part.reshape(*part.shape[:2], -1) for part in parts], axis=-1)

    def classical_rates(circuit: Linearised) -> Array:
        def slopes(nudge: Array) -> Array:
            return in_rows(pulled_back(value, np.ones((1, size)), positions, [(circuit.origin, nudge)]))[0]

        nudges = STEP * np.eye(circuit.origin.size)
        return np.stack([slopes(h) - slopes(-h) for h in nudges], axis=-1) / (2 * STEP)

    variance = np.zeros((size, sum(position.size for position in positions)))
    for key, readout in readouts_of(group, energy).items():
        circuit = group.circuits[key][1]
        variance += _variances(circuit, rates[key] if rates else classical_rates(circuit))
        if circuit.steps is not None and (directions := len(circuit.steps)):
            shifted = np.array([_variances(circuit, readout / 2, 1 + k) for k in range(2 * directions)])
            seeds = np.sqrt(shifted[::2] + shifted[1::2])[:, :, None] * np.eye(directions)[:, None]
            variance += (in_rows(pulled_back(circuit.steps, seeds, positions)) ** 2).sum(axis=0)
    parts = np.split(np.sqrt(variance), np.cumsum([position.size for position in positions]), axis=1)
    return [part.reshape(size, *position.shape) for part, position in zip(parts, positions, strict=False)]
