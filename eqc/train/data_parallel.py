"""Spreading each batch over devices: those of this process, or those of a whole `jax.distributed` cluster.

Every process runs the same training loop on the same data. Inside a compiled function each device picks its
own samples, and all end with the same sums, so all take the same decisions.
"""

import hashlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from eqc.diagnostics import EqcError
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, select
from eqc.train.forward import x64_mode
from eqc.train.scheduling import let_senders_finish

AXIS = "devices"

Function = Callable[..., Any]


@dataclass(frozen=True)
class Devices:
    """Those that share the work. With fewer than two, functions and arrays stay as they are."""

    members: Sequence[Any] = ()

    @property
    def count(self) -> int:
        return max(1, len(self.members))

    @cached_property
    def _mesh(self) -> Mesh:
        return Mesh(np.array(self.members), (AXIS,))

    def on_each(self, function: Function, jit: Callable[[Function], Function] = jax.jit) -> Function:
        """The function compiled, with all of its arguments whole on every device."""
        if self.count == 1:
            return jit(function)
        whole = PartitionSpec()
        mapped = jax.shard_map(function, mesh=self._mesh, in_specs=whole, out_specs=whole, check_vma=False)
        return partial(_exchange, jit(mapped))

    def copied(self, tree: Any) -> Any:
        """Arrays that every process has, put on every device."""
        if self.count == 1:
            return jax.device_put(tree)
        sharding = NamedSharding(self._mesh, PartitionSpec())
        return jax.tree.map(lambda x: jax.make_array_from_process_local_data(sharding, np.asarray(x)), tree)

    def fetched(self, tree: Any) -> Any:
        """The inverse of `copied`."""
        return jax.tree.map(lambda x: np.asarray(x.addressable_data(0) if self.count > 1 else x), tree)

    def own(self, batch: Batch) -> tuple[Batch, Array]:
        """Under `on_each`, this device's samples, and which of them are more than a repeat of the last."""
        samples = len(batch["rows"])
        each = -(-samples // self.count)
        places = jax.lax.axis_index(AXIS) * each + jnp.arange(each)
        return select(batch, jnp.minimum(places, samples - 1)), places < samples

    def by_sample(self, function: Callable[[Any, Batch], Any]) -> Callable[[Any, Batch], Any]:
        """Compile a function of weights and a batch whose results have a row for each sample."""

        def gathered(params: Any, batch: Batch) -> Any:
            results = jax.lax.all_gather(function(params, self.own(batch)[0]), AXIS, tiled=True)
            return jax.tree.map(lambda rows: rows[: len(batch["rows"])], results)

        return self.on_each(gathered if self.count > 1 else function)


def _exchange(function: Function, *arguments: Any) -> Any:
    """A failed exchange is a JaxRuntimeError at a function's first call, but a ValueError at later ones."""
    try:
        return function(*arguments)
    except ValueError as error:
        raise jax.errors.JaxRuntimeError(str(error)) from error


def _has_peers() -> bool:
    """Counting processes starts JAX's devices, which a sweep should leave to its runs."""
    return jax.distributed.is_initialized() and jax.process_count() > 1


def all_devices() -> Devices:
    if _has_peers() and jax.default_backend() == "cpu" and sys.platform == "linux":
        let_senders_finish()
    return Devices(jax.devices())


def total_of(array: Array) -> Array:
    """Under `on_each`, the sum over all devices."""
    if jax.lax.axis_size(AXIS) == 2:  # One swap, where the ring of `psum` takes four messages each way.
        return array + jax.lax.ppermute(array, AXIS, [(0, 1), (1, 0)])
    return jax.lax.psum(array, AXIS)


def summed(value: Array, gradient: Array) -> tuple[Array, Array]:
    """Under `on_each`, the sums over all devices, in one message."""
    total = total_of(jnp.append(gradient, value))
    return total[-1], total[:-1]


def is_first_process() -> bool:
    """It alone writes the run."""
    return not _has_peers() or jax.process_index() == 0


def require_one_process(what: str) -> None:
    if _has_peers():
        raise EqcError(f"{what} cannot be shared among the processes of a cluster", help="start only one")


def as_in_first_process(tree: Any) -> Any:
    """For what the host works out, which may round differently on another kind of processor."""
    with x64_mode():
        return _exchange(multihost_utils.broadcast_one_to_all, tree) if _has_peers() else tree


def require_agreement(**facts: object) -> None:
    """Wait for all processes, and insist that each has the same facts."""
    if not _has_peers():
        return
    digests = np.array([list(hashlib.sha256(repr(fact).encode()).digest()) for fact in facts.values()])
    everyone = _exchange(multihost_utils.process_allgather, digests.astype(np.uint8))
    if differing := [name for k, name in enumerate(facts) if (everyone[:, k] != everyone[0, k]).any()]:
        raise EqcError(
            f"the {len(everyone)} processes train one run together, but differ in their {differing[0]}",
            help="give all the same command and one shared folder; for a run each, give --processes 1",
        )
