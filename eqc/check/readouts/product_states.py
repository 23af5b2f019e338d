"""Measurements of states that are given by a Bloch vector for each wire, and so need no state vector.

On a product state, the expectation of a Pauli string is the product of one component of each wire's vector.
"""

from dataclasses import dataclass, replace
from functools import reduce
from math import prod

import numpy as np

from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary
from eqc.check.findings import TooLargeError
from eqc.check.readouts.measuring import expectation, outcome_tolerance, probabilities
from eqc.circuit import states
from eqc.circuit.ops import components
from eqc.circuit.states import Coefficients
from eqc.interpret.operators import Operator
from eqc.interpret.scope import Request
from eqc.interpret.tensor import Axis, Tensor, combine
from eqc.pauli.bloch import SIGMA, spinors
from eqc.portable.arrays import Array
from eqc.portable.paulis import support

_MIXED = 3
_LONG_STRING = 6
_MOST_OUTCOMES, _MOST_ENTRIES = 20_000, 2**24
_TERM_COST = 20_000


@dataclass(frozen=True, eq=False)
class Mixture:
    """A mixture of product states. They span all operators, so a random one tells any two apart.

    Its answers are not quite physical. Long strings are scaled up, by a factor that U does not change, and a
    probability is only a stand-in.
    """

    blochs: Array
    """Of shape (wires, 3, states mixed)."""

    @classmethod
    def random(cls, qubits: int, rng: np.random.Generator) -> "Mixture":
        # Components of nearly one size keep a long string from shrinking by chance.
        shape = (qubits, 3, _MIXED)
        directions = rng.choice([-1, 1], shape) * rng.uniform(0.8, 1.2, shape)
        return cls(directions / np.linalg.norm(directions, axis=1, keepdims=True))

    def transformed(self, unitary: SymmetryUnitary) -> "Mixture":
        return Mixture(unitary.apply_to_blochs(self.blochs))

    def __call__(self, request: Request) -> Tensor:
        mean = expectation(request, lambda operator: combine(self._strings, operator.wires, operator.letters))
        if request.outcome is None:
            return mean
        # Some function of O - outcome stands in. Where it is equivariant, so is the probability.
        return combine(lambda _, m, v: (1.1 + np.cos(m - v)) / 2.2, mean, request.outcome)

    def _strings(self, _: object, wires: Array, letters: Array) -> Array:
        # Each factor is about 1/√3. Past the first few, they count as about 1.
        shrinking = np.minimum(np.count_nonzero(letters, axis=-1), _LONG_STRING)
        return _on_products(3**0.5 * self.blochs, wires, letters).mean(axis=-1) / 3 ** (shrinking / 2)


@dataclass(frozen=True, eq=False)
class ProductStates:
    """Many product states at once, with true probabilities for sums of small, separate parts."""

    blochs: Array
    """Of shape (wires, 3, states)."""
    axis: Axis
    """Along which the answers for the states lie."""

    def transformed(self, unitary: SymmetryUnitary) -> "ProductStates":
        return replace(self, blochs=unitary.apply_to_blochs(self.blochs))

    def vector(self, k: int) -> Array:
        """The pure state that is nearest to state k."""
        return reduce(np.multiply.outer, spinors(self.blochs[..., k]), np.ones((), complex))

    def __call__(self, request: Request) -> Tensor:
        if request.outcome:
            return probabilities(request, self._distribution, _TERM_COST, self.axis)
        return expectation(request, self._strings)

    def _strings(self, operator: Operator) -> Tensor:
        def by_state(_: object, wires: Array, letters: Array) -> Array:
            return _on_products(self.blochs, wires, letters).swapaxes(-1, -2)

        return combine(by_state, operator.wires, operator.letters).unpack(self.axis)

    def _distribution(self, operator: Coefficients) -> tuple[Array, Array]:
        """Parts on separate wires are independent, so their distributions are convolved."""
        strings, values, shares = list(operator), np.zeros(1), np.ones((1, self.axis.size))
        tolerance = outcome_tolerance(operator)
        for members in components([[wire for wire, _ in string] for string in strings]):
            energies, own = self._of_part({strings[k]: operator[strings[k]] for k in members})
            if len(values) * len(energies) > _MOST_OUTCOMES:
                raise TooLargeError
            joint = (shares[:, None] * own).reshape(-1, self.axis.size)
            values, shares = _gathered(np.add.outer(values, energies).ravel(), joint, tolerance)
        return values, shares

    def _of_part(self, operator: Coefficients) -> tuple[Array, Array]:
        if len(operator) == 1:
            # One string, however long, has two eigenvalues.
            ((string, coefficient),) = operator.items()
            mean = prod((self.blochs[w, "XYZ".index(p)] for w, p in string), start=np.ones(self.axis.size))
            return np.array([coefficient, -coefficient]), np.array([1 + mean, 1 - mean]) / 2
        wires = support(states.as_terms(operator))
        if len(wires) > states.WIDEST_SPECTRUM or 4 ** len(wires) * self.axis.size > _MOST_ENTRIES:
            raise TooLargeError
        # An eigenvector v has the probability ⟨v|ρ|v⟩, and ρ is applied one wire at a time.
        energies, basis = states.spectrum(operator)
        images = basis[None]
        for k, wire in enumerate(wires):
            density = (np.eye(2) + np.einsum("ak,aij->kij", self.blochs[wire], SIGMA)) / 2
            images = density[:, None] @ images.reshape(len(images), 2**k, 2, -1)
        shares = np.einsum("ie,kie->ek", basis.conj(), images.reshape(-1, *basis.shape)).real
        return _gathered(energies, shares, outcome_tolerance(operator))


def _gathered(eigenvalues: Array, shares: Array, tolerance: float) -> tuple[Array, Array]:
    """The distinct eigenvalues, each with its total probability."""
    rounded = (100 * eigenvalues / tolerance).round()
    _, first, position = np.unique(rounded, return_index=True, return_inverse=True)
    totals = np.zeros((len(first), shares.shape[1]))
    np.add.at(totals, position, shares)
    return eigenvalues[first], totals


def _on_products(blochs: Array, wires: Array, letters: Array) -> Array:
    """The expectations of strings without repeated wires, with a last axis for the product states."""
    factors = np.concatenate([np.ones_like(blochs[:, :1]), blochs], axis=1)
    total = np.ones((*np.broadcast_shapes(wires.shape, letters.shape)[:-1], blochs.shape[-1]))
    for k in range(wires.shape[-1]):
        total *= factors[wires[..., k], letters[..., k]]
    return total
