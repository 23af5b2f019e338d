"""How close the predictions for one target are, in the data's units."""

import numpy as np

from eqc.portable.arrays import Array
from eqc.train.losses import LossTerm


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
