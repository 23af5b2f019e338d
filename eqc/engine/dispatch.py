"""The simulation methods, and the choice among them. To add a method, write a `Method` and list it here."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from eqc.diagnostics import EqcError, did_you_mean
from eqc.engine.memory import usable_bytes
from eqc.engine.method import Cost, DoesNotFit, Method, Workload
from eqc.engine.plan.stages import Plan
from eqc.engine.statevector.method import StateVectorMethod
from eqc.ir.expressions import Measure
from eqc.ir.program import PRESENT, Circuit, Program, reachable
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.samples.encode import SAMPLES, Batch

METHODS: dict[str, Method] = {"statevector": StateVectorMethod()}

STRUCTURE = "_structure"
"""The reserved entry of a batch for what the methods work out on the host, by circuit and then by method."""


class MethodChoice(NamedTuple):
    method: Method
    workload: Workload
    cost: Cost


def candidates(method: str) -> dict[str, Method]:
    """The method of that name, or for `auto`, all of them.

    >>> list(candidates("statevector"))
    ['statevector']
    """
    if method == "auto":
        return METHODS
    if method not in METHODS:
        names = ["auto", *METHODS]
        help = did_you_mean(method, names) or f"choose from {', '.join(names)}"
        raise EqcError(f"there is no method '{method}'", help=help)
    return {method: METHODS[method]}


def choose(workload: Workload, plan: Plan | None, method: str, usable: int) -> MethodChoice:
    """The cheapest method that can run one sample. `workload.structure` has each method's, by name."""
    choices = []
    for name, candidate in candidates(method).items():
        own = replace(workload, structure=workload.structure.get(name, {}))
        if cost := candidate.cost(own, plan):
            choices.append(MethodChoice(candidate, own, cost))
    if not choices:
        raise EqcError(f"the method '{method}' does not apply to this circuit", help="use the method 'auto'")
    choices.sort(key=lambda choice: choice.cost.work)
    for choice in choices:
        if not choice.cost.obstacle and choice.cost.least_bytes <= usable:
            return choice
    raise DoesNotFit(workload.qubits, choices[0].cost, usable)


def measured_circuits(program: Program) -> list[Circuit]:
    """The circuits that the outputs need."""
    nodes = reachable(program.defines, *program.outputs.values())
    names = {node.circuit for node in nodes if isinstance(node, Measure)}
    return [circuit for name, circuit in program.circuits.items() if name in names]


def with_structure(program: Program, batch: Batch, method: str = "auto") -> Batch:
    """A NumPy batch, at its final padding, with whatever the methods want to work out from it on the host."""
    structure: Batch = {}
    for circuit in program.circuits.values():
        for name, candidate in candidates(method).items():
            if arrays := candidate.structure(program, circuit, batch):
                structure.setdefault(circuit.name, {})[name] = arrays
    return batch | {STRUCTURE: structure} if structure else batch


def require_fit(program: Program, batch: Batch, method: str = "auto") -> None:
    """Raise `DoesNotFit` if no method could simulate the largest sample of a NumPy batch."""
    structure = with_structure(program, batch, method).get(STRUCTURE, {})
    for circuit in measured_circuits(program):
        qubits = int(qubit_counts(circuit, batch).max(initial=0))
        choose(
            Workload(program, circuit, qubits, structure.get(circuit.name, {})), None, method, usable_bytes()
        )


def qubit_counts(circuit: Circuit, batch: Batch) -> Array:
    """Each sample's own number of qubits, without padding."""
    total = np.zeros(len(batch[SAMPLES]), int)
    for register in circuit.registers:
        count = np.ones_like(total)
        for dim in register.dims:
            if isinstance(dim, GraphSet):
                part = batch[dim.graph]["nodes" if dim.part == "nodes" else "edges"]
                count *= np.asarray(part[PRESENT]).sum(axis=1) * (2 if dim.part == "arcs" else 1)
            else:
                count *= dim.size or 0
        total += count
    return total
