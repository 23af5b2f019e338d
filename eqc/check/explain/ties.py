"""Ways to tie weights together, as candidates for a repair."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from eqc.circuit.ops import components
from eqc.ir import expressions as ex
from eqc.ir.claims import Symmetry
from eqc.ir.program import Param, Program
from eqc.ir.sets import Labels, Set
from eqc.portable.arrays import Array
from eqc.samples.weights import Weights
from eqc.symmetry import elements as el
from eqc.symmetry.axes import follows, images_of

_LONGEST_AXIS = 10_000
_SHOWN = 4


@dataclass(frozen=True)
class Tie:
    """Entries of a table that differ only along `axes`, and there belong to one class, are equal.

    A class lists flat positions along those axes. With `other`, the whole table equals that one.
    """

    param: Param
    axes: tuple[int, ...] = ()
    classes: tuple[tuple[int, ...], ...] = ()
    other: str | None = None

    def spread(self, sources: dict[str, Array]) -> None:
        """Give the entries of each class the lowest of their numbers."""
        own = sources[self.param.name]
        if self.other:
            own[...] = sources[self.other][...] = np.minimum(own, sources[self.other])
        front = np.moveaxis(own, self.axes, range(len(self.axes)))
        for members in self.classes:
            at = np.unravel_index(members, front.shape[: len(self.axes)])
            front[at] = front[at].min(axis=0)

    def loosened(self) -> Iterator["Tie"]:
        """The same with one entry set free."""
        for k, members in enumerate(self.classes):
            for member in members if len(members) > 2 else members[:1]:
                rest = tuple(other for other in members if other != member)
                classes = (*self.classes[:k], rest, *self.classes[k + 1 :])
                yield replace(self, classes=tuple(each for each in classes if len(each) > 1))

    def entries(self, program: Program) -> list[list[str]]:
        """Each class, with the other indices as the spec writes them."""
        if self.other:
            return [[self.other, self.param.name]]
        written, shape = _written_indices(program, self.param), [self.param.shape[axis] for axis in self.axes]

        def entry(position: int) -> str:
            at = dict(zip(self.axes, np.unravel_index(position, shape), strict=True))
            parts = (
                _element(self.param.dims[k], int(at[k])) if k in at else text
                for k, text in enumerate(written)
            )
            return f"{self.param.name}[{', '.join(parts)}]"

        return [[entry(position) for position in members] for members in self.classes]

    def describe(self, program: Program) -> str:
        classes = self.entries(program)
        shown = [_listed(members) for members in classes[:_SHOWN]]
        if len(classes) > _SHOWN:
            shown.append("so on")
        text = f"{shown[0]} are tied" + "".join(f", and {more}" for more in shown[1:])
        if len(self.axes) == 1 and len(self.classes[0]) == self.param.shape[self.axes[0]]:
            index = _written_indices(program, self.param)[self.axes[0]]
            return (
                f"{text}: drop the index {index if index.isidentifier() else self.param.dims[self.axes[0]]}"
            )
        return text


def tied(weights: Weights, ties: Sequence[Tie]) -> Weights:
    """The weights with every tie in force, and with all that the ties imply together."""
    entries = np.concatenate([np.ravel(table) for table in weights.values()])
    # Each entry has the number of the one whose value it takes. `sources` are views of these numbers.
    numbers = np.arange(len(entries))
    views = np.split(numbers, np.cumsum([np.size(table) for table in weights.values()]))
    sources = {
        name: view.reshape(np.shape(weights[name])) for name, view in zip(weights, views, strict=False)
    }
    while True:
        before = numbers.copy()
        for tie in ties:
            tie.spread(sources)
        if np.array_equal(numbers, before):
            return {name: np.asarray(entries[source]) for name, source in sources.items()}


def _listed(members: Sequence[str]) -> str:
    first = members[:-1] if len(members) <= _SHOWN else [*members[:2], "..."]
    return f"{', '.join(first)} and {members[-1]}"


def _element(items: Set, position: int) -> str:
    return items.labels[position] if isinstance(items, Labels) else str(items.elements[position]).strip("()")


def _written_indices(program: Program, param: Param) -> list[str]:
    """Each index as every look-up writes it, or ':' where they differ."""
    found: list[set[str]] = [set() for _ in param.dims]
    for node in program.nodes():
        if isinstance(node, ex.Index) and node.table == ex.Name(param.name, "param", type=node.table.type):
            for texts, position in zip(found, node.positions, strict=False):
                texts.add(", ".join(part.span.text if part.span else ":" for part in position.element))
    return [min(texts) if len(texts) == 1 else ":" for texts in found]


def orbit_ties(program: Program, symmetry: Symmetry) -> Iterator[Tie]:
    """Entries that the group would exchange if weights moved."""
    moved = [items for items in symmetry.permuted_sets if items.size]
    fixed = replace(
        symmetry, factors=tuple(f for f in symmetry.factors if getattr(f, "set", None) in (None, *moved))
    )
    moves = [move for g in el.generators(fixed, {}) for move in g.moves if isinstance(move, el.Relabel)]
    for param in program.params.values():
        axes = tuple(k for k, dim in enumerate(param.dims) if any(follows(dim, items) for items in moved))
        shape = [param.shape[axis] for axis in axes]
        if axes and np.prod(shape) <= _LONGEST_AXIS:
            targets = [_targets(move, [param.dims[axis] for axis in axes], shape) for move in moves]
            orbits = components(np.stack([np.arange(np.prod(shape)), *targets], axis=-1).tolist())
            if classes := tuple(tuple(orbit) for orbit in orbits if len(orbit) > 1):
                yield Tie(param, axes, classes)


def _targets(move: el.Relabel, dims: Sequence[Set], shape: Sequence[int]) -> Array:
    # A wreath's inner move is the same in every copy once the outer one has tied those.
    images = {items: rows[0] if move.within else rows for items, rows in move.images.items()}
    own = [images_of(dim, images) for dim in dims]
    each = [np.arange(size) if found is None else found for found, size in zip(own, shape, strict=True)]
    return np.ravel_multi_index(np.ix_(*each), tuple(shape)).ravel()


def other_ties(program: Program) -> Iterator[Tie]:
    """Every plain way to share weights, the mildest first: a symmetric table, one axis, two tables."""
    params = list(program.params.values())
    for param in params:
        for j, k in combinations(range(len(param.dims)), 2):
            size = param.shape[j]
            if param.dims[j] == param.dims[k] and param.dims[j].name and 1 < size <= 100:
                yield Tie(
                    param,
                    (j, k),
                    tuple((a * size + b, b * size + a) for a, b in combinations(range(size), 2)),
                )
    for param in params:
        yield from (Tie(param, (k,), (tuple(range(size)),)) for k, size in enumerate(param.shape) if size > 1)
    yield from (Tie(b, other=a.name) for a, b in combinations(params, 2) if a.shape == b.shape)
