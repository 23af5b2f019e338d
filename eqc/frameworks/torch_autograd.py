"""A compiled JAX function as an operation of Torch's autograd and of `torch.func`."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch

from eqc.frameworks.derivatives import Differentiable
from eqc.portable.arrays import Array


class Host(Protocol):
    """The steps of one call that need its tensors' values, which `torch.func` shows only to an operation."""

    def constants(self, arrays: Sequence[Array]) -> Any:
        """The first argument of the function and of its derivatives. The call's own arrays lead `arrays`."""

    def check(self, function: Differentiable, arrays: Sequence[Array], results: Sequence[Array]) -> None: ...


def run(function: Differentiable, host: Host, tensors: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
    """The function's results for tensors on the CPU."""
    results: tuple[torch.Tensor, ...] = _Operation.apply(function, host, *tensors)
    return results


class _Operation(torch.autograd.Function):
    @staticmethod
    def forward(*arguments: Any) -> tuple[torch.Tensor, ...]:
        function, host, *tensors = arguments
        arrays = [tensor.numpy(force=True) for tensor in tensors]
        results = [np.array(result) for result in function.compiled(host.constants(arrays), arrays)]
        host.check(function, arrays, results)
        return tuple(map(torch.from_numpy, results))

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
        context.function, context.host, *tensors = inputs
        context.save_for_backward(*tensors)
        context.save_for_forward(*tensors)
        context.set_materialize_grads(False)

    @staticmethod
    def backward(context: Any, *cotangents: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        tensors, seeds = context.saved_tensors, _given(cotangents)
        wanted = tuple(k for k, needed in enumerate(context.needs_input_grad[2:]) if needed)
        gradients = {}
        if seeds:
            pullback = context.function.pullback(wanted, tuple(seeds))
            gradients = dict(
                zip(wanted, run(pullback, context.host, [*tensors, *seeds.values()]), strict=True)
            )
        return None, None, *(gradients.get(k) for k in range(len(tensors)))

    @staticmethod
    def jvp(context: Any, *tangents: torch.Tensor | None) -> tuple[torch.Tensor, ...]:
        steps = _given(tangents[2:])
        pushforward = context.function.pushforward(tuple(steps))
        return run(pushforward, context.host, [*context.saved_tensors, *steps.values()])

    @staticmethod
    def vmap(info: Any, axes: tuple[int | None, ...], *arguments: Any) -> tuple[Any, Any]:
        """One call for each row, because each may need its own neighbour lists and method."""
        function, host, *tensors = arguments
        pairs = list(zip(tensors, axes[2:], strict=True))
        rows = [
            run(function, host, [x if axis is None else x.select(axis, row) for x, axis in pairs])
            for row in range(info.batch_size)
        ]
        return tuple(map(torch.stack, zip(*rows, strict=True))), (0,) * len(rows[0])


def _given(tensors: Sequence[torch.Tensor | None]) -> dict[int, torch.Tensor]:
    return {k: tensor for k, tensor in enumerate(tensors) if tensor is not None}
