"""A problem whose circuits run outside JAX: in an SDK, on a device, or under noise on the host.

JAX still differentiates the loss, as a function of the outputs and forces. Parameter shift, or the noisy
kernel, takes that gradient on to the weights. SPSA needs only the loss itself.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from eqc.backends.execution.gradients import BatchResults, circuits_of
from eqc.backends.execution.noisy_model import has_one_circuit
from eqc.backends.execution.predict import Evaluator, SdkPredictor, evaluator, samples_at_once
from eqc.backends.targets import sdk_target
from eqc.chem.forces import positions_in
from eqc.chem.units import declared_size
from eqc.data.dataset import Dataset
from eqc.diagnostics import Diagnostic, EqcError
from eqc.engine.settings import EngineSettings
from eqc.frontend.load import Spec
from eqc.portable.arrays import Array
from eqc.portable.batches import Differentiated, made_up_means
from eqc.samples.encode import Batch, select
from eqc.samples.trees import tree_leaves, tree_map
from eqc.samples.weights import Weights, frozen_entries
from eqc.train.forward import replaced
from eqc.train.problem import Problem
from eqc.train.split import PARTS, Split

_EXACT_NUDGE, _SAMPLED_NUDGE = 1e-4, 0.05
"""How far, in Å, atoms move for the gradient of a loss on forces. Shots would swamp a small difference."""


class BackendProblem(Problem):
    """Derivative targets that are not trained on are not measured either, since they cost many circuits."""

    is_traced = False

    def __init__(
        self, spec: Spec, dataset: Dataset, split: Split, settings: EngineSettings, where: SdkPredictor
    ) -> None:
        super().__init__(spec, dataset, split, settings)
        kept = [term for term in self._as_written if term.factor or not term.target.is_derivative]
        self._as_written, self.terms, self.targets = kept, kept, [term.target for term in kept]
        self.rescale(self.scaling)
        if any(target.kind == "stress" for target in self.targets):
            title = "stress can be trained on only in eqc's own engine, without noise"
            raise EqcError(title, help="leave it out with --set train.loss_weights.stress=0")
        self._where, self._rng = where, np.random.default_rng()
        self._run = replace(where, seed=self._rng).evaluator(spec.program)
        self._energy = dataset.force_output if self.trains_on_forces else None
        self._tables = [name for name, frozen in frozen_entries(spec.program).items() if not np.all(frozen)]

    def value_and_gradient(
        self, weights: Array, batch: Batch, shares: Array, key: Array
    ) -> tuple[Array, Array]:
        weights = np.asarray(weights)
        if not np.isfinite(weights).all():
            return np.nan, weights
        self._seed(*np.asarray(key).tolist())
        if self.spec.train.gradient == "spsa":
            step = self.spec.train.perturbation * self._rng.choice([-1.0, 1.0], len(weights))
            ends = (self._evaluate(self.weights.params(w), batch) for w in (weights + step, weights - step))
            after, before = (shares @ np.asarray(end["losses"]) for end in ends)
            return (after + before) / 2, (after - before) / (2 * step)
        params, rows = self.weights.params(weights), _distinct(batch)
        found = self._measured(params, select(batch, rows), self._energy, self._tables)
        value, slopes = self._loss_slopes(weights, _filled(found, batch), batch, shares)
        direct, by_results = jax.device_get(slopes)
        by_results = select(by_results, rows)
        gradient = direct + self.weights.vector(found.gradient(by_results["outputs"]))
        if self._energy:
            gradient += self._force_gradient(params, select(batch, rows), by_results["forces"], self._energy)
        return value, gradient

    def _force_gradient(self, params: Weights, batch: Batch, factors: Batch, energy: str) -> Array:
        """Of factors · forces: minus the energy's slope along the factors, by a central difference."""
        program, count = self.spec.program, len(batch["rows"])
        is_exact = not (self._where.shots or self._where.own)
        nudge = (_EXACT_NUDGE if is_exact else _SAMPLED_NUDGE) / declared_size(self.spec, "length", "length")
        largest = np.max(
            [np.abs(x).reshape(count, -1).max(axis=1, initial=0) for x in tree_leaves(factors)], 0
        )
        twice = np.tile(np.arange(count), 2)
        steps = (nudge / np.where(largest > 0, largest, 1))[twice] * np.repeat([1, -1], count)
        both = select(batch, twice)
        positions = positions_in(program, both["inputs"])
        moved = tree_map(lambda x, along: x + (steps * along.T).T, positions, select(factors, twice))
        found = self._measured(params, replaced(both, {"inputs": moved}), None, self._tables)
        return self.weights.vector(found.gradient({energy: -0.5 / steps * (largest > 0)[twice]}))

    def _measured(
        self, params: Weights, batch: Batch, energy: str | None, tables: Sequence[str]
    ) -> BatchResults:
        batch = jax.device_get(batch)
        places = list(map(self.place, batch["rows"].tolist()))
        return BatchResults.of(self._run, self.spec.program, params, batch["inputs"], places, energy, tables)

    def _seed(self, *numbers: int) -> None:
        """The shots of a step or a pass rest on its numbers alone, so that a resumed run draws the same."""
        self._rng.bit_generator.state = np.random.default_rng(numbers).bit_generator.state

    def _results(
        self, params: Weights, part: str, places: Array = slice(None), progress: bool = False
    ) -> Any:
        self._seed(self.spec.train.seed, PARTS.index(part))
        return super()._results(params, part, places, progress)

    def _evaluate(self, params: Weights, batch: Batch) -> Any:
        found = self._measured(params, select(batch, _distinct(batch)), self._energy, ())
        return self._compiled_judge(params, batch, **_filled(found, batch))

    def _chunk(self, number: int) -> int:
        return min(super()._chunk(number), samples_at_once(self.trains_on_forces))

    @cached_property
    def _compiled_judge(self) -> Any:
        return jax.jit(partial(self._judge, targets=self.targets))

    @cached_property
    def _loss_slopes(self) -> Any:
        def loss(weights: Array, results: Batch, batch: Batch, shares: Array) -> Array:
            return shares @ self._compiled_judge(self.weights.params(weights), batch, **results)["losses"]

        return jax.jit(jax.value_and_grad(loss, (0, 1)))

    def cost(self, epochs: int, passes: Sequence[str]) -> list[Diagnostic]:
        """Early stopping, or a gate that for some weights or inputs turns about fewer axes, makes it less."""
        where, settings = self._where, self.spec.train
        if where.engine_rates:
            return []
        by_positions = Differentiated(inputs=positions_in(self.spec.program, self.dataset.stored.inputs))
        plain = by_positions if self._energy else Differentiated()
        in_part = {part: self._circuits(part, plain) for part in {*passes, "train"}}
        if settings.gradient == "spsa":
            method, in_epoch = "SPSA", 2 * in_part["train"]
        else:
            method = "parameter shift"
            in_epoch = self._circuits("train", plain._replace(weights=self._tables))
            in_epoch += 2 * self._circuits("train", Differentiated(self._tables)) if self._energy else 0
        circuits = epochs * in_epoch + sum(in_part[part] for part in passes)
        each = where.shots
        if where.own and where.backend and not each:
            each = sdk_target(where.backend).default_shots(**where.own)
        shots = f"{circuits * each:,} shots" if each else "no shots: their means are exact"
        if where.own and each is None:
            shots = f"the shots that your {max(where.own)} is set to take"
        notes = [f"each epoch takes {in_epoch:,} by {method}, and the others measure the model"]
        if self._energy:
            notes.append("forces take most of them: --set train.loss_weights.forces=0 leaves those out")
        title = f"{where.backend} will run up to {circuits:,} circuits, with {shots}"
        return [Diagnostic(title, notes=tuple(notes), severity="note")]

    def _circuits(self, part: str, by: Differentiated) -> int:
        """For one pass, at weights in general position."""
        rows, size = self.rows[part], samples_at_once(bool(by.weights or by.inputs))
        counted = rows[:size] if has_one_circuit(self.spec.program) else rows
        params = self.weights.params(
            self.weights.start + np.random.default_rng(0).normal(0, 0.01, len(self.weights))
        )
        total = 0
        for chunk, batch in self.batch.chunks(counted, lambda _: size):
            inputs = select(batch["inputs"], slice(len(chunk)))
            total += circuits_of(self._dry_run(params, inputs, by, list(map(self.place, chunk.tolist()))))
        return total * len(rows) // len(counted)

    @cached_property
    def _dry_run(self) -> Evaluator:
        return evaluator(self.spec.program, made_up_means)


def _distinct(batch: Batch) -> Array:
    """The places of a batch's first rows. The others repeat them, to keep its shape, and need no circuits."""
    return np.arange(len(np.unique(batch["rows"])))


def _filled(found: BatchResults, batch: Batch) -> Batch:
    rows = np.resize(_distinct(batch), len(batch["rows"]))
    return select({"outputs": found.outputs, "forces": found.forces}, rows)
