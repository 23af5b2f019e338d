"""A circuit laid out in columns, and drawn as text or as an image."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import accumulate, product
from typing import TYPE_CHECKING

from eqc import limits
from eqc.analysis.instance import LabelledInstance
from eqc.analysis.summary import name_of
from eqc.circuit.operations import EvolveOperation, GateOperation, Operation, PrepareOperation
from eqc.diagnostics import EqcError
from eqc.ir.derived_gates import DAGGER
from eqc.ir.gates import GATES, Gate
from eqc.ir.statements import Control
from eqc.portable.arrays import Array
from eqc.portable.paulis import collected

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CONTROL, _OPEN_CONTROL, _MIXED_CONTROL, _CROSSING = "●", "○", "◐", "×"
# Lengths are in inches.
_CHARACTER, _ROW, _PADDING, _GAP, _WIDTH = 0.07, 0.36, 0.14, 0.12, 14.0
_TEXT = {"family": "monospace", "size": 8, "va": "center", "parse_math": False}
_FILLS = ("#cfe3f5", "#fde0c5", "#d4ecd0", "#f6d3d6", "#e2d9f0", "#f4efc1", "#cdeeee", "#e4e4e4")
_INK = "#333333"


@dataclass(frozen=True)
class Symbol:
    """One operation: what it shows on each of its wires."""

    labels: dict[int, str]
    name: str

    @property
    def rows(self) -> range:
        return range(min(self.labels), max(self.labels) + 1)


Column = list[Symbol]


@dataclass(frozen=True, repr=False)
class Diagram:
    wires: list[str]
    columns: list[Column]

    def text(self, width: int = 120) -> str:
        """The circuit, folded to lines of about that many characters."""
        margin = max(map(len, self.wires))
        widths = [_widest(column) + 2 for column in self.columns]
        pages = []
        for page in _folded(widths, width - margin - 2):
            drawn = [_column_text(self.columns[k], widths[k], len(self.wires)) for k in page]
            names = [text for name in self.wires for text in (f"{name:>{margin}} ─", " " * (margin + 2))]
            pages.append("\n".join("".join(cells).rstrip() for cells in zip(names, *drawn, strict=True)))
        return "\n\n".join(pages).rstrip()

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return f'<pre style="line-height: 1.1; overflow-x: auto">{escape(self.text())}</pre>'


def diagram(instance: LabelledInstance, params: Mapping[str, Array], *, angles: bool = True) -> Diagram:
    """The main circuit, and under it the first run of each called circuit, whose wires bear its name."""
    parts = {"": instance} if instance.wires else {}
    parts |= {f"{name}: ": calls[0].alone(0, instance) for name, calls in instance.calls_at(params).items()}
    if not parts:
        raise EqcError(f"{instance.program.name} has no qubits, so there is no circuit to draw")
    wires: list[str] = []
    columns: list[Column] = []
    for prefix, part in parts.items():
        own = _columns(part, params, angles)
        columns += [[] for _ in own[len(columns) :]]
        for column, symbols in zip(columns, own, strict=False):
            column += (
                Symbol({len(wires) + w: text for w, text in s.labels.items()}, s.name) for s in symbols
            )
        wires += (prefix + name for name in part.wire_names)
    return Diagram(wires, columns)


def _columns(instance: LabelledInstance, params: Mapping[str, Array], angles: bool) -> list[Column]:
    columns: list[Column] = []
    free = [0] * instance.qubits
    for symbol in (_symbol(op, angles) for op in instance.operations_at(params) if op.wires):
        place = max(free[row] for row in symbol.rows)
        if place == len(columns):
            columns.append([])
        columns[place].append(symbol)
        free[symbol.rows.start : symbol.rows.stop] = [place + 1] * len(symbol.rows)
        if len(columns) * len(free) > limits.DIAGRAM_CELLS:
            help = "draw a smaller instance, with --set or --nodes"
            raise EqcError(f"the diagram has more than {limits.DIAGRAM_CELLS:,} cells", help=help)
    return columns


def _symbol(operation: Operation, angles: bool) -> Symbol:
    name, wires = name_of(operation), operation.wires
    if isinstance(operation, PrepareOperation):
        return Symbol({wire: f"{name}:{k}" for k, wire in enumerate(wires)}, name)
    if isinstance(operation, GateOperation):
        shown = [f"{round(angle, 2) + 0:.2f}" for angle in operation.angles.tolist()] if angles else []
        suffix = ("†" if operation.inverted else "") + (f"({', '.join(shown)})" if shown else "")
        labels = dict(zip(wires, _labels(operation.gate, suffix), strict=True))
    else:
        labels = dict.fromkeys(wires, name) | _controls(operation)
    outcomes = {_CONTROL: "M=1", _OPEN_CONTROL: "M=0"}
    return Symbol(
        labels | {wire: outcomes.get(labels.get(wire, ""), "M") for wire in operation.measured}, name
    )


def _controls(operation: EvolveOperation) -> dict[int, str]:
    """Under `control`, the wires on which the operator is a projector: it is 0 for one of their values."""
    if not any(isinstance(statement, Control) for statement, _ in operation.trail):
        return {}
    marks = {}
    for wire, (mark, z) in product(operation.wires, [(_CONTROL, 1), (_OPEN_CONTROL, -1)]):
        where_off = collected(
            (weight * z if (wire, "Z") in string else weight, tuple(f for f in string if f != (wire, "Z")))
            for weight, string in operation.terms
        )
        if all(abs(weight) < limits.ROUNDING for weight in where_off.values()):
            marks[wire] = mark
    # A controlled phase is a projector on every wire, and would be left without a name.
    return marks if len(marks) < len(operation.wires) else dict(list(marks.items())[:-1])


def _labels(gate: Gate, suffix: str) -> list[str]:
    if gate.target:
        marks = {"1": _CONTROL, "0": _OPEN_CONTROL, "01": _MIXED_CONTROL}
        bits = ("".join(sorted(set(column))) for column in zip(*gate.states, strict=True))
        return [*(marks[values] for values in bits), *_labels(gate.target, suffix)]
    if gate.name == "swap":
        return [_CROSSING, _CROSSING]
    # The control's dot stands for the "c" of crx.
    short = gate.name.removeprefix("c" * gate.controls)
    name = short if short.removesuffix(DAGGER) in GATES else gate.name
    return [*[_CONTROL] * gate.controls, name + suffix, *[name] * (gate.wires - gate.controls - 1)]


def _widest(column: Column) -> int:
    return max(len(label) for symbol in column for label in symbol.labels.values())


def _folded(widths: Sequence[float], room: float) -> Iterator[range]:
    """Runs of columns that each fit the room, or are one column."""
    start, used = 0, 0.0
    for k, width in enumerate(widths):
        if k > start and used + width > room:
            yield range(start, k)
            start, used = k, 0
        used += width
    yield range(start, len(widths))


def _column_text(column: Column, width: int, wires: int) -> list[str]:
    """A line for each wire, and one for the gap under it."""
    lines = ["─" * width, " " * width] * wires
    for symbol in column:
        for row in symbol.rows:
            lines[2 * row] = f"{symbol.labels.get(row, '┼'):─^{width}}"
            lines[2 * row + 1] = f"{'│' if row < symbol.rows[-1] else '':^{width}}"
    return lines


def figure(diagram: Diagram) -> "Figure":
    from matplotlib.figure import Figure

    symbols = [symbol for column in diagram.columns for symbol in column]
    margin = _CHARACTER * max(map(len, diagram.wires)) + 2 * _GAP
    widths = [_CHARACTER * _widest(column) + _PADDING + _GAP for column in diagram.columns]
    pages = list(_folded(widths, _WIDTH))
    right = margin + _GAP + max(sum(widths[k] for k in page) for page in pages)
    page_height = _ROW * (len(diagram.wires) + 1)
    boxes = sum(len(symbol.labels) for symbol in symbols)
    if boxes > limits.IMAGE_BOXES or page_height * len(pages) > limits.IMAGE_INCHES:
        most = f"{limits.IMAGE_BOXES:,} boxes and {limits.IMAGE_INCHES} inches of height"
        help = "draw it as text, or draw a smaller instance with --set or --nodes"
        raise EqcError(f"an image has at most {most}", help=help)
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
        if label in (_CONTROL, _CROSSING):
            axes.plot(x, heights[row], "o" if label == _CONTROL else "x", color=_INK, markersize=5)
            continue
        corner = x - width / 2, heights[row] - height / 2
        axes.add_artist(Rectangle(corner, width, height, facecolor=fill, edgecolor=_INK, lw=0.7, zorder=2))
        axes.text(x, heights[row], label, _TEXT, ha="center")
