"""Nested dicts of arrays, such as samples, batches and weights. JAX's own tree functions would load JAX."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

Nested = Mapping[str, Any]


def tree_map(function: Callable[..., Any], tree: Nested, *others: Nested) -> dict[str, Any]:
    """Apply `function` to each leaf of `tree`, and to the leaves under the same keys in `others`.

    >>> tree_map(lambda a, b: a + b, {"x": 1, "g": {"y": 2}}, {"x": 10, "g": {"y": 20}})
    {'x': 11, 'g': {'y': 22}}
    """
    mapped = {}
    for key, item in tree.items():
        items = item, *(other[key] for other in others)
        mapped[key] = tree_map(function, *items) if isinstance(item, Mapping) else function(*items)
    return mapped


def tree_leaves(tree: Nested) -> Iterator[Any]:
    """The leaves, in the order of their keys.

    >>> list(tree_leaves({"x": 1, "g": {"y": 2}}))
    [1, 2]
    """
    for item in tree.values():
        yield from tree_leaves(item) if isinstance(item, Mapping) else [item]
