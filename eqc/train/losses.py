"""What a model is compared with (labels, classes and forces), and the losses and metrics that do it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np

from eqc.chem.forces import FORCES, atom_graph, atom_vectors, position_inputs
from eqc.data.dataset import Dataset
from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend.load import Spec
from eqc.interpret.evaluate import evaluate, members
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis, Tensor
from eqc.ir import expressions as ex
from eqc.ir.dependencies import DependencyAnalysis
from eqc.ir.program import PRESENT, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch
from eqc.train.scaling.fitting import EXACT_FIT


@dataclass(frozen=True, eq=False)
class Target:
    """`labels` has a leading sample axis. `counted` has its shape, and is false on a graph's padding."""

    name: str
    kind: Literal["values", "classes", "forces"]
    outputs: tuple[str, ...]
    labels: Array
    counted: Array

    def predicted(self, program: Program, outputs: Mapping[str, Array], forces: Batch) -> Array:
        """The model's side of the comparison, shaped like the labels."""
        if self.kind == "forces":
            return atom_vectors(program, forces)
        if len(self.outputs) > 1:
            return jnp.stack([outputs[name] for name in self.outputs], axis=-1)
        return outputs[self.outputs[0]]


def targets_of(program: Program, dataset: Dataset) -> list[Target]:
    found = []
    for column, names in dataset.class_names.items():
        outputs = names if all(name in dataset.targets for name in names) else (column,)
        labels = np.stack([dataset.targets[name] for name in outputs], axis=-1)
        labels = labels if outputs[1:] else labels[..., 0]
        found.append(Target(column, "classes", outputs, labels, np.ones(labels.shape, bool)))
    scores = {name for target in found for name in target.outputs}
    for name, labels in dataset.targets.items():
        if name not in scores:
            found.append(Target(name, "values", (name,), labels, _counted(program, name, dataset)))
    if dataset.forces and dataset.force_output:
        labels = atom_vectors(program, dataset.forces)
        counted = _counted_forces(program, dataset, labels.shape)
        found.append(Target(FORCES, "forces", (dataset.force_output,), labels, counted))
    return found


def _counted(program: Program, output: str, dataset: Dataset) -> Array:
    scope = Scope(program, {}, dataset.batch, sample := Axis("sample", len(dataset)))
    counted = np.ones(dataset.targets[output].shape, bool)
    for axis, items in enumerate(program.outputs[output].dims, start=1):
        if present := members(items, scope).present:
            others = [k for k in range(1, counted.ndim) if k != axis]
            counted &= np.expand_dims(present.spread([sample]), others)
    return counted


def _counted_forces(program: Program, dataset: Dataset, shape: tuple[int, ...]) -> Array:
    """Only a graph has padding among its atoms."""
    if position_inputs(program) or not (found := atom_graph(program)):
        return np.ones(shape, bool)
    return np.broadcast_to(dataset.batch[found[0]]["nodes"][PRESENT][..., None], shape)


def _cross_entropy(scores: Array, labels: Array) -> Array:
    """Scores are logits along the last axis. One score alone is the logit of a positive label."""
    if scores.ndim == 1:
        return jax.nn.softplus(scores) - jnp.maximum(labels, 0) * scores
    return -labels * jax.nn.log_softmax(scores) * scores.shape[-1]


# Each gives a loss for every entry, to be averaged. The power is that of the target's unit in it.
_BUILT_IN: Mapping[str, tuple[Callable[[Array, Array], Array], int]] = {
    "mse": (lambda predicted, labels: (predicted - labels) ** 2, 2),
    "mae": (lambda predicted, labels: jnp.abs(predicted - labels), 1),
    "cross_entropy": (_cross_entropy, 0),
}
_PREDICTION, _TARGET = "_prediction", "_target"


@dataclass(frozen=True, eq=False)
class LossTerm:
    """One target's share of the loss. `form` is a built-in loss's name, or an expression."""

    target: Target
    form: str | ex.Expr
    factor: float

    def loss(self, predicted: Array, labels: Array, counted: Array, scope: Scope) -> Array:
        if isinstance(self.form, str):
            entries = _BUILT_IN[self.form][0](predicted, labels) * _shares(counted)
            return self.factor * entries.reshape(len(entries), -1).sum(axis=1)
        given = {_PREDICTION: scope.given(predicted), _TARGET: scope.given(labels)}
        return self.factor * per_sample(self.form, replace(scope, outputs={**scope.outputs, **given}))

    def residuals(self, predicted: Array, labels: Array, counted: Array) -> Array:
        """For mse, a row per sample whose squares add up to its loss."""
        return (jnp.sqrt(self.factor * _shares(counted)) * (predicted - labels)).reshape(len(labels), -1)


def relative(term: LossTerm, labels: Array, unexplained: Array) -> LossTerm:
    """Divided by the spread of what the model must explain, so that targets in any units count alike."""
    if not isinstance(term.form, str) or term.target.kind == "classes":
        return term
    spread = float(np.std(unexplained))
    tiny = spread <= EXACT_FIT * np.abs(labels).max()
    return replace(term, factor=term.factor / (1.0 if tiny else spread) ** _BUILT_IN[term.form][1])


def _shares(counted: Array) -> Array:
    return counted / jnp.maximum(1.0, counted.sum(axis=range(1, counted.ndim), keepdims=True))


def per_sample(expr: ex.Expr, scope: Scope) -> Array:
    """An expression's value for each sample, or the mean of its entries."""
    assert scope.sample
    value: Tensor = evaluate(expr, scope)
    return jnp.asarray(value.spread([scope.sample]), float).reshape(scope.sample.size, -1).mean(axis=1)


def loss_terms(spec: Spec, targets: Sequence[Target]) -> list[LossTerm]:
    """A term for every target, also for one whose weight is 0."""
    settings, terms = spec.train, []
    for target in targets:
        chosen = settings.loss if isinstance(settings.loss, str) else settings.loss.get(target.name)
        form = (chosen or ("cross_entropy" if target.kind == "classes" else "mse")).strip()
        factor = settings.loss_weights.get(target.name, 1.0)
        if form not in _BUILT_IN:
            terms.append(LossTerm(target, _loss_expression(spec, target, form), factor))
            continue
        if form == "cross_entropy" and not _are_classes(target.labels):
            raise EqcError(
                f"the labels of '{target.name}' are not classes",
                spec.locate("train", "loss", target.name),
                help="cross_entropy needs a class column, 0 or 1, -1 or 1, or probabilities that sum to 1",
            )
        terms.append(LossTerm(target, form, factor))
    return terms


def _are_classes(labels: Array) -> bool:
    if labels.ndim == 1:
        return bool(np.all((labels >= 0) & (labels <= 1)) or np.all(np.abs(labels) == 1))
    totals = labels.sum(axis=-1)  # a graph's padding has 0
    return bool(np.all(labels >= 0) and np.all(np.isclose(totals, 1, atol=1e-4) | (totals == 0)))


def minimised(spec: Spec) -> ex.Expr | None:
    return _expression(spec, ("minimise",), {}) if spec.train.minimise else None


def _loss_expression(spec: Spec, target: Target, written: str) -> ex.Expr:
    if written.isidentifier():
        help = (
            did_you_mean(written, _BUILT_IN) or f"choose from {', '.join(_BUILT_IN)}, or write an expression"
        )
        raise EqcError(f"there is no loss '{written}'", spec.locate("train", "loss", target.name), help=help)
    dims = spec.program.outputs[target.outputs[0]].value.type.dims
    if target.kind == "forces" or target.outputs[1:]:
        dims = tuple(map(ex.axis_of, target.labels.shape[1:]))
    names = {name[1:]: ex.Name(name, "output", type=ex.Type("real", dims)) for name in (_PREDICTION, _TARGET)}
    return _expression(spec, ("loss", target.name), names)


def _expression(spec: Spec, path: tuple[str, ...], names: Mapping[str, ex.Expr]) -> ex.Expr:
    outputs = {
        name: ex.Name(name, "output", type=ex.Type("real", output.value.type.dims))
        for name, output in spec.program.outputs.items()
    }
    expr = spec.expression("train", *path, names={**outputs, **names})
    if DependencyAnalysis(spec.program.defines)(expr).on("measurement"):
        help = "declare the measurement as an output, and use its name here"
        raise EqcError("a loss cannot measure the state itself", spec.locate("train", *path), help=help)
    return expr


def scores(term: LossTerm, predicted: Array, rows: Array) -> dict[str, float]:
    """Errors are averaged over every entry: for forces, every component on every atom."""
    labels, counted = term.target.labels[rows], term.target.counted[rows]
    found = {}
    if not is_classifier(term):
        errors = (predicted - labels)[counted]
        errors = errors if errors.size else np.zeros(1)
        mse = float(np.mean(errors**2))
        found = {"mse": mse, "rmse": mse**0.5, "mae": float(np.mean(np.abs(errors)))}
    if is_classifier(term) or _has_two_values(term.target.labels):
        true, chosen = classes(term, predicted, rows)
        found["accuracy"] = float(np.mean(true == chosen))
    return found


def is_classifier(term: LossTerm) -> bool:
    return term.target.kind == "classes" or term.form == "cross_entropy"


def classes(term: LossTerm, predicted: Array, rows: Array) -> tuple[Array, Array]:
    """The true and the predicted class of each sample, or of each of its nodes."""
    every, labels = term.target.labels, term.target.labels[rows]
    if labels.ndim > 1:
        counted = term.target.counted[rows].all(axis=-1)
        return labels.argmax(axis=-1)[counted], predicted.argmax(axis=-1)[counted]
    if term.form == "cross_entropy":
        return 1 * (labels > 0.5), 1 * (predicted > 0)
    middle = (every.min() + every.max()) / 2
    return 1 * (labels > middle), 1 * (predicted > middle)


def _has_two_values(labels: Array) -> bool:
    return labels.ndim == 1 and len(labels) > 2 and len(np.unique(labels)) == 2
