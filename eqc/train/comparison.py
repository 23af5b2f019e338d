"""A target's labels beside its predictions and those of the trivial baseline, for metrics and plots."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from eqc.data.dataset import Dataset
from eqc.data.fields import axes_of
from eqc.ir.program import Program
from eqc.portable.arrays import Array, softmax
from eqc.samples.ragged import any_in_sample, entries, entries_by_span, spans, taken
from eqc.samples.scaling import offsets_among
from eqc.train.classifiers import Classifier
from eqc.train.losses import LossTerm
from eqc.train.scaling.atomic import AtomicScaling, element_counts
from eqc.train.targets import Target


class Scoring(NamedTuple):
    """What the training labels say about scoring a target. A run records it, to score other files alike."""

    kind: Literal["numbers", "logits", "scores"]
    baseline: Any
    """The mean of each entry, each class's share, or with `offset`, what an atom of each element adds."""
    classes: Sequence[str] = ()
    """Empty for numbers, and for a choice among a graph's nodes."""
    middle: float | None = None
    """Between numbers that take only two values."""
    offset: str | None = None


@dataclass(frozen=True)
class Comparison:
    """Only entries that have a label. For classes, `labels` are positions, and predictions have columns."""

    name: str
    heading: str
    unit: str
    scoring: Scoring
    labels: Array
    predicted: Array
    baseline: Array
    spread: Array = None
    """Over the members of an ensemble."""
    atoms: Array = None
    """For an energy whose errors also count per atom."""
    labelled: int | None = None
    """The samples that have a label, if some lack one."""
    whole: Callable[[], Iterator["Comparison"]] | None = None
    """If there are too many entries to hold, the arrays have a selection, and this gives all in pieces."""

    @property
    def is_classes(self) -> bool:
        return self.scoring.kind != "numbers"

    def as_classes(self) -> "Comparison | None":
        """Itself, or numbers of two values as two classes."""
        if self.is_classes or (middle := self.scoring.middle) is None:
            return self if self.is_classes else None
        return replace(
            self,
            scoring=Scoring("scores", None, ("low", "high")),
            labels=1 * (self.labels > middle),
            predicted=_beside_zero(self.predicted - middle),
            baseline=_beside_zero(self.baseline - middle),
        )


def classifiers(
    program: Program, terms: Iterable[LossTerm], names: Mapping[str, Sequence[str]]
) -> Iterator[Classifier]:
    """`names` has the classes of each class column. Others are named after their labels, or their axis."""
    for term in filter(_is_classifier, terms):
        target, dims = term.target, program.outputs[term.target.outputs[0]].value.type.dims
        if target.name in names:
            listed = list(names[target.name])
        elif not dims:
            listed = ["-1" if target.labels.min() < 0 else "0", "1"]
        elif dims[-1].size:
            listed = list(axes_of(dims[-1:], spatial=False)[0])
        else:
            continue  # It chooses among a graph's nodes, which are no classes.
        yield Classifier(target.name, list(target.outputs), listed, term.form == "cross_entropy")


def _is_classifier(term: LossTerm) -> bool:
    return term.target.kind == "classes" or term.form == "cross_entropy"


def scorings(
    dataset: Dataset, terms: Sequence[LossTerm], train: Array, atomic: AtomicScaling | None = None
) -> dict[str, Scoring]:
    """For each target, with the baseline that these rows give."""
    named = {c.name: c.classes for c in classifiers(dataset.spec.program, terms, dataset.class_names)}
    found = {}
    for term in terms:
        name, target = term.target.name, term.target
        if _is_classifier(term):
            classes = named.get(name, ())
            counts = np.bincount(_true_classes(target, train)[0], minlength=len(classes))
            shares = (counts / max(1, counts.sum())).tolist() if classes else 0.0
            found[name] = Scoring("logits" if term.form == "cross_entropy" else "scores", shares, classes)
        elif atomic and name == atomic.output:
            found[name] = Scoring("numbers", atomic.mean_energies.tolist(), offset=atomic.offset.key)
        else:
            pieces = entries_by_span(train, target.labels, target.counted)
            sums = [((labels * counted).sum(axis=0), counted.sum(axis=0)) for labels, counted in pieces]
            total, count = np.sum(sums, axis=0)
            mean = total / count.clip(1)
            values = np.unique(target.labels) if target.labels.ndim == 1 and len(dataset) > 2 else ()
            middle = float(np.mean(values)) if len(values) == 2 else None
            found[name] = Scoring("numbers", mean.tolist(), middle=middle)
    return found


def compare(
    dataset: Dataset, target: Target, scoring: Scoring, rows: Array, members: Sequence[Array]
) -> Comparison:
    """`members` has each model's predictions for these rows, laid out like their labels."""

    def at(places: Any) -> Comparison:
        return _compared(dataset, target, scoring, rows[places], [taken(x, places) for x in members])

    pieces = spans(taken(target.labels, rows)) if scoring.kind == "numbers" else []
    labelled = np.flatnonzero(any_in_sample(taken(target.counted, rows)))
    found = at(labelled[:: len(pieces)] if pieces[1:] else slice(None))
    if pieces[1:]:
        found = replace(found, whole=lambda: map(at, pieces))
    return replace(found, labelled=len(labelled)) if target.has_gaps else found


def _compared(
    dataset: Dataset, target: Target, scoring: Scoring, rows: Array, members: Sequence[Array]
) -> Comparison:
    baseline, atoms = np.asarray(scoring.baseline), None
    if scoring.kind == "numbers":
        counted = entries(target.counted, rows)
        labels, each = entries(target.labels, rows)[counted], [entries(x)[counted] for x in members]
        if scoring.offset:
            counts = element_counts(dataset, offsets_among(dataset.spec.program, [scoring.offset])[0])[rows]
            baseline, atoms = counts @ baseline, counts.sum(axis=1).clip(1)[counted]
        baseline = np.broadcast_to(baseline, counted.shape)[counted]
    else:
        labels, counted = _true_classes(target, rows)
        each = [_by_class(x[:][counted], scoring.kind) for x in members]
        baseline = np.broadcast_to(baseline, each[0].shape)
    return Comparison(
        target.name,
        dataset.spec.headings.get(target.name, target.name),
        dataset.units.get(target.name, ""),
        scoring,
        labels,
        np.mean(each, axis=0),
        baseline,
        np.std(each, axis=0, ddof=1) if each[1:] else None,
        atoms,
    )


def _true_classes(target: Target, rows: Array) -> tuple[Array, Array]:
    """The class of each labelled sample, or of each of its nodes, and which those are."""
    labels, counted = target.labels[rows], target.counted[rows]
    if labels.ndim == 1:
        return 1 * (labels[counted] > 0.5), counted
    return labels.argmax(axis=-1)[counted.all(axis=-1)], counted.all(axis=-1)


def _by_class(scores: Array, kind: str) -> Array:
    if kind == "logits":
        return softmax(scores if scores.ndim > 1 else _beside_zero(scores))
    return scores if scores.ndim > 1 else np.stack([1 - scores, scores], axis=-1)


def _beside_zero(scores: Array) -> Array:
    return np.stack([np.zeros_like(scores), scores], axis=-1)
