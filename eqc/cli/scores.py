"""The table of metrics that `train` and `evaluate` print."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from eqc.cli.tables import table

Metrics = Mapping[str, Any]

_NAMES = {
    "r2": "R²",
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
    "std": "spread",
    "within_2_std": "errors within twice the spread",
    "within_2_uncertainty": "errors within twice the uncertainty",
    "rank_correlation": "rank correlation of spread and error",
}
_ERRORS = ("mse", "rmse", "mae")


def score_table(parts: Mapping[str, Sequence[Metrics]], units: Mapping[str, str]) -> str:
    """A column for each part, and the last one's baseline. Several runs give a mean and a deviation."""
    from eqc.train.metrics import BASELINE, CALIBRATION

    def flat(found: Metrics, target: str) -> dict[str, float]:
        scores = {name: x for name, x in found.get(target, {}).items() if not isinstance(x, dict)}
        return scores | dict(found.get(target, {}).get(CALIBRATION, {}))

    every, last = [found for runs in parts.values() for found in runs], [*parts][-1]
    names = [name for found in every for name, x in found.items() if isinstance(x, dict) and name != "units"]
    targets = {name: [score for found in every for score in flat(found, name)] for name in names}
    usual = _force_field_units(targets, units)
    rows = [
        [key, "", *(_cell([found[key] for found in runs]) for runs in parts.values()), ""]
        for key in ("samples", "loss")
        if key in every[0]
    ]
    for target, scores in targets.items():
        for score in dict.fromkeys(scores):
            if score == "mse" and target in usual:
                continue
            error, unit, factor = score.removesuffix("_per_atom"), "", 1.0
            if error in (*_ERRORS, "std", "uncertainty"):
                unit, factor = usual.get(target, (units.get(target, ""), 1.0))
                unit = f"({unit})²" if unit and error == "mse" else unit + "/atom" * (error != score)
            columns = [[flat(found, target) for found in runs] for runs in parts.values()]
            columns.append([found.get(target, {}).get(BASELINE, {}) for found in parts[last]])
            cells = [
                _cell([x[score] for x in column if x.get(score) is not None], factor) for column in columns
            ]
            name = error.upper() if error in _ERRORS else _NAMES.get(score, score.replace("_", " "))
            rows.append([f"{target} {name}", unit, *cells])
    baseline = (f"{last} {BASELINE}" if len(parts) > 1 else BASELINE) if any(row[-1] for row in rows) else ""
    return table(["", "", *parts, baseline], rows)


def _cell(values: Sequence[float], factor: float = 1.0) -> str:
    if len(values) > 1:
        return f"{fmean(values) * factor:.4g} ± {stdev(values) * factor:.2g}"
    return "".join(str(value) if isinstance(value, int) else f"{value * factor:.6g}" for value in values)


def _force_field_units(targets: Metrics, units: Mapping[str, str]) -> dict[str, tuple[str, float]]:
    """Errors per atom are shown as papers give them: each target's unit, and the factor to it."""
    from eqc.chem.units import ratio

    energy = next((name for name, scores in targets.items() if "rmse_per_atom" in scores), "")
    mev, angstroms = ratio(units.get(energy, ""), "meV"), ratio(units.get("length", ""), "Å")
    if not (mev and angstroms):
        return {}
    return {
        energy: ("meV", mev),
        "forces": ("meV/Å", mev / angstroms),
        "stress": ("meV/Å³", mev / angstroms**3),
    }
