"""The base of every IR node, and generic traversal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cache
from operator import is_not
from typing import Any, TypeVar, cast

from eqc.diagnostics import Span

T = TypeVar("T")
N = TypeVar("N", bound="Node")


@dataclass(frozen=True)
class Node:
    """Nodes compare by structure; where they were written does not count."""

    span: Span | None = field(default=None, kw_only=True, compare=False, repr=False)


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    return tuple(f.name for f in fields(kind) if f.name != "span")


def children(node: Node) -> Iterator[Node]:
    for name in _field_names(type(node)):  # type: ignore[arg-type]
        value = getattr(node, name)
        for item in value if isinstance(value, tuple) else (value,):
            if isinstance(item, Node):
                yield item


def walk(*roots: Node) -> Iterator[Node]:
    """Every node under the roots, parents first. It enters called blocks, but not named defines."""
    stack = list(reversed(roots))
    while stack:
        node = stack.pop()
        yield node
        stack += reversed(list(children(node)))


def with_children(node: N, change: Callable[[Node], Node]) -> N:
    """The node with each of its children passed through `change`."""
    changed: dict[str, Any] = {}
    for name in _field_names(type(node)):  # type: ignore[arg-type]
        old = getattr(node, name)
        if isinstance(old, Node):
            if (new := change(old)) is not old:
                changed[name] = new
        elif isinstance(old, tuple):
            items = tuple([change(item) if isinstance(item, Node) else item for item in old])
            if any(map(is_not, items, old)):
                changed[name] = items
    return replace(node, **changed) if changed else node


def rewrite(tree: T, change: Callable[[Node], Node]) -> T:
    """Rebuild a node or a tuple of nodes bottom-up, passing each node through `change`."""

    def visit(node: Node) -> Node:
        return change(with_children(node, visit))

    if isinstance(tree, Node):
        return cast(T, visit(tree))
    assert isinstance(tree, tuple)
    items = tuple(map(visit, tree))
    return cast(T, items if any(map(is_not, items, tree)) else tree)
