"""Between JAX's values and NumPy's: device arrays, random keys and tracers."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import jax
import numpy as np

from eqc.diagnostics import EqcError
from eqc.portable.arrays import Array


def allow_precision(dtype: Any) -> None:
    """float64 needs JAX's 64-bit mode, for the whole process: a caller's `jit` would round the arguments."""
    if np.dtype(dtype) == np.float64:
        jax.config.update("jax_enable_x64", True)


def on_device(arrays: dict[str, Any], dtype: str) -> dict[str, Any]:
    allow_precision(dtype)
    arrays = in_precision(arrays, dtype)
    # Under `jit`, putting a known array on a device would hide its values from the host.
    return arrays if is_traced(arrays) else dict(jax.device_put(arrays))


def in_precision(arrays: dict[str, Any], dtype: str) -> dict[str, Any]:
    """With the real and complex arrays of a tree in that precision."""
    wanted = {"f": np.dtype(dtype), "c": np.result_type(dtype, np.complex64)}

    def converted(array: Array) -> Array:
        own = wanted.get(array.dtype.kind, array.dtype)
        return array if array.dtype == own else array.astype(own)

    return dict(jax.tree.map(converted, arrays))


def is_traced(arrays: dict[str, Any]) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(arrays))


def known_values(tree: dict[str, Any]) -> dict[str, Any] | None:
    """The values as NumPy arrays. Outside `jit` and `vmap`, those being differentiated are known too."""
    tree = jax.tree.map(lambda x: jax.lax.stop_gradient(x) if isinstance(x, jax.core.Tracer) else x, tree)
    return None if is_traced(tree) else dict(jax.tree.map(np.asarray, tree))


def as_seed(seed: int | Array) -> int:
    """A key stands for the number in its bits, so jax.random.key(n) gives what n gives."""
    if isinstance(seed, jax.core.Tracer):
        help = "call init() outside jit and vmap; for an ensemble, stack the weights of several seeds"
        raise EqcError("NumPy draws the initial weights, so the seed cannot be traced", help=help)
    if isinstance(seed, jax.Array) and jax.numpy.issubdtype(seed.dtype, jax.dtypes.prng_key):
        seed = jax.random.key_data(seed)
    given = np.asarray(seed)
    if given.dtype == np.uint32 and given.ndim == 1:
        return int.from_bytes(given.astype(">u4").tobytes(), "big")
    if not (isinstance(seed, int) or (given.dtype.kind in "iu" and not given.ndim)) or seed < 0:
        raise EqcError(f"the seed must be a whole number from 0, or one JAX random key, not {seed!r}")
    return int(seed)


def untraced(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Those whose values are known, as NumPy arrays."""
    return {name: np.asarray(x) for name, x in arrays.items() if not isinstance(x, jax.core.Tracer)}


def with_known_integers(batch: Mapping[str, Any]) -> dict[str, Any] | None:
    """The batch with its graphs and discrete inputs in NumPy, or None if any is traced."""
    leaves, tree = jax.tree.flatten(dict(batch))
    is_integer = [jax.numpy.result_type(leaf).kind in "biu" for leaf in leaves]
    if any(isinstance(leaf, jax.core.Tracer) for leaf in compress(leaves, is_integer)):
        return None
    converted = [np.asarray(x) if known else x for x, known in zip(leaves, is_integer, strict=True)]
    return dict(jax.tree.unflatten(tree, converted))
