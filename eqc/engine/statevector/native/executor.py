"""A plan on the native kernels, as something that JAX can call and differentiate."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from eqc.engine.derivatives import Arrays, Operands, Shape, simulate
from eqc.engine.memory import usable_bytes
from eqc.engine.plan.stages import CircuitPlan
from eqc.engine.statevector.initial import initial_state
from eqc.engine.statevector.layout import Footprint
from eqc.engine.statevector.native.lanes import WIDTH
from eqc.engine.statevector.native.launch import Launch, choose_lane_bits, state_rows
from eqc.engine.statevector.native.records import JobTables, KernelJob
from eqc.engine.statevector.native.sums import SPARE_STATES
from eqc.engine.statevector.tape import Tape
from eqc.portable.arrays import Array

_LARGEST_SAVED = 1 << 28
_COPIES_IN_JAX = 4
_NO_TABLES = JobTables(*[np.zeros(0)] * 4)


def footprint(plan: CircuitPlan) -> Footprint:
    """The kernel works on one state at a time, so only states that pass through JAX add up over a batch."""
    working = 2 + SPARE_STATES * plan.has_evolution
    return Footprint(working, _COPIES_IN_JAX * (bool(plan.initial) + bool(plan.probabilities)))


def execute(plan: CircuitPlan, dtype: np.dtype[Any]) -> tuple[Array, Array | None]:
    """The kernels work in float64 whatever the type of the results."""
    tape, samples, reads = Tape(plan), plan.sample.size, plan.read_count
    numbers, state, initial = 2 << plan.qubits, initial_state(plan), []
    if state:
        amplitudes = state.spread([plan.sample])
        initial = [jnp.stack([amplitudes.real, amplitudes.imag], axis=-1).reshape(samples, numbers)]
    job = KernelJob(
        samples=samples,
        wires=plan.qubits,
        tape_length=len(tape.rows),
        own_words=tape.words.width,
        angles=len(tape.roles),
        n_initial=numbers if state else 0,
        reads=reads,
        n_final=numbers if plan.probabilities else 0,
    )
    real = jax.dtypes.canonicalize_dtype(np.float64).type
    words, inputs = tape.words.joined(np.int32), tape.angles.joined(real, *initial)
    if tape.kept_slots is not None:
        inputs = inputs[:, np.r_[tape.kept_slots, tape.angles.width : inputs.shape[1]]]
    if plan.read_weights:
        constants = [words, plan.read_weights.spread([plan.sample])]
        (values,) = simulate(_OneValue(job, tape.rows, tape.roles, real), constants, [inputs])
        return values.astype(dtype), None
    outputs = simulate(_ManyValues(job, tape.rows, tape.roles, real), [words], [inputs])[0].astype(dtype)
    if not plan.probabilities:
        return outputs, None
    return outputs[:, :reads], jax.lax.complex(outputs[:, reads::2], outputs[:, reads + 1 :: 2])


@dataclass(frozen=True, eq=False)
class _NativeMaps:
    job: KernelJob
    tape: Array
    roles: Array
    real: type
    """The type of the arrays that JAX holds, which in its 32-bit mode is float32."""
    needs_cpu = True

    def call(self, operands: Operands, given: dict[str, Array], wanted: dict[str, Shape]) -> Arrays:
        """One callback, with some JobTables given and others wanted. `vmap` just makes more samples."""
        inputs = [*operands.inputs, *(group[0] for group in operands.directions)]
        saved = given.get("saved", wanted.get("saved"))
        job = self.job._replace(
            samples=prod(inputs[0].shape[:-1]),
            forward="outputs" in wanted,
            backward="gradients" in wanted,
            n_saved=0 if saved is None else saved.shape[1],
        )
        job = job._replace(lane_bits=choose_lane_bits(job))
        launch, count = Launch(job, self.tape, self.roles, len(inputs) - 1), len(inputs)
        names = [*given, *wanted]

        def callback(_: Any, results: Sequence[Any], *buffers: Any) -> None:
            words, *arrays = [np.asarray(buffer).ravel() for buffer in (*buffers, *results)]
            held, first = arrays, len(buffers) - 1
            if self.real is not np.float64:
                arrays = [*(a.astype(float) for a in held[:first]), *(np.zeros(len(a)) for a in held[first:])]
            tables = _NO_TABLES._replace(**dict(zip(names, arrays[count:], strict=True)))
            launch(words, tuple(arrays[:count]), tables)
            if arrays is not held:
                for result, wide in zip(held[first:], arrays[first:], strict=True):
                    result[:] = wide

        run = buffer_callback(callback, list(wanted.values()))
        return list(run(operands.constants[0], *inputs, *given.values()))

    def shapes(self, operands: Operands, name: str) -> dict[str, Shape]:
        *leading, width = operands.inputs[0].shape
        widths = {"outputs": self.job.reads + self.job.n_final, "gradients": width}
        return {name: Shape((*leading, widths[name]), self.real)}


class _ManyValues(_NativeMaps):
    """Every read, and the final state if it is wanted. A gradient is a backward pass of its own."""

    @property
    def outputs(self) -> list[Shape]:
        return [Shape((self.job.samples, self.job.reads + self.job.n_final), self.real)]

    @property
    def saved(self) -> list[Shape]:
        """Final states as the kernel lays them out. They spare a gradient its forward pass, if they fit."""
        lane_bits = choose_lane_bits(self.job)
        together = 1 if lane_bits else WIDTH
        numbers = 2 * state_rows(self.job.wires, lane_bits) * WIDTH // together
        shape = -(-self.job.samples // together) * together, numbers
        fits = 8 * prod(shape) <= min(_LARGEST_SAVED, usable_bytes() // 8)
        return [Shape(shape, self.real)] if fits else []

    def derivative(self, operands: Operands, save: bool) -> Arrays:
        wanted, saved = self.shapes(operands, "outputs"), self.saved if save else []
        if saved and not operands.levels:
            return self.call(operands, {}, wanted | {"saved": saved[0]})
        leading = operands.inputs[0].shape[:-2]
        return [*self.call(operands, {}, wanted), *(jnp.zeros((*leading, *m.shape)) for m in saved)]

    def gradient(self, operands: Operands) -> Arrays:
        given = {"weights": operands.weights[0]}
        if operands.restores_state:
            given["saved"] = operands.saved[0]
        return self.call(operands, given, self.shapes(operands, "gradients"))


class _OneValue(_NativeMaps):
    """With one output for each sample, one pass gives its whole gradient, and so every first derivative.

    That output is a weighted sum of the reads, whose weights are the second of the constants.
    """

    @property
    def outputs(self) -> list[Shape]:
        return [Shape((self.job.samples, 1), self.real)]

    @property
    def saved(self) -> list[Shape]:
        return [Shape((self.job.samples, self.job.angles + self.job.n_initial), self.real)]

    def derivative(self, operands: Operands, save: bool) -> Arrays:
        if operands.saved and len(operands.directions) == 1:
            return [(operands.saved[0] * operands.directions[0][0]).sum(axis=-1, keepdims=True)]
        wanted, given = self.shapes(operands, "outputs"), {}
        if save:
            wanted |= self.shapes(operands, "gradients")
            given = {"weights": operands.constants[1]}
        values, *saved = self.call(operands, given, wanted)
        return [(values * operands.constants[1]).sum(axis=-1, keepdims=True), *saved]

    def gradient(self, operands: Operands) -> Arrays:
        if operands.saved and not operands.directions:
            return [operands.weights[0] * operands.saved[0]]
        given = {"weights": operands.weights[0] * operands.constants[1]}
        return self.call(operands, given, self.shapes(operands, "gradients"))
