"""Statement nodes. Loops stay loops and blocks stay blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from eqc.ir.expressions import Binder, Expr
from eqc.ir.gates import Gate
from eqc.ir.nodes import Node, children
from eqc.ir.sets import Set


@dataclass(frozen=True)
class Statement(Node):
    pass


Body = tuple[Statement, ...]


@dataclass(frozen=True)
class Apply(Statement):
    """A gate on some wires. Flattened, the arguments are its angles."""

    gate: Gate
    arguments: tuple[Expr, ...]
    wires: tuple[Expr, ...]


@dataclass(frozen=True)
class Evolve(Statement):
    """exp(-i H): exact, or with `steps`, that many slices of a product formula.

    The formula is part of the model: every executor and backend runs it. A slice of order 1 applies the
    terms as written, without merging any; one of order 2 applies them at half size, then again in reverse.
    """

    operator: Expr
    steps: int | None = None
    order: int = 1


@dataclass(frozen=True)
class Prepare(Statement):
    """Load the flattened, normalised amplitudes onto untouched wires, the first wire most significant.

    Each of `wires` is a wire or an array of wires.
    """

    amplitudes: Expr
    wires: tuple[Expr, ...]


@dataclass(frozen=True)
class Edu(Statement):
    """`basis` on each end, then `diagonal`, then the inverse of `basis` on each end (the second end first).

    `basis` sees its end as the variable `basis_name`, and `diagonal` sees both as `diagonal_names`.
    """

    ends: tuple[Expr, Expr]
    basis_name: str
    basis: Body
    diagonal_names: tuple[str, str]
    diagonal: Body


@dataclass(frozen=True)
class For(Statement):
    """The body for each element, in the set's order after a stable sort by `keys` (the first key leads)."""

    binder: Binder
    keys: tuple[Expr, ...]
    body: Body


@dataclass(frozen=True)
class If(Statement):
    condition: Expr
    body: Body
    otherwise: Body = ()


@dataclass(frozen=True)
class Inverse(Statement):
    """The inverse of the body: its gates in reverse, each undone."""

    body: Body


@dataclass(frozen=True)
class Control(Statement):
    """`body` where the wires are in one of the basis `states`, such as "01", and `otherwise` in the rest.

    Each of `wires` is a wire or an array of wires. If they are `measured`, this is the deferred form of a
    measurement and a condition on its outcome, and nothing later may change their value.
    """

    wires: tuple[Expr, ...]
    states: tuple[str, ...]
    body: Body
    otherwise: Body = ()
    measured: bool = False


@dataclass(frozen=True)
class Block(Node):
    """A named block as resolved for one call: calls with other argument types may hold other bodies."""

    name: str
    parameters: tuple[str, ...]
    body: Body
    is_encoding: bool


@dataclass(frozen=True)
class CallBlock(Statement):
    block: Block
    arguments: tuple[Expr | Set, ...]


@dataclass(frozen=True)
class Breaks(Statement):
    """Statements that break the named symmetries on purpose, by at most `bound` if one is given."""

    symmetries: tuple[str, ...]
    bound: float | None
    body: Body


def statements_in(roots: Iterable[Node]) -> Iterator[Statement]:
    """Every statement under the roots, in the order written, blocks included."""
    for root in roots:
        if isinstance(root, Statement):
            yield root
        yield from statements_in(part for part in children(root) if isinstance(part, Statement | Block))


def prepares(statement: Statement) -> bool:
    return isinstance(statement, Prepare) or (isinstance(statement, Apply) and statement.gate.prepares)
