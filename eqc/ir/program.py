"""Declarations, and the Program that holds them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, prod
from typing import Literal

from eqc.ir.claims import Symmetry
from eqc.ir.dependencies import DependencyAnalysis
from eqc.ir.expressions import MAIN, Binder, Expr, Name, Number
from eqc.ir.gates import Gate
from eqc.ir.nodes import Node, children, rewrite, walk
from eqc.ir.sets import OutArcs, Set
from eqc.ir.statements import Apply, Body

Quantity = Literal["real", "amplitude", "element", "position", "vector", "pseudovector", "state"]
SPATIAL = ("position", "vector", "pseudovector")

PRESENT = "_present"
"""The entry beside the features of an encoded graph's nodes, and of its edges, that is false for padding."""
PARTS: tuple[Literal["nodes", "edges", "arcs"], ...] = ("nodes", "edges")
CELL, PBC = "cell", "pbc"
"""The further entries of an encoded graph with a cutoff: three vectors as rows, and which are periodic."""
NEIGHBOURS = "_neighbours"
"""The reserved entry of a batch for the tables of each node's arcs, by graph."""
VECTOR = "vector"
"""The feature of an arc that leads from its source to its target, or to an image of that."""


def shape_of(dims: tuple[Set, ...]) -> tuple[int, ...]:
    """The shape of an array whose sets are all fixed."""
    sizes = tuple(dim.size for dim in dims)
    if None in sizes:
        raise TypeError("a set here varies in size")
    return sizes  # type: ignore[return-value]


@dataclass(frozen=True)
class Register(Node):
    name: str
    dims: tuple[Set, ...]


@dataclass(frozen=True)
class Circuit(Node):
    """Registers that start as zeros, the statements that prepare their state, and those that follow.

    Each circuit numbers its own wires from 0. A `Measure` names the circuit whose final state it reads.
    """

    name: str
    registers: tuple[Register, ...] = ()
    state: Body = ()
    body: Body = ()
    parameters: tuple[str, ...] = ()
    """The variables that hold the arguments of a `CircuitCall`."""

    @property
    def statements(self) -> Body:
        return self.state + self.body


@dataclass(frozen=True)
class Input(Node):
    """A fixed-size input, or a feature of each node or edge of a graph.

    Amplitudes are reals that are not all zero. An element belongs to `values`. A state is a normalised
    complex vector over `register`, and transforms as that register does.
    """

    name: str
    quantity: Quantity
    dims: tuple[Set, ...] = ()
    symmetric: bool = False
    bounds: tuple[float, float] = (-inf, inf)
    positive: bool = False
    values: Set | None = None
    register: Register | None = None
    cutoff: float | None = None
    """The cutoff of the graph whose nodes have these positions. It sets the scale of random positions."""

    @property
    def shape(self) -> tuple[int, ...]:
        if self.register:
            return (*shape_of(self.dims), 2 ** prod(shape_of(self.register.dims)))
        return (*shape_of(self.dims), 3) if self.quantity in SPATIAL else shape_of(self.dims)


@dataclass(frozen=True)
class Graph(Node):
    name: str
    nodes: tuple[Input, ...]
    edges: tuple[Input, ...]
    directed: bool = False
    cutoff: float | None = None
    """If there is one, an arc leads from each node to every image of a node that is nearer than this."""

    @property
    def position(self) -> str:
        """The feature that holds the nodes' positions. It is empty unless there is exactly one."""
        found = [
            feature.name for feature in self.nodes if feature.quantity == "position" and not feature.dims
        ]
        return found[0] if len(found) == 1 else ""


@dataclass(frozen=True)
class Param(Node):
    """A table of weights. `arguments` and `frozen` may use the binders' variables.

    A `constant` has its value as argument, `normal` a mean and a deviation, `uniform` two bounds.
    """

    name: str
    binders: tuple[Binder, ...]
    distribution: Literal["constant", "normal", "uniform"]
    arguments: tuple[Expr, ...]
    frozen: Expr | None = None

    @property
    def dims(self) -> tuple[Set, ...]:
        return tuple(binder.set for binder in self.binders)

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.dims)


@dataclass(frozen=True)
class Output(Node):
    """`dims` are the declared axes, which move with their sets; a vector has one more, of length 3."""

    name: str
    value: Expr
    dims: tuple[Set, ...] = ()
    quantity: Literal["real", "position", "vector", "pseudovector"] = "real"
    named_outputs: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    """The outputs that the spec names in it, directly or not. Their values are inlined."""


@dataclass(frozen=True)
class Program:
    """A resolved spec. Each define comes after those it uses; defines with arguments are inlined."""

    name: str
    circuits: Mapping[str, Circuit]
    constants: Mapping[str, int | float] = field(default_factory=dict)
    sets: Mapping[str, Set] = field(default_factory=dict)
    inputs: Mapping[str, Input | Graph] = field(default_factory=dict)
    symmetries: Mapping[str, Symmetry] = field(default_factory=dict)
    params: Mapping[str, Param] = field(default_factory=dict)
    defines: Mapping[str, Expr] = field(default_factory=dict)
    outputs: Mapping[str, Output] = field(default_factory=dict)
    called: Mapping[str, tuple[Register, ...]] = field(default_factory=dict)
    """The registers of each circuit that is a function. Its statements stand in each `CircuitCall`."""

    @property
    def main(self) -> Circuit:
        """The circuit of the sections `qubits`, `state` and `circuit`. It may be empty."""
        return self.circuits[MAIN]

    @cached_property
    def registers(self) -> dict[str, Register]:
        """The registers of `circuits`, by name. Their names are unique in a spec."""
        return {r.name: r for circuit in self.circuits.values() for r in circuit.registers}

    def with_main(self, circuit: Circuit) -> "Program":
        """The program with a called circuit as its main one, and no outputs. Circuits keep their names."""
        called = {self.main.name: self.main.registers, **self.called}
        return replace(self, circuits={MAIN: circuit}, called=called, outputs={})

    def registers_of(self, circuit: str) -> tuple[Register, ...]:
        return self.called[circuit] if circuit in self.called else self.circuits[circuit].registers

    @cached_property
    def owners(self) -> dict[str, str]:
        """The name of each register's circuit, by the register's name."""
        return {r.name: name for name in (*self.circuits, *self.called) for r in self.registers_of(name)}

    @property
    def gates(self) -> dict[str, Gate]:
        """The records of the gates that the circuits apply."""
        return {node.gate.name: node.gate for node in self.nodes() if isinstance(node, Apply)}

    def nodes(self) -> Iterator[Node]:
        """Every node of what the model computes: its statements, its outputs and the defines they use."""
        return iter(self._nodes)

    @cached_property
    def repeated(self) -> frozenset[int]:
        """The ids of the nodes that stand in several places, as the argument of an inlined function may."""
        pending: list[Node] = [*self.circuits.values(), *self.defines.values(), *self.outputs.values()]
        seen, repeated = set(), set()
        while pending:
            if id(node := pending.pop()) not in seen:
                seen.add(id(node))
                pending += children(node)
            elif not isinstance(node, Name | Number):
                repeated.add(id(node))
        return frozenset(repeated)

    @cached_property
    def _nodes(self) -> tuple[Node, ...]:
        statements = (statement for circuit in self.circuits.values() for statement in circuit.statements)
        return tuple(reachable(self.defines, *statements, *self.outputs.values()))

    @property
    def graphs(self) -> dict[str, Graph]:
        return {name: given for name, given in self.inputs.items() if isinstance(given, Graph)}

    @cached_property
    def dependencies(self) -> DependencyAnalysis:
        return DependencyAnalysis(self.defines)

    @cached_property
    def graphs_with_neighbours(self) -> dict[str, Graph]:
        """The graphs that need a neighbour table: those with a cutoff, and those whose `v.arcs` are read."""
        read = {node.among.graph for node in self.nodes() if isinstance(node, OutArcs)} if self.graphs else ()
        return {name: graph for name, graph in self.graphs.items() if graph.cutoff or name in read}


def reachable(defines: Mapping[str, Expr], *roots: Node) -> Iterator[Node]:
    """Like `walk`, but it also enters each define that is used, once."""
    pending, seen = list(roots), set()
    while pending:
        for node in walk(pending.pop()):
            yield node
            if isinstance(node, Name) and node.role == "define" and node.name not in seen:
                seen.add(node.name)
                pending.append(defines[node.name])


def rewritten(program: Program, change: Callable[[Node], Node]) -> Program:
    """The program with `change` applied, bottom-up, to all that the model computes."""
    return replace(
        program,
        defines={name: rewrite(value, change) for name, value in program.defines.items()},
        circuits={
            name: replace(circuit, state=rewrite(circuit.state, change), body=rewrite(circuit.body, change))
            for name, circuit in program.circuits.items()
        },
        outputs={
            name: replace(out, value=rewrite(out.value, change)) for name, out in program.outputs.items()
        },
    )
