"""A compiled JAX function as an operation of Torch's autograd and of `torch.func`."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch.autograd.forward_ad import unpack_dual

from eqc.frameworks.derivatives import Differentiable, Places, transposed
from eqc.portable.arrays import Array

Tensors = tuple[torch.Tensor, ...]


@dataclass
class Evaluation:
    """A function, with the steps that need its tensors' values, which `torch.func` hides from a caller."""

    function: Differentiable
    constants: Callable[[Sequence[Array]], Any]
    """The function's first argument, from its arrays."""
    check: Callable[[Sequence[Array], Sequence[Array]], None] | None = None
    """Of the arrays and the results."""
    wanted: Places = ()
    """The tensors by which a gradient is likely to follow."""
    kept: Any = None
    """What the evaluation has kept for that gradient."""
    shortcut: Callable[[Sequence[Array]], Sequence[Array]] | None = None
    """A quicker way to the results."""

    def __call__(self, *tensors: torch.Tensor) -> Tensors:
        """The results for tensors on the CPU."""
        results: Tensors = _Operation.apply(self, *tensors)
        return results

    def unrecorded(self, tensors: Sequence[torch.Tensor]) -> Tensors:
        arrays = [tensor.numpy(force=True) for tensor in tensors]
        if self.shortcut:
            results = self.shortcut(arrays)
        elif self.wanted:
            results, self.kept = self.function.linearised(self.wanted)(self.constants(arrays), arrays)
        else:
            results = self.function.compiled(self.constants(arrays), arrays)
        copies = [np.asarray(result).copy() for result in results]
        if self.check:
            self.check(arrays, copies)
        return tuple(map(torch.from_numpy, copies))


class _Operation(torch.autograd.Function):
    @staticmethod
    def forward(*arguments: Any) -> Any:
        return arguments[0].unrecorded(arguments[1:])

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
        pullback = Evaluation(first.function.pullback(wanted, tuple(seeds)), first.constants)
        # A zero for an unused result could meet an infinite derivative, so those are left out altogether.
        if first.kept is not None and first.wanted == wanted and len(seeds) == len(cotangents):
            pullback.shortcut = lambda arrays: transposed(first.kept, arrays[-len(seeds) :])
        if pullback.shortcut and not torch.is_grad_enabled() and all(map(_is_plain, seeds.values())):
            found = pullback.unrecorded([*seeds.values()])
        else:
            found = pullback(*tensors, *seeds.values())
        gradients = dict(zip(wanted, found, strict=True))
        return None, *map(gradients.get, range(len(tensors)))

    @staticmethod
    def jvp(context: Any, *tangents: torch.Tensor | None) -> Tensors:
        first, steps = context.evaluation, _given(tangents[1:])
        first.kept = None  # a gradient must now carry tangents too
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


def _is_plain(tensor: torch.Tensor) -> bool:
    """Whether neither `torch.func` nor forward mode is following it."""
    return torch.func.debug_unwrap(tensor) is tensor and unpack_dual(tensor).tangent is None


def _given(tensors: Sequence[torch.Tensor | None]) -> dict[int, torch.Tensor]:
    return {k: tensor for k, tensor in enumerate(tensors) if tensor is not None}
