"""Measurements within the checker's budget, of a state vector or of product states at any width.

A product state is a Bloch vector for each wire. The expectation of a Pauli string on it is the product of one
component of each wire's vector.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import prod

import numpy as np

from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary
from eqc.check.findings import TooLargeError
from eqc.check.observers import Adjustment, adjusted
from eqc.circuit import batched, states
from eqc.circuit.instance import Instance
from eqc.circuit.operations import at, terms_at
from eqc.circuit.ops import components
from eqc.circuit.states import Coefficients
from eqc.circuit.statevector import MOST_QUBITS
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.operators import Operator, letter_bits
from eqc.interpret.scope import Measurement, Request, Scope
from eqc.interpret.tensor import Axis, Tensor, combine, sizes
from eqc.ir.expressions import CircuitCall
from eqc.limits import MEASUREMENT_BUDGET
from eqc.pauli.bloch import SIGMA, spinors
from eqc.portable.arrays import Array
from eqc.portable.paulis import support
from eqc.portable.precision import eigenvalue_tolerance

Distribution = Callable[[Coefficients], tuple[Array, Array]]
"""From an operator to eigenvalues and their probabilities, which may have a further axis of states."""

_MIXED = 3
_LONG_STRING = 6
_MOST_OUTCOMES, _MOST_ENTRIES = 20_000, 2**24
_TERM_COST = 20_000


def outputs_of(
    instance: Instance, measurement: Measurement, *adjustments: Adjustment, each: Sequence[Axis] = ()
) -> dict[str, Array]:
    """The outputs on a state. If the measurement is of a batch of states, `each` has that batch's axis."""
    scope = replace(
        instance.scope, measurement=measurement, observer=adjusted(instance.observer, *adjustments)
    )
    return {name: value.spread(each) for name, value in evaluate_outputs(scope).items()}


def bounded_call(call: CircuitCall, inside: Scope) -> Tensor:
    """The exact value of a call. One that is past the budget raises TooLargeError."""
    if inside.qubits > MOST_QUBITS or not batched.fits(inside):
        raise TooLargeError
    return batched.run_call(call, inside)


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
            return _probabilities(request, partial(_distribution, state), state.size)
        return _expectation(request, lambda operator: combine(of_strings, operator.wires, operator.letters))

    return answer


def _expectation(request: Request, of_strings: Callable[[Operator], Tensor]) -> Tensor:
    """⟨O⟩ = Σ c ⟨P⟩, where `of_strings` gives ⟨P⟩ for each Pauli string of O in normal form."""
    operator = request.terms()
    return combine(lambda _, c, v: (c.real * v).sum(axis=-1), operator.coefficients, of_strings(operator))


def _distribution(state: Array, operator: Coefficients) -> tuple[Array, Array]:
    if not states.is_diagonal(operator) and len(support(states.as_terms(operator))) > states.WIDEST_SPECTRUM:
        raise TooLargeError
    return states.distribution(state, operator)


def _probabilities(request: Request, distribution: Distribution, cost: int, *each: Axis) -> Tensor:
    """The outcomes' probabilities, from one distribution for each operator. `cost` is per Pauli term."""
    operator, outcome = request.operator.masked(request.mask), request.outcome
    assert outcome is not None
    terms = prod(sizes(operator.axes)) * operator.letters.shape[0]
    if terms * (states.CALL_COST + cost) > MEASUREMENT_BUDGET:
        raise TooLargeError
    outcomes = [axis for axis in outcome.axes if axis not in operator.axes]
    asked = outcome.pack(outcomes)
    values = np.zeros(sizes((*operator.axes, *outcomes, *each)))
    for index in np.ndindex(sizes(operator.axes)):
        point = dict(zip(operator.axes, index, strict=True))
        coefficients = states.coefficients_of(terms_at(operator, point))
        eigenvalues, shares = distribution(coefficients)
        wanted, tolerance = np.asarray(at(asked, point)), _outcome_tolerance(coefficients)
        found = [shares[np.abs(eigenvalues - value) <= tolerance].sum(axis=0) for value in wanted.flat]
        values[index] = np.reshape(found, wanted.shape + sizes(each))
    return Tensor(values).unpack(*operator.axes, *outcomes, *each)


def _outcome_tolerance(operator: Coefficients) -> float:
    return float(eigenvalue_tolerance(np.array(list(operator.values()))))


@dataclass(frozen=True, eq=False)
class Mixture:
    """A random mixture of product states. Those span all operators, so it tells any two operators apart.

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
        mean = _expectation(request, self.strings)
        if request.outcome is None:
            return mean
        # An arbitrary function of ⟨O⟩ - outcome stands in. If it is equivariant, so is the probability.
        return combine(lambda _, m, v: (1.1 + np.cos(m - v)) / 2.2, mean, request.outcome)

    def strings(self, operator: Operator) -> Tensor:
        """The answer for each string of an operator, in which no string repeats a wire."""
        return combine(self._strings, operator.wires, operator.letters)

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
    """The axis of a result that runs over the states."""

    def transformed(self, unitary: SymmetryUnitary) -> "ProductStates":
        return replace(self, blochs=unitary.apply_to_blochs(self.blochs))

    def vector(self, k: int) -> Array:
        """The pure state that is nearest to state k."""
        return reduce(np.multiply.outer, spinors(self.blochs[..., k]), np.ones((), complex))

    def __call__(self, request: Request) -> Tensor:
        if request.outcome:
            return _probabilities(request, self._distribution, _TERM_COST, self.axis)
        return _expectation(request, self._strings)

    def _strings(self, operator: Operator) -> Tensor:
        def by_state(_: object, wires: Array, letters: Array) -> Array:
            return _on_products(self.blochs, wires, letters).swapaxes(-1, -2)

        return combine(by_state, operator.wires, operator.letters).unpack(self.axis)

    def _distribution(self, operator: Coefficients) -> tuple[Array, Array]:
        """Parts on separate wires are independent, so their distributions are convolved."""
        strings, values, shares = list(operator), np.zeros(1), np.ones((1, self.axis.size))
        tolerance = _outcome_tolerance(operator)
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
        return _gathered(energies, shares, _outcome_tolerance(operator))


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
