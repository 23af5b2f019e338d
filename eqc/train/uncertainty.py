"""An ensemble's mean and spread, and the uncertainty that its errors on held-out data make of the spread.

Members that learnt from the same data agree more than they are right. So the uncertainty is √(a s² + b) for a
spread s, with the a and b under which the validation errors are likeliest as Gaussians.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from eqc.portable.arrays import Array
from eqc.samples.trees import tree_map
from eqc.train.classifiers import STANDARD_ERROR

SPREAD, UNCERTAINTY = "_std", "_uncertainty"

Calibration = Sequence[float]
"""a and b."""

_SHARES_OF_THE_SPREAD = np.linspace(0.1, 1, 19)
"""Of the mean variance. It is never 0, so that the uncertainty still grows far from the data."""


def mean_and_spread(
    members: Sequence[Mapping[str, Any]], calibrations: Mapping[str, Calibration], names: Sequence[str]
) -> dict[str, Any]:
    """The mean of each result, and for these `names`, NAME_std and, if calibrated, NAME_uncertainty.

    >>> mean_and_spread([{"y": 1.0}, {"y": 2.0}, {"y": 3.0}], {"y": (5, 4)}, ["y"])["y_uncertainty"].item()
    3.0
    """
    if len(members) == 1:
        return dict(members[0])
    found = dict(tree_map(lambda *each: np.mean(each, axis=0), *members))
    spreads = tree_map(lambda *each: np.std(each, axis=0, ddof=1), *members)
    for name in filter(spreads.__contains__, names):
        found.setdefault(name + SPREAD, spreads[name])
        if name in calibrations:
            found.setdefault(name + UNCERTAINTY, _calibrated_tree(spreads[name], calibrations[name]))
    # Each member has shots of its own.
    for error in ({name + STANDARD_ERROR for name in names} - {*names}) & found.keys():
        each = ({error: member[error]} for member in members)
        found |= tree_map(lambda *errors: np.linalg.norm(errors, axis=0) / len(errors), *each)
    return found


def _calibrated_tree(spread: Any, calibration: Calibration) -> Any:
    return tree_map(lambda array: calibrated(array, calibration), {"": spread})[""]


def calibrated(spread: Array, calibration: Calibration) -> Array:
    return np.sqrt(calibration[0] * spread**2 + calibration[1])


def fit_calibration(errors: Array, spread: Array) -> Calibration:
    typical = float(np.mean(spread**2))
    if not typical or not errors.any():
        return 1.0, float(np.mean(errors**2))

    def fitted(share: float) -> tuple[float, float, float]:
        """Minus twice the log-likelihood up to a constant, a and b. The overall size has a closed form."""
        shape = np.maximum(share * spread**2 / typical + 1 - share, np.finfo(float).eps)
        size = float(np.mean(errors**2 / shape))
        return float(np.log(size * shape).mean()), size * share / typical, size * (1 - share)

    return min(map(fitted, _SHARES_OF_THE_SPREAD.tolist()))[1:]


def calibration_scores(errors: Array, spread: Array, calibration: Calibration | None) -> dict[str, float]:
    """Of Gaussian errors, 95.4% lie within twice their standard deviation."""
    from scipy.stats import spearmanr

    errors, found = np.abs(errors), {}
    sizes = {"std": spread} | ({"uncertainty": calibrated(spread, calibration)} if calibration else {})
    for name, size in sizes.items():
        found[name] = float(np.sqrt(np.mean(size**2)))
        found[f"within_2_{name}"] = float(np.mean(errors <= 2 * size))
    if np.ptp(errors) and np.ptp(spread):
        found["rank_correlation"] = float(spearmanr(errors, spread).statistic)
    return found
