"""How well predictions match labels, in the data's units, and how well the trivial baseline does."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from eqc.portable.arrays import Array
from eqc.train.comparison import Comparison
from eqc.train.uncertainty import Calibration, calibration_scores

BASELINE, CALIBRATION = "baseline", "calibration"
_ALL_CLASSIFIERS = "mean of classifiers"
_AVERAGED = ("balanced_accuracy", "roc_auc", "pr_auc")
_BINS = 10


def part_metrics(
    totals: Mapping[str, Any],
    comparisons: Sequence[Comparison],
    calibrations: Mapping[str, Calibration] | None = None,
    others: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The `totals`, such as the number of samples, then each target's scores, and then the `others`."""
    found = {c.heading: scores(c, (calibrations or {}).get(c.name)) for c in comparisons}
    ranked = [found[c.heading] for c in comparisons if c.is_classes and "roc_auc" in found[c.heading]]
    if len(ranked) > 1:
        found.setdefault(_ALL_CLASSIFIERS, _means(ranked) | {BASELINE: _means([x[BASELINE] for x in ranked])})
    found |= others or {}
    return {**totals, **{f"{name} output" if name in totals else name: x for name, x in found.items()}}


def _means(each: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    return {name: fmean(found[name] for found in each) for name in _AVERAGED}


def scores(comparison: Comparison, calibration: Calibration | None = None) -> dict[str, Any]:
    """Over every entry that has a label: for forces, every component on every atom.

    A score that these labels leave undefined, as one class alone does the ROC-AUC, is left out.
    """
    found: dict[str, Any] = {} if comparison.labelled is None else {"labelled": comparison.labelled}
    if not comparison.labels.size:
        return found
    found |= _scores(comparison, lambda c: c.predicted)
    found[BASELINE] = _scores(comparison, lambda c: c.baseline)
    if comparison.spread is not None and not comparison.is_classes:
        errors = comparison.predicted - comparison.labels
        found[CALIBRATION] = calibration_scores(errors, comparison.spread, calibration)
    elif comparison.spread is not None and comparison.scoring.kind == "logits":
        found[CALIBRATION] = _probability_scores(comparison.labels, comparison.predicted)
    return found


def _scores(comparison: Comparison, predictions: Callable[[Comparison], Array]) -> dict[str, float]:
    found = {} if comparison.is_classes else error_scores(comparison, predictions)
    if classes := comparison.as_classes():
        found["accuracy"] = float(np.mean(predictions(classes).argmax(axis=-1) == classes.labels))
        if classes.scoring.classes and np.ptp(classes.labels):
            found |= _class_scores(classes.labels, predictions(classes))
    return found


def error_scores(comparison: Comparison, predictions: Callable[[Comparison], Array]) -> dict[str, float]:
    def moments(piece: Comparison) -> tuple[float, ...]:
        labels, errors = piece.labels, predictions(piece) - piece.labels
        return labels.size, np.mean(errors**2), np.abs(errors).mean(), labels.mean(), labels.var()

    pieces = comparison.whole() if comparison.whole else [comparison]
    sizes, squares, absolutes, means, variances = np.array([moments(x) for x in pieces if x.labels.size]).T
    shares = sizes / sizes.sum()
    mse = float(shares @ squares)
    found = {"mse": mse, "rmse": mse**0.5, "mae": float(shares @ absolutes)}
    if np.ptp(comparison.labels):
        unexplained = mse / float(shares @ (variances + (means - shares @ means) ** 2))
        found["r2"] = 1 - round(unexplained, 14)  # So that a baseline's is 0, and not 2e-16.
    if comparison.atoms is not None:
        errors = (predictions(comparison) - comparison.labels) / comparison.atoms
        found["rmse_per_atom"] = float(np.sqrt(np.mean(errors**2)))
        found["mae_per_atom"] = float(np.abs(errors).mean())
    return found


def _class_scores(true: Array, by_class: Array) -> dict[str, float]:
    """The areas are the second of two classes', or the mean of each class's against the rest."""
    from sklearn.metrics import average_precision_score, recall_score, roc_auc_score  # It is slow to import.

    ranked = ranked_classes(true, by_class)
    chosen = by_class.argmax(axis=-1)
    return {
        "balanced_accuracy": float(recall_score(true, chosen, labels=np.unique(true), average="macro")),
        "roc_auc": fmean(roc_auc_score(true == k, by_class[:, k]) for k in ranked),
        "pr_auc": fmean(average_precision_score(true == k, by_class[:, k]) for k in ranked),
    }


def ranked_classes(true: Array, by_class: Array) -> list[int]:
    return [1] if by_class.shape[1] == 2 else list(np.unique(true).tolist())


def _probability_scores(true: Array, probabilities: Array) -> dict[str, float]:
    """The expected calibration error: the mean gap between confidence and accuracy, in bins of the first."""
    confidence, is_right = probabilities.max(axis=-1), probabilities.argmax(axis=-1) == true
    gaps = np.bincount((confidence * _BINS).astype(int).clip(max=_BINS - 1), confidence - is_right)
    return {"calibration_error": float(np.abs(gaps).sum() / len(true))}
