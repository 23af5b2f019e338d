"""One-qubit gates as unit quaternions (w, x, y, z), which stand for w - i (x X + y Y + z Z)."""

from functools import reduce
from itertools import groupby

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.plan.stages import (
    LeafStage,
    LoopStage,
    RotationStage,
    Stage,
    is_on,
    leaves,
)
from eqc.engine.statevector.layout import letters_of
from eqc.interpret.tensor import Axis, Namespace, Tensor, both, combine, constant, where
from eqc.ir.gates import half_angle
from eqc.portable.arrays import Array
from eqc.portable.paulis import PAULI_MATRICES

# JAX remembers how it narrowed a float64 array in 32-bit mode, and then fails on it in 64-bit mode.
IDENTITY = constant(np.array([1, 0, 0, 0], np.float32))

_UNITS = np.array([PAULI_MATRICES["I"], *(-1j * PAULI_MATRICES[letter] for letter in "XYZ")])
_PRODUCTS = np.einsum("aij,bjk,cik->abc", _UNITS, _UNITS, _UNITS.conj()).real.reshape(16, 4) / 2


def multiply(after: Array, before: Array) -> Array:
    pairs = after[..., :, None] * before[..., None, :]
    return jnp.matmul(
        pairs.reshape(*pairs.shape[:-2], 16), _PRODUCTS.astype(pairs.dtype), precision="highest"
    )


def then(before: Tensor, after: Tensor) -> Tensor:
    return combine(lambda _, b, a: multiply(a, b), Tensor(jnp.asarray(before.data), before.axes), after)


def own_angles(leaf: LeafStage) -> Tensor:
    """The leaf's own angles as a vector, with their sign."""
    data = leaf.angles.data
    data = data[..., leaf.column : leaf.column + 1] if isinstance(leaf, RotationStage) else data
    return Tensor(-data if leaf.negated else data, leaf.angles.axes)


def on_each_wire(stages: tuple[Stage, ...], wires: int) -> Tensor:
    """The product of one-qubit stages, as a value of shape (wires, 4)."""
    factors = []
    # The rotations of one gate on one wire are multiplied before they are spread over the wires.
    for _, (first, *rest) in groupby(stages, _gate_and_wire):
        if isinstance(first, LoopStage):
            factors.append(_product(first, wires))
            continue
        gate = reduce(then, map(_quaternion, leaves((first, *rest))))
        here = combine(lambda _, w, each: w == each, _wire(first), constant(np.arange(wires)[:, None]))
        # Without its mask, a gate with shared angles stays one matrix for the whole batch.
        mask = None if first.site.safe_on_padding else is_on(first)
        factors.append(where(both(here, mask) or here, gate, IDENTITY))
    return reduce(then, factors)


def _gate_and_wire(stage: Stage) -> object:
    return stage if isinstance(stage, LoopStage) else (stage.site, (letters_of(stage).data != 0).tobytes())


def _wire(leaf: LeafStage) -> Tensor:
    return combine(lambda _, w, letters: (w * (letters != 0)).sum(axis=-1), leaf.site.wires, letters_of(leaf))


def _quaternion(leaf: LeafStage) -> Tensor:
    def axis_angle(xp: Namespace, v: Array) -> Array:
        cosine, sine = half_angle(4 * xp.sum(v * v, axis=-1, keepdims=True))
        return xp.concatenate([cosine, 2 * sine * v], axis=-1)

    def rotation(xp: Namespace, angle: Array, letters: Array) -> Array:
        letter = letters.sum(axis=-1, keepdims=True)
        return xp.cos(angle) * IDENTITY.data + xp.sin(angle) * (letter == np.arange(4))

    if isinstance(leaf, RotationStage):
        return combine(rotation, own_angles(leaf), leaf.letters)
    return combine(axis_angle, own_angles(leaf))


def _product(loop: LoopStage, wires: int) -> Tensor:
    factors = on_each_wire(loop.body, wires).pack([loop.axis])
    masks = wires_by_iteration(loop.body, loop.axis)
    if masks is not None and np.bitwise_count(masks).sum() == np.bitwise_count(np.bitwise_or.reduce(masks)):
        # Each wire meets at most one factor that is not the identity.
        return combine(lambda xp, q: xp.sum(q - IDENTITY.data, axis=-3) + IDENTITY.data, factors)
    data = jnp.moveaxis(factors.data, -3, 0)
    start = jnp.zeros_like(data[0]) + IDENTITY.data  # under shard_map, it must vary as the factors do
    total, _ = jax.lax.scan(lambda done, q: (multiply(q, done), None), start, data, reverse=loop.backward)
    return Tensor(total, factors.axes)


def wires_by_iteration(stages: tuple[Stage, ...], axis: Axis) -> Array | None:
    """A mask of the wires that each iteration along the axis may touch, unless the batch decides that."""
    wires = [_wire(leaf) for leaf in leaves(stages)]
    if not all(wire.is_static for wire in wires):
        return None
    rows = [wire.pack([axis]).data.reshape(-1, axis.size) for wire in wires]
    return np.bitwise_or.reduce(1 << np.concatenate(rows))
