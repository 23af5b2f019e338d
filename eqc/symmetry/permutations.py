"""Permutation groups by their generators, and orbits. A permutation lists the image of each position."""

from collections.abc import Iterator
from math import isqrt

from eqc import limits
from eqc.diagnostics import EqcError, Span
from eqc.ir import claims
from eqc.ir.sets import Set

Permutation = tuple[int, ...]


def family_generators(family: str, size: int) -> list[Permutation]:
    """Generators of S, C or D on `size` points, or of D4 on a square grid of that many cells."""
    if family == "D4":
        side = isqrt(size)
        cells = [divmod(cell, side) for cell in range(size)]
        return [
            tuple(c * side + side - 1 - r for r, c in cells),
            tuple(r * side + side - 1 - c for r, c in cells),
        ]
    if size < 2:
        return []
    shift = (*range(1, size), 0)
    others = {"S": [(1, 0, *range(2, size))], "D": [tuple(-k % size for k in range(size))], "C": []}[family]
    return [images for images in dict.fromkeys([*others, shift]) if images != tuple(range(size))]


def _permutation_factors(symmetry: claims.Symmetry) -> Iterator[claims.Permutations | claims.SetMap]:
    for factor in symmetry.factors:
        if isinstance(factor, claims.Permutations):
            yield factor
        elif isinstance(factor, claims.Wreath):
            yield from (factor.inner, factor.outer)
        elif isinstance(factor, claims.Generated):
            yield from (moved for generator in factor.generators for moved in generator.sets)


def permuted_sets(symmetry: claims.Symmetry) -> list[Set]:
    return list(dict.fromkeys(factor.set for factor in _permutation_factors(symmetry)))


def orbit(symmetry: claims.Symmetry, items: Set, start: tuple[int, ...], span: Span) -> list[tuple[int, ...]]:
    """The distinct images of a tuple of positions in a fixed set, sorted."""
    generators: list[Permutation] = []
    for factor in _permutation_factors(symmetry):
        if factor.set == items and isinstance(factor, claims.SetMap):
            generators.append(factor.images)
        elif factor.set == items and isinstance(factor, claims.Permutations):
            generators += family_generators(factor.family, len(items.elements))
    found, frontier = {start}, {start}
    while frontier:
        frontier = {tuple(images[k] for k in known) for known in frontier for images in generators} - found
        found |= frontier
        if len(found) > limits.ORBIT_SIZE:
            raise EqcError(f"this orbit has more than {limits.ORBIT_SIZE:,} elements", span)
    return sorted(found)
