"""The base of every IR node, and generic traversal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cache
from operator import is_not
from typing import Any, TypeVar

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
    rebuilt: Any = tree
    if isinstance(tree, tuple):
        items = tuple(rewrite(item, change) for item in tree)
        rebuilt = tree if all(a is b for a, b in zip(items, tree, strict=True)) else items
    elif isinstance(tree, Node):
        old = {name: getattr(tree, name) for name in _field_names(type(tree))}  # type: ignore[arg-type]
        new = {name: rewrite(value, change) for name, value in old.items()}
        rebuilt = change(tree if all(new[name] is old[name] for name in old) else replace(tree, **new))
    return rebuilt  # type: ignore[no-any-return]
