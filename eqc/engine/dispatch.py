"""The simulation methods, and the choice among them. To add a method, write a `Method` and list it here."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from eqc.diagnostics import EqcError, did_you_mean
from eqc.engine.memory import usable_bytes
from eqc.engine.method import Cost, DoesNotFit, Method, Workload
from eqc.engine.plan.rewrites import measurement_counts
from eqc.engine.plan.stages import CircuitPlan
from eqc.engine.statevector.method import EXECUTORS, StateVectorMethod
from eqc.ir.program import PRESENT, Circuit, Program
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


def check_options(executor: str, dtype: Any, method: str) -> None:
    for option, name, names in (("executor", executor, EXECUTORS), ("method", method, ("auto", *METHODS))):
        if name not in names:
            help = did_you_mean(name, names) or f"choose from {', '.join(names)}"
            raise EqcError(f"there is no {option} '{name}'", help=help)
    if str(getattr(dtype, "__name__", dtype)) not in ("float64", "float32"):
        raise EqcError(f"dtype must be float64 or float32, not {dtype}")


def _candidates(method: str) -> dict[str, Method]:
    return METHODS if method == "auto" else {method: METHODS[method]}


def choose(
    workload: Workload, plan: CircuitPlan | None, batch: Batch, method: str, usable: int
) -> MethodChoice:
    """The cheapest method that can run one sample, with its own structure from the batch."""
    choices, structures = [], batch.get(STRUCTURE, {}).get(workload.circuit.name, {})
    for name, candidate in _candidates(method).items():
        own = replace(workload, structure=structures.get(name, {}))
        if cost := candidate.cost(own, plan):
            choices.append(MethodChoice(candidate, own, cost))
    if not choices:
        raise EqcError(f"the method '{method}' does not apply to this circuit", help="use the method 'auto'")
    choices.sort(key=lambda choice: choice.cost.work)
    for choice in choices:
        if not choice.cost.obstacle and choice.cost.least_bytes <= usable:
            return choice
    raise DoesNotFit(workload.qubits, choices[0].cost, usable)


def with_structure(program: Program, batch: Batch, method: str = "auto") -> Batch:
    """A NumPy batch, at its final padding, with whatever the methods want to work out from it on the host."""
    structure: Batch = {}
    for circuit in program.circuits.values():
        for name, candidate in _candidates(method).items():
            if arrays := candidate.structure(program, circuit, batch):
                structure.setdefault(circuit.name, {})[name] = arrays
    return batch | {STRUCTURE: structure} if structure else batch


def require_fit(program: Program, batch: Batch, method: str = "auto") -> None:
    """Raise `DoesNotFit` if no method could simulate the largest sample of a NumPy batch."""
    batch = with_structure(program, batch, method)
    for name in measurement_counts(program):
        circuit = program.circuits[name]
        qubits = int(qubit_counts(circuit, batch).max(initial=0))
        choose(Workload(program, circuit, qubits), None, batch, method, usable_bytes())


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
