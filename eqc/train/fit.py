"""The two stages of training, with validation and checkpoints between their steps."""

import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import isfinite
from typing import Any

import jax
import numpy as np

from eqc.check.nonfinite import NotFinite, not_finite
from eqc.diagnostics import Diagnostic, EqcError
from eqc.ir.expressions import Role
from eqc.portable.arrays import Array
from eqc.progress import bar, tell
from eqc.samples.encode import select
from eqc.train.descent import Budget, descend
from eqc.train.folder import State
from eqc.train.forward import x64_mode
from eqc.train.problem import Problem

_SECONDS_BETWEEN_CHECKPOINTS = 2.0
_SAMPLES_AT_ONCE = 32


def first_state(problem: Problem, progress: bool) -> State:
    state = State(problem.weights.start, problem.weights.start)
    if not len(problem.weights):
        raise EqcError("there is nothing to train: the spec has no weights that are not frozen")
    problem.refit_references(state.weights)
    params = problem.weights.params(state.weights)
    try:
        # A test sample that has no result is better found now than after hours of training.
        losses = {k: float(problem.evaluate(params, k, progress)["losses"].mean()) for k in problem.rows}
    except NotFinite as error:
        error.add("this is at the initial weights")
        raise
    state.record("start", losses["train"], losses[problem.choosing_part])
    return state


def fit(
    problem: Problem, budget: Budget, state: State, save: Callable[[State], None], progress: bool
) -> bool:
    """Train to the end, or return False as soon as the loss is not finite. Ctrl-C saves before it stops."""
    checkpoint = _checkpoints(state, save)
    # Weights from within an epoch have no row in the history, so they cannot be the best.
    recent = deque([] if state.batches else [replace(state)], maxlen=2)
    with _deferred_interrupt() as poll, x64_mode():
        try:
            for loss in _stages(problem, budget, state, poll, checkpoint, progress):
                if not isfinite(loss) or not isfinite(state.history[-1].validation_loss or 0):
                    state.fault = fault_at(problem, state.weights)
                    # The last sound weights may not have been validated.
                    for earlier in recent:
                        state.offer(earlier.weights, problem.validation_loss(earlier.weights), earlier.step)
                    return False
                recent.append(replace(state))
                checkpoint()
        except Interrupted:
            save(state)
            raise
        save(state)
    return True


def _checkpoints(state: State, save: Callable[[State], None]) -> Callable[[], None]:
    """A function that saves the state if that is due.

    A long epoch is also saved at its end, so that the folder shows each one's result as soon as it is known.
    """
    saved, was_part = time.monotonic(), False

    def checkpoint() -> None:
        nonlocal saved, was_part
        if time.monotonic() - saved > _SECONDS_BETWEEN_CHECKPOINTS or (was_part and not state.batches):
            save(state)
            saved, was_part = time.monotonic(), state.batches > 0

    return checkpoint


def _stages(
    problem: Problem,
    budget: Budget,
    state: State,
    poll: Callable[[], None],
    checkpoint: Callable[[], None],
    shown: bool,
) -> Iterator[float]:
    def record(stage: str, loss: float, validate: bool, line: Any) -> None:
        held_out = problem.validation_loss(state.weights) if validate else None
        state.record(stage, loss, held_out)
        line.set_postfix_str(f"loss {loss:.4g}, best {problem.choosing_part} {state.best_loss:.4g}", False)

    def paused() -> None:
        line.update(budget.steps_done(state) - line.n)
        checkpoint()

    stage, steps = problem.spec.train.optimiser, budget.epochs * budget.steps_per_epoch
    with bar(f"{stage} to epoch {budget.epochs}", steps, budget.steps_done(state), "batch", shown) as line:
        epochs = descend(problem, budget, state, poll, paused)
        while not _has_stalled(problem, state) and (loss := next(epochs, None)) is not None:
            record(stage, loss, budget.validates(state.epochs), line)
            line.update(budget.steps_done(state) - line.n)
            yield loss
    if state.epochs < budget.epochs and not state.refined:
        title = f"stopped early after epoch {state.epochs}: the best was epoch {state.best_step}"
        tell([Diagnostic(title, severity="note")] if shown else [])
    if not budget.refine:
        return
    from eqc.train.refinement import refine  # SciPy's optimisers are slow to import

    with bar("refine", budget.refine, state.refined, "step", shown) as line:
        for loss in refine(problem, budget, state, poll):
            record("refine", loss, True, line)
            line.update(state.refined - line.n)
            yield loss


def _has_stalled(problem: Problem, state: State) -> bool:
    """Whether descent stops early. The state alone decides, so a resumed run stops at the same epoch."""
    if not (patience := problem.spec.train.patience):
        return False
    is_validated = state.history[-1].validation_loss is not None
    return bool(state.refined) or (is_validated and state.epochs - state.best_step >= patience)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, raised between two steps."""


@contextmanager
def _deferred_interrupt() -> Iterator[Callable[[], None]]:
    """Give a function that raises Interrupted once Ctrl-C has been pressed. A second press does not wait.

    Raised at any moment, the exception could tear the state, or reach the user as an XLA error from
    inside a kernel's callback.
    """
    pressed = False

    def note(*_: object) -> None:
        nonlocal pressed
        pressed = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def poll() -> None:
        if pressed:
            raise Interrupted

    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield poll
        return
    signal.signal(signal.SIGINT, note)
    try:
        yield poll
    except jax.errors.JaxRuntimeError:
        poll()  # In a cluster, the same Ctrl-C may have stopped another process a step earlier.
        raise
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    poll()


def fault_at(problem: Problem, weights: Array) -> Diagnostic | None:
    """None if every sample is sound at these weights, as when a step overflowed or shots did the harm."""
    if not problem.is_traced:  # Its own errors name the sample, and a search would cost circuits.
        return None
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
    sample = select(problem.dataset.stored.inputs, row)
    return not_finite(title, problem.spec.program, params, sample, by, problem.loss_span()).diagnostic


def _row_without_gradient(problem: Problem, weights: Array) -> int | None:
    train, gradient = problem.rows["train"], jax.jit(jax.grad(problem.total_loss))

    def size(number: int) -> int:
        return min(_SAMPLES_AT_ONCE, len(train), problem.batch.most_at_once(number))

    def fails(rows: Array) -> bool:
        count = size(problem.batch.classes[rows[0]])
        return not np.isfinite(gradient(weights, problem.batch(np.resize(rows, count)), np.ones(count))).all()

    chunks = filter(fails, (chunk for chunk, _ in problem.batch.chunks(train, size)))
    return next((int(row) for chunk in chunks for row in chunk if fails(row[None])), None)
