"""A layer of one-qubit gates, as one real matrix product for every few wires."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import jax.numpy as jnp
import numpy as np

from eqc.engine.statevector.arrays import quaternions
from eqc.engine.statevector.arrays.kernels import StateAndAdjoint
from eqc.portable.arrays import Array
from eqc.portable.paulis import letters_matrix

_WIRES_AT_ONCE = 3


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
        return (state, adjoint), quaternions.multiply(torques, angles)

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
