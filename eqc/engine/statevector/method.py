"""The state-vector method, which runs any plan that is narrow enough, on either of two executors."""

from dataclasses import replace
from functools import partial
from math import prod
from typing import Any, Protocol

import numpy as np

from eqc import limits
from eqc.diagnostics import EqcError
from eqc.engine.method import CALL_SECONDS, Cost, Method, Structure, Workload
from eqc.engine.plan.stages import CircuitPlan, PlanResults, unrolled_count
from eqc.engine.statevector.layout import AMPLITUDE_BYTES, MAX_WIRES, Footprint
from eqc.engine.statevector.work import dense_seconds, work_of
from eqc.interpret.tensor import Tensor, joint_axes
from eqc.portable.arrays import Array
from eqc.samples.batches import qubit_counts
from eqc.samples.encode import Batch

EXECUTORS = ("auto", "native", "arrays")
_MOST_STATES = 16
_MOST_ROTATIONS = 8 * limits.GATES


class _Executor(Protocol):
    """A module that runs plans."""

    def footprint(self, plan: CircuitPlan) -> Footprint: ...

    def execute(self, plan: CircuitPlan, dtype: np.dtype[Any]) -> tuple[Array, Array | None]:
        """The expectations, and the final states if the plan has probabilities."""


class StateVectorMethod(Method):
    def structure(self, workload: Workload, plan: CircuitPlan, batch: Batch) -> Structure:
        widths, (rotations, passes) = qubit_counts(workload.circuit, batch).tolist(), work_of(plan)
        costs = {width: _cost(replace(workload, qubits=width), plan) for width in set(widths)}
        reading = _reading_passes(plan) * np.array(widths) / max(1, plan.qubits)
        seconds = map(dense_seconds, widths, passes + reading, rotations)
        return Structure({}, [replace(costs[n], seconds=own) for n, own in zip(widths, seconds, strict=True)])

    def cost(self, workload: Workload, plan: CircuitPlan) -> Cost:
        rotations, passes = work_of(plan)
        seconds = dense_seconds(workload.qubits, passes.mean() + _reading_passes(plan), rotations.mean())
        return replace(_cost(workload, plan), seconds=seconds)

    def run(self, workload: Workload, plan: CircuitPlan) -> PlanResults:
        from eqc.engine.statevector.outcomes import probability

        expectations, state = _executor(workload.executor).execute(plan, workload.dtype)
        if state is None:
            return PlanResults(expectations)
        return PlanResults(expectations, partial(probability, Tensor(state, (plan.sample,))))


def surely_fits(qubits: int, usable: int) -> bool:
    """On either executor, as can be told without a plan."""
    return qubits <= MAX_WIRES and _MOST_STATES * AMPLITUDE_BYTES << qubits <= usable


def footprint(workload: Workload, plan: CircuitPlan) -> Footprint:
    return _executor(workload.executor).footprint(plan)


def _cost(workload: Workload, plan: CircuitPlan) -> Cost:
    """All but its time."""
    fixed, per_sample = footprint(workload, plan)
    # Each probability takes a real number for every amplitude.
    per_sample += _probability_count(plan) // 2
    size, obstacle = AMPLITUDE_BYTES << workload.qubits, ""
    if workload.qubits > MAX_WIRES:
        obstacle = f"a state vector stops at {MAX_WIRES} qubits"
        obstacle += ", and other methods give only some kinds of 'probability'" * bool(plan.probabilities)
    elif unrolled_count(plan.stages) > _MOST_ROTATIONS:
        obstacle = f"a state vector stops at {_MOST_ROTATIONS:,} Pauli rotations"
    reason = f"it keeps all 2^{workload.qubits} amplitudes, which any circuit allows"
    return Cost(0, fixed * size, per_sample * size, obstacle, CALL_SECONDS, reason)


def _reading_passes(plan: CircuitPlan) -> int:
    return 1 + plan.read_count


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
