"""A diagram as an image."""

from itertools import accumulate
from typing import TYPE_CHECKING

from eqc.analysis.draw.diagram import CONTROL, CROSSING, Diagram, Symbol, folded, widest
from eqc.diagnostics import EqcError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Lengths are in inches.
_CHARACTER, _ROW, _PADDING, _GAP, _WIDTH = 0.07, 0.36, 0.14, 0.12, 14.0
_TEXT = {"family": "monospace", "size": 8, "va": "center", "parse_math": False}
_FILLS = ("#cfe3f5", "#fde0c5", "#d4ecd0", "#f6d3d6", "#e2d9f0", "#f4efc1", "#cdeeee", "#e4e4e4")
_INK = "#333333"
_MOST_BOXES, _TALLEST = 5_000, 300


def figure(diagram: Diagram) -> "Figure":
    from matplotlib.figure import Figure

    symbols = [symbol for column in diagram.columns for symbol in column]
    margin = _CHARACTER * max(map(len, diagram.wires)) + 2 * _GAP
    widths = [_CHARACTER * widest(column) + _PADDING + _GAP for column in diagram.columns]
    pages = list(folded(widths, _WIDTH))
    right = margin + _GAP + max(sum(widths[k] for k in page) for page in pages)
    page_height = _ROW * (len(diagram.wires) + 1)
    if sum(len(symbol.labels) for symbol in symbols) > _MOST_BOXES or page_height * len(pages) > _TALLEST:
        help = "draw it as text, or draw a smaller instance with --set or --nodes"
        raise EqcError(
            f"an image has at most {_MOST_BOXES:,} boxes and {_TALLEST} inches of height", help=help
        )
    names = dict.fromkeys(symbol.name for symbol in symbols)
    fills = {name: _FILLS[k % len(_FILLS)] for k, name in enumerate(names)}
    drawn = Figure(figsize=(right + _GAP, page_height * len(pages)), dpi=150)
    axes = drawn.add_axes((0, 0, 1, 1), xlim=(0, right + _GAP), ylim=(page_height * len(pages), 0))
    axes.set_axis_off()
    for number, page in enumerate(pages):
        heights = [page_height * number + _ROW * (row + 1) for row in range(len(diagram.wires))]
        edges = list(accumulate((widths[k] for k in page), initial=margin + _GAP / 2))
        axes.hlines(heights, margin, edges[-1] + _GAP / 2, color=_INK, linewidth=0.7, zorder=0)
        for name, height in zip(diagram.wires, heights, strict=True):
            axes.text(margin - _GAP / 2, height, name, _TEXT, ha="right")
        for k, left in zip(page, edges, strict=False):
            for symbol in diagram.columns[k]:
                _draw(axes, symbol, left + widths[k] / 2, heights, fills[symbol.name])
    return drawn


def _draw(axes: "Axes", symbol: Symbol, x: float, heights: list[float], fill: str) -> None:
    from matplotlib.patches import Rectangle

    if len(symbol.rows) > 1:
        axes.plot([x, x], [heights[symbol.rows[0]], heights[symbol.rows[-1]]], color=_INK, lw=1.2, zorder=1)
    width, height = _CHARACTER * max(map(len, symbol.labels.values())) + _PADDING, 0.68 * _ROW
    for row, label in symbol.labels.items():
        if label in (CONTROL, CROSSING):
            axes.plot(x, heights[row], "o" if label == CONTROL else "x", color=_INK, markersize=5)
            continue
        corner = x - width / 2, heights[row] - height / 2
        axes.add_artist(Rectangle(corner, width, height, facecolor=fill, edgecolor=_INK, lw=0.7, zorder=2))
        axes.text(x, heights[row], label, _TEXT, ha="center")
