"""The losses that compare a model with its targets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np

from eqc.chem.forces import FORCES, STRESS
from eqc.data.columns import choose
from eqc.data.dataset import Dataset
from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend.load import Spec
from eqc.interpret.evaluate import evaluate
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Tensor
from eqc.ir import expressions as ex
from eqc.ir.dependencies import DependencyAnalysis
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch
from eqc.train.scaling.fitting import EXACT_FIT
from eqc.train.targets import Target

_ROUNDING = 1e-5
"""Under the root of the loss `length`, which so has a derivative at 0."""


def _cross_entropy(scores: Array, labels: Array) -> Array:
    """Scores are logits along the last axis. One score alone is the logit of a positive label."""
    if scores.ndim == 1:
        return jax.nn.softplus(scores) - jnp.maximum(labels, 0) * scores
    return -labels * jax.nn.log_softmax(scores) * scores.shape[-1]


_BUILT_IN = ("mse", "mae", "length", "cross_entropy")
_PREDICTION, _TARGET = "_prediction", "_target"


@dataclass(frozen=True, eq=False)
class LossTerm:
    """One target's share of the loss. `form` is a built-in loss's name, or an expression."""

    target: Target
    form: str | ex.Expr
    factor: float
    unit: float = 1.0
    """What errors are measured in."""
    per_atom: Callable[[Batch], Array] | None = None
    """From a batch of inputs, each sample's factor from its error to an error per atom."""

    def loss(self, predicted: Array, labels: Array, counted: Array, scope: Scope) -> Array:
        if self.form == "cross_entropy":
            entries = _cross_entropy(predicted, labels)
        elif isinstance(self.form, str):
            errors = self._errors(predicted, labels, dict(scope.inputs))
            entries = jnp.abs(errors) if self.form == "mae" else errors**2
            if self.form == "length":
                axes = self.target.spatial_axes(scope.program)
                entries = jnp.sqrt((entries * counted).sum(axes, keepdims=True) + _ROUNDING)
        else:
            given = {_PREDICTION: scope.given(predicted), _TARGET: scope.given(labels)}
            scope = replace(scope, outputs={**scope.outputs, **given})
            assert scope.sample
            if not self.target.has_gaps:
                return self.factor * per_sample(self.form, scope)
            entries = evaluate(self.form, scope).spread([scope.sample])
            if entries.shape != labels.shape:  # It mixes a sample's labels, so it needs them all.
                real = self.target.real_entries(scope.program, dict(scope.inputs), labels.shape)
                complete = (counted == real).reshape(len(labels), -1).all(axis=1)
                return self.factor * complete * per_sample(self.form, scope)
        return self.factor * (entries * _shares(counted)).reshape(len(entries), -1).sum(axis=1)

    def residuals(self, predicted: Array, labels: Array, counted: Array, inputs: Batch) -> Array:
        """For mse, a row per sample whose squares add up to its loss."""
        errors = self._errors(predicted, labels, inputs)
        return (jnp.sqrt(self.factor * _shares(counted)) * errors).reshape(len(labels), -1)

    def _errors(self, predicted: Array, labels: Array, inputs: Batch) -> Array:
        errors = (predicted - labels) / self.unit
        return (errors.T * self.per_atom(inputs)).T if self.per_atom else errors


def relative(term: LossTerm, labels: Array, unexplained: Array) -> LossTerm:
    """In units of the spread of what the model must explain, so that targets in any units count alike."""
    if term.target.kind == "classes" or not unexplained.size:
        return term
    spread = float(np.std(unexplained))
    return replace(term, unit=1.0 if spread <= EXACT_FIT * np.abs(labels).max() else spread)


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
        if form == "cross_entropy" and not _are_classes(target.labels[:], target.counted[:]):
            raise EqcError(
                f"the labels of '{target.name}' are not classes",
                spec.locate("train", "loss", target.name),
                help="cross_entropy needs a class column, 0 or 1, -1 or 1, or probabilities that sum to 1",
            )
        terms.append(LossTerm(target, form, factor))
    return terms


def require_something_to_fit(
    spec: Spec, dataset: Dataset, terms: Sequence[LossTerm], energy: str | None
) -> None:
    """Refuse settings for absent targets, and a loss with no term. `energy` is a force field's output."""
    settings, outputs = spec.train, spec.program.outputs
    known = [term.target.name for term in terms]
    for key, given in (("loss", settings.loss), ("loss_weights", settings.loss_weights)):
        # A force field's settings may be for labels that its data turns out not to have.
        for name in given if isinstance(given, dict) else ():
            if name in (*known, FORCES, STRESS, energy):
                continue
            if name == dataset.force_output and known == [STRESS]:
                title = f"{dataset.name} has stress labels, but the model also needs energies or forces"
                raise dataset.inputs.columns.without(title, choose(name, "COLUMN"))
            if name in outputs and not any(name in term.target.outputs for term in terms):
                raise dataset.unlabelled(name)
            help = did_you_mean(name, known) or f"the targets are: {', '.join(known) or 'none'}"
            raise EqcError(f"there is no target '{name}'", spec.locate("train", key, name), help=help)
    if settings.minimise or any(term.factor for term in terms):
        return
    if terms:
        raise EqcError("every target has the weight 0", spec.locate("train", "loss_weights"))
    if outputs and spec.program.inputs:
        raise dataset.unlabelled(next(iter(outputs)))
    help = f"name the output to minimise, as in --set train.minimise={next(iter(outputs), 'NAME')}"
    raise EqcError("there are no labels to fit, and nothing to minimise", help=help)


def _are_classes(labels: Array, counted: Array) -> bool:
    if labels.ndim == 1:
        labels = labels[counted]
        return bool(np.all((labels >= 0) & (labels <= 1)) or np.all(np.abs(labels) == 1))
    labels = labels * counted
    totals = labels.sum(axis=-1)  # a graph's padding has 0, and so has a missing label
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
    if target.is_derivative or target.outputs[1:]:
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
