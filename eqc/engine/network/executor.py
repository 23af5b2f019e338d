"""A plan's contractions as something that JAX can call and differentiate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from eqc.engine.derivatives import Arrays, Operands, Shape, simulate
from eqc.engine.host_kernels import arena, in_threads, thread_count
from eqc.engine.memory import usable_bytes
from eqc.engine.method import DoesNotFit
from eqc.engine.network.contractions import Contraction, SampleCircuit, contractions, sample_circuit
from eqc.engine.network.costs import cost_of, seconds_for
from eqc.engine.network.kernel import compiled
from eqc.engine.network.products import shuffle_patterns
from eqc.engine.network.tape import Tape
from eqc.engine.plan.stages import CircuitPlan
from eqc.engine.statevector.native.lanes import WIDTH
from eqc.engine.statevector.native.machine import ALIGNMENT
from eqc.portable.arrays import Array

_PATTERNS = shuffle_patterns()
_NOTHING = np.zeros((0, 0))
_WORTH_A_THREAD = 3e-4
"""Seconds."""
_SHARES_FOR_A_THREAD = 4


def execute(plan: CircuitPlan, tape: Tape) -> Array:
    """The expectations. The kernel works in float64 whatever the type of the results."""
    real = jax.dtypes.canonicalize_dtype(np.float64).type
    codes, numbers = tape.codes(), tape.numbers(real)
    is_fixed = isinstance(codes, np.ndarray) and len(codes) == 1
    runner = _Runner(tape, real, codes[0] if is_fixed else None)
    constants = [np.zeros((tape.samples, 0), np.int32) if is_fixed else codes]
    if plan.read_weights:
        return simulate(_OneValue(runner), [*constants, plan.read_weights.spread([plan.sample])], [numbers])[
            0
        ]
    return simulate(_ManyValues(runner), constants, [numbers])[0]


@dataclass(frozen=True, eq=False)
class _Runner:
    tape: Tape
    real: type
    """The type of the arrays that JAX holds, which in its 32-bit mode is float32."""
    fixed_codes: Array | None

    def call(self, operands: Operands, weights: Array | None) -> Arrays:
        """The reads, and if they have weights the gradient of their sum. `vmap` just makes more samples."""
        inputs = [*operands.inputs, *(group[0] for group in operands.directions)]
        kernel, leading = compiled(len(inputs) - 1), inputs[0].shape[:-1]
        codes = jax.numpy.broadcast_to(operands.constants[0], (*leading, operands.constants[0].shape[-1]))
        wanted = [Shape((*leading, self.tape.reads), self.real)]
        given = [] if weights is None else [weights]
        wanted += [Shape(inputs[0].shape, self.real) for _ in given]

        def callback(_: Any, results: Sequence[Any], *buffers: Any) -> None:
            codes, *arrays = map(_by_sample, buffers)
            arrays, outputs = [np.asarray(a, float) for a in arrays], list(map(_by_sample, results))
            wide = [np.zeros(output.shape) for output in outputs]
            others = (wide[0], arrays.pop(), wide[1]) if given else (wide[0], _NOTHING, _NOTHING)
            self._run(kernel, codes, tuple(arrays), others)
            for output, values in zip(outputs, wide, strict=True):
                output[:] = values

        return list(buffer_callback(callback, wanted)(codes, *inputs, *given))

    @cached_property
    def _fixed(self) -> tuple[SampleCircuit, Contraction]:
        return self._planned(self.fixed_codes)

    def _planned(self, codes: Array) -> tuple[SampleCircuit, Contraction]:
        sample = sample_circuit(self.tape, codes)
        return sample, contractions.of(sample.circuit)

    def _run(self, kernel: Callable[..., None], codes: Array, inputs: Any, others: Any) -> None:
        order, samples, usable = len(inputs) - 1, len(codes), usable_bytes()
        threads, size = thread_count(), 1
        if self.fixed_codes is not None:
            worth = samples * seconds_for(self._fixed[1]) * 3**order / _WORTH_A_THREAD
            threads = max(1, min(threads, int(worth)))
            size = samples if threads == 1 else -(-samples // (_SHARES_FOR_A_THREAD * threads))
        large: list[int] = []

        def run(first: int, room: int = usable // threads) -> None:
            sample, contraction = self._planned(codes[first]) if self.fixed_codes is None else self._fixed
            if not contraction.tables or contraction.working_bytes << order > room:
                if room < usable:
                    large.append(first)
                    return
                raise DoesNotFit(self.tape.wires, cost_of(contraction, order=order), usable, method="network")
            rows, doubles = (
                (first, min(first + size, samples)),
                2 * WIDTH * int(contraction.registers) << order,
            )
            if not order:
                others[0][rows[0] : rows[1]] = sample.values
            memory = arena.arrays([doubles + ALIGNMENT, (doubles if others[2].size else 0) + ALIGNMENT])
            listed = sample.slots, sample.listed_reads
            kernel(
                tuple(contraction.tables), contraction.kets, listed, inputs, others, rows, memory, _PATTERNS
            )

        in_threads(run, range(0, samples, size), threads)
        for first in large:  # one at a time, each with all the memory
            run(first, usable)


def _by_sample(buffer: Any) -> Array:
    array = np.asarray(buffer)
    return array.reshape(np.prod(array.shape[:-1]), array.shape[-1])


@dataclass(frozen=True, eq=False)
class _ManyValues:
    """Every read. Nothing is saved: a gradient runs each part forwards again, while it is in the cache."""

    runner: _Runner
    needs_cpu = True

    @property
    def outputs(self) -> list[Shape]:
        return [Shape((self.runner.tape.samples, self.runner.tape.reads), self.runner.real)]

    @property
    def saved(self) -> list[Shape]:
        return []

    def derivative(self, operands: Operands, save: bool) -> Arrays:
        return self.runner.call(operands, None)

    def gradient(self, operands: Operands) -> Arrays:
        return self.runner.call(operands, operands.weights[0])[1:]


class _OneValue(_ManyValues):
    """A weighted sum of the reads. One pass gives its whole gradient, and so every first derivative."""

    @property
    def outputs(self) -> list[Shape]:
        return [Shape((self.runner.tape.samples, 1), self.runner.real)]

    @property
    def saved(self) -> list[Shape]:
        return [Shape((self.runner.tape.samples, 2 * self.runner.tape.slots), self.runner.real)]

    def derivative(self, operands: Operands, save: bool) -> Arrays:
        if operands.saved and len(operands.directions) == 1:
            return [(operands.saved[0] * operands.directions[0][0]).sum(axis=-1, keepdims=True)]
        values, *saved = self.runner.call(operands, operands.constants[1] if save else None)
        return [(values * operands.constants[1]).sum(axis=-1, keepdims=True), *saved]

    def gradient(self, operands: Operands) -> Arrays:
        if operands.saved and not operands.directions:
            return [operands.weights[0] * operands.saved[0]]
        return self.runner.call(operands, operands.weights[0] * operands.constants[1])[1:]
