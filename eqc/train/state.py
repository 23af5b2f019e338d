"""Everything that training needs to go on exactly where it stopped."""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from eqc.diagnostics import Diagnostic
from eqc.portable.arrays import Array


class Record(NamedTuple):
    """A row of the history. `step` counts epochs, and after them the steps of refinement."""

    stage: str
    step: int
    train_loss: float | None
    validation_loss: float | None


@dataclass
class State:
    """`weights` and `best` are vectors of the free weights; `moments` are the optimiser's own arrays."""

    weights: Array
    best: Array
    best_loss: float = inf
    best_step: int = 0
    moments: list[Array] = field(default_factory=list)
    epochs: int = 0
    refined: int = 0
    converged: bool = False
    history: list[Record] = field(default_factory=list)
    fault: Diagnostic | None = None
    """The sample and the expression at which training stopped being finite, if they were found."""

    @property
    def step(self) -> int:
        return self.epochs + self.refined

    def record(self, stage: str, train_loss: float | None, validation_loss: float | None) -> None:
        """Note the present weights' losses, and keep them if they are the best so far."""
        self.history.append(Record(stage, self.step, train_loss, validation_loss))
        if validation_loss is not None:
            self.offer(self.weights, validation_loss, self.step)

    def offer(self, weights: Array, loss: float, step: int) -> None:
        if -inf < loss < self.best_loss:
            self.best, self.best_loss, self.best_step = weights, loss, step
