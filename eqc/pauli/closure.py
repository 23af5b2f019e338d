"""The Pauli words that rotations can turn some words into, and which pairs of them each rotation mixes.

A rotation about G leaves a word P alone if they commute, and otherwise mixes it with ±iGP. The search is
breadth first, on arrays of packed words. It finds a word by a hash that is linear over GF(2), so that the
hash of a product is the XOR of its factors' hashes, and it compares the words themselves at the end.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliWord, set_bits, word_product

_CHUNK = 1 << 22
"""Words times generators that are tried at once."""


class Closure(NamedTuple):
    words: Array
    """Shaped (words, 2, limbs): the masks x and z in 64-bit pieces, the lowest first."""
    seeds: Array
    """The position of each word that the search began with."""
    generators: Array
    """For each pair, in order, its generator G."""
    first: Array
    second: Array
    """The positions of each pair's words, P and Q = iGP. So exp(iθG) P exp(-iθG) = cos 2θ P + sin 2θ Q."""
    since: Array
    """The first time at which each pair is needed. The pairs of one generator are sorted by it."""


def packed(words: Sequence[PauliWord], qubits: int) -> Array:
    limbs = max(1, -(-qubits // 64))
    data = b"".join(mask.to_bytes(8 * limbs, "little") for word in words for mask in word)
    return np.frombuffer(data, "<u8").reshape(len(words), 2, limbs)


def closure(
    seeds: Sequence[PauliWord],
    generators: Sequence[PauliWord],
    uses: tuple[Array, Array] | None = None,
    watch: Callable[[int, int], None] = lambda words, turns: None,
) -> Closure:
    """`uses` are the generator and the time of each rotation. Those at one time may repeat in any order.

    Without them, all generators act at once. `watch` sees the number of words so far, and how often their
    pairs are rotated, and may stop the search by raising.

    >>> x, z = (1, 0), (0, 1)
    >>> len(closure([z], [x, z]).words), len(closure([z], [x, z], (np.array([1, 0]), np.arange(2))).words)
    (3, 2)
    """
    qubits = max(((x | z).bit_length() for x, z in (*seeds, *generators)), default=0)
    numbers, times = uses or (np.arange(len(generators)), np.zeros(len(generators), int))
    search = _Search(generators, qubits, numbers, times)
    places = search.start(seeds)
    while search.advance(watch):
        pass
    return search.result(places)


class _Search:
    def __init__(self, generators: Sequence[PauliWord], qubits: int, numbers: Array, times: Array) -> None:
        self._qubits, self._count = qubits, len(generators)
        self._bit_keys = np.random.default_rng(0).integers(2**64, size=(2, qubits), dtype=np.uint64).tolist()
        # For each bit of a word, the generators that it anticommutes with.
        self._clashes = [[0] * qubits, [0] * qubits]
        for number, word in enumerate(generators):
            for part in range(2):
                for wire in set_bits(word[part]):
                    self._clashes[1 - part][wire] |= 1 << number
        self._generators = packed(generators, qubits)
        self._generator_keys, self._generator_clashes = self._linear(generators)
        self._horizon = int(times.max(initial=0)) + 1
        self._uses = np.append(np.sort(numbers * self._horizon + times), self._count * self._horizon)
        self._last_use = np.searchsorted(self._uses, (np.arange(self._count) + 1) * self._horizon)
        self._pairs: list[Array] = []
        self._turns = 0

    def _linear(self, words: Sequence[PauliWord]) -> tuple[Array, Array]:
        """Each word's hash, and a bit for each generator that anticommutes with it."""
        keys, clashes, size = [], [], 8 * (self._count // 64 + 1)
        for word in words:
            key = clash = 0
            for part in range(2):
                for wire in set_bits(word[part]):
                    key, clash = key ^ self._bit_keys[part][wire], clash ^ self._clashes[part][wire]
            keys.append(key)
            clashes.append(clash.to_bytes(size, "little"))
        return np.array(keys, np.uint64), np.frombuffer(b"".join(clashes), "<u8").reshape(-1, size // 8)

    def start(self, seeds: Sequence[PauliWord]) -> Array:
        places = {word: place for place, word in enumerate(dict.fromkeys(seeds))}
        keys, clashes = self._linear(list(places))
        self._words, self._births = [packed(list(places), self._qubits)], np.zeros(len(places), int)
        self._numbers = np.argsort(keys)
        self._keys = keys[self._numbers]
        self._queue = [(np.arange(len(places)), self._words[0], keys, clashes)]
        return np.array([places[word] for word in seeds], int)

    def advance(self, watch: Callable[[int, int], None]) -> bool:
        """Multiply some words by each generator that acts after their birth, again if that moves up."""
        waiting, size = self._queue.pop(0), max(1, _CHUNK // (self._count + 1))
        if len(waiting[0]) > size:
            self._queue.insert(0, tuple(array[size:] for array in waiting))  # type: ignore[arg-type]
        numbers, words, keys, clashes = (array[:size] for array in waiting)
        bits = np.unpackbits(clashes.view(np.uint8), axis=1, bitorder="little")
        rows, by = np.divmod(np.flatnonzero(bits.view(bool)), bits.shape[1])
        use = np.searchsorted(self._uses, by * self._horizon + self._births[numbers[rows]])
        acts = use < self._last_use[by]
        rows, by, use = rows[acts], by[acts], use[acts]
        self._turns += int((self._last_use[by] - use).sum())
        watch(len(self._births), self._turns // 2)
        times = self._uses[use] - by * self._horizon

        order = np.argsort(times, kind="stable")
        rows, by, times = rows[order], by[order], times[order]
        products, soonest, which = np.unique(keys[rows] ^ self._generator_keys[by], True, True)
        found, is_new = self._numbered(products)
        self._pairs.append(np.stack([by, numbers[rows], found[which], times]).astype(np.int32))
        is_sooner = times[soonest] < self._births[found]
        if is_sooner.any():
            row, factor = rows[soonest[is_sooner]], by[soonest[is_sooner]]
            self._births[found[is_sooner]] = times[soonest[is_sooner]]
            reached = words[row] ^ self._generators[factor]
            self._words.append(reached[is_new[is_sooner]])
            clashing = clashes[row] ^ self._generator_clashes[factor]
            self._queue.append((found[is_sooner], reached, products[is_sooner], clashing))
        return bool(self._queue)

    def _numbered(self, keys: Array) -> tuple[Array, Array]:
        """The number of the word with each of these sorted hashes, and whether it is new."""
        places = np.searchsorted(self._keys, keys)
        nearest = np.minimum(places, len(self._keys) - 1)
        is_new, numbers = self._keys[nearest] != keys, self._numbers[nearest]
        numbers[is_new] = len(self._births) + np.arange(is_new.sum())
        self._keys = np.insert(self._keys, places[is_new], keys[is_new])
        self._numbers = np.insert(self._numbers, places[is_new], numbers[is_new])
        self._births = np.append(self._births, np.full(is_new.sum(), self._horizon))
        return numbers, is_new

    def result(self, seeds: Array) -> Closure:
        words, (by, a, b, since) = np.concatenate(self._words), np.concatenate(self._pairs, axis=1)
        order = np.argsort(by.astype(np.int64) * self._horizon + since, kind="stable")
        names = by[order].astype(np.int64) * len(words) + np.minimum(a, b)[order]
        kept = order[np.sort(np.unique(names, return_index=True)[1])]
        by, a, b, since = by[kept], a[kept], b[kept], since[kept]
        powers, size = np.zeros(len(by), int), _CHUNK // 64
        for part in (slice(start, start + size) for start in range(0, len(by), size)):
            factors, word, product = self._generators[by[part]], words[a[part]], words[b[part]]
            assert (factors ^ word == product).all(), "two Pauli words have one hash"
            powers[part] = _power(factors, word)
        # GP = i^power Q with a power of 1 or 3. If it is 1, then iGQ = P.
        return Closure(words, seeds, by, np.where(powers == 3, a, b), np.where(powers == 3, b, a), since)


def _power(first: Array, second: Array) -> Array:
    """That of i in the product of packed words."""
    powers, _ = word_product((first[:, 0], first[:, 1]), (second[:, 0], second[:, 1]))
    return powers.sum(axis=1) % 4
