"""The second stage: SciPy's second-order optimisers, on one fixed set of samples.

SciPy's solvers cannot be stopped and stored, so they run in short rounds. Each starts from the weights alone,
which lets a resumed run take exactly the same steps. They run on one device.
"""

from collections.abc import Callable, Iterator
from math import prod

import jax
import numpy as np
from scipy.optimize import least_squares, minimize
from threadpoolctl import threadpool_limits

from eqc.portable.arrays import Array
from eqc.samples.encode import SAMPLES, Batch, select
from eqc.train.batches import ChunkSize
from eqc.train.data_parallel import as_in_first_process
from eqc.train.descent import Budget
from eqc.train.folder import State
from eqc.train.forward import LARGEST_CHUNK, even_chunk, x64_mode
from eqc.train.problem import Problem

Poll = Callable[[], None]
Round = Callable[[Array, int], tuple[Array, float, bool]]
"""From weights and a number of steps to new weights, their loss, and whether it can fall no further."""

_STEPS_PER_ROUND = 50
_MOST_JACOBIAN_ENTRIES = 50_000_000
_ROWS_AT_ONCE = 4096
_TOLERANCE = 1e-14
_WEAKEST_COLUMN = 1e-3


class _NoDerivative(Exception):
    """The weights at which a derivative was not finite. SciPy would crash there, or call it convergence."""


def _finite(derivative: Array, weights: Array) -> Array:
    if not np.isfinite(derivative).all():
        raise _NoDerivative(np.array(weights))
    return derivative


def refine(problem: Problem, budget: Budget, state: State, poll: Poll) -> Iterator[float]:
    """Advance the state a round at a time from its best weights, yielding the loss on the samples used."""
    rng = np.random.default_rng(problem.spec.train.seed)
    rows = np.sort(rng.permutation(problem.rows["train"])[: budget.refine_samples])
    per_sample = sum(prod(term.target.labels.shape[1:]) for term in problem.terms if term.factor)
    if problem.is_least_squares and len(rows) * per_sample * len(problem.weights) <= _MOST_JACOBIAN_ENTRIES:
        run_round = _least_squares(problem, rows, per_sample, poll)
    else:
        run_round = _quasi_newton(problem, rows, poll)
    while state.refined < budget.refine and not state.converged:
        steps = min(_STEPS_PER_ROUND, budget.refine - state.refined)
        try:
            start = state.weights if state.refined else state.best
            outcome = run_round(start, steps)
        except _NoDerivative as stopped:
            outcome = stopped.args[0], np.nan, True
        weights, loss, converged = as_in_first_process(outcome)
        state.weights, state.converged = weights, bool(converged)
        state.refined += steps
        yield float(loss)


def _even_chunks(problem: Problem, rows: Array, largest: int) -> ChunkSize:
    counts = [len(own) for own in problem.batch.by_class(rows)]
    return lambda number: even_chunk(counts[number], min(largest, problem.batch.most_at_once(number)))


def _least_squares(problem: Problem, rows: Array, per_sample: int, poll: Poll) -> Round:
    def residuals(weights: Array, batch: Batch) -> Array:
        return problem.residuals(problem.weights.params(weights), batch) / len(rows) ** 0.5

    def of_one(weights: Array, example: Batch) -> Array:
        return residuals(weights, select(example, None))[0]

    def over_rows(function: Callable[[Array, Batch], Array], largest: int) -> Callable[[Array], Array]:
        compiled, size = jax.jit(function), _even_chunks(problem, rows, largest)

        def flat(weights: Array) -> Array:
            results = []
            for chunk, batch in problem.batch.chunks(rows, size):
                with x64_mode():
                    result = np.asarray(compiled(weights, batch))[: len(chunk)]
                results.append(result.reshape(-1, *result.shape[2:]))
                poll()
            return np.concatenate(results)

        return flat

    values = over_rows(residuals, _ROWS_AT_ONCE)
    forward = over_rows(jax.jacfwd(residuals), -(-_ROWS_AT_ONCE // len(problem.weights)))
    # Samples do not interact, so reverse mode needs a pass for each residual of one sample, not of all.
    reverse = over_rows(jax.vmap(jax.jacrev(of_one), (None, 0)), -(-_ROWS_AT_ONCE // per_sample))

    def derivatives(weights: Array) -> Array:
        # Only forward mode gives NaN for a force where a weight moves a zero vector: see `eqc.ir.kinks`.
        if len(weights) < per_sample and np.isfinite(jacobian := forward(weights)).all():
            return jacobian
        return _finite(reverse(weights), weights)

    def run_round(weights: Array, steps: int) -> tuple[Array, float, bool]:
        columns = np.linalg.norm(derivatives(weights), axis=0)
        # SciPy's own x_scale="jac" would magnify the rounding in the column of a weight that has no effect.
        scales = 1 / np.maximum(columns, _WEAKEST_COLUMN * columns.max() or 1.0)
        tolerances = dict.fromkeys(("ftol", "xtol", "gtol"), _TOLERANCE)
        # Threads slow the SVD of a thin matrix down, and would make the result depend on their number.
        with threadpool_limits(1, "blas"):
            result = least_squares(
                values, weights, derivatives, x_scale=scales, max_nfev=steps + 1, **tolerances
            )
        return result.x, 2 * float(result.cost), result.status > 0

    return run_round


def _quasi_newton(problem: Problem, rows: Array, poll: Poll) -> Round:
    size, of_chunk = (
        _even_chunks(problem, rows, LARGEST_CHUNK),
        jax.jit(jax.value_and_grad(problem.total_loss)),
    )

    def value_and_gradient(weights: Array) -> tuple[float, Array]:
        value, gradient = 0.0, np.zeros(len(weights))
        for chunk, batch in problem.batch.chunks(rows, size):
            poll()
            shares = (np.arange(len(batch["inputs"][SAMPLES])) < len(chunk)) / len(rows)
            part = of_chunk(weights, batch, shares)
            value, gradient = value + float(part[0]), gradient + np.asarray(part[1])
        # A trial step may leave the domain, and the line search then comes back.
        return value, _finite(gradient, weights) if np.isfinite(value) else gradient

    def run_round(weights: Array, steps: int) -> tuple[Array, float, bool]:
        options = {"maxiter": steps, "maxcor": _STEPS_PER_ROUND, "ftol": _TOLERANCE, "gtol": _TOLERANCE}
        result = minimize(value_and_gradient, weights, jac=True, method="L-BFGS-B", options=options)
        return result.x, float(result.fun), result.nit < steps

    return run_round
