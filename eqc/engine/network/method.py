"""The tensor-network method, for circuits whose light cones have a small treewidth."""

from dataclasses import replace
from math import inf, prod

import numpy as np

from eqc.engine.method import (
    CALL_SECONDS,
    Cost,
    Inapplicable,
    Method,
    Structure,
    Workload,
    require_expectations,
)
from eqc.engine.network.gate_numbers import MOST_DENSE_WIRES, wire_count
from eqc.engine.network.tape import Tape
from eqc.engine.plan.stages import CircuitPlan, EvolutionStage, PlanResults, leaves, unrolled_count
from eqc.engine.statevector.work import work_of
from eqc.limits import GATES, NARROW_QUBITS
from eqc.samples.encode import Batch

_LOOKUP_SECONDS = 1e-5
"""To find the contraction of a sample that has its own."""
_MOST_PREPARED_WIRES = 12
_DENSE_WIRES = "dense_wires"

# Planning loads Numba and takes as long as twenty evaluations, so it is left where it can gain little.
_WORTH_PLANNING = 3e-5
_WORTH_PLANNING_A_GATE = 1e-8


class NetworkMethod(Method):
    def structure(self, workload: Workload, plan: CircuitPlan, batch: Batch) -> Structure:
        """Its one array is empty, and has the most wires of any dense gate as its last length."""
        dense_wires = _require_local(workload, plan)
        costs = _costs(workload, Tape(plan, dense_wires, assume_active=True))
        return Structure({_DENSE_WIRES: np.zeros((plan.sample.size, 0, dense_wires), np.int8)}, costs)

    def cost(self, workload: Workload, plan: CircuitPlan) -> Cost:
        if workload.structure:  # the host has costed each sample, and found that it fits
            return Cost(_WORTH_PLANNING, overhead=CALL_SECONDS)
        return _costs(workload, Tape(plan, _require_local(workload, plan), assume_active=True))[0]

    def run(self, workload: Workload, plan: CircuitPlan) -> PlanResults:
        from eqc.engine.network.executor import execute

        known = workload.structure.get(_DENSE_WIRES)
        tape = Tape(plan, _dense_wires(plan) if known is None else known.shape[-1])
        return PlanResults(execute(plan, tape).astype(workload.dtype))


def _require_local(workload: Workload, plan: CircuitPlan) -> int:
    """Raise Inapplicable for what can be seen without planning, or give the most wires of any dense gate."""
    is_planned_once = not workload.program.graphs and plan.qubits > NARROW_QUBITS
    at_stake = workload.budget * (plan.sample.size if is_planned_once else 1)
    if at_stake < _WORTH_PLANNING + _WORTH_PLANNING_A_GATE * unrolled_count(plan.stages):
        raise Inapplicable("another method is fast enough")
    require_expectations(plan)
    if work_of(plan).rotations.max() > GATES:
        raise Inapplicable(f"it has more than {GATES:,} rotations")
    if any(prod(site.wires.shape) > _MOST_PREPARED_WIRES for site, _ in plan.initial):
        raise Inapplicable(f"the state has amplitudes on more than {_MOST_PREPARED_WIRES} qubits together")
    dense_wires = _dense_wires(plan)
    if why := workload.why_not_native:
        raise Inapplicable(why)
    return dense_wires


def _dense_wires(plan: CircuitPlan) -> int:
    evolutions = [leaf for leaf in leaves(plan.stages) if isinstance(leaf, EvolutionStage)]
    if not all(leaf.site.wires.is_static and leaf.letters.is_static for leaf in evolutions):
        raise Inapplicable("the qubits of an evolve were not known when the batch was made")
    most = max(map(wire_count, evolutions), default=0)
    if most > MOST_DENSE_WIRES:
        raise Inapplicable(f"an evolve has terms that do not commute on more than {MOST_DENSE_WIRES} qubits")
    return most


def _costs(workload: Workload, tape: Tape) -> list[Cost]:
    """Of each sample. Their contractions are planned here, and kept for when they run."""
    if not tape.has_known_codes:
        # Each sample is then planned when it first runs, so this method comes last.
        return [Cost(inf, reason="each observable's light cone is a tensor network")] * tape.samples
    from eqc.engine.host_kernels import in_threads, thread_count
    from eqc.engine.network.contractions import contraction_of, sample_circuit
    from eqc.engine.network.costs import SECONDS_FOR_AN_ENTRY, cost_of

    codes, costs = tape.codes(), dict[int, Cost]()
    most_entries = workload.budget * len(codes) / SECONDS_FOR_AN_ENTRY

    def plan(row: int) -> None:
        contraction = contraction_of(sample_circuit(tape, codes[row]).circuit, most_entries)
        if contraction.entries == inf:
            raise Inapplicable("a light cone has too many gates to plan its contraction")
        if contraction.entries > most_entries:
            raise Inapplicable("another method is faster")
        cost = cost_of(contraction, CALL_SECONDS)
        costs[row] = replace(cost, seconds=cost.seconds + _LOOKUP_SECONDS * (len(codes) > 1))

    in_threads(plan, range(len(codes)), thread_count())
    return [costs[row % len(codes)] for row in range(tape.samples)]
