"""The expectations of many Pauli words in a product state."""

import numpy as np

from eqc.engine.method import Inapplicable
from eqc.engine.subspace.preparation import Block, Preparation
from eqc.limits import ROUNDING
from eqc.pauli.tapering import Signed
from eqc.portable.arrays import Array, namespace
from eqc.portable.paulis import row_entries

WIDEST_BLOCK = 12


def require_narrow_blocks(preparation: Preparation) -> None:
    if (widest := max(preparation.by_width, default=0)) > WIDEST_BLOCK:
        raise Inapplicable(f"'prepare' loads {widest} qubits at once, and it takes at most {WIDEST_BLOCK}")


def sure_letters(preparation: Preparation) -> dict[int, Signed]:
    """For each wire that always starts in an eigenstate of X, Y or Z: the eigenvalue, and that letter."""
    blocks, found = preparation.by_width.get(1, []), {}
    for block, amplitudes in zip(blocks, preparation.generic(1) if blocks else [], strict=True):
        if preparation.is_constant(block):
            values = _expectations(amplitudes[None, None], np.zeros(3, int), np.arange(1, 4))[0]
            (wire,), (k, *more) = block.wires, np.flatnonzero(abs(values) > ROUNDING).tolist()
            if not more:
                found[wire] = round(values[k]), (((k + 1) & 1) << wire, ((k + 1) >> 1) << wire)
    return found


class ProductExpectations:
    """A word's expectation is a product over the blocks. Words share most of their factors, so the blocks are
    joined two by two, and each distinct partial product is computed once.
    """

    def __init__(self, preparation: Preparation, words: Array) -> None:
        self._preparation, self.nonzero = preparation, np.arange(len(words))
        """The positions of the words whose expectation may be other than zero."""
        limbs = -(-sum(len(block.wires) for block in preparation.blocks) // 64)
        self._words = np.pad(words, [(0, 0), (0, 0), (0, max(0, limbs - words.shape[2]))])
        self._bytes = np.ascontiguousarray(self._words.view(np.uint8).transpose(1, 2, 0))
        self._factors = np.ones(len(words))
        """Each word's product over the constant blocks."""
        for width, blocks in preparation.by_width.items():
            for block, amplitudes in zip(blocks, preparation.generic(width), strict=True):
                if preparation.is_constant(block):
                    codes, which = self._parts(block)
                    values = _expectations(amplitudes[None, None], np.zeros_like(codes), codes)[0][which]
                    kept = abs(values) > ROUNDING
                    self.nonzero, self._factors = self.nonzero[kept], (self._factors * values)[kept]

    def values(self, dtype: type) -> Array:
        """Of the `nonzero` words and then of the identity, shaped (samples or 1, words)."""
        preparation, columns = self._preparation, []
        tables: list[Array] = [np.ones((1, 1), dtype)]
        for width, blocks in preparation.by_width.items():
            varying = [k for k, block in enumerate(blocks) if not preparation.is_constant(block)]
            if varying:
                parts, start = [self._parts(blocks[k]) for k in varying], sum(t.shape[1] for t in tables)
                for codes, which in parts:
                    columns.append((start, len(codes), which.astype(np.int32)))
                    start += len(codes)
                owners = np.repeat(varying, [len(codes) for codes, _ in parts])
                codes = np.concatenate([codes for codes, _ in parts])
                tables.append(_expectations(preparation.amplitudes(width, dtype), owners, codes))
        xp, samples = namespace(*tables), max(map(len, tables))
        table = xp.concatenate([xp.broadcast_to(t, (samples, t.shape[1])) for t in tables], axis=1).T
        while len(columns) > 1:
            table, columns = _joined(table, columns)
        start, _, which = columns[0] if columns else (0, 1, np.zeros(len(self.nonzero), int))
        return table[np.append(start + which, 0)].T * np.append(self._factors, 1).astype(dtype)

    def _parts(self, block: Block) -> tuple[Array, Array]:
        """The distinct parts of the words on a block, as x + 2^width z, and which one each word has."""
        codes = np.zeros(len(self.nonzero), np.int32)
        for masks in self._bytes[::-1]:
            for wire in block.wires:
                codes = codes << 1 | masks[wire >> 3][self.nonzero] >> (wire & 7) & 1
        return _distinct(codes, 4 ** len(block.wires))


def _distinct(codes: Array, bound: int) -> tuple[Array, Array]:
    """`np.unique` with its inverse, without a sort if the numbers are small."""
    if bound > 8 * len(codes):
        return np.unique(codes, return_inverse=True)
    present = np.bincount(codes, minlength=bound) > 0
    return np.flatnonzero(present), (np.cumsum(present) - 1)[codes]


def _expectations(amplitudes: Array, owners: Array, codes: Array) -> Array:
    """Of each word on its own block, from amplitudes shaped (samples, blocks, entries)."""
    index = np.arange(amplitudes.shape[-1])
    z, x = np.divmod(codes[:, None], len(index))
    moved = row_entries((x, z), index) * amplitudes[:, owners[:, None], index ^ x]
    return (amplitudes[:, owners].conj() * moved).real.sum(axis=-1)


_Column = tuple[int, int, Array]
"""The first of a factor's rows in the table, their number, and which of them each word has."""


def _joined(table: Array, columns: list[_Column]) -> tuple[Array, list[_Column]]:
    """The products of neighbouring factors. Row 0 of the table stays 1."""
    one = [(0, 1, np.zeros_like(columns[0][2]))] * (len(columns) % 2)
    left, right, joined, start = [np.zeros(1, int)], [np.zeros(1, int)], [], 1
    for (a, count, which), (b, other, others) in zip(columns[::2], columns[1::2] + one, strict=True):
        codes, both = _distinct(which.astype(np.int64) * other + others, count * other)
        left.append(a + codes // other)
        right.append(b + codes % other)
        joined.append((start, len(codes), both.astype(np.int32)))
        start += len(codes)
    return table[np.concatenate(left)] * table[np.concatenate(right)], joined
