"""A batch whose samples need different methods.

Under `jit`, which sample is where is not known, so they run one after another, each through a switch. Each
method sees its samples with no more padding than the largest of them needs.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp

from eqc.engine.structure import GROUPS, STRUCTURE
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis
from eqc.ir.program import PRESENT, Program
from eqc.portable.arrays import Array
from eqc.samples.batches import cropped
from eqc.samples.encode import SAMPLES, Batch, select

Outputs = dict[str, Array]


def in_groups(program: Program, outputs_of: Callable[[Batch], Outputs], batch: Batch) -> Outputs:
    whole = Scope(program, {}, batch, Axis("sample", len(batch[SAMPLES])))

    def by(method: str, sample: Batch) -> Outputs:
        group = sample[STRUCTURE][GROUPS][method]
        lengths = {name: sizes.shape[2:] for name, sizes in group["lengths"].items()}
        own = cropped(program, sample, lengths) | {STRUCTURE: group[STRUCTURE]}
        for name in program.graphs:
            # Under `vmap` every branch runs, and another's sample is then an empty graph.
            for part in (own[name]["nodes"], own[name]["edges"]):
                part[PRESENT] &= group["member"][:, None]
        return {name: padded(name, value[0]) for name, value in outputs_of(own).items()}

    def padded(name: str, value: Array) -> Array:
        lengths = [whole.padded_size(dim) for dim in program.outputs[name].dims]
        zeros = jnp.zeros((*lengths, *value.shape[len(lengths) :]), value.dtype)
        return jax.lax.dynamic_update_slice(zeros, value, (0,) * value.ndim)

    def one(sample: Batch) -> Outputs:
        groups = sample[STRUCTURE][GROUPS]
        chosen = jnp.argmax(jnp.stack([group["member"] for group in groups.values()]))
        outputs: Outputs = jax.lax.switch(
            chosen, [partial(by, name) for name in groups], select(sample, None)
        )
        return outputs

    return dict(jax.lax.map(jax.checkpoint(one), batch))
