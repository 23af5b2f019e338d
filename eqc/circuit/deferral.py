"""The rule under which a measurement may be deferred to the end of the circuit.

A gate that is conditioned on an outcome becomes that gate controlled by the measured wire. The results are
the same as long as all that follows, observables included, commutes with Z on that wire.
"""

from collections.abc import Iterable

from eqc.diagnostics import EqcError, Span
from eqc.ir.gates import Gate


class MeasuredWires:
    """Tell it of each measurement and of each later use, in order. It refuses a use that breaks the rule."""

    def __init__(self) -> None:
        self._places: dict[int, Span | None] = {}

    def __bool__(self) -> bool:
        return bool(self._places)

    def measure(self, wires: Iterable[int], span: Span | None) -> None:
        self._places = dict.fromkeys(wires, span) | self._places

    def flip(self, wires: Iterable[int], span: Span | None) -> None:
        """A gate or an observable has X or Y on these wires."""
        for wire in sorted(self._places.keys() & set(wires)):
            place = self._places[wire]
            raise EqcError(
                "a measured wire can only be a control, get a diagonal gate, or be read in Z",
                span,
                f"wire {wire} is measured on line {place.line}" if place else f"wire {wire} is measured",
                "to go on using it, copy it to a spare wire with cx, and measure the copy: that is exact",
            )


def flipped_wires(gate: Gate) -> list[int]:
    """The positions of the wires on which a gate may not commute with Z.

    >>> from eqc.ir.gates import GATES
    >>> flipped_wires(GATES["cx"])
    [1]
    """
    columns = zip(*(word for rotation in gate.rotations for word in rotation.words), strict=True)
    return [k for k, letters in enumerate(columns) if not set(letters) <= {"I", "Z"}]
