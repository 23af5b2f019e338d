"""Warnings about passes that say less than they seem to, found by changing one thing at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import islice, pairwise

import numpy as np

from eqc.check.sdk import readouts
from eqc.check.sdk.instance import CircuitFamily, SdkInstance
from eqc.check.sdk.weights import Table
from eqc.circuit.ops import StatePrep
from eqc.circuit.statevector import generic_state
from eqc.diagnostics import Diagnostic, EqcError, Span, warning
from eqc.ir.program import Input
from eqc.limits import END_TO_END_BUDGET, INFLUENCE_BUDGET, NEGLIGIBLE
from eqc.portable.arrays import Array
from eqc.samples.batches import map_inputs
from eqc.samples.domains import random_like

_CASES = 12


def empty_passes(
    family: CircuitFamily, tables: Mapping[str, Table], home: Span | None
) -> Iterator[Diagnostic]:
    program, rng, first = family.program, np.random.default_rng([family.seed, 3]), family.instance(0)
    observed, work = cache(_observed), 0.0
    baselines = [family.instance(k) for k in range(min(_CASES, max(2, len(family.cases))))]

    def matters(changed: Iterator[SdkInstance]) -> bool:
        """Whether some changed instance differs from its baseline. True once the budget is spent."""
        nonlocal work
        for baseline, other in zip(baselines, changed, strict=False):
            try:
                work += other.reading_cost + min(other.simulation_cost, END_TO_END_BUDGET)
                if work > 3 * INFLUENCE_BUDGET or _differ(observed(baseline), _observed(other)):
                    return True
            except EqcError:
                return True
        return False

    def redrawn(target: Input, at: SdkInstance) -> SdkInstance:
        def change(given: Input, array: Array) -> Array:
            return random_like(given, array, rng) if given is target and array.size else array

        return replace(at, sample=map_inputs(program, at.sample, change))

    if not any(at.read.instructions for at in baselines if not at.case.extreme):
        yield warning("the circuit has no gates", home, "so it is equivariant under everything")
        return
    fresh = family.weights(len(family.cases) + 1)
    inputs = [given for given in program.inputs.values() if isinstance(given, Input)]
    inputs += [feature for graph in program.graphs.values() for feature in (*graph.nodes, *graph.edges)]
    idle_inputs = [given.name for given in inputs if not matters(redrawn(given, at) for at in baselines)]
    idle_weights = [
        table.name
        for key, table in tables.items()
        if not matters(replace(at, weights={**at.weights, key: fresh[key]}) for at in baselines)
    ]
    others = (replace(at, sample=other.sample) for at, other in pairwise(baselines))
    blind = len(idle_inputs) == len(inputs) and not (program.inputs and matters(others))
    subject = "the output" if first.read.readouts else "the circuit" if family.is_layer else "the state"
    span = first.read.readouts[0].origin.span if first.read.readouts else home
    label = "so it is invariant under everything" if first.read.readouts else ""
    if blind and len(idle_weights) == len(tables) and (tables or program.inputs):
        yield warning(f"{subject} is constant", span, label)
        return
    if blind and program.inputs:
        yield warning(f"{subject} does not depend on any input", span, label)
    for kind, names in (("weight", idle_weights), ("input", [] if blind else idle_inputs)):
        for name in islice(names, 8):
            yield warning(f"the {kind} '{name}' has no effect", home, f"it does not change {subject}")


def _observed(instance: SdkInstance) -> Array:
    """The results, or else the state. If that is too wide, the gates and observables themselves."""
    read = instance.read
    if instance.simulation_cost > END_TO_END_BUDGET:
        terms = [coefficient for readout in read.readouts for coefficient, _ in readout.terms]
        return readouts.joined([terms, *(part for i in read.instructions for part in (i.numbers, i.wires))])
    from_zeros = not instance.family.is_layer or any(isinstance(op, StatePrep) for op in instance.all_ops[0])
    finals = instance.finals(None if from_zeros else generic_state(instance.qubits))
    if read.readouts:
        return instance.results(finals)
    # The overlaps with a fixed state lose only the global phase and what is in ancillas.
    overlaps = generic_state(instance.qubits).ravel() @ finals[0].reshape(2**instance.qubits, -1)
    return np.array([np.linalg.norm(overlaps)])


def _differ(first: Array, second: Array) -> bool:
    return first.shape != second.shape or bool(np.abs(first - second).max(initial=0) > NEGLIGIBLE)
