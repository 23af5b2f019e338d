"""A circuit laid out in columns, and drawn as text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape

from eqc.analysis.instance import LabelledInstance
from eqc.analysis.summary import name_of
from eqc.circuit.operations import GateOperation, Operation, PrepareOperation
from eqc.diagnostics import EqcError
from eqc.ir.gates import GATES
from eqc.portable.arrays import Array

CONTROL, CROSSING = "●", "×"
_MOST_CELLS = 1_000_000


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
        widths = [widest(column) + 2 for column in self.columns]
        pages = []
        for page in folded(widths, width - margin - 2):
            drawn = [_column_text(self.columns[k], widths[k], len(self.wires)) for k in page]
            names = [text for name in self.wires for text in (f"{name:>{margin}} ─", " " * (margin + 2))]
            pages.append("\n".join("".join(cells).rstrip() for cells in zip(names, *drawn, strict=True)))
        return "\n\n".join(pages).rstrip()

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return f'<pre style="line-height: 1.1; overflow-x: auto">{escape(self.text())}</pre>'


def diagram(instance: LabelledInstance, params: Mapping[str, Array], *, angles: bool = True) -> Diagram:
    if not instance.wires:
        raise EqcError(f"{instance.program.name} has no qubits, so there is no circuit to draw")
    columns: list[Column] = []
    free = [0] * instance.qubits
    for symbol in (_symbol(op, angles) for op in instance.operations_at(params) if op.wires):
        place = max(free[row] for row in symbol.rows)
        if place == len(columns):
            columns.append([])
        columns[place].append(symbol)
        free[symbol.rows.start : symbol.rows.stop] = [place + 1] * len(symbol.rows)
        if len(columns) * len(free) > _MOST_CELLS:
            help = "draw a smaller instance, with --set or --nodes"
            raise EqcError(f"the diagram has more than {_MOST_CELLS:,} cells", help=help)
    return Diagram(instance.wire_names, columns)


def _symbol(operation: Operation, angles: bool) -> Symbol:
    name, wires = name_of(operation), operation.wires
    if isinstance(operation, PrepareOperation):
        return Symbol({wire: f"{name}:{k}" for k, wire in enumerate(wires)}, name)
    if not isinstance(operation, GateOperation):
        return Symbol(dict.fromkeys(wires, name), name)
    shown = [f"{round(angle, 2) + 0:.2f}" for angle in operation.angles.tolist()] if angles else []
    suffix = ("†" if operation.inverted else "") + (f"({', '.join(shown)})" if shown else "")
    if name == "swap":
        labels = [CROSSING, CROSSING]
    else:
        controls = operation.gate.controls
        # The control's dot stands for the "c" of crx.
        target = name[controls:] if name[:controls] == "c" * controls and name[controls:] in GATES else name
        labels = [*[CONTROL] * controls, target + suffix, *[target] * (len(wires) - controls - 1)]
    return Symbol(dict(zip(wires, labels, strict=True)), name)


def widest(column: Column) -> int:
    return max(len(label) for symbol in column for label in symbol.labels.values())


def folded(widths: Sequence[float], room: float) -> Iterator[range]:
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
