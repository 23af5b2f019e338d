"""Measurements"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from eqc.backends.runtime.arrays import Array
from eqc.backends.runtime.operators import PAULI_MATRICES, PauliString, PauliSum, Term
from eqc.backends.runtime.preparation import walsh
from eqc.backends.runtime.synthesis import onto_z
from eqc.backends.runtime.tape import Gate

WIDEST_STATE = 28


class Observable(NamedTuple):
    """A Pauli string or, if it has `accepts`, the chance that measuring its factors gives such bits."""

    string: PauliString
    accepts: bytes | None = None
    """1 or 0 for each outcome, the first wire most significant."""
    basis: bytes | None = None
    """A matrix whose columns are the outcomes' states, if they are entangled. The string is then all *."""

    @property
    def wires(self) -> list[int]:
        return [wire for wire, _ in self.string]

    @property
    def indicator(self) -> Array:
        return np.frombuffer(self.accepts or b"", np.uint8).astype(float)

    @property
    def states(self) -> Array:
        return np.frombuffer(self.basis or b"", complex).reshape(2 ** len(self.string), -1)

    def projector(self) -> Array:
        return (self.states * self.indicator) @ self.states.conj().T

    def rotation(self) -> list[Gate]:
        """The gates after which the wires' bits are the outcome."""
        if self.basis:
            return [Gate("unitary", tuple(self.wires), (self.states.conj().T,))]
        return onto_z(self.string)

    def terms(self) -> list[Term]:
        """The same as a sum of Pauli strings."""
        if self.accepts is None:
            return [(1.0, self.string)]
        if self.basis:
            return as_paulis(self.projector(), self.wires)
        weights, last = walsh(self.indicator) / len(self.accepts), len(self.string) - 1
        return [
            (weights[k], tuple(factor for place, factor in enumerate(self.string) if k >> last - place & 1))
            for k in np.flatnonzero(weights)
        ]


def as_paulis(matrix: Array, wires: Sequence[int]) -> list[Term]:
    weights, basis = matrix.reshape((2,) * 2 * len(wires)), np.array(list(PAULI_MATRICES.values())) / 2
    for remaining in range(len(wires), 0, -1):
        weights = np.tensordot(weights, basis, ([0, remaining], [2, 1]))
    return [
        (weights[tuple(word)].real, tuple((w, "IXYZ"[k]) for w, k in zip(wires, word, strict=True) if k))
        for word in np.argwhere(np.abs(weights) > 1e-14).tolist()
    ]


class FinalState:
    """Answers the outputs from measured values. Before there are any, it notes what must be measured."""

    def __init__(self, values: Mapping[Observable, Array] | None = None) -> None:
        self.values = values
        self.asked: dict[Observable, None] = {}

    def value(self, observable: Observable) -> Array:
        if not observable.string:
            return np.float64(1)
        self.asked[observable] = None
        return np.float64(0.5) if self.values is None else self.values[observable]

    def expval(self, operator: PauliSum) -> Array:
        return sum((w * self.value(Observable(string)) for w, string in operator.collected()), np.float64(0))


def measured_axes(observables: Iterable[Observable]) -> dict[int, str]:
    """The letter that is read on each wire, or * for several."""
    axes: dict[int, str] = {}
    for observable in observables:
        axes |= {
            wire: letter if axes.get(wire, letter) == letter else "*" for wire, letter in observable.string
        }
    return axes


def exact_values(simulation: Any, observables: Iterable[Observable]) -> Array:
    """From a target's Simulation. The chances of several outcomes share one distribution."""
    distribution = cache(simulation.distribution)
    return np.array(
        [
            distribution(o._replace(accepts=None)) @ o.indicator if o.accepts else simulation.expectation(o)
            for o in observables
        ]
    )


def refuse_too_wide(qubits: int) -> None:
    if qubits > WIDEST_STATE:
        raise ValueError(
            f"{qubits} qubits are too many for a state vector (the limit is {WIDEST_STATE}): "
            "run the circuit on another simulator or on a device"
        )
