"""The interface of a simulation method. eqc.engine.dispatch lists the methods and chooses among them."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from math import inf
from typing import Any, NamedTuple

import numpy as np

from eqc.diagnostics import EqcError
from eqc.engine.memory import LIMIT_VARIABLE
from eqc.engine.plan.stages import CircuitPlan, PlanResults
from eqc.ir.program import Circuit, Program
from eqc.samples.encode import Batch

CALL_SECONDS = 5e-5
"""What going from JAX to a kernel and back takes, for a value and its gradient."""
LEAST_SECONDS_PER_ROTATION = 5e-9
"""For a method that visits each one. It can then give up before it plans."""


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
    """The arrays that this method's `structure` gave, for these samples. Only their shapes are known under
    `jit`. It is empty unless the method was chosen on the host."""
    budget: float = inf
    """The seconds for one sample of the best method so far. A method may give up once it is sure to lose."""

    @property
    def why_not_native(self) -> str:
        """Why a method that has only Numba's kernels cannot run, if it cannot."""
        if self.executor == "arrays":
            return "it has only native kernels, and the executor is 'arrays'"
        is_off = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"
        return "its kernels must be compiled, but NUMBA_DISABLE_JIT is set" if is_off else ""


@dataclass(frozen=True)
class Cost:
    """What a value and its gradient take. Times are estimates for one core, made by counting."""

    seconds: float
    """For one sample."""
    fixed_bytes: int = 0
    bytes_per_sample: int = 0
    obstacle: str = ""
    """Why the method cannot run this with any amount of memory, such as "it stops at 30 qubits"."""
    overhead: float = 0
    """Seconds for each call, whatever the number of samples."""
    reason: str = ""
    """Why the method applies, as a clause for users: "the gates keep the state among 9,880 basis states"."""
    polynomial: bool = False
    """Whether the structure that was found keeps the cost polynomial in the number of qubits."""

    @property
    def least_bytes(self) -> int:
        return self.fixed_bytes + self.bytes_per_sample

    def seconds_for(self, samples: int) -> float:
        return self.overhead + samples * self.seconds

    def fits(self, usable: int) -> bool:
        return not self.obstacle and self.least_bytes <= usable

    def is_negligible(self, samples: int) -> bool:
        """Whether no other method could be much faster, since each must be called and read its samples."""
        return self.seconds <= 1e-6 or self.seconds_for(samples) <= 1.3 * CALL_SECONDS

    def rank(self, samples: int, usable: int) -> tuple[bool, float]:
        """Lower is better: those that fit come first, the fastest of them before the rest."""
        return not self.fits(usable), self.seconds_for(samples)


def seconds_of(count: int, nanoseconds_each: float) -> float:
    """The time of that many operations, even if their number is beyond the range of a float."""
    return min(count, 10**300) * 1e-9 * nanoseconds_each


class Structure(NamedTuple):
    """What a method has worked out on the host, from each sample's graphs and discrete inputs."""

    arrays: Batch
    """A row for each sample, of integers. Callers select and repeat rows, so each must stand alone."""
    costs: Sequence[Cost]
    """Of each sample, among samples like it."""


class Inapplicable(Exception):
    """A method cannot run a plan. The message is a clause for users: "ry does not conserve the weight"."""


def require_expectations(plan: CircuitPlan) -> None:
    if plan.probabilities:
        raise Inapplicable("this probability needs the whole state")


def does_not_apply(method: str, why: Inapplicable) -> EqcError:
    title = f"the method '{method}' does not apply to this circuit: {why}"
    return EqcError(title, help="use the method 'auto'")


class Method(ABC):
    """An exact way to simulate plans. `cost` and `structure` raise `Inapplicable` as early as they can."""

    @abstractmethod
    def cost(self, workload: Workload, plan: CircuitPlan) -> Cost:
        """It compiles nothing, and loads no kernels."""

    @abstractmethod
    def run(self, workload: Workload, plan: CircuitPlan) -> PlanResults:
        """In JAX, differentiable by the plan's angles and initial amplitudes."""

    def structure(self, workload: Workload, plan: CircuitPlan, batch: Batch) -> Structure:
        """The step on the host, for a program whose samples have graphs or discrete inputs.

        The plan has the stages that `run` will get, but all that those inputs decide is NumPy, such as wires
        along the sample axis. What depends on weights or real inputs is traced, since it may change later.
        """
        return Structure({}, [self.cost(workload, plan)] * plan.sample.size)


class DoesNotFit(EqcError):
    """No method can simulate one sample. `row` is its position in the batch, where that is known."""

    def __init__(
        self, qubits: int, cost: Cost, usable: int, row: int | None = None, method: str = "statevector"
    ) -> None:
        # Past a thousand qubits, the need is beyond the range of a float.
        need = cost.least_bytes / 1e9 if cost.least_bytes < 10**300 else Decimal(cost.least_bytes) / 10**9
        limit = cost.obstacle or f"{usable / 1e9:.3g} GB is usable"
        way = "" if method == "statevector" else f" by the method '{method}'"
        self.cause = f"has {qubits} qubits and needs {need:,.3g} GB to simulate{way}, but {limit}"
        help = "use fewer qubits, or leave the sample out"
        if not cost.obstacle:
            help = f"use fewer qubits, leave the sample out, or set {LIMIT_VARIABLE} if there is more memory"
        sample = "the largest sample" if row is None else f"sample {row}"
        super().__init__(f"{sample} {self.cause}", help=help)
        self.args = (qubits, cost, usable, row, method)
        self.qubits, self.cost, self.usable, self.row, self.method = self.args
