"""The probability that measuring an operator gives an eigenvalue, from the final state."""

from math import prod, sqrt

import jax
import jax.numpy as jnp
import numpy as np

from eqc.diagnostics import EqcError, Span
from eqc.engine.plan.stages import GateSite
from eqc.engine.statevector.arrays.kernels import diagonal_sum
from eqc.engine.statevector.layout import word_masks
from eqc.interpret.scope import Request
from eqc.interpret.tensor import Tensor, combine, joint_axes
from eqc.portable.arrays import Array
from eqc.portable.paulis import row_entries
from eqc.portable.precision import eigenvalue_tolerance

_MOST_DENSE_WIRES = 11
_EXACT_DERIVATIVES = 3
# The rotations that change X and Y into Z.
_TO_Z = {"X": np.array([[1, 1], [1, -1]]) / sqrt(2), "Y": np.array([[1, -1j], [1, 1j]]) / sqrt(2)}


def probability(state: Tensor, request: Request) -> Tensor:
    """An operator of only one letter is diagonal in that letter's basis. Any other needs its eigenvectors."""
    operator, outcome, letters = request.operator.normal_form(), request.outcome, request.operator.alphabet
    assert outcome
    weights = Tensor(jnp.real(operator.coefficients.data), operator.coefficients.axes)
    x, z = word_masks(GateSite(operator.wires, None), operator.letters)
    tolerance = Tensor(eigenvalue_tolerance(weights.data, state.data.dtype), weights.axes)
    if len(letters) > 1:
        return _by_projector(state, weights, x, z, outcome, tolerance, request.node.span)
    amplitudes, size = state.data, state.shape[0]
    for wire in range(size.bit_length() - 1 if letters - {"Z"} else 0):
        amplitudes = _TO_Z[min(letters)].astype(amplitudes.dtype) @ amplitudes.reshape(-1, 2, 1 << wire)
    amplitudes = amplitudes.reshape(state.data.shape)

    def eigenvalues(_: object, weights: Array, x: Array, z: Array) -> Array:
        weights, wires = jnp.broadcast_arrays(weights, x | z)
        rows = prod(wires.shape[:-1]), wires.shape[-1]
        return diagonal_sum(size, wires.reshape(rows), weights.reshape(rows)).reshape(*wires.shape[:-1], size)

    chances = Tensor(amplitudes.real**2 + amplitudes.imag**2, state.axes)
    return chance_of(outcome, chances, combine(eigenvalues, weights, x, z), tolerance)


def chance_of(outcome: Tensor, chances: Tensor, eigenvalues: Tensor, tolerance: Tensor) -> Tensor:
    """The sum of the chances whose eigenvalue is the outcome."""

    def total(_: object, chances: Array, values: Array, wanted: Array, within: Array) -> Array:
        return jnp.where(abs(values - wanted) <= within, chances, 0).sum(axis=-1)

    return combine(total, chances, eigenvalues, outcome, tolerance)


def _by_projector(
    state: Tensor,
    weights: Tensor,
    x: Tensor,
    z: Tensor,
    outcome: Tensor,
    tolerance: Tensor,
    span: Span | None,
) -> Tensor:
    """Diagonalise the operator on the wires that it may touch."""
    total = state.shape[0].bit_length() - 1
    touched = int(np.bitwise_or.reduce(x.data | z.data, axis=None)) if x.is_static else (1 << total) - 1
    wires = [wire for wire in range(total) if touched >> wire & 1]
    if len(wires) > _MOST_DENSE_WIRES:
        raise EqcError(
            f"this probability needs the eigenvectors of an operator on {len(wires)} qubits",
            span,
            help=f"the limit is {_MOST_DENSE_WIRES}, unless the operator has only one of X, Y and Z",
        )
    index = np.arange(1 << len(wires))

    def matrix(_: object, weights: Array, x: Array, z: Array) -> Array:
        x, z = (sum(((m >> wire & 1) << k for k, wire in enumerate(wires)), 0 * m)[..., None] for m in (x, z))
        entries = weights[..., None] * row_entries((x, z), index)
        return jnp.where((index ^ x)[..., None] == jnp.asarray(index), entries[..., None], 0).sum(axis=-3)

    dense = combine(matrix, weights, x, z)
    axes = joint_axes(dense, outcome)
    projector = Tensor(_projector(dense.over(axes), outcome.over(axes), tolerance.over(axes)), axes)
    by_wire = state.data.reshape(-1, *(2,) * total)
    moved = jnp.moveaxis(by_wire, [total - wire for wire in reversed(wires)], range(1, len(wires) + 1))
    split = Tensor(moved.reshape(len(by_wire), len(index), -1), state.axes)
    density = combine(lambda _, a: a @ a.conj().mT, split)
    return combine(lambda _, p, d: (p * d.conj()).real.sum(axis=(-2, -1)), projector, density)


def _projector(matrix: Array, outcome: Array, tolerance: Array) -> Array:
    """Onto the outcome's eigenspace, with derivatives that stay finite where eigenvalues repeat."""
    values, vectors = jnp.linalg.eigh(jax.lax.stop_gradient(matrix))
    inside = abs(values - outcome[..., None]) <= tolerance[..., None]
    across = inside[..., :, None] != inside[..., None, :]
    gaps = jnp.where(across, values[..., :, None] - values[..., None, :], jnp.inf)
    rotated = vectors.conj().mT @ matrix @ vectors
    projector = (inside[..., None] * np.eye(values.shape[-1])).astype(matrix.dtype)
    # Newton's steps towards a projector that commutes with the matrix change no value, only derivatives.
    for _ in range(_EXACT_DERIVATIVES):
        projector = projector - (rotated @ projector - projector @ rotated) * (1 / gaps)
        square = projector @ projector
        projector = 3 * square - 2 * square @ projector
    return vectors @ projector @ vectors.conj().mT
