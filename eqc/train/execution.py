"""Where a training's circuits run: in eqc's engine, under its noise, or on a backend. And what that costs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from eqc.diagnostics import EqcError
from eqc.progress import tell
from eqc.samples.batches import qubit_counts
from eqc.train.descent import Budget
from eqc.train.problem import Problem

if TYPE_CHECKING:
    from eqc.backends.execution.predict import SdkPredictor

Own = Mapping[str, Any]
"""The user's estimator, sampler, device or noise model, by the option's name. No spec or run can keep one."""


def placed(problem: Problem, own: Own) -> Problem:
    """The problem as its spec wants it run, with the first weights and the scaling of this ideal one."""
    spec, dataset, settings = problem.spec, problem.dataset, problem.spec.train
    if not (settings.backend or settings.stated_noise or own):
        if settings.gradient == "spsa":
            raise EqcError("SPSA is for circuits that run on a backend", help="give --backend")
        return problem
    from eqc.backends.execution.noisy_model import traced_apply
    from eqc.engine.noisy.circuit import refuse_wide_noise
    from eqc.train.backend_problem import BackendProblem

    where, params = _predictor(problem, own), problem.weights.params(problem.weights.start)
    apply = None
    if rates := where.engine_rates:
        widths = dataset.per_sample(lambda part: {"qubits": qubit_counts(spec.program.main, part.batch)})[
            "qubits"
        ]
        refuse_wide_noise(
            widths.max(), problem.place(widths.argmax()) if spec.program.graphs else "the circuit"
        )
        apply = None if settings.gradient == "spsa" else traced_apply(spec.program, rates, params)
    if apply:
        moved = Problem(spec, dataset, problem.split, problem.settings, apply)
    else:
        moved = BackendProblem(spec, dataset, problem.split, problem.settings, where)
    moved.rescale(params)
    moved.start_from({name: params[name] for name in spec.program.params})
    return moved


def _predictor(problem: Problem, own: Own) -> "SdkPredictor":
    from eqc.backends.execution.predict import SdkPredictor

    settings, primitives = problem.spec.train, {name: x for name, x in own.items() if name != "noise"}
    noise = own.get("noise", settings.stated_noise)
    if noise is not None and primitives:
        raise EqcError(
            f"noise cannot reach your own {min(primitives)}", help="give it a noisy backend instead"
        )
    where = SdkPredictor(settings.backend, settings.shots, noise, own=primitives)
    return where if where.backend or where.engine_rates else replace(where, backend="qiskit")


def measuring_passes(problem: Problem) -> list[str]:
    """The parts that are evaluated before the first step, and again after the last."""
    return [*problem.rows, *(["train"] if problem.atomic else [])]


def tell_cost(problem: Problem, budget: Budget, before: Sequence[str], done: int = 0) -> None:
    """State what a backend will run, from passes over the parts `before` and with these epochs `done`."""
    validations = sum(map(budget.validates, range(done + 1, budget.epochs + 1)))
    passes = [*before, *[problem.choosing_part] * validations, *measuring_passes(problem)]
    tell(problem.cost(budget.epochs - done, passes))
