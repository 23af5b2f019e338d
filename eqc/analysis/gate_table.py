"""The reference page of gates and named operators, from their records. docs/gates.md is a copy."""

from collections.abc import Iterable
from fractions import Fraction
from math import pi

from eqc.interpret.operators import OPERATORS
from eqc.ir.gates import GATES, Gate, PauliRotation

_WIRES = ("q0", "q1", "q2")
_PAGE = """\
# Gates

<!-- Generated from eqc/ir/gates.py: `eqc gates > docs/gates.md` -->

Angles are in radians, and `v` is a vector of three. The last column is the exact definition, global phase
included: its rotations apply from left to right, and `ZX(t)` is exp(-i t Z⊗X / 2) with Z on the first wire.
A diagonal gate may stand in the `diagonal` of an EDU. For `evolve`, `prepare`, `edu`, `inverse` and
`control`, see [statements](language.md#statements).
A spec may also have [gates of its own](language.md#gates-of-your-own).

{gates}

## Operators

These take wires, as in `SS(q[0], q[1])`, and serve in `evolve`, `expval`, `probability` and `twirl`.
So do `create` and `annihilate`, for [fermions](language.md#fermions).

{operators}
"""


def gate_reference() -> str:
    gates = [
        (f"`{_statement(gate)}`", gate.help, "yes" if gate.is_diagonal else "", _definition(gate))
        for gate in GATES.values()
    ]
    operators = [
        (
            f"`{name}({', '.join(_WIRES[: len(next(iter(words)))])})`",
            " + ".join(_times(weight, word) for word, weight in words.items()).replace("+ -", "- "),
        )
        for name, words in OPERATORS.items()
    ]
    return _PAGE.format(
        gates=_table(("Statement", "Meaning", "Diagonal", "As Pauli rotations"), gates),
        operators=_table(("Operator", "As Pauli words"), operators),
    )


def _statement(gate: Gate) -> str:
    arguments = f"({', '.join(gate.parameters)})" if gate.parameters else ""
    return f"{gate.name}{arguments} {', '.join(_WIRES[: gate.wires])}"


def _definition(gate: Gate) -> str:
    return " ".join(f"`{_rotation(rotation, gate.angle_names)}`" for rotation in gate.rotations)


def _rotation(rotation: PauliRotation, angles: list[str]) -> str:
    if len(rotation.words) > 1:
        terms = (f"{angles[slot]} {word}" for slot, word in zip(rotation.slots, rotation.words, strict=True))
        return f"exp(-i {_times(rotation.scale / 2, '(' + ' + '.join(terms) + ')')})"
    angle = (
        _times(rotation.scale, angles[rotation.slots[0]])
        if rotation.slots
        else _times(rotation.scale / pi, "π")
    )
    return f"{rotation.words[0]}({angle})"


def _times(factor: float, symbol: str) -> str:
    ratio = Fraction(factor).limit_denominator(1000)
    lead = {1: "", -1: "-"}.get(ratio.numerator, str(ratio.numerator))
    return lead + symbol + (f"/{ratio.denominator}" if ratio.denominator > 1 else "")


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
