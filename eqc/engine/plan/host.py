"""Plans made on the host, where each sample's graphs and discrete inputs are known."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np

from eqc.engine.plan.build import make_plans, placeholder
from eqc.engine.plan.rewrites import simulated
from eqc.engine.plan.stages import CircuitPlan
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis
from eqc.ir.program import NEIGHBOURS, Program
from eqc.samples.encode import SAMPLES, Batch
from eqc.samples.neighbours import with_neighbours
from eqc.samples.trees import tree_map

T = TypeVar("T")


def on_host_plans(program: Program, batch: Batch, use: Callable[[str, CircuitPlan], T]) -> dict[str, T]:
    """`use` of each circuit's plan for a NumPy batch. Weights and real inputs are traced, and no more."""
    results: dict[str, T] = {}
    batch = batch if NEIGHBOURS in batch else with_neighbours(program, batch)

    def traced() -> None:
        def unknown(array: Any) -> Any:
            return jax.numpy.zeros(array.shape, jax.dtypes.canonicalize_dtype(array.dtype))

        params = {name: unknown(np.broadcast_to(0.0, p.shape)) for name, p in program.params.items()}
        inputs = tree_map(lambda x: unknown(x) if x.dtype.kind in "fc" else np.asarray(x), batch)
        for name, graph in program.graphs.items():
            if graph.cutoff:  # its arcs follow the positions
                inputs[NEIGHBOURS][name] = tree_map(unknown, inputs[NEIGHBOURS][name])
        sample = Axis("sample", len(batch[SAMPLES]))
        scope = Scope(simulated(program), params, inputs, sample, calls=placeholder)
        results.update({name: use(name, plan) for name, (plan, _) in make_plans(scope).items()})

    jax.eval_shape(traced)
    return results
