"""Answers to an output's measurements: from a state vector, or from a stand-in of any size."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from eqc.check.equivalence.symmetry_unitary import SIGMA, SymmetryUnitary, TooLargeError
from eqc.circuit import statevector
from eqc.circuit.operations import at
from eqc.circuit.ops import Coefficients, components
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.operators import Operator, written_terms
from eqc.interpret.scope import Measurement, Request, Scope
from eqc.interpret.tensor import Array, Axis, Tensor, combine, joint_axes, sizes
from eqc.ir.program import Program
from eqc.limits import MEASUREMENT_BUDGET
from eqc.portable.paulis import collected
from eqc.portable.precision import eigenvalue_tolerance
from eqc.symmetry.elements import Encoded

Distribution = Callable[[Coefficients], tuple[Array, Array]]
"""From an operator to eigenvalues and their probabilities, which may have a further axis of states."""
Settle = Callable[[str, Sequence[Tensor], Tensor], Tensor]

_AT_ONCE = 2**22
_MIXED = 3
_MOST_OUTCOMES = 20_000
_LONG_STRING = 6


def outputs_of(
    program: Program,
    weights: Mapping[str, Array],
    sample: Encoded,
    measurement: Measurement,
    settle: Settle | None = None,
    *,
    each: Sequence[Axis] = (),
) -> dict[str, Array]:
    """`each` has the axis of states, if the measurement answers for several."""
    values = evaluate_outputs(Scope(program, weights, sample, measurement=measurement, settle=settle))
    return {name: value.spread(each) for name, value in values.items()}


def of_state(state: Array) -> Measurement:
    amplitudes = state.transpose().ravel()

    def answer(request: Request) -> Tensor:
        operator = request.operator.masked(request.mask)
        if request.outcome:
            return _probabilities(partial(_distribution, state), state.size, operator, request.outcome)
        weights, flips, signs = operator.bit_strings()
        values = combine(lambda _, x, z: _expectations(amplitudes, x, z), flips, signs)
        return combine(lambda _, w, v: (w * v).sum(axis=-1), weights, values)

    return answer


def _expectations(amplitudes: Array, flips: Array, signs: Array) -> Array:
    """Of Pauli strings given as bit masks, where wire w is bit w of an amplitude's index."""
    packed = flips * len(amplitudes) + signs
    strings, position = np.unique(packed, return_inverse=True)
    if len(strings) * len(amplitudes) > MEASUREMENT_BUDGET:
        raise TooLargeError
    rows, values = np.arange(len(amplitudes)), np.zeros(len(strings))
    step = max(1, _AT_ONCE // len(rows))
    for start in range(0, len(strings), step):
        x, z = np.divmod(strings[start : start + step, None], len(rows))
        overlaps = (amplitudes.conj()[rows ^ x] * (1.0 - 2.0 * (np.bitwise_count(rows & z) & 1))) @ amplitudes
        values[start : start + step] = (1j ** np.bitwise_count(x & z)[:, 0] * overlaps).real
    return values[position].reshape(packed.shape)


def _probabilities(
    distribution: Distribution, cost: int, operator: Operator, outcome: Tensor, *each: Axis
) -> Tensor:
    if prod(sizes(operator.axes)) * (2_000 + cost) * operator.letters.shape[0] > MEASUREMENT_BUDGET:
        raise TooLargeError
    outcomes = [axis for axis in outcome.axes if axis not in operator.axes]
    asked = outcome.pack(outcomes)
    values = np.zeros(sizes((*operator.axes, *outcomes, *each)))
    for index in np.ndindex(sizes(operator.axes)):
        point = dict(zip(operator.axes, index, strict=True))
        terms = collected(written_terms(operator.map(lambda tensor: Tensor(at(tensor, point)))))  # noqa: B023
        weights = {string: weight.real for string, weight in terms.items()}
        eigenvalues, shares = distribution(weights)
        wanted, tolerance = np.asarray(at(asked, point)), _tolerance(weights)
        found = [shares[np.abs(eigenvalues - value) <= tolerance].sum(axis=0) for value in wanted.flat]
        values[index] = np.reshape(found, wanted.shape + sizes(each))
    unsorted = Tensor(values, (*operator.axes, *outcomes, *each))
    return Tensor(unsorted.over(joint_axes(unsorted)), joint_axes(unsorted))


def _tolerance(weights: Coefficients) -> float:
    return float(eigenvalue_tolerance(np.array(list(weights.values()))))


def _distribution(state: Array, weights: Coefficients) -> tuple[Array, Array]:
    wires = sorted({wire for string in weights for wire, _ in string})
    amplitudes = np.moveaxis(state, wires, range(len(wires))).reshape(2 ** len(wires), -1)
    if not np.isfinite(sum(weights.values())):
        return np.zeros(1), np.full(1, np.nan)
    if all(letter == "Z" for string in weights for _, letter in string):
        eigenvalues = statevector.by_flips(weights, wires)[0].real + np.zeros(len(amplitudes))
    elif len(wires) <= statevector.WIDEST_SPECTRUM:
        eigenvalues, basis = statevector.spectrum(weights, wires)
        amplitudes = basis.conj().T @ amplitudes
    else:
        raise TooLargeError
    return eigenvalues, (np.abs(amplitudes) ** 2).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Mixture:
    """A mixture of product states. They span all operators, so a random one tells any two apart."""

    blochs: Array
    """Of shape (wires, 3, states mixed)."""

    @classmethod
    def random(cls, qubits: int, rng: np.random.Generator) -> "Mixture":
        # Components of nearly one size keep a long string from shrinking by chance.
        shape = (qubits, 3, _MIXED)
        directions = rng.choice([-1, 1], shape) * rng.uniform(0.8, 1.2, shape)
        return cls(directions / np.linalg.norm(directions, axis=1, keepdims=True))

    def turned(self, frame: SymmetryUnitary) -> "Mixture":
        if frame.rest:
            raise TooLargeError
        return Mixture(frame.rotations @ self.blochs[np.argsort(frame.images)])

    def __call__(self, request: Request) -> Tensor:
        operator = request.operator.masked(request.mask)
        values = combine(self._strings, operator.wires, operator.letters)
        mean = combine(lambda _, c, v: (c * v).sum(axis=-1), operator.coefficients, values)
        if request.outcome is None:
            return mean
        # Some function of O - outcome stands in. Where it is equivariant, so is the probability.
        return combine(lambda _, m, v: (1.1 + np.cos(m - v)) / 2.2, mean, request.outcome)

    def _strings(self, _: object, wires: Array, letters: Array) -> Array:
        signs, wires, letters = _multiplied(wires, letters)
        # Past a few factors, a string is scaled up by what its length alone would cost it.
        total = _on_products(3**0.5 * self.blochs, wires, letters).mean(axis=-1)
        return signs * total / 3 ** (np.minimum(np.count_nonzero(letters, axis=-1), _LONG_STRING) / 2)


@dataclass(frozen=True, eq=False)
class Products:
    """Product states, with true probabilities for operators that are sums of small, separate parts."""

    blochs: Array
    """Of shape (wires, 3, states)."""
    axis: Axis
    """Along which the answers for the states lie."""

    def turned(self, frame: SymmetryUnitary) -> "Products":
        return Products(frame.rotations @ self.blochs[np.argsort(frame.images)], self.axis)

    def vectors(self, wires: Sequence[int]) -> Array:
        """The nearest pure states' amplitudes on some wires, the first of them most significant."""
        spinors = np.linalg.eigh(np.einsum("wak,aij->wkij", self.blochs[list(wires)], SIGMA))[1][..., 1]
        vectors = np.ones((self.axis.size, 1))
        for spinor in spinors:
            vectors = (vectors[:, :, None] * spinor[:, None, :]).reshape(self.axis.size, -1)
        return vectors

    def __call__(self, request: Request) -> Tensor:
        operator = request.operator.masked(request.mask)
        if request.outcome:
            return _probabilities(self._distribution, 20_000, operator, request.outcome, self.axis)
        values = combine(self._strings, operator.wires, operator.letters).unpack(self.axis)
        return combine(lambda _, c, v: (c * v).sum(axis=-1), operator.coefficients, values)

    def _strings(self, _: object, wires: Array, letters: Array) -> Array:
        signs, wires, letters = _multiplied(wires, letters)
        return (signs[..., None] * _on_products(self.blochs, wires, letters)).swapaxes(-1, -2)

    def _distribution(self, weights: Coefficients) -> tuple[Array, Array]:
        strings, values, shares = list(weights), np.zeros(1), np.ones((1, self.axis.size))
        tolerance = _tolerance(weights)
        for members in components([[wire for wire, _ in string] for string in strings]):
            energies, own = self._of_part({strings[k]: weights[strings[k]] for k in members})
            if len(values) * len(energies) > _MOST_OUTCOMES:
                raise TooLargeError
            joint = (shares[:, None] * own).reshape(-1, self.axis.size)
            values, shares = _gathered(np.add.outer(values, energies).ravel(), joint, tolerance)
        return values, shares

    def _of_part(self, weights: Coefficients) -> tuple[Array, Array]:
        if len(weights) == 1:
            # One string, however long, has two eigenvalues.
            ((string, weight),) = weights.items()
            mean = prod((self.blochs[w, "XYZ".index(p)] for w, p in string), start=np.ones(self.axis.size))
            return np.array([weight, -weight]), np.array([1 + mean, 1 - mean]) / 2
        wires = sorted({wire for string in weights for wire, _ in string})
        if len(wires) > statevector.WIDEST_SPECTRUM or 4 ** len(wires) * self.axis.size > 4 * _AT_ONCE:
            raise TooLargeError
        energies, basis = statevector.spectrum(weights, wires)
        images = basis[None]
        for k, wire in enumerate(wires):
            density = (np.eye(2) + np.einsum("ak,aij->kij", self.blochs[wire], SIGMA)) / 2
            images = density[:, None] @ images.reshape(len(images), 2**k, 2, -1)
        shares = np.einsum("ie,kie->ek", basis.conj(), images.reshape(-1, *basis.shape)).real
        return _gathered(energies, shares, _tolerance(weights))


def _gathered(eigenvalues: Array, shares: Array, tolerance: float) -> tuple[Array, Array]:
    _, first, position = np.unique(
        (100 * eigenvalues / tolerance).round(), return_index=True, return_inverse=True
    )
    totals = np.zeros((len(first), shares.shape[1]))
    np.add.at(totals, position, shares)
    return eigenvalues[first], totals


def _on_products(blochs: Array, wires: Array, letters: Array) -> Array:
    """Strings without repeated wires, with a last axis for the product states."""
    factors = np.concatenate([np.ones_like(blochs[:, :1]), blochs], axis=1)
    total = np.ones((*wires.shape[:-1], blochs.shape[-1]))
    for k in range(wires.shape[-1]):
        total *= factors[wires[..., k], letters[..., k]]
    return total


def _multiplied(wires: Array, letters: Array) -> tuple[Array, Array, Array]:
    """Each product of Paulis as a string with one letter to a wire, and the real part of its phase."""
    wires, letters = np.broadcast_arrays(wires, letters)
    order = np.argsort(np.where(letters > 0, wires, -1), axis=-1, kind="stable")
    wires, letters = (np.take_along_axis(array, order, axis=-1) for array in (wires, letters))
    phases = np.ones(wires.shape[:-1], complex)
    for k in range(1, wires.shape[-1]):
        # Factors on one wire multiply into the last of them.
        before, now = (
            np.where(wires[..., k] == wires[..., k - 1], letters[..., k - 1], 0),
            letters[..., k],
        )
        clash = (before > 0) & (now > 0) & (before != now)
        phases *= np.where(clash, np.where((now - before) % 3 == 1, 1j, -1j), 1)
        letters[..., k - 1] ^= before
        letters[..., k] ^= before
    return phases.real, wires, letters
