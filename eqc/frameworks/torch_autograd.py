"""A compiled JAX function as an operation of Torch's autograd and of `torch.func`."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from eqc.frameworks.derivatives import TRANSPOSED, Differentiable, Places
from eqc.portable.arrays import Array

Tensors = tuple[torch.Tensor, ...]


@dataclass
class Evaluation:
    """A function, with the steps that need its tensors' values: `torch.func` shows those only in `forward`."""

    function: Differentiable
    constants: Callable[[Sequence[Array]], Any]
    """The function's first argument, from its arrays."""
    check: Callable[[Sequence[Array], Sequence[Array]], None] | None = None
    """Of the arrays and the results."""
    wanted: Places = ()
    """The tensors by which a gradient is likely to follow."""
    kept: Any = None
    """What the evaluation has kept for that gradient."""

    def __call__(self, *tensors: torch.Tensor) -> Tensors:
        """The results for tensors on the CPU."""
        results: Tensors = _Operation.apply(self, *tensors)
        return results

    def on_arrays(self, arrays: Sequence[Array]) -> list[Array]:
        constants = self.constants(arrays)
        if self.wanted:
            results, self.kept = self.function.linearised(self.wanted)(constants, arrays)
        else:
            results = self.function.compiled(constants, arrays)
        copies = [np.array(result) for result in results]
        if self.check:
            self.check(arrays, copies)
        return copies


class _Operation(torch.autograd.Function):
    @staticmethod
    def forward(*arguments: Any) -> Tensors:
        evaluation, *tensors = arguments
        return tuple(map(torch.from_numpy, evaluation.on_arrays([x.numpy(force=True) for x in tensors])))

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
        context.evaluation, *tensors = inputs
        context.save_for_backward(*tensors)
        context.save_for_forward(*tensors)
        context.set_materialize_grads(False)

    @staticmethod
    def backward(context: Any, *cotangents: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        first, tensors, seeds = context.evaluation, context.saved_tensors, _given(cotangents)
        wanted = tuple(k for k, needed in enumerate(context.needs_input_grad[1:]) if needed)
        if not seeds:
            return (None,) * (1 + len(tensors))
        # A zero for an unused result could meet an infinite derivative, so those are left out altogether.
        is_last = not torch.is_grad_enabled() and len(seeds) == len(cotangents)
        if is_last and first.kept is not None and first.wanted == wanted:
            found = Evaluation(TRANSPOSED, lambda _: first.kept)(*seeds.values())
        else:
            pullback = first.function.pullback(wanted, tuple(seeds))
            found = Evaluation(pullback, first.constants)(*tensors, *seeds.values())
        gradients = dict(zip(wanted, found, strict=True))
        return None, *map(gradients.get, range(len(tensors)))

    @staticmethod
    def jvp(context: Any, *tangents: torch.Tensor | None) -> Tensors:
        first, steps = context.evaluation, _given(tangents[1:])
        pushforward = Evaluation(first.function.pushforward(tuple(steps)), first.constants)
        return pushforward(*context.saved_tensors, *steps.values())

    @staticmethod
    def vmap(info: Any, axes: tuple[int | None, ...], *arguments: Any) -> tuple[Tensors, tuple[int, ...]]:
        """One call for each row, because each may need its own neighbour lists and method."""
        evaluation, *tensors = arguments
        plain, pairs = replace(evaluation, wanted=()), list(zip(tensors, axes[1:], strict=True))
        rows = [
            plain(*(x if axis is None else x.select(axis, row) for x, axis in pairs))
            for row in range(info.batch_size)
        ]
        return tuple(map(torch.stack, zip(*rows, strict=True))), (0,) * len(rows[0])


# Torch asks for it at every call, and working it out takes as long as a small circuit.
_Operation.forward.__signature__ = inspect.signature(_Operation.forward)  # type: ignore[attr-defined]


def _given(tensors: Sequence[torch.Tensor | None]) -> dict[int, torch.Tensor]:
    return {k: tensor for k, tensor in enumerate(tensors) if tensor is not None}
