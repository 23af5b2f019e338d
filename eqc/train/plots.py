"""The loss curve and the parity plots, as PNG. Pyplot is not used, so no display or global state is."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eqc.portable.arrays import Array
from eqc.samples.ragged import any_in_sample, entries
from eqc.train.folder import Record
from eqc.train.losses import LossTerm
from eqc.train.metrics import classes, is_classifier, scores
from eqc.train.problem import Problem

_MOST_POINTS, _MOST_PANELS, _COLUMNS = 5000, 12, 3
_COLOURS = {"train": "0.7", "validation": "C0", "test": "C3"}


def loss_plot(history: Sequence[Record], best_step: int, choosing_part: str) -> bytes:
    figure = Figure(figsize=(6.4, 4.2))
    axes = figure.add_axes((0.14, 0.13, 0.82, 0.82))
    steps = np.array([record.step for record in history])
    losses = np.array([record[2:] for record in history], float)
    held_out = "train, exact" if choosing_part == "train" else choosing_part
    curves = (losses[:, 0], "-", "0.6", "train"), (losses[:, 1], ".-", "C0", held_out)
    for values, style, colour, label in curves:
        known = np.isfinite(values)
        axes.plot(steps[known], values[known], style, label=label, color=colour)
    epochs = max(record.step for record in history if record.stage != "refine")
    if epochs < steps[-1]:
        axes.axvspan(epochs, steps[-1], color="0.94", label="second-order steps")
    axes.axvline(best_step, color="C2", linestyle=":", label="kept")
    axes.set(
        xlabel="epoch" if epochs == steps[-1] else "epoch, then step",
        ylabel="loss",
        yscale="log" if np.nanmin(losses) > 0 else "linear",
    )
    axes.legend(loc="upper right")
    return _png(figure)


def parity_plot(problem: Problem, results: Mapping[str, Any]) -> bytes:
    """A panel for each target: predictions against labels, or for classes, a confusion matrix."""
    terms = problem.terms[:_MOST_PANELS]
    columns, rows = min(len(terms), _COLUMNS), -(-len(terms) // _COLUMNS)
    figure = Figure(figsize=(4.8 * columns, 4.6 * rows))
    for k, term in enumerate(terms):
        row, column = divmod(k, columns)
        box = (column + 0.22) / columns, (rows - row - 0.86) / rows, 0.72 / columns, 0.77 / rows
        predicted = {part: result["predicted"][term.target.name] for part, result in results.items()}
        labelled = any_in_sample(term.target.counted)
        if predicted := {k: x for k, x in predicted.items() if labelled[problem.rows[k]].any()}:
            (_confusion if is_classifier(term) else _scatter)(figure.add_axes(box), problem, term, predicted)
    return _png(figure)


def _scatter(axes: Axes, problem: Problem, term: LossTerm, predicted: Mapping[str, Array]) -> None:
    target = term.target
    for part, values in predicted.items():
        counted = entries(target.counted, problem.rows[part])
        shown = slice(None, None, 1 + int(counted.sum()) // _MOST_POINTS)
        points = entries(target.labels, problem.rows[part])[counted][shown], entries(values)[counted][shown]
        axes.plot(*points, ".", markersize=3, color=_COLOURS[part], label=part)
    middle = float(np.median(entries(target.labels)[entries(target.counted)]))
    axes.axline((middle, middle), slope=1, color="black", linewidth=0.6)
    part, unit = [*predicted][-1], problem.dataset.units.get(target.name, "")
    error = scores(term, predicted[part], problem.rows[part])["mae"]
    axes.set_title(f"{target.name}: {part} MAE {error:.3g} {unit}", parse_math=False)
    axes.set_xlabel(f"label ({unit})" if unit else "label", parse_math=False)
    axes.set_ylabel("prediction")
    axes.legend(loc="upper left")


def _confusion(axes: Axes, problem: Problem, term: LossTerm, predicted: Mapping[str, Array]) -> None:
    part, labels = [*predicted][-1], term.target.labels
    size = labels.shape[-1] if labels.ndim > 1 else 2
    counts = np.zeros((size, size), int)
    np.add.at(counts, classes(term, predicted[part], problem.rows[part])[::-1], 1)
    axes.imshow(counts, cmap="Blues", vmin=0, vmax=1.5 * counts.max())
    if size <= _MOST_PANELS:
        for (row, column), count in np.ndenumerate(counts):
            axes.text(column, row, str(count), ha="center", va="center")
        names = problem.dataset.class_names.get(term.target.name) or [*map(str, range(size))]
        axes.set_xticks(range(size), names, parse_math=False)
        axes.set_yticks(range(size), names, parse_math=False)
    axes.set_title(
        f"{term.target.name}: {part} accuracy {counts.trace() / counts.sum():.1%}", parse_math=False
    )
    axes.set(xlabel="label", ylabel="prediction")


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()
