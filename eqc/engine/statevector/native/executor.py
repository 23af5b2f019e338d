"""A plan on the native kernels, as something that JAX can call and differentiate."""

from functools import partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.engine.derivatives import Arrays, Operands, Shape, simulate
from eqc.engine.host_maps import ManyValues, OneValue, on_host, real_type
from eqc.engine.plan.stages import CircuitPlan
from eqc.engine.statevector.initial import initial_state
from eqc.engine.statevector.layout import Footprint
from eqc.engine.statevector.native.lanes import WIDTH
from eqc.engine.statevector.native.launch import Launch, choose_lane_bits, state_rows
from eqc.engine.statevector.native.records import JobTables, KernelJob
from eqc.engine.statevector.native.sums import SPARE_STATES
from eqc.engine.statevector.tape import Tape
from eqc.portable.arrays import Array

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
    words, inputs = tape.words.joined(np.int32), tape.angles.joined(real_type(), *initial)
    if tape.kept_slots is not None:
        inputs = inputs[:, np.r_[tape.kept_slots, tape.angles.width : inputs.shape[1]]]
    maps = partial(_call, job, tape.rows, tape.roles), Shape(inputs.shape, inputs.dtype), reads + job.n_final
    if plan.read_weights:
        constants = [words, plan.read_weights.spread([plan.sample])]
        (values,) = simulate(OneValue(*maps), constants, [inputs])
        return values.astype(dtype), None
    outputs = simulate(ManyValues(*maps, _saved_shape(job)), [words], [inputs])[0].astype(dtype)
    if not plan.probabilities:
        return outputs, None
    return outputs[:, :reads], jax.lax.complex(outputs[:, reads::2], outputs[:, reads + 1 :: 2])


def _saved_shape(job: KernelJob) -> tuple[int, int]:
    """Of the final states, as the kernel lays them out."""
    lane_bits = choose_lane_bits(job)
    together = 1 if lane_bits else WIDTH
    return -(-job.samples // together) * together, 2 * state_rows(job.wires, lane_bits) * WIDTH // together


def _call(
    job: KernelJob,
    tape: Array,
    roles: Array,
    operands: Operands,
    given: dict[str, Array],
    wanted: dict[str, Shape],
) -> Arrays:
    inputs = [*operands.inputs, *(group[0] for group in operands.directions)]
    saved = given.get("saved", wanted.get("saved"))
    job = job._replace(
        samples=prod(inputs[0].shape[:-1]),
        forward="outputs" in wanted,
        backward="gradients" in wanted,
        n_saved=0 if saved is None else saved.shape[1],
    )
    job = job._replace(lane_bits=choose_lane_bits(job))
    launch, count, names = Launch(job, tape, roles, len(inputs) - 1), 1 + len(inputs), [*given, *wanted]

    def run(flat: list[Array]) -> None:
        launch(
            flat[0], tuple(flat[1:count]), _NO_TABLES._replace(**dict(zip(names, flat[count:], strict=True)))
        )

    return on_host(run, [operands.constants[0], *inputs, *given.values()], list(wanted.values()))
