"""The interface of a simulation method. eqc.engine.dispatch lists the methods and chooses among them."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Protocol

import numpy as np

from eqc.diagnostics import EqcError
from eqc.engine.memory import LIMIT_VARIABLE
from eqc.engine.plan.stages import CircuitPlan, PlanResults
from eqc.ir.program import Circuit, Program
from eqc.samples.encode import Batch


@dataclass(frozen=True)
class Workload:
    """One circuit to simulate for a batch of samples."""

    program: Program
    circuit: Circuit
    qubits: int
    """Including those of padding."""
    executor: str = "auto"
    """The user's choice, for a method that has several."""
    dtype: np.dtype[Any] = np.dtype(np.float64)  # noqa: RUF009
    structure: Batch = field(default_factory=dict)
    """What this method's `structure` gave. Under `jit`, only the shapes of its arrays are known. It is empty
    if the batch was made without that step."""


@dataclass(frozen=True)
class Cost:
    """What a value and its gradient take."""

    work: int
    """For one sample, in amplitudes touched by one gate. It serves only to compare methods."""
    fixed_bytes: int = 0
    bytes_per_sample: int = 0
    obstacle: str = ""
    """Why the method cannot run this with any amount of memory, such as "it stops at 30 qubits"."""

    @property
    def least_bytes(self) -> int:
        return self.fixed_bytes + self.bytes_per_sample


class Method(Protocol):
    """An exact way to simulate plans. Its module must import without JAX, for the data loader's sake."""

    def structure(self, program: Program, circuit: Circuit, batch: Batch) -> Batch:
        """Integer arrays with a row for each sample, such as light cones, worked out on the host.

        The batch is concrete here, while in `run` its edges are traced. The result must not depend on
        real inputs, which a caller may replace afterwards.
        """

    def cost(self, workload: Workload, plan: CircuitPlan | None) -> Cost | None:
        """None if the method does not apply. The data loader has no plan, and gets a lower bound."""

    def run(self, workload: Workload, plan: CircuitPlan) -> PlanResults:
        """In JAX, differentiable by the plan's angles and initial amplitudes."""


class DoesNotFit(EqcError):
    """No method can simulate one sample. `row` is its position in the batch, where that is known."""

    def __init__(self, qubits: int, cost: Cost, usable: int, row: int | None = None) -> None:
        # Past a thousand qubits, the need is beyond the range of a float.
        need = cost.least_bytes / 1e9 if cost.least_bytes < 10**300 else Decimal(cost.least_bytes) / 10**9
        limit = cost.obstacle or f"{usable / 1e9:.3g} GB is usable"
        self.cause = f"has {qubits} qubits and needs {need:,.3g} GB to simulate, but {limit}"
        help = "use fewer qubits, or leave the sample out"
        if not cost.obstacle:
            help = f"use fewer qubits, leave the sample out, or set {LIMIT_VARIABLE} if there is more memory"
        sample = "the largest sample" if row is None else f"sample {row}"
        super().__init__(f"{sample} {self.cause}", help=help)
        self.args = (qubits, cost, usable, row)
        self.qubits, self.cost, self.usable, self.row = self.args
