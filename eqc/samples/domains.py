"""Changing an input's values while keeping them inside the domain that the spec declares."""

from math import prod

import numpy as np

from eqc.ir.program import Input, Program
from eqc.portable.arrays import Array
from eqc.samples.batches import declared_inputs, map_inputs, repeated
from eqc.samples.draw import random_values
from eqc.samples.encode import Batch


def is_real(declared: Input) -> bool:
    return not declared.values and not declared.register


def has_reals(program: Program) -> bool:
    return any(map(is_real, declared_inputs(program)))


def has_states(program: Program) -> bool:
    return any(declared.register for declared in declared_inputs(program))


def allowed(declared: Input, array: Array) -> Array:
    """Which entries are inside the input's domain."""
    if declared.values:
        return np.isin(array, declared.values.elements)
    low, high = declared.bounds
    return (array > low if declared.positive else array >= low) & (array <= high)


def valid_or(declared: Input, batch: Array, fallback: Array) -> Array:
    """The samples of `batch` that the input can take, and in place of the others those of `fallback`."""
    entries = tuple(range(1, batch.ndim))
    valid = allowed(declared, batch).all(axis=entries, keepdims=True)
    if declared.quantity == "amplitude":
        valid &= batch.any(axis=entries, keepdims=True)
    return np.where(valid, batch, fallback)


def symmetrised(declared: Input, array: Array) -> Array:
    """With the upper triangle copied to the lower one, if the input is symmetric. Other axes may lead."""
    if not declared.symmetric:
        return array
    axis, rest = array.ndim - len(declared.shape), (1,) * len(declared.shape[2:])
    upper = np.triu(np.ones(declared.shape[:2], bool)).reshape(declared.shape[:2] + rest)
    return np.where(upper, array, array.swapaxes(axis, axis + 1))


def scaled(declared: Input, array: Array, scale: Array) -> Array:
    """Unbounded reals stretched about the end of their range, if they have one, or else about zero."""
    low, high = declared.bounds
    if not is_real(declared) or np.isfinite(high - low):
        return array
    if declared.cutoff:  # atoms that are spread out have no arcs to try
        return np.asarray(array * np.minimum(scale, 1))
    origin = low if np.isfinite(low) else high if np.isfinite(high) else 0.0
    return np.asarray(origin + (array - origin) * scale)


def random_like(declared: Input, like: Array, rng: np.random.Generator) -> Array:
    return random_values(declared, rng, like.size // max(1, prod(declared.shape))).reshape(like.shape)


def redrawn(program: Program, sample: Batch, count: int, rng: np.random.Generator) -> Batch:
    """A batch of random samples whose graphs have the nodes and edges of this one."""
    return map_inputs(program, repeated(sample, count), lambda given, like: random_like(given, like, rng))
