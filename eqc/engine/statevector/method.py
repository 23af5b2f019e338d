"""The state-vector method, which runs any plan that is narrow enough, on either of two executors."""

from functools import partial
from math import prod
from typing import Any, Protocol

import numpy as np

from eqc.diagnostics import EqcError
from eqc.engine.method import Cost, Workload
from eqc.engine.plan.stages import CircuitPlan, PlanResults, unrolled_count
from eqc.engine.statevector.layout import AMPLITUDE_BYTES, MAX_WIRES, Footprint
from eqc.interpret.tensor import Tensor, joint_axes
from eqc.ir.program import Circuit, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch

EXECUTORS = ("auto", "native", "arrays")


class _Executor(Protocol):
    """A module that runs plans."""

    def footprint(self, plan: CircuitPlan) -> Footprint: ...

    def execute(self, plan: CircuitPlan, dtype: np.dtype[Any]) -> tuple[Array, Array | None]:
        """The expectations, and the final states if the plan has probabilities."""


class StateVectorMethod:
    def structure(self, program: Program, circuit: Circuit, batch: Batch) -> Batch:
        return {}

    def cost(self, workload: Workload, plan: CircuitPlan | None) -> Cost:
        passes, fixed, per_sample = 1, 2, 0  # at the least, the state and its adjoint
        if plan:
            passes += unrolled_count(plan.stages)
            fixed, per_sample = _executor(workload.executor).footprint(plan)
            # Each probability takes a real number for every amplitude.
            per_sample += _probability_count(plan) // 2
        amplitudes = 1 << workload.qubits
        size = AMPLITUDE_BYTES * amplitudes
        obstacle = f"a state vector stops at {MAX_WIRES} qubits" if workload.qubits > MAX_WIRES else ""
        return Cost(passes * amplitudes, fixed * size, per_sample * size, obstacle)

    def run(self, workload: Workload, plan: CircuitPlan) -> PlanResults:
        from eqc.engine.statevector.outcomes import probability

        expectations, state = _executor(workload.executor).execute(plan, workload.dtype)
        if state is None:
            return PlanResults(expectations)
        return PlanResults(expectations, partial(probability, Tensor(state, (plan.sample,))))


def _probability_count(plan: CircuitPlan) -> int:
    """For one sample."""
    asked = (
        joint_axes(request.outcome, request.operator.coefficients, request.operator.wires)
        for request in plan.probabilities
        if request.outcome
    )
    return sum(prod(axis.size for axis in axes if axis is not plan.sample) for axes in asked)


def _executor(name: str) -> _Executor:
    """`auto` is native on a CPU, unless Numba's compiler is switched off. Only `native` needs Numba."""
    import jax

    if name == "native" or (name == "auto" and jax.default_backend() == "cpu"):
        import numba

        if not numba.config.DISABLE_JIT:
            from eqc.engine.statevector.native import executor as native

            return native
        if name == "native":
            raise EqcError(
                "the native executor's kernels must be compiled, but NUMBA_DISABLE_JIT is set",
                help="unset it, or choose the executor 'arrays'",
            )
    from eqc.engine.statevector.arrays import executor as arrays

    return arrays
