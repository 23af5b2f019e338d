"""The simulation methods, and the choice among them. To add a method, write a `Method` and list it here."""

from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, NamedTuple

from eqc.diagnostics import EqcError, did_you_mean
from eqc.engine.method import Cost, DoesNotFit, Inapplicable, Method, Workload, does_not_apply
from eqc.engine.plan.stages import CircuitPlan
from eqc.engine.statevector.method import EXECUTORS
from eqc.ir.expressions import MAIN
from eqc.limits import NARROW_QUBITS
from eqc.samples.encode import Batch

METHODS = {
    "statevector": "eqc.engine.statevector.method:StateVectorMethod",
    "symmetric": "eqc.engine.subspace.symmetric.method:SymmetricMethod",
    "lightcone": "eqc.engine.lightcone.method:LightConeMethod",
    "sector": "eqc.engine.subspace.sector.method:SectorMethod",
    "pauli": "eqc.engine.subspace.words:PauliMethod",
    "network": "eqc.engine.network.method:NetworkMethod",
}
"""In the order in which they are tried. Each is imported only then."""

_LEAST_TO_LEAVE_A_DEVICE = 1e-5
"""Seconds for a sample. The other methods' kernels run on the host."""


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


def choose(
    workload: Workload, plan: CircuitPlan, structures: Batch, method: str, usable: int
) -> MethodChoice:
    """The method that has a structure from the host, or else the fastest that can run one sample."""
    names, choices, samples = candidates(method), list[MethodChoice](), plan.sample.size
    is_narrow = workload.program.graphs and workload.circuit.name == MAIN and plan.qubits <= NARROW_QUBITS
    for name in sorted(names, key=lambda name: name not in structures):
        candidate, own = method_named(name), replace(workload, structure=structures.get(name, {}))
        try:
            cost = candidate.cost(own, plan)
        except Inapplicable as why:
            if len(names) == 1:
                raise does_not_apply(name, why) from None
            continue
        choices.append(MethodChoice(name, candidate, own, cost))
        if cost.fits(usable):
            if name in structures or is_narrow or _is_fast_enough(cost, samples):
                return choices[-1]
            workload = replace(workload, budget=min(workload.budget, cost.seconds_for(samples) / samples))
    best = min(choices, key=lambda choice: choice.cost.rank(samples, usable))
    if not best.cost.fits(usable):
        raise DoesNotFit(workload.qubits, best.cost, usable, method=best.name)
    return best


def _is_fast_enough(cost: Cost, samples: int) -> bool:
    import jax

    is_away = jax.default_backend() != "cpu"
    return cost.is_negligible(samples) or (is_away and cost.seconds <= _LEAST_TO_LEAVE_A_DEVICE)


def choose_for_call(workload: Workload, plan: CircuitPlan, method: str, usable: int) -> MethodChoice:
    """A method that is forced for the sake of one circuit need not suit those that are called."""
    try:
        return choose(workload, plan, {}, method, usable)
    except EqcError:
        return choose(workload, plan, {}, "auto", usable)
