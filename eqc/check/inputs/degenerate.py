"""Inputs that random draws never give: all discrete ones, repeated values, and fixed points of the group."""

from collections.abc import Iterable, Sequence
from math import prod

import numpy as np

from eqc.diagnostics import EqcError
from eqc.interpret.tensor import Axis
from eqc.ir.claims import Symmetry
from eqc.ir.program import SPATIAL, Input, Program
from eqc.limits import NEGLIGIBLE
from eqc.portable.arrays import Array
from eqc.samples.batches import declared_inputs, input_arrays, joined, length, map_inputs, per_sample
from eqc.samples.domains import allowed, has_states, symmetrised, valid_or
from eqc.samples.encode import Batch, select
from eqc.symmetry import elements as el
from eqc.symmetry.actions import act

_ROUND = (0.0, 0.0, 1.0, 1.0, -1.0, 0.5, 2.0)
_COLOURS = 4
_HIGHEST_ORDER = 12


def combinations(program: Program, sample: Batch) -> int:
    """How many choices of the discrete entries there are, or a lower bound past 2**64."""
    return prod(
        len(declared.values.elements) ** min(64, _free_entries(declared, array.shape).size)
        for declared, array in input_arrays(program, sample)
        if declared.values
    )


def numbered(program: Program, batch: Batch, numbers: Array) -> Batch:
    """Each sample with its discrete entries replaced by the choice of that number."""

    def digits(declared: Input, array: Array) -> Array:
        nonlocal numbers
        if not declared.values:
            return array
        elements, flat = np.array(declared.values.elements), array.reshape(len(array), -1).copy()
        for entry in _free_entries(declared, array.shape[1:]):
            numbers, digit = np.divmod(numbers, len(elements))
            flat[:, entry] = elements[digit]
        return symmetrised(declared, flat.reshape(array.shape))

    return map_inputs(program, batch, digits)


def _free_entries(declared: Input, shape: tuple[int, ...]) -> Array:
    """The flat positions, without the lower triangle of a symmetric input."""
    return np.unique(symmetrised(declared, np.arange(prod(shape)).reshape(shape)))


def with_repeats(
    program: Program,
    batch: Batch,
    rng: np.random.Generator,
    literals: Sequence[float] = (),
    only: Input | None = None,
) -> Batch:
    """In each sample, some inputs (or `only` one) draw their entries from four values, in uneven shares.

    The values are round, or among the `literals`, so that sums, products and distances also come out equal.
    """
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
    """For each sample of a batch, a palette of four values from which its entries are drawn."""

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
        # The last entry is the likeliest to lie past a threshold on the index.
        exceptions = draws.argsort(axis=1) < rng.choice([1, 1, 2], each)
        exceptions = np.where(self._some(0.5), np.sort(exceptions), exceptions)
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


def fixed_points(program: Program, batch: Batch, rng: np.random.Generator) -> Batch:
    """Samples that one element g leaves as they are, wholly or in some inputs. They have no graphs.

    Reals take their mean over x, g·x, g²·x and so on, and elements of a set their least or greatest value.
    """
    if has_states(program):
        return batch
    try:
        cycle = _cycle(_some_element(program, select(batch, (0, ...)), rng), program, batch)
    except EqcError:
        return batch
    if cycle is None:
        return with_repeats(program, batch, rng)
    chosen = rng.random((len(program.inputs), length(batch))) < 0.7
    chosen[rng.integers(len(chosen))] = True
    fixed = {}
    for declared, wanted in zip(declared_inputs(program), chosen, strict=True):
        own, images = batch[declared.name], np.sort([image[declared.name] for image in cycle], axis=0)
        centre = images[-rng.integers(2)] if declared.values else images.mean(axis=0)
        fixed[declared.name] = valid_or(declared, np.where(per_sample(wanted, own), centre, own), own)
    return fixed


def scattered(program: Program, batch: Batch, rng: np.random.Generator) -> Batch:
    """Each sample moved to a random point of its orbit, by elements that keep its ties."""
    first, count = select(batch, (0, ...)), length(batch)
    if count == 1 or has_states(program):
        return batch
    for _ in range(count.bit_length() + 1):
        moved, kept = np.split(rng.permutation(count), [count // 2])
        element = _exact_element(program.symmetries.values(), program, first, rng)
        try:
            images = act(element, program, select(batch, moved), Axis("sample", len(moved))).inputs
        except EqcError:
            break
        batch = joined(images, select(batch, kept))
    return batch


def _some_element(program: Program, sample: Batch, rng: np.random.Generator) -> el.GroupElement:
    """A generator, or a random element of some of the symmetries together."""
    claimed = [s for s in program.symmetries.values() if rng.random() < 0.7] or program.symmetries.values()
    drawn = _exact_element(claimed, program, sample, rng)
    generators = [g for symmetry in claimed for g in el.generators(symmetry, sample) if el.is_exact(g)]
    options = [drawn, *(g for g in generators if g.moves and not isinstance(g.moves[0], el.Translate))]
    return drawn if rng.random() < 0.5 else options[rng.integers(len(options))]


def _exact_element(
    claimed: Iterable[Symmetry], program: Program, sample: Batch, rng: np.random.Generator
) -> el.GroupElement:
    """A random element that rounds nothing, without its translation."""
    drawn = el.product(
        *(el.random_element(s, program, sample, rng, rng.random() < 0.5, True) for s in claimed)
    )
    return el.GroupElement(tuple(move for move in drawn.moves if not isinstance(move, el.Translate)), "")


def _cycle(element: el.GroupElement, program: Program, batch: Batch) -> list[Batch] | None:
    """The batch, rounded so that its sums are exact, and its images. None if it does not soon come back."""

    def rounded(declared: Input, array: Array) -> Array:
        return array if declared.values else valid_or(declared, np.round(16 * array) / 16, array)

    rows, cycle = Axis("sample", length(batch)), [map_inputs(program, batch, rounded)]
    for _ in range(_HIGHEST_ORDER):
        moved = dict(act(element, program, cycle[-1], rows).inputs)
        if all(np.allclose(moved[name], cycle[0][name], rtol=0, atol=NEGLIGIBLE) for name in moved):
            return cycle
        cycle.append(moved)
    return None
