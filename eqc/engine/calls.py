"""Calls of circuits in JAX: all the runs of a call become the batch of one plan."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import TypeVar

import jax
import jax.numpy as jnp

from eqc.engine.plan.build import placeholder, plan_of
from eqc.engine.plan.readout import Readout
from eqc.engine.plan.rewrites import group_by_keys
from eqc.engine.plan.stages import CircuitPlan, PlanResults
from eqc.engine.shots import sampled
from eqc.interpret.evaluate import evaluate
from eqc.interpret.integers import carried
from eqc.interpret.runs import Runs, mapped
from eqc.interpret.scope import Measurement, Request, Scope
from eqc.interpret.tensor import Tensor, sizes
from eqc.interpret.unfold import unfold
from eqc.ir.expressions import CircuitCall
from eqc.ir.program import Circuit
from eqc.samples.encode import Batch

T = TypeVar("T")


@dataclass(frozen=True)
class TracedCalls:
    """The `CallRunner` of a traced batch."""

    simulate: Callable[[Circuit, CircuitPlan], PlanResults]
    shots: Batch | None
    """Each sample's count and key, if the results are to have shot noise."""
    draws: Iterator[int]

    def __call__(self, call: CircuitCall, inside: Scope) -> Tensor:
        circuit, runs = call.circuit, Runs.of(inside)
        if not runs.axis.size:
            return placeholder(call, inside)
        statements = group_by_keys(circuit.statements)
        steps = _flattened(runs, unfold(statements, inside))
        readout = Readout(runs.axis, inside.program.defines, self.shots is not None, inside.qubits)
        first_pass = replace(inside, calls=placeholder, defined=dict(inside.defined))
        evaluate(call.value, replace(first_pass, measurement=_over(runs, readout.note)))
        plan = plan_of(statements, steps, inside, readout)
        results = self.simulate(circuit, plan)
        if self.shots is None:
            answer = readout.measurement(results)
        else:
            answer = sampled(plan, readout, results, _for_each_run(self.shots, runs), self.draws)
        return evaluate(call.value, replace(inside, measurement=_over(runs, answer)))


def _flattened(runs: Runs, tree: T) -> T:
    """A plan takes what is static to be the same in the whole batch, so what varies must be a JAX array."""

    def traced(tensor: Tensor) -> Tensor:
        return Tensor(jnp.asarray(tensor.data), tensor.axes)

    def varying(tensor: Tensor) -> Tensor:
        return carried(traced, tensor) if runs.axis in tensor.axes and tensor.is_static else tensor

    return mapped(runs.flattened(tree), varying)


def _over(runs: Runs, measurement: Measurement) -> Measurement:
    def answer(request: Request) -> Tensor:
        return runs.restored(measurement(_flattened(runs, request)))

    return answer


def _for_each_run(shots: Batch, runs: Runs) -> Batch:
    each = prod(sizes(runs.axes[1:]))
    keys = jax.vmap(lambda key: jax.random.split(key, each))(shots["key"])
    return {"count": jnp.repeat(shots["count"], each), "key": keys.reshape(runs.axis.size, *keys.shape[2:])}
