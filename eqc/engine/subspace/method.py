"""What the three methods share: one analysis of a plan gives both its cost and its run."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from eqc.engine.method import Cost, Inapplicable, Method, Workload
from eqc.engine.plan.readout import totals_by
from eqc.engine.plan.stages import CircuitPlan, PlanResults


class Analysis(Protocol):
    cost: Cost

    def results(self, dtype: np.dtype[Any]) -> PlanResults:
        """With the expectation of each read, even if the plan has `read_weights`."""


_analyses: WeakKeyDictionary[CircuitPlan, dict[type, Analysis]] = WeakKeyDictionary()


class SubspaceMethod(Method):
    @abstractmethod
    def analyse(self, workload: Workload, plan: CircuitPlan) -> Analysis:
        """It raises `Inapplicable` if the plan lacks the structure."""

    def cost(self, workload: Workload, plan: CircuitPlan) -> Cost:
        return self._analysis(workload, plan).cost

    def run(self, workload: Workload, plan: CircuitPlan) -> PlanResults:
        results = self._analysis(workload, plan).results(workload.dtype)
        if not plan.read_weights:
            return results
        values, weights = results.expectations, plan.read_weights.over([plan.sample])
        if results.columns is not None:
            weights = totals_by(weights, results.columns, values.shape[1])
        return PlanResults((values * weights.astype(values.dtype)).sum(axis=1, keepdims=True))

    def _analysis(self, workload: Workload, plan: CircuitPlan) -> Analysis:
        own = _analyses.setdefault(plan, {})
        if type(self) not in own:
            # It gets a copy of the plan, since a value that held its own key would never be released.
            own[type(self)] = self.analyse(workload, replace(plan))
        return own[type(self)]


class CompiledMethod(SubspaceMethod):
    """One that runs only on Numba's kernels."""

    def cost(self, workload: Workload, plan: CircuitPlan) -> Cost:
        if why := workload.why_not_native:
            raise Inapplicable(why)
        return super().cost(workload, plan)
