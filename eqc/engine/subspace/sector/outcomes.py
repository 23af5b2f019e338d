"""The probability of an eigenvalue of a diagonal operator, as the weight of the basis states that have it."""

from itertools import pairwise
from math import prod

import jax.numpy as jnp
import numpy as np

from eqc.engine.method import Inapplicable
from eqc.engine.plan.unrolled import is_shared
from eqc.engine.statevector.outcomes import chance_of
from eqc.engine.subspace.sector.basis import Half, SectorBasis
from eqc.engine.subspace.sector.tiling import Tiling
from eqc.interpret.scope import Request
from eqc.interpret.tensor import Axis, Tensor, sizes
from eqc.portable.arrays import Array
from eqc.portable.precision import eigenvalue_tolerance


class Levels:
    """The eigenvalues in a sector of a request's operators, one for each iteration of its loops."""

    def __init__(self, request: Request, sample: Axis) -> None:
        operator, self._sample = request.terms(), sample
        parts = operator.coefficients, operator.wires, operator.letters
        if operator.alphabet - {"Z"} or not is_shared(sample, *parts):
            raise Inapplicable("it gives a probability only of a constant operator without X and Y")
        self.count = prod(sizes(operator.axes))
        weights, self._wires, self._letters = (
            part.spread(operator.axes).reshape(self.count, *part.shape) for part in parts
        )
        self._weights = weights.real
        self._columns = self._values = np.zeros((self.count, 0), int)

    def add_forms(self, basis: SectorBasis, tiling: Tiling, forms: list[tuple[int, int]]) -> None:
        """One for each eigenvalue. The shorter lists of those are padded with NaN, which no outcome is."""
        found = []
        for each in zip(self._weights, self._wires, self._letters, strict=True):
            values = _eigenvalues(basis, *each)
            order = np.argsort(values, kind="stable")
            levels, starts = np.unique(values[order], return_index=True)
            found.append((len(forms), levels))
            forms += tiling.weights(order, pairwise([*starts.tolist(), len(order)]))
        shape = self.count, max((len(levels) for _, levels in found), default=0)
        self._columns, self._values = np.zeros(shape, int), np.full(shape, np.nan)
        for row, (first, levels) in enumerate(found):
            self._columns[row, : len(levels)] = first + np.arange(len(levels))
            self._values[row, : len(levels)] = levels

    def probability(self, request: Request, forms: Array) -> Tensor:
        """The request is the same one again, from the second pass. `forms` has a row for each sample."""
        assert request.outcome
        axes = request.terms().axes
        columns, values = (x.reshape(*sizes(axes), x.shape[1]) for x in (self._columns, self._values))
        tolerance = eigenvalue_tolerance(self._weights, forms.dtype).reshape(sizes(axes))
        chances = Tensor(jnp.asarray(forms)[:, columns], (self._sample, *axes))
        return chance_of(request.outcome, chances, Tensor(values, axes), Tensor(tolerance, axes))


def _eigenvalues(basis: SectorBasis, weights: Array, wires: Array, letters: Array) -> Array:
    """Of each basis state. A term's sign is the product of its signs on the two halves."""
    left, right = (_signs(half, wires, letters) for half in basis.halves)
    values = np.empty(basis.size)
    for (a, b), block in basis.blocks.items():
        table = (left[a].T * weights) @ right[b]
        values[block.start : block.start + table.size] = table.ravel("C" if block.strides[1] == 1 else "F")
    return values


def _signs(half: Half, wires: Array, letters: Array) -> list[Array]:
    """For each class, shaped (terms, states)."""
    is_odd = np.zeros((len(wires), half.starts[-1]), bool)
    for term, k in np.argwhere(letters).tolist():
        is_odd[term] ^= half.bits.get(int(wires[term, k]), False)
    return np.split(1 - 2 * is_odd.astype(np.int8), half.starts[1:-1], axis=1)
