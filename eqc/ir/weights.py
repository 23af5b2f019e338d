"""Initial weights, which of them are frozen, and the target scaling that travels with them."""

from collections.abc import Mapping

import numpy as np

from eqc.ir.evaluate import evaluate
from eqc.ir.expressions import Expr, Table
from eqc.ir.program import Param, Program
from eqc.ir.scope import Scope
from eqc.ir.tensor import Array

SCALE, SHIFT = "_scale_", "_shift_"
"""With an output's name after them, the optional entries that turn it into the data's units."""


def in_data_units(params: Mapping[str, Array], outputs: Mapping[str, Array]) -> dict[str, Array]:
    return {
        name: x * params.get(SCALE + name, 1.0) + params.get(SHIFT + name, 0.0) for name, x in outputs.items()
    }


def initial_weights(program: Program, seed: int = 0) -> dict[str, Array]:
    """One draw per random table, in order of declaration, from NumPy's default generator."""
    rng = np.random.default_rng(seed)
    weights = {}
    for param in program.params.values():
        arguments = [1.0 * per_entry(program, param, argument) for argument in param.arguments]
        drawn = (
            arguments[0] if param.distribution == "constant" else getattr(rng, param.distribution)(*arguments)
        )
        weights[param.name] = np.array(drawn, float)
    return weights


def frozen_entries(program: Program) -> dict[str, Array]:
    """A mask per table, true where training must leave the entry alone."""
    return {
        param.name: per_entry(program, param, param.frozen) if param.frozen else np.zeros(param.shape, bool)
        for param in program.params.values()
    }


def per_entry(program: Program, param: Param, expr: Expr) -> Array:
    """An initial value, or a condition, spread over the whole table."""
    whole = expr if expr.type.dims else Table(param.binders, expr, type=expr.type)
    return np.broadcast_to(evaluate(whole, Scope(program, {}, {})).data, param.shape)
