"""A spec and its data, made ready for any optimiser: the split, the free weights and the loss."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.check.nonfinite import NotFinite, first_not_finite, require_finite
from eqc.data.audit import audit
from eqc.data.dataset import Dataset
from eqc.diagnostics import Diagnostic, Span
from eqc.engine.apply import ApplyFunction
from eqc.engine.settings import EngineSettings
from eqc.engine.shots import with_shots
from eqc.frontend.load import Spec
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis, Tensor
from eqc.ir.expressions import Expr
from eqc.portable.arrays import Array
from eqc.portable.scaling import OFFSET
from eqc.progress import bar
from eqc.samples.encode import SAMPLES, Batch, select
from eqc.samples.ragged import any_in_sample, as_stored, spans, taken
from eqc.samples.trees import tree_map
from eqc.samples.weights import Weights, initial_weights
from eqc.train.batches import Batches
from eqc.train.comparison import Comparison, Scoring, compare, scorings
from eqc.train.data_parallel import Devices, summed
from eqc.train.forward import LARGEST_CHUNK, even_chunk, outputs_and_forces
from eqc.train.free_weights import FreeWeights
from eqc.train.losses import LossTerm, loss_terms, minimised, per_sample, relative, require_something_to_fit
from eqc.train.metrics import part_metrics
from eqc.train.scaling.atomic import atomic_scaling
from eqc.train.scaling.fitting import fit_scaling, without_offsets
from eqc.train.split import PARTS, Split
from eqc.train.targets import Target, targets_of

_SMALLEST_CHUNK, _USUAL_PASSES, _EVALUATING_PASSES = 32, 150, 4
_MEMORY_WITH_FORCES = 4
"""Times that of outputs alone, since a derivative keeps every intermediate array."""
_MINIMISED = "_minimised"


class Problem:
    """`rows` says which samples are in each part, and `batch` gives their inputs and labels."""

    is_traced = True
    """Whether JAX can trace its losses. If not, gradients come only from `value_and_gradient`."""
    devices = Devices()
    """Those that share each batch. They are set before anything is evaluated."""

    def __init__(
        self,
        spec: Spec,
        dataset: Dataset,
        split: Split,
        settings: EngineSettings,
        apply: ApplyFunction | None = None,
    ) -> None:
        self.spec, self.dataset, self.settings = spec, dataset, settings
        self._apply = apply or settings.apply_function(spec.program)
        self.split, self.parts = split, split.parts
        self.rows = {part: np.flatnonzero(self.parts == part) for part in PARTS if part in self.parts}
        self.targets = targets_of(spec.program, dataset)
        self.terms = loss_terms(spec, self.targets)
        self._minimised = minimised(spec)
        self.atomic = atomic_scaling(spec, dataset, {t.name: t for t in self.targets}, self.rows["train"])
        require_something_to_fit(spec, dataset, self.terms, self.atomic.output if self.atomic else None)
        if self.atomic and self.atomic.output in self._trained:
            self.atomic.refuse_intensive_energies(dataset.name)
        self._as_written, self._initial = self.terms, initial_weights(spec.program, spec.train.seed)
        self.rescale(self._fit_scaling())

    @cached_property
    def batch(self) -> Batches:
        """`batch(rows)` has those `rows`, their `inputs`, and by target, `labels` and which are `counted`."""
        epochs, refine = self.spec.train.epochs, self.spec.train.refine or 0
        usual = min(_USUAL_PASSES, round(self.spec.train.budget.epochs or _USUAL_PASSES))
        passes = 2 + refine + (usual if epochs is None else epochs)  # the first and last measure it
        return self._batches(passes)

    @cached_property
    def _evaluation_batches(self) -> Batches:
        """A small set with forces is evaluated in one class, since each takes seconds to compile."""
        if self.is_traced and self._evaluates_forces and self.batch.members[1:]:
            few = self._batches(_EVALUATING_PASSES)
            return self.batch if few.members[1:] else few
        return self.batch

    def _batches(self, passes: int) -> Batches:
        labels = {
            "rows": np.arange(len(self.dataset)),
            "labels": {target.name: target.labels for target in self.targets},
            "counted": {target.name: target.counted for target in self.targets},
        }
        return Batches(self.spec.program, self.dataset, self.settings.method, labels, passes)

    def start_from(self, tables: Weights) -> None:
        self._initial = dict(tables)
        self.weights = FreeWeights(self.spec.program, self._initial, self.scaling)

    def rescale(self, params: Weights) -> None:
        """Use the target scaling among these weights. A resumed run keeps the one that it began with."""
        program, train = self.spec.program, self.rows["train"]
        self.scaling = {key: value for key, value in params.items() if key not in program.params}
        self.weights = FreeWeights(program, self._initial, self.scaling)
        offsets = {key: value for key, value in self.scaling.items() if key.startswith(OFFSET)}

        def in_proportion(term: LossTerm) -> LossTerm:
            if self.atomic and term.target.name in self.atomic.per_atom:
                return replace(term, unit=self.atomic.scale, per_atom=self.atomic.per_atom[term.target.name])
            target = term.target
            # The spread of a million components is as good as that of all.
            rows = train[:: len(spans(taken(target.labels, train)))] if target.is_derivative else train
            rest = labels = target.labels[rows]
            if offsets and target.kind == "values":
                rest = without_offsets(program, offsets, target.name, labels, self.training_inputs)
            return relative(term, labels, rest[target.counted[rows]])

        if self.spec.train.scaling != "none":
            self.terms = list(map(in_proportion, self._as_written))

    def refit_references(self, weights: Array) -> None:
        """Let a force field's reference energies take up what they can of its errors at these weights."""
        if self.atomic and len(self.atomic.refitted_on):
            results = self._results(self.weights.params(weights), "train", self.atomic.refitted_on)
            energies = results["outputs"][self.atomic.output]
            if np.isfinite(energies).all():
                self.scaling.update(self.atomic.refitted(self.scaling, energies))

    @property
    def _trained(self) -> dict[str, LossTerm]:
        """By target, the terms whose weight is not 0."""
        return {term.target.name: term for term in self.terms if term.factor}

    @property
    def is_least_squares(self) -> bool:
        return not self._minimised and all(term.form == "mse" for term in self._trained.values())

    @property
    def can_refine(self) -> bool:
        return self.is_traced and not self.spec.train.shots

    @property
    def trains_on_forces(self) -> bool:
        return any(term.target.is_derivative for term in self._trained.values())

    def warnings(self) -> Iterator[Diagnostic]:
        yield from audit(self.spec, self.dataset, self.parts)
        if self.dataset.split is not None and self.spec.train.split.is_drawn:
            yield Diagnostic(
                f"the split is drawn anew, so that of {self.dataset.name} is not used", severity="note"
            )
        for name, term in self._trained.items():
            if not any_in_sample(term.target.counted)[self.rows["train"]].any():
                heading = self.spec.headings.get(name, name)
                yield Diagnostic(f"no training sample has a label for '{heading}'", severity="warning")
        if self.atomic and (unseen := self.atomic.unseen):
            title = (
                f"no training sample has {' or '.join(unseen)}, so predictions for such atoms mean nothing"
            )
            yield Diagnostic(title, severity="warning")
        if self.atomic and (stray := self.atomic.stray_lone_atom) is not None:
            place = self.place(self.rows["train"][stray])
            title = f"{place}: atoms of this element with no neighbour inside the cutoff differ in energy"
            help = "their mean is taken for a lone atom's; keep only the isolated atom in its ground state"
            yield Diagnostic(title, help=help, severity="warning")
        if self.spec.train.refine and not self.can_refine:
            title = "train.refine is left out, because it needs exact derivatives from JAX, without shots"
            yield Diagnostic(title, severity="note")

    def cost(self, epochs: int, passes: Sequence[str]) -> list[Diagnostic]:
        """What to say before that many epochs, and passes over these parts. The engine's are free."""
        return []

    def losses(self, params: Weights, batch: Batch, key: Array | None = None) -> Array:
        """Each sample's loss. With a random key, it has the shot noise that the spec asks for."""
        return self._compare(params, self._with_shots(batch, key), self.trains_on_forces)["losses"]

    def _with_shots(self, batch: Batch, key: Array | None) -> Batch:
        if not (shots := self.spec.train.shots) or key is None:
            return batch
        return batch | {"inputs": with_shots(batch["inputs"], shots, key)}

    def total_loss(self, weights: Array, batch: Batch, shares: Array, key: Array | None = None) -> Array:
        """At a vector of the free weights, the sum of each sample's loss times its share."""
        return shares @ self.losses(self.weights.params(weights), batch, key)

    def value_and_gradient(self, weights: Array, batch: Batch, shares: Array, key: Array) -> Any:
        """Of `total_loss`. With several `devices`, it must run under their `on_each`."""
        if self.devices.count == 1:
            return jax.value_and_grad(self.total_loss)(weights, batch, shares, key)
        own, is_real = self.devices.own(self._with_shots(batch, key) | {"shares": shares})
        return summed(*jax.value_and_grad(self.total_loss)(weights, own, own["shares"] * is_real))

    def residuals(self, params: Weights, batch: Batch) -> Array:
        """In a least-squares problem, a row per sample whose squares add up to its loss."""
        predicted = self._compare(params, batch, self.trains_on_forces)["predicted"]
        inputs, labels, counted = batch["inputs"], batch["labels"], batch["counted"]
        rows = [t.residuals(predicted[k], labels[k], counted[k], inputs) for k, t in self._trained.items()]
        return jnp.concatenate(rows, axis=1)

    def evaluate(self, params: Weights, part: str, progress: bool = False) -> dict[str, Any]:
        """For each sample of a part: its `losses`, and by name, `predicted` and `outputs`.

        Those over a graph are `Ragged`, as the labels are.
        """
        results: dict[str, Any] = self._results(params, part, progress=progress)
        reported = results if self._minimised else results | {"outputs": {}}
        if (position := first_not_finite(reported)) is not None:
            raise self._fault(params, self.rows[part][position], select(results, [position]))
        return results

    def _results(
        self, params: Weights, part: str, places: Array = slice(None), progress: bool = False
    ) -> Any:
        evaluate, rows = partial(self._evaluate, params), self.rows[part][places]
        with bar(f"evaluate {part}", len(rows), 0, "sample", progress, delayed=True) as line:
            return self._evaluation_batches.map(evaluate, rows, self._chunk, self._as_stored, line.update)

    def _as_stored(self, results: Batch, inputs: Batch) -> Batch:
        outputs, dims = (
            self.spec.program.outputs,
            {t.name: getattr(t.labels, "dims", ()) for t in self.targets},
        )
        return results | {
            "outputs": {k: as_stored(x, outputs[k].dims, inputs) for k, x in results["outputs"].items()},
            "predicted": {k: as_stored(x, dims[k], inputs) for k, x in results["predicted"].items()},
        }

    def _fault(self, params: Weights, row: int, results: Mapping[str, Any]) -> NotFinite:
        """The error for one sample, whose results as a batch of one are not all finite."""
        program, batch, place = self.spec.program, select(self.dataset.stored.inputs, [row]), self.place(row)
        forces = {t.name: results["predicted"][t.name] for t in self.targets if t.kind == "forces"}
        try:
            require_finite(program, params, batch, results["outputs"], forces, lambda _: place)
        except NotFinite as error:
            return error
        failed = [name for name, share in results["shares"].items() if not np.isfinite(share).all()]
        title, span = f"the loss is not finite for {place}", self.loss_span(failed)
        return NotFinite(title, span, "this is not finite there" if span else "it overflows")

    def loss_span(self, names: Collection[str] = ()) -> Span | None:
        """Where the spec writes an expression for the loss, or for these shares of it."""
        forms = {name: term.form for name, term in self._trained.items()}
        chosen = [forms.get(name, self._minimised) for name in names or [*forms, _MINIMISED]]
        return next((form.span for form in chosen if isinstance(form, Expr)), None)

    def place(self, row: int) -> str:
        return self.dataset.place(row) if self.spec.program.inputs else "these weights"

    def validation_loss(self, weights: Array) -> float:
        """What chooses the checkpoint. Where nothing is held out, it is the training loss."""
        params = self.weights.params(np.asarray(weights))
        return float(self._results(params, self.choosing_part)["losses"].mean())

    @property
    def choosing_part(self) -> str:
        return "validation" if "validation" in self.rows else "train"

    @cached_property
    def scorings(self) -> dict[str, Scoring]:
        return scorings(self.dataset, self.terms, self.rows["train"], self.atomic)

    def compared(self, part: str, results: Mapping[str, Any]) -> list[Comparison]:
        """From the results of `evaluate`."""
        rows, predicted = self.rows[part], results["predicted"]
        return [
            compare(self.dataset, t, self.scorings[t.name], rows, [predicted[t.name]]) for t in self.targets
        ]

    def metrics(self, part: str, results: Mapping[str, Any]) -> dict[str, Any]:
        """From the results of `evaluate`, in the data's units."""
        labelled = {name for target in self.targets for name in target.outputs}
        outputs = {k: x for k, x in results["outputs"].items() if self._minimised and k not in labelled}
        means = {name: {"mean": float(x.mean())} for name, x in outputs.items() if x.ndim == 1}
        totals = {"samples": len(self.rows[part]), "loss": float(results["losses"].mean())}
        return part_metrics(totals, self.compared(part, results), others=means)

    @property
    def _evaluates_forces(self) -> bool:
        return any(target.is_derivative for target in self.targets)

    @cached_property
    def _evaluate(self) -> Any:
        return self.devices.by_sample(partial(self._compare, forces=self._evaluates_forces))

    def _chunk(self, number: int) -> int:
        """One size for every part, and so one compilation for a class. It suits the part evaluated most."""
        batches = self._evaluation_batches
        parts = self.parts[batches.members[number]]
        chosen, trained = (int((parts == part).sum()) for part in (self.choosing_part, "train"))
        fitting = batches.most_at_once(number) // (_MEMORY_WITH_FORCES if self._evaluates_forces else 1)
        most = max(1, min(LARGEST_CHUNK, fitting)) * self.devices.count
        return even_chunk(max(1, chosen, min(_SMALLEST_CHUNK, trained)), most)

    def _compare(self, params: Weights, batch: Batch, forces: bool) -> dict[str, Any]:
        program, inputs = self.spec.program, batch["inputs"]
        energy = self.dataset.force_output if forces else None
        stress = forces and any(target.kind == "stress" for target in self.targets)
        outputs, gradients = outputs_and_forces(program, self._apply, params, inputs, energy, stress)
        targets = [target for target in self.targets if forces or not target.is_derivative]
        return self._judge(params, batch, outputs, gradients, targets)

    def _judge(
        self, params: Weights, batch: Batch, outputs: Batch, forces: Batch, targets: Sequence[Target]
    ) -> dict[str, Any]:
        program, inputs = self.spec.program, batch["inputs"]
        predicted = {target.name: target.predicted(program, outputs, forces) for target in targets}
        outputs = {name: outputs[name] for name in program.outputs}
        sample = Axis("sample", len(inputs[SAMPLES]))
        named = {name: Tensor(value, (sample,)) for name, value in outputs.items()}
        scope = Scope(program, params, inputs, sample, outputs=named)
        shares = {_MINIMISED: per_sample(self._minimised, scope)} if self._minimised else {}
        for name, term in self._trained.items():
            shares[name] = term.loss(predicted[name], batch["labels"][name], batch["counted"][name], scope)
        return {"losses": sum(shares.values()), "shares": shares, "predicted": predicted, "outputs": outputs}

    def _fit_scaling(self) -> dict[str, Array]:
        train, program = self.rows["train"], self.spec.program
        scaled: list[Target] = [t.target for t in self.terms if t.form != "cross_entropy"]
        labels = {t.name: t.labels[train] for t in scaled if t.kind == "values"}
        counted = {t.name: t.counted[train] for t in scaled if t.kind == "values"}
        settled = self.atomic.entries(self.atomic.references, self.atomic.scale) if self.atomic else {}
        return fit_scaling(program, self.spec.train.scaling, labels, counted, self.training_inputs, settled)

    @property
    def training_inputs(self) -> Batch:
        return tree_map(lambda array: taken(array, self.rows["train"]), self.dataset.stored.inputs)
