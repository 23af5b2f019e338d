"""The two stages of training, with validation and checkpoints between their steps."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from math import isfinite
from typing import Any

from eqc.check.explain.nonfinite import NotFinite
from eqc.diagnostics import EqcError
from eqc.progress import bar
from eqc.train.budget import Budget
from eqc.train.descent import descend
from eqc.train.faults import fault_at
from eqc.train.forward import x64_mode
from eqc.train.interrupts import Interrupted, deferred_interrupt
from eqc.train.problem import Problem
from eqc.train.state import State

_SECONDS_BETWEEN_CHECKPOINTS = 2.0


def first_state(problem: Problem) -> State:
    state = State(problem.weights.start, problem.weights.start)
    if not len(problem.weights):
        raise EqcError("there is nothing to train: the spec has no weights that are not frozen")
    params = problem.weights.params(state.weights)
    try:
        # A test sample that has no result is better found now than after hours of training.
        losses = {part: float(problem.evaluate(params, part)["losses"].mean()) for part in problem.rows}
    except NotFinite as error:
        error.add("this is at the initial weights")
        raise
    state.record("start", losses["train"], losses[problem.choosing_part])
    return state


def fit(
    problem: Problem, budget: Budget, state: State, save: Callable[[State], None], progress: bool
) -> bool:
    """Train to the end, or return False as soon as the loss is not finite. Ctrl-C saves before it stops."""
    saved, recent = time.monotonic(), deque([replace(state)], maxlen=2)
    with deferred_interrupt() as poll, x64_mode():
        try:
            for loss in _stages(problem, budget, state, poll, progress):
                if not isfinite(loss) or not isfinite(state.history[-1].validation_loss or 0):
                    state.fault = fault_at(problem, state.weights)
                    # The last sound weights may not have been validated.
                    for earlier in recent:
                        state.offer(earlier.weights, problem.validation_loss(earlier.weights), earlier.step)
                    return False
                recent.append(replace(state))
                if time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS:
                    save(state)
                    saved = time.monotonic()
        except Interrupted:
            save(state)
            raise
        save(state)
    return True


def _stages(
    problem: Problem, budget: Budget, state: State, poll: Callable[[], None], shown: bool
) -> Iterator[float]:
    def record(stage: str, loss: float, validate: bool, line: Any) -> None:
        held_out = problem.validation_loss(state.weights) if validate else None
        state.record(stage, loss, held_out)
        line.set_postfix_str(f"loss {loss:.4g}, best {problem.choosing_part} {state.best_loss:.4g}", False)

    stage = problem.spec.train.optimiser
    with bar(stage, budget.epochs, state.epochs, "epoch", shown) as line:
        for loss in descend(problem, budget, state, poll):
            validate = state.epochs % budget.validate_every == 0 or state.epochs == budget.epochs
            record(stage, loss, validate, line)
            line.update()
            yield loss
    if not budget.refine:
        return
    from eqc.train.refinement import refine  # SciPy's optimisers are slow to import

    with bar("refine", budget.refine, state.refined, "step", shown) as line:
        for loss in refine(problem, budget, state, poll):
            record("refine", loss, True, line)
            line.update(state.refined - line.n)
            yield loss
