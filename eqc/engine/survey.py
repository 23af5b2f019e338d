"""What each sample of a NumPy batch would cost by each method, found on the host."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from eqc.engine.method import Cost, DoesNotFit, Inapplicable, Method, Structure, Workload, does_not_apply
from eqc.engine.plan.stages import CircuitPlan
from eqc.ir.expressions import MAIN
from eqc.ir.program import Program
from eqc.samples.batches import cropped, qubit_counts
from eqc.samples.encode import Batch, select

_PILOT_SAMPLES = 4
_ALWAYS_ASKED = "statevector"  # it plans nothing
# Planning each sample anew is not worth it below these seconds for a sample, or for the batch.
_LEAST_EACH, _LEAST_IN_ALL = 1e-5, 1.2e-4


class SampleChoice(NamedTuple):
    """The fastest method that fits, or else the one that comes nearest."""

    name: str
    cost: Cost


class Survey:
    """Planning takes time, so a large batch goes only to the methods that win on a few of its samples."""

    def __init__(self, program: Program, batch: Batch, methods: Mapping[str, Method], usable: int) -> None:
        self.program, self.batch, self.methods, self.usable = program, batch, methods, usable
        self.qubits = qubit_counts(program.main, batch)
        self._samples = len(self.qubits)
        """How many share the overhead of a call. A pilot stands for its whole batch."""

    @cached_property
    def offers(self) -> dict[str, Structure]:
        """For the batch as a whole, by method."""
        names: Collection[str] = self.methods
        if len(names) > 1 and len(self.qubits) > 2 * _PILOT_SAMPLES:
            ranks = np.linspace(0, len(self.qubits) - 1, _PILOT_SAMPLES).astype(int)
            pilot = self.of(np.argsort(self.qubits, kind="stable")[ranks])
            pilot._samples = self._samples
            names = {_ALWAYS_ASKED, *(choice.name for choice in pilot.choices)}
        return self._offers({name: method for name, method in self.methods.items() if name in names})

    @cached_property
    def choices(self) -> list[SampleChoice]:
        offers, rows = self.offers.items(), range(len(self.qubits))
        choices = [min((SampleChoice(name, o.costs[k]) for name, o in offers), key=self._rank) for k in rows]
        if len(self.methods) == 1 or len(rows) == 1:
            return choices
        # Alone, a sample may suit a method that was not asked, or that another sample ruled out.
        return [c if c.cost.fits(self.usable) else self.of([k]).choices[0] for k, c in enumerate(choices)]

    def of(self, rows: Sequence[int] | np.ndarray) -> "Survey":
        """Of some of the samples, with no more padding than they need."""
        return Survey(
            self.program, cropped(self.program, select(self.batch, rows)), self.methods, self.usable
        )

    def whole(self) -> dict[str, float]:
        """The seconds for the whole batch, by each method that fits every sample."""
        return {
            name: costs[0].overhead + sum(cost.seconds for cost in costs)
            for name, (_, costs) in self.offers.items()
            if all(cost.fits(self.usable) for cost in costs)
        }

    def refusals(self) -> dict[int, DoesNotFit]:
        return {
            row: DoesNotFit(int(self.qubits[row]), cost, self.usable, row, name)
            for row, (name, cost) in enumerate(self.choices)
            if not cost.fits(self.usable)
        }

    def _rank(self, choice: SampleChoice) -> tuple[bool, float]:
        return choice.cost.rank(self._samples, self.usable)

    def _is_quick(self, cost: Cost) -> bool:
        if not self.program.graphs:
            return cost.is_negligible(len(self.qubits))
        return cost.seconds <= _LEAST_EACH or cost.seconds_for(len(self.qubits)) <= _LEAST_IN_ALL

    def _offers(self, methods: Mapping[str, Method]) -> dict[str, Structure]:
        from eqc.engine.plan.host import on_host_plans

        def ask(circuit: str, plan: CircuitPlan) -> dict[str, Structure]:
            workload, offers = Workload(self.program, self.program.circuits[circuit], plan.qubits), {}
            best = np.full(plan.sample.size, inf)
            for name, method in methods.items():
                try:
                    offers[name] = method.structure(replace(workload, budget=best.mean()), plan, self.batch)
                except Inapplicable as why:
                    if len(self.methods) == 1:
                        raise does_not_apply(name, why) from None
                    continue
                costs = offers[name].costs
                if all(cost.fits(self.usable) and self._is_quick(cost) for cost in costs):
                    break
                ranks = (cost.rank(len(best), self.usable) for cost in costs)
                best = np.minimum(best, [inf if unfit else seconds / len(best) for unfit, seconds in ranks])
            return offers

        return on_host_plans(self.program, self.batch, ask)[MAIN]
