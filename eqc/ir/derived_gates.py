"""Gate records that are made from others, or from a matrix: inverses, controlled gates and a spec's own.

Each is again a product of Pauli rotations, with its global phase, so every later stage can run it.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

import numpy as np

from eqc.ir.gates import GATES, Gate, PauliRotation
from eqc.limits import ROUNDING
from eqc.portable.arrays import Array
from eqc.portable.paulis import anticommute, pauli_terms, word_of
from eqc.portable.projectors import indicator, z_words

DAGGER = "†"


@lru_cache(maxsize=256)
def inverse_gate(gate: Gate) -> Gate:
    """The gate that undoes this one, given the same angles.

    >>> inverse_gate(GATES["rx"]).name, inverse_gate(GATES["cx"]).name
    ('rx†', 'cx')
    """
    if gate.target:
        return controlled_gate(inverse_gate(gate.target), gate.states)
    if not gate.parameters and np.abs((fixed := gate.matrix(np.zeros(0))) - fixed.conj().T).max() < ROUNDING:
        return gate
    name = gate.name.removesuffix(DAGGER) if gate.name.endswith(DAGGER) else gate.name + DAGGER
    rotations = tuple(replace(rotation, scale=-rotation.scale) for rotation in reversed(gate.rotations))
    return replace(gate, name=name, rotations=rotations)


@lru_cache(maxsize=256)
def controlled_gate(gate: Gate, states: tuple[str, ...]) -> Gate:
    """The gate on the last wires, if the first are in one of these basis states.

    With Π the projector onto them, each exp(-iH) becomes exp(-i Π ⊗ H). Π is a sum of up to 2^k words of Z
    on the k controls, and each gives a rotation.

    >>> toffoli = controlled_gate(GATES["x"], ("11",))
    >>> toffoli.name, len(toffoli.rotations), toffoli.matrix(np.zeros(0)).real[6:, 6:].round().tolist()
    ('ccx', 8, [[0.0, 1.0], [1.0, 0.0]])
    """
    added = len(states[0])
    name = "c" * added + gate.name
    if states == ("1",) and name in GATES and GATES.get(gate.name) == gate:
        return GATES[name]
    weights = z_words(indicator(states))
    rotations = tuple(
        PauliRotation(tuple(on + word for word in rotation.words), weight * rotation.scale, rotation.slots)
        for rotation in gate.rotations
        for on, weight in weights.items()
    )
    controls = added + gate.controls
    return replace(gate, name=name, rotations=rotations, controls=controls, target=gate, states=states)


def matrix_gate(name: str, unitary: Array) -> Gate:
    """The gate with this matrix, whose first wire is the most significant.

    >>> root = np.array([[1 + 1j, 1 - 1j], [1 - 1j, 1 + 1j]]) / 2
    >>> bool(np.abs(matrix_gate("sx", root).matrix(np.zeros(0)) - root).max() < 1e-14)
    True
    """
    wires = len(unitary).bit_length() - 1
    found = _commuting_rotations(unitary) or list(_shannon_decomposition(unitary))
    rotations = [PauliRotation((word.rjust(wires, "I"),), angle) for word, angle in found if word.strip("I")]
    phase = PauliRotation(("I" * wires,), sum(angle for word, angle in found if not word.strip("I")))
    return Gate(name, (), (*rotations, phase), "A gate given by its matrix")


def _eigenbasis(unitary: Array) -> tuple[Array, Array]:
    """The phases and a unitary matrix of eigenvectors. Those from `eig` need not be orthogonal."""
    from scipy.linalg import schur

    triangle, vectors = schur(unitary, output="complex")
    # Rounding must not send equal eigenvalues at -1 to opposite ends of the range.
    return np.angle(np.diag(triangle) * np.exp(-1e-7j)) + 1e-7, vectors


def _commuting_rotations(unitary: Array) -> list[tuple[str, float]]:
    """The terms of the matrix's logarithm if they commute, as for iSWAP, Toffoli and any diagonal."""
    phases, vectors = _eigenbasis(unitary)
    wires = range(len(unitary).bit_length() - 1)
    terms = pauli_terms((vectors * phases) @ vectors.conj().T, wires)
    if any(anticommute(a, b) for a, b in combinations([word_of(string) for _, string in terms], 2)):
        return []
    return [("".join(dict(string).get(w, "I") for w in wires), -2 * float(c.real)) for c, string in terms]


def _shannon_decomposition(unitary: Array) -> Iterator[tuple[str, float]]:
    """Words on the last wires with their angles, after Shende, Bullock and Markov (arXiv:quant-ph/0406176).

    The cosine-sine decomposition gives a Y rotation of the first wire, by an angle that the others select,
    between two unitaries on the others that the first wire selects.
    """
    from scipy.linalg import cossin

    half = len(unitary) // 2
    if not half:
        yield from _selected_rotation("I", -2 * np.angle(unitary[0]))
        return
    after, angles, before = cossin(unitary, half, half, separate=True)
    yield from _selected_unitary(*before)
    yield from _selected_rotation("Y", 2 * angles)
    yield from _selected_unitary(*after)


def _selected_unitary(if_zero: Array, if_one: Array) -> Iterator[tuple[str, float]]:
    """They are V D W and V D† W for a diagonal D, so the first wire need only select between D and D†."""
    phases, vectors = _eigenbasis(if_zero @ if_one.conj().T)
    yield from _shannon_decomposition((vectors * np.exp(-0.5j * phases)).conj().T @ if_one)
    yield from _selected_rotation("Z", -phases)
    yield from _shannon_decomposition(vectors)


def _selected_rotation(axis: str, angles: Array) -> Iterator[tuple[str, float]]:
    return ((axis + word, angle) for word, angle in z_words(angles).items())
