"""The tree that YAML and .eqc both become: mappings, sequences and scalars with their source spans."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from eqc.diagnostics import EqcError, Span


@dataclass(frozen=True)
class Scalar:
    text: str
    value: str | int | float | bool | None
    span: Span

    @property
    def is_quoted(self) -> bool:
        """Whether YAML took quotes off it."""
        return isinstance(self.value, str) and self.span.text[:1] in ("'", '"')

    def locate(self, start: int, end: int) -> Span:
        """Where a part of `text` was written."""
        offsets = self._offsets
        return Span(self.span.source, offsets[start], offsets[end - 1] + 1 if end > start else offsets[start])

    @cached_property
    def _offsets(self) -> list[int]:
        # Quotes, escapes and folded lines make the text differ from its source, so match it up in order.
        written, offsets, at = self.span.text, [], 0
        for character in self.text:
            found = at if character.isspace() else written.find(character, at)
            at = min(max(found, at), len(written))
            offsets.append(self.span.start + at)
            at += found >= 0 and not character.isspace()
        return [*offsets, self.span.start + min(at, len(written))]


@dataclass(frozen=True)
class ListTree:
    items: tuple["Tree", ...]
    span: Span


@dataclass(frozen=True)
class MapTree:
    entries: tuple[tuple[Scalar, "Tree"], ...]
    span: Span

    def get(self, key: str) -> "Tree | None":
        value = next((value for name, value in self.entries if name.text == key), None)
        return None if is_null(value) else value


Tree = Scalar | ListTree | MapTree


def mapping(given: Iterable[tuple[Scalar, Tree]], span: Span) -> MapTree:
    found: dict[str, tuple[Scalar, Tree]] = {}
    for key, value in given:
        if key.text in found:
            first = found[key.text][0].span.line
            raise EqcError(f"'{key.text}' is given twice", key.span, f"first given on line {first}")
        found[key.text] = key, value
    return MapTree(tuple(found.values()), span)


def is_null(tree: Tree | None) -> bool:
    return tree is None or (isinstance(tree, Scalar) and tree.value is None)


def entries(tree: Tree | None) -> tuple[tuple[Scalar, Tree], ...]:
    return tree.entries if isinstance(tree, MapTree) else ()


def items(tree: Tree | None) -> tuple[Tree, ...]:
    """A sequence's items, where anything else counts as a sequence of one."""
    if tree is None or is_null(tree):
        return ()
    return tree.items if isinstance(tree, ListTree) else (tree,)


def statement_entries(tree: Tree | None) -> Iterator[tuple[Scalar, Tree | None]]:
    """Each statement of a list, with the body that stands under it, if it opens one."""
    for item in items(tree):
        if isinstance(item, Scalar):
            yield item, None
        else:
            yield from item.entries if isinstance(item, MapTree) else statement_entries(item)


def plain(tree: Tree) -> Any:
    """The tree as dicts, lists and values."""
    if isinstance(tree, MapTree):
        return {key.text: plain(value) for key, value in tree.entries}
    return [plain(item) for item in tree.items] if isinstance(tree, ListTree) else tree.value


def follow(tree: Tree, path: Iterable[str | int]) -> tuple[Scalar | None, Tree]:
    """The deepest entry along a path, and its key. Steps that name nothing are passed over."""
    key = None
    for step in path:
        if isinstance(tree, ListTree) and isinstance(step, int):
            key, tree = None, tree.items[step]
        else:
            key, tree = next((entry for entry in entries(tree) if entry[0].text == step), (key, tree))
    return key, tree
