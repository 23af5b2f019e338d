"""Inputs that random draws never give: repeated values, fixed points of the group, all discrete inputs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from eqc.check.inputs import graphs, sampling
from eqc.check.inputs.sampling import Case
from eqc.diagnostics import EqcError
from eqc.interpret.tensor import Axis
from eqc.ir.claims import Symmetry
from eqc.ir.program import SPATIAL, Input, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, select
from eqc.symmetry import elements as el
from eqc.symmetry.actions import act

_ROUND = (0.0, 0.0, 1.0, 1.0, -1.0, 0.5, 2.0)
_PALETTE = 4
_LONGEST_CYCLE = 12
_MOST_ENTRIES = 1_000_000


def blind_cases(program: Program, rng: np.random.Generator) -> list[Case]:
    """All the cases for a circuit whose conditions cannot be read."""
    standard = list(sampling.standard_cases(program, rng))
    return [*standard, *special_cases(program, standard, rng, tied=48, discrete=512)]


def special_cases(
    program: Program, standard: Sequence[Case], rng: np.random.Generator, tied: int, discrete: int
) -> Iterator[Case]:
    """All discrete inputs if there are at most `discrete`, and `tied` samples with repeated values."""
    start, declared = standard[0].sample, sampling.declared_inputs(program)
    reals = any(map(sampling.is_real, declared))
    if not program.graphs and 1 < (count := combinations(program, start)) <= discrete:
        every = enumerated(program, sampling.redrawn(program, start, count, rng), rng.permutation(count))
        yield from (Case(select(every, (row, ...)), extreme=True, special=True) for row in range(count))
        if not reals:
            return
    if not declared or sum(prod(given.shape) for given in declared) * tied > _MOST_ENTRIES:
        return
    for k in range(tied):
        if program.graphs:
            size = min(sampling.largest_graph(program), 4 + k % 3)
            shape = (graphs.complete, graphs.cycle, graphs.star, graphs.path)[k % 4](size)
            start = start | {n: graphs.instantiated(g, shape, rng) for n, g in program.graphs.items()}
        batch = sampling.redrawn(program, start, 1, rng)
        if k % 3 == 2 and not program.graphs:
            batch = fixed_points(program, batch, rng)
        else:
            batch = coarsened(program, batch, rng, only=declared[k // 2] if k < 2 * len(declared) else None)
        yield Case(select(batch, (0, ...)), extreme=True, special=True, degenerate=reals)


def combinations(program: Program, sample: Batch) -> int:
    """How many ways there are to choose the sample's discrete entries, or a lower bound past 2**64."""
    given = zip(sampling.declared_inputs(program), sampling.arrays_of(program, sample), strict=True)
    return prod(
        len(d.values.elements) ** min(64, _free(d, array.shape).size) for d, array in given if d.values
    )


def enumerated(program: Program, batch: Batch, numbers: Array) -> Batch:
    """Each sample's discrete entries replaced by the combination of that number."""

    def digits(declared: Input, array: Array) -> Array:
        nonlocal numbers
        if not declared.values:
            return array
        elements, flat = np.array(declared.values.elements), array.reshape(len(array), -1).copy()
        for entry in _free(declared, array.shape[1:]):
            numbers, digit = np.divmod(numbers, len(elements))
            flat[:, entry] = elements[digit]
        return sampling.mirrored(declared, flat.reshape(array.shape))

    return sampling.each_input(program, batch, digits)


def _free(declared: Input, shape: tuple[int, ...]) -> Array:
    """The flat positions that do not mirror another."""
    return np.unique(sampling.mirrored(declared, np.arange(prod(shape)).reshape(shape)))


def coarsened(
    program: Program,
    batch: Batch,
    rng: np.random.Generator,
    literals: Sequence[float] = (),
    only: Input | None = None,
) -> Batch:
    """In each sample, some inputs (or `only` one) take their entries from a few values, in uneven shares.

    The values are round, or among the `literals`, so that sums, products and distances also come out equal.
    """
    rows, several = sampling.length(batch), len(sampling.declared_inputs(program)) > 1
    pool = [*_ROUND, *literals, *(-value for value in literals)]
    palette = np.where(
        rng.random((rows, _PALETTE)) < 0.6,
        rng.choice(pool, (rows, _PALETTE)),
        rng.integers(-16, 17, (rows, _PALETTE)) / 8,
    )
    named = rng.random((rows, 1)) < 0.2 * bool(literals)
    palette = np.where(named, rng.choice([*literals, 0.0], palette.shape), palette)
    lattice = (rng.random((rows, 1)) < 0.25) & ~named
    palette = np.where(lattice, rng.choice([0.5, 1.0, 1.0], (rows, 1)) * np.array([1, 0, -1, 2]), palette)

    def coarse(declared: Input, array: Array) -> Array:
        if declared.register or not array.size or (only and declared is not only):
            return array
        flat = array.reshape(rows, -1)
        colours = np.where(lattice, rng.integers(2, _PALETTE + 1), rng.integers(1, _PALETTE, (rows, 1)))
        uneven = rng.random(flat.shape) ** np.where(lattice, 1, rng.choice([1, 1, 2, 5], (rows, 1)))
        values = np.take_along_axis(
            _inside(declared, palette, named, rng), (uneven * colours).astype(int), axis=1
        )
        if declared.quantity in SPATIAL:
            values = np.where(rng.random((rows, 1)) < 0.3, _equally_long(palette, flat.shape[1], rng), values)
        signed = np.where(rng.random(flat.shape) < 0.5 * (rng.random((rows, 1)) < 0.3), -values, values)
        values = np.where(sampling.allowed(declared, signed), signed, values)
        shares = [1.0] if only else [1.0, 1.0, 1.0, 0.6, *[0.0] * 2 * several]
        values = np.where(rng.random(flat.shape) < rng.choice(shares, (rows, 1)), values, flat)
        return _or_else(declared, sampling.mirrored(declared, values.reshape(array.shape)), array)

    return sampling.each_input(program, batch, coarse)


def _inside(declared: Input, palette: Array, named: Array, rng: np.random.Generator) -> Array:
    """The palette, with other values where the input cannot take its own. Rows that are `named` keep most."""
    if declared.values:
        elements = np.sort(declared.values.elements)
        ends = rng.choice(elements[[0, -1]], palette.shape)
        other = np.where(rng.random(palette.shape) < 0.3, ends, rng.choice(elements, palette.shape))
        # A palette that repeats itself would give constant inputs far too often.
        other[:, 1] = np.where(other[:, 1] == other[:, 0], rng.choice(elements, len(other)), other[:, 1])
        kept = sampling.allowed(declared, palette) & (named | (rng.random((len(palette), 1)) < 0.3))
        return np.where(kept, palette, other).astype(int)
    low, high = declared.bounds
    if np.isfinite(high - low):
        other = np.clip(low + (high - low) * rng.integers(0, 9, palette.shape) / 8, low, high)
    else:
        other = low + np.abs(palette) if np.isfinite(low) else high - np.abs(palette)
    other = np.where(sampling.allowed(declared, other), other, min(high, 1.0))
    return np.where(sampling.allowed(declared, palette), palette, other)


def _equally_long(palette: Array, entries: int, rng: np.random.Generator) -> Array:
    """For each sample, vectors that differ only in the order and the signs of their components."""
    vectors = rng.permuted(np.repeat(palette[:, None, :3], entries // 3, axis=1), axis=2)
    return (vectors * rng.choice([-1, 1], vectors.shape)).reshape(len(palette), -1)


def _or_else(declared: Input, array: Array, fallback: Array) -> Array:
    """The samples of `array` that the input can take, and otherwise those of `fallback`."""
    entries = tuple(range(1, array.ndim))
    valid = sampling.allowed(declared, array).all(axis=entries, keepdims=True)
    if declared.quantity == "amplitude":
        valid &= array.any(axis=entries, keepdims=True)
    return np.where(valid, array, fallback)


def fixed_points(program: Program, batch: Batch, rng: np.random.Generator) -> Batch:
    """Samples that one element leaves as they are, wholly or in some inputs. They have no graphs."""
    rows, first = Axis("sample", sampling.length(batch)), select(batch, (0, ...))
    claimed = [s for s in program.symmetries.values() if rng.random() < 0.7] or program.symmetries.values()
    turned = _turn(claimed, program, first, rng)
    generators = [g for symmetry in claimed for g in el.generators(symmetry, first) if el.is_exact(g)]
    options = [turned, *(g for g in generators if g.moves and not isinstance(g.moves[0], el.Translate))]
    element = turned if rng.random() < 0.5 else options[rng.integers(len(options))]
    if any(given.register for given in sampling.declared_inputs(program)):
        return batch

    def rounded(declared: Input, array: Array) -> Array:
        return array if declared.values else _or_else(declared, np.round(16 * array) / 16, array)

    orbit = [sampling.each_input(program, batch, rounded)]
    try:
        while not _same(moved := act(element, program, orbit[-1], rows).inputs, orbit[0]):
            if len(orbit) == _LONGEST_CYCLE:
                return coarsened(program, batch, rng)
            orbit.append(dict(moved))
    except EqcError:
        return batch
    chosen = rng.random((len(program.inputs), rows.size)) < 0.7
    chosen[rng.integers(len(chosen))] = True
    fixed = {}
    for declared, wanted in zip(sampling.declared_inputs(program), chosen, strict=True):
        images = np.sort([image[declared.name] for image in orbit], axis=0)
        centre = images[-rng.integers(2)] if declared.values else images.mean(axis=0)
        centre = np.where(wanted.reshape(-1, *(1,) * len(declared.shape)), centre, batch[declared.name])
        fixed[declared.name] = _or_else(declared, centre, batch[declared.name])
    return fixed


def scattered(program: Program, batch: Batch, rng: np.random.Generator) -> Batch:
    """Each sample moved to a random place in its orbit, by elements that keep its ties."""
    first, count = select(batch, (0, ...)), sampling.length(batch)
    if count == 1 or any(given.register for given in sampling.declared_inputs(program)):
        return batch
    for _ in range(count.bit_length() + 1):
        moved, kept = np.split(rng.permutation(count), [count // 2])
        element = _turn(program.symmetries.values(), program, first, rng)
        try:
            images = act(element, program, select(batch, moved), Axis("sample", len(moved))).inputs
        except EqcError:
            break
        batch = sampling.joined(images, select(batch, kept))
    return batch


def _turn(
    claimed: Iterable[Symmetry], program: Program, sample: Batch, rng: np.random.Generator
) -> el.GroupElement:
    """A random element that rounds nothing, without its translation."""
    drawn = el.product(
        *(el.random_element(s, program, sample, rng, rng.random() < 0.5, True) for s in claimed)
    )
    return el.GroupElement(tuple(move for move in drawn.moves if not isinstance(move, el.Translate)), "")


def _same(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    return all(np.allclose(first[name], second[name], rtol=0, atol=1e-12) for name in first)
