"""Samples whose entries repeat, as those of boards and molecules do and random ones never.

Each sample gets a palette of four values. They are round, or numbers that the spec names, so that sums,
products and distances also come out equal.
"""

from collections.abc import Sequence

import numpy as np

from eqc.ir.program import SPATIAL, Input, Program
from eqc.portable.arrays import Array
from eqc.samples.batches import declared_inputs, length, map_inputs, per_sample
from eqc.samples.domains import allowed, symmetrised, valid_or
from eqc.samples.encode import Batch

_ROUND = (0.0, 0.0, 1.0, 1.0, -1.0, 0.5, 2.0)
_COLOURS = 4


def with_repeats(
    program: Program,
    batch: Batch,
    rng: np.random.Generator,
    literals: Sequence[float] = (),
    only: Input | None = None,
) -> Batch:
    """In each sample, some inputs (or `only` one) take their entries from its palette, in uneven shares."""
    palettes = _Palettes(length(batch), literals, rng)
    # The share of an input's entries that are replaced. Among several inputs, some stay general.
    shares = [1.0] if only else [1.0, 1.0, 1.0, 0.6]
    if not only and len(declared_inputs(program)) > 1:
        shares += [0.0, 0.0]

    def painted(declared: Input, array: Array) -> Array:
        if declared.register or not array.size or (only and declared is not only):
            return array
        flat = array.reshape(len(array), -1)
        replaced = rng.random(flat.shape) < rng.choice(shares, (len(array), 1))
        values = np.where(replaced, palettes.draw(declared, flat.shape[1]), flat)
        return valid_or(declared, symmetrised(declared, values.reshape(array.shape)), array)

    return map_inputs(program, batch, painted)


def all_equal(program: Program, batch: Batch) -> Batch:
    """Each input has one number in all its entries, so that every permutation leaves it fixed."""

    def filled(declared: Input, array: Array) -> Array:
        if declared.register or not array.size:
            return array
        return np.broadcast_to(per_sample(array.reshape(len(array), -1)[:, 0], array), array.shape).copy()

    return map_inputs(program, batch, filled)


class _Palettes:
    """Each array here has a row for each sample."""

    def __init__(self, rows: int, literals: Sequence[float], rng: np.random.Generator) -> None:
        self.rows, self.rng = rows, rng
        shape, pool = (rows, _COLOURS), [*_ROUND, *literals, *(-value for value in literals)]
        self.named = self._some(0.2 if literals else 0)
        self.lattice = self._some(0.25) & ~self.named
        mixed = np.where(rng.random(shape) < 0.6, rng.choice(pool, shape), rng.integers(-16, 17, shape) / 8)
        lattice = rng.choice([0.5, 1.0, 1.0], (rows, 1)) * np.array([1, 0, -1, 2])
        self.values = np.select(
            [self.named, self.lattice], [rng.choice([*literals, 0.0], shape), lattice], mixed
        )

    def draw(self, declared: Input, entries: int) -> Array:
        values = np.take_along_axis(self._within(declared), self._colours(entries), axis=1)
        if declared.quantity in SPATIAL:
            values = np.where(self._some(0.3), self._equally_long(entries // 3), values)
        negated = self._some(0.3) & (self.rng.random(values.shape) < 0.5) & allowed(declared, -values)
        return np.where(negated, -values, values)

    def _some(self, share: float) -> Array:
        """A random choice of the samples."""
        return self.rng.random((self.rows, 1)) < share

    def _colours(self, entries: int) -> Array:
        """For each entry, its position in the palette."""
        rng, each = self.rng, (self.rows, 1)
        used = np.where(self.lattice, rng.integers(2, _COLOURS + 1), rng.integers(1, _COLOURS, each))
        skew = np.where(self.lattice, 1, rng.choice([1, 1, 2, 5], each))
        draws = rng.random((self.rows, entries))
        # With one or two exceptions, a filter or a count hangs on where a single entry stands.
        exceptions = draws.argsort(axis=1) < rng.choice([1, 1, 2], each)
        return np.where(self._some(0.2) & ~self.lattice, exceptions, draws**skew * used).astype(int)

    def _within(self, declared: Input) -> Array:
        """The palettes, with other values where the input cannot take theirs."""
        rng, values = self.rng, self.values
        if declared.values:
            elements = np.sort(declared.values.elements)
            ends = rng.choice(elements[[0, -1]], values.shape)
            other = np.where(rng.random(values.shape) < 0.3, ends, rng.choice(elements, values.shape))
            # A palette that repeats itself would give constant inputs far too often.
            other[:, 1] = np.where(other[:, 1] == other[:, 0], rng.choice(elements, self.rows), other[:, 1])
            kept = allowed(declared, values) & (self.named | self._some(0.3))
            return np.where(kept, values, other).astype(int)
        low, high = declared.bounds
        if np.isfinite(high - low):
            other = np.clip(low + (high - low) * rng.integers(0, 9, values.shape) / 8, low, high)
        else:
            other = low + np.abs(values) if np.isfinite(low) else high - np.abs(values)
        other = np.where(allowed(declared, other), other, min(high, 1.0))
        return np.where(allowed(declared, values), values, other)

    def _equally_long(self, count: int) -> Array:
        """Vectors that differ only in the order and the signs of their components."""
        vectors = self.rng.permuted(np.repeat(self.values[:, None, :3], count, axis=1), axis=2)
        return (vectors * self.rng.choice([-1, 1], vectors.shape)).reshape(self.rows, -1)
