"""A plan's contractions as something that JAX can call and differentiate."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from eqc.engine.derivatives import Arrays, Operands, Shape, simulate
from eqc.engine.network.launch import Launch, Results
from eqc.engine.network.tape import Tape
from eqc.engine.plan.stages import CircuitPlan
from eqc.portable.arrays import Array


def execute(plan: CircuitPlan, tape: Tape) -> Array:
    """The expectations. The kernel works in float64 whatever the type of the results."""
    real = jax.dtypes.canonicalize_dtype(np.float64).type
    codes, numbers = tape.codes(), tape.numbers(real)
    fixed = codes if isinstance(codes, np.ndarray) and len(codes) == 1 else None
    own = codes if fixed is None else np.zeros((1, 0), np.int32)
    constants = [jax.numpy.broadcast_to(own, (tape.samples, own.shape[1]))]
    if not plan.read_weights:
        return simulate(_ManyValues(tape, real, fixed), constants, [numbers])[0]
    constants.append(plan.read_weights.spread([plan.sample]))
    return simulate(_OneValue(tape, real, fixed), constants, [numbers])[0]


@dataclass(frozen=True, eq=False)
class _NetworkMaps:
    tape: Tape
    real: type
    """The type of the arrays that JAX holds, which in its 32-bit mode is float32."""
    fixed_codes: Array | None
    """If all samples have the same. Otherwise their codes are the first of the constants."""
    needs_cpu = True

    def call(self, operands: Operands, weights: Array | None) -> Arrays:
        """The reads, and if they have weights the gradient of their sum. `vmap` just makes more samples."""
        inputs = [*operands.inputs, *(group[0] for group in operands.directions)]
        launch, (*leading, width) = Launch(self.tape, len(inputs) - 1), inputs[0].shape
        given, samples = [] if weights is None else [weights], prod(leading)
        wanted = [Shape((*leading, n), self.real) for n in (self.tape.reads, width)[: 1 + len(given)]]

        def by_sample(buffer: Any) -> Array:
            array = np.asarray(buffer)
            return array.reshape(samples, array.shape[-1])

        def callback(_: Any, results: Sequence[Any], codes: Any, *buffers: Any) -> None:
            arrays = [by_sample(buffer).astype(float, copy=False) for buffer in buffers]
            wide = [np.zeros((samples, shape.shape[-1])) for shape in wanted]
            tables = Results(wide[0], arrays.pop(), wide[1]) if given else Results(wide[0])
            if samples:
                launch(
                    by_sample(codes) if self.fixed_codes is None else self.fixed_codes, tuple(arrays), tables
                )
            for result, values in zip(results, wide, strict=True):
                by_sample(result)[:] = values

        return list(buffer_callback(callback, wanted)(operands.constants[0], *inputs, *given))


class _ManyValues(_NetworkMaps):
    """Every read. Nothing is saved: a gradient runs each part forwards again, while it is in the cache."""

    @property
    def outputs(self) -> list[Shape]:
        return [Shape((self.tape.samples, self.tape.reads), self.real)]

    @property
    def saved(self) -> list[Shape]:
        return []

    def derivative(self, operands: Operands, save: bool) -> Arrays:
        return self.call(operands, None)

    def gradient(self, operands: Operands) -> Arrays:
        return self.call(operands, operands.weights[0])[1:]


class _OneValue(_ManyValues):
    """A weighted sum of the reads. One pass gives its whole gradient, and so every first derivative."""

    @property
    def outputs(self) -> list[Shape]:
        return [Shape((self.tape.samples, 1), self.real)]

    @property
    def saved(self) -> list[Shape]:
        return [Shape((self.tape.samples, 2 * self.tape.slots), self.real)]

    def derivative(self, operands: Operands, save: bool) -> Arrays:
        if operands.saved and len(operands.directions) == 1:
            return [(operands.saved[0] * operands.directions[0][0]).sum(axis=-1, keepdims=True)]
        values, *saved = self.call(operands, operands.constants[1] if save else None)
        return [(values * operands.constants[1]).sum(axis=-1, keepdims=True), *saved]

    def gradient(self, operands: Operands) -> Arrays:
        if operands.saved and not operands.directions:
            return [operands.weights[0] * operands.saved[0]]
        return self.call(operands, operands.weights[0] * operands.constants[1])[1:]
