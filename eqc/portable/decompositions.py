"""`evolve` and `prepare` as gates.

Exact evolution splits H into clusters that commute with each other, so that exp(-i H) is the product of their
exponentials. Only a cluster on several wires, of terms that do not commute, needs a matrix.

Preparation follows Möttönen et al. (arXiv:quant-ph/0407010): each wire gets a Y and, for complex amplitudes,
a Z rotation, by angles that the wires before it select.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from eqc.portable.arrays import Array, array, namespace, xp
from eqc.portable.operators import PauliSum
from eqc.portable.paulis import PauliString, PauliTerm, dense_matrix, support, trotter_terms
from eqc.portable.precision import checked_by_norm
from eqc.portable.tape import Fixed, Instruction, Recorder
from eqc.portable.tracing import is_differentiated

WIDEST_MATRIX = 10
DETOUR = np.array([[np.cos(0.5), np.sin(0.5)], [-np.sin(0.5), np.cos(0.5)]])
"""ry(-1)"""


def evolve(qc: Recorder, hamiltonian: PauliSum) -> None:
    """exp(-i H), exactly: rotations where terms commute, and one gate for each cluster of the others."""
    for cluster in clusters(hamiltonian.collected()):
        wires = support(cluster)
        # A plain zero comes from constants. Weights and real inputs are arrays, and keep their terms.
        counted = [(w, string) for w, string in cluster if not (type(w) in (int, float) and w == 0)]
        if len(cluster) == 1:
            evolve_term(qc, *cluster[0])
        elif len(counted) < len(cluster):
            evolve(qc, PauliSum((weight, 0, string) for weight, string in counted))
        elif len(wires) == 1:
            along = {string[0][1]: 2.0 * weight for weight, string in cluster}
            qc.add("rv", wires, array([along.get(letter, 0.0) for letter in "XYZ"]))
        elif len(wires) <= WIDEST_MATRIX:
            size = sum(abs(weight) for weight, _ in cluster)
            words = tuple("".join(dict(string).get(wire, "I") for wire in wires) for _, string in cluster)
            qc.add("evolve", wires, *(checked_by_norm(2.0 * w, size) for w, _ in cluster), words=words)
        else:
            raise ValueError(
                f"'evolve' has terms that do not commute on {len(wires)} wires, and its exact matrix is "
                f"limited to {WIDEST_MATRIX}: ask for a product formula in the spec, as in evolve(H, steps=4)"
            )


def product_formula(qc: Recorder, hamiltonian: PauliSum, steps: int, order: int = 1) -> None:
    """exp(-i H), by the Trotter formula of order 1 or 2."""
    for weight, string in trotter_terms(hamiltonian.hermitian_terms(), steps, order):
        evolve_term(qc, weight, string)


def evolve_term(qc: Recorder, weight: Array, string: PauliString) -> None:
    qc.rotate("".join(letter for _, letter in string), [wire for wire, _ in string], 2.0 * weight)


def clusters(terms: Sequence[PauliTerm]) -> list[list[PauliTerm]]:
    """The connected components of the graph that joins terms which anticommute.

    Terms anticommute if they have different letters on an odd number of wires. An index of the terms by their
    factors finds those without comparing all pairs.
    """
    having: dict[tuple[int, str], set[int]] = defaultdict(set)
    for k, (_, string) in enumerate(terms):
        for factor in string:
            having[factor].add(k)
    found, seen = [], set()
    for first in range(len(terms)):
        if first in seen:
            continue
        cluster = [first]
        seen.add(first)
        for member in cluster:  # It grows as it is searched.
            anticommuting: set[int] = set()
            for wire, letter in terms[member][1]:
                for other in "XYZ".replace(letter, ""):
                    anticommuting ^= having[wire, other]
            cluster += sorted(anticommuting - seen)
            seen |= anticommuting
        found.append([terms[k] for k in cluster])
    return found


def hamiltonian_of(evolution: Instruction) -> Array:
    """The matrix H of an `evolve`, which is exp(-i H)."""
    strings = (tuple(factor for factor in enumerate(word) if factor[1] != "I") for word in evolution.words)
    return dense_matrix(zip(evolution.angles, strings, strict=True), range(len(evolution.wires))) / 2


def evolution_matrix(hamiltonian: Array) -> Array:
    """exp(-i H) for a Hermitian matrix."""
    if namespace(hamiltonian) is np:
        energies, vectors = np.linalg.eigh(hamiltonian)
        return (vectors * np.exp(-1j * energies)[..., None, :]) @ vectors.conj().swapaxes(-1, -2)
    # The derivative of `eigh` is NaN where a symmetry repeats an eigenvalue. So use scaling and squaring,
    # which is exact to rounding up to LARGEST_NORM. Squaring U - 1 rather than U keeps the small digits.
    small = change = hamiltonian * (-1j / 2**23)
    for power in range(10, 1, -1):
        change = small + small @ change / power
    for _ in range(23):
        change = 2 * change + change @ change
    return change + np.eye(len(hamiltonian))


def walsh(values: Array) -> Array:
    """The unnormalised Walsh-Hadamard transform of 2^n numbers."""
    for _ in range(len(values).bit_length() - 1):
        even, odd = values[::2], values[1::2]
        values = np.concatenate([even + odd, even - odd])
    return values


def prepare(qc: Recorder, amplitudes: Array, *registers: Any) -> None:
    """Load normalised amplitudes onto untouched wires, the first most significant."""
    wires = [wire for register in registers for wire in np.ravel(register)]
    flat = xp.ravel(amplitudes)
    flat = flat / xp.max(xp.abs(flat))  # or the squares may overflow
    state = flat / xp.sqrt(xp.sum(xp.real(flat * xp.conj(flat))))
    if qc.loads_states or namespace(state) is not np or not np.isfinite(state).all():
        qc.add("state", wires, state)
        return
    # The angles have no derivative at a pair of zero amplitudes. So load a turned state, then undo it.
    turned = wires if is_differentiated(state) else []
    for _ in turned:
        state = np.ravel(np.transpose(DETOUR @ state.reshape(2, -1)))
    # From the last wire to the first, each pair of amplitudes gives its angles and merges into one.
    sizes, phases = (np.abs(state), np.angle(state)) if np.iscomplexobj(state) else (state, None)
    levels = []
    for _ in wires:
        tilts, sizes = 2 * np.arctan2(sizes[1::2], sizes[::2]), np.hypot(sizes[::2], sizes[1::2])
        levels.append({"Y": tilts})
        if phases is not None:
            levels[-1]["Z"], phases = phases[1::2] - phases[::2], (phases[::2] + phases[1::2]) / 2
    for k, level in enumerate(reversed(levels)):
        for axis, angles in level.items():
            for gate in multiplexed_rotation(axis, angles, wires[:k], wires[k]):
                qc.add(gate.name, gate.wires, *gate.angles)
    for wire in turned:
        qc.rotate("Y", [wire], Fixed(1.0))


def multiplexed_rotation(axis: str, angles: Array, controls: Sequence[int], target: int) -> list[Instruction]:
    """Rotate the target by angles[k] where the controls are |k⟩, with one CX per angle, in Gray code."""
    shares = walsh(angles) / len(angles)
    gray = [k ^ k >> 1 for k in range(len(angles))]
    gates = []
    for code, following in zip(gray, gray[1:] + gray[:1], strict=True):
        gates.append(Instruction(axis, (target,), (shares[code],)))
        if controls:
            gates.append(Instruction("cx", (controls[-(code ^ following).bit_length()], target)))
    return gates
