"""The ways to write that weights are tied, from the one that reads best to one that suits any spec."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from eqc.check.explain.tying import Tie
from eqc.check.fix.edits import CannotWrite, Edit
from eqc.check.fix.outline import declaration, indices_after, new_define, reindexed, removal, scalars
from eqc.diagnostics import Span
from eqc.frontend.load import Spec
from eqc.frontend.syntax import parse
from eqc.frontend.tree import Tree
from eqc.ir import expressions as ex
from eqc.ir.nodes import walk
from eqc.ir.sets import Labels, Set
from eqc.portable.arrays import Array


def ways_to_tie(spec: Spec, tie: Tie, heirs: Sequence[Tree]) -> list[Callable[[], Iterator[Edit]]]:
    """Each gives its edits, or raises CannotWrite. `heirs` are the specs that extend this one."""
    writer = _TieWriter(spec, tie, heirs)
    if tie.other:
        return [writer.one_table, writer.other_table]
    return [writer.same_entries, writer.symmetric_view, writer.by_rule, writer.fewer_entries, writer.view]


class _Rule(NamedTuple):
    """The orbits of a common group on one or two axes over a set of any size n."""

    axes: int
    number: Callable[..., Array]
    """The number of an entry's orbit, from n and the entry's indices."""
    written: str
    orbits: str


# Where small sets let several rules fit, the first ties the most, so the symmetry holds at other sizes too.
_RULES = (
    _Rule(1, lambda n, i: np.minimum(i, n - 1 - i), "min({0}, {n} - 1 - {0})", "({n} + 1) // 2"),
    _Rule(2, lambda n, i, j: i != j, "0 if {0} == {1} else 1", "2"),
    _Rule(
        2,
        lambda n, i, j: np.minimum((j - i) % n, (i - j) % n),
        "min(({1} - {0}) % {n}, ({0} - {1}) % {n})",
        "{n} // 2 + 1",
    ),
    _Rule(2, lambda n, i, j: (j - i) % n, "({1} - {0}) % {n}", "{n}"),
)


@dataclass(frozen=True)
class _TieWriter:
    spec: Spec
    tie: Tie
    heirs: Sequence[Tree]

    def other_table(self) -> Iterator[Edit]:
        """`b` becomes `a`."""
        return (Edit(use, str(self.tie.other)) for use in self._uses)

    def one_table(self) -> Iterator[Edit]:
        """The same, and `b` is no longer declared."""
        self._require_no_other(r"\b(?!\s*\()")
        yield removal(*declaration(self.spec.tree, "params", self._name))
        yield from self.other_table()

    def same_entries(self) -> Iterator[Edit]:
        """`w[2]` becomes `w[0]`, where all look-ups are literal and some entries stay apart."""
        if self._first.max() == 0:
            raise CannotWrite
        known = [{tuple(each): k for k, each in enumerate(_elements(dim))} for dim in self._dims]
        for use in self._uses:
            indices = self._indices(use)
            written = [tuple(indices[axis]) for axis in self.tie.axes]
            if not all(each in own for each, own in zip(written, known, strict=True)):
                raise CannotWrite
            at = tuple(own[each] for each, own in zip(written, known, strict=True))
            first = np.unravel_index(self._first[at], self._first.shape)
            for axis, dim, position in zip(self.tie.axes, self._dims, first, strict=True):
                indices[axis] = _elements(dim)[position]
            if first != at:
                yield reindexed(use, _flat(indices))

    def symmetric_view(self) -> Iterator[Edit]:
        """`w_tied[i in S, j in S]: w[i, j] if i <= j else w[j, i]`, which holds at any size."""
        own = np.arange(self._first.size).reshape(self._first.shape)
        if len(self._dims) != 2 or self._dims[0] != self._dims[1] or self._dims[0].arity > 1:
            raise CannotWrite
        if not np.array_equal(self._first, np.minimum(own, own.T)):
            raise CannotWrite
        (a, b), mirrored = self.tie.axes, list(self._variables)
        mirrored[a], mirrored[b] = mirrored[b], mirrored[a]
        condition = f"{self._variables[a][0]} <= {self._variables[b][0]}"
        return self._through_view(
            f"{self._entry(self._variables)} if {condition} else {self._entry(mirrored)}"
        )

    def by_rule(self) -> Iterator[Edit]:
        """`w[w_class[i, j]]` with `w_class[i in S, j in S]: (j - i) % len(S)`, which holds at any size."""
        first, axes, items = self._first, self.tie.axes, self._sets[self.tie.axes[0]]
        numbered = all(list(dim.elements) == list(range(len(first))) for dim in self._dims)
        if first.max() == 0 or not numbered or any(self._sets[axis] != items for axis in axes):
            raise CannotWrite
        for rule in (rule for rule in _RULES if rule.axes == len(axes)):
            numbers = rule.number(len(first), *np.indices(first.shape)).ravel()
            _, starts, classes = np.unique(numbers, return_index=True, return_inverse=True)
            if np.array_equal(starts[classes], first.ravel()):
                variables = [self._variables[axis][0] for axis in axes]
                header = f"{self._class_name}[{', '.join(f'{each} in {items}' for each in variables)}]"
                n = items if items in self._words_in("constants") or items.isdigit() else f"len({items})"
                yield new_define(self.spec.source, header, rule.written.format(*variables, n=n))
                yield from self._by_class(rule.orbits.format(n=n))
                return
        raise CannotWrite

    def fewer_entries(self) -> Iterator[Edit]:
        """The tied axes go. If several classes are left, `w[w_class[i]]` looks one up in a table."""
        firsts, classes = np.unique(self._first, return_inverse=True)
        yield from self._by_class(str(len(firsts)) if len(firsts) > 1 else None)
        if len(firsts) > 1:
            yield self._table(self._class_name, classes.reshape(self._first.shape))

    def _by_class(self, count: str | None) -> Iterator[Edit]:
        """An axis of that many classes, or none, takes the place of the tied ones."""
        self._require_no_other(r"\s*\[")
        axes, (key, _) = self.tie.axes, declaration(self.spec.tree, "params", self._name)

        def rewritten(name: Span, indices: list[list[str]], one_class: str | None) -> Edit:
            kept = [each for axis, each in enumerate(indices) if axis not in axes]
            kept.insert(axes[0], [one_class] if count and one_class else [])
            return reindexed(name, _flat(kept))

        header = key.locate(0, len(self._name))
        yield rewritten(header, [[index.text] for index in indices_after(header)], count)
        for use in self._uses:
            indices = self._indices(use)
            at = ", ".join(_flat([indices[axis] for axis in axes]))
            yield rewritten(use, indices, f"{self._class_name}[{at}]")

    def view(self) -> Iterator[Edit]:
        """`w_tied[i in S]: w[w_first[i]]`. The declaration stays, with its initial values."""
        indices = list(self._variables)
        at = ", ".join(_flat([indices[axis] for axis in self.tie.axes]))
        firsts = np.unravel_index(self._first, self._first.shape)
        for axis, dim, first in zip(self.tie.axes, self._dims, firsts, strict=True):
            elements, indices[axis] = np.array(_elements(dim))[first], []
            for variable, part in zip(self._variables[axis], np.moveaxis(elements, -1, 0), strict=True):
                if len(np.unique(part)) == 1:
                    indices[axis].append(str(part.flat[0]))
                    continue
                table = self._unused_name(f"{self._name}_{variable}")
                indices[axis].append(f"{table}[{at}]")
                yield self._table(table, part)
        yield from self._through_view(self._entry(indices))

    def _through_view(self, value: str) -> Iterator[Edit]:
        name = self._unused_name(f"{self._name}_tied")
        variables = (names[0] if len(names) == 1 else f"({', '.join(names)})" for names in self._variables)
        binders = ", ".join(f"{own} in {items}" for own, items in zip(variables, self._sets, strict=True))
        yield new_define(self.spec.source, f"{name}[{binders}]", value)
        yield from (Edit(use, name) for use in self._uses)

    def _table(self, name: str, entries: Array) -> Edit:
        """A define over the tied axes."""
        header = f"{name}[{', '.join(self._sets[axis] for axis in self.tie.axes)}]"
        return new_define(self.spec.source, header, _listed(entries.tolist()))

    def _entry(self, indices: Sequence[Sequence[str]]) -> str:
        return f"{self._name}[{', '.join(_flat(indices))}]"

    @property
    def _name(self) -> str:
        return self.tie.param.name

    @cached_property
    def _class_name(self) -> str:
        return self._unused_name(f"{self._name}_class")

    @property
    def _dims(self) -> list[Set]:
        return [self.tie.param.dims[axis] for axis in self.tie.axes]

    @cached_property
    def _first(self) -> Array:
        """Over the tied axes, the flat position of the first entry of each entry's class."""
        shape = [self.tie.param.shape[axis] for axis in self.tie.axes]
        first = np.arange(np.prod(shape))
        for members in self.tie.classes:
            first[list(members)] = min(members)
        return first.reshape(shape)

    @cached_property
    def _sets(self) -> list[str]:
        """The set of each axis, as the declaration writes it."""
        key, _ = declaration(self.spec.tree, "params", self._name)
        return [(axis[1] if axis.kind == "member" else axis).span.text for axis in parse(key).parts[1:]]

    @cached_property
    def _variables(self) -> list[list[str]]:
        """For each axis, a name for each part of its elements."""
        taken = {*self._words_in("constants", "sets", "params"), self._name}
        names = (name for k in count() for name in (f"{c}{k or ''}" for c in "ijkl") if name not in taken)
        return [list(islice(names, dim.arity)) for dim in self.tie.param.dims]

    @cached_property
    def _uses(self) -> list[Span]:
        """Each use of the table's name, leaving out arguments and variables of the same name."""
        program = self.spec.program
        names = (n for n in (*program.nodes(), *walk(*program.defines.values())) if isinstance(n, ex.Name))
        spans = (n.span for n in names if n.role == "param" and n.name == self._name and n.span)
        return [span for span in dict.fromkeys(spans) if span.text == self._name]

    def _indices(self, use: Span) -> list[list[str]]:
        """The index text of a look-up, by axis. Raises CannotWrite unless it indexes every tied axis."""
        written, indices = [index.text for index in indices_after(use)], []
        for dim in self.tie.param.dims:
            if written:
                parts = 1 if written[0].startswith("(") and dim.arity > 1 else dim.arity
                indices.append(written[:parts])
                del written[:parts]
        if len(indices) <= max(self.tie.axes) or written:
            raise CannotWrite
        return indices

    def _require_no_other(self, follower: str) -> None:
        """Raise CannotWrite if a loss, an unused block or an extending spec names the table too."""
        pattern = re.compile(rf"(?<![\w.]){self._name}{follower}")
        known = {(span.source, span.start) for span in self._uses}
        key, _ = declaration(self.spec.tree, "params", self._name)
        for scalar in (x for tree in (self.spec.tree, *self.heirs) for x in scalars(tree)):
            places = (scalar.locate(*found.span()) for found in pattern.finditer(scalar.text))
            if scalar is not key and any((place.source, place.start) not in known for place in places):
                raise CannotWrite

    def _words_in(self, *sections: str) -> set[str]:
        trees = filter(None, map(self.spec.tree.get, sections)) if sections else [self.spec.tree, *self.heirs]
        return {word for tree in trees for x in scalars(tree) for word in re.findall(r"\w+", x.text)}

    def _unused_name(self, name: str) -> str:
        taken = self._words_in()
        return next(new for k in count(1) if (new := f"{name}{k if k > 1 else ''}") not in taken)


def _elements(items: Set) -> list[list[str]]:
    """For each element of a set, the text of each of its components."""
    labelled = getattr(items, "base", None) or items

    def written(part: int) -> str:
        label = labelled.labels[part] if isinstance(labelled, Labels) else None
        return str(part) if label is None else label if label.isidentifier() else f'"{label}"'

    return [list(map(written, each if isinstance(each, tuple) else (each,))) for each in items.elements]


def _flat(indices: Sequence[Sequence[str]]) -> list[str]:
    return [part for index in indices for part in index]


def _listed(entries: Any) -> str:
    return f"[{', '.join(map(_listed, entries))}]" if isinstance(entries, list) else str(entries)
