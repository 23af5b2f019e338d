"""Conserved parities of a product state, which make some Pauli words equal to others.

If a word S commutes with every gate, and the state starts with S = ±1, then P and ±PS act alike throughout.
The words that lack one chosen factor of S are closed under products, so they can stand for all.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from eqc.portable.paulis import PauliWord, set_bits, word_product

Signed = tuple[int, PauliWord]


class Parities:
    """The products of the `known` words that commute with all the `others`.

    `known` has, by wire, a word on that wire alone whose value is ±1, with that sign.

    >>> parities = Parities({0: (1, (0, 1)), 1: (-1, (0, 2))}, [(3, 0)])  # |01⟩, and XX
    >>> parities.reduced(1, (0, 2))
    (-1, (0, 1))
    """

    def __init__(self, known: Mapping[int, Signed], others: Iterable[PauliWord]) -> None:
        # For the x and the z of each wire, a bit for each of the others that has it.
        having = defaultdict[int, int](int), defaultdict[int, int](int)
        for number, word in enumerate(others):
            for mask, wires in zip(word, having, strict=True):
                for wire in set_bits(mask):
                    wires[wire] |= 1 << number
        self._parities, self._chosen = dict[int, Signed](), [0, 0]
        basis = dict[int, tuple[int, Signed]]()
        for wire, (sign, (x, z)) in known.items():
            clashes, part = having[1][wire] * bool(x) ^ having[0][wire] * bool(z), 0 if x else 1
            while (highest := clashes.bit_length()) in basis:
                more, (factor, word) = basis[highest]
                clashes, sign, x, z = clashes ^ more, sign * factor, x ^ word[0], z ^ word[1]
            if clashes:
                basis[highest] = clashes, (sign, (x, z))
            else:  # no other parity has this wire
                self._parities[wire] = sign, (x, z)
                self._chosen[part] |= 1 << wire

    def reduced(self, sign: int, word: PauliWord) -> Signed:
        """The word that stands for one of the `others`."""
        for wire in set_bits(word[0] & self._chosen[0] | word[1] & self._chosen[1]):
            value, parity = self._parities[wire]
            power, word = word_product(word, parity)
            sign *= value * (1 - power)
        return sign, word
