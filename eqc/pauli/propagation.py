"""Pauli propagation: U A U† for a sum A of Pauli words, gate by gate and with no state vector.

It is exact at any width. It is cheap while the sums stay short, as under Clifford gates and in narrow
light cones.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import product
from math import ceil, cos, prod, sin

import numpy as np

from eqc.diagnostics import EqcError
from eqc.limits import OPERATOR_TERMS, ROUNDING
from eqc.pauli.sentences import PauliSentence, combination, commutator, moved
from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliWord, dense_matrix, pauli_terms, set_bits, string_of, word_of

_TAYLOR_TERMS = 26
"""Enough for double precision on a slice of norm 2."""

_Image = list[tuple[int, int, float]]
"""The masks and the coefficient of each word in U P U†."""


def conjugated(operator: PauliSentence, by: Iterable[PauliSentence]) -> PauliSentence:
    """U A U†, where U applies exp(-i H) for each H of `by`, in order.

    >>> x, z = (1, 0), (0, 1)
    >>> conjugated({x: 1.0}, [{z: np.pi / 4}])  # a rotation by π/2 about z takes X to Y
    {(1, 1): 1.0}
    """
    for exponent in by:
        if commutator(exponent, operator):
            operator = (_by_rotation if len(exponent) == 1 else _by_evolution)(operator, exponent)
    return operator


def conjugated_by_matrix(operator: PauliSentence, matrix: Array, wires: Sequence[int]) -> PauliSentence:
    """U A U† for a small unitary on the wires, the first most significant."""
    mask, entries = sum(1 << wire for wire in wires), np.asarray(matrix, complex).tobytes()
    images: dict[PauliWord, _Image] = {}
    found: PauliSentence = {}
    for (x, z), coefficient in operator.items():
        inside = x & mask, z & mask
        image = images.get(inside) or images.setdefault(inside, _image(entries, tuple(wires), inside))
        other_x, other_z = x ^ inside[0], z ^ inside[1]
        for new_x, new_z, share in image:
            word = other_x | new_x, other_z | new_z
            found[word] = found.get(word, 0.0) + coefficient * share
    return _without_rounding(found, operator)


def conjugated_locally(operator: PauliSentence, matrices: Mapping[int, Array]) -> PauliSentence:
    """U A U†, where U has a 2 x 2 unitary on each of some wires. It takes one pass, however many they are.

    >>> conjugated_locally({(3, 0): 1.0}, {1: np.diag([1, 1j])})  # S on wire 1 takes XX to XY
    {(3, 2): 1.0}
    """
    entries: dict[int, bytes] = defaultdict(np.eye(2, dtype=complex).tobytes)
    entries.update({wire: np.asarray(matrix, complex).tobytes() for wire, matrix in matrices.items()})
    factors = [
        [_image(entries[w], (w,), (x & 1 << w, z & 1 << w)) for w in set_bits(x | z)] for x, z in operator
    ]
    if sum(prod(map(len, images)) for images in factors) > 3 * OPERATOR_TERMS:
        raise EqcError(f"this needs an operator of more than {OPERATOR_TERMS:,} terms")
    found: PauliSentence = {}
    for coefficient, images in zip(operator.values(), factors, strict=True):
        for chosen in product(*images):
            x, z, value = 0, 0, coefficient
            for new_x, new_z, share in chosen:
                x, z, value = x | new_x, z | new_z, value * share
            found[x, z] = found.get((x, z), 0.0) + value
    return _without_rounding(found, operator)


def _without_rounding(image: PauliSentence, operator: PauliSentence) -> PauliSentence:
    least = ROUNDING * max(map(abs, operator.values()), default=0)
    # Deleting in place hashes far fewer words than building a new sum.
    for word in [word for word, value in image.items() if abs(value) <= least]:
        del image[word]
    return image


@lru_cache(maxsize=4096)
def _image(entries: bytes, wires: tuple[int, ...], word: PauliWord) -> _Image:
    """Of a word on the wires, under the matrix with these entries."""
    terms = _local_image(entries, len(wires), moved(word, {wire: k for k, wire in enumerate(wires)}))
    return [(*moved(local, wires), share) for local, share in terms]


@lru_cache(maxsize=4096)
def _local_image(entries: bytes, qubits: int, word: PauliWord) -> list[tuple[PauliWord, float]]:
    matrix, wires = np.frombuffer(entries, complex).reshape(2**qubits, -1), range(qubits)
    image = matrix @ dense_matrix([(1.0, string_of(word))], wires) @ matrix.conj().T
    return [(word_of(string), float(share.real)) for share, string in pauli_terms(image, wires, ROUNDING)]


def _by_rotation(operator: PauliSentence, exponent: PauliSentence) -> PauliSentence:
    """Rodrigues' formula: with D = -i [P, ·] / 2, exp(-i θ P) acts as 1 + sin(2θ) D + (1 - cos 2θ) D²."""
    ((word, angle),) = exponent.items()
    once = commutator({word: 0.5}, operator)
    twice = commutator({word: 0.5}, once)
    return combination([(1, operator), (sin(2 * angle), once), (1 - cos(2 * angle), twice)])


def _by_evolution(operator: PauliSentence, exponent: PauliSentence) -> PauliSentence:
    """The Taylor series of exp(-i [H, ·]), on slices of H of norm at most 1."""
    slices = max(1, ceil(sum(map(abs, exponent.values()))))
    for _ in range(slices):
        series, factor = [(1.0, operator)], 1.0
        for power in range(1, _TAYLOR_TERMS):
            factor /= slices * power
            series.append((factor, commutator(exponent, series[-1][1])))
        operator = combination(series)
    return operator
