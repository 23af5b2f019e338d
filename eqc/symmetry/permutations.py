"""The named permutation groups, and orbits. A permutation lists the image of each position."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt

import numpy as np

from eqc import limits
from eqc.diagnostics import EqcError, Span
from eqc.ir.claims import Symmetry
from eqc.ir.sets import Set
from eqc.portable.arrays import Array

Permutation = tuple[int, ...]


@dataclass(frozen=True)
class Family:
    """A permutation group for each number of points, from two on."""

    generators: Callable[[int], list[Permutation]]
    random: Callable[[int, np.random.Generator], Array]
    """Uniform over the group."""
    on_square_grid: bool = False
    transitive: bool = True
    """Whether it takes any point to any other."""


def _swap(size: int) -> Permutation:
    return (1, 0, *range(2, size))


def _shift(size: int) -> Permutation:
    return (*range(1, size), 0)


def _reflection(size: int) -> Permutation:
    return tuple(-k % size for k in range(size))


def _random_shift(size: int, rng: np.random.Generator, sign: int = 1) -> Array:
    return (sign * np.arange(size) + rng.integers(size)) % size


def _square_generators(size: int) -> list[Permutation]:
    """A rotation by 90°, and a mirror."""
    side = isqrt(size)
    cells = [divmod(cell, side) for cell in range(size)]
    return [
        tuple(c * side + side - 1 - r for r, c in cells),
        tuple(r * side + side - 1 - c for r, c in cells),
    ]


def _random_on_square(size: int, rng: np.random.Generator) -> Array:
    rotation, mirror = map(np.array, _square_generators(size))
    images = mirror if rng.integers(2) else np.arange(size)
    for _ in range(rng.integers(4)):
        images = rotation[images]
    return images


FAMILIES = {
    "S": Family(lambda n: [_swap(n), _shift(n)], lambda n, rng: rng.permutation(n)),
    "C": Family(lambda n: [_shift(n)], _random_shift),
    "D": Family(
        lambda n: [_reflection(n), _shift(n)],
        lambda n, rng: _random_shift(n, rng, -1 if rng.integers(2) else 1),
    ),
    "D4": Family(_square_generators, _random_on_square, on_square_grid=True, transitive=False),
}
"""By the name that a claim uses, as in `S(site)`. A new entry needs no other change."""


def family_generators(family: str, size: int) -> list[Permutation]:
    """A named group's distinct generators, without the identity.

    >>> family_generators("D", 4)
    [(0, 3, 2, 1), (1, 2, 3, 0)]
    """
    generators = FAMILIES[family].generators(size) if size > 1 else []
    return [images for images in dict.fromkeys(generators) if images != tuple(range(size))]


def random_permutation(family: str, size: int, rng: np.random.Generator) -> Array:
    return FAMILIES[family].random(size, rng) if size > 1 else np.arange(size)


def orbit(symmetry: Symmetry, items: Set, start: tuple[int, ...], span: Span) -> list[tuple[int, ...]]:
    """The distinct images of a tuple of positions in a fixed set, sorted."""
    generators: list[Permutation] = []
    for permuted in symmetry.permutations:
        if permuted.set == items:
            family = permuted.family
            generators += family_generators(family, len(items.elements)) if family else [permuted.images]
    found, frontier = {start}, {start}
    while frontier:
        frontier = {tuple(images[k] for k in known) for known in frontier for images in generators} - found
        found |= frontier
        if len(found) > limits.ORBIT_SIZE:
            raise EqcError(f"this orbit has more than {limits.ORBIT_SIZE:,} elements", span)
    return sorted(found)
