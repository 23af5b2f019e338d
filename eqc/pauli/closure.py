"""The Pauli words that rotations can turn some words into, and which pairs of them each rotation mixes.

A rotation about G leaves a word P alone if they commute, and otherwise mixes it with ±iGP. The search is
breadth first, on arrays of packed words. It finds a word by a hash that is linear over GF(2), so that the
hash of a product is the XOR of its factors' hashes, and it compares the words themselves at the end.
"""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.paulis import PauliWord, anticommute, set_bits, word_product

Watch = Callable[[int, int], None]
"""Sees the number of words so far, and how often their pairs are rotated. It may stop a search by raising."""

_CHUNK = 1 << 22
"""Words times generators that are tried at once."""
_FEW = 24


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
    uses: tuple[Array, Array],
    watch: Watch = lambda words, turns: None,
) -> Closure:
    """`uses` are the generator and the time of each rotation. Those at one time may repeat in any order.

    >>> x, z = (1, 0), (0, 1)
    >>> [len(closure([z], [x, z], (np.array(order), np.arange(2))).words) for order in ([0, 1], [1, 0])]
    [3, 2]
    """
    return _Search(seeds, generators, *uses).finished(watch).closure()


def closed_words(generators: Sequence[PauliWord], watch: Watch) -> Array:
    """The packed words of the Lie algebra that these generate."""
    numbers = np.arange(len(generators))
    return _Search(generators, generators, numbers, 0 * numbers).finished(watch).words()


class _NotFree(Exception):
    pass


def may_be_free(generators: Sequence[PauliWord]) -> bool:
    """False if a few linked ones already generate far more words than free fermions would.

    >>> chain = [(1 << k, 0) for k in range(30)] + [(0, 3 << k) for k in range(29)]
    >>> may_be_free(chain), may_be_free([*chain, (0, 1), (0, 2), (0, 4)])
    (True, False)
    """
    linked = list(generators[:1])
    for word in linked:
        more = (other for other in generators if anticommute(word, other) and other not in linked)
        linked += list(islice(more, _FEW - len(linked)))

    def watch(words: int, _: int) -> None:
        if words > 16 * _FEW**2:
            raise _NotFree

    with suppress(_NotFree):
        closed_words(linked, watch)
        return True
    return False


class _Search:
    def __init__(
        self, seeds: Sequence[PauliWord], generators: Sequence[PauliWord], numbers: Array, times: Array
    ):
        qubits = max(((x | z).bit_length() for x, z in (*seeds, *generators)), default=0)
        self._count = len(generators)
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

        places = {word: place for place, word in enumerate(dict.fromkeys(seeds))}
        self._seeds = np.array([places[word] for word in seeds], int)
        keys, clashes = self._linear(list(places))
        self._words, self._births = [packed(list(places), qubits)], np.zeros(len(places), int)
        self._numbers = np.argsort(keys)
        self._keys = keys[self._numbers]
        self._queue = deque[tuple[Array, ...]]([(np.arange(len(places)), self._words[0], keys, clashes)])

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

    def finished(self, watch: Watch) -> "_Search":
        while self._queue:
            self._advance(watch)
        return self

    def _advance(self, watch: Watch) -> None:
        """Multiply some words by each generator that acts after their birth, again if that moves up."""
        waiting, size = self._queue.popleft(), max(1, _CHUNK // (self._count + 1))
        if len(waiting[0]) > size:
            self._queue.appendleft(tuple(array[size:] for array in waiting))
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
        found, is_new = self._numbered(products, soonest)
        self._pairs.append(np.stack([by, numbers[rows], found[which], times]).astype(np.int32))
        is_sooner = times[soonest] < self._births[found]
        if is_sooner.any():
            row, factor = rows[soonest[is_sooner]], by[soonest[is_sooner]]
            self._births[found[is_sooner]] = times[soonest[is_sooner]]
            reached = words[row] ^ self._generators[factor]
            self._words.append(reached[is_new[is_sooner]][np.argsort(found[is_new])])
            clashing = clashes[row] ^ self._generator_clashes[factor]
            self._queue.append((found[is_sooner], reached, products[is_sooner], clashing))

    def _numbered(self, keys: Array, ranks: Array) -> tuple[Array, Array]:
        """The number of the word with each of these sorted hashes, and whether it is new.

        New words are numbered by their ranks, so that those of neighbouring gates lie together in memory.
        """
        places: Array = np.searchsorted(self._keys, keys)
        nearest = np.minimum(places, len(self._keys) - 1)
        is_new, numbers = self._keys[nearest] != keys, self._numbers[nearest]
        numbers[is_new] = len(self._births) + np.argsort(np.argsort(ranks[is_new]))
        self._keys = np.insert(self._keys, places[is_new], keys[is_new])
        self._numbers = np.insert(self._numbers, places[is_new], numbers[is_new])
        self._births = np.append(self._births, np.full(is_new.sum(), self._horizon))
        return numbers, is_new

    def words(self) -> Array:
        return np.concatenate(self._words)

    def closure(self) -> Closure:
        words, (by, a, b, since) = self.words(), np.concatenate(self._pairs, axis=1)
        order: Array = np.argsort(by.astype(np.int64) * self._horizon + since, kind="stable")
        names = by[order].astype(np.int64) * len(words) + np.minimum(a, b)[order]
        kept = order[np.sort(np.unique(names, return_index=True)[1])]
        by, a, b, since = by[kept], a[kept], b[kept], since[kept]
        powers, size = np.zeros(len(by), int), _CHUNK // 64
        for part in (slice(start, start + size) for start in range(0, len(by), size)):
            factors, word, product = self._generators[by[part]], words[a[part]], words[b[part]]
            assert (factors ^ word == product).all(), "two Pauli words have one hash"
            powers[part] = _power(factors, word)
        # GP = i^power Q with a power of 1 or 3. If it is 1, then iGQ = P.
        return Closure(
            words, self._seeds, by, np.where(powers == 3, a, b), np.where(powers == 3, b, a), since
        )


def _power(first: Array, second: Array) -> Array:
    """That of i in the product of packed words."""
    powers, _ = word_product((first[:, 0], first[:, 1]), (second[:, 0], second[:, 1]))
    return powers.sum(axis=1) % 4
