"""The noise of finitely many measurements, in a simulation's results and in their derivatives."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import prod

import jax
import jax.numpy as jnp

from eqc.engine.plan.readout import Readout
from eqc.engine.plan.stages import CircuitPlan, LoopStage, PlanResults, RotationStage, Stage, is_on
from eqc.interpret.scope import Measurement, Request
from eqc.interpret.tensor import Axis, Tensor, combine
from eqc.portable.arrays import Array
from eqc.samples.encode import SAMPLES, Batch

SHOTS = "_shots"
"""The reserved entry of a batch that asks for noise."""


def with_shots(batch: Batch, shots: int, key: Array) -> Batch:
    """The batch, to be measured `shots` times. `key` is a JAX random key."""
    samples = len(batch[SAMPLES])
    return batch | {SHOTS: {"count": jnp.full(samples, float(shots)), "key": jax.random.split(key, samples)}}


def sampled(
    plan: CircuitPlan, readout: Readout, exact: PlanResults, request: Batch, draws: Iterator[int]
) -> Measurement:
    """Answers in which each Pauli word, and each outcome of a `probability`, has been measured on its own.

    Parameter shift gives a derivative by one gate's angle as the difference of two such estimates, whose
    variance is at most 1 / shots each. Derivatives get Gaussian noise of that size, through a term that is 0.
    `draws` numbers the random draws, so that no two circuits share one.
    """
    sample = plan.sample
    probe = jnp.concatenate([jnp.zeros((sample.size, 0)), *_probes(plan.stages, sample, ())], axis=1)

    def estimated(expectations: Array) -> Array:
        return jax.vmap(partial(_one_sample, next(draws)))(expectations, probe, request)

    each = exact.expectations if exact.columns is None else exact.expectations[:, exact.columns]
    measure = readout.measurement(replace(exact, expectations=estimated(each), columns=None))

    def answer(asked: Request) -> Tensor:
        value = measure(asked)
        if not asked.outcome:
            return value
        axes = [axis for axis in value.axes if axis is not sample]
        chances = value.pack(axes).spread([sample])
        noisy = (estimated(2 * chances.reshape(sample.size, -1) - 1) + 1) / 2
        return Tensor(noisy.reshape(chances.shape), (sample,)).unpack(*axes)

    return answer


def _one_sample(draw: int, expectations: Array, probe: Array, request: Batch) -> Array:
    shots, keys = request["count"], jax.random.split(jax.random.fold_in(request["key"], draw))
    mean = jax.lax.stop_gradient(expectations)
    estimate = 2 * jax.random.binomial(keys[0], shots, jnp.clip((1 + mean) / 2, 0, 1)) / shots - 1
    slopes = jnp.sqrt(2 / shots) * jax.random.normal(keys[1], (len(mean), len(probe)))
    return estimate + (expectations - mean) + slopes @ probe


def _probes(stages: tuple[Stage, ...], sample: Axis, loops: tuple[Axis, ...]) -> Iterator[Array]:
    """Zeros that have the derivatives of the gates' angles. One that m gates share counts √m times."""
    for stage in stages:
        if isinstance(stage, LoopStage):
            yield from _probes(stage.body, sample, (*loops, stage.axis))
        elif not stage.angles.is_static:
            angles = stage.angles
            if isinstance(stage, RotationStage):
                angles = Tensor(angles.data[..., stage.column, None], angles.axes)
            shared = [axis for axis in loops if axis not in angles.axes]
            gates = combine(lambda _, on: 1.0 * on, is_on(stage)).pack(shared)
            packed = tuple(len(gates.axes) + k for k in range(len(shared)))
            gates = Tensor(gates.data.sum(axis=packed), gates.axes)
            probe = combine(lambda _, a, m: jnp.sqrt(m) * (a - jax.lax.stop_gradient(a)), angles, gates)
            probe = probe.pack([axis for axis in probe.axes if axis is not sample])
            yield probe.reshape(prod(probe.shape)).spread([sample])
