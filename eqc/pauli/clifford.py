"""Moving rotations by multiples of π/2 to the end of a circuit, where they only rename what is measured."""

from eqc.portable.paulis import PauliWord, anticommute, popcount, set_bits, word_product


class CliffordFrame:
    """The map P → C†PC, for the product C of the rotations so far.

    >>> frame = CliffordFrame()
    >>> frame.rotate((0, 1), 1)  # after S, a rotation about X is one about -Y before it
    >>> frame.image((1, 0))
    (-1, (1, 1))
    """

    def __init__(self) -> None:
        self._images: dict[PauliWord, tuple[int, PauliWord]] = {}
        """Of X and Z on single wires, as a power of i and a word."""

    def image(self, word: PauliWord) -> tuple[int, PauliWord]:
        """A sign and a word."""
        power, image = self._image(word) if self._images else (0, word)
        return 1 - power, image

    def rotate(self, axis: PauliWord, quarter_turns: int) -> None:
        """Append exp(-i π/4 · quarter_turns · axis). Each takes an anticommuting P to i·axis·P."""
        clashing = [single for single in _singles(axis[::-1]) if anticommute(single, axis)]
        for _ in range(quarter_turns % 4):
            products = [word_product(axis, single) for single in clashing]
            images = [self._image(word, 1 + power) for power, word in products]
            self._images.update(zip(clashing, images, strict=True))

    def _image(self, word: PauliWord, power: int = 0) -> tuple[int, PauliWord]:
        power, image = power + popcount(word[0] & word[1]), (0, 0)
        for single in _singles(word):
            own, factor = self._images.get(single, (0, single))
            step, image = word_product(image, factor)
            power += own + step
        return power % 4, image


def _singles(word: PauliWord) -> list[PauliWord]:
    """Its factors X, and then its factors Z."""
    return [(1 << wire, 0) for wire in set_bits(word[0])] + [(0, 1 << wire) for wire in set_bits(word[1])]
