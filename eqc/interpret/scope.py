"""What an expression can see: weights, inputs, variables, and the mask of iterations that count."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np

from eqc.interpret.operators import Operator
from eqc.interpret.tensor import Axis, Tensor, anywhere, both
from eqc.ir.expressions import MAIN, CircuitCall, Expr, Measure
from eqc.ir.program import PRESENT, Program, shape_of
from eqc.ir.sets import GraphSet, Set
from eqc.portable.arrays import Array

Value = Tensor | Operator


@dataclass(frozen=True)
class Members:
    """A set's elements along the first dimension of a value, and which of them are not padding."""

    elements: Tensor
    present: Tensor | None = None

    @property
    def size(self) -> int:
        return self.elements.shape[0]

    @property
    def mask(self) -> Tensor:
        return self.present or Tensor(np.ones(self.size, bool))


@dataclass(frozen=True)
class Request:
    """A measurement of the final state, for every iteration of the loops around it."""

    node: Measure
    operator: Operator
    outcome: Tensor | None
    mask: Tensor | None

    @property
    def circuit(self) -> str:
        """The name of the circuit whose final state is measured."""
        return self.node.circuit

    def terms(self) -> Operator:
        """The operator in normal form, and zero in the iterations that do not count."""
        return self.operator.masked(self.mask).normal_form()


Measurement = Callable[[Request], Tensor]
"""Gives expectations or probabilities over the axes of the request and the sample.

The operators' Pauli strings never depend on earlier results, so a first pass that answers zero
can collect them all.
"""

CallRunner = Callable[[CircuitCall, "Scope"], Tensor]
"""Runs a called circuit in the scope inside the call, and gives the call's value."""

Observer = Callable[[Expr, Value, "Scope"], Value]
"""Sees each expression with its value and its scope, innermost first. It returns the value to use."""


@dataclass(frozen=True)
class Scope:
    """`inputs` is one encoded sample, or a batch whose arrays all lead with the `sample` axis."""

    program: Program
    params: Mapping[str, Array]
    inputs: Mapping[str, Any]
    sample: Axis | None = None
    measurement: Measurement | None = None
    outputs: Mapping[str, Tensor] = field(default_factory=dict)
    variables: Mapping[str, Value | Members] = field(default_factory=dict)
    loops: tuple[Axis, ...] = ()
    mask: Tensor | None = None
    defined: dict[Hashable, Value] = field(default_factory=dict)
    """The defines and calls evaluated so far, shared by every scope derived from this one."""
    observer: Observer | None = None
    circuit: str = MAIN
    """The circuit that `registers` and `qubits` describe."""
    calls: CallRunner | None = None
    conditions: Tensor | None = None
    """In a called circuit, the part of `mask` that arose inside it."""

    shared: dict[int, Value] = field(default_factory=dict, init=False)
    """The values of the program's `repeated` nodes, in this very scope."""

    @property
    def active(self) -> Tensor | None:
        """Where a statement applies. A run of a called circuit that does not count keeps its gates."""
        return self.mask if self.circuit == MAIN else self.conditions

    def bind(self, values: Mapping[str, Value | Members]) -> "Scope":
        return replace(self, variables={**self.variables, **values})

    def within(self, condition: Tensor | None) -> "Scope":
        """The scope in which only the iterations that meet the condition count."""
        if condition is None:
            return self
        conditions = None if self.circuit == MAIN else both(self.conditions, condition)
        return replace(self, mask=both(self.mask, condition), conditions=conditions)

    def for_value_of(self, expr: Expr) -> "Scope":
        """The scope, with its mask reduced along the loops that the expression does not depend on.

        A loop over atoms inside another, as where an output is summed, then makes no mask of atoms by atoms.
        """
        if self.mask is None or self.atoms == 1:
            return self
        values = [self.variables[name] for name in self.program.dependencies(expr).variables]
        tensors = [
            part for v in values for part in ((v.elements, v.mask) if isinstance(v, Members) else (v,))
        ]
        unused = set(self.loops).difference(*(tensor.axes for tensor in tensors))
        return replace(
            self, mask=anywhere(self.mask, [axis for axis in self.mask.axes if axis not in unused])
        )

    def outermost(self) -> "Scope":
        return replace(self, variables={}, loops=(), mask=None, conditions=None)

    def given(self, array: Array) -> Tensor:
        """An entry of `inputs` as a tensor."""
        return Tensor(array, (self.sample,) if self.sample else ())

    def graph_entry(self, items: GraphSet, name: str) -> Tensor:
        """A feature, an end or the PRESENT mask of every node or edge."""
        return self.given(self.inputs[items.graph]["nodes" if items.part == "nodes" else "edges"][name])

    def padded_size(self, items: Set) -> int:
        """The length of a register's or an output's axis."""
        if isinstance(items, GraphSet):
            return self.graph_entry(items, PRESENT).shape[0]
        return shape_of((items,))[0]

    @property
    def atoms(self) -> int:
        """The most nodes of any graph with a cutoff, or 1. The limit on a loop's values is per atom."""
        graphs = (name for name, graph in self.program.graphs.items() if graph.cutoff and name in self.inputs)
        return max([1, *(self.padded_size(GraphSet(name, "nodes")) for name in graphs)])

    def registers(self) -> dict[str, Array]:
        """The wire numbers of the circuit's registers. In a padded batch, padding has wires of its own."""
        wires, first = {}, 0
        for register in self.program.registers_of(self.circuit):
            shape = [self.padded_size(dim) for dim in register.dims]
            wires[register.name] = np.arange(first, first + prod(shape)).reshape(shape)
            first += prod(shape)
        return wires

    def wires(self, register: str) -> Array:
        """The wire numbers of a register, within whichever circuit it belongs to."""
        owner = self.program.owners[register]
        return (self if owner == self.circuit else replace(self, circuit=owner)).registers()[register]

    @property
    def qubits(self) -> int:
        registers = self.program.registers_of(self.circuit)
        return sum(prod(map(self.padded_size, register.dims)) for register in registers)
