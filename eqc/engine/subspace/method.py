"""What the three methods share: one analysis of a plan gives both its cost and its run."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Protocol
from weakref import WeakKeyDictionary

from eqc.engine.method import Cost, Inapplicable, Method, Workload
from eqc.engine.plan.stages import CircuitPlan, PlanResults
from eqc.portable.arrays import Array


class Analysis(Protocol):
    cost: Cost

    def expectations(self) -> Array:
        """Of the plan's reads, in JAX, shaped (samples, reads)."""


_analyses: WeakKeyDictionary[CircuitPlan, dict[type, Analysis]] = WeakKeyDictionary()


class SubspaceMethod(Method):
    analyse: ClassVar[Callable[[CircuitPlan, float], Analysis]]
    """From a plan and the budget. It raises `Inapplicable` if the plan lacks the structure."""

    def cost(self, workload: Workload, plan: CircuitPlan) -> Cost:
        return self._analysis(workload, plan).cost

    def run(self, workload: Workload, plan: CircuitPlan) -> PlanResults:
        expectations = self._analysis(workload, plan).expectations().astype(workload.dtype)
        if plan.read_weights:
            weights = plan.read_weights.over([plan.sample]).astype(workload.dtype)
            return PlanResults((expectations * weights).sum(axis=1, keepdims=True))
        return PlanResults(expectations)

    def _analysis(self, workload: Workload, plan: CircuitPlan) -> Analysis:
        own = _analyses.setdefault(plan, {})
        if type(self) not in own:
            # It gets a copy of the plan, since a value that held its own key would never be released.
            own[type(self)] = type(self).analyse(replace(plan), workload.budget)
        return own[type(self)]


class CompiledMethod(SubspaceMethod):
    """One that runs on Numba's kernels."""

    def cost(self, workload: Workload, plan: CircuitPlan) -> Cost:
        if workload.executor == "arrays":
            raise Inapplicable("it has only native kernels, and the executor is 'arrays'")
        if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":
            raise Inapplicable("its kernels must be compiled, but NUMBA_DISABLE_JIT is set")
        return super().cost(workload, plan)
