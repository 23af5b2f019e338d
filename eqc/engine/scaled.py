"""A trained model's function, in the units of its data."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import jax

from eqc.engine.apply import ApplyFunction, make_apply
from eqc.ir.program import Program
from eqc.portable.arrays import Array
from eqc.portable.scaling import DERIVED, OFFSET, SCALE, SHIFT
from eqc.samples.encode import Batch
from eqc.samples.scaling import as_weight, deriving, in_data_units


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
