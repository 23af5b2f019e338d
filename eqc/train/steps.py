"""Taking the steps of gradient descent, many in one compiled call where the data is on the devices.

A call from Python costs as much as a small model's whole step, and no second device shares that cost.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from eqc.engine.compiling import outermost_jit
from eqc.portable.arrays import Array, namespace
from eqc.samples.encode import Batch, select
from eqc.train.problem import Problem

_MOST_STEPS_AT_ONCE = 128
_SECONDS_AT_ONCE = 0.5
"""What a call should take, going by the one before, since Ctrl-C waits for it to end."""

Minibatch = tuple[Array, Array, Array]
"""Rows of one size class, each row's share of the loss, and a random key."""


class Position(NamedTuple):
    """`moments` is the optimiser's state, and `total` the sum of the samples' losses so far.

    A loss or a step that is not finite makes `total` NaN, and leaves the weights at which that happened.
    """

    weights: Array
    moments: Any
    average: Array
    steps: Array
    total: Array


def averaged(average: Array, weights: Array, decay: float, step: Array) -> Array:
    """The moving average after this step. It forgets faster at first, so that the start is not kept."""
    kept = namespace(step).minimum(decay, step / (step + 9))
    return kept * average + (1 - kept) * weights if decay else weights


class Stepper:
    """`sizes` has the batch size of each size class."""

    def __init__(self, problem: Problem, optimiser: Any, sizes: Sequence[int]) -> None:
        self._problem, self._optimiser, self._sizes = problem, optimiser, sizes
        devices, jit = problem.devices, partial(outermost_jit, problem.spec.program)
        self._at_once = 1
        kept = problem.batch.kept_classes(problem.rows["train"]) if problem.is_traced else {}
        self._classes: dict[int, Batch] = devices.copied(kept)
        """The data on the devices. Without any, Python makes each batch and takes each step."""
        self._compiled_loop = devices.on_each(self._loop, jit)
        # The update is the same for every size class, and SOAP's takes seconds to compile.
        self._move, gradient = devices.on_each(self._moved), problem.value_and_gradient
        self._differentiate = devices.on_each(gradient, jit) if problem.is_traced else gradient

    @property
    def leg(self) -> int:
        """The steps to take before the state is fetched. Devices must agree on it, and so use no clock."""
        return self._at_once if self._problem.devices.count == 1 else _MOST_STEPS_AT_ONCE

    def through(self, at: Position, batches: Iterator[Minibatch], poll: Callable[[], None]) -> Position:
        """Take a step on each batch, unless one is not finite. The results do not depend on the timing."""
        while some := list(islice(batches, self._at_once)):
            poll()
            began = time.perf_counter()
            at = self._together(at, some) if self._classes else self._one_by_one(at, some)
            if np.isnan(at.total):
                break
            fitting = _SECONDS_AT_ONCE * len(some) / (time.perf_counter() - began)
            self._at_once = int(np.clip(fitting, 1, min(4 * self._at_once, _MOST_STEPS_AT_ONCE)))
        return at

    def _one_by_one(self, at: Position, batches: Sequence[Minibatch]) -> Any:
        for rows, shares, key in batches:
            found = self._differentiate(at.weights, self._problem.batch(rows), shares, key)
            at = self._move(at, *found, shares[0])
            if np.isnan(at.total):  # Another process may have fewer batches in this call.
                break
        return at

    def _together(self, at: Position, batches: Sequence[Minibatch]) -> Any:
        """The tables have one shape for any number of batches, so that the loop compiles once."""
        shape = (_MOST_STEPS_AT_ONCE, max(self._sizes))
        chosen, keys = np.zeros(shape[0], np.int32), np.zeros((shape[0], 2), np.uint32)
        places, shares = np.zeros(shape, np.int32), np.zeros(shape)
        for k, (rows, own_shares, key) in enumerate(batches):
            number, places[k, : len(rows)] = self._problem.batch.find(rows)
            chosen[k] = sorted(self._classes).index(number)
            shares[k, : len(rows)], keys[k] = own_shares, key
        return self._compiled_loop(at, self._classes, len(batches), chosen, places, shares, keys)

    def _loop(self, start: Position, classes: dict[int, Batch], count: Array, *tables: Array) -> Position:
        def gradient(
            examples: Batch, size: int, weights: Array, places: Array, shares: Array, key: Array
        ) -> Any:
            return self._problem.value_and_gradient(
                weights, select(examples, places[:size]), shares[:size], key
            )

        def step(at: Position) -> Position:
            chosen, places, shares, key = (table[at.steps - start.steps] for table in tables)
            value, slopes = jax.lax.switch(chosen, branches, at.weights, places, shares, key)
            return self._moved(at, value, slopes, shares[0])

        def goes_on(at: Position) -> Array:
            return (at.steps - start.steps < count) & ~jnp.isnan(at.total)

        branches = [partial(gradient, classes[number], self._sizes[number]) for number in sorted(classes)]
        return jax.lax.while_loop(goes_on, step, start)

    def _moved(self, at: Position, value: Array, gradient: Array, share: Array) -> Position:
        updates, moments = self._optimiser.update(gradient, at.moments, at.weights)
        weights, total = optax.apply_updates(at.weights, updates), at.total + value / share
        is_finite = jnp.isfinite(total) & jnp.isfinite(weights).all()
        average = averaged(at.average, weights, self._problem.spec.train.average, at.steps)
        weights, total = jnp.where(is_finite, weights, at.weights), jnp.where(is_finite, total, jnp.nan)
        return Position(weights, moments, average, at.steps + 1, total)
