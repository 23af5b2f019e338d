"""An instance whose wires have the names that the spec gives them, for text that people read."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from eqc import limits
from eqc.circuit.batched import run_if_small
from eqc.circuit.calls import CallRecord, record
from eqc.circuit.instance import Instance
from eqc.circuit.operations import Operation
from eqc.diagnostics import EqcError
from eqc.interpret.scope import Scope
from eqc.ir import sets
from eqc.ir.program import Program
from eqc.samples.draw import random_sample
from eqc.samples.weights import Weights

NODES = 5
"""The size of the random graph that stands in for a sample."""


@dataclass(frozen=True, eq=False)
class LabelledInstance(Instance):
    """It has no weights of its own: each analysis brings those that it needs."""

    @property
    def scope(self) -> Scope:
        return replace(super().scope, calls=run_if_small)

    def calls_at(self, weights: Weights) -> dict[str, list[CallRecord]]:
        """For each called circuit, the calls of it that run for this sample."""
        found: dict[str, list[CallRecord]] = {}
        for call in record(replace(self, weights=weights)).calls if self.program.called else ():
            if call.count:
                found.setdefault(call.name, []).append(call)
        return found

    def operations_at(self, weights: Weights) -> list[Operation]:
        if self.qubits > limits.QUBITS:
            raise EqcError(f"this sample needs {self.qubits:,} qubits; the limit is {limits.QUBITS:,}")
        return replace(self, weights=weights).operations

    @cached_property
    def wires(self) -> list[tuple[str, tuple[sets.Element, ...]]]:
        """The register and the indices of each wire."""
        scope = self.scope
        return [
            (register.name, indices)
            for register in self.program.registers.values()
            for indices in product(
                *(range(scope.padded_size(d)) if d.size is None else d.elements for d in register.dims)
            )
        ]

    @cached_property
    def wire_names(self) -> list[str]:
        """Each wire as the spec writes it."""
        return [
            indexed(name, list(map(element_text, self.program.registers[name].dims, indices)))
            for name, indices in self.wires
        ]


def varying_sets(program: Program) -> list[sets.Set]:
    """The sets of a graph that registers are declared over."""
    return list(dict.fromkeys(d for r in program.registers.values() for d in r.dims if d.size is None))


def indexed(name: str, indices: list[str]) -> str:
    return f"{name}[{', '.join(indices)}]" if indices else name


def element_text(items: sets.Set, element: sets.Element) -> str:
    if isinstance(items, sets.Pairs | sets.Listed) and items.base:
        parts = element if isinstance(element, tuple) else (element,)
        return ", ".join(element_text(items.base, part) for part in parts)
    if isinstance(items, sets.Labels) and isinstance(element, int):
        label = items.labels[element]
        # Quoted, a label cannot be taken for another name.
        return f"'{label}'" if '"' in label else f'"{label}"'
    return str(element).strip("()")


def random_instance(program: Program, nodes: int = NODES, seed: int = 0) -> LabelledInstance:
    if not 1 <= nodes <= limits.QUBITS:
        raise EqcError(f"a graph here has from 1 to {limits.QUBITS:,} nodes, not {nodes:,}")
    return LabelledInstance(program, {}, random_sample(program, np.random.default_rng(seed), nodes))
