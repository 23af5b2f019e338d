"""How a relabelling moves the axes of an array, and the values of an input that is an element of a set."""

from collections.abc import Mapping, Sequence

import numpy as np

from eqc.diagnostics import EqcError, Span
from eqc.ir.sets import GraphSet, Listed, Pairs, Set
from eqc.portable.arrays import Array, pair_index
from eqc.symmetry.elements import Relabel


def follows(items: Set, moved: Set) -> bool:
    """Whether `items` is `moved`, or its pairs, an orbit in it, or another part of the same graph."""
    if isinstance(items, GraphSet) and isinstance(moved, GraphSet):
        return items.graph == moved.graph
    base = items.base if isinstance(items, Pairs | Listed) else None
    return items == moved or (base is not None and follows(base, moved))


def images_of(items: Set, images: Mapping[Set, Array]) -> Array | None:
    """Where each position of a set goes, or None if the set stays."""
    if items in images:
        return images[items]
    if not isinstance(items, Pairs | Listed) or items.base is None:
        return None
    base = images_of(items.base, images)
    if base is None:
        return None
    return _pair_images(base) if isinstance(items, Pairs) else _orbit_images(items, items.base, base)


def moved_array(array: Array, dims: Sequence[Set], move: Relabel, span: Span | None = None) -> Array:
    """The array with its leading axes, one per set, relabelled. `span` is where it was declared."""
    grid = np.indices(array.shape[: len(dims)], sparse=True)
    targets = [
        _relabelled(grid[axis], items, axis, dims, grid, move, span) for axis, items in enumerate(dims)
    ]
    if all(target is own for target, own in zip(targets, grid, strict=True)):
        return array
    moved = np.empty_like(array)
    moved[tuple(targets)] = array
    return moved


def moved_values(array: Array, values: Set, dims: Sequence[Set], move: Relabel, span: Span | None) -> Array:
    """Elements of `values`, each replaced by its image."""
    if not any(follows(values, moved) for moved in move.images):
        return array
    elements = np.array(values.elements)
    order = np.argsort(elements)
    positions = order[np.searchsorted(elements[order], array)]
    grid = np.indices(array.shape, sparse=True)
    return np.asarray(elements[_relabelled(positions, values, len(dims), dims, grid, move, span)])


def _relabelled(
    positions: Array,
    items: Set,
    axis: int,
    dims: Sequence[Set],
    grid: Sequence[Array],
    move: Relabel,
    span: Span | None,
) -> Array:
    """The images of positions in `items`, the set of the array's axis number `axis`."""
    if move.within is None:
        images = images_of(items, move.images)
        return positions if images is None else images[positions]
    ((inner, rows),) = move.images.items()
    if not follows(items, inner):
        return positions
    copies = [k for k, dim in enumerate(dims) if dim == move.within]
    if not copies:
        title = f"this is declared over {inner}, so a wreath product needs it declared over {move.within} too"
        raise EqcError(title, span)
    # In x[molecule, H, molecule, H], each H belongs to the molecule of the same rank.
    rank = sum(follows(dim, inner) for dim in dims[:axis])
    table = np.array([images_of(items, {inner: row}) for row in rows])
    return table[grid[copies[min(rank, len(copies) - 1)]], positions]


def _pair_images(base: Array) -> Array:
    first, second = (base[end] for end in np.triu_indices(len(base), 1))
    return pair_index(np.minimum(first, second), np.maximum(first, second), len(base))


def _orbit_images(orbit: Listed, base: Set, images: Array) -> Array:
    elements = base.elements
    goes_to = {element: elements[image] for element, image in zip(elements, images, strict=True)}
    position: dict[object, int] = {item: k for k, item in enumerate(orbit.items)}
    moved = [
        tuple(map(goes_to.get, item)) if isinstance(item, tuple) else goes_to[item] for item in orbit.items
    ]
    if not all(item in position for item in moved):
        help = f"an axis over an orbit moves with {base}, so every claim that permutes {base} must keep it"
        raise EqcError(f"a symmetry sends an element of {orbit} outside it", orbit.span, help=help)
    return np.array([position[item] for item in moved])
