"""How long to train, and the first stage: epochs of minibatch gradient descent, with optax."""

from collections.abc import Callable, Iterator
from itertools import islice
from math import ceil
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from eqc.frontend.schema import TrainSection
from eqc.portable.arrays import Array
from eqc.train.folder import State
from eqc.train.forward import even_chunk
from eqc.train.problem import Problem
from eqc.train.soap import scale_by_soap, with_all_tables
from eqc.train.steps import Minibatch, Position, Stepper

_EPOCHS, _FEWEST_STEPS, _VALIDATIONS, _BATCH_SIZE = 150, 1000, 50, 128
_VALIDATIONS_IN_PATIENCE = 5
_MOST_REFINED_WEIGHTS, _MOST_REFINED_SAMPLES = 500, 2000
_REFINE_STEPS, _REFINE_STEPS_WITH_FORCES = 200, 600
_FORCE_SAMPLES_PER_WEIGHT = 3


class Budget(NamedTuple):
    epochs: int
    batch_size: int
    steps_per_epoch: int
    validate_every: int
    refine: int
    refine_samples: int
    batch_sizes: tuple[int, ...]
    """For each size class. If there are several, `batch_size` is only typical."""

    @property
    def steps(self) -> int:
        return max(1, self.epochs * self.steps_per_epoch)

    def steps_done(self, state: State) -> int:
        return state.epochs * self.steps_per_epoch + state.batches

    def validates(self, epoch: int) -> bool:
        return epoch % self.validate_every == 0 or epoch == self.epochs


def budget_of(problem: Problem, **changes: int | None) -> Budget:
    """Keywords replace the spec's settings."""
    settings, samples = problem.spec.train.model_copy(update=changes), len(problem.rows["train"])
    nodes, arcs = (int(sizes[problem.rows["train"]].sum()) for sizes in problem.dataset.sizes)
    batch_size = min(_batch_size(settings, nodes / samples), samples)
    classes = problem.batch.by_class(problem.rows["train"])
    sizes = (batch_size,) if len(classes) == 1 else tuple(_in_class(problem, settings, c) for c in classes)
    steps = sum(-(-len(rows) // size) for rows, size in zip(classes, sizes, strict=True))
    in_an_epoch = {"epochs": 1, "steps": steps, "nodes": nodes, "arcs": arcs}
    allowed = [ceil(most / in_an_epoch[name]) for name, most in settings.budget if most and in_an_epoch[name]]
    epochs = settings.epochs
    if epochs is None:
        epochs = min(allowed, default=max(_EPOCHS, -(-_FEWEST_STEPS // steps)))
    refine, refine_samples = settings.refine, settings.refine_samples or samples
    if refine is None:
        refine = _REFINE_STEPS
        if problem.trains_on_forces:  # each sample is worth many labels, so more steps on fewer do better
            enough = min(samples, max(100, _FORCE_SAMPLES_PER_WEIGHT * len(problem.weights)))
            refine, refine_samples = _REFINE_STEPS_WITH_FORCES, settings.refine_samples or enough
        small = len(problem.weights) <= _MOST_REFINED_WEIGHTS and refine_samples <= _MOST_REFINED_SAMPLES
        if not small or allowed or settings.epochs is not None:
            refine = 0
    if not problem.can_refine:
        refine = 0
    often_enough = min(epochs // _VALIDATIONS, (settings.patience or epochs) // _VALIDATIONS_IN_PATIENCE)
    every = settings.validate_every or max(1, often_enough)
    return Budget(epochs, batch_size, steps, every, refine, min(samples, refine_samples), sizes)


def _batch_size(settings: TrainSection, mean_nodes: float) -> int:
    """By nodes it is a number of pairs, so that two devices have equal shares however large the graphs."""
    if settings.batch_size or not (settings.batch_nodes and mean_nodes):
        return settings.batch_size or _BATCH_SIZE
    return 2 * max(1, int(settings.batch_nodes / mean_nodes / 2 + 0.5))


def _in_class(problem: Problem, settings: TrainSection, rows: Array) -> int:
    """The batch size in one of several size classes. It is lowered so that few repeats fill the last."""
    if not len(rows):
        return 1
    size = even_chunk(len(rows), _batch_size(settings, problem.dataset.sizes.nodes[rows].mean()))
    return min(size + size % 2, len(rows)) if settings.batch_nodes and not settings.batch_size else size


def _schedule(settings: TrainSection, rate: float, steps: int) -> Any:
    """The learning rate at each step: a linear rise during the warm-up, and then constant or a cosine."""
    rising = int(settings.warmup * steps)
    later = optax.cosine_decay_schedule(rate, steps - rising) if settings.schedule == "cosine" else rate
    if not rising:
        return later
    later = later if callable(later) else optax.constant_schedule(rate)
    return optax.join_schedules([optax.linear_schedule(rate / rising, rate, rising), later], [rising])


def make_optimiser(problem: Problem, budget: Budget, learning_rate: float) -> Any:
    settings = problem.spec.train
    rate = _schedule(settings, learning_rate, budget.steps)
    if settings.optimiser == "soap":
        optimiser = optax.chain(
            scale_by_soap(problem.weights.shapes, problem.devices.count),
            optax.add_decayed_weights(settings.weight_decay),
            optax.scale_by_learning_rate(rate),
        )
    else:
        decay = {"weight_decay": settings.weight_decay} if settings.optimiser == "adamw" else {}
        optimiser = getattr(optax, settings.optimiser)(rate, **decay)
    return optax.chain(optax.clip_by_global_norm(settings.clip), optimiser) if settings.clip else optimiser


def minibatches(problem: Problem, budget: Budget, epoch: int) -> Iterator[Minibatch]:
    """An epoch's batches: rows, each row's share of the loss, and a random key.

    They depend on the seed and the epoch alone, so a resumed run needs no generator's state. A batch is of
    one size class. The last of a class is filled up with rows that have no share, so that it compiles once.
    """
    rng = np.random.default_rng([problem.spec.train.seed, epoch])
    order = rng.permutation(problem.rows["train"])
    keys = rng.integers(2**32, size=(budget.steps_per_epoch, 2), dtype=np.uint32)
    classes = zip(problem.batch.by_class(order), budget.batch_sizes, strict=True)
    batches = [(rows[k : k + size], size) for rows, size in classes for k in range(0, len(rows), size)]
    if is_mixed := len(budget.batch_sizes) > 1:
        batches = [batches[k] for k in rng.permutation(len(batches))]
    for (rows, size), key in zip(batches, keys, strict=True):
        # Every sample has one share, or those of a class with small batches would count for more.
        among = len(order) / len(batches) if is_mixed else len(rows)
        yield np.resize(rows, size), (np.arange(size) < len(rows)) / among, key


def descend(
    problem: Problem,
    budget: Budget,
    state: State,
    poll: Callable[[], None],
    paused: Callable[[], None] = lambda: None,
) -> Iterator[float]:
    """Advance the state, yielding each epoch's mean loss. Within one, it can be saved whenever `paused`.

    If a loss or a step is not finite, it yields NaN, and the state has the weights at which that happened.
    With `train.average`, the state's weights are the average, and the optimiser's own follow its moments.
    """
    optimiser = make_optimiser(problem, budget, problem.spec.train.learning_rate)
    fresh, layout = jax.tree.flatten(jax.eval_shape(optimiser.init, state.weights))
    # Every optimiser on offer starts from zeros, and making them in JAX would compile each one.
    moments = state.moments[: len(fresh)] or [np.zeros(leaf.shape, leaf.dtype) for leaf in fresh]
    decay, devices = problem.spec.train.average, problem.devices
    weights = state.moments[-1] if state.moments[len(fresh) :] else state.weights
    steps, total = np.int64(budget.steps_done(state)), np.float64(state.total)
    at = devices.copied(Position(weights, jax.tree.unflatten(layout, moments), state.weights, steps, total))
    stepper, zero = Stepper(problem, optimiser, budget.batch_sizes), devices.copied(np.zeros(()))
    gathered = devices.on_each(with_all_tables)
    while state.epochs < budget.epochs:
        batches = islice(minibatches(problem, budget, state.epochs), state.batches, None)
        while leg := list(islice(batches, stepper.leg)):
            at = stepper.through(at, iter(leg), poll)
            ended = devices.fetched(at._replace(moments=gathered(at.moments)) if devices.count > 1 else at)
            state.weights = ended.weights if np.isnan(ended.total) else ended.average
            state.moments = jax.tree.leaves(ended.moments) + ([ended.weights] if decay else [])
            state.batches, state.total = state.batches + len(leg), float(ended.total)
            if np.isnan(ended.total) or state.batches == budget.steps_per_epoch:
                break
            paused()
        loss, at = state.total / len(problem.rows["train"]), at._replace(total=zero)
        state.epochs, state.batches, state.total = state.epochs + 1, 0, 0.0
        yield loss
