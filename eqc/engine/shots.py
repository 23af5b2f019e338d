"""The noise of finitely many measurements, in a simulation's results and in their derivatives."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

import jax
import jax.numpy as jnp

from eqc.engine.plan import Evolve, Loop, Plan, Results, Spin, Stage, Turn
from eqc.ir.samples import SAMPLES, Batch
from eqc.ir.tensor import Array, Axis, Tensor, combine, constant

SHOTS = "_shots"
"""The reserved entry of a batch that asks for noise."""


def with_shots(batch: Batch, shots: int, key: Array) -> Batch:
    """The batch, to be measured `shots` times. `key` is a JAX random key."""
    samples = len(batch[SAMPLES])
    return batch | {SHOTS: {"count": jnp.full(samples, float(shots)), "key": jax.random.split(key, samples)}}


def sampled(plan: Plan, exact: Results, request: Batch) -> Results:
    """Each Pauli word is measured on its own, and the probabilities of outcomes all together.

    Parameter shift gives a derivative by one gate's angle as the difference of two such estimates, whose
    variance is at most 1 / shots each. Derivatives get Gaussian noise of that size, through a term that is 0.
    """
    probe = jnp.concatenate(
        [jnp.zeros((plan.sample.size, 0)), *_probes(plan.stages, plan.sample, ())], axis=1
    )
    expectations, state = jax.vmap(_one_sample)(exact.expectations, exact.state, probe, request)
    return replace(exact, expectations=expectations, state=state)


def _one_sample(
    expectations: Array, state: Array | None, probe: Array, request: Batch
) -> tuple[Array, Array]:
    shots, keys = request["count"], jax.random.split(request["key"], 3)
    mean = jax.lax.stop_gradient(expectations)
    estimate = 2 * jax.random.binomial(keys[0], shots, jnp.clip((1 + mean) / 2, 0, 1)) / shots - 1
    slopes = jnp.sqrt(2 / shots) * jax.random.normal(keys[1], (len(mean), len(probe)))
    if state is not None:
        # Noise of this size in the amplitudes gives any projector the variance p (1 - p) / shots.
        state = state + jax.random.normal(keys[2], state.shape, state.dtype) / jnp.sqrt(2 * shots)
        state = state / jnp.linalg.norm(state)
    return estimate + (expectations - mean) + slopes @ probe, state


def _probes(stages: tuple[Stage, ...], sample: Axis, loops: tuple[Axis, ...]) -> Iterator[Array]:
    """Zeros that have the derivatives of the gates' angles. One that m gates share counts √m times."""
    for stage in stages:
        if isinstance(stage, Loop):
            yield from _probes(stage.body, sample, (*loops, stage.axis))
        elif not stage.angles.is_static:
            angles = stage.angles
            if isinstance(stage, Turn):
                angles = Tensor(angles.data[..., stage.column, None], angles.axes)
            shared = [axis for axis in loops if axis not in angles.axes]
            gates = combine(lambda _, on: 1.0 * on, _is_on(stage)).pack(shared)
            gates = Tensor(
                gates.data.sum(axis=tuple(len(gates.axes) + k for k in range(len(shared)))), gates.axes
            )
            probe = combine(lambda _, a, m: jnp.sqrt(m) * (a - jax.lax.stop_gradient(a)), angles, gates)
            probe = probe.pack([axis for axis in probe.axes if axis is not sample])
            yield probe.reshape(prod(probe.shape)).spread([sample])


def _is_on(stage: Turn | Spin | Evolve) -> Tensor:
    return combine(lambda _, x, z: (x | z) != 0, stage.x, constant(0) if isinstance(stage, Spin) else stage.z)
