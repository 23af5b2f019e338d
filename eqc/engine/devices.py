"""Spreading a batch over several devices."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from eqc.diagnostics import EqcError
from eqc.samples.encode import SAMPLES, Batch


def shard(batch: Batch, devices: Sequence[Any] | None = None) -> Batch:
    """The batch with its samples divided evenly over the devices, or else over all that JAX sees.

    The array executor then runs each part where it lies, and only sums gradients across devices.

    >>> shard({SAMPLES: np.zeros(4)}, jax.devices()[:1])[SAMPLES].shape
    (4,)
    """
    devices, samples = devices or jax.devices(), len(batch[SAMPLES])
    if samples % len(devices):
        raise EqcError(
            f"{samples} samples cannot be divided evenly over {len(devices)} devices",
            help="choose a batch size that is a multiple of the number of devices",
        )
    sharding = NamedSharding(Mesh(np.array(devices), ("samples",)), PartitionSpec("samples"))
    return dict(jax.device_put(batch, sharding))


def following_samples(function: Callable[..., Batch], batch: Batch) -> Callable[..., Batch]:
    """On a mesh with explicit axes, leave the inside to XLA and shard the outputs like the samples."""
    shardings = [jax.typeof(array).sharding for array in jax.tree.leaves(batch)]
    explicit = [sharding for sharding in shardings if sharding.mesh.explicit_axes]
    if not explicit:
        return function
    samples = next((sharding.spec[0] for sharding in explicit if sharding.spec[0]), None)
    mesh = explicit[0].mesh
    wrapped: Callable[..., Batch] = jax.sharding.auto_axes(
        function, axes=mesh.explicit_axes, out_sharding=NamedSharding(mesh, PartitionSpec(samples))
    )
    return wrapped
