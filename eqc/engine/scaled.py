"""`apply` in the data's units, and the precision that JAX needs for it."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import jax
import numpy as np

from eqc.engine.apply import ApplyFunction, make_apply
from eqc.ir.program import Program
from eqc.portable.arrays import Array
from eqc.portable.scaling import DERIVED, OFFSET, SCALE, SHIFT
from eqc.samples.encode import Batch
from eqc.samples.scaling import as_weight, deriving, in_data_units


def allow_precision(dtype: Any) -> None:
    """float64 needs JAX's 64-bit mode, for the whole process: a caller's `jit` would round the arguments."""
    if np.dtype(dtype) == np.float64:
        jax.config.update("jax_enable_x64", True)


def make_scaled_apply(program: Program, executor: str, dtype: Any, method: str) -> ApplyFunction:
    """Like `make_apply`, but with the target scaling that training has put among the weights, if any."""
    plain, rescale = make_apply(program, executor, dtype, method), jax.jit(partial(in_data_units, program))

    @cache
    def with_derived(keys: tuple[str, ...]) -> ApplyFunction:
        return make_apply(deriving(program, keys), executor, dtype, method)

    def apply(params: Mapping[str, Array], batch: Batch) -> dict[str, Array]:
        scaling = {key: value for key, value in params.items() if key.startswith((SCALE, SHIFT, OFFSET))}
        if not scaling:
            return plain(params, batch)
        if derived := [key for key in params if key.startswith(DERIVED)]:
            weights = {**params, **{as_weight(key): value for key, value in scaling.items()}}
            outputs = with_derived((*scaling, *derived))(weights, batch)
        else:
            outputs = plain(params, batch)
        scaled = rescale(scaling, batch, outputs)
        return {name: scaled[name] for name in outputs}

    return apply
