"""The simulation methods, and the choice among them. To add a method, write a `Method` and list it here."""

from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, NamedTuple

from eqc.diagnostics import EqcError, did_you_mean
from eqc.engine.memory import usable_bytes
from eqc.engine.method import Cost, DoesNotFit, Inapplicable, Method, Structure, Workload
from eqc.engine.plan.rewrites import measurement_counts
from eqc.engine.plan.stages import CircuitPlan
from eqc.engine.statevector.method import EXECUTORS, qubit_counts
from eqc.ir.program import Program
from eqc.samples.encode import SAMPLES, Batch

METHODS = {
    "statevector": "eqc.engine.statevector.method:StateVectorMethod",
    "lightcone": "eqc.engine.lightcone.method:LightConeMethod",
    "network": "eqc.engine.network.method:NetworkMethod",
}
"""In the order in which they are tried. Each is imported only then."""

STRUCTURE = "_structure"
"""The reserved entry of a batch for what was worked out on the host, by circuit and then by method."""

NEGLIGIBLE_SECONDS = 1e-4
"""If a call takes no longer than this by one method, no other is tried."""
_NARROW = 12
"""Up to this many qubits, a state vector takes less time than planning anything else for each sample."""


class MethodChoice(NamedTuple):
    name: str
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


def candidates(method: str) -> list[str]:
    return list(METHODS) if method == "auto" else [method]


def method_named(name: str) -> Method:
    method: Method = resolve_name(METHODS[name])()
    return method


def does_not_apply(method: str, why: Inapplicable) -> EqcError:
    title = f"the method '{method}' does not apply to this circuit: {why}"
    return EqcError(title, help="use the method 'auto'")


def choose(workload: Workload, plan: CircuitPlan, batch: Batch, method: str, usable: int) -> MethodChoice:
    """The method that was chosen for the batch on the host, or else the fastest that can run one sample."""
    structures = batch.get(STRUCTURE, {}).get(workload.circuit.name, {})
    names = [name for name in candidates(method) if name in structures] or candidates(method)
    choices, samples = list[MethodChoice](), plan.sample.size
    for name in names:
        candidate, own = method_named(name), replace(workload, structure=structures.get(name, {}))
        try:
            cost = candidate.cost(own, plan)
        except Inapplicable as why:
            if len(names) == 1:
                raise does_not_apply(name, why) from None
            continue
        choices.append(MethodChoice(name, candidate, own, cost))
        if cost.fits(usable):
            if cost.seconds_for(samples) <= NEGLIGIBLE_SECONDS:
                break
            workload = replace(workload, budget=min(workload.budget, cost.seconds_for(samples) / samples))
    best = min(choices, key=lambda choice: (not choice.cost.fits(usable), choice.cost.seconds_for(samples)))
    if not best.cost.fits(usable):
        raise DoesNotFit(workload.qubits, best.cost, usable, method=best.name)
    return best


def with_structure(program: Program, batch: Batch, method: str = "auto") -> Batch:
    """A NumPy batch, at its final padding, with what its fastest method has worked out from it."""
    if not _needs_host(program, batch, method):
        return batch
    structure: Batch = {}
    for circuit, offers in _offers(program, batch, method).items():
        name = min(offers, key=lambda name: _rank(offers[name].costs))
        if offers[name].arrays:
            structure[circuit] = {name: offers[name].arrays}
        if not _fits(offers[name].costs):
            row = max(range(len(batch[SAMPLES])), key=lambda k: offers[name].costs[k].least_bytes)
            if name != "statevector":
                raise _refusal(program, circuit, batch, offers, row)
    return batch | {STRUCTURE: structure} if structure else batch


def require_fit(program: Program, batch: Batch, method: str = "auto") -> None:
    """Raise `DoesNotFit` if no method could simulate some sample of a NumPy batch."""
    if _needs_host(program, batch, method):
        for circuit, offers in _offers(program, batch, method).items():
            for row in range(len(batch[SAMPLES])):
                if not any(_fits([offer.costs[row]]) for offer in offers.values()):
                    raise _refusal(program, circuit, batch, offers, row)


def _needs_host(program: Program, batch: Batch, method: str) -> bool:
    inputs = program.inputs.values()
    if not len(batch[SAMPLES]) or not (program.graphs or any(getattr(x, "values", None) for x in inputs)):
        return False
    widths = (qubit_counts(program.circuits[name], batch).max() for name in measurement_counts(program))
    return max(widths, default=0) > _NARROW or method not in ("auto", "statevector")


def _fits(costs: Any) -> bool:
    usable = usable_bytes()
    return all(cost.fits(usable) for cost in costs)


def _rank(costs: Any) -> tuple[bool, float]:
    return not _fits(costs), costs[0].overhead + sum(cost.seconds for cost in costs)


def _refusal(
    program: Program, circuit: str, batch: Batch, offers: dict[str, Structure], row: int
) -> DoesNotFit:
    costs: dict[str, Cost] = {name: offer.costs[row] for name, offer in offers.items()}
    name = min(costs, key=lambda name: costs[name].seconds)
    qubits = int(qubit_counts(program.circuits[circuit], batch)[row])
    return DoesNotFit(qubits, costs[name], usable_bytes(), row, name)


def _offers(program: Program, batch: Batch, method: str) -> dict[str, dict[str, Structure]]:
    """By circuit, the structure of each method that applies."""
    from eqc.engine.plan.host import on_host_plans

    def offers(name: str, plan: CircuitPlan) -> dict[str, Structure]:
        workload, found = Workload(program, program.circuits[name], plan.qubits), {}
        for each in candidates(method):
            try:
                found[each] = method_named(each).structure(workload, plan, batch)
            except Inapplicable as why:
                if method != "auto":
                    raise does_not_apply(method, why) from None
                continue
            too_large, seconds = _rank(found[each].costs)
            if not too_large:
                workload = replace(workload, budget=min(workload.budget, seconds / plan.sample.size))
        return found

    return on_host_plans(program, batch, offers)
