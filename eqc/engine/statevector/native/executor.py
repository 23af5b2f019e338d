"""A plan on the native kernels, as something that JAX can call and differentiate."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from eqc.engine.derivatives import Group, Operands, Shape, simulate
from eqc.engine.memory import Footprint, usable_bytes
from eqc.engine.plan.stages import Plan, Results
from eqc.engine.statevector.native.evolution import SPARE_STATES
from eqc.engine.statevector.native.lanes import WIDTH
from eqc.engine.statevector.native.launch import Launch, choose_lane_bits, state_rows
from eqc.engine.statevector.native.records import Job, Tables
from eqc.engine.statevector.native.tape import Tape
from eqc.portable.arrays import Array

_LARGEST_MEMO = 1 << 28
_COPIES_IN_JAX = 4
_NO_TABLES = Tables(*[np.zeros(0)] * 4)


def footprint(plan: Plan) -> Footprint:
    """The kernel works on one state at a time, so only states that pass through JAX add up over a batch."""
    working = 2 + SPARE_STATES * plan.has_evolution
    return Footprint(working, _COPIES_IN_JAX * (bool(plan.initial) + plan.keeps_state))


def execute(plan: Plan, dtype: np.dtype[Any]) -> Results:
    """The kernels work in float64 whatever the type of the results."""
    tape, samples, reads = Tape(plan), plan.sample.size, plan.read_count
    numbers, initial = 2 << plan.wires, []
    if plan.initial:
        amplitudes = plan.initial.spread([plan.sample])
        initial = [jnp.stack([amplitudes.real, amplitudes.imag], axis=-1).reshape(samples, numbers)]
    job = Job(
        samples=samples,
        wires=plan.wires,
        tape_length=len(tape.rows),
        own_words=tape.words.width,
        angles=tape.angles.width,
        given=numbers * len(initial),
        reads=reads,
        taken=numbers * plan.keeps_state,
    )
    kernel = _Kernel(job, tape.rows, tape.roles, jax.dtypes.canonicalize_dtype(np.float64).type)
    words, inputs = tape.words.joined(np.int32), tape.angles.joined(kernel.real, *initial)
    if plan.mixture:
        constants = [words, plan.mixture.spread([plan.sample])]
        return Results(simulate(_OneValue(kernel), constants, [inputs])[0].astype(dtype), None)
    outputs = simulate(_ManyValues(kernel), [words], [inputs])[0].astype(dtype)
    if not plan.keeps_state:
        return Results(outputs, None)
    return Results(outputs[:, :reads], jax.lax.complex(outputs[:, reads::2], outputs[:, reads + 1 :: 2]))


@dataclass(frozen=True, eq=False)
class _Kernel:
    job: Job
    tape: Array
    roles: Array
    real: type
    """The type of the arrays that JAX holds, which in its 32-bit mode is float32."""

    def __call__(self, operands: Operands, given: dict[str, Array], wanted: dict[str, Shape]) -> Group:
        """One callback, with some of the Tables given and others wanted. `vmap` just makes more samples."""
        inputs = [*operands.inputs, *(group[0] for group in operands.directions)]
        memo = given.get("memo", wanted.get("memo"))
        job = self.job._replace(
            samples=prod(inputs[0].shape[:-1]),
            forward="outputs" in wanted,
            backward="gradients" in wanted,
            memo=0 if memo is None else memo.shape[1],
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

        return list(
            buffer_callback(callback, list(wanted.values()))(operands.constants[0], *inputs, *given.values())
        )

    def shapes(self, operands: Operands, *names: str) -> dict[str, Shape]:
        *leading, width = operands.inputs[0].shape
        widths = {"outputs": self.job.reads + self.job.taken, "gradients": width}
        return {name: Shape((*leading, widths[name]), self.real) for name in names}


@dataclass(frozen=True, eq=False)
class _ManyValues:
    kernel: _Kernel
    needs_cpu = True

    @property
    def outputs(self) -> list[Shape]:
        job = self.kernel.job
        return [Shape((job.samples, job.reads + job.taken), self.kernel.real)]

    @property
    def memo(self) -> list[Shape]:
        """Final states as the kernel lays them out. They spare a gradient its forward pass, if they fit."""
        job = self.kernel.job
        lane_bits = choose_lane_bits(job)
        together = 1 if lane_bits else WIDTH
        shape = (
            -(-job.samples // together) * together,
            2 * state_rows(job.wires, lane_bits) * WIDTH // together,
        )
        fits = 8 * prod(shape) <= min(_LARGEST_MEMO, usable_bytes() // 8)
        return [Shape(shape, self.kernel.real)] if fits else []

    def derivative(self, operands: Operands, leave_memo: bool) -> Group:
        wanted, memo = self.kernel.shapes(operands, "outputs"), self.memo[:leave_memo]
        if memo and not operands.levels:
            return self.kernel(operands, {}, wanted | {"memo": memo[0]})
        leading = operands.inputs[0].shape[:-2]
        return [*self.kernel(operands, {}, wanted), *(jnp.zeros((*leading, *m.shape)) for m in memo)]

    def gradient(self, operands: Operands) -> Group:
        given = {"weights": operands.weights[0]}
        if operands.recalls_state:
            given["memo"] = operands.memo[0]
        return self.kernel(operands, given, self.kernel.shapes(operands, "gradients"))


@dataclass(frozen=True, eq=False)
class _OneValue:
    """With one output for each sample, one pass gives its whole gradient, and so every first derivative.

    That output is a mixture of the words' values, whose weights are the second of the constants.
    """

    kernel: _Kernel
    needs_cpu = True

    @property
    def outputs(self) -> list[Shape]:
        return [Shape((self.kernel.job.samples, 1), self.kernel.real)]

    @property
    def memo(self) -> list[Shape]:
        job = self.kernel.job
        return [Shape((job.samples, job.angles + job.given), self.kernel.real)]

    def derivative(self, operands: Operands, leave_memo: bool) -> Group:
        if operands.memo and len(operands.directions) == 1:
            return [(operands.memo[0] * operands.directions[0][0]).sum(axis=-1, keepdims=True)]
        wanted = self.kernel.shapes(operands, "outputs", *["gradients"] * leave_memo)
        given = {"weights": operands.constants[1]} if leave_memo else {}
        values, *memo = self.kernel(operands, given, wanted)
        return [(values * operands.constants[1]).sum(axis=-1, keepdims=True), *memo]

    def gradient(self, operands: Operands) -> Group:
        if operands.memo and not operands.directions:
            return [operands.weights[0] * operands.memo[0]]
        given = {"weights": operands.weights[0] * operands.constants[1]}
        return self.kernel(operands, given, self.kernel.shapes(operands, "gradients"))
