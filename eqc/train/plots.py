"""Plots of the loss and of predictions, as PNG. Pyplot is not used, so no display or global state is."""

import io
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import erf
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eqc.train.comparison import Comparison
from eqc.train.folder import Record
from eqc.train.metrics import error_scores, ranked_classes
from eqc.train.uncertainty import Calibration, calibrated

_MOST_POINTS, _MOST_CLASSES, _MOST_ROWS, _COLUMNS, _TITLE_WIDTH = 5000, 12, 6, 3, 45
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


def parity_plot(parts: Mapping[str, Sequence[Comparison]]) -> bytes:
    """A panel for each target: predictions against labels, or for classes, a confusion matrix."""
    panels = []
    for each in zip(*parts.values(), strict=True):
        if labelled := {part: found for part, found in zip(parts, each, strict=True) if found.labels.size}:
            panels.append(partial(_confusion if each[0].is_classes else _scatter, labelled))
    return _grid(panels)


def curves_plot(comparisons: Sequence[Comparison]) -> bytes:
    """The ROC and precision-recall curves of each classifier, or nothing if there is none."""
    classes = [
        c for c in map(Comparison.as_classes, comparisons) if c and c.scoring.classes and np.ptp(c.labels)
    ]
    return _grid([partial(curve, c) for c in classes for curve in (_roc, _precision_recall)], columns=4)


def calibration_plot(comparisons: Sequence[Comparison], calibrations: Mapping[str, Calibration]) -> bytes:
    """For an ensemble's numbers, the share of errors inside each interval against the share expected."""
    spread = [c for c in comparisons if c.spread is not None and not c.is_classes]
    return _grid([partial(_coverage, c, calibrations.get(c.name)) for c in spread])


def _grid(panels: Sequence[Callable[[Axes], None]], columns: int = _COLUMNS) -> bytes:
    if not (panels := panels[: _MOST_ROWS * columns]):
        return b""
    columns, rows = min(len(panels), columns), -(-len(panels) // columns)
    figure = Figure(figsize=(4.8 * columns, 4.6 * rows))
    for k, draw in enumerate(panels):
        row, column = divmod(k, columns)
        draw(
            figure.add_axes(
                ((column + 0.22) / columns, (rows - row - 0.86) / rows, 0.72 / columns, 0.77 / rows)
            )
        )
    return _png(figure)


def _title(axes: Axes, found: Comparison, text: str) -> None:
    axes.set_title(fill(f"{found.heading}: {text}", _TITLE_WIDTH), parse_math=False, fontsize="medium")


def _scatter(parts: Mapping[str, Comparison], axes: Axes) -> None:
    for part, found in parts.items():
        shown = slice(None, None, 1 + len(found.labels) // _MOST_POINTS)
        points = found.labels[shown], found.predicted[shown]
        axes.plot(*points, ".", markersize=3, color=_COLOURS.get(part, "C0"), label=part)
    middle = float(np.median(found.labels))
    axes.axline((middle, middle), slope=1, color="black", linewidth=0.6)
    error = error_scores(found, lambda piece: piece.predicted)["mae"]
    _title(axes, found, f"{part} MAE {error:.3g} {found.unit}")
    axes.set_xlabel(f"label ({found.unit})" if found.unit else "label", parse_math=False)
    axes.set_ylabel("prediction")
    axes.legend(loc="upper left")


def _confusion(parts: Mapping[str, Comparison], axes: Axes) -> None:
    part, found = [*parts.items()][-1]
    size = found.predicted.shape[-1]
    counts = np.zeros((size, size), int)
    np.add.at(counts, (found.predicted.argmax(axis=-1), found.labels), 1)
    axes.imshow(counts, cmap="Blues", vmin=0, vmax=1.5 * counts.max())
    if size <= _MOST_CLASSES:
        for (row, column), count in np.ndenumerate(counts):
            axes.text(column, row, str(count), ha="center", va="center")
        names = found.scoring.classes or [*map(str, range(size))]
        axes.set_xticks(range(size), names, parse_math=False)
        axes.set_yticks(range(size), names, parse_math=False)
    _title(axes, found, f"{part} accuracy {counts.trace() / counts.sum():.1%}")
    axes.set(xlabel="label", ylabel="prediction")


def _roc(found: Comparison, axes: Axes) -> None:
    from sklearn.metrics import roc_curve

    for k in ranked_classes(found.labels, found.predicted):
        axes.plot(*roc_curve(found.labels == k, found.predicted[:, k])[:2], label=found.scoring.classes[k])
    axes.plot([0, 1], [0, 1], ":", color="0.5", label="baseline")
    _finish_curves(axes, found, "ROC", "false positive rate", "true positive rate")


def _precision_recall(found: Comparison, axes: Axes) -> None:
    from sklearn.metrics import precision_recall_curve

    for k in ranked_classes(found.labels, found.predicted):
        precision, recall, _ = precision_recall_curve(found.labels == k, found.predicted[:, k])
        (line,) = axes.step(recall, precision, where="post", label=found.scoring.classes[k])
        axes.axhline(float(np.mean(found.labels == k)), linestyle=":", color=line.get_color())
    _finish_curves(axes, found, "precision and recall", "recall", "precision")


def _coverage(found: Comparison, calibration: Calibration | None, axes: Axes) -> None:
    widths, errors = np.linspace(0, 3, 61), np.abs(found.predicted - found.labels)
    expected = [erf(width / 2**0.5) for width in widths]
    sizes = {"spread": found.spread} | (
        {"uncertainty": calibrated(found.spread, calibration)} if calibration else {}
    )
    for name, size in sizes.items():
        axes.plot(expected, [np.mean(errors <= width * size) for width in widths], label=name)
    axes.plot([0, 1], [0, 1], ":", color="0.5", label="ideal")
    _finish_curves(axes, found, "calibration", "expected share of errors in the interval", "share found")


def _finish_curves(axes: Axes, found: Comparison, title: str, across: str, up: str) -> None:
    _title(axes, found, title)
    axes.set(xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for text in axes.legend(loc="lower right").get_texts():
        text.set_parse_math(False)


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()
