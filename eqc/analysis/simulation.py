"""How one sample of a model is simulated: by which method, why that applies, and at what cost."""

from dataclasses import dataclass
from typing import Any

import jax

from eqc.circuit.instance import Instance
from eqc.engine.calls import TracedCalls
from eqc.engine.dispatch import METHODS, choose_for_call, method_named
from eqc.engine.memory import usable_bytes
from eqc.engine.method import Cost, DoesNotFit, Inapplicable, Workload
from eqc.engine.plan.host import on_host_plans
from eqc.engine.plan.rewrites import measurement_counts
from eqc.engine.plan.stages import CircuitPlan, PlanResults
from eqc.engine.settings import EngineSettings
from eqc.engine.structure import is_chosen_on_host, survey_of
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis
from eqc.ir.expressions import MAIN
from eqc.ir.program import Circuit
from eqc.samples.dry_run import dry_run
from eqc.samples.encode import as_batch
from eqc.samples.neighbours import with_neighbours
from eqc.samples.weights import initial_weights

_SEARCH_SECONDS = 1e-3
"""The budget of the search for polynomial structure, where a state vector is faster."""


@dataclass(frozen=True)
class Simulation:
    """Costs are estimates for a value and its gradient, on one core."""

    circuit: str
    method: str
    reason: str
    seconds: float
    bytes: int
    classically_simulable: str | None
    """Why the cost is polynomial in the number of qubits, if a method has found that it is."""
    refusal: str | None
    """Why it cannot run, if even this method, the cheapest, does not fit."""

    def rows(self) -> dict[str, str]:
        of = "" if self.circuit == MAIN else f" ({self.circuit})"
        cost = f"about {_duration(self.seconds)} and {_size(self.bytes)} for a value and its gradient"
        rows = {
            "method": f"{self.method}: {self.reason}",
            "cost": f"too large: {self.refusal}" if self.refusal else cost,
        }
        if why := self.classically_simulable:
            rows["verdict"] = "classically simulable, in polynomial time" + (
                "" if why == self.reason else f": {why}"
            )
        return {name + of: text for name, text in rows.items()}


def simulations(instance: Instance, settings: EngineSettings) -> list[Simulation]:
    """Of the main circuit, if the outputs measure it, and of each circuit that is called."""
    with jax.enable_x64(True):
        main = [_of_main(instance, settings)] if MAIN in measurement_counts(instance.program) else []
        return main + (_of_calls(instance, settings) if instance.program.called else [])


def _of_main(instance: Instance, settings: EngineSettings) -> Simulation:
    program, batch, method = instance.program, as_batch(instance.sample), settings.method
    is_narrow = program.graphs and method == "auto" and not is_chosen_on_host(program, batch, method)
    survey = survey_of(program, batch, "statevector" if is_narrow else method, usable_bytes())
    (name, cost), refusal = survey.choices[0], survey.refusals().get(0)
    workload = Workload(program, program.main, instance.qubits, budget=max(cost.seconds, _SEARCH_SECONDS))
    why = cost.reason if cost.polynomial else None
    if not why and not refusal:
        why = on_host_plans(program, batch, lambda _, plan: _polynomial_structure(workload, plan))[MAIN]
    return _described(MAIN, name, cost, why, refusal)


def _polynomial_structure(workload: Workload, plan: CircuitPlan) -> str | None:
    # A network says little about a small circuit, and its planner would have to be compiled.
    for name in (name for name in METHODS if name != "network"):
        try:
            cost = method_named(name).cost(workload, plan)
        except Inapplicable:
            continue
        if cost.polynomial and not cost.obstacle:
            return cost.reason
    return None


def _of_calls(instance: Instance, settings: EngineSettings) -> list[Simulation]:
    """The cost of one run of each."""
    program, found = instance.program, {}

    def simulate(circuit: Circuit, plan: CircuitPlan) -> PlanResults:
        workload = Workload(program, circuit, plan.qubits, settings.executor)
        name, method, own, cost = choose_for_call(workload, plan, settings.method, usable_bytes())
        found[circuit.name] = _described(
            circuit.name, name, cost, cost.reason if cost.polynomial else None, None
        )
        return method.run(own, plan)

    def evaluate(weights: dict[str, Any], batch: dict[str, Any]) -> None:
        dry_run(
            Scope(program, weights, batch, Axis("sample", 1), calls=TracedCalls(simulate, None, iter(())))
        )

    jax.eval_shape(evaluate, initial_weights(program), with_neighbours(program, as_batch(instance.sample)))
    return list(found.values())


def _described(
    circuit: str, name: str, cost: Cost, why: str | None, refusal: DoesNotFit | None
) -> Simulation:
    return Simulation(
        circuit,
        name,
        cost.reason,
        cost.seconds,
        cost.least_bytes,
        why,
        f"it {refusal.cause}" if refusal else None,
    )


def _duration(seconds: float) -> str:
    return _in_units(seconds, {"h": 3600, "s": 1, "ms": 1e-3, "µs": 1e-6})


def _size(count: int) -> str:
    return _in_units(min(count, 10**300), {"GB": 1e9, "MB": 1e6, "kB": 1e3})


def _in_units(value: float, units: dict[str, float]) -> str:
    """To two figures, in the largest unit that it reaches, or else in the last."""
    name = next((name for name, unit in units.items() if value >= unit), list(units)[-1])
    return f"{float(f'{value / units[name]:.2g}'):g} {name}"
