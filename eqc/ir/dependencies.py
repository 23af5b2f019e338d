"""What an expression or a statement depends on: weights, inputs, measurements and free variables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Literal

from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.nodes import Node, children
from eqc.ir.sets import GraphSet, SetArgument

Origin = Literal[
    "weight", "real input", "discrete input", "graph", "measurement", "readout", "output", "wire"
]
"""A node's or an edge's feature is an input. `graph` is the structure alone: sizes, and the ends of edges.

A `measurement` is any result of a circuit, such as a call's value. It is also a `readout` if it reads the
circuit in which it stands, and so is not known until that circuit has run.
"""

INPUTS = frozenset[Origin]({"real input", "discrete input", "graph"})
"""All that a sample decides."""


@dataclass(frozen=True)
class Dependencies:
    origins: frozenset[Origin] = frozenset()
    names: frozenset[str] = frozenset()
    """The weights and inputs that are read. A feature is named as `graph.feature`."""
    variables: frozenset[str] = frozenset()
    """The loop variables and arguments that are bound outside."""
    outputs: frozenset[str] = frozenset()
    """The outputs that are read. They have a namespace of their own."""
    registers: frozenset[str] = frozenset()
    """The registers that are used outside any call of a circuit."""

    def __or__(self, other: "Dependencies") -> "Dependencies":
        return Dependencies(
            self.origins | other.origins,
            self.names | other.names,
            self.variables | other.variables,
            self.outputs | other.outputs,
            self.registers | other.registers,
        )

    def on(self, *origins: Origin) -> bool:
        """Whether it depends on any of these."""
        return not self.origins.isdisjoint(origins)


class DependencyAnalysis:
    """Call it on nodes for their `Dependencies`, through defines and blocks. It visits each node once.

    >>> weight = ex.Name("w", "param", type=ex.REAL)
    >>> dependencies = DependencyAnalysis({"angle": ex.Call("sin", (weight,), type=ex.REAL)})
    >>> dependencies(ex.Name("angle", "define", type=ex.REAL)).on("weight")
    True
    """

    def __init__(self, defines: Mapping[str, ex.Expr]) -> None:
        self._defines = defines
        # Each node is kept beside its result, so that its id is not reused.
        self._known: dict[int, tuple[Node, Dependencies]] = {}

    def __call__(self, *nodes: Node) -> Dependencies:
        for node in nodes:
            if id(node) not in self._known:
                self._known[id(node)] = node, self._analyse(node)
        return reduce(or_, (self._known[id(node)][1] for node in nodes)) if nodes else Dependencies()

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._defines,)  # The ids in the cache would name other nodes in a copy.

    def _analyse(self, node: Node) -> Dependencies:
        if isinstance(node, ex.Name) and node.role == "define":
            return self(self._defines[node.name])
        if isinstance(node, ex.CircuitCall):
            inside = self(node.circuit, node.value)
            seen = Dependencies(inside.origins - {"readout", "wire"}, inside.names, outputs=inside.outputs)
            return seen | self(*node.arguments)
        found = _direct(node) | self(*children(node))
        return replace(found, variables=found.variables.difference(bound_by(node)))


def _direct(node: Node) -> Dependencies:
    def on(origin: Origin, *names: str) -> Dependencies:
        return Dependencies(frozenset({origin}), frozenset(names))

    match node:
        case ex.Name(name, "variable") | SetArgument(name):
            return Dependencies(variables=frozenset({name}))
        case ex.Name(name, "param"):
            return on("weight", name)
        case ex.Name(name, "input"):
            return on("discrete input" if node.type.kind == "int" else "real input", name)
        case ex.Feature(items, name) if name not in ("source", "target") and not items.found_by:
            return on("discrete input" if node.type.kind == "int" else "real input", f"{items.graph}.{name}")
        case ex.Name(name, "output"):
            return replace(on("output"), outputs=frozenset({name}))
        case ex.Name(name, "register"):
            return replace(on("wire"), registers=frozenset({name}))
        case GraphSet(graph, found_by=str(position)):
            return on("graph", graph) | on("real input", f"{graph}.{position}")
        case GraphSet():
            return on("graph", node.graph)
        case ex.Measure():
            return on("measurement") | on("readout")
    return Dependencies()


def bound_by(node: Node) -> tuple[str, ...]:
    match node:
        case st.Block():
            return node.parameters
        case st.Edu():
            return (node.basis_name, *node.diagonal_names)
    return tuple(name for part in children(node) if isinstance(part, ex.Binder) for name in part.names)
