"""A kernel on the host as the two maps of `derivatives`, and the callback that reaches it.

A kernel has a row of inputs and of `outputs` for each sample. With `weights` on the outputs, it gives their
`gradients` by the inputs. It may write its final states to `saved`, and read them from there for a gradient.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from eqc.engine.derivatives import Arrays, Operands, Shape
from eqc.engine.host_kernels import keep_thread_state
from eqc.engine.memory import usable_bytes
from eqc.portable.arrays import Array

KernelCall = Callable[[Operands, dict[str, Array], dict[str, Shape]], Arrays]
"""One callback, with some of those four tables given and others wanted. `vmap` just makes more samples."""

_LARGEST_SAVED = 1 << 28


def real_type() -> type:
    """Of the arrays that JAX holds. The kernels themselves always work in float64."""
    kind: type = jax.dtypes.canonicalize_dtype(np.float64).type
    return kind


def on_host(run: Callable[[list[Array]], None], given: Arrays, wanted: Sequence[Shape]) -> Arrays:
    """`run` gets all the arrays flat, and fills the wanted ones. In float64 they are JAX's own buffers."""

    def in_place(_: Any, results: Sequence[Any], *buffers: Any) -> None:
        keep_thread_state()
        run([np.asarray(buffer).ravel() for buffer in (*buffers, *results)])

    def on_copies(_: Any, results: Sequence[Any], *buffers: Any) -> None:
        keep_thread_state()
        held, wide = [np.asarray(x).ravel() for x in buffers], [np.zeros(shape.size) for shape in wanted]
        run([*(x.astype(float) if x.dtype.kind == "f" else x for x in held), *wide])
        for result, values in zip(results, wide, strict=True):
            np.asarray(result).ravel()[:] = values

    callback = in_place if wanted[0].dtype == np.float64 else on_copies
    return list(buffer_callback(callback, list(wanted))(*given))


@dataclass(frozen=True, eq=False)
class _KernelMaps:
    call: KernelCall
    inputs: Shape
    width: int
    """Of a row of the kernel's outputs."""
    needs_cpu = True

    def _wanted(self, operands: Operands, *names: str) -> dict[str, Shape]:
        *leading, inputs = operands.inputs[0].shape
        widths = {"outputs": self.width, "gradients": inputs}
        return {name: Shape((*leading, widths[name]), self.inputs.dtype) for name in names}


@dataclass(frozen=True, eq=False)
class ManyValues(_KernelMaps):
    """Every output. A gradient is a backward pass of its own."""

    states: tuple[int, int] | None = None
    """The shape of what the kernel can save. That spares a gradient its forward pass, if it fits."""

    @property
    def outputs(self) -> list[Shape]:
        return [Shape((self.inputs.shape[0], self.width), self.inputs.dtype)]

    @property
    def saved(self) -> list[Shape]:
        fits = self.states and 8 * prod(self.states) <= min(_LARGEST_SAVED, usable_bytes() // 8)
        return [Shape(self.states, self.inputs.dtype)] if fits else []

    def derivative(self, operands: Operands, save: bool) -> Arrays:
        wanted, saved = self._wanted(operands, "outputs"), self.saved if save else []
        if saved and not operands.levels:
            return self.call(operands, {}, wanted | {"saved": saved[0]})
        leading = operands.inputs[0].shape[:-2]
        return [*self.call(operands, {}, wanted), *(jnp.zeros((*leading, *m.shape)) for m in saved)]

    def gradient(self, operands: Operands) -> Arrays:
        given = {"weights": operands.weights[0]}
        if operands.restores_state:
            given["saved"] = operands.saved[0]
        return self.call(operands, given, self._wanted(operands, "gradients"))


class OneValue(_KernelMaps):
    """A sum of the outputs, whose weights are the last of the constants.

    One pass gives its whole gradient, and so every first derivative.
    """

    @property
    def outputs(self) -> list[Shape]:
        return [Shape((self.inputs.shape[0], 1), self.inputs.dtype)]

    @property
    def saved(self) -> list[Shape]:
        return [self.inputs]

    def derivative(self, operands: Operands, save: bool) -> Arrays:
        if operands.saved and len(operands.directions) == 1:
            return [(operands.saved[0] * operands.directions[0][0]).sum(axis=-1, keepdims=True)]
        weights = operands.constants[-1]
        given, names = ({"weights": weights}, ["outputs", "gradients"]) if save else ({}, ["outputs"])
        values, *saved = self.call(operands, given, self._wanted(operands, *names))
        return [(values * weights).sum(axis=-1, keepdims=True), *saved]

    def gradient(self, operands: Operands) -> Arrays:
        if operands.saved and not operands.directions:
            return [operands.weights[0] * operands.saved[0]]
        given = {"weights": operands.weights[0] * operands.constants[-1]}
        return self.call(operands, given, self._wanted(operands, "gradients"))
