"""Projecting an operator, in every iteration of the loops around it, onto a span of literal operators."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from eqc import limits
from eqc.diagnostics import EqcError
from eqc.interpret.operators import LETTERS, Operator, written_terms
from eqc.interpret.tensor import Tensor, combine, constant, joint_axes, sizes
from eqc.ir.expressions import OperatorLiteral
from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliString, PauliTerm


def unit_terms(operator: Operator) -> Iterator[list[PauliTerm]]:
    """The terms, each with a coefficient of 1, in each iteration along the axes of the wires and letters."""
    axes = joint_axes(operator.wires, operator.letters)
    wires, letters = operator.wires.spread(axes), operator.letters.spread(axes)
    ones = constant(np.ones(operator.letters.shape[0]))
    for index in np.ndindex(sizes(axes)):
        yield written_terms(Operator(ones, Tensor(wires[index]), Tensor(letters[index])))


def project(operator: Operator, basis: Sequence[OperatorLiteral]) -> Operator:
    """Σ B ⟨B, H⟩ / ⟨B, B⟩ over an orthogonal basis, in the inner product of Pauli coefficients.

    Each iteration gets the terms of only those elements B that it overlaps, in order.
    """
    overlaps = _overlaps(operator, basis)
    used = [sorted({k for _, k, _ in found}) for found in overlaps]
    most = max([1, *map(len, used)])
    length = max([1, *(sum(len(basis[k].terms) for k in some) for some in used)])
    width = max((len(word) for element in basis for _, word, _ in element.terms), default=0)
    onto, spread = _zeros(len(used), operator.letters.shape[0], most), _zeros(len(used), most, length)
    wires, letters = (_zeros(len(used), length, width).astype(int) for _ in range(2))
    for point, some in enumerate(used):
        slot = {k: j for j, k in enumerate(some)}
        for term, k, overlap in overlaps[point]:
            onto[point, term, slot[k]] = overlap
        for row, (k, (weight, word, on)) in enumerate((j, term) for j in some for term in basis[j].terms):
            spread[point, slot[k], row] = weight
            wires[point, row, : len(on)], letters[point, row, : len(on)] = on, list(map(LETTERS.index, word))
    axes = joint_axes(operator.wires, operator.letters)

    def tensor(data: Array) -> Tensor:
        same = len(data) and (data == data[0]).all()
        return Tensor(data[0]) if same else Tensor(data.reshape(sizes(axes) + data.shape[1:]), axes)

    coefficients = operator.coefficients
    for matrix in (onto, spread):
        coefficients = combine(_times, coefficients, tensor(matrix), rank=0)
    return Operator(coefficients, tensor(wires), tensor(letters))


def _overlaps(operator: Operator, basis: Sequence[OperatorLiteral]) -> list[list[tuple[int, int, float]]]:
    """For each iteration: (term, element of the basis, how much of that element the term holds)."""
    duals: dict[PauliString, list[tuple[int, float]]] = defaultdict(list)
    for k, element in enumerate(basis):
        norm = sum(weight**2 for weight, _, _ in element.terms)
        for weight, word, on in element.terms:
            duals[tuple(zip(on, word, strict=True))].append((k, weight / norm))
    # Anti-Hermitian terms cancel in a Hermitian sum, so only real phases count.
    return [
        [(t, k, phase.real * c) for t, (phase, s) in enumerate(terms) if phase.real for k, c in duals[s]]
        for terms in unit_terms(operator)
    ]


def _times(_: object, vector: Array, matrix: Array) -> Array:
    return (vector[..., None] * matrix).sum(axis=-2)


def _zeros(*shape: int) -> Array:
    if prod(shape) > limits.ARRAY_ENTRIES:
        raise EqcError(f"this twirl unrolls to {prod(shape):,} values; the limit is {limits.ARRAY_ENTRIES:,}")
    return np.zeros(shape)
