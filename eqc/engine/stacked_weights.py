"""The stacks of `plan.stacks` on a CPU, where XLA would compile a kernel for each weight's gradient."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from eqc.engine.derivatives import Arrays, Operands, Shape, simulate
from eqc.engine.plan.stacks import STACK
from eqc.interpret.scope import Value
from eqc.interpret.tensor import Tensor
from eqc.ir import expressions as ex
from eqc.ir.nodes import walk
from eqc.ir.program import Program
from eqc.portable.arrays import Array


def stacks_on_host(program: Program, params: Mapping[str, Array]) -> dict[Hashable, Value]:
    """The values of the defines that stack weights, with a gradient that one callback takes apart."""
    values = dict[Hashable, Value]()
    for name, stack in program.defines.items():
        if name.startswith(STACK):
            weights = [params[node.name] for node in walk(stack) if isinstance(node, ex.Name)]
            shape = Shape((len(weights), *weights[0].shape), weights[0].dtype)
            values[name] = Tensor(simulate(_Stacking([shape]), [], weights)[0])
    return values


@dataclass(frozen=True, eq=False)
class _Stacking:
    """A linear map, whose second derivatives are zero."""

    outputs: Sequence[Shape]
    saved = ()
    needs_cpu = True

    def derivative(self, operands: Operands, save: bool) -> Arrays:
        stack = jnp.stack([operands.inputs, *operands.directions][-1], axis=operands.levels)
        return [stack if len(operands.directions) < 2 else jnp.zeros_like(stack)]

    def gradient(self, operands: Operands) -> Arrays:
        def unstack(_: Any, results: Sequence[Any], stack: Any) -> None:
            for result, part in zip(results, np.moveaxis(np.asarray(stack), operands.levels, 0), strict=True):
                np.asarray(result)[...] = part

        if operands.directions:
            return [jnp.zeros_like(weight) for weight in operands.inputs]
        return list(
            buffer_callback(unstack, [Shape(w.shape, w.dtype) for w in operands.inputs])(*operands.weights)
        )
