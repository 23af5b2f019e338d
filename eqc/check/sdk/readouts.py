"""The numbers that a circuit's measurements give, and whether they transform as their wires do."""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from math import prod

import numpy as np

from eqc.check.equivalence.symmetry_unitary import SymmetryUnitary
from eqc.check.findings import TooLargeError
from eqc.check.rounding import largest, relative_differences
from eqc.check.sdk.reading import Readout
from eqc.circuit import states, statevector
from eqc.limits import LONG_ROUNDING, TOLERANCE
from eqc.portable.arrays import Array
from eqc.portable.paulis import word_of


def value(readout: Readout, state: Array) -> Array:
    """The readout's result on a state vector."""
    if readout.compute:
        return readout.compute(state)
    if readout.kind == "bits":
        front = np.moveaxis(np.abs(state) ** 2, readout.wires, range(len(readout.wires)))
        return front.reshape(2 ** len(readout.wires), -1).sum(axis=1)
    if readout.kind == "variance":
        image = states.apply_sum(state, readout.terms)
        return np.vdot(image, image).real - np.vdot(state, image).real ** 2
    x, z = np.array([word_of(string) for _, string in readout.terms], int).reshape(-1, 2).T
    return np.real([coefficient for coefficient, _ in readout.terms]) @ states.expectations(state, (x, z))


def stand_in(readout: Readout, blochs: Array) -> Array:
    """A cheap substitute for `value` on a product state. It is equivariant only if the readout is.

    Each Pauli factor is scaled by √3, which U does not change, so that a long string stays visible.
    """
    if readout.kind == "other":
        raise TooLargeError
    if readout.kind == "bits":
        z = blochs[list(readout.wires), 2]
        return np.array([*(1 + z) / 2, *(1 - z) / 2, z @ z])
    rows = (3**0.5 * blochs).tolist()
    mean = sum(c.real * prod(rows[w]["XYZ".index(p)] for w, p in string) for c, string in readout.terms)
    return mean if readout.kind == "mean" else mean**2


@lru_cache(maxsize=2)
def random_states(qubits: int) -> tuple[Array, Array]:
    """A random state, and a random product state, on which products of expectations are not tiny."""
    rng = np.random.default_rng(qubits)
    product = reduce(np.multiply.outer, [statevector.random_state(1, rng) for _ in range(qubits)])
    return statevector.generic_state(qubits), product


def joined(values: Sequence[Array]) -> Array:
    """The values concatenated into one real vector."""
    flat = np.concatenate([[], *map(np.ravel, values)])
    return np.concatenate([flat.real, flat.imag]) if flat.dtype.kind == "c" and flat.size > 1 else flat.real


def results_distance(
    given: Array,
    results: Callable[[SymmetryUnitary], Array],
    unitary: SymmetryUnitary,
    noise: float = LONG_ROUNDING,
) -> float:
    """How far measured numbers are from transforming as their wires do.

    `given` has a row of them for each of some states, and `results` gives the rows at g·x on those states
    moved by U. Permuting the wires must permute the numbers. Rotating the spins may also rotate them, as
    the components of a vector; so a single number must be invariant.
    """
    actual = results(unitary)
    if actual.shape != given.shape:
        return 1.0
    permuted = numbers_distance(np.sort(given), np.sort(actual), noise)
    if permuted <= TOLERANCE or given.shape[1] == 1 or (unitary.rewires and not unitary.gates):
        return permuted
    # A rotation of the numbers keeps the inner products of the rows.
    size = largest(np.linalg.norm(given, axis=1)) or 1.0
    rotated = numbers_distance(given @ given.T / size, actual @ actual.T / size, noise)
    if unitary.rewires and not unitary.entangling:
        rewired = results(SymmetryUnitary(unitary.images, {}))
        rotated = max(rotated, numbers_distance(np.sort(given), np.sort(rewired), noise))
    return min(permuted, rotated)


def numbers_distance(first: Array, second: Array, noise: float = LONG_ROUNDING) -> float:
    if first.shape != second.shape:
        return 1.0
    rounding = np.full(first.shape, noise * max(1.0, largest(first)))
    return relative_differences({"": first}, {"": second}, lambda: {"": rounding})[""]
