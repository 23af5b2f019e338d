"""SOAP: Adam in the eigenbasis of Shampoo's preconditioner (Vyas et al., arXiv:2409.11321).

For a matrix of weights with gradient G, it averages G Gᵀ and Gᵀ G. With their eigenvectors U and V, it takes
Adam's step for Uᵀ G V and turns the step back. Stacks of dense layers need far fewer steps than with Adam.

Gradients are often nearly of low rank. Rounding would then decide the eigenvectors, and Adam would take full
steps along them, so that runs on different numbers of devices part at once. Damping prevents that.
"""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from eqc.portable.arrays import Array
from eqc.train.data_parallel import AXIS, total_of

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.95, 0.99, 1e-9
_STEPS_BETWEEN_BASES = 20
_TIE_BREAK = 1e-3
"""A rising diagonal of up to this share of the mean eigenvalue separates the eigenvalues near zero."""
_FLOOR = 1e-4
"""This share of a matrix's mean square is added to each entry's, so that rounding makes no step."""
_DAMPED_STEPS = 100
"""Both fade by 1/e in this many steps, since they also slow the directions of least curvature."""
_LONGEST_AXIS = 512
"""A table with a longer side gets plain Adam, since its eigenvectors would cost more than they save."""
_PER_ENTRY = 300
"""What an entry takes apart from the matrix products, which take as much as the two sides' lengths."""


class _Table(NamedTuple):
    """`square` is in the eigenbasis. The last two hold a matrix for the rows and one for the columns."""

    mean: Array
    square: Array
    products: tuple[Array, ...]
    bases: tuple[Array, ...]


def _is_matrix(shape: tuple[int, ...]) -> bool:
    return len(shape) >= 2 and min(shape[-2:]) > 1 and max(shape[-2:]) <= _LONGEST_AXIS


def _start(shape: tuple[int, ...], dtype: Any) -> _Table:
    sides = shape[-2:] if _is_matrix(shape) else ()
    squares = tuple(jnp.zeros((*shape[:-2], side, side), dtype) for side in sides)
    return _Table(jnp.zeros(shape, dtype), jnp.zeros(shape, dtype), squares, squares)


def _turned(matrix: Array, bases: Sequence[Array]) -> Array:
    return bases[0].mT @ matrix @ bases[1] if bases else matrix


def _averaged(table: _Table, gradient: Array) -> _Table:
    products = (gradient @ gradient.mT, gradient.mT @ gradient) if table.products else ()
    return table._replace(
        mean=optax.incremental_update(gradient, table.mean, 1 - _MEAN_DECAY),
        products=optax.incremental_update(products, table.products, 1 - _SQUARE_DECAY),
    )


def _damping(count: Array, like: Array) -> Array:
    return jnp.exp(-count.astype(like.dtype) / _DAMPED_STEPS)


def _eigenvectors(matrices: Array, count: Array) -> Array:
    rising = jnp.diag(jnp.linspace(0, _TIE_BREAK, matrices.shape[-1], dtype=matrices.dtype))
    matrices += _damping(count, matrices) * jnp.linalg.diagonal(matrices).mean(-1)[..., None, None] * rising
    # One at a time: a batch waits for XLA's thread pool, and hangs when other batches fill that pool.
    each = jax.lax.map(lambda matrix: jnp.linalg.eigh(matrix)[1], matrices.reshape(-1, *matrices.shape[-2:]))
    return each.reshape(matrices.shape)


def _with_new_bases(table: _Table, count: Array) -> _Table:
    bases = tuple(_eigenvectors(product, count) for product in table.products)
    # Variances of independent entries move to another basis by the squared overlaps.
    overlaps = [(old.mT @ new) ** 2 for old, new in zip(table.bases, bases, strict=True)]
    return table._replace(square=_turned(table.square, overlaps), bases=bases)


def _step(table: _Table, gradient: Array, count: Array) -> tuple[Array, _Table]:
    square = optax.incremental_update(_turned(gradient, table.bases) ** 2, table.square, 1 - _SQUARE_DECAY)
    mean = optax.tree.bias_correction(_turned(table.mean, table.bases), _MEAN_DECAY, count)
    floor = _FLOOR * _damping(count, square) * square.mean((-2, -1), keepdims=True) if table.bases else 0
    step = mean / (jnp.sqrt(optax.tree.bias_correction(square + floor, _SQUARE_DECAY, count)) + _EPSILON)
    return _turned(step, [basis.mT for basis in table.bases]), table._replace(square=square)


def _advanced(
    own: Sequence[int], tables: list[_Table], gradients: list[Array], count: Array
) -> tuple[Array, list[_Table]]:
    """The step and the new state for the tables at these places, and zeros for the others."""
    averaged = jax.lax.cond(
        (count < _STEPS_BETWEEN_BASES) | (count % _STEPS_BETWEEN_BASES == 0),
        lambda tables: [_with_new_bases(table, count) for table in tables],
        lambda tables: tables,
        [_averaged(tables[k], gradients[k]) for k in own],
    )
    results = optax.tree.zeros_like(list(zip(gradients, tables, strict=True)))
    for k, table in zip(own, averaged, strict=True):
        results[k] = _step(table, gradients[k], count)
    return jnp.concatenate([step.ravel() for step, _ in results]), [table for _, table in results]


def _dealt(shapes: Sequence[tuple[int, ...]], devices: int) -> list[list[int]]:
    """For each device, the places of its tables. The dearest go first, each to the least loaded device."""
    costs = [prod(shape) * (_PER_ENTRY + sum(shape[-2:]) * _is_matrix(shape)) for shape in shapes]
    hands: list[list[int]] = [[] for _ in range(devices)]
    for k in sorted(range(len(shapes)), key=lambda k: -costs[k]):
        min(hands, key=lambda hand: sum(costs[own] for own in hand)).append(k)
    return hands


def with_all_tables(state: Any) -> Any:
    """Under `on_each`, an optimiser's state with the tables that other devices keep, as for a checkpoint."""

    nodes, layout = jax.tree.flatten(state, lambda node: isinstance(node, _Table))
    if tables := {k: node for k, node in enumerate(nodes) if isinstance(node, _Table)}:
        message, unravel = ravel_pytree(tables)
        tables = unravel(total_of(message))
    return jax.tree.unflatten(layout, [tables.get(k, node) for k, node in enumerate(nodes)])


def scale_by_soap(shapes: Sequence[tuple[int, ...]], devices: int = 1) -> Any:
    """An optax transformation of a vector that holds tables of these shapes, one after the other.

    A table's last two axes are a matrix, and any others number such matrices. Several `devices` share
    the tables out, since a step that all repeated would take as long as their share of a small batch.
    """
    ends = np.cumsum([prod(shape) for shape in shapes])[:-1]

    def init(weights: Array) -> tuple[Array, list[_Table]]:
        return jnp.zeros((), jnp.int32), [_start(shape, weights.dtype) for shape in shapes]

    def update(vector: Array, state: tuple[Array, list[_Table]], weights: Array | None = None) -> Any:
        count, tables = state[0] + 1, state[1]
        gradients = list(map(jnp.reshape, jnp.split(vector, ends), shapes))
        hands = [partial(_advanced, own) for own in _dealt(shapes, devices)]
        if devices == 1:
            steps, tables = hands[0](tables, gradients, count)
            return steps, (count, tables)
        steps, tables = jax.lax.switch(jax.lax.axis_index(AXIS), hands, tables, gradients, count)
        return total_of(steps), (count, tables)

    return optax.GradientTransformation(init, update)
