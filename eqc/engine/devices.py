"""Spreading a batch over several devices."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from eqc.diagnostics import EqcError
from eqc.ir.samples import SAMPLES, Batch


def shard(batch: Batch, devices: Sequence[Any] | None = None) -> Batch:
    """The batch with its samples divided evenly over the devices, or else over all that JAX sees.

    The array executor then runs each part where it lies, and only sums gradients across devices.
    """
    devices, samples = devices or jax.devices(), len(batch[SAMPLES])
    if samples % len(devices):
        raise EqcError(
            f"{samples} samples cannot be divided evenly over {len(devices)} devices",
            help="choose a batch size that is a multiple of the number of devices",
        )
    sharding = NamedSharding(Mesh(np.array(devices), ("samples",)), PartitionSpec("samples"))
    return dict(jax.device_put(batch, sharding))
