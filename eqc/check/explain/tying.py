"""Repairing a model by weight tying: a search for the fewest ties under which the symmetry holds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from eqc.check.explain.repairs import Verify, passes
from eqc.check.report import Repair
from eqc.check.symmetry_check import Failure
from eqc.circuit.ops import components
from eqc.ir import expressions as ex
from eqc.ir.claims import Symmetry
from eqc.ir.program import Param, Program
from eqc.ir.sets import Labels, Set
from eqc.limits import REPAIR_BUDGET
from eqc.portable.arrays import Array
from eqc.samples.weights import Weights
from eqc.symmetry import elements as el
from eqc.symmetry.axes import follows, images_of

_MOST_TIES, _LONGEST_AXIS, SHOWN = 60, 10_000, 4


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
        """Merge each class, as in union-find: `sources` has, for each entry, the entry that it copies."""
        own = sources[self.param.name]
        if self.other:
            own[...] = sources[self.other][...] = np.minimum(own, sources[self.other])
        front = np.moveaxis(own, self.axes, range(len(self.axes)))
        for members in self.classes:
            at = np.unravel_index(members, front.shape[: len(self.axes)])
            front[at] = front[at].min(axis=0)

    def loosened(self) -> Iterator["Tie"]:
        """Each weaker tie that leaves one entry out of its class."""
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
        dims = self.param.dims

        def entry(position: int) -> str:
            at = dict(zip(self.axes, np.unravel_index(position, shape), strict=True))
            parts = (_element(dims[k], int(at[k])) if k in at else text for k, text in enumerate(written))
            return f"{self.param.name}[{', '.join(parts)}]"

        return [[entry(position) for position in members] for members in self.classes]

    def describe(self, program: Program) -> str:
        classes = self.entries(program)
        shown = [listed(members) for members in classes[:SHOWN]]
        if len(classes) > SHOWN:
            shown.append("so on")
        text = f"{shown[0]} are tied" + "".join(f", and {more}" for more in shown[1:])
        if len(self.axes) == 1 and len(self.classes[0]) == self.param.shape[self.axes[0]]:
            index = _written_indices(program, self.param)[self.axes[0]]
            text += f": drop the index {index if index.isidentifier() else self.param.dims[self.axes[0]]}"
        return text


@dataclass(frozen=True)
class Tying(Repair):
    ties: tuple[Tie, ...]


def _tied(weights: Weights, ties: Sequence[Tie]) -> Weights:
    """The weights with every tie in force, and with all that the ties imply together."""
    entries = np.concatenate([np.ravel(table) for table in weights.values()])
    # Each entry has the number of the one whose value it takes. `sources` are views of these numbers.
    numbers = np.arange(len(entries))
    views = np.split(numbers, np.cumsum([np.size(table) for table in weights.values()]))
    sources = {n: view.reshape(np.shape(weights[n])) for n, view in zip(weights, views, strict=False)}
    while True:
        before = numbers.copy()
        for tie in ties:
            tie.spread(sources)
        if np.array_equal(numbers, before):
            return {name: np.asarray(entries[source]) for name, source in sources.items()}


def listed(members: Sequence[str]) -> str:
    first = members[:-1] if len(members) <= SHOWN else [*members[:2], "..."]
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


def _orbit_ties(program: Program, symmetry: Symmetry) -> Iterator[Tie]:
    """For each table indexed by a permuted set, the tie whose classes are the group's orbits."""
    moved = [items for items in symmetry.permuted_sets if items.size]
    factors = tuple(f for f in symmetry.factors if getattr(f, "set", None) in (None, *moved))
    generators = el.generators(replace(symmetry, factors=factors), {})
    moves = [move for g in generators for move in g.moves if isinstance(move, el.Relabel)]
    for param in program.params.values():
        axes = tuple(k for k, dim in enumerate(param.dims) if any(follows(dim, items) for items in moved))
        shape = [param.shape[axis] for axis in axes]
        if axes and np.prod(shape) <= _LONGEST_AXIS:
            targets = [_targets(move, [param.dims[axis] for axis in axes], shape) for move in moves]
            orbits = components(np.stack([np.arange(np.prod(shape)), *targets], axis=-1).tolist())
            if classes := tuple(tuple(orbit) for orbit in orbits if len(orbit) > 1):
                yield Tie(param, axes, classes)


def _targets(move: el.Relabel, dims: Sequence[Set], shape: Sequence[int]) -> Array:
    # In a wreath product, the outer group ties the copies, so the first copy's inner move serves for all.
    images = {items: rows[0] if move.within else rows for items, rows in move.images.items()}
    own = [images_of(dim, images) for dim in dims]
    each = [np.arange(size) if found is None else found for found, size in zip(own, shape, strict=True)]
    return np.ravel_multi_index(np.ix_(*each), tuple(shape)).ravel()


def _other_ties(program: Program) -> Iterator[Tie]:
    """Every plain way to share weights, the mildest first: a symmetric table, one axis, two tables."""
    params = list(program.params.values())
    for param in params:
        for j, k in combinations(range(len(param.dims)), 2):
            size = param.shape[j]
            if param.dims[j] == param.dims[k] and param.dims[j].name and 1 < size <= 100:
                mirrored = tuple((a * size + b, b * size + a) for a, b in combinations(range(size), 2))
                yield Tie(param, (j, k), mirrored)
    for param in params:
        yield from (Tie(param, (k,), (tuple(range(size)),)) for k, size in enumerate(param.shape) if size > 1)
    yield from (Tie(b, other=a.name) for a, b in combinations(params, 2) if a.shape == b.shape)


class TieSearch:
    """Ties everything that might help, then frees all that turns out not to matter."""

    def __init__(self, failures: Sequence[Failure], verify: Verify) -> None:
        self.failures, self.verify = failures, verify
        self.trial = failures[0].trial
        self.program = self.trial.before.program
        self.attempts = max(2, int(REPAIR_BUDGET / sum(f.trial.work + 1e6 for f in failures)))

    def repair(self) -> Repair | None:
        orbits = list(_orbit_ties(self.program, self.trial.symmetry))
        everything = [*orbits, *_other_ties(self.program)][:_MOST_TIES] if self.attempts > 20 else []
        for ties in filter(None, (orbits, everything)):
            if self._passes(ties):
                needed = self._fewest(ties, self._passes)
                if self._verified(needed):
                    return self._described(needed)
                # The trials that failed do not show every fault, so the full check must decide.
                if self.attempts > 20 and self._verified(ties):
                    return self._described(self._fewest(ties, self._verified))
        return None

    def _passes(self, ties: Sequence[Tie]) -> bool:
        self.attempts -= 1
        return passes(self.failures, lambda at: replace(at, weights=_tied(at.weights, ties)))

    def _verified(self, ties: Sequence[Tie]) -> bool:
        self.attempts -= 10
        return self.verify(self.program, lambda weights: _tied(weights, ties))

    def _fewest(self, ties: Sequence[Tie], holds: Callable[[Sequence[Tie]], bool]) -> list[Tie]:
        kept = list(ties)
        for tie in reversed(ties):
            rest = [other for other in kept if other is not tie]
            if rest and self.attempts > -5 and holds(rest):
                kept = rest
        for k, tie in enumerate(kept):
            # The classes of an orbit are exact already; those along a plain axis may be too large.
            options = list(tie.loosened()) if 2 < sum(map(len, tie.classes)) <= 16 else []
            while options and self.attempts > 0:
                if holds([*kept[:k], options[0], *kept[k + 1 :]]):
                    kept[k], options = options[0], [options[0], *options[0].loosened()]
                options = options[1:]
        return kept

    def _described(self, ties: Sequence[Tie]) -> Repair:
        text = "it holds if " + ";\n      and if ".join(tie.describe(self.program) for tie in ties)
        entries = [members for tie in ties for members in tie.entries(self.program)]
        return Tying(text, {"ties": entries}, tuple(ties))
