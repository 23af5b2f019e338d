"""A plan on the native kernels, as something that JAX can call and differentiate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from eqc.engine.derivatives import Group, Operands, simulate
from eqc.engine.memory import Footprint, usable_bytes
from eqc.engine.native.evolution import SPARE_STATES
from eqc.engine.native.lanes import WIDTH
from eqc.engine.native.launch import Launch, choose_lane_bits, state_rows
from eqc.engine.native.records import Job
from eqc.engine.native.tape import Tape
from eqc.engine.plan import Plan, Results
from eqc.ir.tensor import Array

_LARGEST_MEMO = 1 << 28
_COPIES_IN_JAX = 4
_NOTHING = np.zeros(0)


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
        lane_bits=0,
        backward=0,
        memo=0,
        shared=0,
    )
    words, inputs = tape.words.joined(np.int32), tape.angles.joined(np.float64, *initial)
    (outputs,) = simulate(_Simulation(job, tape.rows, tape.roles), [words], [inputs])
    outputs = outputs.astype(dtype)
    state = jax.lax.complex(outputs[:, reads::2], outputs[:, reads + 1 :: 2]) if plan.keeps_state else None
    return Results(outputs[:, :reads], state)


@dataclass(frozen=True, eq=False)
class _Simulation:
    job: Job
    tape: Array
    roles: Array

    @property
    def outputs(self) -> Sequence[jax.ShapeDtypeStruct]:
        return [jax.ShapeDtypeStruct((self.job.samples, self.job.reads + self.job.taken), np.float64)]

    @property
    def memo(self) -> Sequence[jax.ShapeDtypeStruct]:
        """Final states as the kernel lays them out. They spare a gradient its forward pass, if they fit."""
        lane_bits = choose_lane_bits(self.job, self.tape)
        shape = self.job.samples, 2 * WIDTH * state_rows(self.job.wires, lane_bits)
        if not lane_bits:
            shape = -(-shape[0] // WIDTH) * WIDTH, shape[1] // WIDTH
        fits = 8 * prod(shape) <= min(_LARGEST_MEMO, usable_bytes() // 8)
        return [jax.ShapeDtypeStruct(shape, np.float64)] if fits else []

    def derivative(self, operands: Operands, leave_memo: bool) -> Group:
        leading = operands.inputs[0].shape[:-2]
        outputs, *memo = [
            jax.ShapeDtypeStruct(leading + s.shape, s.dtype) for s in (*self.outputs, *self.memo[:leave_memo])
        ]
        if leading:  # nothing reads a memo under vmap
            return [*self._call(operands, [outputs], 0), *(jnp.zeros(m.shape) for m in memo)]
        return self._call(operands, [outputs, *memo], memo[0].shape[1] if memo else 0)

    def gradient(self, operands: Operands) -> Group:
        operands = replace(operands, memo=[]) if operands.levels else operands
        result = jax.ShapeDtypeStruct(operands.inputs[0].shape, np.float64)
        return self._call(operands, [result], operands.memo[0].shape[1] if operands.memo else 0)

    def _call(self, operands: Operands, results: list[jax.ShapeDtypeStruct], memo: int) -> Group:
        """One callback into the kernel. Axes added by `vmap` just make more samples."""
        order, backward = len(operands.directions), len(operands.weights)
        job = self.job._replace(samples=prod(operands.inputs[0].shape[:-1]), backward=backward, memo=memo)
        launch = Launch(
            job._replace(lane_bits=choose_lane_bits(job, self.tape)), self.tape, self.roles, order
        )

        def callback(_: Any, outputs: Sequence[Any], *buffers: Any) -> None:
            words, *arrays = (np.asarray(buffer).ravel() for buffer in (*buffers, *outputs))
            result, weights = arrays[len(buffers) - 1], arrays[order + 1] if backward else _NOTHING
            kept = arrays[-1 - backward] if memo else _NOTHING
            launch(words, arrays[: order + 1], weights, kept, result)

        directions = [group[0] for group in operands.directions]
        given = [*operands.constants, *operands.inputs, *directions, *operands.weights, *operands.memo]
        return list(buffer_callback(callback, results)(*given))
