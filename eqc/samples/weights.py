"""Valid weights, initial weights, and which of them are frozen."""

from collections.abc import Mapping

import numpy as np

from eqc.diagnostics import EqcError
from eqc.interpret.evaluate import evaluate
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import is_static
from eqc.ir.expressions import Expr, Table
from eqc.ir.program import Param, Program, shape_of
from eqc.portable.arrays import Array
from eqc.portable.inputs import finite, valid_weights
from eqc.portable.scaling import refuse_stray_scaling
from eqc.samples.scaling import offsets_among

Weights = Mapping[str, Array]


def checked_weights(program: Program, params: Mapping[str, Array], source: object = "") -> dict[str, Array]:
    """The weights and their scaling in float64, unless traced. `source` is the file that they came from.

    Missing, unknown, misshapen, non-real and non-finite ones are refused, as an emitted module refuses them.
    """
    try:
        weights = valid_weights(params, {name: param.shape for name, param in program.params.items()})
        refuse_stray_scaling(weights, program.outputs)
        for offset in offsets_among(program, weights):
            finite(offset.key, weights[offset.key], shape_of(offset.dims(program)))
    except ValueError as error:
        help = f"the weights of '{program.name}' are: {', '.join(program.params) or 'none'}"
        raise EqcError(f"{source}: {error}" if source else str(error), help=help) from None
    return {name: np.asarray(value) if is_static(value) else value for name, value in weights.items()}


def initial_weights(program: Program, seed: int = 0) -> dict[str, Array]:
    """One draw per random table, in order of declaration, from NumPy's default generator.

    >>> import eqc
    >>> initial_weights(eqc.loads("eqc 1; param w[k in 3] = k / 2", "spec.eqc").program)
    {'w': array([0. , 0.5, 1. ])}
    """
    rng = np.random.default_rng(seed)
    weights = {}
    for param in program.params.values():
        arguments = [1.0 * per_entry(program, param, argument) for argument in param.arguments]
        if param.distribution == "constant":
            weights[param.name] = np.array(arguments[0], float)
        else:
            weights[param.name] = np.array(getattr(rng, param.distribution)(*arguments), float)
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
