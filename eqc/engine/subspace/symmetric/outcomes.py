"""The probability of an eigenvalue of a collective operator, such as the total Z of a register."""

from functools import reduce

import jax.numpy as jnp
import numpy as np

from eqc.engine.method import Inapplicable
from eqc.engine.plan.unrolled import distinct_rows, sorted_factors
from eqc.engine.statevector.outcomes import chance_of
from eqc.engine.subspace.symmetric import spin
from eqc.engine.subspace.symmetric.registers import orbit_size, shapes_of
from eqc.engine.subspace.symmetric.state import SpinState
from eqc.interpret.scope import Request
from eqc.interpret.tensor import Axis, Tensor, constant
from eqc.limits import LONG_ROUNDING
from eqc.portable.arrays import Array
from eqc.portable.precision import eigenvalue_tolerance

_NOT_COLLECTIVE = "it gives a probability only of a constant operator that treats a register's wires alike"


class Spectrum:
    """Of an operator that is a sum of whole orbits, with one letter for each register."""

    def __init__(self, request: Request, registers: Array) -> None:
        operator, self._sizes = request.operator.normal_form(), np.bincount(registers).tolist()
        parts = operator.coefficients, operator.wires, operator.letters
        if request.mask or operator.axes or not all(part.is_static for part in parts):
            raise Inapplicable(_NOT_COLLECTIVE)
        self._written, wires, letters = (part.data for part in parts)
        first, strings = distinct_rows(sorted_factors(wires, letters))
        weights = np.bincount(strings, self._written)
        first, weights = first[weights != 0], weights[weights != 0]
        shapes, kinds = shapes_of(wires[first], letters[first], registers)
        self._terms, self._bases = [], dict[int, int]()
        for kind, shape in enumerate(shapes):
            own = weights[kinds == kind]
            if len(own) != orbit_size(shape, self._sizes) or not np.allclose(own, own[0], LONG_ROUNDING, 0):
                raise Inapplicable(_NOT_COLLECTIVE)
            for register, counts in shape.items():
                if counts[self._bases.setdefault(register, int(np.argmax(counts)))] != sum(counts):
                    raise Inapplicable("it gives a probability only if each register has one of X, Y and Z")
            self._terms.append((own[0], [sum(shape.get(r, ())) for r in range(len(self._sizes))]))

    def probability(self, state: SpinState, sample: Axis, outcome: Tensor) -> Tensor:
        amplitudes = state.in_bases(self._bases).amplitudes.reshape(len(state.amplitudes), -1)
        chances = jnp.broadcast_to(
            amplitudes.real**2 + amplitudes.imag**2, (sample.size, amplitudes.shape[1])
        )
        values, within = np.zeros(chances.shape[1]), eigenvalue_tolerance(self._written, chances.dtype)
        for weight, counts in self._terms:
            values += weight * reduce(np.kron, map(spin.eigenvalues, self._sizes, counts))
        return chance_of(outcome, Tensor(chances, (sample,)), constant(values), constant(within))
