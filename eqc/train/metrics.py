"""How well predictions match a target's labels, in the data's units."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from eqc.data.fields import axes_of
from eqc.ir.program import Program
from eqc.portable.arrays import Array
from eqc.samples.ragged import any_in_sample, entries
from eqc.train.classifiers import Classifier
from eqc.train.losses import LossTerm
from eqc.train.targets import Target


def scores(term: LossTerm, predicted: Array, rows: Array) -> dict[str, float]:
    """Errors are averaged over every entry that has a label: for forces, every component on every atom.

    If some labels are missing, `labelled` counts the samples that have any.
    """
    labels, counted = entries(term.target.labels, rows), entries(term.target.counted, rows)
    found: dict[str, float] = {}
    if term.target.has_gaps:
        found["labelled"] = int(any_in_sample(term.target.counted)[rows].sum())
    if not counted.any():
        return found
    if not is_classifier(term):
        errors = (entries(predicted) - labels)[counted]
        mse = float(np.mean(errors**2))
        found |= {"mse": mse, "rmse": mse**0.5, "mae": float(np.mean(np.abs(errors)))}
    if is_classifier(term) or _has_two_values(term.target.labels):
        true, chosen = classes(term, predicted, rows)
        found["accuracy"] = float(np.mean(true == chosen))
    return found


def scores_per_atom(target: Target, predicted: Array, rows: Array, atoms: Array) -> dict[str, float]:
    """Of each sample's error over its number of atoms."""
    errors = ((predicted - target.labels[rows]) / atoms.clip(1))[target.counted[rows]]
    if not errors.size:
        return {}
    return {"rmse_per_atom": float(np.sqrt(np.mean(errors**2))), "mae_per_atom": float(np.abs(errors).mean())}


def is_classifier(term: LossTerm) -> bool:
    return term.target.kind == "classes" or term.form == "cross_entropy"


def classifiers(
    program: Program, terms: Iterable[LossTerm], names: Mapping[str, Sequence[str]]
) -> Iterator[Classifier]:
    """`names` has the classes of each class column. Others are named after their labels, or their axis."""
    for term in filter(is_classifier, terms):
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


def classes(term: LossTerm, predicted: Array, rows: Array) -> tuple[Array, Array]:
    """The true and the predicted class of each labelled sample, or of each of its nodes."""
    every, labels, counted = term.target.labels, term.target.labels[rows], term.target.counted[rows]
    if labels.ndim > 1:
        counted = counted.all(axis=-1)
        return labels.argmax(axis=-1)[counted], predicted[:].argmax(axis=-1)[counted]
    labels, predicted = labels[counted], predicted[counted]
    if term.form == "cross_entropy":
        return 1 * (labels > 0.5), 1 * (predicted > 0)
    middle = (every.min() + every.max()) / 2
    return 1 * (labels > middle), 1 * (predicted > middle)


def _has_two_values(labels: Array) -> bool:
    return labels.ndim == 1 and len(labels) > 2 and len(np.unique(labels)) == 2
