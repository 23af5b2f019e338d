"""Layers of one-qubit gates, applied as one real matrix product for every few wires.

A one-qubit gate is a unit quaternion (w, x, y, z), which stands for w - i (x X + y Y + z Z).
"""

from dataclasses import dataclass
from functools import cache, reduce
from itertools import groupby
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.plan.stages import LeafStage, LoopStage, RotationStage, Stage, is_on, leaves
from eqc.engine.statevector.arrays.kernels import StateAndAdjoint
from eqc.engine.statevector.layout import letters_of
from eqc.interpret.tensor import Axis, Namespace, Tensor, both, combine, concatenate, constant, take, where
from eqc.ir.gates import half_angle
from eqc.portable.arrays import Array
from eqc.portable.paulis import PAULI_MATRICES, letters_matrix

# JAX remembers how it narrowed a float64 array in 32-bit mode, and then fails on it in 64-bit mode.
IDENTITY = constant(np.array([1, 0, 0, 0], np.float32))

_WIRES_AT_ONCE = 3

_UNITS = np.array([PAULI_MATRICES["I"], *(-1j * PAULI_MATRICES[letter] for letter in "XYZ")])
_UNIT_PRODUCTS = np.einsum("aij,bjk,cik->abc", _UNITS, _UNITS, _UNITS.conj()).real.reshape(16, 4) / 2


def multiply(after: Array, before: Array) -> Array:
    pairs = after[..., :, None] * before[..., None, :]
    table = _UNIT_PRODUCTS.astype(pairs.dtype)
    return jnp.matmul(pairs.reshape(*pairs.shape[:-2], 16), table, precision="highest")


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
            factors.append(_one_gate_each(first, wires) or _loop_product(first, wires))
            continue
        gate = reduce(then, map(_quaternion, leaves((first, *rest))))
        here = combine(lambda _, w, each: w == each, _wire(first), constant(np.arange(wires)[:, None]))
        factors.append(where(both(here, _mask(first)) or here, gate, IDENTITY))
    return reduce(then, factors)


def _mask(leaf: LeafStage) -> Tensor | None:
    """Without its mask, a gate with shared angles stays one matrix for the whole batch."""
    if leaf.site.safe_on_padding:
        return None
    mask = is_on(leaf)
    return None if mask.is_static and mask.data.all() else mask


def _one_gate_each(loop: LoopStage, wires: int) -> Tensor | None:
    """If the loops only put one gate on each of some fixed wires, those gates in the order of the wires."""
    axes, body = [loop.axis], loop.body
    while len(body) == 1 and isinstance(inner := body[0], LoopStage):
        axes, body = [*axes, inner.axis], inner.body
    first = body[0]
    if isinstance(first, LoopStage) or len(set(map(_gate_and_wire, body))) > 1:
        return None
    on = _wire(first).pack(axes)
    if on.axes or not on.is_static or len(np.unique(on.data)) < on.data.size:
        return None
    gates, mask = reduce(then, map(_quaternion, leaves(body))), _mask(first)
    gates = (where(mask, gates, IDENTITY) if mask else gates).pack(axes).reshape(on.data.size, 4)
    if on.data.size < wires:
        gates = concatenate([gates, IDENTITY.reshape(1, 4)])
    rows, wire = np.full(wires, on.data.size), Axis("wire", wires)
    rows[on.data.ravel()] = np.arange(on.data.size)
    return take(gates, [Tensor(rows, (wire,))]).pack([wire])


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


def _loop_product(loop: LoopStage, wires: int) -> Tensor:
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


@dataclass(frozen=True)
class LayerKernel:
    """Its angles are a quaternion for every wire of the state, and the identity outside `wires`."""

    wires: frozenset[int]

    def forward(self, state: Array, words: Any, angles: Array) -> Array:
        for group in self._groups(angles.shape[1]):
            state = _joined(_product(_matrix(angles, group), _split(state, group)), group)
        return state

    def backward(self, pair: StateAndAdjoint, words: Any, angles: Array) -> tuple[StateAndAdjoint, Array]:
        state, adjoint = pair
        inverse = angles * jnp.array([1, -1, -1, -1], angles.dtype)
        torques = jnp.zeros((len(state), *angles.shape[1:]), angles.dtype)
        for group in self._groups(angles.shape[1]):
            state, adjoint, undo = _split(state, group), _split(adjoint, group), _matrix(inverse, group)
            density = jnp.matmul(adjoint, state.mT, precision="highest")
            generators = _generators(len(group)).astype(angles.dtype)
            torque = jnp.einsum("bij,wkij->bwk", density, generators, precision="highest")
            torques = torques.at[:, group.start : group.stop, 1:].set(torque)
            state, adjoint = (_joined(_product(undo, part), group) for part in (state, adjoint))
        # A torque is the gradient by a small rotation after the layer.
        return (state, adjoint), multiply(torques, angles)

    def _groups(self, wires: int) -> list[range]:
        parts = np.array_split(np.arange(wires), max(1, -(-wires // _WIRES_AT_ONCE)))
        return [range(part[0], part[-1] + 1) for part in parts if self.wires & set(part)]


def _split(state: Array, group: range) -> Array:
    """The state with the part and the group's wires as rows, and the other wires as columns."""
    grid = state.reshape(len(state), 2, -1, 1 << len(group), 1 << group.start)
    return grid.swapaxes(2, 3).reshape(len(state), 2 << len(group), -1)


def _joined(split: Array, group: range) -> Array:
    grid = split.reshape(len(split), 2, 1 << len(group), -1, 1 << group.start)
    return grid.swapaxes(2, 3).reshape(len(split), 2, -1)


def _product(matrix: Array, split: Array) -> Array:
    return jnp.matmul(jnp.broadcast_to(matrix, (len(split), *matrix.shape[1:])), split, precision="highest")


def _real(matrix: Array) -> Array:
    """A complex matrix as it acts on the real parts followed by the imaginary ones."""
    return np.block([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]])


@cache
def _generators(wires: int) -> Array:
    """-iX, -iY and -iZ on each of a group's wires, lowest first."""
    words = [[f"{'I' * (wires - 1 - wire)}{letter}{'I' * wire}" for letter in "XYZ"] for wire in range(wires)]
    return np.array([[_real(-1j * letters_matrix(word)) for word in row] for row in words])


@cache
def _products(wires: int) -> Array:
    """The matrix of each product of one quaternion unit per wire, the lowest wire's leading."""
    products = np.eye(2 << wires)[None]
    for generators in _generators(wires):
        units = np.concatenate([np.eye(2 << wires)[None], generators])
        products = (products[:, None] @ units).reshape(-1, 2 << wires, 2 << wires)
    return products


def _matrix(angles: Array, group: range) -> Array:
    weights = angles[:, group.start]
    for wire in group[1:]:
        weights = (weights[:, :, None] * angles[:, wire, None]).reshape(len(angles), -1)
    return jnp.tensordot(weights, _products(len(group)).astype(angles.dtype), 1, precision="highest")
