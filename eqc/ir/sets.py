"""Index sets. An element is an integer or a tuple of integers; a label is its position in its set."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import TYPE_CHECKING, Literal

from eqc.ir.nodes import Node

if TYPE_CHECKING:
    from eqc.ir.expressions import Expr

Element = int | tuple[int, ...]


@dataclass(frozen=True)
class Set(Node):
    name: str | None = field(default=None, kw_only=True)
    """The name under `sets`. A permutation group moves the axes declared with that name, and no others."""

    @property
    def size(self) -> int | None:
        """None where it depends on a graph, a loop variable or a block's argument."""
        return None

    @property
    def arity(self) -> int:
        return 1

    @property
    def elements(self) -> tuple[Element, ...]:
        raise TypeError(f"{self} has no fixed elements")


@dataclass(frozen=True)
class Range(Set):
    """`start` up to, but not including, `stop`. `fixed` is None if a bound depends on a variable."""

    start: "Expr"
    stop: "Expr"
    fixed: range | None
    grid: tuple[int, int] | None = None

    @property
    def size(self) -> int | None:
        return None if self.fixed is None else len(self.fixed)

    @property
    def elements(self) -> tuple[Element, ...]:
        return super().elements if self.fixed is None else tuple(self.fixed)

    def __str__(self) -> str:
        if self.name or self.fixed is None:
            return self.name or "a range"
        return f"{self.fixed.start}..{self.fixed.stop - 1}"


@dataclass(frozen=True)
class Labels(Set):
    labels: tuple[str, ...]

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def elements(self) -> tuple[Element, ...]:
        return tuple(range(self.size))

    def __str__(self) -> str:
        return self.name or f"[{', '.join(self.labels)}]"


@dataclass(frozen=True)
class Listed(Set):
    """Explicit integers or ordered tuples. An orbit lists elements of `base`, and moves with it."""

    items: tuple[Element, ...]
    base: Set | None = None

    @property
    def size(self) -> int:
        return len(self.items)

    @property
    def arity(self) -> int:
        return len(self.items[0]) if isinstance(self.items[0], tuple) else 1

    @property
    def elements(self) -> tuple[Element, ...]:
        return self.items

    def __str__(self) -> str:
        return self.name or "the list"


@dataclass(frozen=True)
class Pairs(Set):
    """The unordered pairs of `base`, each with its earlier element first. They move with it."""

    base: Set

    @property
    def size(self) -> int | None:
        return None if self.base.size is None else self.base.size * (self.base.size - 1) // 2

    @property
    def arity(self) -> int:
        return 2

    @property
    def elements(self) -> tuple[Element, ...]:
        return tuple(combinations(self.base.elements, 2))  # type: ignore[arg-type]

    def __str__(self) -> str:
        return self.name or f"pairs({self.base})"


@dataclass(frozen=True)
class GraphSet(Set):
    """A graph's nodes or edges, numbered in the input's order. Arcs are its edges, then each reversed."""

    graph: str
    part: Literal["nodes", "edges", "arcs"]
    found_by: str | None = field(default=None, kw_only=True, compare=False)
    """For the edges or arcs of a graph with a cutoff, the feature that holds the nodes' positions."""

    @property
    def is_listed(self) -> bool:
        """Whether a sample lists the elements, and so gives each a place that users know."""
        return self.part != "arcs" and not self.found_by

    def __str__(self) -> str:
        return f"{self.graph}.{self.part}"


@dataclass(frozen=True)
class OutArcs(Set):
    """`v.arcs`: those `among` a graph's arcs that leave one node, in the same order."""

    among: GraphSet
    node: "Expr"

    def __str__(self) -> str:
        return f"a node's share of {self.among}"


@dataclass(frozen=True)
class SetArgument(Set):
    """The set that a block was given for its parameter `parameter`."""

    parameter: str
    element_arity: int

    @property
    def arity(self) -> int:
        return self.element_arity

    def __str__(self) -> str:
        return self.parameter
