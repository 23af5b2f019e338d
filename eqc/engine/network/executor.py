"""A plan's contractions as something that JAX can call and differentiate."""

from functools import partial
from math import prod

import jax.numpy as jnp
import numpy as np

from eqc.engine.derivatives import Arrays, Operands, Shape, simulate
from eqc.engine.host_maps import ManyValues, OneValue, on_host, real_type
from eqc.engine.network.launch import Launch, Results
from eqc.engine.network.tape import Tape
from eqc.engine.plan.stages import CircuitPlan
from eqc.portable.arrays import Array


def execute(plan: CircuitPlan, tape: Tape) -> Array:
    """The expectations. Nothing is saved: a gradient runs each part again, while it is in the cache."""
    codes, numbers = tape.codes(), tape.numbers(real_type())
    fixed = codes if isinstance(codes, np.ndarray) and len(codes) == 1 else None
    own = codes if fixed is None else np.zeros((1, 0), np.int32)
    constants = [jnp.broadcast_to(own, (tape.samples, own.shape[1]))]
    constants += [plan.read_weights.spread([plan.sample])] if plan.read_weights else []
    maps = OneValue if plan.read_weights else ManyValues
    simulation = maps(partial(_call, tape, fixed), Shape(numbers.shape, numbers.dtype), tape.reads)
    return simulate(simulation, constants, [numbers])[0]


def _call(
    tape: Tape, fixed: Array | None, operands: Operands, given: dict[str, Array], wanted: dict[str, Shape]
) -> Arrays:
    """The codes are `fixed` if all samples have the same, and otherwise the first of the constants."""
    inputs = [*operands.inputs, *(group[0] for group in operands.directions)]
    launch, samples = Launch(tape, len(inputs) - 1), prod(inputs[0].shape[:-1])
    names = [*given, *wanted]

    def run(flat: list[Array]) -> None:
        if not samples:
            return
        codes, *arrays = (array.reshape(samples, len(array) // samples) for array in flat)
        tables = dict(zip(names, arrays[len(inputs) :], strict=True))
        tables.setdefault("outputs", np.zeros((samples, tape.reads)))
        for name in wanted:
            tables[name].fill(0)
        launch(codes if fixed is None else fixed, tuple(arrays[: len(inputs)]), Results(**tables))

    return on_host(run, [operands.constants[0], *inputs, *given.values()], list(wanted.values()))
