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
    if np.dtype(dtype) == np.float32:
        single = {"f": np.float32, "c": np.complex64}
        arrays = jax.tree.map(lambda x: x.astype(single.get(x.dtype.kind, x.dtype)), arrays)
    return dict(jax.device_put(arrays))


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
