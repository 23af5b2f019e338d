"""Typed expression nodes: one language for angles, operators, readouts and losses."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from eqc.diagnostics import Span
from eqc.ir.nodes import Node, walk
from eqc.ir.sets import GraphSet, Range, Set, SetArgument
from eqc.portable.paulis import PauliTerm

if TYPE_CHECKING:
    from eqc.ir.program import Circuit

Kind = Literal["bool", "int", "real", "complex", "wire", "operator"]
Role = Literal["constant", "param", "input", "register", "define", "variable", "output"]

MAIN = "circuit"
"""The name of a spec's main circuit."""


@dataclass(frozen=True)
class Type:
    kind: Kind
    dims: tuple[Set, ...] = ()
    """The value is an array with one axis per set, stored in the set's order."""
    member_of: Set | None = None
    """A set that each entry is known to belong to. Labels, nodes and edges always have one."""


BOOL, INT, REAL, WIRE, OPERATOR = Type("bool"), Type("int"), Type("real"), Type("wire"), Type("operator")


@dataclass(frozen=True)
class Expr(Node):
    type: Type = field(kw_only=True, repr=False)


@dataclass(frozen=True)
class Binder(Node):
    """`i in S`, or `(a, b) in S`. No variable shadows another: the frontend renames."""

    names: tuple[str, ...]
    set: Set


@dataclass(frozen=True)
class Number(Expr):
    """A literal. A label is its position, and has its set in `type.member_of`."""

    value: int | float


@dataclass(frozen=True)
class Imaginary(Expr):
    """A literal such as `0.5j`."""

    value: float


@dataclass(frozen=True)
class Name(Expr):
    """A declared name or a variable. A register is a table of wire numbers."""

    name: str
    role: Role


@dataclass(frozen=True)
class Position(Expr):
    """Where the element (or tuple of elements) stands in `set`. It is an error if it is not there."""

    set: Set
    element: tuple[Expr, ...]
    from_data: bool = False
    """Whether the sample decides if it is there."""


@dataclass(frozen=True)
class Index(Expr):
    """A look-up along the first `len(positions)` axes of an array."""

    table: Expr
    positions: tuple[Position, ...]


@dataclass(frozen=True)
class Elements(Expr):
    """A set's elements as an array, so that `cell[0]` is an Index."""

    set: Set


@dataclass(frozen=True)
class Size(Expr):
    set: Set


@dataclass(frozen=True)
class Feature(Expr):
    """`v.hydrogens` or `e.source`, for an item of `set`."""

    set: GraphSet
    name: str
    item: Expr


@dataclass(frozen=True)
class Call(Expr):
    """A record of `functions.FUNCTIONS`, which includes arithmetic and comparisons.

    With type OPERATOR it is `add`, `subtract`, `negative`, `multiply`, `divide` (by a number), `dagger` or
    `power` (to a literal), and a number added to an operator stands for that multiple of the identity.
    """

    function: str
    arguments: tuple[Expr, ...]


@dataclass(frozen=True)
class Conditional(Expr):
    condition: Expr
    then: Expr
    otherwise: Expr


@dataclass(frozen=True)
class ArrayOf(Expr):
    items: tuple[Expr, ...]


@dataclass(frozen=True)
class Pick(Expr):
    """`items[positions[at]]`, for a nested tuple of positions. Only the engine makes it, to roll up loops.

    Items that are operators are products of X, Y and Z.
    """

    items: tuple[Expr, ...]
    positions: tuple[int | tuple[int, ...], ...]
    at: tuple[Expr, ...]


@dataclass(frozen=True)
class Table(Expr):
    """An array with one axis per binder: an indexed define or output, or `[body for i in S]`."""

    binders: tuple[Binder, ...]
    body: Expr


@dataclass(frozen=True)
class Reduce(Expr):
    """`sum(body for ... if condition)`. Over nothing, `prod` is 1 and the others are 0."""

    reduction: Literal["sum", "prod", "mean", "max", "min"]
    binders: tuple[Binder, ...]
    condition: Expr | None
    body: Expr


@dataclass(frozen=True)
class NamedOperator(Expr):
    """A record of `operators.OPERATORS` or `operators.LADDERS` on some wires."""

    name: str
    wires: tuple[Expr, ...]


@dataclass(frozen=True)
class OperatorLiteral(Expr):
    """A literal operator, as `twirl` leaves it: terms of (coefficient, Pauli word, wires)."""

    terms: tuple[tuple[float, str, tuple[int, ...]], ...]


@dataclass(frozen=True)
class Projection(Expr):
    """The twirl of an operator that varies: Σ ⟨b, operator⟩ / ⟨b, b⟩ · b over an orthogonal `basis`.

    The inner product is that of the Pauli coefficients. `basis` is None only inside the frontend.
    """

    operator: Expr
    symmetries: tuple[str, ...]
    basis: tuple[OperatorLiteral, ...] | None
    circuit: str = field(default=MAIN, kw_only=True)
    """The name of the circuit whose wires the operator is on."""


@dataclass(frozen=True)
class Measure(Expr):
    """`expval(operator)`, or with an outcome, `probability(operator, outcome)` of that eigenvalue."""

    operator: Expr
    outcome: Expr | None = None
    circuit: str = field(default=MAIN, kw_only=True)
    """The name of the circuit whose final state is measured."""


@dataclass(frozen=True)
class Outcome(Expr):
    """`measure(wire)`, which is 0 or 1. The frontend turns the condition around it into a `Control`."""

    wire: Expr


@dataclass(frozen=True)
class CircuitCall(Expr):
    """The `value` of a circuit that is run with these arguments. Its measurements read that run's state.

    The circuit and the value see its parameters as their only variables.
    """

    circuit: "Circuit"
    arguments: tuple[Expr | Set, ...]
    value: Expr

    @cached_property
    def key(self) -> Hashable:
        """Equal for calls that are written alike. Unlike a tuple, a frozenset hashes its tree only once."""
        return frozenset([(self.circuit.name, self.arguments)])

    @cached_property
    def open_parts(self) -> tuple[Node, ...]:
        """The variables and measurements in its arguments, whose values depend on where it stands."""
        parts = (node for node in walk(*self.arguments) if isinstance(node, Name | SetArgument | Measure))
        return tuple(node for node in parts if not isinstance(node, Name) or node.role == "variable")


def integer(value: int) -> Number:
    return Number(value, type=INT)


def operands(expr: Expr, function: str) -> list[Expr]:
    """The operands of a chain of one function, such as `a * b * c` or `a and b and c`."""
    if not isinstance(expr, Call) or expr.function != function:
        return [expr]
    return [operand for argument in expr.arguments for operand in operands(argument, function)]


def operator_literal(terms: Iterable[PauliTerm], span: Span | None) -> OperatorLiteral:
    """From terms whose coefficients are real but for rounding."""
    written = tuple(
        (float(c.real), "".join(letter for _, letter in string), tuple(wire for wire, _ in string))
        for c, string in terms
    )
    return OperatorLiteral(written or ((0.0, "", ()),), type=OPERATOR, span=span)


def axis_of(size: int) -> Range:
    """An anonymous set 0 to size - 1, which no symmetry moves."""
    return Range(integer(0), integer(size), range(size))
