"""Why training stopped being finite: the first sample whose loss or gradient is not, and the expression."""

import jax
import numpy as np

from eqc.check.explain.nonfinite import NotFinite, not_finite
from eqc.diagnostics import Diagnostic
from eqc.ir.expressions import Role
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch, select
from eqc.train.problem import Problem

_SAMPLES_AT_ONCE = 32


def fault_at(problem: Problem, weights: Array) -> Diagnostic | None:
    """None if every sample is sound at these weights, as when a step overflowed or shots did the harm."""
    params = problem.weights.params(weights)
    try:
        for part in dict.fromkeys(("train", problem.choosing_part)):
            problem.evaluate(params, part)
    except NotFinite as error:
        return error.diagnostic
    if (row := _row_without_gradient(problem, weights)) is None:
        return None
    title = f"the loss has no finite gradient for {problem.place(row)}"
    by: tuple[Role, ...] = ("param", "input") if problem.trains_on_forces else ("param",)
    sample = select(problem.dataset.batch, row)
    return not_finite(title, problem.spec.program, params, sample, by, problem.loss_span()).diagnostic


def _row_without_gradient(problem: Problem, weights: Array) -> int | None:
    train = problem.rows["train"]
    size = min(_SAMPLES_AT_ONCE, len(train))

    @jax.jit
    @jax.grad
    def gradient(weights: Array, batch: Batch) -> Array:
        return problem.losses(problem.weights.params(weights), batch).sum()

    def fails(rows: Array) -> bool:
        return not np.isfinite(gradient(weights, problem.batch(np.resize(rows, size)))).all()

    chunks = filter(fails, np.split(train, range(size, len(train), size)))
    return next((int(row) for chunk in chunks for row in chunk if fails(row)), None)
