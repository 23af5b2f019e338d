"""Time evolution, exp(-i H), as gates.

Exact evolution splits H into clusters that commute with each other, so that exp(-i H) is the product of their
exponentials. Only a cluster on several wires, of terms that do not commute, needs a matrix.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from eqc.portable.arrays import Array, array, namespace
from eqc.portable.operators import PauliSum
from eqc.portable.paulis import PauliString, PauliTerm, dense_matrix, support, trotter_terms
from eqc.portable.precision import checked_by_norm
from eqc.portable.tape import Recorder

WIDEST_MATRIX = 10


def evolve(qc: Recorder, hamiltonian: PauliSum) -> None:
    """exp(-i H), exactly: rotations where terms commute, and a matrix for each cluster of the others."""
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
            qc.add("unitary", wires, exponential(checked_by_norm(dense_matrix(cluster, wires), size)))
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


def exponential(hamiltonian: Array) -> Array:
    """exp(-i H) for a Hermitian matrix."""
    if namespace(hamiltonian) is np:
        energies, vectors = np.linalg.eigh(hamiltonian)
        return (vectors * np.exp(-1j * energies)) @ vectors.conj().T
    # The derivative of `eigh` is NaN where a symmetry repeats an eigenvalue. So use scaling and squaring,
    # which is exact to rounding up to LARGEST_NORM. Squaring U - 1 rather than U keeps the small digits.
    small = change = hamiltonian * (-1j / 2**23)
    for power in range(10, 1, -1):
        change = small + small @ change / power
    for _ in range(23):
        change = 2 * change + change @ change
    return change + np.eye(len(hamiltonian))
