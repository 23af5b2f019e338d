"""Pauli propagation: U A U† for a sum A of Pauli words, gate by gate and with no state vector.

It is exact at any width. It is cheap while the sums stay short, as under Clifford gates and in narrow
light cones.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from math import ceil, cos, sin

import numpy as np

from eqc.pauli.sentences import PauliSentence, combination, commutator, moved, sentence_of, total
from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliWord, dense_matrix, pauli_terms, string_of

_TAYLOR_TERMS = 26
"""Enough for double precision on a slice of norm 2."""


def conjugated(operator: PauliSentence, by: Iterable[PauliSentence]) -> PauliSentence:
    """U A U†, where U applies exp(-i H) for each H of `by`, in order.

    >>> x, z = (1, 0), (0, 1)
    >>> conjugated({x: 1.0}, [{z: np.pi / 4}])  # a quarter turn about z takes X to Y
    {(1, 1): 1.0}
    """
    for exponent in by:
        if commutator(exponent, operator):
            operator = (_by_rotation if len(exponent) == 1 else _by_evolution)(operator, exponent)
    return operator


def conjugated_by_matrix(operator: PauliSentence, matrix: Array, wires: Sequence[int]) -> PauliSentence:
    """U A U† for a small unitary on the wires, the first most significant."""
    mask, entries = sum(1 << wire for wire in wires), np.asarray(matrix, complex).tobytes()
    local = {wire: k for k, wire in enumerate(wires)}
    images: dict[PauliWord, list[tuple[PauliWord, float]]] = {}

    def terms() -> Iterator[tuple[PauliWord, float]]:
        for (x, z), coefficient in operator.items():
            if (inside := (x & mask, z & mask)) not in images:
                image = _image(entries, len(wires), moved(inside, local))
                images[inside] = [(moved(word, wires), share) for word, share in image.items()]
            for (new_x, new_z), share in images[inside]:
                yield (x & ~mask | new_x, z & ~mask | new_z), coefficient * share

    return total(terms())


@lru_cache(maxsize=4096)
def _image(entries: bytes, qubits: int, word: PauliWord) -> PauliSentence:
    matrix, wires = np.frombuffer(entries, complex).reshape(2**qubits, -1), range(qubits)
    image = matrix @ dense_matrix([(1.0, string_of(word))], wires) @ matrix.conj().T
    return sentence_of(pauli_terms(image, wires))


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
