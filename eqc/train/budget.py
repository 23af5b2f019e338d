"""How long to train, where the spec leaves it open."""

from typing import NamedTuple

from eqc.train.problem import Problem

_EPOCHS, _FEWEST_STEPS, _VALIDATIONS = 150, 1000, 50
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

    @property
    def steps(self) -> int:
        return max(1, self.epochs * self.steps_per_epoch)


def budget_of(problem: Problem, **changes: int | None) -> Budget:
    """Keywords replace the spec's settings."""
    settings, samples = problem.spec.train.model_copy(update=changes), len(problem.rows["train"])
    batch_size = min(settings.batch_size, samples)
    steps = -(-samples // batch_size)
    epochs = max(_EPOCHS, -(-_FEWEST_STEPS // steps)) if settings.epochs is None else settings.epochs
    refine, refine_samples = settings.refine, settings.refine_samples or samples
    if refine is None:
        refine = _REFINE_STEPS
        if problem.trains_on_forces:  # each sample is worth many labels, so more steps on fewer do better
            enough = min(samples, max(100, _FORCE_SAMPLES_PER_WEIGHT * len(problem.weights)))
            refine, refine_samples = _REFINE_STEPS_WITH_FORCES, settings.refine_samples or enough
        small = len(problem.weights) <= _MOST_REFINED_WEIGHTS and refine_samples <= _MOST_REFINED_SAMPLES
        if not small or settings.epochs is not None:
            refine = 0
    if settings.shots:
        refine = 0  # Second-order steps need exact values.
    every = settings.validate_every or max(1, epochs // _VALIDATIONS)
    return Budget(epochs, batch_size, steps, every, refine, min(samples, refine_samples))
